//! Stream memory operations: waits and stores that a device makes in stream order, with no kernel.

use std::fmt;

use super::{DeviceError, MemoryKind, Place};
use crate::{Memory, Order, Parker, Scope};

/// What a wait asks of a word, given an operand. The numbers are CUDA's and libgdsync's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// The word has reached the operand: their wrapping difference is not negative.
    Geq = 0,
    /// The word equals the operand. A value that is soon overwritten can be missed.
    Eq = 1,
    /// Some bit is set in both.
    And = 2,
    /// Some bit is clear in both.
    Nor = 3,
}

impl Condition {
    /// Whether `word` meets it.
    pub fn holds(self, word: u32, operand: u32) -> bool {
        match self {
            Self::Geq => word.wrapping_sub(operand).cast_signed() >= 0,
            Self::Eq => word == operand,
            Self::And => word & operand != 0,
            Self::Nor => !(word | operand) != 0,
        }
    }

    /// Polls the word at `at` on the calling thread until it meets the condition.
    pub fn wait(self, memory: &dyn Memory, at: usize, operand: u32, parker: &dyn Parker) {
        let mut empty_polls = 0u32;
        // Acquire: what follows comes after whatever the signal announces.
        while !self.holds(memory.load(at, Order::Acquire, Scope::System), operand) {
            parker.idle(empty_polls);
            empty_polls = empty_polls.saturating_add(1);
        }
    }
}

impl TryFrom<u32> for Condition {
    type Error = DeviceError;

    fn try_from(number: u32) -> Result<Self, DeviceError> {
        let all = [Self::Geq, Self::Eq, Self::And, Self::Nor];
        all.get(number as usize).copied().ok_or(DeviceError::InvalidValue)
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["GEQ", "EQ", "AND", "NOR"][*self as usize])
    }
}

/// One step of a [batch](super::Stream::batch). Words are little-endian, and aligned to their size.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum MemoryOp {
    /// Holds the stream until the word meets the condition, and then flushes if asked to.
    Wait { word: Place, condition: Condition, operand: u32, flush: bool },
    /// Stores a word. Without a barrier before it, it may pass the stream's earlier writes.
    Write32 { word: Place, value: u32, barrier: bool },
    /// The same for 8 bytes. Whoever reads them in halves may see one before the other.
    Write64 { word: Place, value: u64, barrier: bool },
    /// Puts the stream's earlier writes before its later ones, for the whole system.
    Barrier,
    /// Makes the [remote writes](super::Dma) that have arrived visible to the device's later work.
    Flush,
}

/// Which memory operations a stream can make. The default is none at all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Capabilities {
    /// The most operations in one batch.
    pub batch_max: usize,
    /// Whether it has [`Condition::Nor`].
    pub nor: bool,
    /// Whether it has [`MemoryOp::Write64`].
    pub write64: bool,
    /// Whether it can flush, or keeps remote writes in order so that it never needs to.
    pub flush: bool,
}

/// One of the [`Capabilities`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Feature {
    Batches,
    Nor,
    Write64,
    Flush,
}

impl Capabilities {
    /// Every operation, in batches as long as CUDA documents.
    pub const FULL: Self = Self { batch_max: 255, nor: true, write64: true, flush: true };

    /// Refuses a batch that such a stream cannot run.
    pub fn admit(&self, batch: &[MemoryOp]) -> Result<(), DeviceError> {
        for op in batch {
            if self.lacks(op).is_some() {
                return Err(DeviceError::NotSupported);
            }
            if let Some((word, size)) = op.word() {
                word.require(size)?;
                let is_aligned = word.address().is_multiple_of(size as u64);
                if !is_aligned || word.allocation().kind() == MemoryKind::Pageable {
                    return Err(DeviceError::InvalidValue);
                }
            }
        }
        if batch.len() <= self.batch_max { Ok(()) } else { Err(DeviceError::InvalidValue) }
    }

    /// The first thing that `op` needs and such a stream does not have.
    pub fn lacks(&self, op: &MemoryOp) -> Option<Feature> {
        match op {
            _ if self.batch_max == 0 => Some(Feature::Batches),
            MemoryOp::Wait { condition: Condition::Nor, .. } if !self.nor => Some(Feature::Nor),
            MemoryOp::Wait { flush: true, .. } | MemoryOp::Flush if !self.flush => {
                Some(Feature::Flush)
            }
            MemoryOp::Write64 { .. } if !self.write64 => Some(Feature::Write64),
            _ => None,
        }
    }
}

impl MemoryOp {
    /// The word that it touches, and that word's size.
    pub fn word(&self) -> Option<(&Place, usize)> {
        match self {
            Self::Wait { word, .. } | Self::Write32 { word, .. } => Some((word, 4)),
            Self::Write64 { word, .. } => Some((word, 8)),
            Self::Barrier | Self::Flush => None,
        }
    }
}
