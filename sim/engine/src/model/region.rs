//! One allocation: its bytes, and the accesses that later ones could race with.

use std::ops::Range;
use std::rc::Rc;

use warpcall_world::Scope;

use super::contents::Contents;
use super::flag::{Flag, Store};
use super::line::{LINE_BYTES, Line, Span};
use super::lines::{Lines, spans_of};
use super::read_log::ReadLog;
use super::{Access, Race, View};
use crate::agent::{Roster, Sleeper};

/// How many reads an allocation remembers beyond each line's own share.
const READ_ALLOWANCE: usize = 1 << 21;

/// Where an allocation lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Placement {
    /// Host memory that the device has mapped.
    Pinned,
    /// Device memory. A host thread that touches it faults.
    Device,
    /// One block's shared memory.
    Shared,
}

/// Names what lies at an offset.
pub(crate) type Namer = Rc<dyn Fn(usize) -> String>;

/// What one atomic access covers: 1, 2, 4 or 8 bytes, aligned. A small payload access has up to 32.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Word {
    pub(crate) at: usize,
    pub(crate) bytes: usize,
}

impl Word {
    pub(crate) fn range(self) -> Range<usize> {
        self.at..self.at + self.bytes
    }
}

/// A range of flags that somebody scans.
pub(crate) struct Scanned {
    pub(crate) range: Range<usize>,
    /// Counts the changes within the range.
    pub(crate) version: u64,
    pub(crate) sleepers: Vec<Sleeper>,
}

pub(crate) struct Region {
    pub(crate) placement: Placement,
    pub(crate) namer: Namer,
    pub(crate) size: usize,
    /// The newest value of every byte, and of those that fill up the last 32-bit word.
    pub(crate) bytes: Contents,
    pub(crate) scanned: Vec<Scanned>,
    /// Whether it has ever had a flag, or been scanned.
    pub(crate) is_polled: bool,
    pub(crate) is_freed: bool,
    pub(crate) orders_by_dependency: bool,
    /// A bit for each width that its flags have had.
    flag_widths: u8,
    pub(super) lines: Lines,
    pub(super) read_allowance: usize,
    /// Whether any line may remember a payload write.
    pub(super) is_written: bool,
    /// How many more reads go straight to their lines. The log is empty until then.
    pub(super) unlogged_reads: u8,
    pub(super) log: ReadLog,
}

fn overlaps(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

#[inline(always)]
fn value_at(bytes: &[u8], word: Word) -> u64 {
    match bytes[word.range()] {
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        ref other => other.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)),
    }
}

impl Region {
    /// One that takes the place of `earlier`, if that is given.
    pub(crate) fn new(
        mut bytes: Vec<u8>,
        placement: Placement,
        namer: Namer,
        earlier: Option<&Self>,
    ) -> Self {
        let size = bytes.len();
        bytes.reserve_exact(size.next_multiple_of(4) - size);
        bytes.resize(size.next_multiple_of(4), 0);
        let count = bytes.len().div_ceil(LINE_BYTES);
        Self {
            placement,
            namer,
            size,
            bytes: earlier.map_or(&Contents::default(), |it| &it.bytes).successor(bytes),
            scanned: Vec::new(),
            is_polled: false,
            is_freed: false,
            orders_by_dependency: false,
            flag_widths: 0,
            lines: Lines::new(count),
            read_allowance: READ_ALLOWANCE,
            is_written: false,
            unlogged_reads: 0,
            log: ReadLog::for_lines(count),
        }
    }

    /// Gives up the bytes, and adds those who polled them to `woken`.
    pub(crate) fn free(&mut self, woken: &mut Vec<Sleeper>) {
        let flags = self.lines.touched().flat_map(|line| &mut line.flags);
        woken.extend(flags.flat_map(|flag| flag.sleepers.drain(..)));
        *self = Self::new(Vec::new(), self.placement, self.namer.clone(), Some(self));
        self.is_freed = true;
    }

    /// Forgets the accesses, now that all of them happen before whoever can still reach it.
    pub(crate) fn settle(&mut self) {
        self.lines.touched().for_each(Line::settle);
        self.log.clear();
        (self.is_written, self.unlogged_reads) = (false, 0);
    }

    pub(crate) fn holds(&self, word: Word) -> bool {
        word.range().end <= self.bytes.len()
    }

    #[inline(always)]
    pub(crate) fn value(&self, word: Word) -> u64 {
        value_at(&self.bytes, word)
    }

    /// The value of the store that lies `staleness` before the newest.
    #[inline]
    pub(crate) fn stale_value(&mut self, word: Word, staleness: usize) -> u64 {
        if staleness == 0 { self.value(word) } else { self.flag(word).glance(staleness) }
    }

    /// Payload has been written, after every earlier access, so the flags there are gone. Adds those who
    /// polled them to `woken`.
    pub(crate) fn start_afresh(&mut self, range: &Range<usize>, woken: &mut Vec<Sleeper>) {
        for span in spans_of(range) {
            let flags = &mut self.lines.get(span.line).flags;
            if flags.iter().any(|flag| span.touches(flag)) {
                woken.extend(
                    flags.extract_if(.., |flag| span.touches(flag)).flat_map(|flag| flag.sleepers),
                );
            }
        }
        self.note_change(range, woken);
    }

