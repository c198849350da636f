//! The simulated [`Memory`]: each call goes through the model, and is followed by a switch point.

use std::ops::Range;
use std::panic::Location;
use std::rc::Rc;

use warpcall_world::{Memory, Order, Scope, Update};

use crate::agent::{Home, Site, Sleeper};
use crate::engine::{Engine, switch, with_engine};
use crate::model::{Access, Cause, Kind, Passage, Polled, Race, Region};
use crate::{FindingKind, Placement, Touch};

/// An allocation in the current simulation. It is a handle: copies name the same bytes.
///
/// An access that is out of bounds or misaligned is a fault, and a racing one a race. Either ends
/// the run.
#[derive(Clone, Copy, Debug)]
pub struct SimMemory {
    region: usize,
    size: usize,
}

impl SimMemory {
    /// An allocation that starts out as `bytes`. `describe` names what lies at an offset.
    pub fn new(
        bytes: Vec<u8>,
        placement: Placement,
        describe: impl Fn(usize) -> String + 'static,
    ) -> Self {
        with_engine(|engine| {
            let memory = Self { region: engine.regions.len(), size: bytes.len() };
            engine.regions.push(Region::new(bytes, placement, Box::new(describe)));
            memory
        })
    }

    /// `size` zeroed bytes, which reports call `name`.
    pub fn zeroed(name: &'static str, size: usize, placement: Placement) -> Self {
        Self::new(vec![0; size], placement, move |at| format!("byte {at} of {name}"))
    }

    /// Copies out the newest bytes, unseen by the model. It is for checkers.
    ///
    /// # Panics
    ///
    /// If the range is out of bounds.
    pub fn peek(&self, at: usize, into: &mut [u8]) {
        with_engine(|engine| {
            into.copy_from_slice(&engine.regions[self.region].bytes[at..][..into.len()])
        });
    }

    /// Runs `access` unless it is illegal, then switches.
    fn enter<R: Default>(
        &self,
        (at, length, alignment): (usize, usize, usize),
        site: Site,
        access: impl FnOnce(&mut Engine, Range<usize>) -> Option<R>,
    ) -> R {
        let result = with_engine(|engine| {
            engine.trace((self.region as u64) << 56 ^ (length as u64) << 32 ^ at as u64);
            let is_host = engine.agent().view.home == Home::Host;
            let problem = if at.checked_add(length).is_none_or(|end| end > self.size) {
                format!("accesses {length} bytes at offset {at} of an allocation of {}", self.size)
            } else if !at.is_multiple_of(alignment) {
                format!("makes a misaligned atomic access to {}", engine.name(self.region, at))
            } else if is_host && engine.regions[self.region].placement == Placement::Device {
                format!("accesses {}, which is device memory", engine.name(self.region, at))
            } else {
                return access(engine, at..at + length);
            };
            engine.fault(&problem, Some(site));
            None
        });
        switch();
        result.unwrap_or_default()
    }
}

impl Engine {
    pub(crate) fn name(&self, region: usize, at: usize) -> String {
        (self.regions[region].namer)(at)
    }

    /// Passes `access` on if the check found no race.
    fn judge(&mut self, region: usize, access: Access, check: Result<(), Race>) -> Option<Access> {
        let (Err(race), false) = (check, self.tolerates_races) else { return Some(access) };
        let mut message = format!(
            "race on {}: {}\n{}\n{}",
            self.name(region, race.at),
            race.explanation(),
            race.earlier.describe(&self.roster),
            access.describe(&self.roster),
        );
        let mut parties = vec![race.earlier.agent, access.agent];
        if let Cause::NoBarrier(Passage { stream, region, at }) = race.cause {
            let (party, word) = (self.roster.party(stream), self.name(region, at));
            message += &format!("\nbetween the two, {party} stores to {word} with no barrier");
            parties.extend((!parties.contains(&stream)).then_some(stream));
        }
        self.log_access((region, race.at), Touch::Race, access.site);
        self.report(FindingKind::Race, message, &parties);
        None
    }

    fn check_payload(
        &mut self,
        region: usize,
        range: &Range<usize>,
        kind: Kind,
        site: Site,
    ) -> Option<Access> {
        let view = &self.agents[self.current].view;
        let access = view.access(kind, Scope::System, site);
        let check = self.regions[region].note_payload(range, access, view, &self.roster);
        let access = self.judge(region, access, check)?;
        self.check_flushed(region, range, access)
    }

    fn check_atomic(
        &mut self,
        region: usize,
        at: usize,
        kind: Kind,
        scope: Scope,
        site: Site,
    ) -> Option<Access> {
        let view = &self.agents[self.current].view;
        let access = view.access(kind, scope, site);
        let check = self.regions[region].check_atomic(at, &access, view, &self.roster);
        let access = self.judge(region, access, check)?;
        self.check_flushed(region, &(at..at + 4), access)
    }

    fn note_polled(&mut self, polled: Polled) {
        self.agents[self.current].watch.note(polled, &self.regions);
    }

    fn wake_all(&mut self, sleepers: Vec<Sleeper>) {
        for sleeper in sleepers {
            if self.wake(sleeper) {
                self.idle_nudges = 0;
            }
        }
    }

