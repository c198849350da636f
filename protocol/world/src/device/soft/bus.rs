//! Memory operations and remote writes on a software device, and what a simulator hears of them.

use std::sync::Arc;
use std::sync::atomic::{self, Ordering};

use super::SoftAllocation;
use crate::device::{Condition, DeviceError, Dma, MemoryKind, MemoryOp, Place, dma};
use crate::{Memory, Order, Parker, Scope};

/// Something that a [`SoftStream`](super::SoftStream) does in its turn.
pub type StreamWork = Box<dyn FnOnce() -> Result<(), DeviceError> + Send>;

/// Hears what a [`SoftDevice`](super::SoftDevice) does that its [`Memory`] cannot tell from a host
/// thread's doing. The defaults suit real memory, which is coherent.
pub trait Bus: Send + Sync {
    /// The caller is enqueuing `work`. The stream runs what this returns.
    fn submit(&self, work: StreamWork, _has_wait: bool) -> StreamWork {
        work
    }

    /// The calling stream begins a wait, or with `None` ends it.
    fn wait(&self, _until: Option<(Condition, u32)>) {}

    /// The calling stream makes a barrier.
    fn barrier(&self) {
        // Release: the stream's later stores come after its earlier work.
        atomic::fence(Ordering::Release);
    }

    /// The calling stream flushes remote writes.
    fn flush(&self) {}

    /// Calls `write` once, which makes a remote write to device memory.
    fn write_remotely(&self, write: &dyn Fn()) {
        write();
    }
}

pub(super) struct Coherent;

impl Bus for Coherent {}

fn memory_of(place: &Place) -> Result<&dyn Memory, DeviceError> {
    SoftAllocation::of(place).map(|allocation| &*allocation.memory)
}

fn store(bus: &dyn Bus, word: &Place, halves: &[u32], barrier: bool) -> Result<(), DeviceError> {
    let memory = memory_of(word)?;
    if barrier {
        bus.barrier();
    }
    for (index, &half) in halves.iter().enumerate() {
        // Relaxed: only a barrier orders a stream's stores.
        memory.store(word.offset() + 4 * index, half, Order::Relaxed, Scope::System);
    }
    Ok(())
}

/// Runs an admitted batch on its stream's thread.
pub(super) fn run(
    batch: &[MemoryOp],
    bus: &dyn Bus,
    parker: &dyn Parker,
) -> Result<(), DeviceError> {
    for op in batch {
        match *op {
            MemoryOp::Wait { ref word, condition, operand, flush } => {
                let memory = memory_of(word)?;
                bus.wait(Some((condition, operand)));
                condition.wait(memory, word.offset(), operand, parker);
                bus.wait(None);
                if flush {
                    bus.flush();
                }
            }
            MemoryOp::Write32 { ref word, value, barrier } => store(bus, word, &[value], barrier)?,
            MemoryOp::Write64 { ref word, value, barrier } => {
                store(bus, word, &[value as u32, (value >> 32) as u32], barrier)?;
            }
            MemoryOp::Barrier => bus.barrier(),
            MemoryOp::Flush => bus.flush(),
        }
    }
    Ok(())
}

pub(super) struct SoftDma(pub(super) Arc<dyn Bus>);

impl Dma for SoftDma {
    fn read(&mut self, from: &Place, into: &mut [u8]) -> Result<(), DeviceError> {
        from.require(into.len())?;
        memory_of(from).map(|memory| dma::read(memory, from.offset(), into))
    }

    fn write(&mut self, to: &Place, bytes: &[u8]) -> Result<(), DeviceError> {
        to.require(bytes.len())?;
        let memory = memory_of(to)?;
        let write = || dma::write(memory, to.offset(), bytes);
        match to.allocation().kind() {
            MemoryKind::Device => self.0.write_remotely(&write),
            _ => write(),
        }
        Ok(())
    }
}
