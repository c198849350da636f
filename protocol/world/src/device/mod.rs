//! A GPU as its host drives it: allocations, streams and copies.
//!
//! Methods that later versions add to these traits come with a default.

mod batch;
mod dma;
mod place;
mod soft;

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

pub use self::batch::{Capabilities, Condition, Feature, MemoryOp};
pub use self::dma::{Dma, HostDma};
pub use self::place::Place;
pub use self::soft::{Bus, SoftDevice, SoftStream, StreamWork};
use crate::Memory;

/// Why a device did not do something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum DeviceError {
    #[error("the device is out of memory or threads")]
    OutOfMemory,
    #[error("an argument is not valid")]
    InvalidValue,
    #[error("the memory belongs to another device or context")]
    OtherDevice,
    #[error("the device does not support this")]
    NotSupported,
    #[error("nothing is mapped at that address")]
    BadAddress,
    /// Any other failure, by its `CUresult`.
    #[error("the driver failed with code {0}")]
    Driver(u32),
}

/// Where an allocation's bytes are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MemoryKind {
    /// On the GPU. The host reaches it only by copies.
    Device,
    /// In host memory that the GPU has mapped.
    Pinned,
    /// In ordinary host memory, which no stream can reach.
    Pageable,
}

/// A range of memory with an address.
pub trait Allocation: Any + Send + Sync {
    /// The address of its first byte, as the device sees it if it can.
    fn address(&self) -> u64;

    /// Its length in bytes.
    fn size(&self) -> usize;

    /// Where it is.
    fn kind(&self) -> MemoryKind;

    /// Refuses a range of `length` bytes from `at` that leaves it.
    fn require(&self, at: usize, length: usize) -> Result<(), DeviceError> {
        let fits = at.checked_add(length).is_some_and(|end| end <= self.size());
        if fits { Ok(()) } else { Err(DeviceError::InvalidValue) }
    }

    /// The device that it is on, for device memory.
    fn device(&self) -> Option<Arc<dyn Device>> {
        None
    }

    /// The host's view, for pinned memory that a [`Device`] allocated.
    fn shared(&self) -> Option<Arc<dyn Memory>> {
        None
    }

    /// Copies bytes out, and waits for that. It is not ordered against any stream.
    #[track_caller]
    fn read(&self, at: usize, into: &mut [u8]) -> Result<(), DeviceError>;

    /// Copies bytes in, likewise.
    #[track_caller]
    fn write(&self, at: usize, bytes: &[u8]) -> Result<(), DeviceError>;
}

/// The alignment of a [`Staging`] buffer, which suits `O_DIRECT`.
pub const STAGING_ALIGNMENT: usize = 4096;

/// Pinned host bytes with one owner. Its copies run in turn, and are not ordered against any stream.
/// Dropping it waits for them.
pub trait Staging: Send {
    /// Waits for the copies, and lends the bytes. What no copy or owner has set is unspecified.
    fn bytes(&mut self) -> Result<&mut [u8], DeviceError>;

    /// Starts a copy from `staged` to device memory. It may wait for earlier ones, and report their failure.
    fn upload(&mut self, staged: Range<usize>, to: &Place) -> Result<(), DeviceError>;

    /// The same the other way.
    fn download(&mut self, staged: Range<usize>, from: &Place) -> Result<(), DeviceError>;
}

/// One copy of a [relay](Stream::relay), between `staged` and the device memory at offset `at`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Leg {
    Upload { staged: Range<usize>, at: usize },
    Download { staged: Range<usize>, at: usize },
}

/// The host's part of a [relay](Stream::relay).
pub type RelayStep = Box<dyn FnMut(&mut [u8]) -> Option<Leg> + Send>;

/// Work that a device does in order. Enqueuing does not wait, and dropping a stream abandons nothing.
pub trait Stream: Any + Send + Sync {
    /// Tells it from every other stream in the process.
    fn id(&self) -> u64;

    /// Enqueues setting `length` bytes to `byte`.
    fn fill(&self, to: &Place, length: usize, byte: u8) -> Result<(), DeviceError>;

    /// Enqueues a copy. On a GPU, one from host memory to host memory makes the caller wait for it.
    fn copy(&self, to: &Place, from: &Place, length: usize) -> Result<(), DeviceError>;

    /// Enqueues a host function, which must not use the device. It is dropped if it cannot run.
    fn call(&self, function: Box<dyn FnOnce() + Send>) -> Result<(), DeviceError>;

