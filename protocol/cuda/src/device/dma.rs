//! Copies that go on while streams wait.
//!
//! A context's streams share a few hardware queues, and a wait holds up everything behind it in its
//! queue. So pinned memory is reached with no call to the driver at all, and device memory from a
//! second context. That helps only for memory that no context owns, as the driver hands a copy of
//! any other to its owner. Everything is made beforehand, as making a stream can wait too.

use std::slice;

use cudarc::driver::sys::{self, CUresult, CUstream};
use warpcall_world::{DeviceError, Dma, HostDma, MemoryKind, Place};

use super::CudaDevice;
use super::context::{Context, OwnedStream, PinnedBytes};

const PIECE_BYTES: usize = 256 << 10;

pub(super) struct CudaDma {
    stream: OwnedStream,
    bounce: PinnedBytes,
    /// After a failure a copy may still be under way, so the buffer is never lent again.
    health: Result<(), DeviceError>,
    context: Context,
    device: CudaDevice,
}

impl CudaDma {
    pub(super) fn new(device: &CudaDevice) -> Result<Self, DeviceError> {
        // A GPU in exclusive mode allows no second context, and then the queues are shared.
        let create =
            || Context::create(device.0.index).unwrap_or_else(|_| device.context().clone());
        let context = device.0.dma_context.get_or_init(create).clone();
        let (stream, bounce) =
            (OwnedStream::create(&context)?, PinnedBytes::zeroed(&context, PIECE_BYTES)?);
        Ok(Self { stream, bounce, health: Ok(()), context, device: device.clone() })
    }

    fn bounce(&mut self, length: usize) -> Result<&mut [u8], DeviceError> {
        self.health?;
        // SAFETY: every copy has been waited for, and nothing else reaches the bytes.
        let all = unsafe { slice::from_raw_parts_mut(self.bounce.host.as_ptr(), PIECE_BYTES) };
        Ok(&mut all[..length])
    }

    fn copy(&mut self, start: impl FnOnce(CUstream) -> CUresult) -> Result<(), DeviceError> {
        let (context, stream) = (&self.context, self.stream.raw);
        self.health.and_then(|()| context.run(|| start(stream)))?;
        // SAFETY: the stream is alive.
        self.health = context.run(|| unsafe { sys::cuStreamSynchronize(stream) });
        self.health
    }
}

impl Dma for CudaDma {
    fn read(&mut self, from: &Place, into: &mut [u8]) -> Result<(), DeviceError> {
        if from.allocation().kind() != MemoryKind::Device {
            return HostDma.read(from, into);
        }
        let (start, bounce) =
            (self.device.address_of(from, into.len())?, self.bounce.host.as_ptr().cast());
        for (piece, from) in into.chunks_mut(PIECE_BYTES).zip((start..).step_by(PIECE_BYTES)) {
            let length = piece.len();
            // SAFETY: the piece lies in a live allocation, and fits the buffer.
            self.copy(|stream| unsafe { sys::cuMemcpyDtoHAsync_v2(bounce, from, length, stream) })?;
            piece.copy_from_slice(self.bounce(length)?);
        }
        Ok(())
    }

    fn write(&mut self, to: &Place, bytes: &[u8]) -> Result<(), DeviceError> {
        if to.allocation().kind() != MemoryKind::Device {
            return HostDma.write(to, bytes);
        }
        let (start, bounce) =
            (self.device.address_of(to, bytes.len())?, self.bounce.host.as_ptr().cast());
        for (piece, to) in bytes.chunks(PIECE_BYTES).zip((start..).step_by(PIECE_BYTES)) {
            let length = piece.len();
            self.bounce(length)?.copy_from_slice(piece);
            // SAFETY: as above.
            self.copy(|stream| unsafe { sys::cuMemcpyHtoDAsync_v2(to, bounce, length, stream) })?;
        }
        Ok(())
    }
}
