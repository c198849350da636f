//! The current agent's accesses, each put through the model. One that is illegal or races ends the
//! run, is not made, and yields `None`.

use std::ops::Range;
use std::rc::Rc;

use warpcall_world::{Order, Scope};

use crate::agent::{Home, Roster};
use crate::engine::Engine;
use crate::model::{Access, Kind, Message, Polled, Race, Region, Store, View, Word};
use crate::{Placement, Site, Touch};

/// An atomic access.
#[derive(Clone, Copy)]
pub(crate) struct Atomic {
    pub(crate) region: usize,
    pub(crate) word: Word,
    pub(crate) order: Order,
    pub(crate) scope: Scope,
    pub(crate) site: Site,
    /// Whether a store may take effect before an earlier one.
    pub(crate) may_be_late: bool,
}

/// What an access adds to the trace.
#[inline(always)]
fn event_of(region: usize, at: usize, length: usize) -> u64 {
    (region as u64) << 56 ^ (length as u64) << 32 ^ at as u64
}

/// The same for one that is only summed. It is not linear, so that two offsets' changes do not cancel.
#[inline(always)]
pub(crate) fn summand_of(region: usize, at: usize, length: usize) -> u64 {
    let low = at as u32;
    event_of(region, at, length).wrapping_add(u64::from(low) * u64::from(low))
}

impl Engine {
    pub(crate) fn name(&self, region: usize, at: usize) -> String {
        (self.regions[region].namer)(at)
    }

    #[inline(always)]
    pub(crate) fn trace_access(&mut self, region: usize, at: usize, length: usize) {
        self.trace(event_of(region, at, length));
    }

    /// Traces an access, and gives its range if that is legal.
    #[inline(always)]
    pub(crate) fn reach(
        &mut self,
        region: usize,
        shape @ (at, length, _): (usize, usize, usize),
        site: Site,
    ) -> Option<Range<usize>> {
        self.trace_access(region, at, length);
        self.legal_range(region, shape, site)
    }

    #[inline(always)]
    fn legal_range(
        &mut self,
        region: usize,
        (at, length, alignment): (usize, usize, usize),
        site: Site,
    ) -> Option<Range<usize>> {
        let (size, placement) = (self.regions[region].size, self.regions[region].placement);
        let fits = at <= size && length <= size - at;
        let is_aligned = at & (alignment - 1) == 0;
        if fits
            && is_aligned
            && (placement == Placement::Pinned || self.agent().view.reaches_device)
        {
            return Some(at..at + length);
        }
        self.report_illegal(region, (at, length), (fits, is_aligned), site);
        None
    }

    #[cold]
    fn report_illegal(
        &mut self,
        region: usize,
        (at, length): (usize, usize),
        (fits, is_aligned): (bool, bool),
        site: Site,
    ) {
        let size = self.regions[region].size;
        let problem = if self.regions[region].is_freed {
            format!("accesses {}, which has been freed", self.name(region, at))
        } else if !fits {
            format!("accesses {length} bytes at offset {at} of an allocation of {size}")
        } else if !is_aligned {
            format!("makes a misaligned atomic access to {}", self.name(region, at))
        } else {
            format!("accesses {}, which is device memory", self.name(region, at))
        };
        self.fault(&problem, Some(site));
    }

    /// Makes the current agent's `access` pass a `check`, unless a race ends the run.
    #[inline(always)]
    fn judge(
        &mut self,
        region: usize,
        access: Access,
        check: impl Fn(&mut Region, &View, &Roster) -> Result<(), Race>,
    ) -> Option<Access> {
        // A race that has been collected is passed over, so another may then show.
        while let Err(race) =
            check(&mut self.regions[region], &self.agents[self.current].view, &self.roster)
            && !self.tolerates_races
        {
            self.note_race(region, access, &race)?;
        }
        Some(access)
    }

    #[inline(always)]
    pub(crate) fn check_payload(
        &mut self,
        region: usize,
        range: &Range<usize>,
        kind: Kind,
        site: Site,
    ) -> Option<Access> {
        let access = self.agent().view.access(kind, Scope::System, site);
        self.judge(
            region,
            access,
            #[inline(always)]
            |it, view, roster| it.note_payload(range, access, view, roster),
        )?;
        self.check_flushed(region, range, access)
    }

    /// The caller traces it.
    #[inline(always)]
    pub(crate) fn read(
        &mut self,
        region: usize,
        at: usize,
        into: &mut [u8],
        site: Site,
    ) -> Option<()> {
        let range = self.legal_range(region, (at, into.len(), 1), site)?;
        self.check_payload(region, &range, Kind::Read, site)?;
        into.copy_from_slice(&self.regions[region].bytes[at..][..into.len()]);
        self.log_access((region, at), Touch::Read { bytes: into.len() }, site);
        Some(())
    }

