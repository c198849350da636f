//! Device memory from the virtual memory calls.
//!
//! It belongs to no context, so a [`Dma`](warpcall_world::Dma) can reach it past streams that wait.
//! Pool memory would do for that too, but the driver refuses stream memory operations on it.

use std::ptr;

use cudarc::driver::sys::{self, CUmemAllocationProp, CUmemLocation};
use warpcall_world::DeviceError;

use super::context::Context;

/// It takes whole granules, which are 2 MiB on current cards.
pub(super) struct Mapping {
    pub(super) address: u64,
    size: usize,
    context: Context,
}

impl Mapping {
    pub(super) fn new(context: &Context, index: u32, size: usize) -> Result<Self, DeviceError> {
        let type_ = sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
        let location = CUmemLocation { type_, id: index as i32 };
        let kind = CUmemAllocationProp {
            type_: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
            requestedHandleTypes: sys::CUmemAllocationHandleType_enum(0),
            location,
            win32HandleMetaData: ptr::null_mut(),
            // SAFETY: it is all integers, and zero asks for nothing.
            allocFlags: unsafe { std::mem::zeroed() },
        };
        let (mut granule, mut address, mut handle) = (1, 0, 0);
        let least = sys::CUmemAllocationGranularity_flags::CU_MEM_ALLOC_GRANULARITY_MINIMUM;
        // SAFETY: it reads one local and writes another.
        context.run(|| unsafe {
            sys::cuMemGetAllocationGranularity(&raw mut granule, &kind, least)
        })?;
        let size = size.max(1).checked_next_multiple_of(granule).ok_or(DeviceError::OutOfMemory)?;
        // SAFETY: it writes to a local.
        context.run(|| unsafe { sys::cuMemAddressReserve(&raw mut address, size, 0, 0, 0) })?;
        let mapping = Self { address, size, context: context.clone() };
        // SAFETY: as above.
        context.run(|| unsafe { sys::cuMemCreate(&raw mut handle, size, &kind, 0) })?;
        // SAFETY: the range is ours and empty. Once it is mapped, the mapping keeps the memory.
        context.run(|| unsafe {
            let mapped = sys::cuMemMap(address, size, 0, handle, 0);
            sys::cuMemRelease(handle);
            mapped
        })?;
        let flags = sys::CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
        let access = sys::CUmemAccessDesc { location, flags };
        // SAFETY: the range was just mapped.
        context.run(|| unsafe { sys::cuMemSetAccess(address, size, &access, 1) })?;
        Ok(mapping)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: work that still uses the memory ends first, and the range is given up once.
        _ = self.context.run(|| unsafe {
            sys::cuCtxSynchronize();
            sys::cuMemUnmap(self.address, self.size);
            sys::cuMemAddressFree(self.address, self.size)
        });
    }
}
