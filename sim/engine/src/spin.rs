//! Noticing that a processor spins, and deciding what that comes to.
//!
//! A processor that sees the same value at the same instruction again, and has changed nothing in
//! between, *dozes* until a word that it polled changes. That is only a guess: its loop may count, or
//! watch a clock. So dozers are also woken now and then, and in *rounds* when nobody else can move,
//! while time passes ever faster. Each time they get twice as many turns, unless their outlook shows
//! that to be useless. They hang only if each one's outlook proves it. Rust code on the host has no
//! outlook, and is taken to be stuck after very many turns.

use std::collections::{BTreeSet, VecDeque};

use warpcall_world::LaneMask;

use crate::accesses::Atomic;
use crate::agent::{Sleeper, Slot, Wait};
use crate::driver::Processors;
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
/// A dozer is examined when it has been woken for nothing this many times, and each double.
const IDLE_WAKES_MIN: u32 = 4;
/// A prime, so that a 32-bit clock is never leapt over by whole turns.
const LEAP_GROWTH: u64 = 7;
const LEAP_ROUNDS_MAX: u32 = 10;

const STUCK_ALONE: Outlook = Outlook::Stuck { meets_lanes: LaneMask::EMPTY, meets_block: false };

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
    /// How many turns it has taken since it last had news.
    turns: u64,
    /// How many times it has been woken since it last had news.
    idle_wakes: u32,
    /// It was stuck on its own when it was last examined.
    seems_stuck: bool,
    /// How many of its turns have run out.
    preemptions: u32,
    /// How many times it has read the clock after changing something.
    busy_clock_reads: u32,
    /// The least that the clock can say next.
    clock_min: u64,
}

#[derive(Default)]
pub(crate) struct Dozing {
    /// Those that may go on, and those that seem stuck. Some may have been woken since.
    hopeful: Vec<Sleeper>,
    stuck: Vec<Sleeper>,
    /// Those whose word has changed, and who were spared the rush.
    overdue: VecDeque<Sleeper>,
    pub(crate) round: u32,
    /// Whether any processor has loaded or updated a word since the blocks were last widened.
    pub(crate) has_looked: bool,
    /// After this many turns with no news, Rust code is stuck.
    pub(crate) host_turns_max: u64,
}

impl Spin {
    /// Where the loop is that it dozes in.
    pub(crate) fn site(&self) -> Option<Site> {
        Some(self.anchor?.0)
    }
}

/// The atomic accesses of an agent that does not say where it spins.
impl Engine {
    #[inline]
    pub(crate) fn load_and_poll(&mut self, atomic: Atomic, may_be_stale: bool) -> Option<u64> {
        self.dozing.has_looked = true;
        let value = self.load(atomic, may_be_stale)?;
        self.note_poll(atomic, value);
        Some(value)
    }

    #[inline]
    pub(crate) fn store_with_effect(&mut self, atomic: Atomic, value: u64) -> Option<()> {
        if self.store(atomic, value)? != value {
            self.note_effect();
        }
        Some(())
    }

    /// An update that changes nothing is a poll.
    #[inline]
    pub(crate) fn update_or_poll(&mut self, atomic: Atomic, new: u64) -> Option<()> {
        self.dozing.has_looked = true;
        if self.update(atomic, |_| new)? == new {
            self.note_poll(atomic, new)
        } else {
            self.note_effect()
        }
        Some(())
    }

    fn note_poll(&mut self, Atomic { region, word, site, .. }: Atomic, value: u64) {
        self.note_look(site, Some(Polled::Flag { region, word, value }));
    }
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

    /// A turn of a loop that says it is a spin, and so polls nothing else.
    pub(crate) fn note_wait(&mut self, site: Site, polled: Polled) {
        let agent = self.agent();
        **agent.spin.get_or_insert_default() =
            Spin { anchor: Some((site, None)), ..Spin::default() };
        agent.watch.clear();
        self.note_polled(polled);
    }

    pub(crate) fn note_look(&mut self, site: Site, polled: Option<Polled>) {
        if let Some(polled) = polled {
            self.note_polled(polled);
        }
        let agent = self.agent();
        let spin = agent.spin.get_or_insert_default();
        spin.looks += 1;
        if spin.anchor == Some((site, polled)) {
            spin.turns += 1;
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
            (spin.turns, spin.turns_left, spin.idle_wakes, spin.seems_stuck) = (0, 0, 0, false);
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
            && processor.outlook(&Core::new(self, false)) != Outlook::Open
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
            let seems_stuck = self.agent().spin.as_ref().is_some_and(|spin| spin.seems_stuck);
            let Dozing { hopeful, stuck, .. } = &mut self.dozing;
            self.agents.enlist(sleeper, if seems_stuck { stuck } else { hopeful });
        }
    }

    /// Wakes those who polled a word that has changed, and so are in `woken`.
    #[inline(always)]
    pub(crate) fn wake_pollers(&mut self) {
        if !self.woken.is_empty() {
            self.wake_herd();
        }
    }

