//! An allocation's bytes, which cannot change without their version changing.

use std::ops::{Deref, Range};

#[derive(Default)]
pub(crate) struct Contents {
    bytes: Vec<u8>,
    version: u64,
}

impl Deref for Contents {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Contents {
    /// What takes the place of these.
    pub(super) fn successor(&self, bytes: Vec<u8>) -> Self {
        Self { bytes, version: self.version + 1 }
    }

    #[inline(always)]
    pub(crate) fn version(&self) -> u64 {
        self.version
    }

    #[inline(always)]
    pub(crate) fn edit(&mut self, range: Range<usize>) -> &mut [u8] {
        self.version += 1;
        &mut self.bytes[range]
    }
}
