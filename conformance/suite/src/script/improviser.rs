//! Makes port calls that have no script, by following each opcode's grammar as the server answers.

use std::cell::RefCell;
use std::collections::BTreeMap;

use warpcall_wire::ports::{
    ClientPort, Exchange, Field, Message, Packet, PortClient, PortOpcode, Release, Role, Side,
};
use warpcall_world::Lane;

use super::put;
use crate::case::{Fields, Readout, StepPlan, Value};

/// The rest of a longer stream from the server is received and dropped.
const STREAM_BYTES_MAX: usize = 1 << 17;
/// A loop that has gone on for this many rounds of zeros may be waiting for a one.
const ZERO_ROUNDS_MAX: usize = 8;

/// One lane's call, as it went on the wire.
#[derive(Default)]
pub(crate) struct Talked {
    pub(crate) sent: Fields,
    pub(crate) got: Fields,
    /// The role of each of `got`.
    pub(crate) roles: Vec<Role>,
    /// A stream was too long to keep, so `got` is not all that came.
    pub(crate) is_cut_short: bool,
}

/// By warp, step and lane.
pub(crate) type Talks = BTreeMap<(usize, usize, u32), Talked>;

pub(crate) async fn run(
    lane: &impl Lane,
    (client, release): (&PortClient, Release),
    steps: &[StepPlan],
    talks: &RefCell<Talks>,
) {
    let mut made = BTreeMap::new();
    for (index, step) in steps.iter().enumerate() {
        if let Some(own) = step.results.iter().find(|plan| plan.lane == lane.index())
            && let Readout::Improvised { opcode, converged, makes } = own.readout
            && let Some(number) = opcode.number.in_release(release)
        {
            let port = match converged {
                true => client.open(lane, number).await,
                false => client.open_as(lane, step.lanes, number).await,
            };
            let (left, talked) = (own.sent.clone(), Talked::default());
            let mut caller = Caller {
                lane,
                port,
                left,
                made: &made,
                pointer: 0,
                talked,
                times_sent: BTreeMap::new(),
            };
            caller.follow(opcode).await;
            let Caller { port, talked, .. } = caller;
            port.close().await;
            let is_new = |role: &Role| matches!(role, Role::NewHandle | Role::NewAddress);
            if let Some(new) = talked.roles.iter().rposition(is_new) {
                made.insert(makes, talked.got[new].1.clone());
            }
            talks.borrow_mut().insert((lane.warp() as usize, index, lane.index()), talked);
        }
        warpcall_sim::mark(index as u64 + 1);
    }
}

struct Caller<'a, L> {
    lane: &'a L,
    port: ClientPort<'a, L>,
    /// Once a name's values are used up it is 0 or empty, which ends most loops that the client steers.
    left: Fields,
    made: &'a BTreeMap<&'static str, Value>,
    /// The last address that the server asked for.
    pointer: u64,
    talked: Talked,
    /// Counting these in `talked` for each packet would make a long loop quadratic.
    times_sent: BTreeMap<&'static str, usize>,
}

impl<L: Lane> Caller<'_, L> {
    async fn follow(&mut self, opcode: &PortOpcode) {
        let mut exchange = Exchange::new(opcode);
        while let Some((side, message)) = exchange.next_message() {
            let mut conditions = Packet::ZERO;
            match message {
                Message::Packet(fields) => {
                    let packet = match side {
                        Side::Client => self.send_packet(fields).await,
                        Side::Server => self.receive_packet(fields).await,
                    };
                    conditions = opcode
                        .vote_on_conditions(self.lane, self.port.group(), fields, &packet)
                        .await;
                }
                Message::Stream(name, role) if side == Side::Client => {
                    self.send_stream(name, role).await
                }
                Message::Stream(name, role) => {
                    let mut bytes = vec![0; STREAM_BYTES_MAX];
                    let length = self.port.recv_stream(&mut bytes).await;
                    self.talked.is_cut_short |= length > STREAM_BYTES_MAX as u64;
                    bytes.truncate(length as usize);
                    self.talked.got.push((name, bytes.into()));
                    self.talked.roles.push(role);
                }
            }
            exchange.advance(&[conditions]);
        }
    }

    fn note_sent(&mut self, name: &'static str, value: Value) {
        *self.times_sent.entry(name).or_default() += 1;
        self.talked.sent.push((name, value));
    }

    fn take(&mut self, name: &str) -> Option<Value> {
        let index = self.left.iter().position(|(known, _)| *known == name)?;
        match self.left.remove(index).1 {
            Value::Handle(maker) => self.made.get(maker).cloned(),
            value => Some(value),
        }
    }

    async fn send_packet(&mut self, fields: &[Field]) -> Packet {
        let mut packet = Packet::ZERO;
        for field in fields {
            let at = 8 * field.word;
            let round = self.times_sent.get(field.name).copied().unwrap_or(0);
            let filler = (round > ZERO_ROUNDS_MAX).then(|| Value::from(round % 2));
            match self.take(field.name).or(filler) {
                Some(Value::Int(number)) => put(&mut packet.0, at, &number.to_le_bytes()),
                Some(Value::Bytes(text)) if field.role == Role::Text => {
                    put(&mut packet.0, at, &text[..text.len().min(Packet::BYTES - at - 1)]);
                }
                _ => {}
            }
            self.note_sent(field.name, value_of(field, &packet));
        }
        self.port.send(&packet).await;
        packet
    }

    async fn receive_packet(&mut self, fields: &[Field]) -> Packet {
        let packet = self.port.recv().await;
        for field in fields {
            if field.role == Role::Pointer {
                self.pointer = packet.word(field.word);
            }
            self.talked.got.push((field.name, value_of(field, &packet)));
            self.talked.roles.push(field.role);
        }
        packet
    }

    async fn send_stream(&mut self, name: &'static str, role: Role) {
        let mut bytes = Vec::new();
        if role != Role::Pointee || self.pointer != 0 {
            if let Some(Value::Bytes(given)) = self.take(name) {
                bytes.extend_from_slice(&given);
            }
            if role != Role::Bytes {
                bytes = terminated(bytes);
            }
        }
        self.port.send_stream(&bytes).await;
        self.note_sent(name, bytes.into());
    }
}

/// The C string that `text` starts with, and its NUL.
pub(crate) fn terminated(mut text: Vec<u8>) -> Vec<u8> {
    text.truncate(text.iter().position(|&byte| byte == 0).unwrap_or(text.len()));
    text.push(0);
    text
}

fn value_of(field: &Field, packet: &Packet) -> Value {
    match field.role {
        Role::Int => (packet.word(field.word) as i32).into(),
        Role::Text => {
            let mut text = packet.0[8 * field.word..].split_inclusive(|&byte| byte == 0);
            text.next().unwrap_or_default().into()
        }
        _ => packet.word(field.word).into(),
    }
}
