//! Turning a call into a script, by walking its opcode's grammar.
//!
//! The case knows both sides' values, so it knows which way each choice and repetition will go,
//! and the script needs no branches for them.

use warpcall_wire::ports::{Exchange, Field, Message, Packet, PortOpcode, Role, Side};
use warpcall_world::LaneMask;

use super::Talk;
use crate::case::{Fields, LanePlan, Probe, Readout, Value, WarpPlan};
use crate::script::{Cell, Instruction, Op, Span, put};

/// Room beyond an expected stream, so that a longer one shows what it held.
const SPARE_STREAM_BYTES: usize = 64;

const POINTEES_MAX: usize = 1000;

struct LaneState {
    lane: u32,
    /// The values that no message has taken yet.
    left: Talk,
    /// Those that were taken, in the exchange's order.
    used: Talk,
    probes: Vec<Probe>,
}

impl LaneState {
    fn take(&mut self, side: Side, name: &'static str) -> Result<Value, String> {
        let (left, used): (&mut Fields, &mut Fields) = match side {
            Side::Client => (&mut self.left.sent, &mut self.used.sent),
            Side::Server => (&mut self.left.expected, &mut self.used.expected),
        };
        let index = left.iter().position(|(known, _)| *known == name);
        let field =
            left.remove(index.ok_or_else(|| format!("the {side}'s `{name}` has no value"))?);
        used.reserve_exact(1);
        used.push(field.clone());
        Ok(field.1)
    }
}

pub(super) struct Compiler<'a> {
    warp: &'a mut WarpPlan,
    mask: LaneMask,
    lanes: Vec<LaneState>,
    /// Where each packet field ended up.
    cells: Vec<(&'static str, Cell)>,
    /// For each lane a span to send from, then one for each of its pointees; and the most of those.
    pointees: Option<(Cell, usize)>,
    /// How many more times the server should ask for a pointee.
    asks_left: usize,
}

impl<'a> Compiler<'a> {
    pub(super) fn new(
        warp: &'a mut WarpPlan,
        mask: LaneMask,
        mut each: impl FnMut(u32) -> Talk,
    ) -> Self {
        let state =
            |lane| LaneState { lane, left: each(lane), used: Talk::new(), probes: Vec::new() };
        Self {
            warp,
            mask,
            lanes: mask.lanes().map(state).collect(),
            cells: Vec::new(),
            pointees: None,
            asks_left: 0,
        }
    }

    /// Emits the first `messages_max` messages of the exchange.
    pub(super) fn exchange(
        &mut self,
        opcode: &PortOpcode,
        messages_max: usize,
    ) -> Result<(), String> {
        opcode.validate().map_err(|error| error.to_string())?;
        let mut exchange = Exchange::new(opcode);
        for _ in 0..messages_max {
            let packets = match exchange.next_message() {
                None => break,
                Some((side, Message::Packet(fields))) => {
                    match fields.iter().find(|field| field.role == Role::Pointer) {
                        Some(pointer) if side == Side::Server => self.ask(fields, pointer)?,
                        _ => self.packet(side, fields)?,
                    }
                }
                Some((Side::Client, Message::Stream(_, Role::Pointee))) => {
                    let (spans, _) = self.pointees.ok_or("a pointee comes before any pointer")?;
                    self.warp.script.emit_on(Op::SendStream, spans);
                    Vec::new()
                }
                Some((side, Message::Stream(name, role))) => {
                    self.stream(side, name, role).map(|()| Vec::new())?
                }
            };
            exchange.advance(&packets);
        }
        let mut unused =
            self.lanes.iter().flat_map(|lane| lane.left.sent.iter().chain(&lane.left.expected));
        unused
            .next()
            .map_or(Ok(()), |(name, _)| Err(format!("the exchange has no use for `{name}`")))
    }

    /// Emits a copy from one field of the exchange to another.
    pub(super) fn feed(&mut self, from: &str, to: &str) -> Result<(), String> {
        let cell = |name: &str| {
            let known = self.cells.iter().rfind(|(known, _)| *known == name);
            known
                .map(|(_, cell)| *cell)
                .ok_or_else(|| format!("the exchange has no field `{name}`"))
        };
        self.warp.script.copy(cell(from)?, Op::Store, cell(to)?);
        Ok(())
    }

    pub(super) fn finish(self, opcode: &'static PortOpcode) -> Vec<LanePlan> {
        let plan = |LaneState { lane, used: Talk { sent, expected }, mut probes, .. }| {
            probes.shrink_to_fit();
            LanePlan { lane, sent, expected, readout: Readout::Ports(opcode, probes) }
        };
        self.lanes.into_iter().map(plan).collect()
    }

