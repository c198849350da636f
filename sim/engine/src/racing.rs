//! Accesses to a word that act out a race: they see old values, and lose updates. Unless races are
//! [tolerated](crate::Simulation::tolerating_races), the race is reported instead, so they do just
//! what payload accesses and updates do.

use crate::accesses::Atomic;
use crate::engine::Engine;
use crate::model::{Access, Kind, Polled, Word};
use crate::scheduler::Scheduler;
use crate::{AtomicAccess, Core, SimMemory, Site, Touch};

/// The width of a weak word.
const BYTES: usize = 8;

impl Scheduler {
    /// By how many stores an access lags, if it can by up to `most`.
    fn lag(&mut self, most: usize) -> usize {
        if most > 0 && self.tries_stale_load() { 1 + self.choose(most) } else { 0 }
    }
}

impl Engine {
    /// How many stores in a row `access` races with, from `age` before the newest backwards.
    #[inline(always)]
    pub(crate) fn rivals(&mut self, place: (usize, Word), age: usize, access: &Access) -> usize {
        if !self.tolerates_races {
            return 0;
        }
        let view = &self.agents[self.current].view;
        self.regions[place.0].flag(place.1).rivals(age, access, view, &self.roster)
    }

    fn check_weak(&mut self, place: (usize, Word), kind: Kind, site: Site) -> Option<Access> {
        let (region, word) = place;
        let range = self.reach(region, (word.at, word.bytes, word.bytes), site)?;
        // A new flag starts from the last write, which must not be this one.
        self.regions[region].flag(word);
        self.check_payload(region, &range, kind, site)
    }

    fn may_lag(&mut self, region: usize, word: Word) -> bool {
        self.tolerates_races && !self.regions[region].is_mixed(word)
    }
}

impl Core<'_> {
    /// A weak read of 8 aligned bytes. It observes nothing, so a later one may see an older value
    /// again. The turn must end after it.
    pub fn read_word(&mut self, memory: SimMemory, at: usize, site: Site) -> Option<u64> {
        self.show_payload((memory, at, BYTES), None);
        let (engine, region, word) = (&mut *self.engine, memory.region, Word { at, bytes: BYTES });
        engine.check_weak((region, word), Kind::Read, site)?;
        let mut staleness = 0;
        if engine.may_lag(region, word) {
            let view = &engine.agents[engine.current].view;
            let most = engine.regions[region].flag(word).staleness_max(Kind::Read, view);
            staleness = engine.scheduler.lag(most);
        }
        let value = engine.regions[region].stale_value(word, staleness);
        engine.log_access((region, at), Touch::Read { bytes: BYTES }, site);
        engine.trace(value);
        engine.note_look(site, Some(Polled::Flag { region, word, value }));
        Some(value)
    }

    /// A weak write that leaves the older values to be read. The turn must end after it.
    pub fn write_word(&mut self, memory: SimMemory, at: usize, to: u64, site: Site) -> Option<()> {
        self.show_payload((memory, at, BYTES), Some(&to.to_le_bytes()));
        let (engine, region, word) = (&mut *self.engine, memory.region, Word { at, bytes: BYTES });
        let access = engine.check_weak((region, word), Kind::Write, site)?;
        if engine.regions[region].value(word) != to {
            engine.note_effect();
        }
        engine.log_access((region, at), Touch::Write { bytes: BYTES }, site);
        let lateness =
            if engine.tolerates_races { engine.draw_lateness(region, word, site) } else { 0 };
        engine.add_store((region, word), to, (access, None), lateness);
        Some(())
    }

    /// An [`update`](Self::update) that is not atomic with the stores that it races with. Returns the
    /// value that it read.
    pub fn update_with(
        &mut self,
        access: AtomicAccess,
        change: impl FnOnce(u64) -> u64,
    ) -> Option<u64> {
        let (engine, atomic) = (&mut *self.engine, Atomic::from(access));
        let Atomic { region, word, scope, site, .. } = atomic;
        engine.reach(region, (word.at, word.bytes, word.bytes), site)?;
        let mut staleness = 0;
        if engine.may_lag(region, word) {
            let update = engine.agent().view.access(Kind::Update, scope, site);
            let most = engine.rivals((region, word), 0, &update);
            staleness = engine.scheduler.lag(most);
        }
        let old = engine.regions[region].stale_value(word, staleness);
        let new = change(old);
        if staleness == 0 {
            return self.update(access, old, new).map(|()| old);
        }
        self.show_atomic(access, Some(new));
        self.engine.note_effect();
        self.engine.update_from(atomic, staleness, |_| new)
    }
}
