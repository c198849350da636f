//! One allocation: its bytes, and the accesses that later ones could race with.

use std::ops::Range;
use std::rc::Rc;

use warpcall_world::Scope;

use super::flag::Flag;
use super::view::Message;
use super::{Access, Kind, Race, View};
use crate::agent::{Roster, Sleeper};

const LINE_BYTES: usize = 64;

/// Where an allocation lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// Host memory that the device has mapped.
    Pinned,
    /// Device memory. A host thread that touches it faults.
    Device,
}

/// Names what lies at an offset.
pub(crate) type Namer = Box<dyn Fn(usize) -> String>;

/// A payload access, and the bytes of its line for which it still matters.
struct Plain {
    bytes: u64,
    access: Access,
}

#[derive(Default)]
struct Line {
    plain: Vec<Plain>,
    flags: Vec<Flag>,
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
    /// The newest value of every byte.
    pub(crate) bytes: Vec<u8>,
    pub(crate) scanned: Vec<Scanned>,
    lines: Vec<Line>,
}

/// The bytes of line `line` that `range` covers.
fn line_mask(line: usize, range: &Range<usize>) -> u64 {
    let start = line * LINE_BYTES;
    let (low, high) = (range.start.saturating_sub(start), (range.end - start).min(LINE_BYTES));
    u64::MAX >> (LINE_BYTES - (high - low)) << low
}

fn lines_of(range: &Range<usize>) -> Range<usize> {
    if range.is_empty() { 0..0 } else { range.start / LINE_BYTES..range.end.div_ceil(LINE_BYTES) }
}

fn overlaps(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

fn word_at(bytes: &[u8], at: usize) -> u32 {
    u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]])
}

impl Line {
    fn check_plain(
        &self,
        (line, mask): (usize, u64),
        access: &Access,
        view: &View,
        roster: &Roster,
    ) -> Result<(), Race> {
        for earlier in self.plain.iter().filter(|earlier| earlier.bytes & mask != 0) {
            let at = line * LINE_BYTES + (earlier.bytes & mask).trailing_zeros() as usize;
            access.check(view, &earlier.access, at, roster)?;
        }
        Ok(())
    }
}

impl Region {
    pub(crate) fn new(bytes: Vec<u8>, placement: Placement, namer: Namer) -> Self {
        let lines = (0..bytes.len().div_ceil(LINE_BYTES)).map(|_| Line::default()).collect();
        Self { placement, namer, bytes, scanned: Vec::new(), lines }
    }

    pub(crate) fn word(&self, at: usize) -> u32 {
        word_at(&self.bytes, at)
    }

    /// Checks a payload access to `range` and remembers it.
    pub(crate) fn note_payload(
        &mut self,
        range: &Range<usize>,
        access: Access,
        view: &View,
        roster: &Roster,
    ) -> Result<(), Race> {
        for index in lines_of(range) {
            let (line, mask) = (&mut self.lines[index], line_mask(index, range));
            line.check_plain((index, mask), &access, view, roster)?;
            for flag in line.flags.iter().filter(|flag| overlaps(&(flag.at..flag.at + 4), range)) {
                flag.check_all(&access, view, roster)?;
            }
            // Whatever races with an access that this one supersedes also races with this one.
            line.plain.retain_mut(|earlier| {
                let own_read =
                    earlier.access.kind == Kind::Read && earlier.access.agent == access.agent;
                if access.kind == Kind::Write || own_read {
                    earlier.bytes &= !mask;
                }
                earlier.bytes != 0
            });
            if line.plain.capacity() == 0 {
                // Most lines only ever see a write and a read.
                line.plain.reserve_exact(2);
            }
            line.plain.push(Plain { bytes: mask, access });
        }
        Ok(())
    }

    /// Writes payload that has passed [`note_payload`](Self::note_payload).
    pub(crate) fn write(&mut self, at: usize, bytes: &[u8], by: Access, woken: &mut Vec<Sleeper>) {
        let range = at..at + bytes.len();
        self.bytes[range.clone()].copy_from_slice(bytes);
        for flag in self.lines[lines_of(&range)].iter_mut().flat_map(|line| &mut line.flags) {
            if overlaps(&(flag.at..flag.at + 4), &range) {
                flag.overwrite(word_at(&self.bytes, flag.at), by);
                woken.append(&mut flag.sleepers);
            }
        }
        self.note_change(&range, woken);
    }

    fn note_change(&mut self, range: &Range<usize>, woken: &mut Vec<Sleeper>) {
        for scanned in self.scanned.iter_mut().filter(|scanned| overlaps(&scanned.range, range)) {
            scanned.version += 1;
            woken.append(&mut scanned.sleepers);
        }
    }

    pub(crate) fn flag(&mut self, at: usize) -> &mut Flag {
        let line = &mut self.lines[at / LINE_BYTES];
        let index = line.flags.iter().position(|flag| flag.at == at).unwrap_or_else(|| {
            let mask = 0xF << (at % LINE_BYTES);
            let wrote =
                |plain: &&Plain| plain.bytes & mask != 0 && plain.access.kind == Kind::Write;
            let writer = line.plain.iter().rfind(wrote).map(|plain| plain.access);
            line.flags.reserve_exact(1);
            line.flags.push(Flag::new(at, word_at(&self.bytes, at), writer));
            line.flags.len() - 1
        });
        &mut line.flags[index]
    }

    /// Checks an atomic access to the flag at `at`.
    pub(crate) fn check_atomic(
        &mut self,
        at: usize,
        access: &Access,
        view: &View,
        roster: &Roster,
    ) -> Result<(), Race> {
        let line = at / LINE_BYTES;
        self.lines[line].check_plain((line, 0xF << (at % LINE_BYTES)), access, view, roster)?;
        let full_scope = match self.placement {
            Placement::Pinned => Scope::System,
            Placement::Device => Scope::Device,
        };
        self.flag(at).check_atomic(access, access.scope < full_scope, view, roster)
    }

    /// Makes a store that has passed [`check_atomic`](Self::check_atomic).
    pub(crate) fn store(
        &mut self,
        at: usize,
        value: u32,
        (by, message, view): (Access, Option<Rc<Message>>, &View),
        woken: &mut Vec<Sleeper>,
    ) {
        self.flag(at).push(value, by, message, view);
        if value != self.word(at) {
            self.bytes[at..at + 4].copy_from_slice(&value.to_le_bytes());
            woken.append(&mut self.flag(at).sleepers);
            self.note_change(&(at..at + 4), woken);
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
            self.scanned.push(Scanned { range, version: 0, sleepers: Vec::new() });
            self.scanned.len() - 1
        })
    }
}
