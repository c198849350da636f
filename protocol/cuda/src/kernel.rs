//! A kernel whose parameters are known only at run time.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr;

use cudarc::driver::sys::{self, CUfunction_attribute, CUjit_option};
use cudarc::driver::{DriverError, LaunchConfig, result};

use crate::nvrtc::{terminated, text_before_nul};
use crate::{Gpu, GpuError};

const LOG_BYTES_MAX: usize = 16 << 10;

/// An entry of a PTX module, which takes its arguments as bytes. Dropping it waits for the GPU.
pub struct GpuKernel {
    gpu: Gpu,
    module: sys::CUmodule,
    function: sys::CUfunction,
}

// SAFETY: the driver's handles may be used on any thread where their context is current, and each
// method makes it so.
unsafe impl Send for GpuKernel {}

impl GpuKernel {
    /// Has the driver compile `ptx`. If that fails, the error holds the driver's log.
    pub fn load(gpu: &Gpu, ptx: &str, entry: &str) -> Result<Self, GpuError> {
        let (ptx, entry) = (terminated(ptx.as_bytes())?, terminated(entry.as_bytes())?);
        gpu.stream().context().bind_to_thread()?;
        let mut log = vec![0_u8; LOG_BYTES_MAX];
        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let mut values = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len())];
        let mut module = ptr::null_mut();
        // SAFETY: a context is current, the text is terminated, there are two options with their
        // values, and the log has the size that they state.
        let loaded = unsafe {
            sys::cuModuleLoadDataEx(
                &raw mut module,
                ptx.as_ptr().cast(),
                2,
                options.as_mut_ptr(),
                values.as_mut_ptr(),
            )
        };
        loaded.result().map_err(|error| GpuError::Ptx(error, text_before_nul(&log)))?;
        let mut kernel = Self { gpu: gpu.clone(), module, function: ptr::null_mut() };
        // SAFETY: the module is loaded.
        kernel.function = unsafe { result::module::get_function(module, entry) }?;
        Ok(kernel)
    }

    /// Lets launches have this much dynamic shared memory, which beyond 48 KiB must be asked for.
    pub fn allow_dynamic_shared(&self, bytes: u32) -> Result<(), DriverError> {
        self.gpu.stream().context().bind_to_thread()?;
        let attribute = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        let bytes = i32::try_from(bytes).unwrap_or(i32::MAX);
        // SAFETY: the function's module is loaded.
        unsafe { result::function::set_function_attribute(self.function, attribute, bytes) }
    }

    /// Starts the kernel on the GPU's stream.
    ///
    /// # Safety
    ///
    /// There is an argument for each parameter, of its size. The kernel may write to any memory that
    /// is mapped on the GPU.
    pub unsafe fn launch(
        &self,
        shape: LaunchConfig,
        is_cooperative: bool,
        arguments: &[Vec<u8>],
    ) -> Result<(), DriverError> {
        let stream = self.gpu.stream();
        stream.context().bind_to_thread()?;
        let mut pointers: Vec<*mut c_void> =
            arguments.iter().map(|bytes| bytes.as_ptr().cast_mut().cast()).collect();
        let launch =
            if is_cooperative { result::launch_cooperative_kernel } else { result::launch_kernel };
        let LaunchConfig { grid_dim, block_dim, shared_mem_bytes } = shape;
        // SAFETY: the driver only reads the arguments, which the caller says are the right ones.
        unsafe {
            launch(
                self.function,
                grid_dim,
                block_dim,
                shared_mem_bytes,
                stream.cu_stream(),
                &mut pointers,
            )
        }
    }
}

impl Drop for GpuKernel {
    fn drop(&mut self) {
        // A context that cannot be waited for is lost, and its modules with it.
        if self.gpu.stream().context().synchronize().is_ok() {
            // SAFETY: it is loaded, none of its kernels is running, and it is unloaded once.
            _ = unsafe { result::module::unload(self.module) };
        }
    }
}

/// Writes out what kernels that have ended gave to CUDA's `printf`, which the driver leaves in C's
/// buffer for standard output.
pub fn flush_printf() {
    // SAFETY: null stands for every open stream.
    unsafe { libc::fflush(ptr::null_mut()) };
}
