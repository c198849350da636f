//! A stream's flags and position.

use std::io::SeekFrom;

use warpcall_wire::ports::{Packet, opcodes};

use super::{FAILED, canonical, lookup, stdio};
use crate::stream::Flags;
use crate::{Builder, Call, Context, Quarantine, Stream};

const EOF: i32 = -1;

pub(super) fn add(builder: Builder) -> Builder {
    builder
        .port_opcode(&opcodes::FEOF, |call| flags(call, |flags| flags.ended.into()))
        .port_opcode(&opcodes::FERROR, |call| flags(call, |flags| flags.failed.into()))
        .port_opcode(&opcodes::CLEARERR, |call| flags(call, clear))
        .port_opcode(&opcodes::FSEEK, |call| each_lane(call, 0, seek))
        .port_opcode(&opcodes::FTELL, |call| each_lane(call, 0, tell))
        .port_opcode(&opcodes::FFLUSH, flush)
        .port_opcode(&opcodes::UNGETC, |call| each_lane(call, 1, push_back))
}

/// Answers each lane with what `act` makes of the stream in its word `handle_word`, or with -1.
async fn each_lane(
    mut call: Call,
    handle_word: usize,
    act: impl AsyncFn(&Context, Stream, Packet) -> Option<u64>,
) -> Result<(), Quarantine> {
    let mut replies = Vec::new();
    for packet in call.recv().await? {
        let result = async {
            act(call.context(), lookup(call.context(), packet.word(handle_word))?, packet).await
        };
        replies.push(Packet::of(result.await.unwrap_or(FAILED)));
    }
    call.send(replies).await
}

async fn flags(call: Call, look: fn(&mut Flags) -> u64) -> Result<(), Quarantine> {
    each_lane(call, 0, async |_, stream, _| Some(stream.flags(look))).await
}

fn clear(flags: &mut Flags) -> u64 {
    *flags = Flags::default();
    0
}

async fn seek(context: &Context, stream: Stream, packet: Packet) -> Option<u64> {
    let offset = packet.word(1).cast_signed();
    let to = match packet.word(2) as i32 {
        0 => SeekFrom::Start(offset.try_into().ok()?),
        1 => SeekFrom::Current(offset),
        2 => SeekFrom::End(offset),
        _ => return None,
    };
    // Any other stream's turn may never come, and the answer is known.
    stream.may_seek().then_some(())?;
    stream.turn(context).await.ok()?.seek(to).await.ok().map(|()| 0)
}

async fn tell(context: &Context, stream: Stream, _: Packet) -> Option<u64> {
    stream.may_seek().then_some(())?;
    stream.turn(context).await.ok()?.tell()
}

async fn push_back(context: &Context, stream: Stream, packet: Packet) -> Option<u64> {
    let byte = Some(packet.word(0) as i32).filter(|&character| character != EOF)? as u8;
    stream.turn(context).await.ok()?.push_back(byte).then_some(byte.into())
}

/// The server's own streams do not buffer writes, so only what was pushed back into a file is affected.
async fn flush(mut call: Call) -> Result<(), Quarantine> {
    let mut replies = Vec::new();
    for handle in call.recv().await?.iter().map(|packet| packet.word(0)) {
        if let Some(stdio) = stdio(call.context()) {
            replies.push(super::status(stdio.flush(canonical(handle))));
            continue;
        }
        let stream = lookup(call.context(), handle);
        if let Some(file) = stream.as_ref().filter(|stream| stream.file().is_some())
            && let Ok(turn) = file.turn(call.context()).await
        {
            turn.flush();
        }
        replies.push(super::status(handle == 0 || stream.is_some()));
    }
    call.send(replies).await
}
