//! Reads that have been checked, and that their lines have not been told of yet.
//!
//! A read is remembered only for the sake of a later write, and mostly none comes before a barrier
//! settles it or the run ends. A log takes it in 8 bytes next to the one before, where its line would
//! take 24 that are seldom in the cache.

use warpcall_world::Scope;

use super::line::Span;
use super::{Access, Kind, Word};
use crate::Site;
use crate::agent::AgentId;

/// It holds this many reads for each line of its allocation, and no more than the second in all.
const READS_PER_LINE: usize = 512;
const READS_MAX: usize = 1 << 17;

/// An agent, its epoch and its beat.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Reader(AgentId, u32, u16);

struct Read {
    /// Twice the offset, plus the width. The offset is aligned, so the width is the lowest bit set.
    word: u32,
    site: Site,
}

pub(super) struct ReadLog {
    reads: Vec<Read>,
    room: usize,
    /// Who made the reads before each index, but for the latest reader.
    readers: Vec<(Reader, u32)>,
    latest: Reader,
}

impl ReadLog {
    pub(super) fn for_lines(lines: usize) -> Self {
        let room = lines.saturating_mul(READS_PER_LINE).min(READS_MAX);
        Self { reads: Vec::new(), room, readers: Vec::new(), latest: Reader::default() }
    }

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.reads.is_empty()
    }

    /// Whether there was room for this read of some bytes that are aligned to their number.
    #[inline(always)]
    pub(super) fn add(&mut self, word: Word, read: &Access) -> bool {
        let (Ok(word), length) = (u32::try_from(2 * word.at + word.bytes), self.reads.len()) else {
            return false;
        };
        if length >= self.room {
            return false;
        }
        let reader = Reader(read.agent, read.epoch, read.beat);
        if reader != self.latest {
            self.readers.push((std::mem::replace(&mut self.latest, reader), length as u32));
        }
        self.reads.push(Read { word, site: read.site });
        true
    }

    /// Hands over the reads, oldest first.
    #[inline]
    pub(super) fn drain(&mut self, mut take: impl FnMut(Span, Access)) {
        let mut start = 0;
        for &(Reader(agent, epoch, beat), end) in
            self.readers.iter().chain([&(self.latest, self.reads.len() as u32)])
        {
            for &Read { word, site } in &self.reads[start..end as usize] {
                let bytes = 1 << word.trailing_zeros();
                let span = Span::of(Word { at: (word as usize - bytes) / 2, bytes });
                take(
                    span,
                    Access { agent, epoch, beat, kind: Kind::Read, scope: Scope::System, site },
                );
            }
            start = end as usize;
        }
        self.clear();
    }

    pub(super) fn clear(&mut self) {
        self.reads.clear();
        self.readers.clear();
    }
}
