//! Batches: entries that finish in any order, and events that are each handed out once.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::Duration;

use warpcall_world::Parker;

use crate::driver::State;
use crate::group::{Group, Recall};
use crate::{Error, Manner, Property, QueuedEntry, Request, Storage};

/// A batch. No number is used twice, so a stale one is always refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BatchId(pub u64);

/// A request in a batch.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Entry {
    /// What to do.
    pub request: Request,
    /// It comes back untouched, and is all that links an event to its entry.
    pub cookie: u64,
}

impl Entry {
    /// An entry for `request`.
    pub fn new(request: Request, cookie: u64) -> Self {
        Self { request, cookie }
    }
}

/// How an entry ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// It moved this many bytes, which may be fewer than it asked for.
    Complete(usize),
    /// It failed, and may have moved some.
    Failed(Error),
    /// It was withdrawn before it began.
    Canceled,
}

/// The end of one entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Event {
    pub cookie: u64,
    pub outcome: Outcome,
}

#[derive(Default)]
pub(crate) struct Batch {
    capacity: usize,
    pub(crate) queued: usize,
    pub(crate) running: usize,
    events: VecDeque<Event>,
    /// Each is woken once there are this many events, or nothing is running.
    waiters: Vec<(usize, Arc<dyn Parker>)>,
    /// Those of its groups that have not ended.
    recalls: Vec<Weak<Recall>>,
}

impl Batch {
    /// Only collecting an event frees its slot.
    fn free_slots(&self) -> usize {
        self.capacity - (self.queued + self.running + self.events.len())
    }

    /// Returns whom to wake.
    pub(crate) fn post(&mut self, cookie: u64, outcome: Outcome) -> Vec<Arc<dyn Parker>> {
        self.events.push_back(Event { cookie, outcome });
        let (events, is_quiet) = (self.events.len(), self.running == 0);
        let woken = self.waiters.extract_if(.., |(wanted, _)| is_quiet || *wanted <= events);
        woken.map(|(_, waiter)| waiter).collect()
    }

    fn admit(&mut self, groups: &[Group]) {
        self.queued += groups.iter().map(|group| group.entries.len()).sum::<usize>();
        self.recalls.retain(|recall| recall.strong_count() > 0);
        self.recalls.extend(groups.iter().flat_map(|group| &group.recall).map(Arc::downgrade));
    }

    fn enlist(&mut self, wanted: usize, waiter: &Arc<dyn Parker>) {
        self.strike_off(waiter);
        self.waiters.push((wanted, waiter.clone()));
    }

    fn strike_off(&mut self, waiter: &Arc<dyn Parker>) {
        self.waiters.retain(|(_, known)| !Arc::ptr_eq(known, waiter));
    }
}

impl State {
    pub(crate) fn batch(&mut self, id: BatchId) -> Result<&mut Batch, Error> {
        self.batches.get_mut(&id).ok_or(Error::InvalidValue)
    }

    /// Ends a batch's queued entries with `outcome`, and has its running groups end the rest of theirs.
    pub(crate) fn withdraw(&mut self, id: BatchId, outcome: Outcome) -> Result<Withdrawal, Error> {
        let entries = self.workers.withdraw(id);
        let batch = self.batch(id)?;
        batch.queued = 0;
        for recall in batch.recalls.drain(..).filter_map(|recall| recall.upgrade()) {
            recall.with(|recalled| *recalled = Some(outcome));
        }
        let woken = entries.iter().flat_map(|entry| batch.post(entry.cookie, outcome)).collect();
        Ok(Withdrawal { batch: id, woken, _entries: entries })
    }
}

/// What is left to do once the lock is free.
pub(crate) struct Withdrawal {
    batch: BatchId,
    woken: Vec<Arc<dyn Parker>>,
    _entries: Vec<QueuedEntry>,
}

impl Storage {
    /// Makes a batch with `capacity` slots, from 1 to [`Property::BatchEntries`].
    pub fn create_batch(&self, capacity: usize) -> Result<BatchId, Error> {
        let most = self.shared.state.with(|state| {
            state.open_session().map(|session| session.properties.get(Property::BatchEntries))
        })?;
        if !(1..=most).contains(&(capacity as u64)) {
            return Err(Error::InvalidValue);
        }
        self.hire_workers(capacity)?;
        self.shared.state.with(|state| {
            let id = BatchId(state.new_number());
            state.batches.insert(id, Batch { capacity, ..Batch::default() });
            Ok(id)
        })
    }

