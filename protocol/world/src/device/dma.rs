//! How another device on the bus, such as a network card, reaches a GPU's memory.

use super::{DeviceError, Place};
use crate::{Memory, Order, Scope};

/// Transfers that belong to no stream. Each call waits for its own. Those of pinned memory go on
/// whatever streams do. Those of a real GPU's memory need a hardware queue in which no stream waits.
///
/// A write to device memory is *remote*: work that was enqueued before it arrived may rely on it
/// only after a [flush](super::MemoryOp::Flush). A transfer of one aligned word is atomic and
/// keeps its place among the others, so a stream can wait on such a word.
pub trait Dma: Send {
    /// Copies bytes out.
    fn read(&mut self, from: &Place, into: &mut [u8]) -> Result<(), DeviceError>;

    /// Copies bytes in.
    fn write(&mut self, to: &Place, bytes: &[u8]) -> Result<(), DeviceError>;
}

/// A [`Dma`] that reaches pinned memory directly, and leaves the rest to its allocation's copies.
#[derive(Clone, Copy, Debug, Default)]
pub struct HostDma;

impl Dma for HostDma {
    fn read(&mut self, from: &Place, into: &mut [u8]) -> Result<(), DeviceError> {
        let Some(memory) = from.allocation().shared() else { return from.read(into) };
        from.require(into.len()).map(|()| read(&*memory, from.offset(), into))
    }

    fn write(&mut self, to: &Place, bytes: &[u8]) -> Result<(), DeviceError> {
        let Some(memory) = to.allocation().shared() else { return to.write(bytes) };
        to.require(bytes.len()).map(|()| write(&*memory, to.offset(), bytes))
    }
}

pub(super) fn read(memory: &dyn Memory, at: usize, into: &mut [u8]) {
    if into.len() == 4 && at.is_multiple_of(4) {
        // Acquire: later transfers must not pass this one.
        into.copy_from_slice(&memory.load(at, Order::Acquire, Scope::System).to_le_bytes());
    } else {
        memory.read(at, into);
    }
}

pub(super) fn write(memory: &dyn Memory, at: usize, bytes: &[u8]) {
    match bytes.try_into() {
        Ok(word) if at.is_multiple_of(4) => {
            // Release: it must not pass earlier transfers.
            memory.store(at, u32::from_le_bytes(word), Order::Release, Scope::System);
        }
        _ => memory.write(at, bytes),
    }
}
