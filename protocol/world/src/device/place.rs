//! A pointer that knows its allocation.

use std::fmt;
use std::sync::Arc;

use super::{Allocation, DeviceError};

/// A byte of an allocation, which it keeps alive. It may lie past the end: every use checks.
#[derive(Clone)]
pub struct Place {
    allocation: Arc<dyn Allocation>,
    offset: usize,
}

impl Place {
    /// The first byte of `allocation`.
    pub fn new(allocation: Arc<dyn Allocation>) -> Self {
        Self { allocation, offset: 0 }
    }

    /// The place `bytes` further on.
    #[must_use]
    pub fn plus(&self, bytes: usize) -> Self {
        Self { allocation: self.allocation.clone(), offset: self.offset.saturating_add(bytes) }
    }

    /// The allocation.
    pub fn allocation(&self) -> &Arc<dyn Allocation> {
        &self.allocation
    }

    /// How far into the allocation it is.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// Its address.
    pub fn address(&self) -> u64 {
        self.allocation.address().saturating_add(self.offset as u64)
    }

    /// Refuses a range of `length` bytes from here that leaves the allocation.
    pub fn require(&self, length: usize) -> Result<(), DeviceError> {
        self.allocation.require(self.offset, length)
    }

    /// As [`Allocation::read`], from here.
    #[track_caller]
    pub fn read(&self, into: &mut [u8]) -> Result<(), DeviceError> {
        self.allocation.read(self.offset, into)
    }

    /// As [`Allocation::write`], from here.
    #[track_caller]
    pub fn write(&self, bytes: &[u8]) -> Result<(), DeviceError> {
        self.allocation.write(self.offset, bytes)
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?} memory at {:#x}", self.allocation.kind(), self.address())
    }
}