    /// How many entries a batch can take now.
    pub fn free_slots(&self, batch: BatchId) -> Result<usize, Error> {
        self.shared.state.with(|state| state.batch(batch).map(|batch| batch.free_slots()))
    }

    /// Queues all of `entries`, or none. It does not wait for them.
    pub fn submit(&self, batch: BatchId, entries: &[Entry]) -> Result<(), Error> {
        let woken = self.shared.state.with(|state| {
            match state.batch(batch)?.free_slots() {
                _ if entries.is_empty() => return Err(Error::InvalidValue),
                free if entries.len() > free => return Err(Error::BatchFull),
                _ => {}
            }
            let mut queued = Vec::with_capacity(entries.len());
            for &Entry { ref request, cookie } in entries {
                let route = state.open_session()?.route(request.file, &request.base)?;
                let transfer = route.check(request, Manner::Batch)?;
                queued.push(QueuedEntry { number: state.new_number(), batch, cookie, transfer });
            }
            let groups = Group::split(&self.shared, queued);
            state.batch(batch)?.admit(&groups);
            let woken = state.workers.take_idle(groups.len());
            state.workers.queue.extend(groups);
            Ok(woken)
        })?;
        woken.iter().for_each(|worker| worker.unpark());
        Ok(())
    }

    /// Waits until `at_least` entries have ended, or all have, or `timeout` has passed. Then hands
    /// out up to `at_most` events, in the order in which they came.
    pub fn collect(
        &self,
        batch: BatchId,
        at_least: usize,
        at_most: usize,
        timeout: Option<Duration>,
    ) -> Result<Vec<Event>, Error> {
        if at_most == 0 || at_least > at_most {
            return Err(Error::InvalidValue);
        }
        let (clock, parker) = (&self.shared.clock, self.shared.lingering_parker());
        let deadline = timeout.and_then(|timeout| clock.monotonic().checked_add(timeout));
        loop {
            let left = deadline.map(|deadline| deadline.saturating_sub(clock.monotonic()));
            let events = self.shared.state.with(|state| {
                let batch = state.batch(batch)?;
                let may_get_more = batch.queued + batch.running > 0 && left != Some(Duration::ZERO);
                if batch.events.len() < at_least && may_get_more {
                    batch.enlist(at_least, &parker);
                    return Ok::<_, Error>(None);
                }
                batch.strike_off(&parker);
                Ok(Some(batch.events.drain(..at_most.min(batch.events.len())).collect()))
            })?;
            match (events, left) {
                (Some(events), _) => return Ok(events),
                _ if self.stand_in_for_workers(batch) => {}
                (None, Some(left)) => parker.park_timeout(left),
                (None, None) => parker.park(),
            }
        }
    }

    /// Withdraws the entries that have not begun, and waits for those that have. Every entry still
    /// gets its event.
    pub fn cancel(&self, batch: BatchId) -> Result<(), Error> {
        let withdrawal =
            self.shared.state.with(|state| state.withdraw(batch, Outcome::Canceled))?;
        self.complete(vec![withdrawal]);
        Ok(())
    }

    /// Cancels a batch and forgets it, with its events. Nothing of it touches memory afterwards.
    pub fn destroy_batch(&self, batch: BatchId) -> Result<(), Error> {
        loop {
            self.cancel(batch)?;
            let is_gone = self.shared.state.with(|state| {
                // Another thread may have submitted more.
                let is_quiet = state.batch(batch).map(|it| it.queued + it.running == 0)?;
                Ok::<_, Error>(is_quiet && state.batches.remove(&batch).is_some())
            });
            if is_gone? {
                return Ok(());
            }
        }
    }

    /// Wakes whoever waits for the withdrawn entries, and waits for those that had begun.
    pub(crate) fn complete(&self, withdrawals: Vec<Withdrawal>) {
        withdrawals.iter().flat_map(|it| &it.woken).for_each(|waiter| waiter.unpark());
        for Withdrawal { batch, .. } in withdrawals {
            let parker = self.shared.threads.parker();
            let must_wait = |state: &mut State| match state.batch(batch) {
                Ok(batch) if batch.running > 0 => {
                    batch.enlist(usize::MAX, &parker);
                    true
                }
                _ => false,
            };
            while self.shared.state.with(must_wait) {
                parker.park();
            }
        }
    }
}
