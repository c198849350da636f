//! A GPU with the benchmarks' kernels on it.

#![allow(unsafe_code)]

use std::path::Path;
use std::time::Instant;

use anyhow::ensure;
use tempfile::TempDir;
use warpcall_cuda::cudarc::driver::sys::{CUdevice_attribute, CUlimit};
use warpcall_cuda::cudarc::driver::{CudaSlice, DevicePtr, LaunchConfig};
use warpcall_cuda::{Gpu, GpuKernel, GpuModule, GpuServer, GpuServerBuilder, Host};

pub(crate) const LANES: u32 = 32;
/// Blocks of this many warps let a multiprocessor hold as many as its registers allow.
const BLOCK_WARPS: u32 = 2;
/// More warps than this on each multiprocessor only queue for the bus.
const FULL_WARPS_EACH: u32 = 32;
const SERVER_THREADS_MAX: usize = 14;
/// CUDA's printf drops what does not fit.
const PRINTF_BUFFER_BYTES: usize = 256 << 20;

/// A kernel's arguments, as their bytes.
macro_rules! arguments {
    ($($value:expr),*) => { [$(Vec::from($value.to_le_bytes())),*] };
}
pub(crate) use arguments;

pub(crate) struct Rig {
    pub(crate) gpu: Gpu,
    pub(crate) multiprocessors: u32,
    /// How many threads a server, or a peer that can use several, is given.
    pub(crate) threads: u32,
    pub(crate) module: GpuModule,
    folder: TempDir,
}

/// One launch's time, and the word that each of its threads left.
pub(crate) struct Ran {
    pub(crate) seconds: f64,
    pub(crate) words: Vec<u64>,
}

impl Ran {
    /// The rate of `work`, if every thread left what `expected` says.
    pub(crate) fn rate(&self, work: u64, expected: impl Fn(u64) -> u64) -> anyhow::Result<f64> {
        for (thread, &word) in (0..).zip(&self.words) {
            let expected = expected(thread);
            ensure!(word == expected, "thread {thread} ended with {word}, and not {expected}");
        }
        Ok(work as f64 / self.seconds)
    }
}

impl Rig {
    pub(crate) fn new(gpu: &Gpu) -> anyhow::Result<Self> {
        let context = gpu.stream().context();
        context.set_limit(CUlimit::CU_LIMIT_PRINTF_FIFO_SIZE, PRINTF_BUFFER_BYTES)?;
        let source = include_str!("kernels.cu");
        let ptx = warpcall_cuda::compile(source, context.compute_capability()?)?;
        let count = CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
        // One core waits for the GPU, and one is left to the workers and the system.
        let spare_cores = std::thread::available_parallelism()?.get().saturating_sub(2);
        Ok(Self {
            gpu: gpu.clone(),
            multiprocessors: context.attribute(count)?.try_into()?,
            threads: spare_cores.clamp(1, SERVER_THREADS_MAX) as u32,
            module: GpuModule::from_ptx(gpu, &ptx.to_src())?,
            folder: tempfile::tempdir()?,
        })
    }

    pub(crate) fn full_warps(&self) -> u32 {
        FULL_WARPS_EACH * self.multiprocessors
    }

    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub(crate) fn server(&self) -> anyhow::Result<GpuServerBuilder> {
        Ok(GpuServer::builder(&self.gpu, Host::os(self.folder())?).device_heap(0))
    }

    pub(crate) fn address(&self, memory: &CudaSlice<u8>) -> u64 {
        memory.device_ptr(self.gpu.stream()).0
    }

    /// Runs a kernel whose parameters are `first` unless that is empty, the threads' words, and `rest`.
    pub(crate) fn run(
        &self,
        name: &str,
        warps: u32,
        first: &[u8],
        rest: &[Vec<u8>],
    ) -> anyhow::Result<Ran> {
        self.run_of(&self.module, name, warps, first, rest)
    }

    /// The same from another module.
    pub(crate) fn run_of(
        &self,
        module: &GpuModule,
        name: &str,
        warps: u32,
        first: &[u8],
        rest: &[Vec<u8>],
    ) -> anyhow::Result<Ran> {
        let (kernel, stream) = (GpuKernel::find(module, name)?, self.gpu.stream());
        let words: CudaSlice<u64> = stream.alloc_zeros((warps * LANES) as usize)?;
        let leading = [first.to_vec(), words.device_ptr(stream).0.to_le_bytes().into()];
        let mut arguments = [&leading, rest].concat();
        arguments.retain(|bytes| !bytes.is_empty());
        let block_warps = if warps.is_multiple_of(BLOCK_WARPS) && warps > self.multiprocessors {
            BLOCK_WARPS
        } else {
            1
        };
        let (grid_dim, block_dim) = ((warps / block_warps, 1, 1), (block_warps * LANES, 1, 1));
        stream.synchronize()?;
        let started = Instant::now();
        // SAFETY: this crate's callers pass each kernel its parameters, and keep their memory alive.
        unsafe {
            kernel.launch(
                LaunchConfig { grid_dim, block_dim, shared_mem_bytes: 0 },
                false,
                &arguments,
            )
        }?;
        stream.synchronize()?;
        let seconds = started.elapsed().as_secs_f64();
        Ok(Ran { seconds, words: stream.clone_dtoh(&words)? })
    }
}
