//! The pointers and streams of a program that uses CUDA by itself.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use cudarc::driver::sys::CUpointer_attribute::{
    CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
    CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_RANGE_SIZE,
    CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
};
use cudarc::driver::sys::{self, CUcontext, CUmemorytype, CUresult, CUstream};
use libloading::os::unix::{Library, RTLD_LAZY};
use warpcall_world::{DeviceError, Place, Stream};

use super::allocation::OnDevice;
use super::context::Context;
use super::{CudaDevice, CudaQueue, check, lock};

/// Finds the [`CudaDevice`] behind a program's own pointers and streams. It never loads or
/// initialises the driver, so a program that does not use CUDA does not start to.
#[derive(Default)]
pub struct ProcessGpus {
    has_driver: AtomicBool,
    /// By context id, which a reset changes. They are never dropped: their contexts may be gone.
    devices: Mutex<BTreeMap<u64, &'static CudaDevice>>,
}

impl ProcessGpus {
    /// Whether the program has loaded and initialised the driver.
    pub fn is_in_use(&self) -> bool {
        // Relaxed: the flag only saves asking again.
        if !self.has_driver.load(Ordering::Relaxed) {
            // SAFETY: with this flag no library is loaded, so no initialiser runs.
            let driver =
                unsafe { Library::open(Some("libcuda.so.1"), RTLD_LAZY | libc::RTLD_NOLOAD) };
            let mut count = 0;
            // SAFETY: the driver is loaded, and the call writes to a local.
            let counts =
                |_| unsafe { sys::cuDeviceGetCount(&raw mut count) } == CUresult::CUDA_SUCCESS;
            self.has_driver.fetch_or(driver.is_ok_and(counts), Ordering::Relaxed);
        }
        self.has_driver.load(Ordering::Relaxed)
    }

    /// # Safety
    ///
    /// `raw` must be a live context.
    unsafe fn device(&self, raw: CUcontext) -> Result<CudaDevice, DeviceError> {
        let mut id = 0;
        // SAFETY: the context is alive, and the call writes to a local.
        check(unsafe { sys::cuCtxGetId(raw, &raw mut id) })?;
        if let Some(&device) = lock(&self.devices).get(&id) {
            return Ok(device.clone());
        }
        // SAFETY: it is found only by the id of a live context, and is never dropped.
        let device = CudaDevice::attach(unsafe { Context::borrowed(raw) })?;
        Ok((*lock(&self.devices).entry(id).or_insert_with(|| Box::leak(Box::new(device)))).clone())
    }

    /// The device memory at `address`, or `None` if the host can reach it.
    ///
    /// # Safety
    ///
    /// The program must not free that memory while the result is used.
    pub unsafe fn locate(&self, address: u64) -> Result<Option<Place>, DeviceError> {
        if !self.is_in_use() {
            return Ok(None);
        }
        let (mut context, mut index) = (ptr::null_mut::<sys::CUctx_st>(), 0i32);
        let (mut memory_type, mut start, mut size) = (0u32, 0u64, 0usize);
        let attributes = [
            (CU_POINTER_ATTRIBUTE_CONTEXT, (&raw mut context).cast::<c_void>()),
            (CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, (&raw mut index).cast()),
            (CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (&raw mut memory_type).cast()),
            (CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, (&raw mut start).cast()),
            (CU_POINTER_ATTRIBUTE_RANGE_SIZE, (&raw mut size).cast()),
        ];
        let (mut names, mut results) = (attributes.map(|it| it.0), attributes.map(|it| it.1));
        let count = names.len() as u32;
        // SAFETY: each attribute has a local of its type, and any address may be asked about.
        check(unsafe {
            sys::cuPointerGetAttributes(count, names.as_mut_ptr(), results.as_mut_ptr(), address)
        })?;
        if memory_type != CUmemorytype::CU_MEMORYTYPE_DEVICE as u32 {
            return Ok(None);
        }
        if context.is_null() {
            // Memory from a pool or the virtual memory calls belongs to no context.
            // SAFETY: the call writes to a local. The reference is kept for good.
            check(unsafe { sys::cuDevicePrimaryCtxRetain(&raw mut context, index) })?;
        }
        // SAFETY: the context owns live memory or has been retained, and the caller keeps the range.
        let memory = unsafe { OnDevice::borrowed(self.device(context)?, start, size) };
        Ok(Some(Place::new(Arc::new(memory)).plus(address.wrapping_sub(start) as usize)))
    }

    /// The program's stream `raw`, or `None` if it has no GPU, or no context for a default stream.
    ///
    /// # Safety
    ///
    /// `raw` must be a default stream, or one that is alive whenever the result is used.
    pub unsafe fn stream(&self, raw: CUstream) -> Result<Option<Arc<dyn Stream>>, DeviceError> {
        if !self.is_in_use() {
            return Ok(None);
        }
        let mut context = ptr::null_mut();
        // SAFETY: the stream is alive, and the call writes to a local.
        match unsafe { sys::cuStreamGetCtx(raw, &raw mut context) } {
            CUresult::CUDA_ERROR_INVALID_CONTEXT => return Ok(None),
            other => check(other)?,
        }
        // SAFETY: a live stream's context is alive.
        Ok(Some(Arc::new(unsafe { CudaQueue::borrowed(self.device(context)?, raw) }?)))
    }
}
