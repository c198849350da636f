//! A CUDA stream.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use cudarc::driver::sys::{self, CUresult, CUstream, CUstreamCaptureStatus};
use warpcall_world::{Allocation, Capabilities, DeviceError, MemoryOp, Place, RelayStep, Stream};

use super::context::{IS_IN_HOST_FUNCTION, OwnedStream};
use super::{CudaDevice, batch, relay};

type HostFunction = Box<dyn FnOnce() + Send>;

/// The [`Stream`] of a [`CudaDevice`].
pub struct CudaQueue {
    raw: CUstream,
    id: u64,
    _owner: Option<OwnedStream>,
    pub(super) device: CudaDevice,
}

// SAFETY: the driver lets any thread use a stream, and several at once.
unsafe impl Send for CudaQueue {}
// SAFETY: as for Send.
unsafe impl Sync for CudaQueue {}

impl CudaQueue {
    pub(super) fn create(device: &CudaDevice) -> Result<Self, DeviceError> {
        let owner = OwnedStream::create(device.context())?;
        // SAFETY: the stream lives in the value that is returned.
        let queue = unsafe { Self::borrowed(device.clone(), owner.raw) }?;
        Ok(Self { _owner: Some(owner), ..queue })
    }

    /// # Safety
    ///
    /// `raw` must be a stream of `device`'s context that is alive whenever this is used.
    pub(super) unsafe fn borrowed(device: CudaDevice, raw: CUstream) -> Result<Self, DeviceError> {
        let (mut id, mut status) = (0, CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE);
        // SAFETY: the stream is alive, and the call writes to a local.
        device.context().run(|| unsafe { sys::cuStreamIsCapturing(raw, &raw mut status) })?;
        if status != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE {
            // A graph would run a host function many times, and ours are freed by the first.
            return Err(DeviceError::NotSupported);
        }
        // SAFETY: as above.
        device.context().run(|| unsafe { sys::cuStreamGetId(raw, &raw mut id) })?;
        // Now, because later the stream may be waiting for its caller.
        device.0.relays.kernel()?;
        Ok(Self { raw, id, _owner: None, device })
    }

    /// The driver's handle, for launching kernels. It must not be captured into a graph.
    pub fn raw(&self) -> CUstream {
        self.raw
    }

    pub(super) fn run(&self, call: impl FnOnce(CUstream) -> CUresult) -> Result<(), DeviceError> {
        self.device.context().run(|| call(self.raw))
    }
}

unsafe extern "C" fn call_once(function: *mut c_void) {
    // SAFETY: `call` made this box, and the driver calls back once.
    let function = unsafe { Box::from_raw(function.cast::<HostFunction>()) };
    IS_IN_HOST_FUNCTION.set(true);
    // The panic hook has reported it, and it must not unwind into the driver.
    _ = catch_unwind(AssertUnwindSafe(function));
    IS_IN_HOST_FUNCTION.set(false);
}

// Nothing here keeps an allocation alive for the work that uses it, because freeing one waits for
// every stream.
impl Stream for CudaQueue {
    fn id(&self) -> u64 {
        self.id
    }

    fn fill(&self, to: &Place, length: usize, byte: u8) -> Result<(), DeviceError> {
        let to = self.device.address_of(to, length)?;
        // SAFETY: the range lies in a live allocation.
        self.run(|stream| unsafe { sys::cuMemsetD8Async(to, byte, length, stream) })
    }

    fn copy(&self, to: &Place, from: &Place, length: usize) -> Result<(), DeviceError> {
        let (to, from) =
            (self.device.address_of(to, length)?, self.device.address_of(from, length)?);
        // SAFETY: both ranges lie in live allocations.
        self.run(|stream| unsafe { sys::cuMemcpyAsync(to, from, length, stream) })
    }

    fn call(&self, function: HostFunction) -> Result<(), DeviceError> {
        let function = Box::into_raw(Box::new(function));
        // SAFETY: the callback takes the box over.
        self.run(|stream| unsafe {
            sys::cuLaunchHostFunc(stream, Some(call_once), function.cast())
        })
        // SAFETY: it was not enqueued, so the box is still ours.
        .inspect_err(|_| drop(unsafe { Box::from_raw(function) }))
    }

    fn relay(
        &self,
        memory: &Arc<dyn Allocation>,
        staging_bytes: usize,
        legs: usize,
        step: RelayStep,
    ) -> Result<(), DeviceError> {
        relay::enqueue(self, memory, staging_bytes, legs, step)
    }

    fn capabilities(&self) -> Capabilities {
        self.device.0.support.capabilities
    }

    fn require_own(&self, place: &Place) -> Result<(), DeviceError> {
        self.device.address_of(place, 0).map(drop)
    }

    fn batch(&self, batch: &[MemoryOp]) -> Result<(), DeviceError> {
        batch::enqueue(self, batch)
    }

    fn is_idle(&self) -> Result<bool, DeviceError> {
        // SAFETY: the stream is alive.
        match self.run(|stream| unsafe { sys::cuStreamQuery(stream) }) {
            Err(DeviceError::Driver(code)) if code == CUresult::CUDA_ERROR_NOT_READY as u32 => {
                Ok(false)
            }
            other => other.map(|()| true),
        }
    }

    fn synchronize(&self) -> Result<(), DeviceError> {
        // SAFETY: the stream is alive.
        self.run(|stream| unsafe { sys::cuStreamSynchronize(stream) })?;
        self.device.0.relays.bury_finished();
        Ok(())
    }
}
