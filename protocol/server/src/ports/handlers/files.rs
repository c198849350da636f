//! Opening, closing, removing and renaming files.

use std::ffi::CStr;
use std::io::{self, SeekFrom};
use std::path::PathBuf;

use warpcall_wire::ports::{Packet, opcodes};
use warpcall_world::OpenMode;

use super::{c_string, canonical, status, stdio, table_handle};
use crate::handles::Resource;
use crate::{Builder, Call, Context, Quarantine};

pub(super) fn add(builder: Builder) -> Builder {
    builder
        .port_opcode(&opcodes::OPEN_FILE, open_file)
        .port_opcode(&opcodes::CLOSE_FILE, close_file)
        .port_opcode(&opcodes::REMOVE, remove)
        .port_opcode(&opcodes::RENAME, rename)
}

fn path(context: &Context, bytes: &[u8]) -> io::Result<PathBuf> {
    context.path(c_string(bytes)?)
}

/// As glibc reads an `fopen` mode: letters that it does not know are ignored, and so is whatever
/// follows the seventh.
fn parse_mode(mode: &[u8]) -> Option<OpenMode> {
    const LETTERS_MAX: usize = 7;
    let (first, flags) = mode.get(..LETTERS_MAX).unwrap_or(mode).split_first()?;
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

async fn open(context: &Context, name: &[u8], mode: &Packet) -> io::Result<u32> {
    let mode = parse_mode(c_string(&mode.0)?).ok_or(io::ErrorKind::InvalidInput)?;
    let vacancy = context.handles().vacancy()?;
    let stream = context.open(&path(context, name)?, mode).await?;
    // As in glibc, "a" starts at the end, and "a+" reads from the start.
    if mode.append && !mode.read {
        stream.turn(context).await?.seek(SeekFrom::End(0)).await?;
    }
    Ok(vacancy.fill(Resource::Stream(stream)))
}

async fn open_file(mut call: Call) -> Result<(), Quarantine> {
    let paths = call.recv_stream().await?;
    let mut replies = Vec::new();
    for (path, mode) in paths.iter().zip(call.recv().await?) {
        let handle = match stdio(call.context()) {
            Some(stdio) => {
                let [path, mode] =
                    [path, &mode.0[..]].map(|it| CStr::from_bytes_until_nul(it).ok());
                path.zip(mode).and_then(|(path, mode)| stdio.open(path, mode))
            }
            None => open(call.context(), path, &mode).await.ok().map(u64::from),
        };
        replies.push(Packet::of(handle.unwrap_or(0)));
    }
    call.send(replies).await
}

async fn close_file(mut call: Call) -> Result<(), Quarantine> {
    let mut replies = Vec::new();
    for packet in call.recv().await? {
        let closed = match (stdio(call.context()), table_handle(packet.word(0))) {
            (Some(stdio), _) => stdio.close(canonical(packet.word(0))),
            (None, Some(handle)) => call.context().close(handle).await.is_ok(),
            (None, None) => false,
        };
        replies.push(status(closed));
    }
    call.send(replies).await
}

async fn remove(mut call: Call) -> Result<(), Quarantine> {
    let mut replies = Vec::new();
    for name in call.recv_stream().await? {
        let context = call.context();
        let removed = async {
            context.with_path(&path(context, &name)?, |files, path| files.remove(path)).await
        };
        replies.push(status(removed.await.is_ok()));
    }
    call.send(replies).await
}

async fn rename(mut call: Call) -> Result<(), Quarantine> {
    let (sources, mut replies) = (call.recv_stream().await?, Vec::new());
    for (from, to) in sources.iter().zip(call.recv_stream().await?) {
        let context = call.context();
        let renamed = async { context.rename(&path(context, from)?, &path(context, &to)?).await };
        replies.push(status(renamed.await.is_ok()));
    }
    call.send(replies).await
}
