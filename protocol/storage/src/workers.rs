//! The queue of entries that have not begun, and the threads that run them.

use std::collections::VecDeque;
use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use warpcall_world::{Joiner, Parker};

use crate::driver::{Shared, State};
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
    pub(crate) queue: VecDeque<QueuedEntry>,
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

    pub(crate) fn withdraw(&mut self, batch: BatchId) -> VecDeque<QueuedEntry> {
        let withdrawn;
        (withdrawn, self.queue) = self.queue.drain(..).partition(|entry| entry.batch == batch);
        withdrawn
    }
}

impl State {
    /// Marks the first entry that is `wanted` as running.
    fn start_entry(&mut self, wanted: impl Fn(&QueuedEntry) -> bool) -> Option<QueuedEntry> {
        let entry = self.workers.queue.remove(self.workers.queue.iter().position(wanted)?)?;
        let batch = self.batch(entry.batch).ok()?;
        (batch.queued, batch.running) = (batch.queued - 1, batch.running + 1);
        Some(entry)
    }
}

impl Shared {
    fn finish_entry(&self, QueuedEntry { batch, cookie, transfer, .. }: QueuedEntry) {
        // Even then the entry must end, or its batch would wait for ever.
        let result = catch_unwind(AssertUnwindSafe(|| transfer.run(self)));
        let outcome =
            result.unwrap_or(Err(Error::Internal)).map_or_else(Outcome::Failed, Outcome::Complete);
        let woken = self.state.with(|state| {
            let batch = state.batch(batch).ok()?;
            batch.running -= 1;
            Some(batch.post(cookie, outcome))
        });
        woken.iter().flatten().for_each(|waiter| waiter.unpark());
    }

    fn work(&self) {
        let parker = self.threads.parker();
        loop {
            let (entry, is_stopping) = self.state.with(|state| {
                let entry = state.start_entry(|_| true);
                let workers = &mut state.workers;
                workers.idle.retain(|idle| !Arc::ptr_eq(idle, &parker));
                workers.idle.extend(entry.is_none().then(|| parker.clone()));
                (entry, workers.is_stopping)
            });
            match entry {
                Some(entry) => self.finish_entry(entry),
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
        let entry = self.shared.state.with(|state| state.start_entry(wanted));
        entry.map(|entry| self.shared.finish_entry(entry)).is_some()
    }

    /// Runs one of `batch`'s entries if there are no workers. Returns whether it did.
    pub(crate) fn stand_in_for_workers(&self, batch: BatchId) -> bool {
        self.shared.workers_max == 0 && self.run_first(|entry| entry.batch == batch)
    }

    /// The entries that have not begun, oldest first.
    pub fn queued_entries(&self) -> Vec<QueuedEntry> {
        self.shared.state.with(|state| state.workers.queue.iter().cloned().collect())
    }

    /// Runs the entry with this [number](QueuedEntry::number) on this thread. Returns whether it was
    /// still queued.
    pub fn run_entry(&self, number: u64) -> bool {
        self.run_first(|entry| entry.number == number)
    }
}
