//! Time, exit, permissions, and the opcodes that only exercise the ring.

use std::time::Duration;

use warpcall_wire::ring::opcodes;

use crate::{Awaiting, Builder, Event, Failure, Request};

pub(super) fn add(builder: Builder) -> Builder {
    builder
        .ring_opcode(&opcodes::TIMENOW, time_now)
        .ring_opcode(&opcodes::TIMEOUT, timeout)
        .ring_opcode(&opcodes::EXIT, exit)
        .ring_opcode(&opcodes::SECCOMP, give_up)
        .ring_opcode(&opcodes::RUNSPV, async |_| {
            Err(Failure::Invalid("the embedder launches no kernels"))
        })
        .ring_opcode(&opcodes::NOP, async |_| Ok(()))
        .ring_opcode(&opcodes::PINGPONG, pingpong)
}

async fn time_now(request: Request) -> Result<(), Failure> {
    let microseconds = request.context().host().clock.wall().as_micros() as i64;
    request.set_offset(microseconds)?;
    request.deliver(&microseconds.to_le_bytes()[..request.room().len()]).await
}

async fn timeout(request: Request) -> Result<(), Failure> {
    let (context, microseconds) = (request.context(), request.record().offset.cast_unsigned());
    if microseconds > 0 {
        context
            .wait(Awaiting::Timer, context.host().clock.sleep(Duration::from_micros(microseconds)))
            .await?;
    }
    Ok(())
}

async fn exit(request: Request) -> Result<(), Failure> {
    request.context().raise(Event::Exit { status: request.record().offset as i32 });
    Ok(())
}

async fn give_up(request: Request) -> Result<(), Failure> {
    request.context().shared().kept_permissions.with(|kept| *kept &= request.record().offset);
    Ok(())
}

async fn pingpong(mut request: Request) -> Result<(), Failure> {
    let payload = request.payload().await;
    request.deliver(&payload).await
}
