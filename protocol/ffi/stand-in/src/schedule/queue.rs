//! Stream work that has not finished, and what each piece must wait for.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use super::{State, Ticket};
use crate::dice::Dice;

/// How a stream is ordered against the others of its device.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    /// The default stream, which takes turns with every blocking one.
    Legacy,
    Blocking,
    NonBlocking,
}

/// A stream. Its work outlives its handle.
#[derive(Clone, Copy)]
pub(crate) struct Lane {
    pub(crate) id: u64,
    pub(crate) device: u32,
    pub(crate) order: Order,
}

impl Lane {
    fn follows(self, other: Self) -> bool {
        let takes_turns = matches!(
            (self.order, other.order),
            (Order::Legacy, Order::Blocking) | (Order::Blocking, Order::Legacy)
        );
        self.id == other.id || (self.device == other.device && takes_turns)
    }
}

pub(crate) type Job = Box<dyn FnOnce() + Send>;

pub(crate) enum Work {
    /// Work whose effect the program can see only through another call.
    Unseen(Job),
    /// Work that writes host memory, on which the program may spin.
    Seen(Job),
    /// A function of the program's, which may block.
    Function(Job),
    Free(Box<dyn FnOnce(&State) + Send>),
    /// Nothing, once this has finished too.
    After(Ticket),
}

pub(crate) struct Pending {
    pub(crate) lane: Lane,
    pub(super) since: Instant,
    after: Vec<Ticket>,
    /// `None` while a function runs.
    work: Option<Work>,
}

impl Pending {
    pub(crate) fn is_function(&self) -> bool {
        matches!(self.work, None | Some(Work::Function(_)))
    }

    pub(super) fn may_be_watched(&self) -> bool {
        matches!(self.work, Some(Work::Seen(_) | Work::Function(_)))
    }
}

#[derive(Default)]
pub(crate) struct Queue(BTreeMap<Ticket, Pending>);

impl Queue {
    pub(crate) fn tickets(&self, wanted: impl Fn(&Pending) -> bool) -> Vec<Ticket> {
        self.0.iter().filter(|(_, pending)| wanted(pending)).map(|(&ticket, _)| ticket).collect()
    }

    /// What new work on `lane` would wait for: the last piece of each stream that it follows.
    pub(crate) fn ahead_of(&self, lane: Lane) -> Vec<Ticket> {
        let mut seen = BTreeSet::new();
        let last =
            self.0.iter().rev().filter(|(_, it)| lane.follows(it.lane) && seen.insert(it.lane.id));
        last.map(|(&ticket, _)| ticket).collect()
    }

    /// The host functions that must return before `targets` have finished.
    pub(crate) fn gates(&self, targets: Vec<Ticket>) -> Vec<Ticket> {
        let mut gates = self.route(targets, &mut Dice::of(0));
        gates.retain(|ticket| self.0[ticket].is_function());
        gates
    }

    /// The work that cannot begin until a host function returns, through events too.
    pub(super) fn gated(&self) -> BTreeSet<Ticket> {
        let mut gated = BTreeSet::new();
        // Work waits only for lower tickets, so one pass is enough.
        for (&ticket, pending) in &self.0 {
            let holds = |it| gated.contains(it) || self.0.get(it).is_some_and(Pending::is_function);
            if pending.after.iter().any(holds) {
                gated.insert(ticket);
            }
        }
        gated
    }

    pub(super) fn contains(&self, ticket: Ticket) -> bool {
        self.0.contains_key(&ticket)
    }

    /// The oldest piece, if there are more than `most`.
    pub(super) fn overflow(&self, most: usize) -> Option<Ticket> {
        self.0.keys().next().copied().filter(|_| self.0.len() > most)
    }

    pub(super) fn push(&mut self, ticket: Ticket, lane: Lane, work: Work) {
        let mut after = self.ahead_of(lane);
        if let Work::After(other) = work {
            after.push(other);
        }
        self.0.insert(ticket, Pending { lane, since: Instant::now(), after, work: Some(work) });
    }

    /// An order in which `targets` can finish, with nothing in it that they do not need.
    pub(super) fn route(&self, mut targets: Vec<Ticket>, dice: &mut Dice) -> Vec<Ticket> {
        dice.shuffle(&mut targets);
        let mut stack: Vec<_> = targets.into_iter().map(|ticket| (ticket, false)).collect();
        let (mut route, mut seen) = (Vec::new(), BTreeSet::new());
        while let Some((ticket, is_prepared)) = stack.pop() {
            if is_prepared {
                route.push(ticket);
            } else if let Some(pending) = self.0.get(&ticket).filter(|_| seen.insert(ticket)) {
                stack.push((ticket, true));
                let first = stack.len();
                stack.extend(pending.after.iter().map(|&earlier| (earlier, false)));
                dice.shuffle(&mut stack[first..]);
            }
        }
        route
    }

    /// Takes a piece's work, if it may begin. Only a function stays queued, until it has returned.
    pub(super) fn begin(&mut self, ticket: Ticket) -> Option<Work> {
        if self.0.get(&ticket)?.after.iter().any(|&earlier| self.contains(earlier)) {
            return None;
        }
        let work = self.0.get_mut(&ticket)?.work.take()?;
        if !matches!(work, Work::Function(_)) {
            self.finish(ticket);
        }
        Some(work)
    }

    pub(super) fn finish(&mut self, ticket: Ticket) {
        self.0.remove(&ticket);
    }
}
