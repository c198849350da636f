//! Commands and libraries.

use std::io;
use std::sync::Arc;

use warpcall_wire::ring::opcodes;
use warpcall_world::{Direction, Library};

use super::in_band;
use crate::command::Command;
use crate::handles::Resource;
use crate::{Builder, Failure, Request};

pub(super) fn add(builder: Builder) -> Builder {
    builder
        .ring_opcode(&opcodes::RUN_CMD, run)
        .ring_opcode(&opcodes::POPEN, open_pipe)
        .ring_opcode(&opcodes::PCLOSE, close_pipe)
        .ring_opcode(&opcodes::DLOPEN, open_library)
        .ring_opcode(&opcodes::DLCALL, call_library)
        .ring_opcode(&opcodes::DLCLOSE, close_library)
}

async fn run(request: Request) -> Result<(), Failure> {
    let status = Command::run(request.context(), || request.text()).await;
    request.set_code(in_band(status)?.unwrap_or(-1))
}

async fn open_pipe(request: Request) -> Result<(), Failure> {
    let direction = match request.record().offset {
        0 => Direction::Read,
        1 => Direction::Write,
        _ => return Err(Failure::Invalid("the mode is neither 0 nor 1")),
    };
    let vacancy = request.context().handles().vacancy()?;
    let pipe = Command::open(request.context(), request.text(), direction).await?;
    request.deliver(&vacancy.fill(Resource::Stream(pipe)).to_le_bytes()).await
}

async fn close_pipe(request: Request) -> Result<(), Failure> {
    let (context, handle) = (request.context(), request.handle()?);
    let command = context.stream(handle)?.take_command();
    let command = command.ok_or(Failure::Invalid("the handle is not a pipe's"))?;
    // It fails only if a CLOSE got there first.
    _ = context.close(handle).await;
    request.set_code(in_band(command.finish(context).await)?.unwrap_or(-1))
}

async fn open_library(request: Request) -> Result<(), Failure> {
    let context = request.context();
    let name = context.path(&request.text())?;
    let loaded = async {
        let vacancy = context.handles().vacancy()?;
        let library = context.blocking(move |host| {
            // `dlopen` searches for a bare name, and would start any other in the process's folder.
            let is_path = name.as_os_str().as_encoded_bytes().contains(&b'/');
            host.programs.load(&if is_path {
                host.files.real_working_folder().join(name)
            } else {
                name
            })
        });
        Ok(vacancy.fill(Resource::Library(library.await?.into())))
    };
    request.deliver(&in_band(loaded.await)?.map_or(0, u64::from).to_le_bytes()).await
}

fn library_handle(request: &Request) -> u32 {
    // No handle is odd.
    request.record().offset.try_into().unwrap_or(u32::MAX)
}

async fn call_library(mut request: Request) -> Result<(), Failure> {
    let library: Arc<dyn Library> =
        request.context().handles().get(library_handle(&request), Resource::library)?;
    let output_bytes = request.room2().len();
    let symbol_bytes = request.record().name[1].abs_diff(request.record().name[0]) as usize;
    let mut input = request.payload_and_room(output_bytes + symbol_bytes).await;
    let symbol = request.text();
    request.context().require_kept(opcodes::DLCALL.permission)?;
    let output = request.context().blocking(move |_| {
        let mut output = vec![0; output_bytes];
        library.call(&symbol, &mut input, &mut output)?;
        io::Result::Ok(output)
    });
    request.deliver2(&output.await?).await
}

async fn close_library(request: Request) -> Result<(), Failure> {
    let library = request.context().handles().take(library_handle(&request), Resource::library)?;
    request.context().blocking(|_| drop(library)).await;
    Ok(())
}
