//! Placing a case's paths, payloads and results. No range is used twice, so every byte can be
//! checked at the end.

use std::ops::Range;

use warpcall_wire::ring::heap_range;

use crate::case::FILLER;

/// Unused bytes between ranges, to catch a write that is off by a little.
const GUARD_BYTES: usize = 8;
/// A case that wants a larger range gets an invalid one, as it would on a real ring.
const RANGE_BYTES_MAX: i64 = 128 << 20;

#[derive(Default)]
pub(super) struct Heap {
    /// The case's own choice of size.
    pub(super) fixed_bytes: Option<usize>,
    used: usize,
}

impl Heap {
    /// Returns the start to submit, and the range if it is a valid one.
    pub(super) fn place(
        &mut self,
        length: i64,
        at: Option<i32>,
        misalignment: usize,
    ) -> (i32, Range<usize>) {
        let Some(at) = at else {
            let start = (self.used + GUARD_BYTES).next_multiple_of(8) + misalignment;
            self.used =
                start + if (0..=RANGE_BYTES_MAX).contains(&length) { length as usize } else { 0 };
            return (start as i32, start..self.used);
        };
        (at, heap_range(at.into(), length, self.fixed_bytes.unwrap_or(0)).unwrap_or(0..0))
    }

    pub(super) fn size(&self) -> Result<usize, String> {
        let needed = self.used + GUARD_BYTES;
        let size = self.fixed_bytes.unwrap_or(needed);
        if size < needed || i32::try_from(size).is_err() {
            return Err(format!("it needs a heap of {needed} bytes, under 2 GiB, and has {size}"));
        }
        Ok(size)
    }
}

/// Notes in `image` that `bytes` will be staged at `at`.
pub(super) fn stage_into(image: &mut Vec<u8>, at: usize, bytes: &[u8]) {
    image.resize(image.len().max(at + bytes.len()), FILLER);
    image[at..][..bytes.len()].copy_from_slice(bytes);
}
