//! A thread's part in barriers and in its warp's collectives.

use warpcall_sim::{Arrival, BARRIERS, Core, Exchange, Site, Tally};
use warpcall_world::LaneMask;

use super::{Flow, State};
use crate::code::{Collective, Meeting, Operation, Shuffle, Vote};
use crate::machine::Context;
use crate::types::Type;

/// A thread that has had no more turns than this is not suspected of spinning yet.
const UNSUSPECTED_TURNS: u32 = 24;
const REMEMBERED_MAX: usize = 16;

/// What the collective at one step came to, the last time.
#[derive(Clone, Copy)]
pub(super) struct Met {
    pub(super) step: usize,
    pub(super) sources: [u64; 4],
    pub(super) results: [u64; 2],
    /// How many of the block's threads had ended when this one arrived.
    pub(super) ended_threads: u32,
}

pub(super) fn mask_of(source: u64) -> LaneMask {
    LaneMask(source & 0xFFFF_FFFF)
}

impl State {
    #[inline(never)]
    pub(super) fn begin_meeting(
        &mut self,
        collective: &Collective,
        core: &mut Core,
        site: Site,
    ) -> Option<Flow> {
        let (value, mask) =
            (self.stack.get(collective.sources[0]), self.stack.get(collective.sources[1]));
        if self.turns >= UNSUSPECTED_TURNS {
            self.ended_threads = core.ended_threads();
        }
        let (kind, element) = match collective.meeting {
            Meeting::Sync => {
                core.sync_warp(mask_of(mask), site);
                return Some(Flow::Meet);
            }
            Meeting::Converge => {
                // Lanes that are behind go first, which is how they catch up with the rest.
                core.gather(self.stack.order_of_progress());
                return Some(Flow::Meet);
            }
            Meeting::Barrier { waits, is_counted, is_aligned, .. } => {
                let (barrier, threads) =
                    (mask as u32, self.stack.get(collective.sources[2]) as u32);
                if barrier >= BARRIERS
                    || !threads.is_multiple_of(32)
                    || is_counted && threads == 0 && !waits
                {
                    core.fault(&misuse_of_barrier(barrier, threads), site);
                    return None;
                }
                let warps = (threads > 0).then_some(threads / 32);
                core.reach_barrier(Arrival {
                    barrier,
                    warps,
                    waits,
                    vote: value != 0,
                    site,
                    is_aligned,
                });
                return Some(Flow::Meet);
            }
            Meeting::Shuffle(mode) => (mode as u32, Type::B32),
            Meeting::Vote(vote) => (8 + vote as u32, Type::B32),
            Meeting::MatchAny(element) => (16 + element.bytes(), element),
            Meeting::MatchAll(element) => (32 + element.bytes(), element),
            Meeting::Reduce(_, number) => (48 + number, Type::B32),
            Meeting::Elect => (64, Type::B32),
        };
        core.offer(mask_of(mask), kind, value & u64::MAX >> (64 - element.bits()), site);
        Some(Flow::Meet)
    }

    #[inline(never)]
    pub(super) fn finish_meeting(&mut self, context: &Context, core: &mut Core) -> Option<()> {
        let Operation::Collective(collective) = &context.program.steps[self.stack.next].operation
        else {
            unreachable!("a thread meets others only at a collective")
        };
        if matches!(collective.meeting, Meeting::Sync | Meeting::Barrier { vote: None, .. }) {
            return Some(());
        }
        let sources = self.stack.get_all(&collective.sources);
        let results = match collective.meeting {
            Meeting::Converge => [core.converged().0, 0],
            Meeting::Barrier { vote: Some(vote), .. } => [decide(vote, core.tally()), 0],
            Meeting::Shuffle(mode) => {
                shuffled(mode, self.identity.lane(), sources, &*core.take_exchange()?)
            }
            meeting => exchanged(meeting, self.identity.lane(), &*core.take_exchange()?),
        };
        collective.results.iter().zip(results).for_each(|(&to, value)| self.stack.set(to, value));
        if self.turns > UNSUSPECTED_TURNS {
            let met =
                Met { step: self.stack.next, sources, results, ended_threads: self.ended_threads };
            match self.met.iter().position(|known| known.step == met.step) {
                Some(index) => self.met[index] = met,
                None if self.met.len() < REMEMBERED_MAX => self.met.push(met),
                None => self.met[self.turns as usize % REMEMBERED_MAX] = met,
            }
        }
        Some(())
    }
}

#[cold]
fn misuse_of_barrier(barrier: u32, threads: u32) -> String {
    if barrier >= BARRIERS {
        format!("uses barrier {barrier}, and a block has {BARRIERS}")
    } else {
        format!("counts {threads} threads at a barrier, which takes whole warps")
    }
}

fn decide(vote: Vote, Tally { votes, voters }: Tally) -> u64 {
    match vote {
        Vote::All => (votes == voters).into(),
        Vote::Any => (votes > 0).into(),
        Vote::Uniform => (votes == 0 || votes == voters).into(),
        Vote::Count | Vote::Ballot => votes.into(),
    }
}

/// What `lane` gets from a shuffle: a value and a predicate.
#[inline(always)]
fn shuffled(mode: Shuffle, lane: u32, sources: [u64; 4], exchange: &Exchange) -> [u64; 2] {
    let from = source_lane(mode, lane, sources[2] as u32, sources[3] as u32);
    [exchange.values[from.unwrap_or(lane) as usize], from.is_some().into()]
}

/// The same for any other exchange.
#[inline(never)]
fn exchanged(meeting: Meeting, lane: u32, exchange: &Exchange) -> [u64; 2] {
    let Exchange { group, values } = exchange;
    let own = values[lane as usize];
    let holding = |wanted| {
        values.iter().rfold(0, |lanes, &value| lanes << 1 | u64::from(value == wanted)) & group.0
    };
    match meeting {
        Meeting::Vote(Vote::Ballot) => [holding(1), 0],
        Meeting::Vote(vote) => {
            [decide(vote, Tally { votes: holding(1).count_ones(), voters: group.count() }), 0]
        }
        Meeting::MatchAny(_) => [holding(own), 0],
        Meeting::MatchAll(_) if holding(own) == group.0 => [group.0, 1],
        Meeting::Reduce(formula, _) => {
            let values = group.lanes().map(|lane| values[lane as usize]);
            [values.reduce(|a, b| formula.apply([a, b, 0, 0])).unwrap_or(own), 0]
        }
        Meeting::Elect => [group.leader().into(), (group.leader() == lane).into()],
        Meeting::MatchAll(_)
        | Meeting::Shuffle(_)
        | Meeting::Sync
        | Meeting::Converge
        | Meeting::Barrier { .. } => [0, 0],
    }
}

/// The lane that a shuffle takes from, unless that is outside the caller's segment. `bounds` has
/// the lane at the segment's far end in its low bits, and from bit 8 the bits that number the segment.
#[inline]
fn source_lane(mode: Shuffle, lane: u32, operand: u32, bounds: u32) -> Option<u32> {
    let (operand, segment_bits) = (operand % 32, (bounds >> 8) % 32);
    let segment = lane & segment_bits;
    let limit = segment | (bounds % 32) & !segment_bits;
    match mode {
        Shuffle::Up => lane.checked_sub(operand).filter(|&from| from >= limit),
        Shuffle::Down => Some(lane + operand).filter(|&from| from <= limit),
        Shuffle::Butterfly => Some(lane ^ operand).filter(|&from| from <= limit),
        Shuffle::Index => Some(segment | operand & !segment_bits).filter(|&from| from <= limit),
    }
}
