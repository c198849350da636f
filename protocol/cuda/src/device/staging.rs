//! Pinned staging buffers, each with a stream of its own.

use std::mem::ManuallyDrop;
use std::ops::Range;
use std::slice;

use cudarc::driver::sys;
use warpcall_world::{DeviceError, Place, Staging};

use super::context::{OwnedStream, PinnedBytes};
use super::{CudaDevice, lock};

pub(super) struct Buffer {
    bytes: PinnedBytes,
    stream: OwnedStream,
}

/// A buffer on loan. It goes back to the pool, since freeing pinned memory waits for every stream.
pub(super) struct Pooled {
    buffer: ManuallyDrop<Buffer>,
    /// The other ends of the copies that are under way, which must outlive them.
    copying: Vec<Place>,
    device: CudaDevice,
}

impl Pooled {
    pub(super) fn take(device: &CudaDevice, size: usize) -> Result<Self, DeviceError> {
        let idle = {
            let mut idle = lock(&device.0.idle_staging);
            idle.iter().rposition(|idle| idle.bytes.size == size).map(|at| idle.swap_remove(at))
        };
        let buffer = match idle {
            Some(buffer) => buffer,
            None => Buffer {
                stream: OwnedStream::create(device.context())?,
                bytes: PinnedBytes::zeroed(device.context(), size)?,
            },
        };
        Ok(Self { buffer: ManuallyDrop::new(buffer), copying: Vec::new(), device: device.clone() })
    }

    fn settle(&mut self) -> Result<(), DeviceError> {
        if !self.copying.is_empty() {
            let stream = self.buffer.stream.raw;
            // SAFETY: the stream is alive.
            self.device.context().run(|| unsafe { sys::cuStreamSynchronize(stream) })?;
            self.copying.clear();
        }
        Ok(())
    }

    /// The staged bytes' start and the device address, for a copy that is about to begin. The stream
    /// orders it after earlier ones, so this waits for none.
    fn begin(&mut self, staged: Range<usize>, at: &Place) -> Result<(*mut u8, u64), DeviceError> {
        let address = self.device.address_of(at, staged.len())?;
        let bytes = &self.buffer.bytes;
        if staged.start > staged.end || staged.end > bytes.size {
            return Err(DeviceError::InvalidValue);
        }
        self.copying.push(at.clone());
        Ok((bytes.host.as_ptr().wrapping_add(staged.start), address))
    }
}

impl Staging for Pooled {
    fn bytes(&mut self) -> Result<&mut [u8], DeviceError> {
        self.settle()?;
        let bytes = &self.buffer.bytes;
        // SAFETY: no copy is under way, and this loan is the only way to the bytes.
        Ok(unsafe { slice::from_raw_parts_mut(bytes.host.as_ptr(), bytes.size) })
    }

    fn upload(&mut self, staged: Range<usize>, to: &Place) -> Result<(), DeviceError> {
        let (length, stream) = (staged.len(), self.buffer.stream.raw);
        let (from, to) = self.begin(staged, to)?;
        // SAFETY: `begin` checked both ranges, which the host leaves alone until `settle`.
        let copy = || unsafe { sys::cuMemcpyHtoDAsync_v2(to, from.cast(), length, stream) };
        self.device.context().run(copy)
    }

    fn download(&mut self, staged: Range<usize>, from: &Place) -> Result<(), DeviceError> {
        let (length, stream) = (staged.len(), self.buffer.stream.raw);
        let (to, from) = self.begin(staged, from)?;
        // SAFETY: as above.
        let copy = || unsafe { sys::cuMemcpyDtoHAsync_v2(to.cast(), from, length, stream) };
        self.device.context().run(copy)
    }
}

impl Drop for Pooled {
    fn drop(&mut self) {
        // If the wait fails, a copy may not be over, so the buffer is leaked.
        if self.settle().is_ok() {
            // SAFETY: nothing uses the field after this.
            lock(&self.device.0.idle_staging).push(unsafe { ManuallyDrop::take(&mut self.buffer) });
        }
    }
}
