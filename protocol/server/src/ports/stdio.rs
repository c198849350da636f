//! The handlers of libc's stream opcodes. Lanes act in ascending order, and adjacent lanes that
//! name the same stream share one transfer.

use std::ffi::CStr;
use std::io;

use warpcall_wire::ports::Packet;
use warpcall_wire::ports::opcodes::{self, tag};
use warpcall_world::OpenMode;

use super::Call;
use crate::{At, Builder, Context, Quarantine, Stream};

pub(super) fn add_standard(builder: Builder) -> Builder {
    builder
        .port_opcode(&opcodes::WRITE_TO_STDOUT, |call| print(call, tag::STDOUT, b""))
        .port_opcode(&opcodes::WRITE_TO_STDERR, |call| print(call, tag::STDERR, b""))
        .port_opcode(&opcodes::WRITE_TO_STDOUT_NEWLINE, |call| print(call, tag::STDOUT, b"\n"))
        .port_opcode(&opcodes::WRITE_TO_STREAM, write_to_stream)
        .port_opcode(&opcodes::READ_FROM_STREAM, read_from_stream)
        .port_opcode(&opcodes::OPEN_FILE, open_file)
        .port_opcode(&opcodes::CLOSE_FILE, close_file)
}

/// The table's number for a handle on the wire. Tags are honoured in every field, although
/// LLVM's server takes some fields for raw pointers.
fn table_handle(wire: u64) -> Option<u32> {
    match wire & tag::MASK {
        0 => u32::try_from(wire).ok().filter(|&handle| handle != 0),
        standard => Some((standard - tag::STDIN) as u32),
    }
}

fn lookup(context: &Context, handle: Option<u32>) -> Option<Stream> {
    context.stream(handle?).ok()
}

async fn print(call: Call, stream: u64, ending: &[u8]) -> Result<(), Quarantine> {
    let handles = call.lanes().lanes().map(|_| table_handle(stream)).collect();
    write(call, handles, ending).await
}

async fn write_to_stream(mut call: Call) -> Result<(), Quarantine> {
    let handles = call.recv().await?.iter().map(|packet| table_handle(packet.word(0))).collect();
    write(call, handles, b"").await
}

async fn write(mut call: Call, handles: Vec<Option<u32>>, ending: &[u8]) -> Result<(), Quarantine> {
    let lanes: Vec<_> = handles.into_iter().zip(call.recv_stream().await?).collect();
    let mut replies = Vec::new();
    for run in lanes.chunk_by(|a, b| a.0 == b.0) {
        let mut written = 0;
        if let Some(stream) = lookup(call.context(), run[0].0) {
            let parts: Vec<&[u8]> = run.iter().flat_map(|(_, bytes)| [bytes, ending]).collect();
            written = stream.write(call.context(), At::Position, parts.concat()).await.done;
        }
        for (_, bytes) in run {
            let share = written.min(bytes.len() + ending.len());
            written -= share;
            replies.push(Packet::of(share as u64));
        }
    }
    call.send(replies).await
}

async fn read_from_stream(mut call: Call) -> Result<(), Quarantine> {
    let mut allowance = call.context().limits().stream_bytes_max;
    let wish = |packet: &Packet| (table_handle(packet.word(1)), packet.word(0));
    let lanes: Vec<_> = call.recv().await?.iter().map(wish).collect();
    let mut runs = Vec::new();
    for run in lanes.chunk_by(|a, b| a.0 == b.0) {
        let mut bytes = Vec::new();
        if let Some(stream) = lookup(call.context(), run[0].0) {
            let wanted = run.iter().fold(0, |sum: u64, (_, size)| sum.saturating_add(*size));
            bytes = call.read(stream, wanted.min(allowance as u64) as usize).await;
            allowance -= bytes.len();
        }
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

/// As glibc reads an `fopen` mode: letters that it does not know are ignored.
fn parse_mode(mode: &[u8]) -> Option<OpenMode> {
    let (first, flags) = mode.split_first()?;
    let mut mode = match first {
        b'r' => OpenMode::READ,
        b'w' => OpenMode::REPLACE,
        b'a' => OpenMode::APPEND,
        _ => return None,
    };
    if flags.contains(&b'+') {
        (mode.read, mode.write) = (true, true);
    }
    mode.create_new = mode.create && flags.contains(&b'x');
    Some(mode)
}

fn c_string(bytes: &[u8]) -> io::Result<&[u8]> {
    CStr::from_bytes_until_nul(bytes).map(CStr::to_bytes).map_err(io::Error::other)
}

async fn open(context: &Context, path: &[u8], mode: &Packet) -> io::Result<u32> {
    let mode = parse_mode(c_string(&mode.0)?).ok_or(io::ErrorKind::InvalidInput)?;
    context.register(context.open(&context.path(c_string(path)?)?, mode).await?)
}

async fn open_file(mut call: Call) -> Result<(), Quarantine> {
    let paths = call.recv_stream().await?;
    let mut replies = Vec::new();
    for (path, mode) in paths.iter().zip(call.recv().await?) {
        replies.push(Packet::of(open(call.context(), path, &mode).await.map_or(0, u64::from)));
    }
    call.send(replies).await
}

async fn close_file(mut call: Call) -> Result<(), Quarantine> {
    let mut replies = Vec::new();
    for packet in call.recv().await? {
        let closed = match table_handle(packet.word(0)) {
            Some(handle) => call.context().close(handle).await.is_ok(),
            None => false,
        };
        replies.push(Packet::of(if closed { 0 } else { u64::MAX }));
    }
    call.send(replies).await
}
