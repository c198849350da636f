//! A server with all that a kernel needs to reach it.

use std::sync::Arc;

use cudarc::driver::{CudaSlice, DevicePtr, DriverError};
use warpcall_server::{Builder, Server, Summary, Survey};
use warpcall_wire::Permission;
use warpcall_wire::ports::Release;
use warpcall_world::{Host, OsThreads};

use crate::clients::StopWord;
use crate::{Attachment, Gpu, GpuError, GpuPorts, GpuRing, PortClientArgument, RingClientArgument};

/// What 16 lanes of PCIe 3 carry. No card that the headers support was made for a slower link.
const LINK_BYTES_PER_SECOND_MIN: u64 = 12_000_000_000;

/// A [`GpuServer`] that has not started yet.
#[must_use]
pub struct GpuServerBuilder {
    gpu: Gpu,
    server: Builder,
    sizes: Attachment,
}

impl GpuServerBuilder {
    /// Sets how many slots the ring has: a power of two, and 16,384 by default.
    pub fn ring_slots(self, ring_slots: u32) -> Self {
        Self { sizes: Attachment { ring_slots, ..self.sizes }, ..self }
    }

    /// Sets the sizes of the ring's heaps, for payloads and for results: 16 MiB each by default.
    pub fn ring_heaps(self, up_bytes: usize, down_bytes: usize) -> Self {
        Self { sizes: Attachment { up_bytes, down_bytes, ..self.sizes }, ..self }
    }

    /// Sets how many ports there are: 1,024 by default.
    pub fn port_count(self, port_count: u32) -> Self {
        Self { sizes: Attachment { port_count, ..self.sizes }, ..self }
    }

    /// Sets the LLVM release whose layout and numbers the ports have: 23 by default.
    pub fn release(self, release: Release) -> Self {
        Self { sizes: Attachment { release, ..self.sizes }, ..self }
    }

    /// [Packs](warpcall_wire::ports::PortLayout::packed) the ports' lanes, and has printf take one
    /// round trip. That is faster, and for warpcall's headers only.
    pub fn packed_lanes(self) -> Self {
        Self { sizes: Attachment { is_packed: true, ..self.sizes }, ..self }
    }

    /// Sets how much device memory the ports' MALLOC hands out: 16 MiB by default.
    pub fn device_heap(self, device_heap_bytes: usize) -> Self {
        Self { sizes: Attachment { device_heap_bytes, ..self.sizes }, ..self }
    }

    /// Grants a permission.
    pub fn allow(self, permission: Permission) -> Self {
        self.configure(|server| server.allow(permission))
    }

    /// Changes anything else about the server, such as its opcodes, host functions or limits. None
    /// of their code may make a driver call that waits for the kernel, which is waiting for it.
    pub fn configure(self, change: impl FnOnce(Builder) -> Builder) -> Self {
        Self { server: change(self.server), ..self }
    }

    /// Allocates the memory and starts the server. Launch kernels after this.
    pub fn start(self) -> Result<GpuServer, GpuError> {
        let Self { gpu, server, sizes } = self;
        let (ring_layout, port_layout) = sizes.layouts()?;
        let ring = GpuRing::new(&gpu, ring_layout, sizes.up_bytes, sizes.down_bytes)?;
        let ports = GpuPorts::new(&gpu, port_layout)?;
        let heap: CudaSlice<u8> = gpu.stream().alloc_zeros(sizes.device_heap_bytes.max(1))?;
        // The kernel may be launched on another stream.
        gpu.stream().synchronize()?;

        let stop_words = StopWords([ring.stop_word().clone(), ports.stop_word().clone()]);
        let on_exit = stop_words.clone();
        let heap_address = heap.device_ptr(gpu.stream()).0;
        let server =
            sizes.serve(server, ring.memory(), ports.region(), heap_address, move || {
                on_exit.raise()
            })?;
        let arguments = (ring.client(), ports.client());
        Ok(GpuServer {
            stop: StopOnDrop(stop_words),
            server,
            memory: KernelMemory { gpu, ring, _ports: ports, arguments, _heap: heap },
        })
    }
}

/// What kernels reach. Freeing it waits for them, so only the embedder's thread ever does.
struct KernelMemory {
    gpu: Gpu,
    ring: GpuRing,
    _ports: GpuPorts,
    arguments: (RingClientArgument, PortClientArgument),
    _heap: CudaSlice<u8>,
}

