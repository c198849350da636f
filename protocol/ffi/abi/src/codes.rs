//! cuFile's error codes, and the three ways in which its calls return one.

use std::ffi::c_long;
use std::fmt;

use warpcall_storage::Error;
use warpcall_world::DeviceError;

use crate::types::Status;

/// `CUfileOpError`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Code(pub i32);

macro_rules! codes {
    ($($number:literal $name:ident)*) => {
        #[allow(missing_docs)]
        impl Code {
            $(pub const $name: Self = Self($number);)*

            /// Its name in C, without the prefix.
            pub fn name(self) -> Option<&'static str> {
                match self.0 {
                    $($number => Some(stringify!($name)),)*
                    _ => None,
                }
            }
        }
    };
}

codes! {
    0 SUCCESS
    5001 DRIVER_NOT_INITIALIZED
    5002 DRIVER_INVALID_PROPS
    5003 DRIVER_UNSUPPORTED_LIMIT
    5004 DRIVER_VERSION_MISMATCH
    5005 DRIVER_VERSION_READ_ERROR
    5006 DRIVER_CLOSING
    5007 PLATFORM_NOT_SUPPORTED
    5008 IO_NOT_SUPPORTED
    5009 DEVICE_NOT_SUPPORTED
    5010 NVFS_DRIVER_ERROR
    5011 CUDA_DRIVER_ERROR
    5012 CUDA_POINTER_INVALID
    5013 CUDA_MEMORY_TYPE_INVALID
    5014 CUDA_POINTER_RANGE_ERROR
    5015 CUDA_CONTEXT_MISMATCH
    5016 INVALID_MAPPING_SIZE
    5017 INVALID_MAPPING_RANGE
    5018 INVALID_FILE_TYPE
    5019 INVALID_FILE_OPEN_FLAG
    5020 DIO_NOT_SET
    5022 INVALID_VALUE
    5023 MEMORY_ALREADY_REGISTERED
    5024 MEMORY_NOT_REGISTERED
    5025 PERMISSION_DENIED
    5026 DRIVER_ALREADY_OPEN
    5027 HANDLE_NOT_REGISTERED
    5028 HANDLE_ALREADY_REGISTERED
    5029 DEVICE_NOT_FOUND
    5030 INTERNAL_ERROR
    5031 GETNEWFD_FAILED
    5033 NVFS_SETUP_ERROR
    5034 IO_DISABLED
    5035 BATCH_SUBMIT_FAILED
    5036 GPU_MEMORY_PINNING_FAILED
    5037 BATCH_FULL
    5038 ASYNC_NOT_SUPPORTED
    5039 INTERNAL_BATCH_SETUP_ERROR
    5040 INTERNAL_BATCH_SUBMIT_ERROR
    5041 INTERNAL_BATCH_GETSTATUS_ERROR
    5042 INTERNAL_BATCH_CANCEL_ERROR
    5043 NOMEM_ERROR
    5044 IO_ERROR
    5045 INTERNAL_BUF_REGISTER_ERROR
    5046 HASH_OPR_ERROR
    5047 INVALID_CONTEXT_ERROR
    5048 NVFS_INTERNAL_DRIVER_ERROR
    5049 BATCH_NOCOMPAT_ERROR
}

impl fmt::Debug for Code {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.0, self.name()) {
            (0, _) => f.write_str("success"),
            (number, Some(name)) => write!(f, "{number} {name}"),
            (number, None) => write!(f, "{number}"),
        }
    }
}

impl From<Code> for Status {
    fn from(code: Code) -> Self {
        Self { code, driver_code: 0 }
    }
}

impl From<DeviceError> for Status {
    fn from(error: DeviceError) -> Self {
        let driver_code = match error {
            DeviceError::BadAddress => return Code::CUDA_POINTER_INVALID.into(),
            DeviceError::NotSupported => return Code::ASYNC_NOT_SUPPORTED.into(),
            DeviceError::OtherDevice => return Code::CUDA_CONTEXT_MISMATCH.into(),
            DeviceError::Driver(code) => code,
            DeviceError::OutOfMemory => 2,
            _ => 1,
        };
        Self { code: Code::CUDA_DRIVER_ERROR, driver_code }
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        Self::from(match error {
            Error::NotOpen => Code::DRIVER_NOT_INITIALIZED,
            Error::BadConfiguration => Code::DRIVER_INVALID_PROPS,
            Error::OutOfRange => Code::DRIVER_UNSUPPORTED_LIMIT,
            Error::Closed => Code::DRIVER_CLOSING,
            Error::OutsideAllocation => Code::CUDA_POINTER_RANGE_ERROR,
            Error::LargerThanCap => Code::INVALID_MAPPING_SIZE,
            Error::OutsideRegistration => Code::INVALID_MAPPING_RANGE,
            Error::FileType => Code::INVALID_FILE_TYPE,
            Error::OpenFlags => Code::INVALID_FILE_OPEN_FLAG,
            Error::InvalidValue => Code::INVALID_VALUE,
            Error::BufferRegistered => Code::MEMORY_ALREADY_REGISTERED,
            Error::BufferNotRegistered => Code::MEMORY_NOT_REGISTERED,
            Error::AlreadyOpen => Code::DRIVER_ALREADY_OPEN,
            Error::FileNotRegistered => Code::HANDLE_NOT_REGISTERED,
            Error::FileRegistered => Code::HANDLE_ALREADY_REGISTERED,
            Error::NoDescriptor => Code::GETNEWFD_FAILED,
            Error::CapReached => Code::GPU_MEMORY_PINNING_FAILED,
            Error::BatchFull => Code::BATCH_FULL,
            Error::File(_) => Code::IO_ERROR,
            Error::Device(error) => return error.into(),
            _ => Code::INTERNAL_ERROR,
        })
    }
}

/// What a call that has nothing else to return gives back.
pub(crate) fn status(call: impl FnOnce() -> Result<(), Status>) -> Status {
    call().err().unwrap_or(Code::SUCCESS.into())
}

/// The result of an entry or a stream-ordered call, which has no `errno` to set.
pub(crate) fn deferred_count(result: Result<usize, Error>) -> isize {
    match result {
        Ok(count) => count as isize,
        Err(Error::File(errno)) => -errno as isize,
        Err(error) => -Status::from(error).code.0 as isize,
    }
}

/// The result of a blocking call.
pub(crate) fn blocking_count(result: Result<usize, Error>) -> isize {
    match result {
        Ok(count) => count as isize,
        Err(Error::File(errno)) => fail_with(errno, -1),
        Err(Error::NotOpen) => fail_with(libc::EINVAL, -1),
        Err(error) => isize::refusal(Status::from(error).code),
    }
}

fn fail_with(errno: i32, result: isize) -> isize {
    // SAFETY: this is the calling thread's own `errno`.
    unsafe { *libc::__errno_location() = errno };
    result
}

/// How a call with this result type says that it failed.
pub trait Refusal {
    /// The result for `code`.
    fn refusal(code: Code) -> Self;
}

impl Refusal for Status {
    fn refusal(code: Code) -> Self {
        code.into()
    }
}

/// NVIDIA documents minus the code, and in practice puts it in `errno`. This does both.
impl Refusal for isize {
    fn refusal(code: Code) -> Self {
        fail_with(code.0, -code.0 as Self)
    }
}

impl Refusal for c_long {
    fn refusal(_: Code) -> Self {
        -1
    }
}

impl Refusal for () {
    fn refusal(_: Code) -> Self {}
}