    /// Enqueues copies that are chosen only when they run. `step` is called `legs + 1` times, as a
    /// host function, with the same `staging_bytes` aligned bytes. What it returns, but for the last
    /// time, is copied before the next. A leg that does not fit `memory` or those bytes is left out.
    fn relay(
        &self,
        memory: &Arc<dyn Allocation>,
        staging_bytes: usize,
        legs: usize,
        step: RelayStep,
    ) -> Result<(), DeviceError>;

    /// Which memory operations it can make.
    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }

    /// Refuses memory that its batches cannot reach, such as another device's or context's.
    fn require_own(&self, _place: &Place) -> Result<(), DeviceError> {
        Ok(())
    }

    /// Enqueues memory operations: all of them, or none if [`Capabilities::admit`] or
    /// [`require_own`](Self::require_own) refuses one.
    fn batch(&self, _batch: &[MemoryOp]) -> Result<(), DeviceError> {
        Err(DeviceError::NotSupported)
    }

    /// Whether all its work is done. If so, that work comes before what the caller does next.
    fn is_idle(&self) -> Result<bool, DeviceError>;

    /// Waits for the work that has been enqueued so far.
    fn synchronize(&self) -> Result<(), DeviceError>;
}

/// One GPU.
pub trait Device: Send + Sync {
    /// Its number among the process's GPUs.
    fn index(&self) -> u32;

    /// How much memory it has.
    fn memory_bytes(&self) -> u64;

    /// Allocates zeroed device or pinned memory. Freeing it may wait for every stream.
    fn allocate(&self, kind: MemoryKind, size: usize) -> Result<Arc<dyn Allocation>, DeviceError>;

    /// Makes a stream that is ordered against no other.
    fn stream(&self) -> Result<Arc<dyn Stream>, DeviceError>;

    /// Lends a staging buffer of `size` bytes. They are pooled, so this is cheap after the first time.
    fn staging(&self, size: usize) -> Result<Box<dyn Staging>, DeviceError>;

    /// Refuses memory whose address may mean other bytes on this device. The default suits one that
    /// shares the process's address space.
    fn require_addressable(&self, _place: &Place) -> Result<(), DeviceError> {
        Ok(())
    }

    /// Opens a way into its memory for another device. Dropping that may wait for every stream.
    fn dma(&self) -> Result<Box<dyn Dma>, DeviceError> {
        Ok(Box::new(HostDma))
    }
}

impl Leg {
    /// Whether it lies within `staging_bytes` and within `memory`.
    pub fn fits(&self, staging_bytes: usize, memory: &dyn Allocation) -> bool {
        let (Self::Upload { staged, at } | Self::Download { staged, at }) = self;
        staged.start <= staged.end
            && staged.end <= staging_bytes
            && memory.require(*at, staged.len()).is_ok()
    }
}

/// Makes a whole [relay](Stream::relay) on the calling thread, for a stream that is software.
pub fn relay_on_this_thread(
    memory: &dyn Allocation,
    staging_bytes: usize,
    legs: usize,
    mut step: RelayStep,
) -> Result<(), DeviceError> {
    let mut bytes = AlignedBytes::zeroed(staging_bytes);
    for _ in 0..legs {
        match step(&mut bytes).filter(|leg| leg.fits(staging_bytes, memory)) {
            Some(Leg::Upload { staged, at }) => memory.write(at, &bytes[staged])?,
            Some(Leg::Download { staged, at }) => memory.read(at, &mut bytes[staged])?,
            None => {}
        }
    }
    step(&mut bytes);
    Ok(())
}

/// Zeroed heap bytes that start at a multiple of [`STAGING_ALIGNMENT`].
#[derive(Default)]
pub struct AlignedBytes {
    block: Vec<u8>,
    range: Range<usize>,
}

impl AlignedBytes {
    /// `size` of them.
    pub fn zeroed(size: usize) -> Self {
        let block = vec![0; size + STAGING_ALIGNMENT];
        let start = block.as_ptr().addr().wrapping_neg() % STAGING_ALIGNMENT;
        Self { block, range: start..start + size }
    }
}

impl std::ops::Deref for AlignedBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.block[self.range.clone()]
    }
}

impl std::ops::DerefMut for AlignedBytes {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.block[self.range.clone()]
    }
}
