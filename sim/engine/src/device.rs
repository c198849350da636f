//! The simulated [`Device`].

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use warpcall_world::{Device, MemoryKind, SoftDevice};

use crate::stream::SimBus;
use crate::{Placement, SimMemory, SimThreads};

/// A GPU whose streams and copy engines are agents, and whose memory is checked for races. Call it
/// inside a run, and let nothing of it outlive the run.
pub fn device() -> Arc<dyn Device> {
    device_on(SimBus(None))
}

pub(crate) fn device_on(bus: SimBus) -> Arc<dyn Device> {
    let allocations = AtomicU32::new(0);
    Arc::new(SoftDevice::on_bus(Arc::new(bus), Arc::new(SimThreads), move |kind, size| {
        // Relaxed: a run has one real thread.
        let number = allocations.fetch_add(1, Ordering::Relaxed);
        let kind = if kind == MemoryKind::Device { "device" } else { "pinned" };
        let describe = move |at| format!("byte {at} of {kind} allocation {number}");
        // Streams are threads here, which could not touch `Placement::Device`.
        Arc::new(SimMemory::new(vec![0; size], Placement::Pinned, describe))
    }))
}
