//! The handlers of the ring's standard opcodes, apart from READ.

use warpcall_wire::ring::opcodes;
use warpcall_world::OpenMode;

use super::{Failure, Request, read::read};
use crate::{At, Builder};

pub(crate) fn add_standard(builder: Builder) -> Builder {
    builder
        .ring_opcode(&opcodes::READ, read)
        .ring_opcode(&opcodes::WRITE, write)
        .ring_opcode(&opcodes::CREATE, create)
        .ring_opcode(&opcodes::DELETE, delete)
        .ring_opcode(&opcodes::TRUNCATE, truncate)
        .ring_opcode(&opcodes::CLOSE, close)
        .ring_opcode(&opcodes::OPEN, open)
        .ring_opcode(&opcodes::NOP, async |_| Ok(()))
        .ring_opcode(&opcodes::PINGPONG, pingpong)
}

async fn write_payload(mut request: Request, mode: OpenMode, at: At) -> Result<(), Failure> {
    let payload = request.payload().await;
    let transfer = request.stream(mode).await?.write(request.context(), at, payload).await;
    match transfer.error {
        // After some bytes have landed, the short length is the more useful answer.
        Some(error) if transfer.done == 0 => Err(error.into()),
        _ => request.set_payload_used(transfer.done),
    }
}

async fn write(request: Request) -> Result<(), Failure> {
    let (mode, at) = match request.record().offset {
        // Opened for appending, the write is atomic against other processes too.
        -1 => (OpenMode::APPEND, At::PastEnd(0)),
        past_end @ ..-1 => (OpenMode::WRITE, At::PastEnd((-1 - past_end).cast_unsigned())),
        offset => (OpenMode::WRITE, At::Offset(offset.cast_unsigned())),
    };
    write_payload(request, mode, at).await
}

async fn create(request: Request) -> Result<(), Failure> {
    write_payload(request, OpenMode::REPLACE, At::Position).await
}

async fn delete(request: Request) -> Result<(), Failure> {
    Ok(request.context().with_path(request.path()?, |host, path| host.remove(path)).await?)
}

async fn truncate(request: Request) -> Result<(), Failure> {
    let size = request.record().count.cast_unsigned();
    let resized = request.context().with_path(request.path()?, move |host, path| {
        host.open(path, OpenMode::WRITE_EXISTING)?.set_size(size)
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
    let handle = request.context().register(request.stream(mode).await?)?;
    request.deliver(&handle.to_le_bytes()).await
}

async fn close(request: Request) -> Result<(), Failure> {
    Ok(request.context().close(request.handle()?).await?)
}

async fn pingpong(mut request: Request) -> Result<(), Failure> {
    let payload = request.payload().await;
    request.deliver(&payload).await
}
