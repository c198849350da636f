//! The lanes of a warp: their collectives, and which of them are converged.

use std::borrow::Cow;
use std::rc::Rc;

use warpcall_world::{Collective, LaneMask, Rendezvous, WarpMisuse};

use crate::Site;
use crate::agent::{AgentId, Home, Slot, Wait};
use crate::barrier::Arrivals;
use crate::engine::Engine;
use crate::model::Clock;

/// What the lanes of one exchange offered. A lane that took no part has 0.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Exchange {
    pub group: LaneMask,
    pub values: [u64; 32],
}

pub(crate) struct Warp {
    pub(crate) rendezvous: Rendezvous,
    /// How many lanes are neither blocked nor ended.
    pub(crate) runnable: u32,
    pub(crate) slots: Vec<Slot>,
    pub(crate) live: LaneMask,
    pub(crate) block: usize,
    first_lane: AgentId,
    /// What the ended lanes knew, and what all of them did but those that are `unpublished`.
    after: Clock,
    unpublished: LaneMask,
    pub(crate) arrivals: Arrivals,
    /// Its exchanges order memory, as its barriers do.
    pub(crate) orders_exchanges: bool,
}

impl Warp {
    pub(crate) fn new(lanes: u32, first_lane: AgentId, block: usize) -> Self {
        Self {
            rendezvous: Rendezvous::new(LaneMask::first(lanes)),
            runnable: lanes,
            slots: Vec::new(),
            live: LaneMask::first(lanes),
            block,
            first_lane,
            after: Clock::default(),
            unpublished: LaneMask::EMPTY,
            arrivals: Arrivals::default(),
            orders_exchanges: false,
        }
    }

    /// What the ended lanes did.
    pub(crate) fn after(&mut self) -> &Clock {
        let stamps = self.take_unpublished();
        self.after.publish_all(stamps);
        &self.after
    }

    /// Adds that to `clock`, now that all have ended. It builds no tree of its own first.
    pub(crate) fn end_in(mut self, clock: &mut Clock) {
        clock.join(&self.after);
        clock.publish_all(self.take_unpublished());
    }

    fn take_unpublished(&mut self) -> impl ExactSizeIterator<Item = (AgentId, u32)> + use<> {
        let (ended, first) = (std::mem::take(&mut self.unpublished), self.first_lane);
        let mut lanes = ended.lanes();
        (0..ended.count()).map(move |_| (first + lanes.next().unwrap_or(0), u32::MAX))
    }

    pub(crate) fn slot_list(&self, lanes: LaneMask) -> Cow<'_, [Slot]> {
        let (first, count) = (lanes.0.trailing_zeros() as usize % 64, lanes.count() as usize);
        if lanes.0 >> first == LaneMask::first(count as u32).0 {
            Cow::Borrowed(&self.slots[first..first + count])
        } else {
            self.slots_of(lanes).collect()
        }
    }

    #[inline]
    pub(crate) fn slots_of(&self, lanes: LaneMask) -> impl Iterator<Item = Slot> + Clone {
        lanes.lanes().map(|lane| self.slots[lane as usize])
    }
}

impl Engine {
    /// The current agent's warp and lane.
    #[inline(always)]
    pub(crate) fn seat(&self) -> (usize, u32) {
        self.agents[self.current].lane().expect("only a lane takes part in a warp")
    }

    /// Notes that a lane has blocked or ended. Lanes wait for convergence only while one can run.
    #[inline(always)]
    pub(crate) fn rest_lane(&mut self, warp: usize) {
        let warp = &mut self.gpu.warps[warp];
        warp.runnable -= 1;
        if warp.runnable == 0
            && let Some(lane) = warp.rendezvous.first_gathering()
        {
            let slot = warp.slots[lane as usize];
            self.wake_slot(slot);
        }
    }

    /// Wakes the lanes that are asleep only to save steps, and that a sibling may be held up by:
    /// those that wait to converge, and those that a collective waits for. A lane whose own flag
    /// never changes can still leave its loop on a vote.
    pub(crate) fn nudge_lanes(&mut self) {
        let mut nudged = Vec::new();
        for (_, agent) in self.agents.iter() {
            let Some((warp, lane)) = agent.lane() else { continue };
            let Warp { rendezvous, slots, .. } = &self.gpu.warps[warp];
            match agent.wait {
                Some(Wait::Convergence) => nudged.push(slots[lane as usize]),
                Some(Wait::Collective(_)) => {
                    let missing = rendezvous.missing(lane).lanes().map(|lane| slots[lane as usize]);
                    nudged.extend(
                        missing.filter(|&slot| self.agents[slot].wait == Some(Wait::Flags)),
                    );
                }
                _ => {}
            }
        }
        nudged.into_iter().for_each(|slot| self.wake_slot(slot));
    }

