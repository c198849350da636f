//! A plan on a GPU.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use warpcall_cuda::cudarc::driver::sys::{CUlimit, CUresult};
use warpcall_cuda::cudarc::driver::{CudaSlice, DevicePtr, DriverError, LaunchConfig};
use warpcall_cuda::{Gpu, GpuError, GpuKernel, GpuModule, GpuServer, Pinned, flush_printf};
use warpcall_ptx::Launch;
use warpcall_sim::Placement;

use crate::ending::EXIT_PATIENCE;
use crate::image::Code;
use crate::target::{Interruption, Target};
use crate::value::{Allocator, Buffer, Clients, Placed};
use crate::{Ending, Error, Kind, Plan};

/// The driver drops the oldest output of a launch that prints more than this.
const PRINTF_BYTES: usize = 256 << 20;
/// For each thread of a kernel that recurses. The driver's own 1 KiB is a few dozen calls.
const STACK_BYTES: usize = 8 << 10;

fn failed(error: impl Into<GpuError>) -> Error {
    Error::new(error.into())
}

fn describe(error: DriverError) -> String {
    let text = error.error_string().map(|text| text.to_string_lossy()).unwrap_or_default();
    format!("{text} ({:?})", error.0)
}

pub(crate) enum Allocation {
    Device(CudaSlice<u8>),
    Pinned(Pinned),
}

impl Allocator for Gpu {
    type Allocation = Allocation;

    fn allocate(&mut self, buffer: &Buffer, start: &[u8]) -> Result<(u64, Allocation), Error> {
        if buffer.placement == Placement::Pinned {
            let pinned = self.pinned(buffer.size).map_err(failed)?;
            pinned.memory().write(0, start);
            return Ok((pinned.device_address(), Allocation::Pinned(pinned)));
        }
        let stream = self.stream();
        // An empty buffer has an address too.
        let mut slice = stream.alloc_zeros(buffer.size.max(1)).map_err(failed)?;
        stream.memcpy_htod(start, &mut slice).map_err(failed)?;
        let address = slice.device_ptr(stream).0;
        Ok((address, Allocation::Device(slice)))
    }

    fn read(&self, allocation: &Allocation, size: usize) -> Result<Vec<u8>, Error> {
        let mut bytes = vec![0; size];
        match allocation {
            Allocation::Pinned(pinned) => pinned.memory().read(0, &mut bytes),
            Allocation::Device(slice) => {
                self.stream().memcpy_dtoh(&slice.slice(..size), &mut bytes).map_err(failed)?;
                self.stream().synchronize().map_err(failed)?;
            }
        }
        Ok(bytes)
    }
}

enum News {
    Exit(i32),
    /// The last launch is over.
    End(Result<Ending, Error>),
}

/// All that must live for as long as the kernel runs, which may be for ever.
struct Job {
    gpu: Gpu,
    plan: Plan,
    module: GpuModule,
    placed: Placed<Gpu>,
    server: Option<Arc<GpuServer>>,
}

#[allow(unsafe_code)]
impl Target for Job {
    fn variable(&self, name: &str) -> Result<u64, Error> {
        self.module.variable(name).map_err(|error| Error(format!("cannot find `{name}`: {error}")))
    }

    fn allocate(&mut self, name: &str, bytes: &[u8]) -> Result<u64, Error> {
        self.placed.add(name, bytes)
    }

    fn read(&self, address: u64, into: &mut [u8]) -> Result<(), Error> {
        self.module.read(address, into).map_err(failed)
    }

    fn write(&self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        // SAFETY: the only host memory on the GPU is `Pinned`, which is never borrowed.
        unsafe { self.module.write(address, bytes) }.map_err(failed)
    }

    fn launch(&self, name: &str, launch: &Launch) -> Result<(), Interruption> {
        let kernel = GpuKernel::find(&self.module, name).map_err(failed)?;
        let shared_mem_bytes = launch.dynamic_shared_bytes;
        kernel.allow_dynamic_shared(shared_mem_bytes).map_err(|_| {
            Error(format!(
                "the GPU cannot give a block {shared_mem_bytes} bytes of dynamic shared memory"
            ))
        })?;
        let (grid_dim, block_dim) = (launch.grid.into(), launch.block.into());
        let shape = LaunchConfig { grid_dim, block_dim, shared_mem_bytes };
        let is_cooperative = self.plan.kernel.is_cooperative && name == self.plan.kernel.symbol;
        let mut refusal = None;
        let mut launch_and_wait = || {
            // SAFETY: there is an argument of the right size for each parameter. The only host
            // memory on the GPU is `Pinned`, which is never borrowed and may change at any time.
            unsafe { kernel.launch(shape, is_cooperative, &launch.arguments) }
                .inspect_err(|&error| refusal = Some(error))?;
            let ended = self.gpu.stream().synchronize();
            flush_printf();
            ended
        };
        let outcome = match &self.server {
            Some(server) => server.rerun(launch_and_wait),
            None => launch_and_wait().map_err(GpuError::from),
        };
        match (outcome, refusal) {
            (Ok(()), _) => {
                Interruption::of_exit(self.server.as_ref().and_then(|it| it.exit_code()))
            }
            (_, Some(error)) => {
                Err(Error(format!("the GPU refuses the launch: {}", describe(error))).into())
            }
            (Err(GpuError::Driver(error)), None) => {
                let is_hang = error.0 == CUresult::CUDA_ERROR_LAUNCH_TIMEOUT;
                let kind = if is_hang { Kind::Hang } else { Kind::Fault };
                let message = format!("the GPU ended the kernel: {}", describe(error));
                Err(Interruption::Finding(kind, message))
            }
            (Err(error), None) => Err(failed(error).into()),
        }
    }
}

