//! Turning a call into a script, by walking its opcode's grammar.
//!
//! The case knows both sides' values, so it knows which way each choice and repetition will go,
//! and the script needs no branches for them.

use warpcall_wire::ports::{Exchange, Field, Message, Packet, PortOpcode, Role, Side};
use warpcall_world::LaneMask;

use super::Talk;
use crate::case::{Fields, LanePlan, Probe, Readout, Value, WarpPlan};
use crate::script::{Cell, Op, Span, put};

/// Room beyond an expected stream, so that a longer one shows what it held.
const SPARE_STREAM_BYTES: usize = 64;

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
}

impl<'a> Compiler<'a> {
    pub(super) fn new(
        warp: &'a mut WarpPlan,
        mask: LaneMask,
        mut each: impl FnMut(u32) -> Talk,
    ) -> Self {
        let state =
            |lane| LaneState { lane, left: each(lane), used: Talk::new(), probes: Vec::new() };
        Self { warp, mask, lanes: mask.lanes().map(state).collect(), cells: Vec::new() }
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
                Some((side, Message::Packet(fields))) => self.packet(side, fields)?,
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

    pub(super) fn finish(self) -> Vec<LanePlan> {
        let plan = |LaneState { lane, used: Talk { sent, expected }, mut probes, .. }| {
            probes.shrink_to_fit();
            LanePlan { lane, sent, expected, readout: Readout::Ports(probes) }
        };
        self.lanes.into_iter().map(plan).collect()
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
