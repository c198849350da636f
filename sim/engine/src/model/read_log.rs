//! Reads that have been checked, and that their lines have not been told of yet.
//!
//! A read is remembered only for the sake of a later write, and mostly none comes before a barrier
//! settles it or the run ends. A log takes it in 8 bytes next to the one before, where its line would
//! take 24 that are seldom in the cache. Of a loop with fixed strides it keeps only two turns, and of
//! a [series](WarpReads) only a reference.

use std::rc::Rc;

use warpcall_world::Scope;

use super::{Access, Kind, View, WarpReads, Word};
use crate::Site;

/// A log holds this many entries for each line of its allocation, and no more than the second in all.
/// That is less memory than the lines may take for reads.
const ENTRIES_PER_LINE: usize = 2048;
const ENTRIES_MAX: usize = 5 << 20;
/// An empty one keeps room for this many.
const ENTRIES_KEPT: usize = 1 << 14;
/// Fewer reads in a row by one reader are not searched for a loop.
const LOOP_READS_MIN: usize = 48;

/// An agent's [moment](View::moment).
type Reader = (u32, u32, u16);

#[derive(Clone, Copy, PartialEq, Eq)]
struct Read {
    /// Twice the offset, plus the width. The offset is aligned, so the width is the lowest bit set.
    word: u32,
    site: Site,
}

impl Read {
    #[inline(always)]
    fn new(word: Word, site: Site) -> Option<Self> {
        Some(Self { word: u32::try_from(2 * word.at + word.bytes).ok()?, site })
    }

    fn word(self) -> Word {
        let bytes = 1 << self.word.trailing_zeros();
        Word { at: (self.word as usize - bytes) / 2, bytes }
    }

    /// What a loop reads at `index`, if it goes on as in its two turns before.
    #[inline(always)]
    fn foreseen(reads: &[Self], index: usize, period: usize) -> Self {
        let (last, before) = (reads[index - period], reads[index - 2 * period]);
        Self { word: last.word.wrapping_mul(2).wrapping_sub(before.word), ..last }
    }
}

/// Before a reader's entry `at`, `count` reads are left out that can be [foreseen](Read::foreseen).
struct Gap {
    /// An index into the readers.
    reader: usize,
    at: usize,
    period: usize,
    count: usize,
}

/// One lane's share of a warp's reads, which come before its reader's own entries.
struct Series {
    /// An index into the readers.
    reader: usize,
    lane: u32,
    reads: Rc<WarpReads>,
}

pub(super) struct ReadLog {
    reads: Vec<Read>,
    latest: Reader,
    /// The index of the latest reader's first read.
    latest_start: usize,
    /// How many reads it may hold beside its readers.
    limit: usize,
    /// Who made the reads before each index, but for the latest reader.
    readers: Vec<(Reader, u32)>,
    gaps: Vec<Gap>,
    series: Vec<Series>,
    entries_max: usize,
}

