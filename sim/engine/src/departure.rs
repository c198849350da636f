//! A schedule, written as the places where it departs from the plain one.
//!
//! In the *plain* schedule an agent runs until it blocks, or a processor until it synchronises, and
//! then the one that has been ready for longest does. Loads see the newest store, lanes converge, and
//! nothing goes wrong. Any subset of a run's departures is a schedule too, so one can be shrunk.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use crate::agent::{AgentId, Slot};

/// After this many steps in a row an agent gives way, so that a spin which never sleeps cannot
/// starve what it waits for.
const STREAK_MAX: u32 = 1000;

/// One decision that differs from the plain schedule's. It is placed by its agent's own count of
/// steps, which other agents' departures seldom move. Replay files hold its serialised form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
#[allow(missing_docs)]
pub enum Departure {
    /// After `agent`'s step number `step`, the agent `switch_to` runs.
    Switch { agent: u32, step: u32, switch_to: u32 },
    /// Within that step, its decision number `choice` is `takes`, and not 0.
    Choice { agent: u32, step: u32, choice: u32, takes: u32 },
}

/// An agent, one of its steps, and a choice in it or else the switch after it.
type Moment = (AgentId, u32, Option<u32>);

impl Departure {
    fn split(self) -> (Moment, u32) {
        match self {
            Self::Switch { agent, step, switch_to } => ((agent, step, None), switch_to),
            Self::Choice { agent, step, choice, takes } => ((agent, step, Some(choice)), takes),
        }
    }
}

/// Knows what the plain schedule would do, and keeps the decisions that differ.
#[derive(Default)]
pub(crate) struct Plain {
    /// The plain schedule picks the first.
    ready: VecDeque<Slot>,
    /// Each slot's agent, and how many steps it has begun.
    agents: Vec<(AgentId, u32)>,
    running: (AgentId, u32),
    choices: u32,
    streak: u32,
    wanted: BTreeMap<Moment, u32>,
    pub(crate) taken: Vec<Departure>,
}

impl Plain {
    pub(crate) fn departing(departures: &[Departure]) -> Self {
        let wanted = departures.iter().map(|departure| departure.split()).collect();
        Self { wanted, ..Self::default() }
    }

    /// All of `slots` are below `length`.
    pub(crate) fn admit_all(&mut self, slots: &[Slot], first: AgentId, length: usize) {
        self.agents.resize(self.agents.len().max(length), (0, 0));
        slots.iter().zip(first..).for_each(|(&slot, id)| self.agents[slot] = (id, 0));
    }

    pub(crate) fn wake_all(&mut self, slots: &[Slot]) {
        self.ready.extend(slots);
    }

    #[inline]
    pub(crate) fn ready(&mut self, slot: Slot, goes_on: bool) {
        if goes_on && self.streak < STREAK_MAX {
            self.ready.push_front(slot);
        } else {
            self.ready.push_back(slot);
        }
    }

    #[inline]
    fn wanted(&self, choice: Option<u32>) -> Option<u32> {
        if self.wanted.is_empty() {
            return None;
        }
        self.wanted.get(&(self.running.0, self.running.1, choice)).copied()
    }

    /// Who runs next. A departure to an agent that cannot run is passed over.
    #[inline(always)]
    pub(crate) fn pick(&mut self) -> Option<Slot> {
        if !self.wanted.is_empty()
            && let Some(slot) = self.depart()
        {
            return Some(slot);
        }
        let slot = self.ready.pop_front()?;
        self.begin_step(slot);
        Some(slot)
    }

    #[inline(never)]
    fn depart(&mut self) -> Option<Slot> {
        let id = self.wanted(None)?;
        let slot = *self.ready.iter().find(|&&slot| self.agents[slot].0 == id)?;
        self.note_agent(slot);
        Some(slot)
    }

    /// Follows a pick that may not be the plain schedule's.
    #[inline(never)]
    pub(crate) fn note_agent(&mut self, slot: Slot) {
        if self.ready.pop_front_if(|first| *first == slot).is_none() {
            let (agent, step) = self.running;
            self.taken.push(Departure::Switch { agent, step, switch_to: self.agents[slot].0 });
            let place = self.ready.iter().position(|&ready| ready == slot);
            place.and_then(|place| self.ready.remove(place));
        }
        self.begin_step(slot);
    }

    #[inline(always)]
    fn begin_step(&mut self, slot: Slot) {
        let ((agent, _), (id, steps)) = (self.running, &mut self.agents[slot]);
        self.streak = if *id == agent { self.streak.saturating_add(1) } else { 0 };
        *steps = steps.wrapping_add(1);
        (self.running, self.choices) = ((*id, *steps), 0);
    }

    pub(crate) fn suggest_choice(&self, options: usize) -> usize {
        let wanted = self.wanted(Some(self.choices)).map(|takes| takes as usize);
        wanted.filter(|&takes| takes < options).unwrap_or(0)
    }

    pub(crate) fn note_choice(&mut self, takes: usize) {
        let ((agent, step), choice) = (self.running, self.choices);
        if takes != 0 {
            self.taken.push(Departure::Choice { agent, step, choice, takes: takes as u32 });
        }
        self.choices = choice.wrapping_add(1);
    }
}