    /// Returns whether it changed anything.
    #[inline(always)]
    pub(crate) fn write(
        &mut self,
        region: usize,
        at: usize,
        bytes: &[u8],
        site: Site,
    ) -> Option<bool> {
        let range = self.reach(region, (at, bytes.len(), 1), site)?;
        let changes = self.regions[region].bytes[at..][..bytes.len()] != *bytes;
        let mut as_twin = None;
        if !changes && self.regions[region].placement == Placement::Shared {
            as_twin = self.check_twin(region, &range, site);
        }
        let access =
            as_twin.unwrap_or_else(|| self.check_payload(region, &range, Kind::Write, site))?;
        self.note_write(region, range, access);
        self.regions[region].bytes.edit(at..at + bytes.len()).copy_from_slice(bytes);
        if self.regions[region].is_polled {
            self.regions[region].start_afresh(&(at..at + bytes.len()), &mut self.woken);
            self.wake_pollers();
        }
        self.log_access((region, at), Touch::Write { bytes: bytes.len() }, site);
        Some(changes)
    }

    /// The outer `None` is a write that has no twin.
    fn check_twin(
        &mut self,
        region: usize,
        range: &Range<usize>,
        site: Site,
    ) -> Option<Option<Access>> {
        let access = self.agent().view.access(Kind::Write, Scope::System, site);
        self.regions[region].has_twin(range, &access).then(|| {
            self.judge(region, access, |it, view, roster| it.note_twin(range, access, view, roster))
        })
    }

    pub(crate) fn check_freeing(&mut self, region: usize, site: Site) -> Option<Access> {
        let access = self.agent().view.access(Kind::Write, Scope::System, site);
        self.judge(region, access, |it, view, roster| it.check_freeing(access, view, roster))
    }

    #[inline(always)]
    fn check_atomic(&mut self, atomic: Atomic, kind: Kind) -> Option<Access> {
        let Atomic { region, word, scope, site, .. } = atomic;
        // Compilers widen an atomic on a byte to its whole word, which may overhang the allocation.
        let is_widened = word.bytes == 4 && self.agent().site.is_some();
        self.reach(region, (word.at, if is_widened { 1 } else { word.bytes }, word.bytes), site)?;
        let access = self.agent().view.access(kind, scope, site);
        self.judge(
            region,
            access,
            #[inline(always)]
            |it, view, roster| it.check_atomic(word, &access, view, roster),
        )?;
        self.check_flushed(region, &word.range(), access)?;
        // Making it again is quicker than copying it.
        Some(self.agent().view.access(kind, scope, site))
    }

    #[inline(always)]
    pub(crate) fn note_polled(&mut self, polled: Polled) {
        self.agents[self.current].watch.note(polled, &self.regions);
    }

    /// What the newest stores of other widths to these bytes carry, if there are such flags. PTX
    /// leaves mixed widths undefined. Here they act on the newest bytes, and synchronise.
    #[inline(always)]
    fn messages_of_other_widths(&mut self, atomic: Atomic) -> Vec<Option<Rc<Message>>> {
        let region = &mut self.regions[atomic.region];
        if !region.may_be_mixed(atomic.word) {
            return Vec::new();
        }
        region.overlapping(atomic.word).map(|flag| flag.message(0)).collect()
    }

    #[inline(always)]
    pub(crate) fn load(&mut self, atomic: Atomic, may_be_stale: bool) -> Option<u64> {
        let Atomic { region, word, order, site, .. } = atomic;
        let access = self.check_atomic(atomic, Kind::Load)?;
        let (newest, others) =
            (self.regions[region].value(word), self.messages_of_other_widths(atomic));
        let overhears = self.regions[region].orders_by_dependency;
        let (flag, view) = (self.regions[region].flag(word), &mut self.agents[self.current].view);
        let mut staleness = 0;
        if may_be_stale
            && others.is_empty()
            && flag.has_old_stores()
            && self.scheduler.tries_stale_load()
        {
            staleness = match flag.staleness_max(Kind::Load, view) {
                0 => 0,
                options => 1 + self.scheduler.choose(options),
            };
        }
        // A load observes a store only if it does not race with it.
        let races = self.tolerates_races && flag.rivals(staleness, &access, view, &self.roster) > 0;
        let (stored, message) =
            if races { (flag.glance(staleness), None) } else { flag.load(staleness, access) };
        others.iter().flatten().for_each(|other| view.hear(other, atomic, overhears));
        view.finish_reading(message, atomic, overhears);
        let value = if staleness == 0 { newest } else { stored };
        self.journal_look(atomic, access, value, staleness);
        self.log_access((region, word.at), Touch::Load { value, newest, order }, site);
        self.trace(value);
        Some(value)
    }

    /// Returns the value that the word held.
    pub(crate) fn store(&mut self, atomic: Atomic, value: u64) -> Option<u64> {
        let Atomic { region, word, order, site, .. } = atomic;
        let access = self.check_atomic(atomic, Kind::Store)?;
        let old = self.regions[region].value(word);
        self.log_access((region, word.at), Touch::Store { value, order }, site);
        let lateness = if atomic.may_be_late { self.draw_lateness(region, word, site) } else { 0 };
        self.commit(atomic, access, (value, lateness), None);
        Some(old)
    }

