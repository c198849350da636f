//! The calls into CUDA's driver that cudarc has no safe form of.

#![allow(unsafe_code)]

use std::os::fd::BorrowedFd;
use std::ptr::NonNull;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUresult};
use cudarc::driver::{CudaContext, CudaModule, CudaStream, DeviceRepr, DriverError, result};
use warpcall_world::{Memory, SharedMemory};

use crate::{GpuError, PortClientArgument, RingClientArgument};

/// A GPU, and the stream on which warpcall prepares its memory.
#[derive(Clone)]
pub struct Gpu {
    stream: Arc<CudaStream>,
}

impl Gpu {
    /// Loads the driver and opens a GPU.
    pub fn open(index: usize) -> Result<Self, GpuError> {
        // SAFETY: this loads NVIDIA's driver library, whose initialisers have no preconditions.
        // cudarc would panic on any other call if it were missing.
        if !unsafe { sys::is_culib_present() } {
            return Err(GpuError::NoDriver);
        }
        let context = CudaContext::new(index).map_err(|error| match error.0 {
            CUresult::CUDA_ERROR_NO_DEVICE | CUresult::CUDA_ERROR_INVALID_DEVICE => {
                GpuError::NoDevice(index)
            }
            CUresult::CUDA_ERROR_STUB_LIBRARY => GpuError::NoDriver,
            _ => error.into(),
        })?;
        Self::from_stream(context.default_stream())
    }

    /// The GPU of a stream that the caller already has.
    pub fn from_stream(stream: Arc<CudaStream>) -> Result<Self, GpuError> {
        match stream.context().compute_capability()? {
            (major @ ..7, minor) => Err(GpuError::TooOld(major, minor)),
            _ => Ok(Self { stream }),
        }
    }

    /// The stream.
    pub fn stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }

    /// The card's name.
    pub fn name(&self) -> Result<String, GpuError> {
        Ok(self.stream.context().name()?)
    }

    /// Compiles CUDA C++ for this GPU, as [`compile`](crate::compile) does, and loads it. Loading
    /// may wait for running kernels, so get every function before launching the first.
    pub fn compile(&self, source: &str) -> Result<Arc<CudaModule>, GpuError> {
        let context = self.stream.context();
        Ok(context.load_module(crate::compile(source, context.compute_capability()?)?)?)
    }

    /// Whether the stream has finished its work. It does not wait.
    pub fn is_idle(&self) -> Result<bool, GpuError> {
        self.stream.context().bind_to_thread()?;
        // SAFETY: the stream is alive, and its context is current.
        match unsafe { sys::cuStreamQuery(self.stream.cu_stream()) } {
            CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            other => Ok(other.result().map(|()| true)?),
        }
    }

    /// Allocates `size` zeroed bytes of host memory that the GPU can reach.
    pub fn pinned(&self, size: usize) -> Result<Pinned, GpuError> {
        let context = self.stream.context().clone();
        context.bind_to_thread()?;
        // SAFETY: a context is current. The memory is zeroed below before anything reads it.
        let base = unsafe { result::malloc_host(size.max(1), sys::CU_MEMHOSTALLOC_DEVICEMAP) }?;
        let base = NonNull::new(base.cast::<u8>())
            .ok_or(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY))?;
        let allocation = Allocation { base, context };
        let address = device_address(base)?;
        // SAFETY: the allocation has `size` bytes, is aligned for any type, and is reached only
        // through this pointer until `allocation` frees it.
        let memory = unsafe {
            base.write_bytes(0, size);
            SharedMemory::from_raw(base, size, allocation)
        };
        Ok(Pinned { memory: Arc::new(memory), address })
    }

    /// Pins the first `size` bytes of a [memory file](SharedMemory::of_file), so that the GPU shares
    /// them with other processes too.
    pub fn pinned_file(&self, file: BorrowedFd, size: usize) -> Result<Pinned, GpuError> {
        let mapped = SharedMemory::of_file(file, size).map_err(GpuError::SharedFile)?;
        let (base, context) = (mapped.base(), self.stream.context().clone());
        context.bind_to_thread()?;
        let (pages, flags) =
            (size.max(1).next_multiple_of(PAGE_BYTES), sys::CU_MEMHOSTREGISTER_DEVICEMAP);
        // SAFETY: a context is current, and a mapping covers its last page whole.
        unsafe { sys::cuMemHostRegister_v2(base.as_ptr().cast(), pages, flags) }.result()?;
        let registration = Registration { mapped, context };
        let address = device_address(base)?;
        // SAFETY: these are the bytes of `mapped`, which the registration keeps.
        let memory = unsafe { SharedMemory::from_raw(base, size, registration) };
        Ok(Pinned { memory: Arc::new(memory), address })
    }
}

/// The smallest page of any host that CUDA runs on.
const PAGE_BYTES: usize = 4096;

/// Where the current context sees pinned memory.
fn device_address(base: NonNull<u8>) -> Result<u64, DriverError> {
    let mut address = 0;
    // SAFETY: it writes to a local, and fails for memory that is not pinned.
    unsafe { sys::cuMemHostGetDevicePointer_v2(&raw mut address, base.as_ptr().cast(), 0) }
        .result()?;
    Ok(address)
}

struct Registration {
    mapped: SharedMemory,
    context: Arc<CudaContext>,
}

impl Drop for Registration {
    fn drop(&mut self) {
        // As with freeing, no kernel may outlive the memory.
        _ = self.context.synchronize();
        if self.context.bind_to_thread().is_ok() {
            // SAFETY: it was registered once, and is still mapped. A failure only leaks it.
            _ = unsafe { sys::cuMemHostUnregister(self.mapped.base().as_ptr().cast()) };
        }
    }
}

struct Allocation {
    base: NonNull<u8>,
    context: Arc<CudaContext>,
}

// SAFETY: the pointer is only used to free the memory, which the driver allows on any thread.
unsafe impl Send for Allocation {}
// SAFETY: nothing is reachable through a shared reference.
unsafe impl Sync for Allocation {}

impl Drop for Allocation {
    fn drop(&mut self) {
        if self.context.bind_to_thread().is_ok() {
            // SAFETY: it came from `malloc_host` and is freed once. A failure only leaks it.
            _ = unsafe { result::free_host(self.base.as_ptr().cast()) };
        }
    }
}

/// Host memory that is mapped on a GPU. Freeing it waits for every running kernel, so keep it
/// until they have ended.
#[derive(Clone)]
pub struct Pinned {
    memory: Arc<SharedMemory>,
    address: u64,
}

impl Pinned {
    /// The same memory as its concrete type, which has an address on the host.
    pub fn shared(&self) -> &SharedMemory {
        &self.memory
    }

    /// The host's view.
    pub fn memory(&self) -> Arc<dyn Memory> {
        self.memory.clone()
    }

    /// Where the device sees it.
    pub fn device_address(&self) -> u64 {
        self.address
    }
}

// SAFETY: it is `repr(C)` integers, laid out as the header's struct.
unsafe impl DeviceRepr for RingClientArgument {}
// SAFETY: as above.
unsafe impl DeviceRepr for PortClientArgument {}
