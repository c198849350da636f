//! The flags of a descriptor.

use std::ops::BitOr;

use warpcall_world::{MemoryKind, Place};

use crate::Error;

const MEMORY_TYPE_BITS: u32 = 7;

/// A descriptor's flags, with libgdsync's values: exactly one memory type, and any that apply to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flags(pub u32);

impl Flags {
    /// Device memory, or pinned host memory.
    pub const MEMORY_GPU: Self = Self(1);
    /// Pinned host memory.
    pub const MEMORY_HOST: Self = Self(2);
    /// Pinned memory that stands for a device's registers.
    pub const MEMORY_IO: Self = Self(4);
    /// For a value wait: after it, make the remote writes that have arrived visible.
    pub const WAIT_POST_FLUSH_REMOTE: Self = Self(8);
    /// For a value write: a barrier before the store.
    pub const WRITE_PRE_BARRIER_SYS: Self = Self(16);
    /// For a memory write: a barrier after the copy. It is the same bit as the one above.
    pub const WRITE_MEMORY_POST_BARRIER_SYS: Self = Self(16);
    /// For a memory write: a barrier before the copy.
    pub const WRITE_MEMORY_PRE_BARRIER_SYS: Self = Self(32);

    pub(crate) fn has(self, flag: Self) -> bool {
        self.0 & flag.0 != 0
    }

    /// Refuses anything but one memory type that suits `place`, and some of `optional`.
    pub(crate) fn check(self, optional: Self, place: &Place) -> Result<(), Error> {
        if self.0 & !(MEMORY_TYPE_BITS | optional.0) != 0 {
            return Err(Error::ForeignFlag);
        }
        match (Self(self.0 & MEMORY_TYPE_BITS), place.allocation().kind()) {
            (Self::MEMORY_GPU, MemoryKind::Device)
            | (Self::MEMORY_GPU | Self::MEMORY_HOST | Self::MEMORY_IO, MemoryKind::Pinned) => {
                Ok(())
            }
            _ => Err(Error::MemoryType),
        }
    }
}

impl BitOr for Flags {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
