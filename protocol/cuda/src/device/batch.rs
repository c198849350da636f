//! Stream memory operations, as `cuStreamBatchMemOp` takes them.

use std::mem;

use cudarc::driver::sys::CUdevice_attribute::{
    CU_DEVICE_ATTRIBUTE_CAN_FLUSH_REMOTE_WRITES, CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS,
    CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_WAIT_VALUE_NOR,
    CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING,
};
use cudarc::driver::sys::CUstreamBatchMemOpType::{
    self, CU_STREAM_MEM_OP_BARRIER, CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES,
    CU_STREAM_MEM_OP_WAIT_VALUE_32, CU_STREAM_MEM_OP_WRITE_VALUE_32,
    CU_STREAM_MEM_OP_WRITE_VALUE_64,
};
use cudarc::driver::sys::{self, CUstreamBatchMemOpParams};
use warpcall_world::{Capabilities, DeviceError, MemoryOp};

use super::context::Context;
use super::{CudaDevice, CudaQueue};

const WAIT_FLUSH: u32 = sys::CUstreamWaitValue_flags::CU_STREAM_WAIT_VALUE_FLUSH as u32;
/// From this ordering up, a GPU's own work sees remote writes in order.
const ORDERED_FOR_OWNER: i32 =
    sys::CUGPUDirectRDMAWritesOrdering::CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER as i32;

#[derive(Clone, Copy)]
pub(super) struct Support {
    pub(super) capabilities: Capabilities,
    needs_flush: bool,
}

impl Support {
    /// A driver that does not know an attribute lacks the feature.
    pub(super) fn ask(context: &Context, device: sys::CUdevice) -> Self {
        let attribute = |name| {
            let mut value = 0;
            // SAFETY: it writes to a local.
            _ = context.run(|| unsafe { sys::cuDeviceGetAttribute(&raw mut value, name, device) });
            value
        };
        let needs_flush =
            attribute(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING) < ORDERED_FOR_OWNER;
        let mut capabilities = Capabilities::FULL;
        capabilities.nor = attribute(CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_WAIT_VALUE_NOR) != 0;
        capabilities.write64 = attribute(CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS) != 0;
        capabilities.flush =
            !needs_flush || attribute(CU_DEVICE_ATTRIBUTE_CAN_FLUSH_REMOTE_WRITES) != 0;
        Self { capabilities, needs_flush }
    }

    /// `None` for a flush that this GPU does not need.
    fn encode(self, device: &CudaDevice, op: &MemoryOp) -> Result<Option<Operation>, DeviceError> {
        let address = op.word().map_or(Ok(0), |(word, size)| device.address_of(word, size))?;
        // The driver refuses its own flag for leaving a barrier out, so every store has one.
        let (kind, value, flags) = match *op {
            MemoryOp::Wait { condition, operand, flush, .. } => {
                let flush = if flush && self.needs_flush { WAIT_FLUSH } else { 0 };
                (CU_STREAM_MEM_OP_WAIT_VALUE_32, operand.into(), condition as u32 | flush)
            }
            MemoryOp::Write32 { value, .. } => (CU_STREAM_MEM_OP_WRITE_VALUE_32, value.into(), 0),
            MemoryOp::Write64 { value, .. } => (CU_STREAM_MEM_OP_WRITE_VALUE_64, value, 0),
            MemoryOp::Barrier => (CU_STREAM_MEM_OP_BARRIER, 0, 0),
            MemoryOp::Flush if self.needs_flush => (CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES, 0, 0),
            MemoryOp::Flush => return Ok(None),
            _ => return Err(DeviceError::NotSupported),
        };
        Ok(Some(Operation { kind, barrier_flags: 0, address, value, flags, unused: [0; 5] }))
    }
}

/// Every member of the driver's union at once, with no padding.
#[repr(C)]
struct Operation {
    kind: CUstreamBatchMemOpType,
    /// 0 is system scope.
    barrier_flags: u32,
    address: u64,
    value: u64,
    flags: u32,
    unused: [u32; 5],
}

const _: () = {
    use sys::CUstreamBatchMemOpParams_union_CUstreamMemOpWaitValueParams_st as Wait;
    assert!(size_of::<Operation>() == size_of::<CUstreamBatchMemOpParams>());
    assert!(mem::offset_of!(Operation, address) == mem::offset_of!(Wait, address));
    assert!(mem::offset_of!(Operation, flags) == mem::offset_of!(Wait, flags));
};

pub(super) fn enqueue(queue: &CudaQueue, batch: &[MemoryOp]) -> Result<(), DeviceError> {
    let support = queue.device.0.support;
    support.capabilities.admit(batch)?;
    let encoded = batch.iter().filter_map(|op| support.encode(&queue.device, op).transpose());
    let mut encoded = encoded.collect::<Result<Vec<_>, _>>()?;
    if encoded.is_empty() {
        return Ok(());
    }
    let (count, first) = (encoded.len() as u32, encoded.as_mut_ptr().cast());
    // SAFETY: the array has the driver's layout, and each word is aligned and in a live allocation.
    queue.run(|stream| unsafe { sys::cuStreamBatchMemOp_v2(stream, count, first, 0) })
}
