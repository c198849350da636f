//! A context, and the two things that everything else makes in one: a stream and pinned bytes.

use std::cell::Cell;
use std::mem;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use cudarc::driver::CudaContext;
use cudarc::driver::sys::{self, CUcontext, CUresult, CUstream};
use warpcall_world::{AlignedBytes, DeviceError, STAGING_ALIGNMENT};

use super::check;

thread_local! {
    /// Set while a host function runs, in which a call to the driver could deadlock.
    pub(super) static IS_IN_HOST_FUNCTION: Cell<bool> = const { Cell::new(false) };
}

#[derive(Clone)]
pub(super) struct Context {
    raw: CUcontext,
    _owner: Option<Arc<dyn Send + Sync>>,
}

/// A context of our own making, by its address.
struct Created(usize);

impl Drop for Created {
    fn drop(&mut self) {
        if !IS_IN_HOST_FUNCTION.get() {
            // SAFETY: everything that was made in it holds it, so all that is gone.
            unsafe { sys::cuCtxDestroy_v2(ptr::with_exposed_provenance_mut(self.0)) };
        }
    }
}

// SAFETY: the driver lets any thread use a context, and several at once.
unsafe impl Send for Context {}
// SAFETY: as for Send.
unsafe impl Sync for Context {}

impl Context {
    pub(super) fn owned(owner: Arc<CudaContext>) -> Self {
        Self { raw: owner.cu_ctx(), _owner: Some(owner) }
    }

    /// Another context on GPU `index`, which has hardware queues of its own.
    pub(super) fn create(index: u32) -> Result<Self, DeviceError> {
        let mut raw = ptr::null_mut();
        // SAFETY: it writes to a local.
        check(unsafe { sys::cuCtxCreate_v2(&raw mut raw, 0, index as i32) })?;
        // SAFETY: creating it has pushed it, and the driver allows a null result.
        unsafe { sys::cuCtxPopCurrent_v2(ptr::null_mut()) };
        Ok(Self { raw, _owner: Some(Arc::new(Created(raw.expose_provenance()))) })
    }

    /// # Safety
    ///
    /// `raw` must be alive whenever this, or anything made in it, is used or dropped.
    pub(super) unsafe fn borrowed(raw: CUcontext) -> Self {
        Self { raw, _owner: None }
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        self.raw == other.raw
    }

    /// Makes one driver call with this context current. A host function is refused, so what one
    /// drops is leaked.
    pub(super) fn run(&self, call: impl FnOnce() -> CUresult) -> Result<(), DeviceError> {
        if IS_IN_HOST_FUNCTION.get() {
            return Err(DeviceError::NotSupported);
        }
        // SAFETY: the context is alive.
        check(unsafe { sys::cuCtxPushCurrent_v2(self.raw) })?;
        let result = call();
        // SAFETY: this pops what was pushed above, and the driver allows a null result.
        unsafe { sys::cuCtxPopCurrent_v2(ptr::null_mut()) };
        check(result)
    }
}

/// A stream that does not wait for the default one.
pub(super) struct OwnedStream {
    pub(super) raw: CUstream,
    context: Context,
}

// SAFETY: the driver lets any thread use a stream, and several at once.
unsafe impl Send for OwnedStream {}
// SAFETY: as for Send.
unsafe impl Sync for OwnedStream {}

impl OwnedStream {
    pub(super) fn create(context: &Context) -> Result<Self, DeviceError> {
        let (mut raw, flags) = (ptr::null_mut(), sys::CUstream_flags::CU_STREAM_NON_BLOCKING);
        // SAFETY: it writes to a local.
        context.run(|| unsafe { sys::cuStreamCreate(&raw mut raw, flags as u32) })?;
        Ok(Self { raw, context: context.clone() })
    }
}

impl Drop for OwnedStream {
    fn drop(&mut self) {
        // SAFETY: it is destroyed once, and the driver lets its work finish.
        _ = self.context.run(|| unsafe { sys::cuStreamDestroy_v2(self.raw) });
    }
}

/// Heap bytes that the GPU has mapped. They stay ours even if the program resets its device.
pub(super) struct PinnedBytes {
    pub(super) host: NonNull<u8>,
    pub(super) address: u64,
    pub(super) size: usize,
    context: Context,
    block: AlignedBytes,
}

// SAFETY: it only hands out the pointer, and each user says why its accesses do not race.
unsafe impl Send for PinnedBytes {}
// SAFETY: as for Send.
unsafe impl Sync for PinnedBytes {}

impl PinnedBytes {
    pub(super) fn zeroed(context: &Context, size: usize) -> Result<Self, DeviceError> {
        // Whole pages, because no page can be registered twice.
        let pages = size.max(1).next_multiple_of(STAGING_ALIGNMENT);
        let mut block = AlignedBytes::zeroed(pages);
        let host = NonNull::from(&mut *block).cast::<u8>();
        let flags = sys::CU_MEMHOSTREGISTER_DEVICEMAP;
        // SAFETY: the block has these pages, and is freed only after they are unregistered.
        context.run(|| unsafe { sys::cuMemHostRegister_v2(host.as_ptr().cast(), pages, flags) })?;
        let mut pinned = Self { host, address: 0, size, context: context.clone(), block };
        // SAFETY: the memory is mapped, and the call writes to one field.
        context.run(|| unsafe {
            sys::cuMemHostGetDevicePointer_v2(&raw mut pinned.address, host.as_ptr().cast(), 0)
        })?;
        Ok(pinned)
    }
}

impl Drop for PinnedBytes {
    fn drop(&mut self) {
        // SAFETY: work that still uses the bytes ends first, and they are unregistered once.
        let released = self.context.run(|| unsafe {
            sys::cuCtxSynchronize();
            sys::cuMemHostUnregister(self.host.as_ptr().cast())
        });
        if released.is_err() {
            // The GPU may still write to them.
            mem::forget(mem::take(&mut self.block));
        }
    }
}
