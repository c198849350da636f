//! How the server is set up to act as LLVM's does. Handles and host functions are pointers, files
//! are not confined, nothing but memory limits a length, and a device can end the process.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use warpcall_server::{Builder, Event, Limits, Server};
use warpcall_wire::Permission;
use warpcall_wire::ports::PortOpcode;
use warpcall_wire::ports::opcodes::{
    FREE, MALLOC, PRINTF_INLINE, TEST_INCREMENT, TEST_INTERFACE, TEST_NOOP, TEST_STREAM,
};
use warpcall_world::{Host, OsThreads};

use crate::complain;
use crate::files::RemoveOnly;
use crate::stdio::ProgramStdio;

static LEFT_TO_CALLBACKS: [&PortOpcode; 7] =
    [&PRINTF_INLINE, &MALLOC, &FREE, &TEST_NOOP, &TEST_INCREMENT, &TEST_INTERFACE, &TEST_STREAM];

pub(crate) fn builder() -> Builder {
    let builder = Server::builder(Host::new(RemoveOnly), Arc::new(OsThreads))
        .stdio(ProgramStdio)
        .limits(limits())
        .allow(Permission::HostCalls)
        .other_host_functions(|address| {
            (address != 0).then_some(move |arguments: &[u8]| call(address, arguments))
        })
        .on_event(act_on);
    LEFT_TO_CALLBACKS.iter().fold(builder, |builder, opcode| builder.without_port_opcode(opcode))
}

fn limits() -> Limits {
    const ANY_ALLOCATION: usize = isize::MAX as usize;
    let mut limits = Limits::default();
    limits.text_bytes_max = ANY_ALLOCATION;
    limits.stream_bytes_max = ANY_ALLOCATION;
    limits.port_buffer_bytes_max = usize::MAX;
    limits.printf_bytes_max = i32::MAX as usize;
    limits
}

fn act_on(event: Event) {
    match event {
        // SAFETY: the server holds no lock here, so the program's exit handlers may call it.
        Event::Exit { status } => unsafe { libc::exit(status) },
        Event::Abort => std::process::abort(),
        other => complain(other),
    }
}

/// The function returns nothing, so the reply keeps the address that the request had there.
fn call(address: u64, arguments: &[u8]) -> u64 {
    type Function = unsafe extern "C-unwind" fn(*mut c_void);
    // The function may cast its copy to any struct, and write to it.
    let mut copy = vec![0_u128; arguments.len() / size_of::<u128>() + 1];
    // SAFETY: the copy has room for the arguments. That the address is such a function's is the
    // program's promise, as the header says.
    unsafe {
        ptr::copy_nonoverlapping(arguments.as_ptr(), copy.as_mut_ptr().cast(), arguments.len());
        let function = ptr::with_exposed_provenance::<c_void>(address as usize);
        std::mem::transmute::<*const c_void, Function>(function)(copy.as_mut_ptr().cast());
    }
    address
}