    #[inline]
    fn note_change(&mut self, range: &Range<usize>, woken: &mut Vec<Sleeper>) {
        for scanned in self.scanned.iter_mut().filter(|scanned| overlaps(&scanned.range, range)) {
            scanned.version += 1;
            woken.append(&mut scanned.sleepers);
        }
    }

    #[inline(always)]
    pub(crate) fn flag(&mut self, word: Word) -> &mut Flag {
        let line = self.lines.get(word.at / LINE_BYTES);
        let index = line.guess_flag(word).unwrap_or_else(|| {
            (self.is_polled, self.flag_widths) = (true, self.flag_widths | word.bytes as u8);
            line.find_flag(word, || value_at(&self.bytes, word))
        });
        &mut line.flags[index]
    }

    /// Whether it has ever had a flag of another width than `word`.
    #[inline(always)]
    pub(crate) fn may_be_mixed(&self, word: Word) -> bool {
        usize::from(self.flag_widths) & !word.bytes != 0
    }

    /// The flags of other widths that share bytes with `word`.
    #[inline]
    pub(crate) fn overlapping(&mut self, word: Word) -> impl Iterator<Item = &mut Flag> {
        let line = self.lines.get(word.at / LINE_BYTES);
        let is_mixed = usize::from(line.flag_widths) & !word.bytes != 0;
        let flags = if is_mixed { &mut line.flags[..] } else { &mut [] };
        flags.iter_mut().filter(move |it| {
            it.word.bytes != word.bytes && overlaps(&it.word.range(), &word.range())
        })
    }

    pub(crate) fn is_mixed(&mut self, word: Word) -> bool {
        self.may_be_mixed(word) && self.overlapping(word).next().is_some()
    }

    /// Checks an atomic access to `word`.
    #[inline(always)]
    pub(crate) fn check_atomic(
        &mut self,
        word: Word,
        access: &Access,
        view: &View,
        roster: &Roster,
    ) -> Result<(), Race> {
        if access.kind.modifies() {
            self.catch_up(access.kind);
        }
        let span = Span::of(word);
        self.lines.get(span.line).check_plain(span, access, view, roster)?;
        let full_scope = match self.placement {
            Placement::Pinned => Scope::System,
            Placement::Device => Scope::Device,
            Placement::Shared => Scope::Block,
        };
        let check =
            |flag: &mut Flag| flag.check_atomic(access, access.scope < full_scope, view, roster);
        if self.may_be_mixed(word) {
            self.overlapping(word).try_for_each(check)?;
        }
        check(self.flag(word))
    }

    /// Makes a store that has been checked, before the `lateness` newest.
    #[inline(always)]
    pub(crate) fn store(
        &mut self,
        word: Word,
        (store, lateness): (Store, usize),
        view: &View,
        woken: &mut Vec<Sleeper>,
    ) {
        let value = store.value;
        let changes = lateness == 0 && value != self.value(word);
        let flag = self.flag(word);
        flag.insert(store, lateness, view);
        if changes {
            if !flag.sleepers.is_empty() {
                woken.append(&mut flag.sleepers);
            }
            match self.bytes.edit(word.range()) {
                bytes @ [_, _, _, _] => bytes.copy_from_slice(&value.to_le_bytes()[..4]),
                bytes => bytes.copy_from_slice(&value.to_le_bytes()[..word.bytes]),
            }
            if self.may_be_mixed(word) {
                self.overlapping(word).for_each(|flag| woken.append(&mut flag.sleepers));
            }
            self.note_change(&word.range(), woken);
        }
    }

    /// Lists the flags from `at` that differ from `known`, and returns the range's index in
    /// `scanned`.
    pub(crate) fn scan(&mut self, at: usize, known: &[u32], changed: &mut Vec<usize>) -> usize {
        const BATCH: usize = 64;
        let range = at..at + 4 * known.len();
        let words = self.bytes[range.clone()].as_chunks::<4>().0;
        for (batch, (words, known)) in words.chunks(BATCH).zip(known.chunks(BATCH)).enumerate() {
            let differences =
                words.iter().zip(known).map(|(word, known)| u32::from_le_bytes(*word) ^ known);
            // This test vectorises, and nearly every batch ends at it.
            if differences.clone().fold(0, |any, difference| any | difference) != 0 {
                let indices = (batch * BATCH..).zip(differences);
                changed.extend(
                    indices.filter(|(_, difference)| *difference != 0).map(|(index, _)| index),
                );
            }
        }
        self.scanned.iter().position(|scanned| scanned.range == range).unwrap_or_else(|| {
            self.is_polled = true;
            self.scanned.push(Scanned { range, version: 0, sleepers: Vec::new() });
            self.scanned.len() - 1
        })
    }
}
