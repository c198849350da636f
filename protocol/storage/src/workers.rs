//! The work that has not begun, and the threads that do it.

use std::collections::VecDeque;
use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use warpcall_world::{Joiner, Parker};

use crate::driver::{Shared, State};
use crate::group::Group;
use crate::read_ahead::Offer;
use crate::{BatchId, Error, Outcome, Storage, Transfer};

/// An entry that has not begun.
#[derive(Clone)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct QueuedEntry {
    /// Tells it from every other.
    pub number: u64,
    pub batch: BatchId,
    pub cookie: u64,
    pub transfer: Transfer,
}

#[derive(Default)]
pub(crate) struct Workers {
    pub(crate) queue: VecDeque<Group>,
    pub(crate) offers: VecDeque<Offer>,
    /// How many callers are in a large read, helped or not.
    pub(crate) large_reads: usize,
    idle: Vec<Arc<dyn Parker>>,
    joiners: Vec<Joiner>,
    /// Those that are still being started count too.
    hired: usize,
    is_stopping: bool,
}

impl Workers {
    pub(crate) fn take_idle(&mut self, count: usize) -> Vec<Arc<dyn Parker>> {
        self.idle.split_off(self.idle.len().saturating_sub(count))
    }

    pub(crate) fn withdraw(&mut self, batch: BatchId) -> Vec<QueuedEntry> {
        let withdrawn: VecDeque<_>;
        (withdrawn, self.queue) = self.queue.drain(..).partition(|group| group.batch == batch);
        withdrawn.into_iter().flat_map(|group| group.entries).collect()
    }

    /// Takes the first entry that is `wanted` out of its group.
    fn single_out(&mut self, wanted: impl Fn(&QueuedEntry) -> bool) -> Option<Group> {
        let at = self.queue.iter().position(|group| group.entries.iter().any(&wanted))?;
        let entries = &mut self.queue[at].entries;
        let entry = entries.remove(entries.iter().position(wanted)?);
        if entries.is_empty() {
            self.queue.remove(at);
        }
        Some(Group::of(entry))
    }
}

enum Work {
    Entries(Group),
    ReadAhead(Offer),
}

impl State {
    /// Marks a group that has left the queue as running.
    fn start(&mut self, group: Group) -> Option<Group> {
        let (batch, count) = (self.batch(group.batch).ok()?, group.entries.len());
        (batch.queued, batch.running) = (batch.queued - count, batch.running + count);
        Some(group)
    }

    /// Entries come first, because only a worker can run them.
    fn take_work(&mut self) -> Option<Work> {
        match self.workers.queue.pop_front() {
            Some(group) => self.start(group).map(Work::Entries),
            None => self.workers.offers.pop_front().map(Work::ReadAhead),
        }
    }
}

impl Shared {
    fn finish_entries(&self, group: Group) {
        let (batch, cookies) =
            (group.batch, Vec::from_iter(group.entries.iter().map(|it| it.cookie)));
        // Even then the entries must end, or their batch would wait for ever.
        let outcomes = catch_unwind(AssertUnwindSafe(|| group.run(self)))
            .unwrap_or_else(|_| vec![Outcome::Failed(Error::Internal); cookies.len()]);
        let woken = self.state.with(|state| {
            let batch = state.batch(batch).ok()?;
            let post = |(&cookie, &outcome)| {
                batch.running -= 1;
                batch.post(cookie, outcome)
            };
            Some(Vec::from_iter(cookies.iter().zip(&outcomes).flat_map(post)))
        });
        woken.iter().flatten().for_each(|waiter| waiter.unpark());
    }

    fn work(&self) {
        let parker = self.lingering_parker();
        loop {
            let (work, is_stopping) = self.state.with(|state| {
                let work = state.take_work();
                let workers = &mut state.workers;
                workers.idle.retain(|idle| !Arc::ptr_eq(idle, &parker));
                workers.idle.extend(work.is_none().then(|| parker.clone()));
                (work, workers.is_stopping)
            });
            match work {
                Some(Work::Entries(group)) => self.finish_entries(group),
                Some(Work::ReadAhead(offer)) => offer.accept(),
                None if is_stopping => return,
                None => parker.park(),
            }
        }
    }
}

impl Storage {
    /// Grows the pool towards `wanted`. It fails only if that leaves no worker at all.
    pub(crate) fn hire_workers(&self, wanted: usize) -> Result<(), Error> {
        let (state, wanted) = (&self.shared.state, wanted.min(self.shared.workers_max));
        let vacancies = state.with(|State { workers, .. }| {
            let vacancies = workers.hired..wanted;
            workers.hired += vacancies.len();
            vacancies
        });
        for number in vacancies {
            let (name, shared) = (format!("storage worker {number}"), self.shared.clone());
            let started = self.shared.threads.spawn(&name, Box::new(move || shared.work()));
            state.with(|State { workers, .. }| match started {
                Ok(joiner) => workers.joiners.push(joiner),
                Err(_) => workers.hired -= 1,
            });
        }
        let has_none = wanted > 0 && state.with(|state| state.workers.hired == 0);
        if has_none { Err(Error::Internal) } else { Ok(()) }
    }

    pub(crate) fn stop_workers(&self) {
        let (idle, joiners) = self.shared.state.with(|State { workers, .. }| {
            workers.is_stopping = true;
            (workers.take_idle(usize::MAX), mem::take(&mut workers.joiners))
        });
        idle.iter().for_each(|worker| worker.unpark());
        joiners.into_iter().for_each(|join| join());
    }

    fn run_first(&self, wanted: impl Fn(&QueuedEntry) -> bool) -> bool {
        let start =
            |state: &mut State| state.workers.single_out(wanted).and_then(|it| state.start(it));
        self.shared.state.with(start).map(|group| self.shared.finish_entries(group)).is_some()
    }

    /// Runs one of `batch`'s entries if there are no workers. Returns whether it did.
    pub(crate) fn stand_in_for_workers(&self, batch: BatchId) -> bool {
        self.shared.workers_max == 0 && self.run_first(|entry| entry.batch == batch)
    }

    /// The entries that no thread has taken, oldest first.
    pub fn queued_entries(&self) -> Vec<QueuedEntry> {
        self.shared.state.with(|state| {
            state.workers.queue.iter().flat_map(|group| &group.entries).cloned().collect()
        })
    }

    /// Runs the entry with this [number](QueuedEntry::number) on this thread. Returns whether it was
    /// still queued.
    pub fn run_entry(&self, number: u64) -> bool {
        self.run_first(|entry| entry.number == number)
    }
}
