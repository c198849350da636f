//! Every decision of a run: who goes next, which store a load reads, which lanes converge.

use std::collections::{BinaryHeap, VecDeque};

use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

use crate::agent::{AgentId, Slot};
use crate::departure::{Departure, Plain};

/// How the next agent is picked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Strategy {
    /// At random. The seed also sets the host's share of the steps, and how long bursts are.
    Random,
    /// Always the agent of highest priority, with the running one demoted at random steps. This is
    /// PCT (Burckhardt et al., 2010), with change points drawn as the run goes, because its length
    /// is not known.
    Priority,
    /// At random, except that one agent at a time runs only when no other can.
    Starve,
    /// Everyone in turn, as a GPU's threads tend to run, but now and then anyone. That finds what
    /// needs many threads in the same few instructions at once. No seed picks it by itself.
    Turns,
}

/// Why an agent can run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Offer {
    Woken,
    /// It has just run.
    Running,
    /// The same, but the plain schedule lets the others go first.
    GivingWay,
}

/// A probability, in 65,536ths.
#[derive(Clone, Copy)]
struct Odds(u32);

impl Odds {
    const fn percent(percent: u32) -> Self {
        Self((percent << 16) / 100)
    }
}

/// The generator's output is fixed by its algorithm, so a seed means the same on every machine.
struct Dice(Xoshiro256PlusPlus);

impl Dice {
    fn below(&mut self, count: usize) -> usize {
        ((u64::from(self.0.next_u32()) * count as u64) >> 32) as usize
    }

    fn hit(&mut self, odds: Odds) -> bool {
        self.0.next_u32() >> 16 < odds.0
    }

    fn one_of<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }
}

/// Random picking, with or without a victim.
struct Pools {
    /// Lanes, then host threads.
    ready: [Vec<Slot>; 2],
    /// Without a share of their own, a few host threads would be lost among thousands of lanes.
    host_share: Option<Odds>,
    burst: Odds,
    /// The pool whose last entry is the agent that has just run.
    just_ran: Option<usize>,
    new_victim: Odds,
    victim: Option<Slot>,
    /// The victim's pool, while it is ready.
    victim_pool: Option<usize>,
}

impl Pools {
    #[inline(always)]
    fn add(&mut self, slot: Slot, pool: usize, just_ran: bool, dice: &mut Dice) {
        if just_ran && dice.hit(self.new_victim) {
            if let Some((victim, pool)) = self.victim.zip(self.victim_pool.take()) {
                self.ready[pool].push(victim);
            }
            self.victim = Some(slot);
        }
        if self.victim == Some(slot) {
            self.victim_pool = Some(pool);
        } else {
            self.ready[pool].push(slot);
            self.just_ran = just_ran.then_some(pool);
        }
    }

    #[inline(always)]
    fn pick(&mut self, dice: &mut Dice) -> Option<Slot> {
        if let Some(pool) = self.just_ran.take().filter(|_| dice.hit(self.burst)) {
            return self.ready[pool].pop();
        }
        let host = match (self.ready.each_ref().map(Vec::len), self.host_share) {
            ([0, 0], _) => return self.victim_pool.take().and(self.victim),
            ([lanes, threads], Some(share)) if lanes > 0 && threads > 0 => dice.hit(share),
            ([lanes, threads], _) => dice.below(lanes + threads) >= lanes,
        };
        let pool = &mut self.ready[usize::from(host)];
        Some(pool.swap_remove(dice.below(pool.len())))
    }
}

struct Priorities {
    ready: BinaryHeap<(i64, Slot)>,
    /// The latest offer. It stays out of the heap, since it is mostly picked at once.
    latest: Option<(i64, Slot)>,
    of_slot: Vec<i64>,
    lowest: i64,
    change: Odds,
}

impl Priorities {
    #[inline]
    fn add(&mut self, slot: Slot) {
        if let Some(earlier) = self.latest.replace((self.of_slot[slot], slot)) {
            self.ready.push(earlier);
        }
    }

    #[inline]
    fn pick(&mut self) -> Option<Slot> {
        let Some(latest) = self.latest.take() else { return Some(self.ready.pop()?.1) };
        let first = self.ready.peek_mut().filter(|first| **first > latest);
        Some(first.map_or(latest, |mut first| std::mem::replace(&mut *first, latest)).1)
    }

    fn demote(&mut self, slot: Slot) {
        self.lowest -= 1;
        self.of_slot[slot] = self.lowest;
    }
}

struct Turns {
    ready: VecDeque<Slot>,
    change: Odds,
}

impl Turns {
    fn pick(&mut self, dice: &mut Dice) -> Option<Slot> {
        if !self.ready.is_empty() && dice.hit(self.change) {
            return self.ready.swap_remove_front(dice.below(self.ready.len()));
        }
        self.ready.pop_front()
    }
}

struct Seeded {
    dice: Dice,
    stale: Odds,
    patient: Odds,
    delays_fences: bool,
}

// A tag of its own is quicker to dispatch on than one that is folded into a field.
#[repr(u8)]
enum Picker {
    Pools(Seeded, Pools),
    Priorities(Seeded, Priorities),
    Turns(Seeded, Turns),
    /// The plain schedule decides, with its departures.
    Plain,
}

pub(crate) struct Scheduler {
    picker: Picker,
    /// It decides in a replay, and only follows a seeded run that is recorded.
    pub(crate) plain: Option<Plain>,
}

