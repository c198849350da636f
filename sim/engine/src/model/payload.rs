//! Checking and remembering the payload accesses to an allocation.

use std::ops::Range;
use std::rc::Rc;

use warpcall_world::Scope;

use super::line::Span;
use super::lines::spans_of;
use super::{Access, Kind, Race, Region, View, WarpReads, Word};
use crate::Site;
use crate::agent::Roster;

/// Reads are logged once there have been this many since a write. Before that another may well follow.
const QUIET_READS: u8 = 8;

impl Region {
    /// Whether these are up to 32 of its bytes, aligned to their number.
    #[inline(always)]
    pub(crate) fn has_small(&self, Word { at, bytes }: Word) -> bool {
        bytes.is_power_of_two()
            && bytes <= 32
            && at & (bytes - 1) == 0
            && at < self.size
            && at + bytes <= self.size
    }

    /// Remembers a [small](Self::has_small) read, if nobody has written here and the log
    /// has room at hand. Returns whether it did.
    #[inline(always)]
    pub(crate) fn note_next_read(&mut self, word: Word, site: Site, view: &View) -> bool {
        self.is_pristine() && self.log.extend(word, site, view)
    }

    /// Whether the same holds for a series of them.
    #[inline]
    pub(crate) fn takes_series(&self) -> bool {
        self.is_pristine() && self.log.takes_series()
    }

    #[inline]
    pub(crate) fn note_series(&mut self, reads: &Rc<WarpReads>, lane: u32, view: &View) {
        self.log.add_series(reads, lane, view);
    }

    /// Remembers a small read that plainly races with nothing. Returns whether it did, and otherwise
    /// leaves that to [`note_payload`](Self::note_payload).
    #[inline(always)]
    pub(crate) fn note_small_read(&mut self, word: Word, site: Site, view: &View) -> bool {
        if !self.is_pristine() {
            let span = Span::of(word);
            let line = self.lines.get(span.line);
            if !line.admits(span, Kind::Read, view) {
                return false;
            }
            if self.unlogged_reads > 0 {
                self.unlogged_reads -= 1;
                line.add(
                    span,
                    view.access(Kind::Read, Scope::System, site),
                    &mut self.read_allowance,
                );
                return true;
            }
        }
        self.log.add(word, site, view)
    }

    /// The same for a write.
    #[inline(always)]
    pub(crate) fn note_small_write(&mut self, word: Word, site: Site, view: &View) -> bool {
        self.catch_up(Kind::Write);
        let span = Span::of(word);
        let line = self.lines.get(span.line);
        let is_admitted = line.admits(span, Kind::Write, view);
        if is_admitted {
            line.add(span, view.access(Kind::Write, Scope::System, site), &mut self.read_allowance);
        }
        is_admitted
    }

    /// Brings the lines up to date for an access of this kind.
    #[inline(always)]
    pub(super) fn catch_up(&mut self, kind: Kind) {
        if !self.log.is_empty() {
            self.empty_log();
        }
        if kind.modifies() {
            self.unlogged_reads = QUIET_READS;
            self.is_written |= kind == Kind::Write;
        }
    }

    #[inline(never)]
    fn empty_log(&mut self) {
        self.log.drain(|word, read| {
            let span = Span::of(word);
            self.lines.get(span.line).add(span, read, &mut self.read_allowance)
        });
    }

    /// Checks a payload access to `range` and remembers it.
    #[inline(always)]
    pub(crate) fn note_payload(
        &mut self,
        range: &Range<usize>,
        access: Access,
        view: &View,
        roster: &Roster,
    ) -> Result<(), Race> {
        self.catch_up(access.kind);
        match Span::whole(range) {
            Some(span) => self.note_span(span, access, view, roster),
            None => self.note_spans(range, access, view, roster),
        }
    }

    #[inline(never)]
    fn note_spans(
        &mut self,
        range: &Range<usize>,
        access: Access,
        view: &View,
        roster: &Roster,
    ) -> Result<(), Race> {
        spans_of(range).try_for_each(|span| self.note_span(span, access, view, roster))
    }

    #[inline(always)]
    fn note_span(
        &mut self,
        span: Span,
        access: Access,
        view: &View,
        roster: &Roster,
    ) -> Result<(), Race> {
        let line = self.lines.get(span.line);
        line.check_plain(span, &access, view, roster)?;
        if !line.flags.is_empty() {
            line.check_flags(span, &access, view, roster)?;
        }
        line.add(span, access, &mut self.read_allowance);
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn is_pristine(&self) -> bool {
        !(self.is_written | self.is_polled)
    }

    /// The last writes and stores to the bytes of a [small](Self::has_small) access.
    pub(crate) fn last_writes(&mut self, word: Word) -> impl Iterator<Item = Access> {
        let span = Span::of(word);
        self.lines.get(span.line).last_writes(span)
    }

    /// Whether another lane of its warp has written `range` with the same instruction.
    pub(crate) fn has_twin(&mut self, range: &Range<usize>, write: &Access) -> bool {
        Span::whole(range).is_some_and(|span| self.lines.get(span.line).has_twin(span, write))
    }

    /// Checks and remembers a write that has a twin, and changes nothing. The two count as one write,
    /// which cooperative groups rely on.
    pub(crate) fn note_twin(
        &mut self,
        range: &Range<usize>,
        write: Access,
        view: &View,
        roster: &Roster,
    ) -> Result<(), Race> {
        self.catch_up(write.kind);
        spans_of(range)
            .try_for_each(|span| self.lines.get(span.line).add_twin(span, write, view, roster))
    }

    /// Checks what amounts to a write of every byte, after which there are no more accesses.
    pub(crate) fn check_freeing(
        &mut self,
        write: Access,
        view: &View,
        roster: &Roster,
    ) -> Result<(), Race> {
        if !self.log.is_known_to(view) {
            self.catch_up(write.kind);
        }
        for (index, line) in self.lines.numbered() {
            let span = Span::new(index, &(0..self.size));
            line.check_plain(span, &write, view, roster)?;
            line.check_flags(span, &write, view, roster)?;
        }
        Ok(())
    }
}
