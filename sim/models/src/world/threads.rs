//! `Threads` under a checker.

use std::any::Any;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, TryLockError};

use shuttle::rand::Rng;
use warpcall_world::{AnyLock, Joiner, Parker, Threads, panic_message};

use super::Checker;
use super::execution::{self, switching, with};
use super::exploring::{count_empty_poll, unexplored};
use super::waiting::{self, Object, Thread, Wait};

/// Under shuttle, one `park` in this many returns early, as `Parker` allows.
const PARKS_PER_EARLY_RETURN: u32 = 8;

pub(crate) struct ModelThreads;

/// Starts a thread, whose panic rejects the execution.
pub(crate) fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> Joiner {
    spawn_boxed(name, Box::new(body))
}

/// A copy of both checkers' spawning for each closure would be slow to build.
fn spawn_boxed(name: &str, body: Box<dyn FnOnce() + Send>) -> Joiner {
    let index = with(|execution| {
        execution.threads.push(Thread::new(name));
        execution.threads.len() - 1
    });
    let root = move || {
        with(|execution| execution.running = index);
        if let Err(panic) = catch_unwind(AssertUnwindSafe(body)) {
            execution::fail_with_panic(panic_message(&*panic));
        }
        with(|execution| {
            execution.threads[index].has_ended = true;
            execution.wake(|thread| thread.wait == Some(Wait::Thread(index)));
            execution.look_for_hang();
        });
    };
    let join = switching(|checker| checker.spawn(root));
    Box::new(move || {
        if execution::step() && !with(|execution| execution.threads[index].has_ended) {
            waiting::block(Wait::Thread(index));
        }
        if execution::is_live() {
            switching(|_| join());
        }
    })
}

impl Threads for ModelThreads {
    fn spawn(&self, name: &str, body: Box<dyn FnOnce() + Send>) -> io::Result<Joiner> {
        Ok(spawn_boxed(name, body))
    }

    fn lock(&self, value: Box<dyn Any + Send>) -> Box<dyn AnyLock> {
        let under_loom = with(|execution| execution.checker == Checker::Loom);
        let ordering = under_loom.then(|| loom::sync::Mutex::new(()));
        Box::new(ModelLock { value: Mutex::new(value), ordering })
    }

    fn parker(&self) -> Arc<dyn Parker> {
        Arc::new(ModelParker::default())
    }
}

struct ModelLock {
    value: Mutex<Box<dyn Any + Send>>,
    /// Taken for an instant on the way in and on the way out. That tells loom what the lock orders,
    /// and leaves the waiting to this crate, which can end it.
    ordering: Option<loom::sync::Mutex<()>>,
}

impl AnyLock for ModelLock {
    fn with(&self, critical: &mut dyn FnMut(&mut dyn Any)) {
        let wait = Wait::Lock(ptr::from_ref(self).addr());
        let order = || self.ordering.iter().for_each(|mutex| drop(mutex.lock()));
        let mut value = loop {
            if execution::step() {
                switching(|checker| {
                    checker.offer_switch();
                    order();
                });
            }
            match self.value.try_lock() {
                Ok(value) => break value,
                Err(TryLockError::Poisoned(poisoned)) => break poisoned.into_inner(),
                Err(TryLockError::WouldBlock) if execution::is_live() => waiting::block(wait),
                Err(TryLockError::WouldBlock) => switching(Checker::yield_now),
            }
        };
        critical(&mut **value);
        drop(value);
        if execution::is_live() {
            with(|execution| execution.wake(|thread| thread.wait == Some(wait)));
            match self.ordering {
                Some(_) => unexplored(order),
                // Wake-ups get lost between leaving a lock and parking.
                None => switching(Checker::offer_switch),
            }
        }
    }
}

#[derive(Default)]
struct ModelParker {
    /// Relaxed throughout: all of a model's threads are one OS thread.
    is_unparked: AtomicBool,
}

impl ModelParker {
    fn object(&self) -> Object {
        ptr::from_ref(self).addr()
    }

    fn unless_unparked(&self, wait: impl FnOnce()) {
        count_empty_poll();
        if !self.is_unparked.swap(false, Ordering::Relaxed) {
            wait();
            self.is_unparked.store(false, Ordering::Relaxed);
        }
    }
}

impl Parker for ModelParker {
    fn park(&self) {
        self.unless_unparked(|| {
            let returns_early = with(|execution| execution.checker == Checker::Shuttle)
                && shuttle::rand::thread_rng().gen_ratio(1, PARKS_PER_EARLY_RETURN);
            if !returns_early {
                waiting::block(Wait::Parker(self.object()));
            }
        });
    }

    fn idle(&self, _: u32) {
        self.unless_unparked(|| waiting::await_polled_flags(Some(self.object())));
    }

    fn unpark(&self) {
        self.is_unparked.store(true, Ordering::Relaxed);
        let waits = [Some(Wait::Parker(self.object())), Some(Wait::Flags(Some(self.object())))];
        with(|execution| execution.wake(|thread| waits.contains(&thread.wait)));
    }
}
