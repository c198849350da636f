//! Code that is loaded on a GPU, and its variables.

#![allow(unsafe_code)]

use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUjit_option};
use cudarc::driver::{DriverError, result};

use crate::nvrtc::{terminated, text_before_nul};
use crate::{Gpu, GpuError};

const LOG_BYTES_MAX: usize = 16 << 10;

struct Loaded {
    gpu: Gpu,
    module: sys::CUmodule,
}

// SAFETY: the driver's handles may be used on any thread where their context is current, and each
// use makes it so.
unsafe impl Send for Loaded {}
// SAFETY: as above, and the driver locks for itself.
unsafe impl Sync for Loaded {}

/// A module. Clones are the same one, and dropping the last waits for the GPU.
#[derive(Clone)]
pub struct GpuModule(Arc<Loaded>);

impl GpuModule {
    /// Has the driver compile `ptx`. If that fails, the error holds the driver's log.
    pub fn from_ptx(gpu: &Gpu, ptx: &str) -> Result<Self, GpuError> {
        // SAFETY: the text is terminated.
        unsafe { Self::from_image(gpu, terminated(ptx.as_bytes())?.as_bytes_with_nul()) }
    }

    /// Loads machine code, or PTX and its NUL.
    ///
    /// # Safety
    ///
    /// The driver is not told the length, so every part that the image names lies inside it.
    pub unsafe fn from_image(gpu: &Gpu, image: &[u8]) -> Result<Self, GpuError> {
        gpu.stream().context().bind_to_thread()?;
        let mut log = vec![0_u8; LOG_BYTES_MAX];
        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let mut values = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len())];
        let mut module = ptr::null_mut();
        // SAFETY: a context is current, the caller vouches for the image, there are two options with
        // their values, and the log has the size that they state.
        let loaded = unsafe {
            sys::cuModuleLoadDataEx(
                &raw mut module,
                image.as_ptr().cast(),
                2,
                options.as_mut_ptr(),
                values.as_mut_ptr(),
            )
        };
        loaded.result().map_err(|error| GpuError::Ptx(error, text_before_nul(&log)))?;
        Ok(Self(Arc::new(Loaded { gpu: gpu.clone(), module })))
    }

    pub(crate) fn gpu(&self) -> &Gpu {
        &self.0.gpu
    }

    /// Makes its context current, and gives its handle.
    pub(crate) fn bind(&self) -> Result<sys::CUmodule, DriverError> {
        self.gpu().stream().context().bind_to_thread().map(|()| self.0.module)
    }

    /// The address of a global or constant variable.
    pub fn variable(&self, name: &str) -> Result<u64, GpuError> {
        let (module, name, mut address) = (self.bind()?, terminated(name.as_bytes())?, 0);
        // SAFETY: the module is loaded, the name is terminated, and the size may be left out.
        unsafe {
            sys::cuModuleGetGlobal_v2(&raw mut address, ptr::null_mut(), module, name.as_ptr())
        }
        .result()?;
        Ok(address)
    }

    /// Copies from the device, once the GPU's stream has come to its end.
    pub fn read(&self, address: u64, into: &mut [u8]) -> Result<(), DriverError> {
        self.gpu().stream().synchronize()?;
        // SAFETY: the context is current, the driver checks the address, and it writes only `into`.
        unsafe { result::memcpy_dtoh_sync(into, address) }
    }

    /// Copies to the device, ahead of what is launched next.
    ///
    /// # Safety
    ///
    /// No Rust value lies at `address`, if that is host memory.
    pub unsafe fn write(&self, address: u64, bytes: &[u8]) -> Result<(), DriverError> {
        self.bind()?;
        let stream = self.gpu().stream();
        // SAFETY: the driver checks the address, and `bytes` outlives the wait below.
        unsafe { result::memcpy_htod_async(address, bytes, stream.cu_stream()) }?;
        stream.synchronize()
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        // A context that cannot be waited for is lost, and its modules with it.
        if self.gpu.stream().context().synchronize().is_ok() {
            // SAFETY: it is loaded, none of its kernels is running, and it is unloaded once.
            _ = unsafe { result::module::unload(self.module) };
        }
    }
}
