//! The handlers of the port opcodes that touch no file.

use warpcall_wire::ports::{Field, Message, Packet, PortOpcode, Role, Side, opcodes};

use super::{Call, stdio};
use crate::{Builder, Event, Quarantine};

pub(crate) fn add_standard(builder: Builder) -> Builder {
    stdio::add_standard(builder)
        .port_opcode(&opcodes::NOOP, noop)
        .port_opcode(&opcodes::EXIT, exit)
        .port_opcode(&opcodes::TEST_NOOP, noop)
        .port_opcode(&opcodes::TEST_INCREMENT, increment)
        .port_opcode(&opcodes::TEST_INTERFACE, interface)
        .port_opcode(&opcodes::TEST_STREAM, echo)
}

/// Plays any exchange to its end and reports failure, since a port has no other way to say no.
pub(super) async fn refuse(mut call: Call, opcode: &PortOpcode) -> Result<(), Quarantine> {
    while let Some(next) = call.next_message() {
        match next {
            (Side::Client, Message::Packet(_)) => _ = call.recv().await?,
            (Side::Client, Message::Stream(..)) => _ = call.recv_stream().await?,
            (Side::Server, Message::Packet(fields)) => {
                // A condition stays clear, or a repetition would never end.
                let fails = |field: &&Field| {
                    matches!(field.role, Role::Status | Role::Int)
                        && !opcode.branches_on(field.name)
                };
                let statuses = fields.iter().filter(fails);
                let failed = statuses
                    .fold(Packet::ZERO, |packet, field| packet.with_word(field.word, u64::MAX));
                call.send_all(failed).await?;
            }
            (Side::Server, Message::Stream(..)) => {
                call.send_stream(&vec![b""; call.lanes().count() as usize]).await?;
            }
        }
    }
    Ok(())
}

async fn noop(mut call: Call) -> Result<(), Quarantine> {
    call.recv().await.map(drop)
}

async fn exit(mut call: Call) -> Result<(), Quarantine> {
    call.recv().await?;
    call.send_all(Packet::ZERO).await?;
    let status = call.recv().await?[0].word(0) as i32;
    call.context().raise(Event::Exit { status });
    Ok(())
}

async fn increment(mut call: Call) -> Result<(), Quarantine> {
    let packets = call.recv().await?;
    call.send(packets.iter().map(|packet| Packet::of(packet.word(0).wrapping_add(1)))).await
}

async fn interface(mut call: Call) -> Result<(), Quarantine> {
    call.recv().await?;
    let mut counter = 0_u64;
    while let Some((sender, _)) = call.next_message() {
        if sender == Side::Client {
            counter = call.recv().await?.last().map_or(counter, |packet| packet.word(0));
        } else {
            let counts = call.lanes().lanes().map(|_| {
                counter = counter.wrapping_add(1);
                Packet::of(counter)
            });
            call.send(counts).await?;
        }
    }
    Ok(())
}

async fn echo(mut call: Call) -> Result<(), Quarantine> {
    let streams = call.recv_stream().await?;
    call.send_stream(&streams).await
}
