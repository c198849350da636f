//! The queue of blocking jobs, and the loop of the workers that run them.

use std::collections::VecDeque;
use std::sync::Arc;

use warpcall_world::{Lock, Parker, Threads};

type Job = Box<dyn FnOnce() + Send>;

#[derive(Default)]
struct Queue {
    jobs: VecDeque<Job>,
    sleepers: Vec<Arc<dyn Parker>>,
    closed: bool,
}

/// Handlers wait for their jobs, so the slots and ports bound the queue's length.
pub(crate) struct Pool {
    queue: Lock<Queue>,
}

impl Pool {
    pub(crate) fn new(threads: &dyn Threads) -> Self {
        Self { queue: Lock::new(threads, Queue::default()) }
    }

    pub(crate) fn submit(&self, job: Job) {
        let sleeper = self.queue.with(|queue| {
            queue.jobs.push_back(job);
            queue.sleepers.pop()
        });
        if let Some(sleeper) = sleeper {
            sleeper.unpark();
        }
    }

    /// Runs one job, if there is one.
    pub(crate) fn run_one(&self) -> bool {
        self.queue.with(|queue| queue.jobs.pop_front()).map(|job| job()).is_some()
    }

    /// Runs jobs until the pool is closed and empty.
    pub(crate) fn work(&self, parker: &Arc<dyn Parker>) {
        loop {
            let (job, closed) = self.queue.with(|queue| {
                // After an early return from `park`, this worker is still listed.
                queue.sleepers.retain(|sleeper| !Arc::ptr_eq(sleeper, parker));
                let job = queue.jobs.pop_front();
                if job.is_none() {
                    queue.sleepers.push(parker.clone());
                }
                (job, queue.closed)
            });
            match job {
                Some(job) => job(),
                None if closed => return,
                None => parker.park(),
            }
        }
    }

    pub(crate) fn close(&self) {
        let sleepers = self.queue.with(|queue| {
            queue.closed = true;
            std::mem::take(&mut queue.sleepers)
        });
        sleepers.iter().for_each(|sleeper| sleeper.unpark());
    }
}
