//! Noticing that a processor spins, and deciding what that comes to.
//!
//! A processor that sees the same value at the same instruction again, and has changed nothing in
//! between, *dozes* until a word that it polled changes. That is only a guess: its loop may count, or
//! watch a clock. So when nobody else can move, the dozers run again, for twice as many turns in each
//! *round*, while time passes ever faster. They hang only if each one's outlook proves it.

use std::collections::{BTreeSet, VecDeque};

use warpcall_world::LaneMask;

use crate::agent::{Sleeper, Slot, Wait};
use crate::driver::Body;
use crate::engine::Engine;
use crate::model::{Polled, Watch};
use crate::{Core, Outlook, Processor, Site};

/// A loop with more looks in a turn than this is never taken for a spin.
const LOOKS_PER_TURN_MAX: u32 = 1 << 14;
/// One change wakes this many dozers at once. Only one of a thousand can have a lock, and waking all
/// for each release would take a million steps.
const HERD_MAX: usize = 64;
/// The round in which more blocks are started, and from which a hang can be proved.
const SUSPICIOUS_ROUND: u32 = 2;
/// The round from which dozers no longer keep time from leaping to the next timer.
const RESTING_ROUND: u32 = 9;
/// A processor that synchronises with nobody is examined after this many turns, and each double.
const LONELY_TURNS_MIN: u32 = 8;
/// A prime, so that a 32-bit clock is never leapt over by whole turns.
const LEAP_GROWTH: u64 = 7;
const LEAP_ROUNDS_MAX: u32 = 10;

/// A look at a word, or at the clock.
type Look = (Site, Option<Polled>);

#[derive(Default)]
pub(crate) struct Spin {
    /// The look that would complete a turn. It is moved ever more rarely, as in Brent's search for
    /// a cycle, so it comes to rest in a loop of any length.
    anchor: Option<Look>,
    looks: u32,
    looks_max: u32,
    /// How many more turns it takes before it dozes.
    turns_left: u32,
    /// How many of its turns have run out.
    preemptions: u32,
    clock_reads: u32,
    /// The least that the clock can say next.
    clock_min: u64,
}

#[derive(Default)]
pub(crate) struct Dozing {
    /// Some may have been woken since.
    dozers: Vec<Sleeper>,
    /// Those whose word has changed, and who were spared the rush.
    overdue: VecDeque<Sleeper>,
    pub(crate) round: u32,
    /// Whether any processor has looked at a word since the blocks were last widened.
    pub(crate) has_looked: bool,
}

impl Engine {
    /// The current processor has changed something that others can see.
    #[inline]
    pub(crate) fn note_effect(&mut self) {
        let agent = self.agent();
        if agent.spin.as_mut().is_some_and(|spin| spin.anchor.take().is_some()) {
            agent.watch.clear();
        }
        self.dozing.round = 0;
    }

    pub(crate) fn note_look(&mut self, site: Site, polled: Option<Polled>) {
        if let Some(polled) = polled {
            self.dozing.has_looked = true;
            self.note_polled(polled);
        }
        let agent = self.agent();
        let spin = agent.spin.get_or_insert_default();
        spin.looks += 1;
        if spin.anchor == Some((site, polled)) {
            (spin.looks_max, spin.looks) = ((2 * spin.looks).min(LOOKS_PER_TURN_MAX), 0);
            match spin.turns_left.checked_sub(1) {
                Some(left) => {
                    spin.turns_left = left;
                    agent.watch.clear();
                }
                None => self.doze(),
            }
        } else if spin.anchor.is_none() || spin.looks > spin.looks_max {
            let looks_max = spin.anchor.map_or(0, |_| 2 * spin.looks).min(LOOKS_PER_TURN_MAX);
            (spin.anchor, spin.looks, spin.looks_max) = (Some((site, polled)), 0, looks_max);
            spin.turns_left = 0;
            agent.watch.clear();
        }
    }

    /// The current processor's turn has run out. It dozes if it is in a loop that does nothing, as a
    /// spin on a word that is not volatile often comes to.
    pub(crate) fn note_preemption(&mut self, processor: &dyn Processor) {
        let spin = self.agent().spin.get_or_insert_default();
        spin.preemptions = spin.preemptions.saturating_add(1);
        if spin.preemptions >= LONELY_TURNS_MIN
            && spin.preemptions.is_power_of_two()
            && processor.outlook(&Core::new(self)) != Outlook::Open
        {
            let agent = self.agent();
            agent.watch = Watch::default();
            // It is examined again after its next turn.
            agent.spin.get_or_insert_default().preemptions -= 1;
            self.doze();
        }
    }

