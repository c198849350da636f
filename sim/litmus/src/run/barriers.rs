//! Dat3M's barriers, which are not PTX's.
//!
//! Only the threads of a block that contain an instance take part in it, and those with equal ids
//! synchronise. With a quorum, the first arrivals release each other and latecomers pass unordered.
//! A thread that comes to an instance again is in its next round.

use std::collections::BTreeMap;

use warpcall_sim::{Core, Parked, Past};

use crate::program::{Instruction, Operand, Thread};

/// A GPU, one of its blocks, and an instance.
type Place = (i64, i64, i64);

/// One thread's arrival in one round.
#[derive(Clone, Copy)]
pub(super) struct Ticket {
    place: Place,
    round: usize,
    thread: usize,
    id: i64,
    quorum: Option<i64>,
}

struct Arrival {
    thread: usize,
    id: i64,
    past: Past,
}

#[derive(Default)]
struct Round {
    arrivals: Vec<Arrival>,
    waiting: Vec<Parked>,
}

#[derive(Default)]
pub(super) struct Barriers {
    rounds: BTreeMap<(Place, usize), Round>,
    /// How often each thread has come to each place.
    visits: BTreeMap<(Place, usize), usize>,
}

impl Ticket {
    /// Whether `thread` could arrive with this one's id. An id in a register could be any.
    fn may_be_joined_by(&self, thread: &Thread) -> bool {
        thread.code.iter().any(|(_, instruction)| {
            let Instruction::Barrier(barrier) = instruction else { return false };
            (thread.gpu, thread.block, barrier.instance) == self.place
                && !matches!(barrier.id, Operand::Number(id) if id != self.id)
        })
    }

    /// The arrivals that it comes after, once it may leave.
    fn group<'a>(&self, threads: &[Thread], arrivals: &'a [Arrival]) -> Option<Vec<&'a Arrival>> {
        let mut group: Vec<_> = arrivals.iter().filter(|it| it.id == self.id).collect();
        let Some(quorum) = self.quorum else {
            let is_missing = |(index, thread)| {
                self.may_be_joined_by(thread) && arrivals.iter().all(|it| it.thread != index)
            };
            return (!threads.iter().enumerate().any(is_missing)).then_some(group);
        };
        group.truncate(usize::try_from(quorum).ok().filter(|&quorum| quorum <= group.len())?);
        let is_late = group.iter().all(|it| it.thread != self.thread);
        Some(if is_late { Vec::new() } else { group })
    }
}

impl Barriers {
    pub(super) fn arrive(
        &mut self,
        threads: &[Thread],
        thread: usize,
        (instance, id, quorum): (i64, i64, Option<i64>),
        core: &mut Core,
    ) -> Ticket {
        let place = (threads[thread].gpu, threads[thread].block, instance);
        let round = *self.visits.entry((place, thread)).and_modify(|it| *it += 1).or_default();
        let Round { arrivals, waiting } = self.rounds.entry((place, round)).or_default();
        arrivals.push(Arrival { thread, id, past: core.past() });
        waiting.drain(..).for_each(|waiter| core.unpark(waiter));
        Ticket { place, round, thread, id, quorum }
    }

    /// Orders the thread after its group, or else parks it until the next arrival.
    pub(super) fn try_leave(
        &mut self,
        threads: &[Thread],
        ticket: Ticket,
        core: &mut Core,
    ) -> bool {
        let round = self.rounds.entry((ticket.place, ticket.round)).or_default();
        let Some(group) = ticket.group(threads, &round.arrivals) else {
            round.waiting.push(core.park());
            return false;
        };
        group.iter().for_each(|arrival| core.come_after(&arrival.past));
        true
    }
}