impl ReadLog {
    pub(super) fn for_lines(lines: usize) -> Self {
        let entries_max = lines.saturating_mul(ENTRIES_PER_LINE).min(ENTRIES_MAX);
        let (reads, readers, gaps, series) = Default::default();
        Self {
            reads,
            latest: Reader::default(),
            latest_start: 0,
            limit: entries_max,
            readers,
            gaps,
            series,
            entries_max,
        }
    }

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.reads.is_empty() && self.series.is_empty()
    }

    /// Adds a read of some bytes that are aligned to their number, if that takes only a few stores.
    #[inline(always)]
    pub(super) fn extend(&mut self, word: Word, site: Site, view: &View) -> bool {
        let length = self.reads.len();
        let Some(read) = Read::new(word, site) else { return false };
        if length >= self.limit || length == self.reads.capacity() {
            return false;
        }
        if view.moment() == self.latest {
            self.reads.push(read);
            return true;
        }
        if length - self.latest_start >= LOOP_READS_MIN
            || self.readers.len() == self.readers.capacity()
        {
            return false;
        }
        self.reads.push(read);
        self.change_reader(view, length);
        true
    }

    /// Adds such a read, unless the log is full or the offset is too large.
    #[inline(always)]
    pub(super) fn add(&mut self, word: Word, site: Site, view: &View) -> bool {
        let Some(read) = Read::new(word, site).filter(|_| self.reads.len() < self.limit) else {
            return false;
        };
        if view.moment() != self.latest {
            self.fold_and_change_reader(view);
        }
        self.reads.push(read);
        true
    }

    /// A series is never folded, so the second half of the log is left to reads that can be.
    #[inline]
    pub(super) fn takes_series(&self) -> bool {
        self.limit > self.reads.len() + self.entries_max / 2
    }

    #[inline]
    pub(super) fn add_series(&mut self, reads: &Rc<WarpReads>, lane: u32, view: &View) {
        self.fold_and_change_reader(view);
        // The first lane to come pays for what they share.
        let shared = if Rc::strong_count(reads) == 1 { reads.footprint() } else { 0 };
        self.limit = self.limit.saturating_sub((size_of::<Series>() + shared) / size_of::<Read>());
        self.series.push(Series { reader: self.readers.len(), lane, reads: reads.clone() });
    }

    #[inline(always)]
    fn fold_and_change_reader(&mut self, view: &View) {
        if self.reads.len() - self.latest_start >= LOOP_READS_MIN {
            self.fold_loop(self.latest_start);
        }
        self.change_reader(view, self.reads.len());
    }

    #[inline(always)]
    fn change_reader(&mut self, view: &View, start: usize) {
        self.readers.push((self.latest, start as u32));
        self.latest_start = start;
        // A reader takes the room of two reads.
        (self.latest, self.limit) = (view.moment(), self.limit.saturating_sub(2));
    }

    /// Leaves out the later turns of the loop, if any, that the middle of the reads from `start` is in.
    #[inline(never)]
    fn fold_loop(&mut self, start: usize) {
        let reads = &self.reads[start..];
        let middle = reads.len() / 2;
        let mut earlier = reads[middle.div_ceil(2)..middle].iter().rev();
        let Some(distance) = earlier.position(|it| it.site == reads[middle].site) else { return };
        let period = distance + 1;
        let is_foreseen = |&index: &usize| reads[index] == Read::foreseen(reads, index, period);
        let first = middle - (2 * period..middle).rev().take_while(is_foreseen).count();
        let end = middle + (middle..reads.len()).take_while(is_foreseen).count();
        if end - first >= LOOP_READS_MIN / 2 {
            self.reads.drain(start + first..start + end);
            self.gaps.push(Gap {
                reader: self.readers.len(),
                at: first,
                period,
                count: end - first,
            });
        }
    }

    /// Whether every read happens before the next access of `view`.
    pub(super) fn is_known_to(&self, view: &View) -> bool {
        let mut readers = self.readers.iter().map(|it| it.0).chain([self.latest]);
        readers.all(|(agent, epoch, _)| view.knows(agent, epoch))
    }

    /// Hands over the reads, oldest first.
    #[inline]
    pub(super) fn drain(&mut self, mut take: impl FnMut(Word, Access)) {
        let (mut start, mut gaps, mut unfolded) = (0, self.gaps.iter().peekable(), Vec::new());
        let (latest, mut series) =
            ((self.latest, self.reads.len() as u32), self.series.iter().peekable());
        for (index, &((agent, epoch, beat), end)) in
            self.readers.iter().chain([&latest]).enumerate()
        {
            let mut reads = &self.reads[std::mem::replace(&mut start, end as usize)..end as usize];
            if let Some(gap) = gaps.next_if(|gap| gap.reader == index) {
                gap.unfold(reads, &mut unfolded);
                reads = &unfolded;
            }
            let (kind, scope) = (Kind::Read, Scope::System);
            let access = |site| Access { agent, epoch, beat, kind, scope, site };
            if let Some(Series { lane, reads, .. }) = series.next_if(|it| it.reader == index) {
                reads
                    .of_lane(*lane)
                    .for_each(|(at, bytes, site)| take(Word { at, bytes }, access(site)));
            }
            reads.iter().for_each(|read| take(read.word(), access(read.site)));
        }
        self.clear();
    }

    pub(super) fn clear(&mut self) {
        self.reads.clear();
        self.readers.clear();
        self.gaps.clear();
        self.series.clear();
        (self.latest_start, self.limit) = (0, self.entries_max);
        self.reads.shrink_to(ENTRIES_KEPT);
        self.readers.shrink_to(ENTRIES_KEPT);
        self.series.shrink_to(ENTRIES_KEPT);
    }
}