    fn place_pointees(&mut self) -> Result<(Cell, usize), String> {
        let count = |state: &LaneState| {
            state.left.sent.iter().filter(|(name, _)| *name == Talk::ADDRESS).count()
        };
        let most = self.lanes.iter().map(count).max().unwrap_or(0);
        if most > POINTEES_MAX {
            return Err(format!("a lane has more than {POINTEES_MAX} pointees"));
        }
        let spans = self.warp.script.array(self.mask, Span::BYTES * (1 + most));
        for state in &mut self.lanes {
            for index in 1..=count(state) {
                let pointee = (
                    state.take(Side::Client, Talk::ADDRESS)?,
                    state.take(Side::Client, Talk::POINTEE)?,
                );
                let (Value::Int(address), Value::Bytes(bytes)) = pointee else {
                    return Err("a pointee is an address and bytes".to_owned());
                };
                let at = spans.of(state.lane) + Span::BYTES * index;
                self.warp.script.span_of(at, &bytes, address.cast_unsigned());
            }
        }
        self.asks_left = most;
        Ok(*self.pointees.insert((spans, most)))
    }

    /// A packet that may ask for a pointee. Its other fields count only once nothing is left to ask for.
    fn ask(&mut self, fields: &[Field], pointer: &Field) -> Result<Vec<Packet>, String> {
        let (spans, count) = self.pointees.map_or_else(|| self.place_pointees(), Ok)?;
        let Some(asks_left) = self.asks_left.checked_sub(1) else {
            self.lanes
                .iter_mut()
                .for_each(|state| state.left.expected.push((pointer.name, 0.into())));
            return self.packet(Side::Server, fields);
        };
        self.asks_left = asks_left;
        let script = &mut self.warp.script;
        let cell = script.array(self.mask, Packet::BYTES);
        script.emit_on(Op::Recv, cell);
        script.emit_on(Op::Load, cell.plus(8 * pointer.word));
        script.emit(Instruction::new(Op::Find).cell(spans).immediate(count as u64));
        Ok(vec![Packet::ZERO.with_word(pointer.word, 1)])
    }

    /// Returns each lane's packet as it should be on the wire.
    fn packet(&mut self, side: Side, fields: &[Field]) -> Result<Vec<Packet>, String> {
        let cell = self.warp.script.array(self.mask, Packet::BYTES);
        if side == Side::Server {
            self.warp.script.emit_on(Op::Recv, cell);
        }
        let mut packets = vec![Packet::ZERO; self.lanes.len()];
        for field in fields {
            let (at, mut handles) = (8 * field.word, Vec::new());
            self.cells.push((field.name, cell.plus(at)));
            for (state, packet) in self.lanes.iter_mut().zip(&mut packets) {
                match state.take(side, field.name)? {
                    Value::Int(number) => {
                        *packet = packet.with_word(field.word, number.cast_unsigned())
                    }
                    Value::Bytes(text)
                        if field.role == Role::Text && at + text.len() <= Packet::BYTES =>
                    {
                        put(&mut packet.0, at, &text);
                    }
                    Value::Handle(name) => {
                        // Its number is not known yet, only that it is not zero.
                        *packet = packet.with_word(field.word, 1);
                        handles.push((state.lane, name));
                    }
                    value => return Err(format!("`{}` cannot hold {value}", field.name)),
                }
                if side == Side::Server {
                    let (role, room) = (field.role, Packet::BYTES - at);
                    state.probes.push(Probe { role, at: cell.of(state.lane) + at, room });
                }
            }
            self.warp.for_each_handle(handles, |warp, name| {
                let (from, to) = match side {
                    Side::Client => (warp.handle(name), cell.plus(at)),
                    Side::Server => (cell.plus(at), warp.bind_handle(name)),
                };
                warp.script.copy(from, Op::Store, to);
            });
        }
        if side == Side::Client {
            for (state, packet) in self.lanes.iter().zip(&packets) {
                put(&mut self.warp.script.memory, cell.of(state.lane), &packet.0);
            }
            self.warp.script.emit_on(Op::Send, cell);
        }
        Ok(packets)
    }

    fn stream(&mut self, side: Side, name: &'static str, role: Role) -> Result<(), String> {
        let script = &mut self.warp.script;
        let spans = script.array(self.mask, Span::BYTES);
        for state in &mut self.lanes {
            let Value::Bytes(bytes) = state.take(side, name)? else {
                return Err(format!("the stream `{name}` takes bytes"));
            };
            let at = spans.of(state.lane);
            if side == Side::Client {
                script.span_of(at, &bytes, 0);
            } else {
                let room = bytes.len() + SPARE_STREAM_BYTES;
                script.span_of(at, &vec![0; room], 0);
                state.probes.push(Probe { role, at, room });
            }
        }
        script.emit_on(if side == Side::Client { Op::SendStream } else { Op::RecvStream }, spans);
        Ok(())
    }
}