impl Scheduler {
    pub(crate) fn seeded(seed: u64, strategy: Option<Strategy>, delays_fences: bool) -> Self {
        let mut dice = Dice(Xoshiro256PlusPlus::seed_from_u64(seed));
        let drawn = dice.one_of(&[Strategy::Random, Strategy::Priority, Strategy::Starve]);
        let stale = Odds::percent(dice.one_of(&[5, 25, 50]));
        let patient = Odds::percent(dice.one_of(&[50, 90, 100, 100]));
        let host_share = dice.one_of(&[None, Some(10), Some(50), Some(90)]).map(Odds::percent);
        let burst = Odds::percent(dice.one_of(&[0, 50, 90]));
        // From once in 8 steps to once in 512.
        let change = Odds(1 << (7 + dice.below(7)));
        let seeded = Seeded { dice, stale, patient, delays_fences };
        let pools = |new_victim| Pools {
            ready: Default::default(),
            host_share,
            burst,
            just_ran: None,
            new_victim,
            victim: None,
            victim_pool: None,
        };
        let picker = match strategy.unwrap_or(drawn) {
            Strategy::Random => Picker::Pools(seeded, pools(Odds(0))),
            Strategy::Starve => Picker::Pools(seeded, pools(change)),
            Strategy::Turns => Picker::Turns(seeded, Turns { ready: VecDeque::new(), change }),
            Strategy::Priority => {
                let ready = BinaryHeap::new();
                Picker::Priorities(
                    seeded,
                    Priorities { ready, latest: None, of_slot: Vec::new(), lowest: 0, change },
                )
            }
        };
        Self { picker, plain: None }
    }

    pub(crate) fn departing(departures: &[Departure]) -> Self {
        Self { picker: Picker::Plain, plain: Some(Plain::departing(departures)) }
    }

    /// Introduces and offers the agents that now have `slots`, whose identities count from `first`.
    pub(crate) fn admit_all(&mut self, slots: &[Slot], first: AgentId, is_host: bool) {
        let length = slots.iter().max().map_or(0, |last| last + 1);
        if let Some(plain) = &mut self.plain {
            plain.admit_all(slots, first, length);
        }
        if let Picker::Priorities(seeded, Priorities { of_slot, .. }) = &mut self.picker {
            of_slot.resize(of_slot.len().max(length), 0);
            slots.iter().for_each(|&slot| of_slot[slot] = seeded.dice.0.next_u32().into());
        }
        self.wake_all(slots, is_host);
    }

    /// Offers each of some agents as [woken](Offer::Woken).
    pub(crate) fn wake_all(&mut self, slots: &[Slot], is_host: bool) {
        match &mut self.picker {
            Picker::Pools(seeded, pools) => slots
                .iter()
                .for_each(|&slot| pools.add(slot, is_host.into(), false, &mut seeded.dice)),
            Picker::Priorities(_, priorities) => {
                slots.iter().for_each(|&slot| priorities.add(slot))
            }
            Picker::Turns(_, turns) => turns.ready.extend(slots),
            Picker::Plain => {}
        }
        if let Some(plain) = &mut self.plain {
            plain.wake_all(slots);
        }
    }

    /// Offers an agent. Picking it withdraws the offer.
    #[inline(always)]
    pub(crate) fn ready(&mut self, slot: Slot, is_host: bool, offer: Offer) {
        let just_ran = offer != Offer::Woken;
        match &mut self.picker {
            Picker::Pools(seeded, pools) => {
                pools.add(slot, is_host.into(), just_ran, &mut seeded.dice)
            }
            Picker::Priorities(seeded, priorities) => {
                if just_ran && seeded.dice.hit(priorities.change) {
                    priorities.demote(slot);
                }
                priorities.add(slot);
            }
            Picker::Turns(_, turns) => turns.ready.push_back(slot),
            Picker::Plain => {}
        }
        if let Some(plain) = &mut self.plain {
            plain.ready(slot, offer == Offer::Running);
        }
    }

    #[inline(always)]
    pub(crate) fn pick(&mut self) -> Option<Slot> {
        let slot = match &mut self.picker {
            Picker::Pools(seeded, pools) => pools.pick(&mut seeded.dice),
            Picker::Priorities(_, priorities) => priorities.pick(),
            Picker::Turns(seeded, turns) => turns.pick(&mut seeded.dice),
            Picker::Plain => return self.plain.as_mut()?.pick(),
        }?;
        if let Some(plain) = &mut self.plain {
            plain.note_agent(slot);
        }
        Some(slot)
    }

    /// Decides among `options`, by `draw` unless this is a replay. 0 must be the plain decision.
    fn decide(&mut self, options: usize, draw: impl FnOnce(&mut Seeded) -> usize) -> usize {
        let decision = match &mut self.picker {
            Picker::Pools(seeded, _) | Picker::Priorities(seeded, _) | Picker::Turns(seeded, _) => {
                draw(seeded)
            }
            Picker::Plain => self.plain.as_ref().map_or(0, |plain| plain.suggest_choice(options)),
        };
        if let Some(plain) = &mut self.plain {
            plain.note_choice(decision);
        }
        decision
    }

    /// True once in `times`, and never in the plain schedule.
    pub(crate) fn once_in(&mut self, times: usize) -> bool {
        self.decide(2, |seeded| (seeded.dice.below(times) == 0).into()) == 1
    }

    pub(crate) fn choose(&mut self, options: usize) -> usize {
        self.decide(options, |seeded| seeded.dice.below(options))
    }

    /// Whether a load should read an old store, if it may.
    pub(crate) fn tries_stale_load(&mut self) -> bool {
        self.decide(2, |seeded| seeded.dice.hit(seeded.stale).into()) == 1
    }

    pub(crate) fn delays_fence(&mut self) -> bool {
        self.decide(2, |seeded| seeded.delays_fences.into()) == 1
    }

    /// Whether a lane waits for the rest of its warp to catch up.
    pub(crate) fn awaits_convergence(&mut self) -> bool {
        self.decide(2, |seeded| (!seeded.dice.hit(seeded.patient)).into()) == 0
    }
}