    fn doze(&mut self) {
        // One instruction can look at several words.
        if self.agent().wait.is_none()
            && let Some(sleeper) = self.sleep_on_watch(Wait::Doze)
        {
            self.agents.enlist(sleeper, &mut self.dozing.dozers);
        }
    }

    /// Wakes those who polled a word that has changed.
    #[inline]
    pub(crate) fn wake_pollers(&mut self, sleepers: Vec<Sleeper>) {
        let mut herd = 0;
        for sleeper in sleepers {
            let Some(wait) = self.agents.wait_of(sleeper) else { continue };
            self.idle_nudges = 0;
            self.dozing.round = 0;
            herd += usize::from(wait == Wait::Doze);
            if wait == Wait::Doze && herd > HERD_MAX {
                self.dozing.overdue.push_back(sleeper);
            } else {
                self.wake_slot(sleeper.slot);
            }
        }
    }

    /// Gives each dozer this many turns.
    pub(crate) fn wake_dozers(&mut self, turns: u32) {
        self.dozing.overdue.clear();
        for sleeper in std::mem::take(&mut self.dozing.dozers) {
            if self.wake(sleeper) {
                self.agents[sleeper.slot].spin.get_or_insert_default().turns_left = turns - 1;
            }
        }
    }

    /// Wakes the next of those whose word has changed. Returns whether there were any.
    pub(crate) fn wake_overdue(&mut self) -> bool {
        let mut herd = 0;
        while herd < HERD_MAX
            && let Some(sleeper) = self.dozing.overdue.pop_front()
        {
            herd += usize::from(self.wake(sleeper));
        }
        herd > 0
    }

    /// Nobody can move. Starts more blocks, wakes the dozers or lets time pass, if any of it can help.
    pub(crate) fn rouse(&mut self, bodies: &[Option<Body>]) {
        self.dozing.dozers.retain(|&sleeper| self.agents.wait_of(sleeper).is_some());
        let round = if self.dozing.dozers.is_empty() { u32::MAX } else { self.dozing.round };
        if round >= SUSPICIOUS_ROUND {
            if self.widen_launches() {
                return;
            }
            if self.are_dozers_stuck(bodies) {
                return self.leap_to_next_timer();
            }
        }
        if round >= RESTING_ROUND && self.has_timers() {
            self.leap_to_next_timer();
        } else {
            self.leap(100 * LEAP_GROWTH.pow(round.min(LEAP_ROUNDS_MAX)));
        }
        self.wake_dozers(1 << round.min(24));
        self.dozing.round = round.saturating_add(1);
    }

    fn are_dozers_stuck(&mut self, bodies: &[Option<Body>]) -> bool {
        let mut unproved: Vec<Slot> = self.dozing.dozers.iter().map(|it| it.slot).collect();
        let mut seen: BTreeSet<Slot> = unproved.iter().copied().collect();
        let mut seen_blocks = BTreeSet::new();
        while let Some(slot) = unproved.pop() {
            let Some(Body::Processor(processor)) = &bodies[slot] else { return false };
            if self.agents[slot].wait == Some(Wait::Halted) {
                continue;
            }
            self.current = slot;
            let Outlook::Stuck { meets_lanes, meets_block } = processor.outlook(&Core::new(self))
            else {
                return false;
            };
            let warp = &self.gpu.warps[self.seat().0];
            let mut met: Vec<Slot> = warp.slots_of(LaneMask(meets_lanes.0 & warp.live.0)).collect();
            if meets_block && seen_blocks.insert(warp.block) {
                let warps = self.gpu.blocks[warp.block].warps.iter().map(|&it| &self.gpu.warps[it]);
                met.extend(warps.flat_map(|warp| warp.slots_of(warp.live)));
            }
            unproved.extend(met.into_iter().filter(|&slot| seen.insert(slot)));
        }
        true
    }

    /// The clock runs faster for a thread that keeps reading it, so that any wait on it ends.
    pub(crate) fn read_device_clock(&mut self, site: Site) -> u64 {
        let spin = self.agents[self.current].spin.get_or_insert_default();
        let now = &mut self.timeline.device_nanoseconds;
        *now = spin.clock_min.max(*now);
        spin.clock_reads = spin.clock_reads.saturating_add(1);
        spin.clock_min = now.saturating_add(1 + u64::from(spin.clock_reads / 16));
        let now = *now;
        self.note_look(site, None);
        now
    }

    pub(crate) fn sleep_on_device(&mut self, nanoseconds: u64) {
        let (now, spin) =
            (self.timeline.device_nanoseconds, self.agent().spin.get_or_insert_default());
        spin.clock_min = spin.clock_min.max(now).saturating_add(nanoseconds);
    }
}
