//! The functions that take a device.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use warpcall_server::{BlockingServer, HeldPort, Quarantine, SetupError};
use warpcall_wire::LayoutError;
use warpcall_wire::ports::{PortLayout, Release};
use warpcall_world::{Lock, OsThreads, SharedMemory};

use crate::port::Port;
use crate::types::{Allocate, Data, DeviceHandle, Free, OpcodeCallback, Status};
use crate::{complain, embedding, guarded};

const RELEASE: Release = Release::Llvm19;

#[derive(Clone, Copy)]
struct Callback(OpcodeCallback, Data);

// SAFETY: the data is only handed back to the program, which chooses the threads that serve.
unsafe impl Send for Callback {}

struct Device {
    server: BlockingServer,
    layout: PortLayout,
    region: NonNull<u8>,
    /// Atomic, because a client on the CPU may use it in place, lock bits and all.
    client: Vec<AtomicU64>,
    callbacks: Lock<BTreeMap<u32, Callback>>,
    /// Whether each port's call has been reported as unhandled. Holding the port orders its flag.
    reported: Vec<AtomicBool>,
}

fn status_of(outcome: Option<Result<(), Quarantine>>) -> Status {
    if outcome == Some(Ok(())) { Status::Success } else { Status::Error }
}

impl Device {
    /// # Safety
    ///
    /// `region` must be aligned to 8, and hold the layout's bytes for as long as the device is used.
    unsafe fn new(layout: PortLayout, region: NonNull<u8>) -> Result<Self, SetupError> {
        // SAFETY: as above. Nothing is read that this or a client has not written, but stale slots.
        let memory = unsafe { SharedMemory::from_raw(region, layout.region_bytes(), ()) };
        let client = layout.llvm_client_object(region.as_ptr().expose_provenance() as u64);
        Ok(Self {
            server: embedding::builder().blocking(layout, Arc::new(memory))?,
            layout,
            region,
            client: client
                .as_chunks()
                .0
                .iter()
                .map(|&word| u64::from_le_bytes(word).into())
                .collect(),
            callbacks: Lock::new(&OsThreads, BTreeMap::new()),
            reported: (0..layout.ports()).map(|_| false.into()).collect(),
        })
    }

    fn serve_each_port_once(&self) -> Status {
        let mut first = 0;
        loop {
            let held = match guarded(|| self.server.take(first)) {
                Some(None) => return Status::Success,
                Some(Some(Ok(held))) => held,
                Some(Some(Err(_))) | None => return Status::Error,
            };
            first = held.index() + 1;
            match self.serve(held) {
                Status::Success => {}
                failure => return failure,
            }
        }
    }

    fn serve(&self, held: HeldPort) -> Status {
        if held.has_handler() {
            return status_of(guarded(|| held.serve()));
        }
        let opcode = held.header().opcode;
        let callback = self.callbacks.with(|callbacks| callbacks.get(&opcode).copied());
        // Relaxed: the lock that hands the port from thread to thread orders this too.
        let was_reported =
            self.reported[held.index() as usize].swap(callback.is_none(), Ordering::Relaxed);
        let Some(Callback(callback, data)) = callback else {
            // The call stays, in case its callback comes, and does not hold up the ports behind it.
            guarded(|| held.put_back());
            return if was_reported { Status::Success } else { Status::UnhandledOpcode };
        };
        let port = Port { held, layout: self.layout, region: self.region };
        // SAFETY: the program registered the two together, and the port outlives the call.
        unsafe { callback(port.handle(), data) };
        status_of(guarded(|| port.held.close()))
    }
}

/// # Safety
///
/// The handle must be 0, or be from `rpc_server_init` and not have been shut down.
unsafe fn device<'a>(handle: DeviceHandle) -> Option<&'a Device> {
    // SAFETY: as above.
    unsafe { handle.0.cast::<Device>().as_ref() }
}

fn refuse(problem: impl std::fmt::Display) -> Status {
    complain(format_args!("rpc_server_init: {problem}"));
    Status::Error
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn rpc_server_init(
    handle: *mut DeviceHandle,
    ports: u64,
    lanes: u32,
    allocate: Option<Allocate>,
    data: Data,
) -> Status {
    if handle.is_null() {
        return Status::Error;
    }
    if let Err(LayoutError::LaneCount { .. }) = PortLayout::new(RELEASE, 1, lanes) {
        return Status::InvalidLaneSize;
    }
    let Some(Ok(layout)) =
        ports.try_into().ok().map(|ports| PortLayout::new(RELEASE, ports, lanes))
    else {
        let most = RELEASE.ports_max();
        return refuse(format_args!("a client has lock bits for 1 to {most} ports, not {ports}"));
    };
    // SAFETY: the program gave the two together.
    let region = allocate.map(|allocate| unsafe { allocate(layout.region_bytes() as u64, data) });
    let Some(region) = region.and_then(NonNull::new) else { return Status::Error };
    if !region.cast::<u64>().is_aligned() {
        return refuse(format_args!("the allocation at {region:p} is not aligned to 8 bytes"));
    }
    // SAFETY: it is aligned, and the program keeps it until the shutdown hands it back.
    match guarded(|| unsafe { Device::new(layout, region.cast()) }) {
        Some(Ok(device)) => {
            // SAFETY: the program gave room for a handle.
            unsafe { handle.write(DeviceHandle(Box::into_raw(Box::new(device)).cast())) };
            Status::Success
        }
        Some(Err(error)) => refuse(error),
        None => Status::Error,
    }
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn rpc_server_shutdown(
    handle: DeviceHandle,
    free: Option<Free>,
    data: Data,
) -> Status {
    if handle.0.is_null() {
        return Status::Error;
    }
    // SAFETY: `rpc_server_init` made this box, and the program has no more use for it.
    let device = unsafe { Box::from_raw(handle.0.cast::<Device>()) };
    let region = device.region;
    guarded(|| drop(device));
    if let Some(free) = free {
        // SAFETY: the program gave the two together, and nothing refers to the region any more.
        unsafe { free(region.as_ptr().cast(), data) };
    }
    Status::Success
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn rpc_handle_server(handle: DeviceHandle) -> Status {
    // SAFETY: the header asks for a live handle.
    unsafe { device(handle) }.map_or(Status::Error, Device::serve_each_port_once)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rpc_register_callback(
    handle: DeviceHandle,
    opcode: u16,
    callback: Option<OpcodeCallback>,
    data: Data,
) -> Status {
    // SAFETY: the header asks for a live handle.
    let Some(device) = (unsafe { device(handle) }) else { return Status::Error };
    device.callbacks.with(|callbacks| match callback {
        Some(callback) => callbacks.insert(opcode.into(), Callback(callback, data)),
        None => callbacks.remove(&opcode.into()),
    });
    Status::Success
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rpc_get_client_buffer(handle: DeviceHandle) -> *const c_void {
    // SAFETY: the header asks for a live handle.
    unsafe { device(handle) }.map_or(ptr::null(), |device| device.client.as_ptr().cast())
}

#[unsafe(no_mangle)]
extern "C" fn rpc_get_client_size() -> u64 {
    // It is the same for any layout.
    PortLayout::new(RELEASE, 1, 1).map_or(0, |layout| layout.llvm_client_object(0).len() as u64)
}
