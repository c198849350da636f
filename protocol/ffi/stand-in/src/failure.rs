//! Error codes. CUDA's runtime, its driver and HIP number these alike, and name them differently.

use std::ffi::{CStr, c_int};

use warpcall_world::DeviceError;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Failure(pub(crate) c_int);

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

impl Failure {
    pub(crate) const INVALID_VALUE: Self = Self(1);
    pub(crate) const OUT_OF_MEMORY: Self = Self(2);
    pub(crate) const INVALID_DIRECTION: Self = Self(21);
    pub(crate) const INVALID_DEVICE: Self = Self(101);
    pub(crate) const INVALID_CONTEXT: Self = Self(201);
    pub(crate) const INVALID_HANDLE: Self = Self(400);
    pub(crate) const NOT_FOUND: Self = Self(500);
    pub(crate) const NOT_READY: Self = Self(600);
    pub(crate) const ALREADY_REGISTERED: Self = Self(712);
    pub(crate) const NOT_REGISTERED: Self = Self(713);
    pub(crate) const NOT_SUPPORTED: Self = Self(801);
    pub(crate) const UNKNOWN: Self = Self(999);
}

impl From<DeviceError> for Failure {
    fn from(_: DeviceError) -> Self {
        Self::INVALID_VALUE
    }
}

impl From<Failure> for DeviceError {
    fn from(Failure(code): Failure) -> Self {
        Self::Driver(code as u32)
    }
}

pub(crate) fn require(condition: bool) -> Outcome {
    if condition { Ok(()) } else { Err(Failure::INVALID_VALUE) }
}

/// A code's names and its meaning.
pub(crate) struct Wording {
    pub(crate) runtime: &'static CStr,
    pub(crate) driver: &'static CStr,
    pub(crate) hip: &'static CStr,
    pub(crate) meaning: &'static CStr,
}

#[rustfmt::skip]
pub(crate) fn wording(code: c_int) -> Option<Wording> {
    let (runtime, driver, hip, meaning) = match code {
        0 => (c"cudaSuccess", c"CUDA_SUCCESS", c"hipSuccess", c"no error"),
        1 => (c"cudaErrorInvalidValue", c"CUDA_ERROR_INVALID_VALUE", c"hipErrorInvalidValue", c"invalid argument"),
        2 => (c"cudaErrorMemoryAllocation", c"CUDA_ERROR_OUT_OF_MEMORY", c"hipErrorOutOfMemory", c"out of memory"),
        3 => (c"cudaErrorInitializationError", c"CUDA_ERROR_NOT_INITIALIZED", c"hipErrorNotInitialized", c"not initialised"),
        4 => (c"cudaErrorCudartUnloading", c"CUDA_ERROR_DEINITIALIZED", c"hipErrorDeinitialized", c"the runtime is unloading"),
        17 => (c"cudaErrorInvalidDevicePointer", c"CUDA_ERROR_INVALID_VALUE", c"hipErrorInvalidDevicePointer", c"not a device pointer"),
        21 => (c"cudaErrorInvalidMemcpyDirection", c"CUDA_ERROR_INVALID_VALUE", c"hipErrorInvalidMemcpyDirection", c"no such direction of copy"),
        35 => (c"cudaErrorInsufficientDriver", c"CUDA_ERROR_NOT_SUPPORTED", c"hipErrorInsufficientDriver", c"the driver is too old"),
        100 => (c"cudaErrorNoDevice", c"CUDA_ERROR_NO_DEVICE", c"hipErrorNoDevice", c"there is no device"),
        101 => (c"cudaErrorInvalidDevice", c"CUDA_ERROR_INVALID_DEVICE", c"hipErrorInvalidDevice", c"no device has that number"),
        201 => (c"cudaErrorDeviceUninitialized", c"CUDA_ERROR_INVALID_CONTEXT", c"hipErrorInvalidContext", c"no such context"),
        400 => (c"cudaErrorInvalidResourceHandle", c"CUDA_ERROR_INVALID_HANDLE", c"hipErrorInvalidHandle", c"no such stream or event"),
        500 => (c"cudaErrorSymbolNotFound", c"CUDA_ERROR_NOT_FOUND", c"hipErrorNotFound", c"not found"),
        600 => (c"cudaErrorNotReady", c"CUDA_ERROR_NOT_READY", c"hipErrorNotReady", c"the work has not finished"),
        700 => (c"cudaErrorIllegalAddress", c"CUDA_ERROR_ILLEGAL_ADDRESS", c"hipErrorIllegalAddress", c"the device used a bad address"),
        712 => (c"cudaErrorHostMemoryAlreadyRegistered", c"CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED", c"hipErrorHostMemoryAlreadyRegistered", c"some of the range is pinned already"),
        713 => (c"cudaErrorHostMemoryNotRegistered", c"CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED", c"hipErrorHostMemoryNotRegistered", c"no registered range starts there"),
        801 => (c"cudaErrorNotSupported", c"CUDA_ERROR_NOT_SUPPORTED", c"hipErrorNotSupported", c"warpcall's stand-in does not support this"),
        999 => (c"cudaErrorUnknown", c"CUDA_ERROR_UNKNOWN", c"hipErrorUnknown", c"the stand-in failed"),
        _ => return None,
    };
    Some(Wording { runtime, driver, hip, meaning })
}
