//! A [`Device`] made of host threads and [`Memory`], which may be real or simulated.
//!
//! Its own bookkeeping is behind std's locks, none of which is held across a switch point. The
//! simulator cannot see those, so they order nothing that a real GPU would leave unordered.

mod bus;
mod staging;
mod stream;

use std::any::Any;
use std::sync::{Arc, Mutex};

pub use self::bus::{Bus, StreamWork};
use self::bus::{Coherent, SoftDma};
use self::staging::{Pooled, SoftStaging};
pub use self::stream::SoftStream;
use super::{Allocation, Device, DeviceError, Dma, MemoryKind, Place, Staging, Stream};
use crate::os::lock_despite_poison;
use crate::{Memory, OsThreads, SharedMemory, Threads};

const MEMORY_BYTES: u64 = 16 << 30;
/// No pointer of a process has this bit, so a made-up address is never taken for one.
const FIRST_ADDRESS: u64 = 1 << 62;
/// Allocations are aligned to this, and at least this far apart.
const PAGE_BYTES: u64 = 1 << 16;

type Allocator = dyn Fn(MemoryKind, usize) -> Arc<dyn Memory> + Send + Sync;

#[derive(Default)]
struct State {
    addresses_used: u64,
    streams_made: u64,
    idle_staging: Vec<SoftStaging>,
}

struct Shared {
    threads: Arc<dyn Threads>,
    bus: Arc<dyn Bus>,
    allocator: Box<Allocator>,
    state: Mutex<State>,
}

/// A GPU in software. Each stream is a thread, and so is each staging buffer's copy engine. Its
/// addresses are made up.
#[derive(Clone)]
pub struct SoftDevice(Arc<Shared>);

impl SoftDevice {
    /// One whose threads are `threads`, and whose memory comes zeroed from `allocator`.
    pub fn new(
        threads: Arc<dyn Threads>,
        allocator: impl Fn(MemoryKind, usize) -> Arc<dyn Memory> + Send + Sync + 'static,
    ) -> Self {
        Self::on_bus(Arc::new(Coherent), threads, allocator)
    }

    /// The same, for a simulator that models the `bus`.
    pub fn on_bus(
        bus: Arc<dyn Bus>,
        threads: Arc<dyn Threads>,
        allocator: impl Fn(MemoryKind, usize) -> Arc<dyn Memory> + Send + Sync + 'static,
    ) -> Self {
        let allocator = Box::new(allocator);
        Self(Arc::new(Shared { threads, bus, allocator, state: Mutex::default() }))
    }

    /// One on the operating system's threads and heap.
    pub fn os() -> Self {
        Self::new(Arc::new(OsThreads), |_, size| Arc::new(SharedMemory::zeroed(size)))
    }

    fn start_stream(&self, role: &str) -> Result<SoftStream, DeviceError> {
        let number = {
            let mut state = lock_despite_poison(&self.0.state);
            state.streams_made += 1;
            state.streams_made
        };
        SoftStream::start(self, &format!("{role} {number}"))
    }
}

impl Device for SoftDevice {
    fn index(&self) -> u32 {
        0
    }

    fn memory_bytes(&self) -> u64 {
        MEMORY_BYTES
    }

    fn allocate(&self, kind: MemoryKind, size: usize) -> Result<Arc<dyn Allocation>, DeviceError> {
        if kind == MemoryKind::Pageable {
            return Err(DeviceError::InvalidValue);
        }
        if size as u64 > MEMORY_BYTES {
            return Err(DeviceError::OutOfMemory);
        }
        let address = {
            let used = &mut lock_despite_poison(&self.0.state).addresses_used;
            let next = *used + (size as u64).next_multiple_of(PAGE_BYTES) + PAGE_BYTES;
            FIRST_ADDRESS + std::mem::replace(used, next)
        };
        let memory = (self.0.allocator)(kind, size);
        Ok(Arc::new(SoftAllocation { device: self.clone(), kind, address, memory }))
    }

    fn stream(&self) -> Result<Arc<dyn Stream>, DeviceError> {
        Ok(Arc::new(self.start_stream("stream")?))
    }

    fn staging(&self, size: usize) -> Result<Box<dyn Staging>, DeviceError> {
        let idle = {
            let idle = &mut lock_despite_poison(&self.0.state).idle_staging;
            idle.iter().position(|staging| staging.size() == size).map(|at| idle.swap_remove(at))
        };
        let staging = match idle {
            Some(staging) => staging,
            None => SoftStaging::new(self.start_stream("copy engine")?, size),
        };
        Ok(Box::new(Pooled { staging: Some(staging), device: self.clone() }))
    }

    // Each software device numbers from the same start, so that a simulated run repeats.
    fn require_addressable(&self, place: &Place) -> Result<(), DeviceError> {
        require_on(Arc::as_ptr(&self.0), place)
    }

    fn dma(&self) -> Result<Box<dyn Dma>, DeviceError> {
        Ok(Box::new(SoftDma(self.0.bus.clone())))
    }
}

struct SoftAllocation {
    device: SoftDevice,
    kind: MemoryKind,
    address: u64,
    memory: Arc<dyn Memory>,
}

fn require_on(device: *const Shared, place: &Place) -> Result<(), DeviceError> {
    let is_own = Arc::as_ptr(&SoftAllocation::of(place)?.device.0) == device;
    if is_own { Ok(()) } else { Err(DeviceError::OtherDevice) }
}

impl SoftAllocation {
    fn of(place: &Place) -> Result<&Self, DeviceError> {
        let allocation: &dyn Any = &**place.allocation();
        allocation.downcast_ref().ok_or(DeviceError::InvalidValue)
    }
}

impl Allocation for SoftAllocation {
    fn address(&self) -> u64 {
        self.address
    }

    fn size(&self) -> usize {
        self.memory.size()
    }

    fn kind(&self) -> MemoryKind {
        self.kind
    }

    fn device(&self) -> Option<Arc<dyn Device>> {
        (self.kind == MemoryKind::Device).then(|| Arc::new(self.device.clone()) as _)
    }

    fn shared(&self) -> Option<Arc<dyn Memory>> {
        (self.kind == MemoryKind::Pinned).then(|| self.memory.clone())
    }

    fn read(&self, at: usize, into: &mut [u8]) -> Result<(), DeviceError> {
        self.require(at, into.len())?;
        self.memory.read(at, into);
        Ok(())
    }

    fn write(&self, at: usize, bytes: &[u8]) -> Result<(), DeviceError> {
        self.require(at, bytes.len())?;
        self.memory.write(at, bytes);
        Ok(())
    }
}
