//! hipFile's names for the same calls, and the three calls in which it differs.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::sync::LazyLock;

use crate::codes::status;
use crate::pointers::Checked;
use crate::types::*;
use crate::{Code, CuFile};

/// The release of hipFile whose header this follows.
const VERSION: [c_uint; 3] = [0, 2, 0];
const PINNED_MAX_PARAMETER: c_uint = 8;

/// `hipFileDriverProps_t`: [`DriverProperties`] with three wider sizes.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct WideProperties {
    version: [u32; 2],
    poll_threshold: u64,
    direct_io_max: u64,
    status_flags: u32,
    control_flags: u32,
    feature_flags: u32,
    cache_max: u64,
    bounce_buffer: u64,
    pinned_max: u64,
    batch_entries_max: u32,
    batch_timeout_ms: u32,
}

const _: () = assert!(size_of::<WideProperties>() == 72);

/// `hipFileDriverGetProperties`.
///
/// # Safety
///
/// `into` must be null, misaligned or writable.
pub unsafe fn properties(library: &dyn CuFile, into: *mut WideProperties) -> Status {
    let succeeded =
        |status: Status| if status.code == Code::SUCCESS { Ok(()) } else { Err(status) };
    status(|| {
        let (mut narrow, mut pinned_max) = (DriverProperties::default(), 0);
        // SAFETY: the caller vouches for `into`, and both calls write to locals.
        let into = unsafe {
            succeeded(library.properties(&raw mut narrow))?;
            succeeded(library.size_parameter(PINNED_MAX_PARAMETER, &raw mut pinned_max))?;
            Checked::new(into)?
        };
        into.set(WideProperties {
            version: [narrow.major_version, narrow.minor_version],
            poll_threshold: narrow.poll_threshold as u64,
            direct_io_max: narrow.direct_io_max as u64,
            status_flags: narrow.status_flags,
            control_flags: narrow.control_flags,
            feature_flags: narrow.feature_flags,
            cache_max: narrow.cache_max.into(),
            bounce_buffer: narrow.bounce_buffer.into(),
            pinned_max: pinned_max as u64,
            batch_entries_max: narrow.batch_entries_max,
            batch_timeout_ms: narrow.batch_timeout_ms,
        });
        Ok(())
    })
}

/// `hipFileGetVersion`. A null pointer leaves its part out.
///
/// # Safety
///
/// Each part must be null, misaligned or writable.
pub unsafe fn version(parts: [*mut c_uint; 3]) -> Status {
    status(|| {
        let wanted = parts.into_iter().zip(VERSION).filter(|(part, _)| !part.is_null());
        // SAFETY: the caller vouches for them.
        let checked =
            wanted.map(|(part, value)| unsafe { Checked::new(part) }.map(|it| (it, value)));
        checked.collect::<Result<Vec<_>, _>>()?.iter().for_each(|(part, value)| part.set(*value));
        Ok(())
    })
}

/// `hipFileGetOpErrorString`: the code's name, as words.
pub fn describe(code: Code) -> &'static CStr {
    static TEXTS: LazyLock<BTreeMap<i32, CString>> = LazyLock::new(|| {
        let words = |name: &str| name.replace("CUDA", "HIP").replace('_', " ").to_lowercase();
        let text = |number| Some((number, CString::new(words(Code(number).name()?)).ok()?));
        (0..=Code::ASYNC_NOT_SUPPORTED.0).filter_map(text).collect()
    });
    TEXTS.get(&code.0).map_or(c"not a hipFile error code", CString::as_c_str)
}

#[doc(hidden)]
#[macro_export]
macro_rules! export_hipfile {
    ($library:ident) => {
        $crate::export_calls! {
            [$library]
            hipFileDriverOpen driver_open() -> Status;
            hipFileDriverClose driver_close() -> Status;
            hipFileUseCount use_count() -> c_long;
            hipFileDriverSetPollMode set_poll_mode(polls: u8, kib: usize) -> Status;
            hipFileDriverSetMaxDirectIOSize set_direct_io_max(kib: usize) -> Status;
            hipFileDriverSetMaxCacheSize set_cache_max(kib: usize) -> Status;
            hipFileDriverSetMaxPinnedMemSize set_pinned_max(kib: usize) -> Status;
            hipFileGetParameterSizeT size_parameter(name: c_uint, value: *mut usize) -> Status;
            hipFileGetParameterBool flag_parameter(name: c_uint, value: *mut u8) -> Status;
            hipFileGetParameterString text_parameter(
                name: c_uint, text: *mut c_char, room: c_int) -> Status;
            hipFileSetParameterSizeT set_size_parameter(name: c_uint, value: usize) -> Status;
            hipFileSetParameterBool set_flag_parameter(name: c_uint, value: u8) -> Status;
            hipFileSetParameterString set_text_parameter(name: c_uint, text: *const c_char) -> Status;
            hipFileHandleRegister register_file(
                file: *mut Handle, description: *const FileDescription) -> Status;
            hipFileHandleDeregister deregister_file(file: Handle) -> ();
            hipFileBufRegister register_buffer(
                base: *const c_void, length: usize, flags: c_int) -> Status;
            hipFileBufDeregister deregister_buffer(base: *const c_void) -> Status;
            hipFileRead read(
                file: Handle, base: *mut c_void, size: usize, at: i64, skip: i64) -> isize;
            hipFileWrite write(
                file: Handle, base: *const c_void, size: usize, at: i64, skip: i64) -> isize;
            hipFileBatchIOSetUp create_batch(batch: *mut Handle, capacity: c_uint) -> Status;
            hipFileBatchIOSubmit submit(
                batch: Handle, count: c_uint, entries: *const IoParameters, flags: c_uint) -> Status;
            hipFileBatchIOGetStatus collect(
                batch: Handle, at_least: c_uint, count: *mut c_uint, events: *mut IoEvent,
                timeout: *const timespec) -> Status;
            hipFileBatchIOCancel cancel(batch: Handle) -> Status;
            hipFileBatchIODestroy destroy_batch(batch: Handle) -> ();
            hipFileStreamRegister register_stream(stream: Handle, flags: c_uint) -> Status;
            hipFileStreamDeregister deregister_stream(stream: Handle) -> Status;
            hipFileReadAsync enqueue_read(
                file: Handle, base: *mut c_void, size: *const usize, at: *const i64,
                skip: *const i64, result: *mut isize, stream: Handle) -> Status;
            hipFileWriteAsync enqueue_write(
                file: Handle, base: *mut c_void, size: *const usize, at: *const i64,
                skip: *const i64, result: *mut isize, stream: Handle) -> Status;
        }

        $crate::export_unsupported! { hipFileGetStatsL1 hipFileGetStatsL2 hipFileGetStatsL3 }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn hipFileDriverGetProperties(
            into: *mut $crate::hipfile::WideProperties,
        ) -> Status {
            // SAFETY: the C caller keeps the function's contract.
            $crate::guarded(|| unsafe { $crate::hipfile::properties(super::$library(), into) })
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn hipFileGetVersion(
            major: *mut c_uint,
            minor: *mut c_uint,
            patch: *mut c_uint,
        ) -> Status {
            // SAFETY: as above.
            $crate::guarded(|| unsafe { $crate::hipfile::version([major, minor, patch]) })
        }

        #[unsafe(no_mangle)]
        extern "C" fn hipFileGetOpErrorString(code: $crate::Code) -> *const c_char {
            $crate::hipfile::describe(code).as_ptr()
        }
    };
}
