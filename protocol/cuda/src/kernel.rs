//! A kernel whose parameters are known only at run time.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr;

use cudarc::driver::sys::{self, CUfunction_attribute};
use cudarc::driver::{DriverError, LaunchConfig, result};

use crate::nvrtc::terminated;
use crate::{Gpu, GpuError, GpuModule};

/// An entry of a module, which takes its arguments as bytes. It keeps the module loaded.
pub struct GpuKernel {
    module: GpuModule,
    function: sys::CUfunction,
}

// SAFETY: the driver's handles may be used on any thread where their context is current, and each
// method makes it so.
unsafe impl Send for GpuKernel {}

impl GpuKernel {
    /// Has the driver compile `ptx`. If that fails, the error holds the driver's log.
    pub fn load(gpu: &Gpu, ptx: &str, entry: &str) -> Result<Self, GpuError> {
        Self::find(&GpuModule::from_ptx(gpu, ptx)?, entry)
    }

    /// The entry of this name.
    pub fn find(module: &GpuModule, entry: &str) -> Result<Self, GpuError> {
        // SAFETY: the module is loaded.
        let function =
            unsafe { result::module::get_function(module.bind()?, terminated(entry.as_bytes())?) }?;
        Ok(Self { module: module.clone(), function })
    }

    /// Lets launches have this much dynamic shared memory, which beyond 48 KiB must be asked for.
    pub fn allow_dynamic_shared(&self, bytes: u32) -> Result<(), DriverError> {
        self.module.bind()?;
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
        self.module.bind()?;
        let stream = self.module.gpu().stream();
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

/// Writes out what kernels that have ended gave to CUDA's `printf`, which the driver leaves in C's
/// buffer for standard output.
pub fn flush_printf() {
    // SAFETY: null stands for every open stream.
    unsafe { libc::fflush(ptr::null_mut()) };
}
