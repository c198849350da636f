//! The test kernels on a GPU, through [`GpuServer`].

#![allow(unsafe_code)]

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;

use warpcall_cuda::cudarc::driver::{CudaModule, LaunchConfig, PushKernelArg};
use warpcall_cuda::{Gpu, GpuServer, Host};
use warpcall_server::{Builder, Summary, Survey};

use crate::rig::{Attached, PATIENCE, SOURCE, Setup, Shape};

/// The GPU, for one test at a time: a server waits for every kernel of its context.
pub fn take_gpu() -> MutexGuard<'static, (Gpu, Arc<CudaModule>)> {
    static GPU: LazyLock<Mutex<(Gpu, Arc<CudaModule>)>> = LazyLock::new(|| {
        let gpu = Gpu::open(0).unwrap();
        let module = gpu.compile(SOURCE).unwrap_or_else(|error| panic!("{error}"));
        Mutex::new((gpu, module))
    });
    GPU.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct OnGpu {
    server: GpuServer,
    gpu: MutexGuard<'static, (Gpu, Arc<CudaModule>)>,
}

impl OnGpu {
    pub fn new(host: Host, setup: &Setup, configure: impl FnOnce(Builder) -> Builder) -> Self {
        let gpu = take_gpu();
        let server = GpuServer::builder(&gpu.0, host)
            .ring_slots(setup.slots)
            .ring_heaps(Setup::RING_HEAP_BYTES, Setup::RING_HEAP_BYTES)
            .port_count(Setup::PORTS)
            .release(setup.release)
            .device_heap(Setup::DEVICE_HEAP_BYTES)
            // As on the CPU, so that auto compresses and the decoders are reached.
            .configure(|server| configure(server.link_speed(0)));
        let server = if setup.is_packed { server.packed_lanes() } else { server };
        Self { server: server.start().unwrap(), gpu }
    }
}

impl Attached for OnGpu {
    fn run(&self, name: &str, Shape(blocks, threads): Shape, data: &mut [u8]) -> u32 {
        let (server, stream) = (&self.server, self.gpu.0.stream());
        let kernel = self.gpu.1.load_function(name).unwrap();
        let mut failed_line = stream.alloc_zeros::<u32>(1).unwrap();
        let mut copy = stream.clone_htod(data).unwrap();
        let shape = LaunchConfig {
            grid_dim: (blocks, 1, 1),
            block_dim: (threads, 1, 1),
            shared_mem_bytes: 0,
        };
        let mut launch = stream.launch_builder(&kernel);
        launch.arg(server.ring()).arg(server.ports()).arg(&mut failed_line).arg(&mut copy);

        let (running, ended) = mpsc::channel::<()>();
        thread::scope(|scope| {
            scope.spawn(move || {
                if ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
                    let survey = server.status();
                    server.stop();
                    panic!("{name} is stuck:\n{survey}");
                }
            });
            // SAFETY: these are every test kernel's parameters, and its test sized `data` for it.
            server.rerun(|| unsafe { launch.launch(shape) }).unwrap();
            drop(running);
        });
        data.copy_from_slice(&stream.clone_dtoh(&copy).unwrap());
        stream.clone_dtoh(&failed_line).unwrap()[0]
    }

    fn status(&self) -> Survey {
        self.server.status()
    }

    fn reset(&mut self) {
        self.server.reset().unwrap();
    }

    fn finish(self: Box<Self>) -> Summary {
        self.server.finish().unwrap()
    }
}