    fn load(&mut self, region: usize, at: usize, access: Access, order: Order) -> u32 {
        let (flag, view) = (self.regions[region].flag(at), &mut self.agents[self.current].view);
        let mut staleness = 0;
        if flag.has_old_stores() && self.scheduler.tries_stale_load() {
            staleness = match flag.staleness_max(view) {
                0 => 0,
                options => 1 + self.scheduler.choose(options),
            };
        }
        let (value, message) = flag.load(staleness, access);
        if let Some(message) = message {
            view.receive(message, order.acquires().then_some(access.scope));
        }
        self.note_polled(Polled::Flag { region, at, value });
        let newest = self.regions[region].word(at);
        self.log_access((region, at), Touch::Load { value, newest, order }, access.site);
        self.trace(value.into());
        value
    }

    fn store(&mut self, region: usize, at: usize, value: u32, access: Access, order: Order) {
        self.note_write(region, at..at + 4, access);
        let view = &mut self.agents[self.current].view;
        if view.is_stream {
            self.roster.passages.add(view, region, at);
        }
        let inherited = match access.kind {
            Kind::Update => self.regions[region].flag(at).newest_message(),
            _ => None,
        };
        if let Some(inherited) = &inherited {
            view.receive(inherited, order.acquires().then_some(access.scope));
        }
        // An update continues the release sequence that it read from.
        let message = match (
            view.store_message((region, at), order.releases().then_some(access.scope)),
            inherited,
        ) {
            (Some(mut own), Some(inherited)) => {
                let merged = Rc::make_mut(&mut own);
                merged.absorb(&inherited);
                merged.forget_ended_blocks(&self.gpu.ended_blocks);
                Some(own)
            }
            (own, inherited) => own.or(inherited),
        };
        let mut woken = Vec::new();
        self.regions[region].store(at, value, (access, message, view), &mut woken);
        self.wake_all(woken);
        self.trace(value.into());
    }
}

impl Memory for SimMemory {
    fn size(&self) -> usize {
        self.size
    }

    fn load(&self, at: usize, order: Order, scope: Scope) -> u32 {
        let site = Location::caller();
        self.enter((at, 4, 4), site, |engine, _| {
            let access = engine.check_atomic(self.region, at, Kind::Load, scope, site)?;
            Some(engine.load(self.region, at, access, order))
        })
    }

    fn store(&self, at: usize, value: u32, order: Order, scope: Scope) {
        let site = Location::caller();
        self.enter((at, 4, 4), site, |engine, _| {
            let access = engine.check_atomic(self.region, at, Kind::Store, scope, site)?;
            engine.store(self.region, at, value, access, order);
            engine.log_access((self.region, at), Touch::Store { value, order }, site);
            Some(())
        });
    }

    fn update(&self, at: usize, update: Update, order: Order, scope: Scope) -> u32 {
        let site = Location::caller();
        self.enter((at, 4, 4), site, |engine, _| {
            let access = engine.check_atomic(self.region, at, Kind::Update, scope, site)?;
            let old = engine.regions[self.region].word(at);
            let new = update.apply(old);
            engine.store(self.region, at, new, access, order);
            engine.log_access((self.region, at), Touch::Update { old, new, order }, site);
            engine.note_polled(Polled::Flag { region: self.region, at, value: old });
            Some(old)
        })
    }

    fn fence(&self, order: Order, scope: Scope) {
        with_engine(|engine| {
            let view = &mut engine.agent().view;
            if order.acquires() {
                view.acquire_fence(scope);
            }
            if order.releases() {
                view.release_fence(scope);
            }
        });
        switch();
    }

    fn read(&self, at: usize, into: &mut [u8]) {
        let site = Location::caller();
        self.enter((at, into.len(), 1), site, |engine, range| {
            engine.check_payload(self.region, &range, Kind::Read, site)?;
            into.copy_from_slice(&engine.regions[self.region].bytes[range]);
            engine.log_access((self.region, at), Touch::Read { bytes: into.len() }, site);
            Some(())
        });
    }

    fn write(&self, at: usize, bytes: &[u8]) {
        let site = Location::caller();
        self.enter((at, bytes.len(), 1), site, |engine, range| {
            let access = engine.check_payload(self.region, &range, Kind::Write, site)?;
            engine.note_write(self.region, range, access);
            let mut woken = Vec::new();
            engine.regions[self.region].write(at, bytes, access, &mut woken);
            engine.wake_all(woken);
            engine.log_access((self.region, at), Touch::Write { bytes: bytes.len() }, site);
            Some(())
        });
    }

    /// One step, however long the range. It sees the newest values and orders nothing, so it is
    /// the load which follows that can be stale, or race.
    fn scan(&self, at: usize, known: &[u32], changed: &mut Vec<usize>) {
        self.enter((at, 4 * known.len(), 4), Location::caller(), |engine, _| {
            let region = &mut engine.regions[self.region];
            let index = region.scan(at, known, changed);
            let version = region.scanned[index].version;
            engine.note_polled(Polled::Scan { region: self.region, index, version });
            Some(())
        });
    }
}
