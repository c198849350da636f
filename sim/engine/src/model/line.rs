//! 64 bytes of an allocation: the accesses to them that a later one could race with.

use std::ops::Range;

use super::flag::Flag;
use super::{Access, Kind, Race, View, Word};
use crate::agent::Roster;

pub(super) const LINE_BYTES: usize = 64;
/// A line may always remember this many reads: one for each byte, and as many recent ones.
const READS_MIN: usize = 128;
/// A shorter list is not worth sorting.
const REPEATS_MATTER_FROM: usize = 1024;

/// A payload access, and the bytes of its line for which it still matters.
#[derive(Clone, Copy)]
struct Plain {
    bytes: u64,
    access: Access,
}

/// The reads or the writes, oldest first.
#[derive(Default)]
struct Plains {
    /// The bytes that any of them covers.
    bytes: u64,
    list: Vec<Plain>,
}

impl Plains {
    #[inline(always)]
    fn check(&self, span: Span, access: &Access, view: &View, roster: &Roster) -> Result<(), Race> {
        if self.bytes & span.bytes == 0 {
            Ok(())
        } else {
            self.check_each(span, access, view, roster)
        }
    }

    /// Whether each of them that touches `span` happens before the next access of `view`.
    #[inline(always)]
    fn precede(&self, span: Span, view: &View) -> bool {
        if self.bytes & span.bytes != 0 {
            for Plain { bytes, access } in &self.list {
                if bytes & span.bytes != 0 && !view.knows(access.agent, access.epoch) {
                    return false;
                }
            }
        }
        true
    }

    fn check_each(
        &self,
        span: Span,
        access: &Access,
        view: &View,
        roster: &Roster,
    ) -> Result<(), Race> {
        for earlier in self.list.iter().filter(|earlier| earlier.bytes & span.bytes != 0) {
            let first = (earlier.bytes & span.bytes).trailing_zeros() as usize;
            access.check(view, &earlier.access, span.line * LINE_BYTES + first, roster)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn forget(&mut self, bytes: u64) {
        if self.bytes & bytes != 0 {
            self.bytes &= !bytes;
            if self.bytes == 0 {
                return self.list.clear();
            }
            self.list.retain_mut(|earlier| {
                earlier.bytes &= !bytes;
                earlier.bytes != 0
            });
        }
    }

    /// Whether the last entry could stand for this access too, as it now does.
    #[inline(always)]
    fn extend_last(&mut self, new: Plain) -> bool {
        let Some(last) = self.list.last_mut().filter(|it| it.access.agent == new.access.agent)
        else {
            return false;
        };
        if (last.access.epoch, last.access.site) == (new.access.epoch, new.access.site) {
            last.bytes |= new.bytes;
        } else if last.bytes & !new.bytes == 0 {
            *last = new;
        } else {
            return false;
        }
        true
    }

    /// The list is full. `allowance` is how many more reads the allocation may remember.
    #[cold]
    fn make_room(&mut self, allowance: &mut usize) {
        let length = self.list.len();
        if length < READS_MIN {
            // Most lines see one long copy, or else a word from each of 16 threads.
            let capacity = [1, 16, 32, 64, READS_MIN].into_iter().find(|&it| it > length);
            return self.list.reserve_exact(capacity.unwrap_or(READS_MIN) - length);
        }
        if length > *allowance {
            // The newest stay, and for each byte its last reader.
            let mut covered = 0;
            return self.retain_from_newest(|age, read| {
                let is_last = read.bytes & !covered != 0;
                covered |= read.bytes;
                is_last || age < length / 4
            });
        }
        if length >= REPEATS_MATTER_FROM {
            self.drop_repeats();
        }
        if self.list.len() > length / 2 {
            *allowance -= length;
            self.list.reserve_exact(2 * length - self.list.len());
        }
    }

    fn drop_repeats(&mut self) {
        // Whatever races with a read also races with its agent's later read of the same bytes.
        self.list.sort_by_key(|read| read.access.agent);
        let (mut agent, mut covered) = (None, 0);
        self.retain_from_newest(|_, read| {
            if agent.replace(read.access.agent) != Some(read.access.agent) {
                covered = 0;
            }
            let matters = read.bytes & !covered != 0;
            covered |= read.bytes;
            matters
        });
    }

    fn retain_from_newest(&mut self, mut keeps: impl FnMut(usize, &Plain) -> bool) {
        for (age, entry) in self.list.iter_mut().rev().enumerate() {
            if !keeps(age, entry) {
                entry.bytes = 0;
            }
        }
        self.list.retain(|entry| entry.bytes != 0);
    }
}

#[inline(always)]
fn guess_shift(word: Word) -> usize {
    word.at % LINE_BYTES / 4 * 4
}

fn is_twin(one: &Access, other: &Access) -> bool {
    one.site == other.site && one.shares_warp_with(other)
}

/// Some bytes of one line.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub(super) line: usize,
    bytes: u64,
}

impl Span {
    /// The part of `range` in a line that it touches.
    #[inline(always)]
    pub(super) fn new(line: usize, range: &Range<usize>) -> Self {
        let start = line * LINE_BYTES;
        let (low, high) = (range.start.saturating_sub(start), (range.end - start).min(LINE_BYTES));
        Self { line, bytes: u64::MAX >> (LINE_BYTES - (high - low)) << low }
    }

    /// All of `range`, if that is some bytes of one line.
    #[inline(always)]
    pub(super) fn whole(range: &Range<usize>) -> Option<Self> {
        let (offset, length) = (range.start % LINE_BYTES, range.end - range.start);
        (length.wrapping_sub(1) < LINE_BYTES - offset).then(|| Self {
            line: range.start / LINE_BYTES,
            bytes: u64::MAX >> (LINE_BYTES - length) << offset,
        })
    }

