//! Ending the program, device memory, host calls and commands.

use std::panic::{AssertUnwindSafe, catch_unwind};

use warpcall_wire::ports::{Packet, PortOpcode, opcodes};
use warpcall_world::panic_message;

use super::{FAILED, c_string};
use crate::command::Command;
use crate::{Builder, Call, Event, Quarantine};

pub(super) fn add(builder: Builder) -> Builder {
    builder
        .port_opcode(&opcodes::EXIT, |call| end(call, |status| Event::Exit { status }))
        .port_opcode(&opcodes::ABORT, |call| end(call, |_| Event::Abort))
        .port_opcode(&opcodes::MALLOC, allocate)
        .port_opcode(&opcodes::FREE, free)
        .port_opcode(&opcodes::HOST_CALL, |call| host_call(call, &opcodes::HOST_CALL))
        .port_opcode(&opcodes::OFFLOAD_HOST_CALL, |call| {
            host_call(call, &opcodes::OFFLOAD_HOST_CALL)
        })
        .port_opcode(&opcodes::SYSTEM, system)
}

async fn end(mut call: Call, event: fn(i32) -> Event) -> Result<(), Quarantine> {
    call.recv().await?;
    call.send_all(Packet::ZERO).await?;
    let status = call.recv().await?[0].word(0) as i32;
    call.context().raise(event(status));
    Ok(())
}

async fn allocate(mut call: Call) -> Result<(), Quarantine> {
    let sizes = call.recv().await?;
    let Some(heap) = &call.context().shared().device_heap else {
        call.report_misuse("failed, because the server was given no device heap");
        return call.send_all(Packet::ZERO).await;
    };
    let addresses: Vec<_> =
        heap.with(|heap| sizes.iter().map(|size| heap.allocate(size.word(0))).collect());
    call.send(addresses.into_iter().map(|address| Packet::of(address.unwrap_or(0)))).await
}

async fn free(mut call: Call) -> Result<(), Quarantine> {
    let mut left: Vec<_> = call.recv().await?.iter().map(|packet| packet.word(0)).collect();
    if let Some(heap) = &call.context().shared().device_heap {
        heap.with(|heap| left.retain(|&address| !heap.free(address)));
    }
    for _ in left.into_iter().filter(|&address| address != 0) {
        call.report_misuse("was given an address that is not allocated");
    }
    Ok(())
}

async fn host_call(mut call: Call, opcode: &PortOpcode) -> Result<(), Quarantine> {
    let (arguments, mut results) = (call.recv_stream().await?, Vec::new());
    for (arguments, packet) in arguments.into_iter().zip(call.recv().await?) {
        let (context, number) = (call.context(), packet.word(0));
        if context.require_kept(opcode.permission).is_err() {
            results.push(FAILED);
            continue;
        }
        let registered = context.shared().settings.host_functions.get(&number).cloned();
        let resolver = context.shared().settings.host_function_resolver.as_ref();
        let Some(function) = registered.or_else(|| resolver?(number)) else {
            call.report_misuse(format!("names function {number}, which is not registered"));
            results.push(FAILED);
            continue;
        };
        let called =
            context.blocking(move |_| catch_unwind(AssertUnwindSafe(|| function(&arguments))));
        results.push(called.await.unwrap_or_else(|panic| {
            let problem =
                format!("called function {number}, which panicked: {}", panic_message(&*panic));
            context.raise(Event::HandlerFault { opcode: opcode.name, problem });
            FAILED
        }));
    }
    call.send(results.into_iter().map(Packet::of)).await
}

async fn system(mut call: Call) -> Result<(), Quarantine> {
    let mut statuses = Vec::new();
    for command in call.recv_stream().await? {
        let status = match c_string(&command) {
            Ok(text) if text.len() <= call.context().limits().text_bytes_max => {
                Command::run(call.context(), || text.to_vec()).await.unwrap_or(-1)
            }
            _ => -1,
        };
        statuses.push(Packet::of(i64::from(status).cast_unsigned()));
    }
    call.send(statuses).await
}
