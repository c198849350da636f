//! Plays the client's half of a port opcode's exchange.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::Arc;

use warpcall_server::Builder;
use warpcall_wire::ports::{
    ClientPort, Exchange, Field, Message, Packet, PortClient, PortOpcode, Role, Side, opcodes,
};
use warpcall_world::Lane;

use super::inputs::{Inputs, SAMPLE_FILE, sample_bytes, sample_number};
use super::{Model, Outcome};
use crate::Rejected;
use crate::stage::{Stage, open};
use crate::world::{ModelLane, run_lanes};

/// Each triples the explorations.
const CONDITIONS_MAX: usize = 5;
/// More than an execution may copy.
const STREAM_BYTES_MAX: usize = 40_000;

/// The name and the role of everything that the client may send.
fn sent_by_client(opcode: &PortOpcode) -> Vec<(&'static str, Role)> {
    let sent = opcode.items().into_iter().filter(|item| item.sender == Side::Client);
    sent.map(|item| (item.name, item.role)).collect()
}

fn holds_bytes(role: Role) -> bool {
    role.is_stream() || role == Role::Text
}

/// `given`, once for each way in which the client's other conditions can be set and clear.
pub(super) fn variants(opcode: &PortOpcode, given: &Inputs) -> Result<Vec<Inputs>, Rejected> {
    opcode.validate().map_err(Rejected::setup)?;
    let sent = sent_by_client(opcode);
    let names =
        |bytes| sent.iter().filter(move |sent| holds_bytes(sent.1) == bytes).map(|sent| sent.0);
    given.validate(opcode.name, &Vec::from_iter(names(false)), &Vec::from_iter(names(true)))?;
    let is_open = |name: &&str| {
        opcode.branches_on(name)
            && !given.values.contains_key(*name)
            && !given.bytes.contains_key(*name)
    };
    let conditions: BTreeSet<_> = sent.iter().map(|sent| sent.0).filter(is_open).collect();
    if conditions.len() > CONDITIONS_MAX {
        let problem =
            format!("the client decides over {CONDITIONS_MAX} conditions; give some a value");
        return Err(Rejected::setup(problem));
    }
    let mut variants = vec![given.clone()];
    for name in conditions {
        // No sample is zero, so leaving a condition out sets it. In the second way it is set in every
        // other lane only, which a handler that looks at its first lane gets wrong.
        let ways = [(vec![0], vec![Vec::new()]), (vec![0, 1], vec![Vec::new(), b"r".to_vec()])];
        for variant in variants.clone() {
            for (values, bytes) in ways.clone() {
                let mut variant = variant.clone();
                variant.values.insert(name.to_owned(), values);
                variant.bytes.insert(name.to_owned(), bytes);
                variants.push(variant);
            }
        }
    }
    Ok(variants)
}

pub(super) fn play(
    stage: &Stage,
    builder: Builder,
    opcode: &'static PortOpcode,
    model: &Arc<Model>,
) {
    let (builder, client) = stage.with_ports(builder);
    let server = stage.start(builder);
    let needs_handle = |&(name, role): &(&str, Role)| {
        role == Role::Handle && model.inputs.value(name, 0).is_none()
    };
    let needs_handle = sent_by_client(opcode).iter().any(needs_handle);
    let (handle, model) = (if needs_handle { open_sample(&client) } else { 0 }, model.clone());
    stage.launch(async move |lane: &ModelLane| {
        let player = Player {
            caller: lane.warp() * model.size.lanes + lane.index(),
            outcome: Outcome::new(lane.warp(), lane.index()),
            inputs: &model.inputs,
            has_pointer: false,
            opcode,
            handle,
        };
        model.judge(&player.call(&client, lane).await);
    });
    server.shutdown();
}

fn open_sample(client: &PortClient) -> u64 {
    let handle = Cell::new(0);
    run_lanes(0, 1, async |lane| {
        let mut port = open(client, lane, &opcodes::OPEN_FILE).await;
        port.send_stream(format!("{SAMPLE_FILE}\0").as_bytes()).await;
        port.send(&Packet::of(u16::from_le_bytes(*b"r+").into())).await;
        handle.set(port.recv().await.word(0));
        port.close().await;
    });
    handle.get()
}

