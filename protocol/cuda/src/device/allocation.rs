//! Device memory, and host memory that is mapped on the device.

use std::any::Any;
use std::sync::Arc;

use cudarc::driver::sys;
use warpcall_world::{Allocation, Device, DeviceError, Memory, MemoryKind, Place, SharedMemory};

use super::CudaDevice;
use super::context::{Context, OwnedStream, PinnedBytes};
use super::mapping::Mapping;

/// Copies go through a staging buffer of this size.
const PIECE_BYTES: usize = 1 << 20;

pub(super) struct OnDevice {
    device: CudaDevice,
    address: u64,
    size: usize,
    _owner: Option<Mapping>,
}

impl OnDevice {
    pub(super) fn allocate(device: &CudaDevice, size: usize) -> Result<Self, DeviceError> {
        let context = device.context();
        let (stream, mapping) =
            (OwnedStream::create(context)?, Mapping::new(context, device.index(), size)?);
        let address = mapping.address;
        let memory = Self { device: device.clone(), address, size, _owner: Some(mapping) };
        // SAFETY: the range was just allocated, and the stream is alive.
        context.run(|| unsafe { sys::cuMemsetD8Async(address, 0, size, stream.raw) })?;
        // SAFETY: the stream is alive.
        context.run(|| unsafe { sys::cuStreamSynchronize(stream.raw) })?;
        Ok(memory)
    }

    /// # Safety
    ///
    /// The range must be device memory that stays allocated while this is used.
    pub(super) unsafe fn borrowed(device: CudaDevice, address: u64, size: usize) -> Self {
        Self { device, address, size, _owner: None }
    }

    /// A place for copies that end while `self` is borrowed.
    fn view(&self, at: usize, length: usize) -> Result<Place, DeviceError> {
        let view = Self { device: self.device.clone(), _owner: None, ..*self };
        let place = Place::new(Arc::new(view)).plus(at);
        place.require(length).map(|()| place)
    }
}

impl Allocation for OnDevice {
    fn address(&self) -> u64 {
        self.address
    }

    fn size(&self) -> usize {
        self.size
    }

    fn kind(&self) -> MemoryKind {
        MemoryKind::Device
    }

    fn device(&self) -> Option<Arc<dyn Device>> {
        Some(Arc::new(self.device.clone()))
    }

    fn read(&self, at: usize, into: &mut [u8]) -> Result<(), DeviceError> {
        let (from, mut staging) = (self.view(at, into.len())?, self.device.staging(PIECE_BYTES)?);
        for (index, piece) in into.chunks_mut(PIECE_BYTES).enumerate() {
            staging.download(0..piece.len(), &from.plus(index * PIECE_BYTES))?;
            piece.copy_from_slice(&staging.bytes()?[..piece.len()]);
        }
        Ok(())
    }

    fn write(&self, at: usize, bytes: &[u8]) -> Result<(), DeviceError> {
        let (to, mut staging) = (self.view(at, bytes.len())?, self.device.staging(PIECE_BYTES)?);
        for (index, piece) in bytes.chunks(PIECE_BYTES).enumerate() {
            staging.bytes()?[..piece.len()].copy_from_slice(piece);
            staging.upload(0..piece.len(), &to.plus(index * PIECE_BYTES))?;
        }
        staging.bytes().map(drop)
    }
}

pub(super) struct Mapped {
    memory: Arc<SharedMemory>,
    address: u64,
    context: Context,
}

impl Mapped {
    pub(super) fn allocate(device: &CudaDevice, size: usize) -> Result<Self, DeviceError> {
        if size as u64 > device.memory_bytes() {
            return Err(DeviceError::OutOfMemory);
        }
        let bytes = PinnedBytes::zeroed(device.context(), size)?;
        let (host, address) = (bytes.host, bytes.address);
        // SAFETY: the bytes are page-aligned and zeroed, and only this pointer reaches them.
        let memory = unsafe { SharedMemory::from_raw(host, size, bytes) };
        Ok(Self { memory: Arc::new(memory), address, context: device.context().clone() })
    }
}

impl Allocation for Mapped {
    fn address(&self) -> u64 {
        self.address
    }

    fn size(&self) -> usize {
        self.memory.size()
    }

    fn kind(&self) -> MemoryKind {
        MemoryKind::Pinned
    }

    fn shared(&self) -> Option<Arc<dyn Memory>> {
        Some(self.memory.clone())
    }

    fn read(&self, at: usize, into: &mut [u8]) -> Result<(), DeviceError> {
        self.require(at, into.len()).map(|()| self.memory.read(at, into))
    }

    fn write(&self, at: usize, bytes: &[u8]) -> Result<(), DeviceError> {
        self.require(at, bytes.len()).map(|()| self.memory.write(at, bytes))
    }
}

impl CudaDevice {
    /// The address of `length` bytes at `place`. Anyone can implement [`Allocation`], so only this
    /// module's own are believed. Freeing one waits only for its own context.
    pub(super) fn address_of(&self, place: &Place, length: usize) -> Result<u64, DeviceError> {
        let allocation: &dyn Any = &**place.allocation();
        let on_device = allocation.downcast_ref::<OnDevice>().map(|it| it.device.context());
        let context = on_device.or(allocation.downcast_ref::<Mapped>().map(|it| &it.context));
        if !context.ok_or(DeviceError::InvalidValue)?.is(self.context()) {
            return Err(DeviceError::OtherDevice);
        }
        place.require(length).map(|()| place.address())
    }
}