    fn wake_herd(&mut self) {
        let (mut sleepers, mut herd) = (std::mem::take(&mut self.woken), 0);
        for sleeper in sleepers.drain(..) {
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
        self.woken = sleepers;
    }

    /// Wakes every dozer, for about `steps` steps among them at most, or else a turn each.
    pub(crate) fn wake_dozers(&mut self, processors: &Processors, steps: u64) {
        self.dozing.overdue.clear();
        let Dozing { hopeful, stuck, .. } = &mut self.dozing;
        hopeful.retain(|&sleeper| self.agents.wait_of(sleeper).is_some());
        let share = steps / hopeful.len().max(1) as u64;
        hopeful.append(stuck);
        self.wake_hopeful(processors, share);
    }

    fn wake_hopeful(&mut self, processors: &Processors, steps_each: u64) {
        for sleeper in std::mem::take(&mut self.dozing.hopeful) {
            if !self.wake(sleeper) {
                continue;
            }
            let mut spin = self.agents[sleeper.slot].spin.take().unwrap_or_default();
            spin.idle_wakes = spin.idle_wakes.saturating_add(1);
            if spin.idle_wakes >= IDLE_WAKES_MIN && spin.idle_wakes.is_power_of_two() {
                spin.seems_stuck = self.outlook_of(sleeper.slot, processors) == STUCK_ALONE;
            }
            let turns_max = if spin.seems_stuck {
                1
            } else {
                steps_each / u64::from(spin.looks_max.max(2) / 2)
            };
            spin.turns_left = (1 << (spin.idle_wakes - 1).min(24)).min(turns_max.max(1)) as u32 - 1;
            self.agents[sleeper.slot].spin = Some(spin);
        }
    }

    fn outlook_of(&mut self, slot: Slot, processors: &Processors) -> Outlook {
        let Some(Some(processor)) = processors.get(slot) else {
            let turns = self.agents[slot].spin.as_ref().map_or(0, |spin| spin.turns);
            return if turns > self.dozing.host_turns_max { STUCK_ALONE } else { Outlook::Open };
        };
        self.current = slot;
        processor.outlook(&Core::new(self, false))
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
    pub(crate) fn rouse(&mut self, processors: &Processors) {
        self.dozing.hopeful.retain(|&sleeper| self.agents.wait_of(sleeper).is_some());
        let round = if self.dozing.hopeful.is_empty() { u32::MAX } else { self.dozing.round };
        if round >= SUSPICIOUS_ROUND {
            if self.widen_launches() {
                return;
            }
            if self.are_dozers_stuck(processors) {
                return self.leap_to_next_timer();
            }
            if self.dozing.hopeful.is_empty() {
                return self.give_all_another_chance(processors);
            }
        }
        if round >= RESTING_ROUND && self.has_timers() {
            self.leap_to_next_timer();
        } else {
            self.leap(100 * LEAP_GROWTH.pow(round.min(LEAP_ROUNDS_MAX)));
        }
        self.wake_hopeful(processors, u64::MAX);
        self.dozing.round = round.saturating_add(1);
    }

    /// Those that seemed stuck are not all so any more. A word that they seldom poll has changed.
    fn give_all_another_chance(&mut self, processors: &Processors) {
        for &sleeper in &self.dozing.stuck {
            if let Some(spin) = &mut self.agents[sleeper.slot].spin {
                (spin.idle_wakes, spin.seems_stuck) = (0, false);
            }
        }
        self.dozing.round = 0;
        self.wake_dozers(processors, 0);
    }

    fn are_dozers_stuck(&mut self, processors: &Processors) -> bool {
        // This is the usual answer, and should not cost a look at all the others.
        if let Some(first) = self.dozing.hopeful.first()
            && self.outlook_of(first.slot, processors) == Outlook::Open
        {
            return false;
        }
        self.dozing.stuck.retain(|&sleeper| self.agents.wait_of(sleeper).is_some());
        let dozers = self.dozing.stuck.iter().chain(&self.dozing.hopeful);
        let mut unproved: Vec<Slot> = dozers.map(|it| it.slot).collect();
        let mut seen: BTreeSet<Slot> = unproved.iter().copied().collect();
        let mut seen_blocks = BTreeSet::new();
        while let Some(slot) = unproved.pop() {
            if self.agents[slot].wait == Some(Wait::Halted) {
                continue;
            }
            let Outlook::Stuck { meets_lanes, meets_block } = self.outlook_of(slot, processors)
            else {
                return false;
            };
            let Some((warp, _)) = self.agents[slot].lane() else { continue };
            let warp = &self.gpu.warps[warp];
            let mut met: Vec<Slot> = warp.slots_of(LaneMask(meets_lanes.0 & warp.live.0)).collect();
            if meets_block && seen_blocks.insert(warp.block) {
                let warps = self.gpu.blocks[warp.block].warps.iter().map(|&it| &self.gpu.warps[it]);
                met.extend(warps.flat_map(|warp| warp.slots_of(warp.live)));
            }
            unproved.extend(met.into_iter().filter(|&slot| seen.insert(slot)));
        }
        true
    }

    /// The clock runs ever faster for a thread that keeps reading it and never dozes, so its wait ends.
    pub(crate) fn read_device_clock(&mut self, site: Site) -> u64 {
        let spin = self.agents[self.current].spin.get_or_insert_default();
        let now = &mut self.timeline.device_nanoseconds;
        *now = spin.clock_min.max(*now);
        spin.busy_clock_reads = spin.busy_clock_reads.saturating_add(spin.anchor.is_none().into());
        spin.clock_min = now.saturating_add(1 + u64::from(spin.busy_clock_reads / 16));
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