    /// How many of a word's newest stores overtake the one that is being made.
    pub(crate) fn draw_lateness(&mut self, region: usize, word: Word, site: Site) -> usize {
        let (memory, view) = (&mut self.regions[region], &self.agents[self.current].view);
        if memory.flag(word).passable(view, &self.roster).next().is_none()
            || memory.is_mixed(word)
            || !self.scheduler.tries_stale_load()
        {
            return 0;
        }
        let (most, kept) =
            (memory.flag(word).passable(view, &self.roster).count(), memory.value(word));
        self.note_at(site, || {
            format!("is not ordered after the store of {kept}, which takes effect last")
        });
        1 + self.scheduler.choose(most)
    }

    /// Returns the old value.
    #[inline(always)]
    pub(crate) fn update(
        &mut self,
        atomic: Atomic,
        change: impl FnOnce(u64) -> u64,
    ) -> Option<u64> {
        self.update_from(atomic, 0, change)
    }

    /// The same for one that reads the store which lies `staleness` before the newest.
    #[inline(always)]
    pub(crate) fn update_from(
        &mut self,
        atomic: Atomic,
        staleness: usize,
        change: impl FnOnce(u64) -> u64,
    ) -> Option<u64> {
        let Atomic { region, word, order, site, .. } = atomic;
        let access = self.check_atomic(atomic, Kind::Update)?;
        let old = self.regions[region].stale_value(word, staleness);
        let new = change(old);
        let mut inherited = self.regions[region].flag(word).message(staleness);
        if self.regions[region].may_be_mixed(word) {
            inherited = self.messages_of_other_widths(atomic).into_iter().fold(inherited, merge);
        }
        let overhears = self.regions[region].orders_by_dependency;
        self.agent().view.finish_reading(inherited.as_ref(), atomic, overhears);
        self.journal_look(atomic, access, old, staleness);
        self.commit(atomic, access, (new, 0), inherited);
        self.log_access((region, word.at), Touch::Update { old, new, order }, site);
        Some(old)
    }

    /// An update continues the release sequence that it read from, which is `inherited`.
    #[inline(always)]
    fn commit(
        &mut self,
        atomic: Atomic,
        access: Access,
        (value, lateness): (u64, usize),
        inherited: Option<Rc<Message>>,
    ) {
        let Atomic { region, word, order, .. } = atomic;
        self.journal_signal(atomic, access, (value, lateness));
        let view = &mut self.agents[self.current].view;
        if view.is_stream {
            self.roster.passages.add(view, region, word.at);
        }
        let own = view.store_message((region, word.at), order.releases().then_some(access.scope));
        let mut message = merge(own, inherited);
        if let Some(merged) = message.as_mut().and_then(Rc::get_mut) {
            merged.forget_ended_blocks(&self.gpu.ended_blocks);
        }
        self.add_store((region, word), value, (access, message), lateness);
    }

    #[inline(always)]
    pub(crate) fn add_store(
        &mut self,
        (region, word): (usize, Word),
        value: u64,
        (access, message): (Access, Option<Rc<Message>>),
        lateness: usize,
    ) {
        self.note_write(region, word.range(), access);
        let store =
            Store::new(value, access, message, self.rivals((region, word), lateness, &access));
        let view = &self.agents[self.current].view;
        self.regions[region].store(word, (store, lateness), view, &mut self.woken);
        self.wake_pollers();
        self.trace(value);
    }
}

impl View {
    /// Takes the message of a store that a load or an update has read.
    fn hear(&mut self, message: &Rc<Message>, by: Atomic, overhears: bool) {
        let acquire = by.order.acquires().then_some(self.effective(by.scope));
        self.receive(message, (by.region, by.word.at), acquire);
        if overhears && self.home != Home::Host {
            let overheard = self.overheard_mut();
            *overheard = merge(overheard.take(), Some(message.clone()));
        }
    }

    /// The same for the last one, if it has any.
    #[inline(always)]
    fn finish_reading(&mut self, message: Option<&Rc<Message>>, by: Atomic, overhears: bool) {
        if let Some(message) = message {
            self.hear(message, by, overhears);
        }
        if by.order.acquires() {
            self.acquire_flag((by.region, by.word.at), self.effective(by.scope));
        }
    }
}

#[inline]
pub(crate) fn merge(
    first: Option<Rc<Message>>,
    second: Option<Rc<Message>>,
) -> Option<Rc<Message>> {
    match (first, second) {
        (Some(mut first), Some(second)) if !Rc::ptr_eq(&first, &second) => {
            Rc::make_mut(&mut first).absorb(&second);
            Some(first)
        }
        (first, second) => first.or(second),
    }
}
