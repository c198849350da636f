//! The memory that a device allocates on its host. Its addresses are made up and never reused, so a
//! stale or wild one finds nothing. Only the pages that were written exist.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::Limits;

const PAGE_BYTES: u64 = 4096;
/// Above every handle and every length that a heap can hold, so that a mix-up fails.
const FIRST_ADDRESS: u64 = 1 << 40;

pub(super) struct Allocation {
    size: u64,
    /// By their offset. The last may be short.
    pages: BTreeMap<u64, Box<[u8]>>,
    written_bytes: u64,
}

pub(super) struct HostMemory {
    limits: Limits,
    allocations: BTreeMap<u64, Allocation>,
    next_address: u64,
    written_bytes: u64,
}

/// Cuts `length` bytes from `offset` at the pages: each part's page, its start in that, and its
/// range in the whole.
fn parts(offset: u64, length: usize) -> impl Iterator<Item = (u64, usize, Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let (at, start) = (offset + done as u64, done);
        let within = at % PAGE_BYTES;
        done = length.min(done + (PAGE_BYTES - within) as usize);
        (start < length).then_some((at - within, within as usize, start..done))
    })
}

impl HostMemory {
    pub(super) fn new(limits: Limits) -> Self {
        Self { limits, allocations: BTreeMap::new(), next_address: FIRST_ADDRESS, written_bytes: 0 }
    }

    pub(super) fn allocate(&mut self, size: u64) -> Option<u64> {
        if size > self.limits.host_allocation_bytes_max
            || self.allocations.len() >= self.limits.allocations_max
        {
            return None;
        }
        // With a gap, so that the end of one is never the start of the next.
        let next = self
            .next_address
            .checked_add(size)?
            .checked_add(1)?
            .checked_next_multiple_of(PAGE_BYTES)?;
        i64::try_from(next).ok()?;
        let address = std::mem::replace(&mut self.next_address, next);
        self.allocations
            .insert(address, Allocation { size, pages: BTreeMap::new(), written_bytes: 0 });
        Some(address)
    }

    pub(super) fn free(&mut self, address: u64) -> Option<Allocation> {
        self.allocations.remove(&address).inspect(|freed| self.written_bytes -= freed.written_bytes)
    }

    /// The allocation that holds the whole range, and the range's offset in it.
    pub(super) fn locate(&self, address: u64, length: usize) -> Option<(u64, u64)> {
        let (&start, allocation) = self.allocations.range(..=address).next_back()?;
        ((address - start).checked_add(length as u64)? <= allocation.size)
            .then_some((start, address - start))
    }

    pub(super) fn read(&self, address: u64, length: usize) -> Option<Vec<u8>> {
        let (start, offset) = self.locate(address, length)?;
        let mut bytes = vec![0; length];
        for (page, within, part) in parts(offset, length) {
            if let Some(page) = self.allocations[&start].pages.get(&page) {
                bytes[part.clone()].copy_from_slice(&page[within..][..part.len()]);
            }
        }
        Some(bytes)
    }

    /// Returns how many bytes the limit left room for.
    pub(super) fn write(&mut self, address: u64, bytes: &[u8]) -> Option<usize> {
        let (start, offset) = self.locate(address, bytes.len())?;
        let allocation = self.allocations.get_mut(&start)?;
        for (page, within, part) in parts(offset, bytes.len()) {
            let page_bytes = PAGE_BYTES.min(allocation.size - page);
            if !allocation.pages.contains_key(&page) {
                if self.written_bytes + page_bytes > self.limits.host_memory_bytes_max {
                    return Some(part.start);
                }
                self.written_bytes += page_bytes;
                allocation.written_bytes += page_bytes;
            }
            let page =
                allocation.pages.entry(page).or_insert_with(|| vec![0; page_bytes as usize].into());
            page[within..][..part.len()].copy_from_slice(&bytes[part]);
        }
        Some(bytes.len())
    }
}