impl KernelMemory {
    /// The whole context, because a kernel may have been launched on any of its streams.
    fn wait_for_kernels(&self) -> Result<(), DriverError> {
        self.gpu.stream().context().synchronize()
    }
}

impl Drop for KernelMemory {
    fn drop(&mut self) {
        // A kernel that has faulted has ended too.
        _ = self.wait_for_kernels();
    }
}

/// The ring's and the ports'.
#[derive(Clone)]
struct StopWords([StopWord; 2]);

impl StopWords {
    fn raise(&self) {
        self.0.iter().for_each(|word| word.set(true));
    }
}

/// Stops the kernel before a drain fails its requests, so that an error path can make no more calls.
struct StopOnDrop(StopWords);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.raise();
    }
}

/// A server on threads of its own, with a ring, ports and a device heap for one GPU.
///
/// All of its memory is allocated before any launch, and its threads never call the driver. When a
/// kernel calls EXIT or ABORT, it [stops](Self::stop) the kernel's other threads. So does dropping
/// it, which then waits for the kernel.
#[must_use = "dropping a server shuts it down"]
pub struct GpuServer {
    // The fields drop in this order. The kernel is stopped before anything waits for it, and none of
    // the server's threads holds the last reference to pinned memory.
    stop: StopOnDrop,
    server: Server,
    memory: KernelMemory,
}

impl GpuServer {
    /// Begins to configure a server that acts on `host` for kernels on `gpu`. This one is for speed:
    ///
    /// ```no_run
    /// # use warpcall_cuda::{Gpu, GpuServer, Host};
    /// # let (gpu, host, warps) = (Gpu::open(0)?, Host::os(".")?, 4224);
    /// let server = GpuServer::builder(&gpu, host)
    ///     .port_count(warps)
    ///     .packed_lanes()
    ///     .configure(|server| server.port_drivers(12).ring_drivers(12).workers(12))
    ///     .start()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn builder(gpu: &Gpu, host: Host) -> GpuServerBuilder {
        GpuServerBuilder {
            gpu: gpu.clone(),
            server: Server::builder(host, Arc::new(OsThreads))
                .link_speed(LINK_BYTES_PER_SECOND_MIN),
            sizes: Attachment::default(),
        }
    }

    /// The argument for a kernel's `warpcall::ring::Client`.
    pub fn ring(&self) -> &RingClientArgument {
        &self.memory.arguments.0
    }

    /// The argument for a kernel's `warpcall::ports::Client`.
    pub fn ports(&self) -> &PortClientArgument {
        &self.memory.arguments.1
    }

    /// Lists each port and slot that is in use.
    pub fn status(&self) -> Survey {
        self.server.status()
    }

    /// The code of the first EXIT or ABORT, counting all that has been published by now.
    pub fn exit_code(&self) -> Option<i32> {
        self.server.exit_code()
    }

    /// Ends each device thread that is waiting for this server, or calls it from now on.
    pub fn stop(&self) {
        self.stop.0.raise();
    }

    fn is_stopped(&self) -> bool {
        self.memory.ring.stop_word().is_raised()
    }

    /// Calls `launch` and waits for its kernel, for as long as the program asks to run again and
    /// has neither exited nor been stopped. Requests stay pending in between.
    pub fn rerun<T>(
        &self,
        mut launch: impl FnMut() -> Result<T, DriverError>,
    ) -> Result<(), GpuError> {
        let outcome = self.server.rerun(|| {
            if self.is_stopped() {
                return Err(GpuError::Stopped);
            }
            launch()?;
            Ok(self.memory.wait_for_kernels()?)
        });
        if matches!(outcome, Err(GpuError::Stopped)) { Ok(()) } else { outcome }
    }

    /// Waits for the kernels, drains the ring, and frees the slots that they left claimed. Handles
    /// and the working folder survive. Kernels that collect all their requests need no reset.
    pub fn reset(&mut self) -> Result<(), GpuError> {
        self.memory.wait_for_kernels()?;
        self.server.reset();
        // A stop may have left ports in mid-exchange, and nothing can take those back.
        if self.is_stopped() {
            return Err(GpuError::Stopped);
        }
        self.memory.ring.free_slots()
    }

    /// Waits for the kernels, serves what they left, and shuts down. The summary has the exit code.
    pub fn finish(self) -> Result<Summary, GpuError> {
        self.memory.wait_for_kernels()?;
        Ok(self.server.shutdown())
    }
}
