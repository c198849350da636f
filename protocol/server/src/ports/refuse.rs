//! How a port says no.

use warpcall_wire::ports::{Field, Message, Packet, PortOpcode, Role, Side};

use crate::{Call, Quarantine};

/// Plays any exchange to its end and reports failure, since a port has no other way to say no.
pub(super) async fn refuse(mut call: Call, opcode: &PortOpcode) -> Result<(), Quarantine> {
    while let Some(next) = call.next_message() {
        match next {
            (Side::Client, Message::Packet(_)) => _ = call.recv().await?,
            (Side::Client, Message::Stream(..)) => _ = call.recv_stream().await?,
            (Side::Server, Message::Packet(fields)) => {
                // A condition stays clear, or a repetition would never end.
                let fails = |field: &&Field| {
                    matches!(field.role, Role::Status | Role::Int | Role::Outcome)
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
