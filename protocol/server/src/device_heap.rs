//! Hands out parts of a range of device addresses. It never touches the memory, nor calls a driver.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

const ALIGNMENT: u64 = 16;
/// LLVM's allocator asks for slabs of this size and up, and finds their start by masking.
const SLAB_BYTES: u64 = 2 << 20;

/// Best fit, with neighbouring gaps joined. No pattern of calls makes one of them slow.
pub(crate) struct DeviceHeap {
    /// Each gap's start and end.
    gaps: BTreeMap<u64, u64>,
    /// Each gap's length and start.
    gaps_by_length: BTreeSet<(u64, u64)>,
    allocations: BTreeMap<u64, u64>,
    allocations_max: usize,
}

impl DeviceHeap {
    pub(crate) fn new(range: Range<u64>, allocations_max: usize) -> Self {
        let (gaps, gaps_by_length, allocations) = Default::default();
        let mut heap = Self { gaps, gaps_by_length, allocations, allocations_max };
        // Address 0 means failure.
        heap.add_gap(
            range.start.max(1).checked_next_multiple_of(ALIGNMENT).unwrap_or(range.end)..range.end,
        );
        heap
    }

    fn add_gap(&mut self, gap: Range<u64>) {
        if !gap.is_empty() {
            self.gaps.insert(gap.start, gap.end);
            self.gaps_by_length.insert((gap.end - gap.start, gap.start));
        }
    }

    fn take_gap(&mut self, start: u64) -> Option<u64> {
        let end = self.gaps.remove(&start)?;
        self.gaps_by_length.remove(&(end - start, start));
        Some(end)
    }

    pub(crate) fn allocate(&mut self, size: u64) -> Option<u64> {
        if self.allocations.len() >= self.allocations_max {
            return None;
        }
        let alignment = if size >= SLAB_BYTES { SLAB_BYTES } else { ALIGNMENT };
        let size = size.max(1).checked_next_multiple_of(ALIGNMENT)?;
        let (gap, start) = self.gaps_by_length.range((size, 0)..).find_map(|&(length, gap)| {
            let start = gap.checked_next_multiple_of(alignment)?;
            (start - gap <= length - size).then_some((gap, start))
        })?;
        let gap_end = self.take_gap(gap)?;
        self.add_gap(gap..start);
        self.add_gap(start + size..gap_end);
        self.allocations.insert(start, start + size);
        Some(start)
    }

    /// Returns whether `address` was allocated.
    pub(crate) fn free(&mut self, address: u64) -> bool {
        let Some(end) = self.allocations.remove(&address) else { return false };
        let before = self.gaps.range(..address).next_back().filter(|(_, end)| **end == address);
        let start = before.map_or(address, |(&start, _)| start);
        self.take_gap(start);
        let end = self.take_gap(end).unwrap_or(end);
        self.add_gap(start..end);
        true
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn allocations_are_aligned_and_apart_and_all_come_back(
            steps in prop::collection::vec(prop_oneof![0..300_u64, SLAB_BYTES - 20..3 * SLAB_BYTES], 0..60),
        ) {
            let whole = 4096..4096 + 9 * SLAB_BYTES;
            let (mut heap, mut live) = (DeviceHeap::new(whole.clone(), 100), Vec::<Range<u64>>::new());
            for size in steps {
                if size % 3 == 0 && !live.is_empty() {
                    let freed = live.swap_remove(size as usize % live.len());
                    prop_assert!(!heap.free(freed.start + 1) && heap.free(freed.start) && !heap.free(freed.start));
                } else if let Some(start) = heap.allocate(size) {
                    let end = start + size.max(1);
                    prop_assert_eq!(start % if size < SLAB_BYTES { 16 } else { SLAB_BYTES }, 0);
                    prop_assert!(whole.start <= start && end <= whole.end);
                    prop_assert!(live.iter().all(|other| other.end <= start || end <= other.start));
                    live.push(start..end);
                }
            }
            prop_assert!(live.iter().all(|allocation| heap.free(allocation.start)));
            prop_assert_eq!(heap.gaps, [(whole.start, whole.end)].into());
        }
    }

    #[test]
    fn limits_and_the_ends_of_the_address_space_are_refusals() {
        let mut heap = DeviceHeap::new(0..u64::MAX, 2);
        let sizes = [u64::MAX, u64::MAX - 40, 0, 1, 1];
        assert_eq!(sizes.map(|size| heap.allocate(size)), [None, None, Some(16), Some(32), None]);
        assert_eq!(DeviceHeap::new(u64::MAX - 3..u64::MAX, 2).allocate(1), None);
    }
}
