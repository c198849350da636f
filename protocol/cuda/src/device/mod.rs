//! The real [`Device`].
//!
//! It works in a context that it is given, and leaves each thread's current context as it was, so
//! it can serve a program that manages its own.

#![allow(unsafe_code)]

mod allocation;
mod batch;
mod context;
mod dma;
mod mapping;
mod process;
mod relay;
mod staging;
mod stream;

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use cudarc::driver::CudaContext;
use cudarc::driver::sys::{self, CUresult};
use warpcall_world::{Allocation, Device, DeviceError, Dma, MemoryKind, Staging, Stream};

use self::context::Context;
pub use self::process::ProcessGpus;
pub use self::stream::CudaQueue;
use crate::Gpu;

struct Shared {
    // The pools come first, because they are emptied while the context is alive.
    idle_staging: Mutex<Vec<staging::Buffer>>,
    relays: relay::Relays,
    support: batch::Support,
    context: Context,
    /// Where the copies of every [`Dma`] run. It is made when the first is.
    dma_context: OnceLock<Context>,
    index: u32,
    memory_bytes: u64,
}

/// A CUDA context, as storage and stream descriptors use it.
#[derive(Clone)]
pub struct CudaDevice(Arc<Shared>);

fn check(result: CUresult) -> Result<(), DeviceError> {
    Err(match result {
        CUresult::CUDA_SUCCESS => return Ok(()),
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => DeviceError::OutOfMemory,
        CUresult::CUDA_ERROR_INVALID_VALUE => DeviceError::InvalidValue,
        CUresult::CUDA_ERROR_NOT_SUPPORTED => DeviceError::NotSupported,
        other => DeviceError::Driver(other as u32),
    })
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl CudaDevice {
    /// The device of `gpu`. Its first stream loads a small kernel, which may wait for running ones.
    pub fn new(gpu: &Gpu) -> Result<Self, DeviceError> {
        let owner: Arc<CudaContext> = gpu.stream().context().clone();
        Self::attach(Context::owned(owner))
    }

    fn attach(context: Context) -> Result<Self, DeviceError> {
        let (mut index, mut memory_bytes) = (0, 0);
        // SAFETY: both calls write to these locals, and a context is current.
        context.run(|| unsafe { sys::cuCtxGetDevice(&raw mut index) })?;
        // SAFETY: as above.
        context.run(|| unsafe { sys::cuDeviceTotalMem_v2(&raw mut memory_bytes, index) })?;
        Ok(Self(Arc::new(Shared {
            idle_staging: Mutex::default(),
            relays: relay::Relays::new(&context),
            support: batch::Support::ask(&context, index),
            context,
            dma_context: OnceLock::new(),
            index: index as u32,
            memory_bytes: memory_bytes as u64,
        })))
    }

    fn context(&self) -> &Context {
        &self.0.context
    }
}

impl Device for CudaDevice {
    fn index(&self) -> u32 {
        self.0.index
    }

    fn memory_bytes(&self) -> u64 {
        self.0.memory_bytes
    }

    fn allocate(&self, kind: MemoryKind, size: usize) -> Result<Arc<dyn Allocation>, DeviceError> {
        match kind {
            MemoryKind::Device => Ok(Arc::new(allocation::OnDevice::allocate(self, size)?)),
            MemoryKind::Pinned => Ok(Arc::new(allocation::Mapped::allocate(self, size)?)),
            _ => Err(DeviceError::InvalidValue),
        }
    }

    fn stream(&self) -> Result<Arc<dyn Stream>, DeviceError> {
        Ok(Arc::new(CudaQueue::create(self)?))
    }

    fn staging(&self, size: usize) -> Result<Box<dyn Staging>, DeviceError> {
        Ok(Box::new(staging::Pooled::take(self, size)?))
    }

    fn dma(&self) -> Result<Box<dyn Dma>, DeviceError> {
        Ok(Box::new(dma::CudaDma::new(self)?))
    }
}
