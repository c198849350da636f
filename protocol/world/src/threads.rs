//! Threads, locks and parking, as a trait, so that a simulator or a model checker can own them.

use std::any::Any;
use std::io;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use crate::Memory;

/// Waits for a spawned thread to end.
pub type Joiner = Box<dyn FnOnce() + Send>;

/// Everything that the server needs in order to run concurrently.
pub trait Threads: Send + Sync {
    /// Starts a thread.
    fn spawn(&self, name: &str, body: Box<dyn FnOnce() + Send>) -> io::Result<Joiner>;

    /// Puts `value` behind a lock. [`Lock::new`] is the typed way to call this.
    fn lock(&self, value: Box<dyn Any + Send>) -> Box<dyn AnyLock>;

    /// Makes a place for one thread to sleep.
    fn parker(&self) -> Arc<dyn Parker>;
}

/// A mutual-exclusion lock around a value of any type.
pub trait AnyLock: Send + Sync {
    /// Calls `critical` exactly once, with the lock held.
    fn with(&self, critical: &mut dyn FnMut(&mut dyn Any));
}

/// Lets one thread sleep until another wakes it. A wake-up that comes first is kept, and either
/// way of waiting may return early. Waking orders no memory: pass data through a [`Lock`].
pub trait Parker: Send + Sync {
    /// Sleeps until [`unpark`](Self::unpark).
    fn park(&self);

    /// The same, for at most `timeout`. The default returns at once, which is only wasteful.
    fn park_timeout(&self, _timeout: Duration) {}

    /// Waits until [`unpark`](Self::unpark), or until shared memory is worth polling again.
    /// `empty_polls` counts the polls in a row that found nothing. It is for loops that never give
    /// up: the simulator does not return from it until something changes.
    fn idle(&self, empty_polls: u32);

    /// The same, for a poller that may be able to say which flags its next work will change.
    /// Another thread can then watch those for it.
    fn idle_watching(&self, empty_polls: u32, _watch: &dyn Fn() -> Option<Watch>) {
        self.idle(empty_polls);
    }

    /// Ends the current wait, or else the next one.
    fn unpark(&self);
}

/// The flags from `at` on, and what they hold while there is nothing to do.
#[allow(missing_docs)]
pub struct Watch {
    pub memory: Arc<dyn Memory>,
    pub at: usize,
    pub known: Vec<u32>,
}

/// A lock that belongs to a [`Threads`].
pub struct Lock<T> {
    inner: Box<dyn AnyLock>,
    value: PhantomData<fn() -> T>,
}

impl<T: Send + 'static> Lock<T> {
    /// Puts `value` behind one of `threads`' locks.
    pub fn new(threads: &dyn Threads, value: T) -> Self {
        Self { inner: threads.lock(Box::new(value)), value: PhantomData }
    }

    /// Runs `critical` with the lock held.
    pub fn with<R>(&self, critical: impl FnOnce(&mut T) -> R) -> R {
        let mut critical = Some(critical);
        let mut result = None;
        self.inner.with(&mut |value| {
            result = critical.take().zip(value.downcast_mut()).map(|(run, value)| run(value));
        });
        result.expect("a lock hands back the value that it was given, once")
    }
}

/// The text of a caught panic.
pub fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let owned = panic.downcast_ref::<String>().map(String::as_str);
    owned.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message")
}
