//! The queue of blocking jobs, and the loop of the workers that run them.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::task::Poll;

use warpcall_world::{Lock, Parker, Threads};

/// Jobs of one strand run one at a time, in order. Those that wait for their turn hold no worker,
/// so a blocked pipe cannot soak up the pool.
pub(crate) type Strand = usize;

pub(crate) struct Job {
    pub(crate) strand: Option<Strand>,
    /// Returns `Pending` to let other strands' jobs run before it is tried again.
    pub(crate) attempt: Box<dyn FnMut() -> Poll<()> + Send>,
}

#[derive(Default)]
struct Queue {
    ready: VecDeque<Job>,
    /// The strands that have a job ready or running, and the jobs behind it.
    busy_strands: BTreeMap<Strand, VecDeque<Job>>,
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
            match job.strand.map(|strand| queue.busy_strands.entry(strand)) {
                Some(Entry::Occupied(mut waiting)) => {
                    waiting.get_mut().push_back(job);
                    return None;
                }
                Some(Entry::Vacant(strand)) => _ = strand.insert(VecDeque::new()),
                None => {}
            }
            queue.ready.push_back(job);
            queue.sleepers.pop()
        });
        if let Some(sleeper) = sleeper {
            sleeper.unpark();
        }
    }

    /// Runs one job, if there is one.
    pub(crate) fn run_one(&self) -> bool {
        self.queue.with(|queue| queue.ready.pop_front()).map(|job| self.run(job)).is_some()
    }

    /// Nobody is woken for what this puts in the queue, because its caller looks there next.
    fn run(&self, mut job: Job) {
        if (job.attempt)().is_pending() {
            self.queue.with(|queue| queue.ready.push_back(job));
        } else if let Some(strand) = job.strand {
            self.queue.with(|queue| {
                match queue.busy_strands.get_mut(&strand).and_then(VecDeque::pop_front) {
                    Some(next) => queue.ready.push_back(next),
                    None => _ = queue.busy_strands.remove(&strand),
                }
            });
        }
    }

    /// Runs jobs until the pool is closed and empty.
    pub(crate) fn work(&self, parker: &Arc<dyn Parker>) {
        loop {
            let (job, closed) = self.queue.with(|queue| {
                // After an early return from `park`, this worker is still listed.
                queue.sleepers.retain(|sleeper| !Arc::ptr_eq(sleeper, parker));
                let job = queue.ready.pop_front();
                if job.is_none() {
                    queue.sleepers.push(parker.clone());
                }
                (job, queue.closed)
            });
            match job {
                Some(job) => self.run(job),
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