    pub(crate) fn end_lane(&mut self, warp: usize, lane: u32) {
        let state = &mut self.gpu.warps[warp];
        state.after.join(self.agents[self.current].view.clock());
        state.unpublished.0 |= LaneMask::only(lane).0;
        state.live.0 &= !LaneMask::only(lane).0;
        self.gpu.blocks[state.block].ended_lanes += 1;
        match state.rendezvous.exit(lane) {
            Ok(groups) if groups.is_empty() => {}
            outcome => self.release_groups(warp, outcome),
        }
        self.keep_fences_for_launch(warp);
        self.stop_awaiting_lane(warp);
        self.rest_lane(warp);
        if self.gpu.warps[warp].live.is_empty() {
            self.end_warp(warp);
        }
    }

    /// For the collectives that waited only for a lane that has ended.
    #[cold]
    fn release_groups(&mut self, warp: usize, groups: Result<Vec<LaneMask>, WarpMisuse>) {
        match groups {
            Ok(groups) => groups.into_iter().for_each(|group| self.release_group(warp, group)),
            Err(misuse) => self.fault(&format!("ends while another lane {misuse}"), None),
        }
    }

    /// Enters the current lane into a collective, and blocks it until that is over.
    #[inline]
    pub(crate) fn arrive(&mut self, mask: LaneMask, operation: Collective, site: Site) {
        let (warp, lane) = self.seat();
        match self.gpu.warps[warp].rendezvous.arrive(lane, mask, operation) {
            Ok(LaneMask::EMPTY) => _ = self.block(Wait::Collective(site)),
            Ok(group) => self.release_group(warp, group),
            Err(misuse) => self.fault(&misuse.to_string(), Some(site)),
        }
    }

    #[inline(never)]
    fn release_group(&mut self, warp: usize, group: LaneMask) {
        let state = &self.gpu.warps[warp];
        match state.rendezvous.operation(group.leader()) {
            Collective::Sync if group.count() > 1 => {
                self.agents.meet(&state.slot_list(group), Clock::default());
            }
            Collective::Exchange { .. } => {
                if state.orders_exchanges {
                    self.agents.meet(&state.slot_list(group), Clock::default());
                }
                let mut exchange = Exchange { group, values: [0; _] };
                for lane in group.lanes() {
                    if let Collective::Exchange { value, .. } = state.rendezvous.operation(lane) {
                        exchange.values[lane as usize] = value;
                    }
                }
                self.agents.hand_out(&state.slot_list(group), &Rc::new(exchange));
            }
            _ => {}
        }
        self.wake_lanes(warp, group);
    }

    /// Does as [`wake_slot`](Self::wake_slot) for each.
    pub(crate) fn wake_lanes(&mut self, warp: usize, lanes: LaneMask) {
        if lanes.count() <= 1 {
            let slot = self.gpu.warps[warp].slots_of(lanes).next();
            return slot.into_iter().for_each(|slot| self.wake_slot(slot));
        }
        let warp = &mut self.gpu.warps[warp];
        let mut woken = std::mem::take(&mut self.woken_lanes);
        self.agents.end_waits(&warp.slot_list(lanes), self.stepping, &mut woken);
        if let Some(&first) = woken.first() {
            warp.runnable += woken.len() as u32;
            self.scheduler.wake_all(&woken, self.agents[first].view.home == Home::Host);
        }
        woken.clear();
        self.woken_lanes = woken;
    }

    /// Offers the current lane for a converged group. It may block until the others have come.
    pub(crate) fn gather(&mut self, key: u128) {
        let (warp, lane) = self.seat();
        self.gpu.warps[warp].rendezvous.gather(lane, key);
        if self.scheduler.awaits_convergence() {
            self.block(Wait::Convergence);
        }
    }

    /// The current lane's converged group. Unless it has been drawn into one, it forms one now.
    pub(crate) fn converge(&mut self) -> LaneMask {
        let (warp, lane) = self.seat();
        let rendezvous = &mut self.gpu.warps[warp].rendezvous;
        if let Some(group) = rendezvous.result(lane) {
            return LaneMask(group);
        }
        let mut among = rendezvous.gathering();
        if among.count() > 1 && !self.scheduler.awaits_convergence() {
            among = among.lanes().filter(|_| self.scheduler.choose(2) == 0).collect();
        }
        let group = rendezvous.form_group(lane, among);
        self.trace(group.0);
        self.wake_lanes(warp, group);
        group
    }
}
