//! Reading and writing streams. Adjacent lanes that name the same stream share one transfer.

use warpcall_wire::ports::Packet;
use warpcall_wire::ports::opcodes::{self, tag};

use super::{canonical, destinations, lookup};
use crate::stream::Until;
use crate::{Builder, Call, Quarantine, Transfer};

pub(super) fn add(builder: Builder) -> Builder {
    builder
        .port_opcode(&opcodes::WRITE_TO_STDOUT, |call| write(call, Some(tag::STDOUT), b""))
        .port_opcode(&opcodes::WRITE_TO_STDERR, |call| write(call, Some(tag::STDERR), b""))
        .port_opcode(&opcodes::WRITE_TO_STDOUT_NEWLINE, |call| {
            write(call, Some(tag::STDOUT), b"\n")
        })
        .port_opcode(&opcodes::WRITE_TO_STREAM, |call| write(call, None, b""))
        .port_opcode(&opcodes::READ_FROM_STREAM, read_from_stream)
        .port_opcode(&opcodes::READ_FGETS, read_lines)
}

async fn write(mut call: Call, standard: Option<u64>, ending: &[u8]) -> Result<(), Quarantine> {
    let handles = destinations(&mut call, standard).await?;
    let lanes: Vec<_> = handles.into_iter().zip(call.recv_stream().await?).collect();
    let mut replies = Vec::new();
    for run in lanes.chunk_by(|a, b| canonical(a.0) == canonical(b.0)) {
        let mut written = 0;
        if let Some(stream) = lookup(call.context(), run[0].0) {
            let parts: Vec<&[u8]> = run.iter().flat_map(|(_, bytes)| [bytes, ending]).collect();
            written = stream.write_in_company(call.context(), parts.concat()).await;
        }
        for (_, bytes) in run {
            let share = written.min(bytes.len() + ending.len());
            written -= share;
            replies.push(Packet::of(share as u64));
        }
    }
    call.send(replies).await
}

/// Reads up to `length` bytes, of which the call's stream has room for `allowance`. As in C, a stream
/// that has met its end stays there until that is cleared.
async fn read(
    call: &mut Call,
    handle: u64,
    (length, allowance): (u64, usize),
    until: Until,
) -> Option<Transfer<Vec<u8>>> {
    let context = call.context().clone();
    let (stream, allowed) = (
        lookup(&context, handle)?,
        length.min(allowance.min(call.meter.room(&context)) as u64) as usize,
    );
    // A file's turn is never kept through a wait for buffers, whose holders may want it. Any other
    // stream can block for ever, so those who queue for it hold no buffers.
    let early_turn =
        if stream.file().is_none() { Some(stream.turn(&context).await.ok()?) } else { None };
    call.meter.take(&context, allowed).await?;
    let turn = match early_turn {
        Some(turn) => turn,
        None => stream.turn(&context).await.ok()?,
    };
    let transfer =
        turn.read(if stream.flags(|flags| flags.ended) { 0 } else { allowed }, until).await;
    call.meter.give_back(allowed - transfer.done.len());
    let is_line = until == Until::Newline && transfer.done.ends_with(b"\n");
    if (allowed as u64) < length && transfer.done.len() == allowed && !is_line {
        // With neither flag set, a short read would pass for the end of the file.
        stream.flags(|flags| flags.failed = true);
        call.report_misuse("was cut short by the server's limit on one stream");
    }
    Some(transfer)
}

async fn read_from_stream(mut call: Call) -> Result<(), Quarantine> {
    let mut allowance = call.context().limits().stream_bytes_max;
    let lanes: Vec<_> =
        call.recv().await?.iter().map(|packet| (packet.word(1), packet.word(0))).collect();
    let mut runs = Vec::new();
    for run in lanes.chunk_by(|a, b| canonical(a.0) == canonical(b.0)) {
        let wanted = run.iter().fold(0, |sum: u64, (_, size)| sum.saturating_add(*size));
        let transfer = read(&mut call, run[0].0, (wanted, allowance), Until::Full).await;
        let bytes = transfer.map(|transfer| transfer.done).unwrap_or_default();
        allowance -= bytes.len();
        runs.push((run, bytes));
    }
    let mut streams = Vec::new();
    for (run, bytes) in &runs {
        let mut rest = bytes.as_slice();
        for (_, size) in *run {
            streams.extend(rest.split_off(..(*size).min(rest.len() as u64) as usize));
        }
    }
    call.send_stream(&streams).await?;
    call.send(streams.iter().map(|bytes| Packet::of(bytes.len() as u64))).await
}

async fn read_lines(mut call: Call) -> Result<(), Quarantine> {
    let (mut allowance, mut lines) = (call.context().limits().stream_bytes_max, Vec::new());
    for packet in call.recv().await? {
        let capacity = u64::try_from(packet.word(0) as i32).unwrap_or(0);
        let line = async {
            let room = (capacity.checked_sub(1)?, allowance.checked_sub(1)?);
            let line = read(&mut call, packet.word(1), room, Until::Newline).await?;
            let mut line = line.whole().ok().filter(|line| !line.is_empty() || capacity == 1)?;
            line.push(0);
            Some(line)
        };
        let line = line.await.unwrap_or_default();
        allowance -= line.len();
        lines.push(line);
    }
    call.send_stream(&lines).await
}
