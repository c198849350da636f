//! A block's numbered barriers. As on hardware, lanes arrive a whole warp at a time, and nobody
//! waits for a lane that has ended.

use warpcall_world::LaneMask;

use crate::Site;
use crate::agent::Wait;
use crate::engine::Engine;
use crate::model::Clock;

/// How many barriers a block has.
pub const BARRIERS: u32 = 16;

/// One lane's arrival at a barrier.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    /// Below [`BARRIERS`].
    pub barrier: u32,
    /// How many warps take part, unless it is the whole block.
    pub warps: Option<u32>,
    /// Whether the lane waits for the other warps. If not, it is ordered before them, and not after.
    pub waits: bool,
    /// What it adds to the [`Tally`].
    pub vote: bool,
    /// Its instruction.
    pub site: Site,
    /// Whether all of the warp must come to the barrier by that one.
    pub is_aligned: bool,
}

/// How the threads that waited at a barrier voted.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs)]
pub struct Tally {
    pub votes: u32,
    pub voters: u32,
}

/// The lanes of one warp that wait for the rest of it to reach a barrier.
#[derive(Default)]
pub(crate) struct Arrivals {
    lanes: [u32; BARRIERS as usize],
    /// The first of them, and how it came.
    first: Option<(u32, Arrival)>,
    passing: u32,
    votes: u32,
    expected_warps: Option<u32>,
    /// That of the last barrier which the warp waited at.
    pub(crate) tally: Tally,
}

#[derive(Default)]
pub(crate) struct Barrier {
    pub(crate) expected_warps: u32,
    pub(crate) arrived_warps: u32,
    waiting: Vec<(usize, LaneMask)>,
    /// What those did who have arrived and do not wait.
    passed: Clock,
    tally: Tally,
}

impl Engine {
    /// Blocks the current lane until it may go on.
    #[inline(always)]
    pub(crate) fn reach_barrier(&mut self, arrival: Arrival) {
        let (warp, lane) = self.seat();
        self.block(Wait::Barrier(arrival.barrier));
        let state = &mut self.gpu.warps[warp];
        let arrivals = &mut state.arrivals;
        let (leader, first) = *arrivals.first.get_or_insert((lane, arrival));
        if first.site != arrival.site
            && first.barrier == arrival.barrier
            && (first.is_aligned || arrival.is_aligned)
        {
            return self.report_split_warp(arrival, (leader, first.site));
        }
        let lanes = &mut arrivals.lanes[arrival.barrier as usize];
        *lanes |= 1 << lane;
        arrivals.passing |= u32::from(!arrival.waits) << lane;
        arrivals.votes |= u32::from(arrival.vote) << lane;
        arrivals.expected_warps = arrival.warps;
        if u64::from(*lanes) == state.live.0 {
            self.bring_warp(warp, arrival.barrier as usize);
        }
    }

    #[cold]
    fn report_split_warp(
        &mut self,
        Arrival { barrier, site, .. }: Arrival,
        (lane, other): (u32, Site),
    ) {
        let did = format!(
            "comes to barrier {barrier} by a different instruction from the rest of its warp, which is undefined"
        );
        let other = format!(
            "lane {lane} of that warp waits at this one ({})",
            self.roster.sites.describe(other)
        );
        self.suspend_for(&did, site, &[other]);
    }

    /// The lanes of `warp` that have not reached `barrier`, if it waits for any.
    pub(crate) fn missing_at_barrier(&self, warp: usize, barrier: u32) -> Option<LaneMask> {
        let state = &self.gpu.warps[warp];
        let arrived = state.arrivals.lanes[barrier as usize];
        (arrived != 0).then(|| LaneMask(state.live.0 & !u64::from(arrived)))
    }

    /// A lane of `warp` has ended.
    #[inline(always)]
    pub(crate) fn stop_awaiting_lane(&mut self, warp: usize) {
        let state = &self.gpu.warps[warp];
        let is_complete = |&lanes: &u32| lanes != 0 && u64::from(lanes) == state.live.0;
        if state.arrivals.first.is_some()
            && let Some(barrier) = state.arrivals.lanes.iter().position(is_complete)
        {
            self.bring_warp(warp, barrier);
        }
    }

    /// A warp of `block` has ended.
    pub(crate) fn stop_awaiting_warp(&mut self, block: usize) {
        (0..self.gpu.blocks[block].barriers.len()).for_each(|index| self.try_release(block, index));
    }

    #[inline(never)]
    fn bring_warp(&mut self, warp: usize, index: usize) {
        let state = &mut self.gpu.warps[warp];
        let Arrivals { passing, votes, expected_warps, .. } = std::mem::take(&mut state.arrivals);
        let (passing, waiting) =
            (LaneMask(passing.into()), LaneMask(state.live.0 & !u64::from(passing)));
        let (block_index, block) = (state.block, &mut self.gpu.blocks[state.block]);
        block.barriers.resize_with(block.barriers.len().max(index + 1), Barrier::default);
        let barrier = &mut block.barriers[index];
        barrier.expected_warps = expected_warps.unwrap_or(block.warp_count);
        barrier.arrived_warps += 1;
        barrier.tally.votes += votes.count_ones();
        barrier.tally.voters += waiting.count();
        barrier.waiting.extend((!waiting.is_empty()).then_some((warp, waiting)));
        barrier.passed.join(state.after());
        for slot in state.slots_of(passing) {
            self.agents[slot].view.contribute_to(&mut barrier.passed);
        }
        self.wake_lanes(warp, passing);
        self.try_release(block_index, index);
    }

    fn try_release(&mut self, block: usize, index: usize) {
        let block = &mut self.gpu.blocks[block];
        let barrier = &mut block.barriers[index];
        let has_all_warps = barrier.waiting.len() == block.warps.len();
        let only_lacks_ended = has_all_warps && block.warps.len() < block.warp_count as usize;
        if barrier.arrived_warps == 0
            || barrier.arrived_warps < barrier.expected_warps && !only_lacks_ended
        {
            return;
        }
        // A warp that arrived and then ended has done more since, which comes before nobody.
        let counts_ended = barrier.arrived_warps < barrier.expected_warps
            && barrier.arrived_warps as usize == barrier.waiting.len();
        let is_whole_block = has_all_warps && (counts_ended || !only_lacks_ended);
        let Barrier { waiting, mut passed, tally, .. } = std::mem::take(barrier);
        let warps = &self.gpu.warps;
        if is_whole_block && waiting.iter().all(|&(warp, lanes)| lanes == warps[warp].live) {
            passed.join(&block.after);
            for memory in block.shared.iter().flatten() {
                self.regions[memory.region].settle();
            }
        }
        let mut slots = Vec::with_capacity(32 * waiting.len());
        waiting
            .iter()
            .for_each(|&(warp, lanes)| slots.extend_from_slice(&warps[warp].slot_list(lanes)));
        self.agents.meet(&slots, passed);
        for (warp, lanes) in waiting {
            self.gpu.warps[warp].arrivals.tally = tally;
            self.wake_lanes(warp, lanes);
        }
    }
}