impl Gap {
    fn unfold(&self, folded: &[Read], into: &mut Vec<Read>) {
        into.clear();
        into.extend_from_slice(&folded[..self.at]);
        (0..self.count).for_each(|_| into.push(Read::foreseen(into, into.len(), self.period)));
        into.extend_from_slice(&folded[self.at..]);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::agent::Home;
    use crate::{Placement, SimMemory, Simulation};

    /// Each site's width as a power of two, first index and stride, and how many turns they take.
    type Loop = (Vec<(u32, i64, i64)>, i64);

    fn loops() -> impl Strategy<Value = Vec<Loop>> {
        let sites = prop::collection::vec((0..6u32, 1000..2000i64, -9..9i64), 1..6);
        prop::collection::vec((sites, 1..40i64), 0..4)
    }

    fn reads_of((sites, turns): &Loop) -> impl Iterator<Item = (Word, Site)> {
        (0..*turns).flat_map(move |turn| {
            (0..).zip(sites).map(move |(site, &(power, first, stride))| {
                let word =
                    Word { at: ((first + turn * stride) as usize) << power, bytes: 1 << power };
                (word, Site::numbered(site))
            })
        })
    }

    /// Reads of 4 bytes, each with lane 0's index and the distance from one lane's to the next.
    fn series_of(reads: &[(u32, u32)]) -> Rc<WarpReads> {
        let allocate = || SimMemory::zeroed("words", 4096, Placement::Device);
        let mut series = WarpReads::new(Simulation::seeded(0).run(allocate).value.unwrap());
        for (site, (first, distance)) in (0..).zip(reads) {
            let offsets = std::array::from_fn(|lane| 4 * (first + lane as u32 * distance));
            series.push::<4>(&offsets, Site::numbered(site));
        }
        series.into()
    }

    proptest! {
        #[test]
        fn a_log_gives_back_exactly_what_it_took(
            turns in prop::collection::vec((0..3u32, prop::option::of(0..32u32), loops()), 0..8),
            shared in prop::collection::vec((0..500u32, 0..8u32), 1..20),
        ) {
            let series = series_of(&shared);
            let (mut log, mut taken, mut given) = (ReadLog::for_lines(1), Vec::new(), Vec::new());
            let mut keep = |word: Word, read: Access| given.push((word.range(), read.agent, read.site));
            for (agent, lane, loops) in turns {
                let view = View::new(agent, Home::Host, Default::default());
                if let Some(lane) = lane.filter(|_| log.takes_series()) {
                    log.add_series(&series, lane, &view);
                    for (site, (first, distance)) in (0..).zip(&shared) {
                        let at = 4 * (first + lane * distance) as usize;
                        taken.push((at..at + 4, agent, Site::numbered(site)));
                    }
                }
                for (word, site) in loops.iter().flat_map(reads_of) {
                    if !log.extend(word, site, &view) && !log.add(word, site, &view) {
                        log.drain(&mut keep);
                        prop_assert!(log.add(word, site, &view));
                    }
                    taken.push((word.range(), agent, site));
                }
            }
            log.drain(&mut keep);
            prop_assert_eq!(given, taken);
        }
    }

    #[test]
    fn a_loop_takes_the_room_of_two_turns() {
        let mut log = ReadLog::for_lines(1);
        for agent in 0..100 {
            let view = View::new(agent, Home::Host, Default::default());
            for (word, site) in reads_of(&(vec![(2, 0, 64), (3, 900, -1)], 500)) {
                assert!(log.add(word, site, &view));
            }
        }
        assert_eq!(log.reads.len(), 99 * 4 + 1000);
    }
}
