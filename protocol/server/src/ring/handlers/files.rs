//! Opening, writing, describing and removing files.

use warpcall_wire::ring::{encode_stat, opcodes};
use warpcall_world::{File, OpenMode};

use super::{in_band, sockets};
use crate::handles::Resource;
use crate::{At, Builder, Failure, Request, Transfer};

pub(super) fn add(builder: Builder) -> Builder {
    builder
        .ring_opcode(&opcodes::WRITE, write)
        .ring_opcode(&opcodes::CREATE, |request| {
            write_payload(request, OpenMode::REPLACE, At::Position)
        })
        .ring_opcode(&opcodes::DELETE, delete)
        .ring_opcode(&opcodes::TRUNCATE, truncate)
        .ring_opcode(&opcodes::CLOSE, close)
        .ring_opcode(&opcodes::OPEN, open)
        .ring_opcode(&opcodes::FSYNC, sync)
        .ring_opcode(&opcodes::STAT, stat)
}

/// How to open a file, and where to write, for WRITE's `offset`.
pub(super) fn destination(offset: i64) -> (OpenMode, At) {
    match offset {
        // Opened for appending, the write is atomic against other processes too.
        -1 => (OpenMode::APPEND, At::PastEnd(0)),
        past_end @ ..-1 => (OpenMode::WRITE, At::PastEnd((-1 - past_end).cast_unsigned())),
        offset => (OpenMode::WRITE, At::Offset(offset.cast_unsigned())),
    }
}

async fn write_payload(mut request: Request, mode: OpenMode, at: At) -> Result<(), Failure> {
    let stream = request.stream(mode).await?;
    let mut transfer = Transfer { done: 0, error: None };
    if stream.file().is_some() {
        let payload = request.payload().await;
        transfer = stream.write(request.context(), at, payload).await;
    } else {
        // It can block for ever, so it holds a step at a time, and nothing that others wait for.
        let turn = stream.turn(request.context()).await?;
        while transfer.done < request.payload_bytes() && transfer.error.is_none() {
            let step = turn.write(request.payload_step(transfer.done)).await;
            transfer = Transfer { done: transfer.done + step.done, ..step };
        }
    }
    request.set_payload_used(transfer.some()?)
}

async fn write(request: Request) -> Result<(), Failure> {
    let (mode, at) = destination(request.record().offset);
    write_payload(request, mode, at).await
}

async fn delete(request: Request) -> Result<(), Failure> {
    Ok(request.context().with_path(request.path()?, |files, path| files.remove(path)).await?)
}

async fn truncate(request: Request) -> Result<(), Failure> {
    let size = request.record().count.cast_unsigned();
    let resized = request.context().with_path(request.path()?, move |files, path| {
        files.open(path, OpenMode::WRITE_EXISTING)?.set_size(size)
    });
    Ok(resized.await?)
}

async fn open(request: Request) -> Result<(), Failure> {
    let mode = match request.record().offset {
        0 => OpenMode::READ,
        1 => OpenMode::READ_WRITE,
        2 => OpenMode::REPLACE,
        _ => OpenMode::APPEND,
    };
    let vacancy = request.context().handles().vacancy()?;
    let handle = vacancy.fill(Resource::Stream(request.stream(mode).await?));
    request.deliver(&handle.to_le_bytes()).await
}

async fn close(request: Request) -> Result<(), Failure> {
    match request.handle() {
        Ok(handle) => Ok(request.context().close(handle).await?),
        Err(_) => sockets::close(&request),
    }
}

async fn sync(request: Request) -> Result<(), Failure> {
    let stream = request.stream(OpenMode::READ).await?;
    Ok(request.context().blocking(move |_| stream.file().map_or(Ok(()), File::sync)).await?)
}

async fn stat(request: Request) -> Result<(), Failure> {
    if request.room().is_empty() {
        return Err(Failure::Invalid("there is no room for the result"));
    }
    let follow = request.record().offset != 1;
    let found = request
        .context()
        .with_path(request.path()?, move |files, path| files.metadata(path, follow));
    request.deliver(&encode_stat(in_band(found.await)?)).await
}
