//! The list of calls, and the trait and the loader that are made from it.

use std::ffi::OsStr;

use libloading::os::unix::{Library, RTLD_NOW};

use crate::types::*;
use crate::{Code, Refusal};

/// Hands every call's symbol, method and signature to the macro `$then`. The types are those of
/// [`types`](crate::types).
#[doc(hidden)]
#[macro_export]
macro_rules! with_cufile_calls {
    ($then:path $(, $extra:tt)?) => {
        $then! {
            $($extra)?
            cuFileDriverOpen driver_open() -> Status;
            cuFileDriverClose_v2 driver_close() -> Status;
            cuFileUseCount use_count() -> c_long;
            cuFileGetVersion version(version: *mut c_int) -> Status;
            cuFileDriverGetProperties properties(properties: *mut DriverProperties) -> Status;
            cuFileDriverSetPollMode set_poll_mode(polls: u8, kib: usize) -> Status;
            cuFileDriverSetMaxDirectIOSize set_direct_io_max(kib: usize) -> Status;
            cuFileDriverSetMaxCacheSize set_cache_max(kib: usize) -> Status;
            cuFileDriverSetMaxPinnedMemSize set_pinned_max(kib: usize) -> Status;
            cuFileGetParameterSizeT size_parameter(name: c_uint, value: *mut usize) -> Status;
            cuFileGetParameterBool flag_parameter(name: c_uint, value: *mut u8) -> Status;
            cuFileGetParameterString text_parameter(
                name: c_uint, text: *mut c_char, room: c_int) -> Status;
            cuFileGetParameterMinMaxValue parameter_range(
                name: c_uint, least: *mut usize, most: *mut usize) -> Status;
            cuFileSetParameterSizeT set_size_parameter(name: c_uint, value: usize) -> Status;
            cuFileSetParameterBool set_flag_parameter(name: c_uint, value: u8) -> Status;
            cuFileSetParameterString set_text_parameter(name: c_uint, text: *const c_char) -> Status;
            cuFileHandleRegister register_file(
                file: *mut Handle, description: *const FileDescription) -> Status;
            cuFileHandleDeregister deregister_file(file: Handle) -> ();
            cuFileBufRegister register_buffer(
                base: *const c_void, length: usize, flags: c_int) -> Status;
            cuFileBufDeregister deregister_buffer(base: *const c_void) -> Status;
            cuFileRead read(
                file: Handle, base: *mut c_void, size: usize, file_offset: i64, buffer_offset: i64)
                -> isize;
            cuFileWrite write(
                file: Handle, base: *const c_void, size: usize, file_offset: i64, buffer_offset: i64)
                -> isize;
            cuFileReadv read_vectors(
                file: Handle, vectors: *const IoVector, count: usize, file_offset: i64, flags: c_uint)
                -> isize;
            cuFileWritev write_vectors(
                file: Handle, vectors: *const IoVector, count: usize, file_offset: i64, flags: c_uint)
                -> isize;
            cuFileBatchIOSetUp create_batch(batch: *mut Handle, capacity: c_uint) -> Status;
            cuFileBatchIOSubmit submit(
                batch: Handle, count: c_uint, entries: *const IoParameters, flags: c_uint) -> Status;
            cuFileBatchIOGetStatus collect(
                batch: Handle, at_least: c_uint, count: *mut c_uint, events: *mut IoEvent,
                timeout: *const timespec) -> Status;
            cuFileBatchIOCancel cancel(batch: Handle) -> Status;
            cuFileBatchIODestroy destroy_batch(batch: Handle) -> ();
            cuFileStreamRegister register_stream(stream: Handle, flags: c_uint) -> Status;
            cuFileStreamDeregister deregister_stream(stream: Handle) -> Status;
            cuFileReadAsync enqueue_read(
                file: Handle, base: *mut c_void, size: *const usize, file_offset: *const i64,
                buffer_offset: *const i64, result: *mut isize, stream: Handle) -> Status;
            cuFileWriteAsync enqueue_write(
                file: Handle, base: *mut c_void, size: *const usize, file_offset: *const i64,
                buffer_offset: *const i64, result: *mut isize, stream: Handle) -> Status;
        }
    };
}

macro_rules! define {
    ($($symbol:ident $method:ident($($name:ident: $type:ty),*) -> $result:ty;)*) => {
        /// A library with cuFile's calls.
        ///
        /// # Safety
        ///
        /// Each method has its C function's contract. A pointer may be null or misaligned, and a
        /// file's handle or a batch may be stale.
        #[allow(clippy::missing_safety_doc, clippy::too_many_arguments)]
        pub trait CuFile: Send + Sync {
            $(
                #[doc = concat!("`", stringify!($symbol), "`.")]
                unsafe fn $method(&self, $($name: $type),*) -> $result;
            )*
        }

        /// A shared library's calls. Those that it lacks answer [`Code::PLATFORM_NOT_SUPPORTED`].
        pub struct Loaded {
            $($method: Option<unsafe extern "C" fn($($type),*) -> $result>,)*
        }

        impl Loaded {
            /// # Safety
            ///
            /// Its symbols must have cuFile's signatures, and it must never be unloaded.
            unsafe fn of(library: &Library) -> Self {
                // SAFETY: the caller vouches for the types and the lifetime.
                unsafe { Self { $($method: library.get(stringify!($symbol)).ok().map(|it| *it),)* } }
            }
        }

        impl CuFile for Loaded {
            $(
                unsafe fn $method(&self, $($name: $type),*) -> $result {
                    match self.$method {
                        // SAFETY: the caller keeps the function's contract.
                        Some(function) => unsafe { function($($name),*) },
                        None => Refusal::refusal(Code::PLATFORM_NOT_SUPPORTED),
                    }
                }
            )*
        }
    };
}

with_cufile_calls!(define);

impl Loaded {
    /// Loads a library for good, or says why not.
    ///
    /// # Safety
    ///
    /// Its initialisers run, and its `cuFile` symbols must have their usual signatures.
    pub unsafe fn open(path: &OsStr) -> Result<Self, String> {
        // SAFETY: the caller vouches for the library.
        unsafe { Self::with_flags(path, RTLD_NOW) }
    }

    /// The library of that name, if the process has loaded it.
    ///
    /// # Safety
    ///
    /// Its `cuFile` symbols must have their usual signatures.
    pub unsafe fn already(name: &OsStr) -> Option<Self> {
        // SAFETY: as above, and with this flag no initialiser runs.
        unsafe { Self::with_flags(name, RTLD_NOW | libc::RTLD_NOLOAD) }.ok()
    }

    /// # Safety
    ///
    /// As for [`open`](Self::open).
    unsafe fn with_flags(path: &OsStr, flags: c_int) -> Result<Self, String> {
        let reason = |error: libloading::Error| {
            std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string)
        };
        // SAFETY: the caller vouches for the library.
        let library = unsafe { Library::open(Some(path), flags) }.map_err(reason)?;
        // SAFETY: likewise, and the library is leaked.
        let loaded = unsafe { Self::of(Box::leak(Box::new(library))) };
        loaded.driver_open.map(|_| loaded).ok_or_else(|| "it has no cuFileDriverOpen".to_owned())
    }
}
