//! The opcodes that only exercise the ports.

use warpcall_wire::ports::{Packet, Side, opcodes};

use crate::{Builder, Call, Quarantine};

pub(super) fn add(builder: Builder) -> Builder {
    builder
        .port_opcode(&opcodes::NOOP, noop)
        .port_opcode(&opcodes::TEST_NOOP, noop)
        .port_opcode(&opcodes::TEST_INCREMENT, increment)
        .port_opcode(&opcodes::TEST_INTERFACE, interface)
        .port_opcode(&opcodes::TEST_STREAM, echo)
}

async fn noop(mut call: Call) -> Result<(), Quarantine> {
    call.recv().await.map(drop)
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
