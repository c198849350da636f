//! A processor's payload accesses. Nearly all are of a few aligned bytes, are legal and race with
//! nothing, and those take a short way to the same result.

use std::rc::Rc;

use warpcall_world::Scope;

use crate::accesses::summand_of;
use crate::engine::Engine;
use crate::model::{Kind, Region, View, Word};
use crate::{Core, Placement, SimMemory, Site, WarpReads};

impl Core<'_> {
    /// Copies payload out.
    #[inline(always)]
    pub fn read(
        &mut self,
        memory: SimMemory,
        at: usize,
        into: &mut [u8],
        site: Site,
    ) -> Option<()> {
        let word = Word { at, bytes: into.len() };
        if self.is_quiet
            && let Some(bytes) = self.engine.try_small_read(
                (memory.region, word),
                #[inline(always)]
                |it, view| it.note_small_read(word, site, view),
            )
        {
            into.copy_from_slice(bytes);
            return Some(());
        }
        self.read_any(memory, at, into, site)
    }

    /// The same for a little-endian number of up to 8 bytes, and quicker.
    #[inline(always)]
    pub fn read_number<const BYTES: usize>(
        &mut self,
        memory: SimMemory,
        at: usize,
        site: Site,
    ) -> Option<u64> {
        let word = Word { at, bytes: BYTES };
        if self.is_quiet
            && let Some(bytes) = self.engine.try_small_read(
                (memory.region, word),
                #[inline(always)]
                |it, view| it.note_next_read(word, site, view),
            )
        {
            return Some(number_of::<BYTES>(bytes));
        }
        self.read_any_number::<BYTES>(memory, at, site)
    }

    /// Makes a lane's reads of each series, if it is plain that none races. Returns whether it did,
    /// and otherwise nothing has happened.
    #[inline]
    pub fn try_read_series(&mut self, all: &[Rc<WarpReads>], lane: u32) -> bool {
        let Engine { regions, agents, current, trace_hash, .. } = &mut *self.engine;
        let view = &agents[*current].view;
        let is_taken = |series: &Rc<WarpReads>| regions[series.memory().region].takes_series();
        if !(self.is_quiet && view.reaches_device && all.iter().all(is_taken)) {
            return false;
        }
        for series in all {
            regions[series.memory().region].note_series(series, lane, view);
            *trace_hash = trace_hash.wrapping_add(series.events_of(lane));
        }
        true
    }

    #[inline(never)]
    fn read_any_number<const BYTES: usize>(
        &mut self,
        memory: SimMemory,
        at: usize,
        site: Site,
    ) -> Option<u64> {
        let mut bytes = [0; BYTES];
        self.read(memory, at, &mut bytes, site)?;
        Some(number_of::<BYTES>(&bytes))
    }

    #[inline(never)]
    fn read_any(
        &mut self,
        memory: SimMemory,
        at: usize,
        into: &mut [u8],
        site: Site,
    ) -> Option<()> {
        self.show_payload((memory, at, into.len()), None);
        self.engine.trace_processor_read(memory.region, at, into.len());
        self.engine.read(memory.region, at, into, site)
    }

    /// Copies payload in.
    #[inline(always)]
    pub fn write(&mut self, memory: SimMemory, at: usize, bytes: &[u8], site: Site) -> Option<()> {
        let small = if self.is_quiet {
            self.engine.try_small_write(memory.region, at, bytes, site)
        } else {
            None
        };
        if small.or_else(|| self.write_any(memory, at, bytes, site))? {
            self.engine.note_effect();
        }
        Some(())
    }

    /// Returns whether it changed anything.
    #[inline(never)]
    fn write_any(
        &mut self,
        memory: SimMemory,
        at: usize,
        bytes: &[u8],
        site: Site,
    ) -> Option<bool> {
        self.show_payload((memory, at, bytes.len()), Some(bytes));
        self.engine.write(memory.region, at, bytes, site)
    }
}

impl Engine {
    /// Whether nobody asks to be told of a payload access, and no remote write needs a thought.
    #[inline(always)]
    pub(crate) fn is_quiet(&self) -> bool {
        !self.is_watched() && !self.streams.has_remote_writes()
    }

    #[inline(always)]
    pub(crate) fn is_watched(&self) -> bool {
        self.observer.is_some() || self.log.is_some()
    }

    /// These are only summed, so that a whole [series](WarpReads) is one addition. The next event mixes them in.
    #[inline(always)]
    fn trace_processor_read(&mut self, region: usize, at: usize, length: usize) {
        self.trace_hash = self.trace_hash.wrapping_add(summand_of(region, at, length));
    }

    /// Does as [`read`](Self::read) in a [quiet](Self::is_quiet) run for a lane's usual read, provided
    /// that `note` takes it. Otherwise nothing has happened.
    #[inline(always)]
    fn try_small_read(
        &mut self,
        (region, word): (usize, Word),
        note: impl FnOnce(&mut Region, &View) -> bool,
    ) -> Option<&[u8]> {
        let (memory, view) = (&mut self.regions[region], &self.agents[self.current].view);
        if !(view.reaches_device && memory.has_small(word) && note(memory, view)) {
            return None;
        }
        self.trace_processor_read(region, word.at, word.bytes);
        Some(&self.regions[region].bytes[word.at..][..word.bytes])
    }

    /// The same for [`write`](Self::write), whose result it gives.
    #[inline(always)]
    fn try_small_write(
        &mut self,
        region: usize,
        at: usize,
        bytes: &[u8],
        site: Site,
    ) -> Option<bool> {
        let (memory, view) = (&mut self.regions[region], &self.agents[self.current].view);
        let word = Word { at, bytes: bytes.len() };
        if !view.reaches_device || memory.is_polled || !memory.has_small(word) {
            return None;
        }
        let changes = memory.bytes[word.range()] != *bytes;
        if !changes
            && memory.placement == Placement::Shared
            && memory.has_twin(&word.range(), &view.access(Kind::Write, Scope::System, site))
        {
            return None;
        }
        memory.note_small_write(word, site, view).then_some(())?;
        memory.bytes.edit(word.range()).copy_from_slice(bytes);
        self.trace_access(region, at, word.bytes);
        Some(changes)
    }
}

#[inline(always)]
fn number_of<const BYTES: usize>(bytes: &[u8]) -> u64 {
    match bytes[..BYTES] {
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        ref other => other.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)),
    }
}