fn value_of(field: &Field, packet: &Packet) -> u64 {
    match (field.role, packet.word(field.word)) {
        (Role::Int, word) => i64::from(word as i32).cast_unsigned(),
        (Role::Text, word) => word & 0xFF,
        (_, word) => word,
    }
}

fn text_of(field: &Field, packet: &Packet) -> Vec<u8> {
    packet.0[8 * field.word..].iter().copied().take_while(|&byte| byte != 0).collect()
}

struct Player<'a> {
    opcode: &'static PortOpcode,
    inputs: &'a Inputs,
    caller: u32,
    handle: u64,
    /// Whether the server's last pointer asked for a string.
    has_pointer: bool,
    outcome: Outcome,
}

impl Player<'_> {
    async fn call(mut self, client: &PortClient, lane: &ModelLane) -> Outcome {
        let mut port = open(client, lane, self.opcode).await;
        let mut exchange = Exchange::new(self.opcode);
        while let Some((side, message)) = exchange.next_message() {
            let mut any = Packet::ZERO;
            match message {
                Message::Stream(name, role) => self.stream(&mut port, side, name, role).await,
                Message::Packet(fields) => {
                    let packet = self.packet(&mut port, side, fields).await;
                    any = self.opcode.vote_on_conditions(lane, port.group(), fields, &packet).await;
                }
            }
            exchange.advance(&[any]);
        }
        port.close().await;
        self.outcome
    }

    async fn packet(
        &mut self,
        port: &mut ClientPort<'_, ModelLane>,
        side: Side,
        fields: &[Field],
    ) -> Packet {
        let (packet, half) = if side == Side::Client {
            let packet = fields.iter().fold(Packet::ZERO, |packet, field| self.fill(packet, field));
            port.send(&packet).await;
            (packet, &mut self.outcome.sent)
        } else {
            (port.recv().await, &mut self.outcome.got)
        };
        for field in fields {
            match field.role {
                Role::Text => _ = half.bytes.insert(field.name, text_of(field, &packet)),
                _ => _ = half.values.insert(field.name, value_of(field, &packet)),
            }
            if field.role == Role::Pointer {
                self.has_pointer = value_of(field, &packet) != 0;
            }
        }
        packet
    }

    fn fill(&self, mut packet: Packet, &Field { name, word, role, .. }: &Field) -> Packet {
        let sent = &self.outcome.sent;
        // Or a repetition that the client decides would never end.
        if self.opcode.branches_on(name)
            && (sent.values.contains_key(name) || sent.bytes.contains_key(name))
        {
            return packet;
        }
        if role == Role::Text {
            // The sample is a mode that `fopen` takes. The last byte stays a NUL.
            let text = self.inputs.bytes(name, self.caller).unwrap_or_else(|| b"r".to_vec());
            let room = &mut packet.0[8 * word..Packet::BYTES - 1];
            room.iter_mut().zip(text).for_each(|(place, byte)| *place = byte);
            return packet;
        }
        let sample = if role == Role::Handle { self.handle } else { sample_number(self.caller) };
        packet.with_word(word, self.inputs.value(name, self.caller).unwrap_or(sample))
    }

    async fn stream(
        &mut self,
        port: &mut ClientPort<'_, ModelLane>,
        side: Side,
        name: &'static str,
        role: Role,
    ) {
        if side == Side::Server {
            let mut bytes = vec![0; STREAM_BYTES_MAX];
            let length = port.recv_stream(&mut bytes).await;
            bytes.truncate(length as usize);
            self.outcome.got.bytes.insert(name, bytes);
            return;
        }
        let mut bytes = self.inputs.bytes(name, self.caller).unwrap_or_else(|| match role {
            Role::Path => SAMPLE_FILE.into(),
            _ => sample_bytes(self.caller),
        });
        match role {
            Role::Pointee if !self.has_pointer => bytes.clear(),
            Role::Path | Role::String | Role::Pointee if bytes.last() != Some(&0) => bytes.push(0),
            _ => {}
        }
        port.send_stream(&bytes).await;
        self.outcome.sent.bytes.insert(name, bytes);
    }
}
