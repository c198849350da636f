//! A stream as a thread with a queue.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use super::bus::{self, Bus, StreamWork as Work};
use super::{SoftDevice, require_on};
use crate::device::{
    Allocation, Capabilities, DeviceError, MemoryOp, Place, RelayStep, Stream, relay_on_this_thread,
};
use crate::os::lock_despite_poison;
use crate::{Lock, Parker, Threads};

#[derive(Default)]
struct Queue {
    /// Each is in a lock of its own, which orders it after whoever enqueued it, and nothing else.
    waiting: VecDeque<Lock<Option<Work>>>,
    enqueued: u64,
    finished: u64,
    watchers: Vec<Arc<dyn Parker>>,
    is_dropped: bool,
}

struct Shared {
    queue: Mutex<Queue>,
    /// The first failure. Taking this lock is what orders finished work before a waiter.
    outcome: Lock<Result<(), DeviceError>>,
    runner: Arc<dyn Parker>,
}

/// A stream of a [`SoftDevice`].
pub struct SoftStream {
    id: u64,
    /// Weak, because the device keeps its idle copy engines.
    device: Weak<super::Shared>,
    threads: Arc<dyn Threads>,
    bus: Arc<dyn Bus>,
    shared: Arc<Shared>,
}

impl Shared {
    fn run(&self) {
        loop {
            let (next, is_dropped) = {
                let mut queue = lock_despite_poison(&self.queue);
                (queue.waiting.pop_front(), queue.is_dropped)
            };
            match next.and_then(|work| work.with(Option::take)) {
                Some(work) => self.finish(work()),
                None if is_dropped => return,
                None => self.runner.park(),
            }
        }
    }

    fn finish(&self, result: Result<(), DeviceError>) {
        self.outcome.with(|outcome| *outcome = outcome.and(result));
        let watchers = {
            let mut queue = lock_despite_poison(&self.queue);
            queue.finished += 1;
            std::mem::take(&mut queue.watchers)
        };
        watchers.iter().for_each(|watcher| watcher.unpark());
    }
}

impl SoftStream {
    pub(super) fn start(device: &SoftDevice, name: &str) -> Result<Self, DeviceError> {
        static STREAMS_MADE: AtomicU64 = AtomicU64::new(0);
        let (threads, bus) = (device.0.threads.clone(), device.0.bus.clone());
        let (outcome, runner) = (Lock::new(&*threads, Ok(())), threads.parker());
        let shared = Arc::new(Shared { queue: Mutex::default(), outcome, runner });
        let for_thread = shared.clone();
        // It is never joined: as in CUDA, destroying a stream does not wait for it.
        drop(threads.spawn(name, Box::new(move || for_thread.run())).map_err(no_thread)?);
        // Relaxed: the numbers only have to differ.
        let id = STREAMS_MADE.fetch_add(1, Ordering::Relaxed);
        Ok(Self { id, device: Arc::downgrade(&device.0), threads, bus, shared })
    }

    /// Enqueues anything that the device does, such as a kernel. A failure stays with the stream.
    pub fn enqueue(&self, work: impl FnOnce() -> Result<(), DeviceError> + Send + 'static) {
        self.submit(Box::new(work), false);
    }

    fn submit(&self, work: Work, has_wait: bool) {
        let work = self.bus.submit(work, has_wait);
        let envelope = Lock::<Option<Work>>::new(&*self.threads, None);
        envelope.with(|inside| *inside = Some(work));
        {
            let mut queue = lock_despite_poison(&self.shared.queue);
            queue.waiting.push_back(envelope);
            queue.enqueued += 1;
        }
        self.shared.runner.unpark();
    }
}

fn no_thread(_: std::io::Error) -> DeviceError {
    DeviceError::OutOfMemory
}

impl Drop for SoftStream {
    fn drop(&mut self) {
        lock_despite_poison(&self.shared.queue).is_dropped = true;
        self.shared.runner.unpark();
    }
}

impl Stream for SoftStream {
    fn id(&self) -> u64 {
        self.id
    }

    fn fill(&self, to: &Place, length: usize, byte: u8) -> Result<(), DeviceError> {
        to.require(length)?;
        let to = to.clone();
        self.enqueue(move || to.write(&vec![byte; length]));
        Ok(())
    }

    fn copy(&self, to: &Place, from: &Place, length: usize) -> Result<(), DeviceError> {
        to.require(length).and(from.require(length))?;
        let (to, from) = (to.clone(), from.clone());
        self.enqueue(move || {
            let mut bytes = vec![0; length];
            from.read(&mut bytes)?;
            to.write(&bytes)
        });
        Ok(())
    }

    fn call(&self, function: Box<dyn FnOnce() + Send>) -> Result<(), DeviceError> {
        self.enqueue(|| {
            function();
            Ok(())
        });
        Ok(())
    }

    fn relay(
        &self,
        memory: &Arc<dyn Allocation>,
        staging_bytes: usize,
        legs: usize,
        step: RelayStep,
    ) -> Result<(), DeviceError> {
        let memory = memory.clone();
        self.enqueue(move || relay_on_this_thread(&*memory, staging_bytes, legs, step));
        Ok(())
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::FULL
    }

    fn require_own(&self, place: &Place) -> Result<(), DeviceError> {
        require_on(self.device.as_ptr(), place)
    }

    fn batch(&self, batch: &[MemoryOp]) -> Result<(), DeviceError> {
        self.capabilities().admit(batch)?;
        batch.iter().filter_map(MemoryOp::word).try_for_each(|(word, _)| self.require_own(word))?;
        let has_wait = batch.iter().any(|op| matches!(op, MemoryOp::Wait { .. }));
        let (batch, bus, parker) = (batch.to_vec(), self.bus.clone(), self.shared.runner.clone());
        self.submit(Box::new(move || bus::run(&batch, &*bus, &*parker)), has_wait);
        Ok(())
    }

    fn is_idle(&self) -> Result<bool, DeviceError> {
        let is_busy = {
            let queue = lock_despite_poison(&self.shared.queue);
            queue.finished < queue.enqueued
        };
        if is_busy { Ok(false) } else { self.shared.outcome.with(|outcome| outcome.map(|()| true)) }
    }

    fn synchronize(&self) -> Result<(), DeviceError> {
        let (wanted, parker) =
            (lock_despite_poison(&self.shared.queue).enqueued, self.threads.parker());
        loop {
            {
                let mut queue = lock_despite_poison(&self.shared.queue);
                if queue.finished >= wanted {
                    break;
                }
                queue.watchers.push(parker.clone());
            }
            parker.park();
        }
        self.shared.outcome.with(|outcome| *outcome)
    }
}
