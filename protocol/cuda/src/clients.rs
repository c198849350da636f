//! The allocations behind a ring or a region of ports on a GPU.

use std::sync::Arc;

use cudarc::driver::{CudaSlice, DevicePtr};
use warpcall_wire::ports::PortLayout;
use warpcall_wire::ring::{RingLayout, RingMemory};
use warpcall_world::{Memory, Order, Scope};

use crate::{
    Gpu, GpuError, Pinned, PortAddresses, PortClientArgument, RingAddresses, RingClientArgument,
    STOP_BYTES, set_stop_word,
};

/// The word that every spin in the headers watches.
#[derive(Clone)]
pub(crate) struct StopWord(Pinned);

impl StopWord {
    pub(crate) fn set(&self, raised: bool) {
        set_stop_word(self.0.shared(), raised);
    }

    pub(crate) fn is_raised(&self) -> bool {
        // Relaxed: the word publishes nothing.
        self.0.memory().load(0, Order::Relaxed, Scope::System) != 0
    }
}

/// What a client has besides the shared memory: its own words on the device, and a stop word.
struct ClientState {
    words: CudaSlice<u8>,
    stop: StopWord,
}

impl ClientState {
    fn new(gpu: &Gpu, bytes: usize) -> Result<Self, GpuError> {
        let words = gpu.stream().alloc_zeros(bytes)?;
        // The kernel may be launched on another stream.
        gpu.stream().synchronize()?;
        Ok(Self { words, stop: StopWord(gpu.pinned(STOP_BYTES)?) })
    }

    fn words_address(&self) -> u64 {
        self.words.device_ptr(self.words.stream()).0
    }

    fn zero_words(&mut self) -> Result<(), GpuError> {
        let stream = self.words.stream().clone();
        stream.memset_zeros(&mut self.words)?;
        Ok(stream.synchronize()?)
    }

    fn reset(&mut self) -> Result<(), GpuError> {
        self.zero_words()?;
        self.stop.set(false);
        Ok(())
    }
}

/// A ring and its heaps in pinned memory. Dropping it stops the threads that wait on it.
pub struct GpuRing {
    layout: RingLayout,
    ring: Pinned,
    up: Pinned,
    down: Pinned,
    state: ClientState,
}

impl GpuRing {
    /// Allocates a ring with heaps of these sizes.
    pub fn new(
        gpu: &Gpu,
        layout: RingLayout,
        up_bytes: usize,
        down_bytes: usize,
    ) -> Result<Self, GpuError> {
        let ring = gpu.pinned(layout.ring_bytes())?;
        Self::in_memory(gpu, layout, [ring, gpu.pinned(up_bytes)?, gpu.pinned(down_bytes)?])
    }

    /// The same in memory that the caller has pinned: the ring, the up heap and the down heap.
    pub fn in_memory(
        gpu: &Gpu,
        layout: RingLayout,
        [ring, up, down]: [Pinned; 3],
    ) -> Result<Self, GpuError> {
        layout.initialise(&*ring.memory())?;
        Ok(Self { layout, ring, up, down, state: ClientState::new(gpu, layout.lap_bytes())? })
    }

    /// The memory to give to the server.
    pub fn memory(&self) -> RingMemory {
        RingMemory { ring: self.ring.memory(), up: self.up.memory(), down: self.down.memory() }
    }

    /// The argument to give to the kernel.
    pub fn client(&self) -> RingClientArgument {
        let addresses = RingAddresses {
            ring: self.ring.device_address(),
            up: self.up.device_address(),
            down: self.down.device_address(),
            laps: self.state.words_address(),
            stop: self.state.stop.0.device_address(),
        };
        let (up_bytes, down_bytes) = (self.up.memory().size(), self.down.memory().size());
        RingClientArgument::new(self.layout, addresses, up_bytes, down_bytes)
    }

    /// Ends every device thread that waits on this ring, now or later.
    pub fn stop(&self) {
        self.state.stop.set(true);
    }

    pub(crate) fn stop_word(&self) -> &StopWord {
        &self.state.stop
    }

    /// Puts the lap counters back, as the server's reset does the ticket counter.
    pub(crate) fn free_slots(&mut self) -> Result<(), GpuError> {
        self.state.zero_words()
    }

    /// Readies this for a new server, once the last one and its kernels have ended.
    pub fn reset(&mut self) -> Result<(), GpuError> {
        self.state.reset()
    }
}

/// A region of ports in pinned memory. Dropping it stops the threads that wait on it.
pub struct GpuPorts {
    layout: PortLayout,
    region: Pinned,
    state: ClientState,
}

impl GpuPorts {
    /// Allocates the ports. The layout has 32 lanes, or 1 if only lane 0 of each warp makes calls.
    pub fn new(gpu: &Gpu, layout: PortLayout) -> Result<Self, GpuError> {
        Self::in_memory(gpu, layout, gpu.pinned(layout.region_bytes())?)
    }

    /// The same in memory that the caller has pinned.
    pub fn in_memory(gpu: &Gpu, layout: PortLayout, region: Pinned) -> Result<Self, GpuError> {
        if layout.lanes() > 32 {
            return Err(GpuError::LaneCount(layout.lanes()));
        }
        layout.initialise(&*region.memory())?;
        Ok(Self { layout, region, state: ClientState::new(gpu, layout.lock_bytes())? })
    }

    /// The memory to give to the server.
    pub fn region(&self) -> Arc<dyn Memory> {
        self.region.memory()
    }

    /// The argument to give to the kernel.
    pub fn client(&self) -> PortClientArgument {
        let addresses = PortAddresses {
            region: self.region.device_address(),
            locks: self.state.words_address(),
            stop: self.state.stop.0.device_address(),
        };
        PortClientArgument::new(self.layout, addresses)
    }

    /// Ends every group of device threads that waits on these ports, now or later.
    pub fn stop(&self) {
        self.state.stop.set(true);
    }

    pub(crate) fn stop_word(&self) -> &StopWord {
        &self.state.stop
    }

    /// Readies this for a new server, once the last one and its kernels have ended.
    pub fn reset(&mut self) -> Result<(), GpuError> {
        self.state.reset()
    }
}

impl Drop for GpuRing {
    fn drop(&mut self) {
        // Freeing the memory waits for the kernel, which may be waiting for a server that is gone.
        self.stop();
    }
}

impl Drop for GpuPorts {
    fn drop(&mut self) {
        // Freeing the memory waits for the kernel, which may be waiting for a server that is gone.
        self.stop();
    }
}
