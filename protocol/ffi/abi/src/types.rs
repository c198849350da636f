//! The C structures, as x86-64 and AArch64 Linux lay them out. Enumerations are plain integers,
//! because a caller can put anything in them.

#![allow(missing_docs)]

pub use std::ffi::{c_char, c_int, c_long, c_uint, c_void};

use std::time::Duration;

pub use libc::timespec;

use crate::Code;

/// A file's handle, a batch or a stream.
pub type Handle = *mut c_void;

/// How long a timeout is, unless it is malformed.
pub fn duration_of(time: timespec) -> Option<Duration> {
    let nanoseconds = u32::try_from(time.tv_nsec).ok().filter(|&it| it < 1_000_000_000)?;
    Some(Duration::new(time.tv_sec.try_into().ok()?, nanoseconds))
}

/// `CUfileError_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Status {
    pub code: Code,
    /// A `CUresult`, if `code` is [`Code::CUDA_DRIVER_ERROR`].
    pub driver_code: u32,
}

/// `CUfileDescr_t`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct FileDescription {
    pub kind: c_uint,
    pub handle: FileReference,
    pub operations: *const c_void,
}

/// The member of a union that also has a pointer.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(8))]
pub struct FileReference {
    pub descriptor: c_int,
}

impl FileDescription {
    pub const DESCRIPTOR: c_uint = 1;
    pub const WIN32: c_uint = 2;
    pub const USER_SPACE: c_uint = 3;

    pub fn of(descriptor: c_int) -> Self {
        let handle = FileReference { descriptor };
        Self { kind: Self::DESCRIPTOR, handle, operations: std::ptr::null() }
    }
}

/// `CUfileIOParams_t`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct IoParameters {
    pub mode: c_uint,
    pub base: *mut c_void,
    pub file_offset: i64,
    pub buffer_offset: i64,
    pub size: usize,
    pub file: Handle,
    pub opcode: c_uint,
    pub cookie: *mut c_void,
}

impl IoParameters {
    pub const BATCH: c_uint = 1;
    pub const READ: c_uint = 0;
    pub const WRITE: c_uint = 1;
}

/// `CUfileIOEvents_t`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct IoEvent {
    pub cookie: *mut c_void,
    pub status: c_uint,
    /// C declares it unsigned.
    pub result: isize,
}

impl IoEvent {
    pub const WAITING: c_uint = 1;
    pub const PENDING: c_uint = 2;
    pub const INVALID: c_uint = 4;
    pub const CANCELED: c_uint = 8;
    pub const COMPLETE: c_uint = 16;
    pub const TIMEOUT: c_uint = 32;
    pub const FAILED: c_uint = 64;
}

/// `CUfileIOVec_t`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct IoVector {
    pub base: *mut c_void,
    pub length: usize,
}

/// `CUfileDrvProps_t`. Sizes are in KiB.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct DriverProperties {
    pub major_version: u32,
    pub minor_version: u32,
    pub poll_threshold: usize,
    pub direct_io_max: usize,
    pub status_flags: u32,
    pub control_flags: u32,
    pub feature_flags: u32,
    pub cache_max: u32,
    pub bounce_buffer: u32,
    pub pinned_max: u32,
    pub batch_entries_max: u32,
    pub batch_timeout_ms: u32,
}

impl DriverProperties {
    pub const POLL_MODE: u32 = 1 << 0;
    pub const COMPATIBILITY_MODE: u32 = 1 << 1;
    pub const BATCHES: u32 = 1 << 1;
    pub const STREAMS: u32 = 1 << 2;
    pub const PARALLEL_IO: u32 = 1 << 3;
}

const _: () = {
    use std::mem::offset_of;
    assert!(size_of::<Status>() == 8 && size_of::<IoEvent>() == 24);
    assert!(size_of::<FileDescription>() == 24 && offset_of!(FileDescription, handle) == 8);
    assert!(size_of::<IoParameters>() == 64 && offset_of!(IoParameters, opcode) == 48);
    assert!(size_of::<DriverProperties>() == 56 && offset_of!(DriverProperties, pinned_max) == 44);
};