    /// A word is aligned, and so lies within one line.
    #[inline(always)]
    pub(super) fn of(word: Word) -> Self {
        Self {
            line: word.at / LINE_BYTES,
            bytes: ((1 << word.bytes) - 1) << (word.at % LINE_BYTES),
        }
    }

    pub(super) fn touches(self, flag: &Flag) -> bool {
        Self::of(flag.word).bytes & self.bytes != 0
    }
}

#[derive(Default)]
pub(super) struct Line {
    writes: Plains,
    reads: Plains,
    pub(super) flags: Vec<Flag>,
    /// For each 4 bytes, 4 bits of the index of the flag that was last looked for there.
    guesses: u64,
    /// A bit for each width that they have had.
    pub(super) flag_widths: u8,
}

impl Line {
    /// Checks an access against the earlier payload accesses.
    #[inline(always)]
    pub(super) fn check_plain(
        &self,
        span: Span,
        access: &Access,
        view: &View,
        roster: &Roster,
    ) -> Result<(), Race> {
        self.writes.check(span, access, view, roster)?;
        if access.kind.modifies() { self.reads.check(span, access, view, roster) } else { Ok(()) }
    }

    /// Whether it is plain to see that a payload access races with nothing.
    #[inline(always)]
    pub(super) fn admits(&self, span: Span, kind: Kind, view: &View) -> bool {
        self.flags.is_empty()
            && self.writes.precede(span, view)
            && (kind == Kind::Read || self.reads.precede(span, view))
    }

    /// Remembers a payload access that has been checked.
    #[inline(always)]
    pub(super) fn add(&mut self, Span { bytes, .. }: Span, access: Access, allowance: &mut usize) {
        let plains = if access.kind == Kind::Write {
            // Whatever races with an access that this one supersedes also races with this one.
            self.writes.forget(bytes);
            self.reads.forget(bytes);
            &mut self.writes
        } else {
            &mut self.reads
        };
        plains.bytes |= bytes;
        if !plains.extend_last(Plain { bytes, access }) {
            if plains.list.len() == plains.list.capacity() {
                plains.make_room(allowance);
            }
            plains.list.push(Plain { bytes, access });
        }
    }

    pub(super) fn last_writes(&self, span: Span) -> impl Iterator<Item = Access> {
        let writes = self.writes.list.iter().filter(move |it| it.bytes & span.bytes != 0);
        let flags = self.flags.iter().filter(move |flag| span.touches(flag));
        writes.map(|it| it.access).chain(flags.filter_map(|flag| flag.last_writer))
    }

    /// Whether another lane of the warp has written these bytes with the same instruction.
    pub(super) fn has_twin(&self, span: Span, write: &Access) -> bool {
        self.writes.list.iter().any(|it| {
            it.bytes & span.bytes != 0
                && it.access.agent != write.agent
                && is_twin(&it.access, write)
        })
    }

    /// Checks and remembers a write that neither races with its twins nor supersedes them.
    pub(super) fn add_twin(
        &mut self,
        span: Span,
        write: Access,
        view: &View,
        roster: &Roster,
    ) -> Result<(), Race> {
        let mut others = Plains { bytes: self.writes.bytes, list: self.writes.list.clone() };
        others.list.retain(|earlier| !is_twin(&earlier.access, &write));
        others.check(span, &write, view, roster)?;
        self.reads.check(span, &write, view, roster)?;
        self.check_flags(span, &write, view, roster)?;
        self.writes.list.retain(|it| it.access.agent != write.agent || it.bytes & !span.bytes != 0);
        self.writes.bytes |= span.bytes;
        self.writes.list.push(Plain { bytes: span.bytes, access: write });
        Ok(())
    }

    /// Checks a payload access against the earlier atomic ones.
    pub(super) fn check_flags(
        &mut self,
        span: Span,
        access: &Access,
        view: &View,
        roster: &Roster,
    ) -> Result<(), Race> {
        let mut touched = self.flags.iter_mut().filter(|flag| span.touches(flag));
        touched.try_for_each(|flag| flag.check_payload(access, view, roster))
    }

    /// The index of the flag at `word`, if it is where it was the last time.
    #[inline(always)]
    pub(super) fn guess_flag(&self, word: Word) -> Option<usize> {
        let index = (self.guesses >> guess_shift(word) & 0xF) as usize;
        self.flags.get(index).is_some_and(|flag| flag.word == word).then_some(index)
    }

    /// The index of the flag at `word`. If it is new, it starts out with `value`.
    #[inline(never)]
    pub(super) fn find_flag(&mut self, word: Word, value: impl FnOnce() -> u64) -> usize {
        let index = self.flags.iter().position(|flag| flag.word == word).unwrap_or_else(|| {
            let bytes = Span::of(word).bytes;
            let write = self.writes.list.iter().rfind(|write| write.bytes & bytes != 0);
            self.flags.reserve_exact(usize::from(self.flags.is_empty()));
            self.flags.push(Flag::new(word, value(), write.map(|write| write.access)));
            self.flag_widths |= word.bytes as u8;
            self.flags.len() - 1
        });
        let shift = guess_shift(word);
        self.guesses = self.guesses & !(0xF << shift) | (index as u64 & 0xF) << shift;
        index
    }

    /// Forgets the accesses, now that all of them happen before whoever can still reach the line.
    pub(super) fn settle(&mut self) {
        for plains in [&mut self.writes, &mut self.reads] {
            plains.bytes = 0;
            plains.list.clear();
        }
        self.flags.iter_mut().for_each(Flag::settle);
    }
}
