//! The one kernel of the streams cases, which adds a number to words, on each device.

use std::any::Any;
use std::ptr;
use std::sync::{Arc, OnceLock};

use cudarc::driver::{DriverError, result, sys};
use warpcall_cuda::{CudaQueue, Gpu, ProcessGpus};
use warpcall_sim::{Grid, launch};
use warpcall_world::{DeviceError, Lane, Place, SoftStream, Stream};

use crate::Device;

const PTX: &str = concat!(include_str!("../../../kernel/add.ptx"), "\0");
const SIMULATED_LANES: u32 = 2;
const CUDA_THREADS: u32 = 128;

/// `to[i] = from[i] + addend`.
#[derive(Clone)]
pub(super) struct Addition {
    pub(super) to: Place,
    pub(super) from: Place,
    pub(super) words: usize,
    pub(super) addend: u32,
}

impl Addition {
    /// Does one of `shares` equal parts.
    fn run_share(&self, share: usize, shares: usize) -> Result<(), DeviceError> {
        let (first, end) = (self.words * share / shares, self.words * (share + 1) / shares);
        let mut bytes = vec![0; 4 * (end - first)];
        self.from.plus(4 * first).read(&mut bytes)?;
        for word in bytes.as_chunks_mut().0 {
            *word = u32::from_le_bytes(*word).wrapping_add(self.addend).to_le_bytes();
        }
        self.to.plus(4 * first).write(&bytes)
    }

    fn simulate(self) {
        let program = move |lane: warpcall_sim::SimLane| {
            let addition = self.clone();
            async move {
                let share = addition.run_share(lane.index() as usize, SIMULATED_LANES as usize);
                share.expect("the launch checked both ranges");
                lane.step().await;
            }
        };
        launch(Grid::new(1, SIMULATED_LANES), program).wait();
    }

    pub(super) fn launch(self, venue: Device, stream: &dyn Stream) -> Result<(), String> {
        let fits = self.to.require(4 * self.words).and(self.from.require(4 * self.words));
        fits.map_err(|error| error.to_string())?;
        let stream: &dyn Any = stream;
        if let Some(queue) = stream.downcast_ref::<CudaQueue>() {
            return loaded()?.launch(queue, &self).map_err(|error| format!("{error:?}"));
        }
        let stream = stream.downcast_ref::<SoftStream>().ok_or("the stream is of no known kind")?;
        stream.enqueue(move || match venue {
            Device::Sim => {
                self.simulate();
                Ok(())
            }
            _ => self.run_share(0, 1),
        });
        Ok(())
    }
}

/// The kernel in GPU 0's primary context, which is the suite's. It is never unloaded.
pub(super) struct Loaded {
    gpu: Gpu,
    /// A `CUfunction`, which any thread may use.
    function: usize,
}

/// Loading can wait for every stream, so call this before any waits.
#[allow(unsafe_code)]
pub(super) fn loaded() -> Result<&'static Loaded, String> {
    static LOADED: OnceLock<Result<Loaded, String>> = OnceLock::new();
    let load = || -> Result<Loaded, warpcall_cuda::GpuError> {
        let gpu = Gpu::open(0)?;
        gpu.stream().context().bind_to_thread()?;
        // SAFETY: the text ends with a null, and the module is not unloaded.
        let function = unsafe {
            let module = result::module::load_data(PTX.as_ptr().cast())?;
            result::module::get_function(module, c"add_to_words".into())?
        };
        Ok(Loaded { gpu, function: function.expose_provenance() })
    };
    LOADED.get_or_init(|| load().map_err(|error| error.to_string())).as_ref().map_err(Clone::clone)
}

#[allow(unsafe_code)]
impl Loaded {
    fn launch(&self, queue: &CudaQueue, addition: &Addition) -> Result<(), DriverError> {
        self.gpu.stream().context().bind_to_thread()?;
        let (mut to, mut from) = (addition.to.address(), addition.from.address());
        let (mut words, mut addend) = (addition.words as u32, addition.addend);
        let mut arguments = [
            (&raw mut to).cast(),
            (&raw mut from).cast(),
            (&raw mut words).cast(),
            (&raw mut addend).cast(),
        ];
        let function: sys::CUfunction = ptr::with_exposed_provenance_mut(self.function);
        let (grid, block) = ((1, 1, 1), (CUDA_THREADS, 1, 1));
        // SAFETY: these are the kernel's parameters. Both ranges have been checked, and freeing
        // their allocations waits for every stream.
        unsafe { result::launch_kernel(function, grid, block, 0, queue.raw(), &mut arguments) }
    }

    /// CUDA's null stream.
    pub(super) fn default_stream(&self) -> Result<Arc<dyn Stream>, String> {
        static GPUS: OnceLock<ProcessGpus> = OnceLock::new();
        self.gpu.stream().context().bind_to_thread().map_err(|error| format!("{error:?}"))?;
        // SAFETY: a default stream is always alive.
        let stream = unsafe { GPUS.get_or_init(ProcessGpus::default).stream(ptr::null_mut()) };
        stream.map_err(|error| error.to_string())?.ok_or_else(|| "there is no context".to_owned())
    }
}