impl Job {
    fn run(mut self, launch: Launch) -> Result<Ending, Error> {
        let (plan, clients) = (self.plan.clone(), clients_of(self.server.as_deref()));
        let outcome = plan.carry_out(&mut self, clients, launch);
        Interruption::conclude(outcome, || self.placed.outputs())
    }
}

fn clients_of(server: Option<&GpuServer>) -> Clients {
    server.map(|server| (*server.ring(), *server.ports())).unwrap_or_default()
}

/// The first GPU.
pub struct Hardware {
    gpu: Gpu,
    /// How long a kernel may run before it counts as a hang: for ever by default.
    pub timeout: Option<Duration>,
}

impl Hardware {
    /// Loads the driver and opens the GPU.
    pub fn open() -> Result<Self, Error> {
        Ok(Self { gpu: Gpu::open(0).map_err(failed)?, timeout: None })
    }

    /// Its compute capability.
    pub fn capability(&self) -> Result<(i32, i32), Error> {
        self.gpu.stream().context().compute_capability().map_err(failed)
    }

    /// Runs `plan`. Nothing but the end of the process stops a kernel that hangs or is abandoned.
    pub fn run(self, plan: &Plan) -> Result<Ending, Error> {
        if !plan.kernel.hosts.is_empty() {
            return Err(Error("only the simulator can run a kernel as a CPU thread".to_owned()));
        }
        let (sender, news) = mpsc::channel();
        let (job, launch) = self.prepare(plan, sender.clone())?;
        let server = job.server.clone();
        let work = move || _ = sender.send(News::End(job.run(launch)));
        thread::Builder::new().name("launcher".to_owned()).spawn(work).map_err(Error::new)?;
        let mut ending = self.await_end(plan, &news, server.as_deref())?;
        if let Ending::Ended { exit_code, .. } = &mut ending
            && let Some(server) = server.and_then(Arc::into_inner)
        {
            *exit_code = server.finish().map_err(failed)?.exit_code.unwrap_or(*exit_code);
        }
        Ok(ending)
    }

    #[allow(unsafe_code)]
    fn prepare(&self, plan: &Plan, sender: Sender<News>) -> Result<(Job, Launch), Error> {
        let (gpu, context) = (&self.gpu, self.gpu.stream().context());
        context.set_limit(CUlimit::CU_LIMIT_PRINTF_FIFO_SIZE, PRINTF_BYTES).map_err(failed)?;
        // A GPU that is short of memory can still run most kernels.
        _ = context.set_limit(CUlimit::CU_LIMIT_STACK_SIZE, STACK_BYTES);
        let module = match &plan.image.code {
            Code::Ptx(ptx) => GpuModule::from_ptx(gpu, &ptx.text),
            // SAFETY: `Cubin::read` has checked that its parts lie inside it.
            Code::Cubin(cubin) => unsafe { GpuModule::from_image(gpu, &cubin.bytes) },
        };
        let module = module.map_err(failed)?;
        let server = if plan.needs_server() {
            let on_exit = move |code| _ = sender.send(News::Exit(code));
            let server = (GpuServer::builder(gpu, plan.host()?).release(plan.attachment.release))
                .device_heap(plan.attachment.device_heap_bytes);
            let server = server.configure(|server| plan.grant(server).watch_exit(on_exit));
            Some(Arc::new(server.start().map_err(failed)?))
        } else {
            None
        };
        let (placed, launch) = plan.place(gpu.clone(), clients_of(server.as_deref()))?;
        Ok((Job { gpu: gpu.clone(), plan: plan.clone(), module, placed, server }, launch))
    }

    fn await_end(
        &self,
        plan: &Plan,
        news: &Receiver<News>,
        server: Option<&GpuServer>,
    ) -> Result<Ending, Error> {
        // Later exits say nothing new, and there is at most one for each thread.
        let end_within = |patience| loop {
            if let News::End(ending) = news.recv_timeout(patience).ok()? {
                return Some(ending);
            }
        };
        let timeout = self.timeout.unwrap_or(Duration::MAX);
        match news.recv_timeout(timeout) {
            Ok(News::End(ending)) => ending,
            Ok(News::Exit(exit_code)) => {
                end_within(EXIT_PATIENCE).unwrap_or(Ok(plan.abandoned(exit_code)))
            }
            Err(RecvTimeoutError::Timeout) => {
                let mut message = format!("the kernel has not ended after {timeout:?}");
                if let Some(server) = server {
                    message += &format!("\n{}", server.status());
                    // If that ends the kernel, what it gave to `printf` comes out.
                    server.stop();
                    end_within(EXIT_PATIENCE);
                }
                Ok(Ending::Finding { kind: Kind::Hang, message })
            }
            Err(error) => Err(Error::new(error)),
        }
    }
}
