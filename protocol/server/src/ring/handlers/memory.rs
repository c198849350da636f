//! Host memory.

use warpcall_wire::ring::opcodes;

use crate::ring::host_memory::HostMemory;
use crate::ring::request::STEP_BYTES;
use crate::{Builder, Failure, Request};

const OUTSIDE: Failure = Failure::Invalid("the range is not inside one allocation");

pub(super) fn add(builder: Builder) -> Builder {
    builder
        .ring_opcode(&opcodes::MALLOC, allocate)
        .ring_opcode(&opcodes::MEMREAD, read)
        .ring_opcode(&opcodes::MEMWRITE, write)
        .ring_opcode(&opcodes::MEMFREE, free)
}

fn with_memory<T>(request: &Request, work: impl FnOnce(&mut HostMemory) -> T) -> T {
    request.ring.commons.host_memory.with(work)
}

async fn allocate(request: Request) -> Result<(), Failure> {
    let address =
        with_memory(&request, |memory| memory.allocate(request.record().count.cast_unsigned()));
    request.deliver(&address.unwrap_or(0).to_le_bytes()).await
}

/// The range's start, if all of it can be reached for now. It may be freed between two steps.
fn start(request: &Request, length: usize) -> Result<u64, Failure> {
    let address = request.record().offset.cast_unsigned();
    with_memory(request, |memory| memory.locate(address, length)).map(|_| address).ok_or(OUTSIDE)
}

async fn read(request: Request) -> Result<(), Failure> {
    let length = request.room().len();
    let address = start(&request, length)?;
    for done in (0..length).step_by(STEP_BYTES) {
        if done > 0 {
            request.context().yield_now().await;
        }
        let (at, bytes) = (address + done as u64, STEP_BYTES.min(length - done));
        let step = with_memory(&request, |memory| memory.read(at, bytes));
        request.deliver(&step.ok_or(OUTSIDE)?).await?;
    }
    Ok(())
}

async fn write(request: Request) -> Result<(), Failure> {
    let (length, mut done) = (request.payload_bytes(), 0);
    let address = start(&request, length)?;
    while done < length {
        if done > 0 {
            request.context().yield_now().await;
        }
        let step = request.payload_step(done);
        let written = with_memory(&request, |memory| memory.write(address + done as u64, &step));
        match written.ok_or(OUTSIDE)? {
            0 if done == 0 => return Err(Failure::Invalid("host memory is at its limit")),
            0 => break,
            written => done += written,
        }
    }
    request.set_payload_used(done)
}

async fn free(request: Request) -> Result<(), Failure> {
    if let address @ 1.. = request.record().offset.cast_unsigned() {
        let freed = with_memory(&request, |memory| memory.free(address));
        let freed = freed.ok_or(Failure::Invalid("the address is not that of an allocation"))?;
        // It may have millions of pages.
        request.context().blocking(|_| drop(freed)).await;
    }
    Ok(())
}
