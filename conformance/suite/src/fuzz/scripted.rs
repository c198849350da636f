//! Generated port calls as scripts, which a GPU can run. That takes a path that the client decides.

use warpcall_wire::ports::{Exchange, Field, Item, Message, Packet, PortOpcode, Role, Side};
use warpcall_world::LaneMask;

use super::fields::makes;
use crate::case::Fields;
use crate::script::improviser::terminated;
use crate::script::put;
use crate::{Declaration, PortWarp, Talk, Value};

/// A stream from the server gets this much room, and as much again as the lane sent or asked for.
const SPARE_BYTES: usize = 1024;
const ASKED_BYTES_MAX: i64 = 8192;

pub(super) fn is_possible(opcode: Declaration) -> bool {
    let Declaration::Port(port) = opcode else { return true };
    let is_known = |item: &Item| match item.role {
        Role::Pointer | Role::Pointee => false,
        _ if !port.branches_on(item.name) => true,
        Role::Handle | Role::Address => false,
        // On another path, a later call would use a handle that was never made.
        _ => item.sender == Side::Client && makes(opcode).is_none(),
    };
    port.items().iter().all(is_known)
}

/// One lane's part, with a stand-in for each of the server's values.
struct Part {
    left: Fields,
    talk: Talk,
    room: usize,
}

impl Part {
    fn take(&mut self, name: &str, is_bytes: bool) -> Option<Value> {
        let is_it = |(known, value): &(_, Value)| {
            *known == name && matches!(value, Value::Bytes(_)) == is_bytes
        };
        Some(self.left.remove(self.left.iter().position(is_it)?).1)
    }

    fn take_bytes(&mut self, name: &str) -> Vec<u8> {
        if let Some(Value::Bytes(bytes)) = self.take(name, true) { bytes.to_vec() } else { vec![] }
    }

    fn send_packet(&mut self, fields: &[Field]) -> Packet {
        let mut packet = Packet::ZERO;
        for &Field { name, word, role, .. } in fields {
            let value = if role == Role::Text {
                let mut text = self.take_bytes(name);
                text.truncate(Packet::BYTES - 8 * word - 1);
                terminated(text).into()
            } else {
                self.take(name, false).unwrap_or(Value::Int(0))
            };
            match &value {
                Value::Int(number) => put(&mut packet.0, 8 * word, &number.to_le_bytes()),
                Value::Bytes(text) => put(&mut packet.0, 8 * word, text),
                _ => {}
            }
            if let (Role::Length, &Value::Int(asked @ 0..=ASKED_BYTES_MAX)) = (role, &value) {
                self.room += asked as usize;
            }
            self.talk.sent.push((name, value));
        }
        packet
    }

    /// Returns the packet that it sends, as far as conditions can see it.
    fn play(&mut self, side: Side, message: Message, makes: &'static str) -> Packet {
        match (side, message) {
            (Side::Client, Message::Packet(fields)) => return self.send_packet(fields),
            (Side::Client, Message::Stream(name, role)) => {
                let bytes = self.take_bytes(name);
                let bytes = if role == Role::Bytes { bytes } else { terminated(bytes) };
                self.room += bytes.len();
                self.talk.sent.push((name, bytes.into()));
            }
            (Side::Server, Message::Packet(fields)) => {
                self.talk.expected.extend(fields.iter().map(|field| match field.role {
                    Role::NewHandle | Role::NewAddress => (field.name, Value::Handle(makes)),
                    _ => (field.name, Value::Int(0)),
                }));
            }
            (Side::Server, Message::Stream(name, _)) => {
                self.talk.expected.push((name, vec![0; self.room].into()));
            }
        }
        Packet::ZERO
    }
}

/// As [`PortWarp::improvise`], for an opcode for which this [is possible](is_possible).
pub(super) fn call(
    warp: &mut PortWarp,
    opcode: &'static PortOpcode,
    converged: bool,
    makes: &'static str,
    sent: Vec<(u32, Fields)>,
) {
    let lanes: LaneMask = sent.iter().map(|(lane, _)| *lane).collect();
    let part = |(_, left)| Part { left, talk: Talk::new(), room: SPARE_BYTES };
    let mut parts: Vec<_> = sent.into_iter().map(part).collect();
    // Every loop ends, since a condition is 0 once its values are used up.
    let mut exchange = Exchange::new(opcode);
    while let Some((side, message)) = exchange.next_message() {
        let packets: Vec<_> = parts.iter_mut().map(|it| it.play(side, message, makes)).collect();
        exchange.advance(&packets);
    }
    let call = warp.call(opcode, lanes);
    let call = if converged { call.converged() } else { call };
    call.each(|lane| parts[lanes.rank(lane) as usize].talk.clone());
}
