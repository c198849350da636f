//! Reads that the lanes of a warp make alike, kept once for all of them.

use std::array::from_fn;

use crate::accesses::summand_of;
use crate::{SimMemory, Site};

/// How far back a read's pattern is looked for. A loop's reads mostly share one or two.
const PATTERN_SEARCH_MAX: usize = 4;

#[derive(Clone, Copy)]
struct Read {
    /// Lane 0's, to which the pattern adds each lane's distance.
    offset: u32,
    pattern: u32,
    bytes: u32,
    site: Site,
}

/// A series of reads of one allocation, each of which every lane of a warp makes at an offset of its own.
pub struct WarpReads {
    memory: SimMemory,
    reads: Vec<Read>,
    patterns: Vec<[u32; 32]>,
    /// What each lane's reads add to the trace.
    events: [u64; 32],
}

impl WarpReads {
    /// None yet.
    pub fn new(memory: SimMemory) -> Self {
        Self { memory, reads: Vec::new(), patterns: Vec::new(), events: [0; _] }
    }

    /// The allocation.
    pub fn memory(&self) -> SimMemory {
        self.memory
    }

    /// Adds a read of `BYTES` bytes, which is a power of two up to 32. Each offset must be aligned to
    /// that, and within bounds.
    #[inline(always)]
    pub fn push<const BYTES: usize>(&mut self, offsets: &[u32; 32], site: Site) {
        let pattern: [u32; 32] = from_fn(|lane| offsets[lane].wrapping_sub(offsets[0]));
        let pattern = self.index_of(&pattern) as u32;
        self.reads.push(Read { offset: offsets[0], pattern, bytes: BYTES as u32, site });
        for (events, &offset) in self.events.iter_mut().zip(offsets) {
            *events = events.wrapping_add(summand_of(self.memory.region, offset as usize, BYTES));
        }
    }

    #[inline(always)]
    fn index_of(&mut self, pattern: &[u32; 32]) -> usize {
        let count = self.patterns.len();
        for index in (count.saturating_sub(PATTERN_SEARCH_MAX)..count).rev() {
            let known = &self.patterns[index];
            // Most that differ do so in the last lane. The rest vectorises.
            if known[31] == pattern[31]
                && (0..32).fold(0, |any, lane| any | known[lane] ^ pattern[lane]) == 0
            {
                return index;
            }
        }
        self.patterns.push(*pattern);
        count
    }

    /// The offset, the width and the site of each of a lane's reads.
    pub fn of_lane(&self, lane: u32) -> impl Iterator<Item = (usize, usize, Site)> {
        self.reads.iter().map(move |read| {
            let distance = self.patterns[read.pattern as usize][lane as usize];
            (read.offset.wrapping_add(distance) as usize, read.bytes as usize, read.site)
        })
    }

    /// The host memory that it takes.
    pub fn footprint(&self) -> usize {
        size_of::<Self>()
            + self.reads.capacity() * size_of::<Read>()
            + self.patterns.capacity() * size_of::<[u32; 32]>()
    }

    pub(crate) fn events_of(&self, lane: u32) -> u64 {
        self.events[lane as usize]
    }
}
