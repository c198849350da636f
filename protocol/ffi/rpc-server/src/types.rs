//! The header's types.

use std::ffi::c_void;

pub(crate) type Data = *mut c_void;
pub(crate) type Allocate = unsafe extern "C-unwind" fn(u64, Data) -> *mut c_void;
pub(crate) type Free = unsafe extern "C-unwind" fn(*mut c_void, Data);
pub(crate) type OpcodeCallback = unsafe extern "C-unwind" fn(PortHandle, Data);
pub(crate) type SlotCallback = unsafe extern "C-unwind" fn(*mut [u64; 8], Data);

/// `rpc_status_t`, without the value that no function returns.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub(crate) enum Status {
    Success = 0,
    Error = 0x1000,
    UnhandledOpcode = 0x1001,
    InvalidLaneSize = 0x1002,
}

/// `rpc_device_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct DeviceHandle(pub(crate) *mut c_void);

/// `rpc_port_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct PortHandle {
    pub(crate) port: *const c_void,
    pub(crate) lanes: u32,
}

const _: () = assert!(size_of::<PortHandle>() == 16, "a port's handle has 64 bits");
