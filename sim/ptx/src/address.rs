//! What lies at which address.
//!
//! Every variable and allocation sits in the middle of a *cell* of its own, far larger than it is.
//! An access that overruns it in either direction therefore hits nothing else, and the cell says
//! what was meant. Addresses have 47 bits, as on hardware, so code may keep tags above them.

use std::collections::VecDeque;

use warpcall_sim::SimMemory;
use warpcall_world::Memory;

use crate::types::Space;

/// A run of equal cells.
#[derive(Clone, Copy)]
pub(crate) struct Cells {
    start: u64,
    bits: u32,
    pub(crate) count: usize,
}

impl Cells {
    pub(crate) const fn address(self, index: usize) -> u64 {
        self.start + ((index as u64) << self.bits) + self.bytes_max()
    }

    pub(crate) const fn bytes_max(self) -> u64 {
        1 << (self.bits - 1)
    }

    /// The cell that `address` is in, and how far it is from the start of what lies there.
    #[inline]
    pub(crate) fn find(self, address: u64) -> Option<(usize, i64)> {
        let distance = address.wrapping_sub(self.start);
        let (index, within) = (distance >> self.bits, distance & ((1 << self.bits) - 1));
        (index < self.count as u64)
            .then(|| (index as usize, within as i64 - self.bytes_max() as i64))
    }
}

/// Shared, local and parameter addresses have 32 bits, and each has a window among the generic ones.
pub(crate) const WINDOWED: Cells = Cells { start: 1 << 20, bits: 20, count: 4095 };
pub(crate) const SHARED_WINDOW: u64 = 0x7F01 << 32;
pub(crate) const LOCAL_WINDOW: u64 = 0x7F02 << 32;
pub(crate) const ARGUMENT_WINDOW: u64 = 0x7F03 << 32;
pub(crate) const FUNCTIONS: Cells = Cells { start: 0x7F04 << 32, bits: 5, count: 1 << 27 };
const SMALL: Cells = Cells { start: 1 << 40, bits: 26, count: 1_000_000 };
const LARGE: Cells = Cells { start: 1 << 46, bits: 35, count: 1024 };

/// A freed cell is used again only after this many others, so that a stale pointer is caught.
const QUARANTINE: usize = 1 << 16;

/// The generic address that `address` means in `space`.
#[inline]
pub(crate) fn generic(address: u64, space: Option<Space>) -> u64 {
    let low = address & 0xFFFF_FFFF;
    match space {
        Some(Space::Shared) => SHARED_WINDOW | low,
        Some(Space::Local) => LOCAL_WINDOW | low,
        // A function's parameter is a local variable, and a kernel's has its generic address.
        Some(Space::Parameter) if address == low => LOCAL_WINDOW | low,
        _ => address,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Use {
    Global,
    /// A variable that a compiler made for a string or a table, which host code has a copy of.
    Literal,
    Constant,
    Heap,
    Freed,
    /// The host has freed it.
    Unmapped,
}

#[derive(Clone, Copy)]
pub(crate) struct Allocation {
    pub(crate) memory: SimMemory,
    pub(crate) used_as: Use,
}

/// The global and constant memory of one GPU.
#[derive(Default)]
pub(crate) struct Allocations {
    small: Vec<Allocation>,
    large: Vec<Allocation>,
    freed: VecDeque<usize>,
}

impl Allocations {
    /// Returns its address, unless it is too large or there are too many.
    pub(crate) fn add(&mut self, memory: SimMemory, used_as: Use) -> Option<u64> {
        let (allocation, size) = (Allocation { memory, used_as }, memory.size() as u64);
        let is_small = size <= SMALL.bytes_max() / 2;
        if is_small && self.freed.len() > QUARANTINE {
            let index = self.freed.pop_front()?;
            self.small[index] = allocation;
            return Some(SMALL.address(index));
        }
        let (cells, list) =
            if is_small { (SMALL, &mut self.small) } else { (LARGE, &mut self.large) };
        (list.len() < cells.count && size <= cells.bytes_max()).then(|| {
            list.push(allocation);
            cells.address(list.len() - 1)
        })
    }

    /// The allocation whose cell `address` is in, and the offset from its start.
    #[inline]
    pub(crate) fn find(&self, address: u64) -> Option<(Allocation, i64)> {
        let (list, (index, offset)) = match SMALL.find(address) {
            Some(found) => (&self.small, found),
            None => (&self.large, LARGE.find(address)?),
        };
        Some((*list.get(index)?, offset))
    }

    pub(crate) fn unmap(&mut self, memory: SimMemory) {
        let all = self.small.iter_mut().chain(&mut self.large);
        // A block of the heap that has been freed may have had the same handle.
        let mapped = all.filter(|it| it.memory == memory && it.used_as == Use::Global);
        mapped.for_each(|it| it.used_as = Use::Unmapped);
    }

    /// `address` is that of a block of the heap, which is small.
    pub(crate) fn free(&mut self, address: u64) {
        if let Some((index, _)) = SMALL.find(address) {
            self.small[index].used_as = Use::Freed;
            self.freed.push_back(index);
        }
    }
}
