//! A case on a GPU: one kernel runs its scripts through the device headers, in pinned memory,
//! while the server runs on host threads.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use std::{mem, thread};

use cudarc::driver::{CudaFunction, CudaSlice, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;
use warpcall_cuda::{CudaDevice, Gpu, GpuError, GpuPorts, GpuRing};
use warpcall_world::Device;

use super::launch::{self, Packed};
use super::rig::Regions;
use super::service::{Finished, Provider};
use super::{Ending, Job, watchdog};
use crate::case::{Plan, Protocol, Region};
use crate::finding::Rule;
use crate::{RunError, kernel};

/// A kernel sees its stop word within milliseconds.
const STOP_PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct Hardware {
    pub(super) name: String,
    pub(super) device: Arc<dyn Device>,
    pub(super) gpu: Gpu,
    kernel: CudaFunction,
    /// Why no more kernels can run, once a fault or a stuck kernel has cost the context.
    pub(super) lost: OnceLock<String>,
}

enum Link {
    Ring(GpuRing),
    Ports(GpuPorts),
}

impl Link {
    fn allocate(gpu: &Gpu, protocol: &Protocol, provider: &Provider) -> Result<Self, GpuError> {
        let pin = |region, bytes| match provider.file(region) {
            Some(file) => gpu.pinned_file(file, bytes),
            None => gpu.pinned(bytes),
        };
        match protocol {
            Protocol::Ring { layout, heaps, .. } => {
                let ring = pin(Region::Ring, layout.ring_bytes())?;
                let up = pin(Region::Up, heaps.up.len())?;
                let down = pin(Region::Down, heaps.down_bytes)?;
                GpuRing::in_memory(gpu, *layout, [ring, up, down]).map(Self::Ring)
            }
            Protocol::Ports(layout) => {
                let region = pin(Region::Ports, layout.region_bytes())?;
                GpuPorts::in_memory(gpu, *layout, region).map(Self::Ports)
            }
        }
    }

    fn regions(&self) -> Regions {
        Regions(match self {
            Self::Ring(ring) => {
                let memory = ring.memory();
                [(Region::Ring, memory.ring), (Region::Up, memory.up), (Region::Down, memory.down)]
                    .into()
            }
            Self::Ports(ports) => [(Region::Ports, ports.region())].into(),
        })
    }

    fn stop(&self) {
        match self {
            Self::Ring(ring) => ring.stop(),
            Self::Ports(ports) => ports.stop(),
        }
    }
}

/// [`Packed`], in device memory.
struct Scripts {
    starts: CudaSlice<u64>,
    code: CudaSlice<u64>,
    memory: CudaSlice<u8>,
}

impl Scripts {
    fn upload(gpu: &Gpu, plan: &Plan) -> Result<Self, GpuError> {
        let Packed { starts, code, memory } = Packed::new(plan);
        let stream = gpu.stream();
        let (starts, code) = (stream.clone_htod(&starts)?, stream.clone_htod(&code)?);
        let memory = stream.clone_htod(&memory)?;
        stream.synchronize()?;
        Ok(Self { starts, code, memory })
    }

    fn download(&self, gpu: &Gpu, plan: &Plan) -> Result<Vec<Vec<u8>>, GpuError> {
        let memory = gpu.stream().clone_dtoh(&self.memory)?;
        gpu.stream().synchronize()?;
        Ok(launch::unpack(plan, &memory))
    }
}

impl Hardware {
    pub(super) fn open() -> Result<Self, GpuError> {
        let gpu = Gpu::open(0)?;
        let module = gpu.stream().context().load_module(Ptx::from_src(kernel::PTX))?;
        Ok(Self {
            name: gpu.name()?,
            device: Arc::new(CudaDevice::new(&gpu)?),
            kernel: module.load_function(kernel::ENTRY)?,
            gpu,
            lost: OnceLock::new(),
        })
    }

    #[allow(unsafe_code)]
    fn launch(&self, job: &Job, link: &Link, scripts: &mut Scripts) -> Result<(), GpuError> {
        let (ring, ports) = match link {
            Link::Ring(ring) => (ring.client(), Default::default()),
            Link::Ports(ports) => (Default::default(), ports.client()),
        };
        let warps = job.plan.warps.len() as u32;
        let [grid_dim, block_dim] = launch::shape(&job.plan).map(Into::into);
        let shape = LaunchConfig { grid_dim, block_dim, shared_mem_bytes: 0 };
        let mut launch = self.gpu.stream().launch_builder(&self.kernel);
        launch
            .arg(&ring)
            .arg(&ports)
            .arg(&scripts.starts)
            .arg(&scripts.code)
            .arg(&mut scripts.memory);
        launch.arg(&warps).arg(&job.plan.lanes).arg(&job.seed);
        // SAFETY: these are `run_scripts`' parameters, in order. Compiled scripts stay inside these
        // allocations whatever the server answers, and `run` frees none while the kernel lives.
        unsafe { launch.launch(shape) }?;
        Ok(())
    }

    /// Waits for a kernel that has been told to stop. One that has faulted has ended too.
    fn has_stopped(&self) -> bool {
        let asked = Instant::now();
        while let Ok(false) = self.gpu.is_idle() {
            if asked.elapsed() > STOP_PATIENCE {
                return false;
            }
            thread::yield_now();
        }
        true
    }

    pub(super) fn run(&self, job: &Job, provider: &Provider) -> Result<Ending, RunError> {
        let plan = &*job.plan;
        let link = Link::allocate(&self.gpu, &plan.protocol, provider)?;
        let mut scripts = Scripts::upload(&self.gpu, plan)?;
        let service = match provider.start(&link.regions())? {
            Ok(service) => service,
            Err(violation) => return Ok(Err(violation)),
        };

        self.launch(job, &link, &mut scripts)?;
        let waited = watchdog::await_clients(job, &*service, || self.gpu.is_idle());
        link.stop();
        let lose = |what| {
            self.lost
                .set(format!("the GPU is unusable since the kernel of {} {what}", job.case.name()))
        };
        if !self.has_stopped() {
            // Freeing any of it would wait for the kernel.
            mem::forget((link, scripts, self.kernel.clone()));
            _ = lose("got stuck");
            let stuck =
                Rule::Termination.broken("the client's kernel did not end when it was stopped");
            return service.conclude(Err(stuck));
        }
        let clients = match waited {
            Err(error) => {
                _ = lose("faulted");
                Err(Rule::NoFaults.broken(format!("the client's kernel faulted: {error}")))
            }
            Ok(reason) => {
                let warp_memory = scripts.download(&self.gpu, plan)?;
                watchdog::check_finished(plan, &warp_memory, reason)
                    .map(|()| Finished { warp_memory, talks: Default::default() })
            }
        };
        service.conclude(clients)
    }
}
