//! The real [`Threads`].

use std::any::Any;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{hint, io, thread};

use crate::{AnyLock, Joiner, Parker, Threads};

/// A reply usually follows within microseconds, so the first empty polls do not leave the core.
const SPINNING_POLLS: u32 = 64;
const YIELDING_POLLS: u32 = 2048;
/// A device cannot wake a host thread, so this bounds the latency of an idle server.
const IDLE_SLEEP: Duration = Duration::from_micros(100);

/// The operating system's threads.
#[derive(Clone, Copy, Debug, Default)]
pub struct OsThreads;

impl Threads for OsThreads {
    fn spawn(&self, name: &str, body: Box<dyn FnOnce() + Send>) -> io::Result<Joiner> {
        let thread = thread::Builder::new().name(name.to_owned()).spawn(body)?;
        // The panic hook has already reported a panic, and joining may happen inside a destructor.
        Ok(Box::new(move || drop(thread.join())))
    }

    fn lock(&self, value: Box<dyn Any + Send>) -> Box<dyn AnyLock> {
        Box::new(OsLock(Mutex::new(value)))
    }

    fn parker(&self) -> Arc<dyn Parker> {
        Arc::new(OsParker::default())
    }
}

/// One handler's panic must not take the locks that every other request needs down with it.
pub(crate) fn lock_despite_poison<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct OsLock(Mutex<Box<dyn Any + Send>>);

impl AnyLock for OsLock {
    fn with(&self, critical: &mut dyn FnMut(&mut dyn Any)) {
        critical(&mut **lock_despite_poison(&self.0));
    }
}

#[derive(Default)]
struct OsParker {
    woken: Mutex<bool>,
    wake: Condvar,
}

impl Parker for OsParker {
    fn park(&self) {
        let woken = self.wake.wait_while(lock_despite_poison(&self.woken), |woken| !*woken);
        *woken.unwrap_or_else(PoisonError::into_inner) = false;
    }

    fn idle(&self, empty_polls: u32) {
        if empty_polls < SPINNING_POLLS {
            hint::spin_loop();
        } else if empty_polls < YIELDING_POLLS {
            thread::yield_now();
        } else {
            self.park_timeout(IDLE_SLEEP);
        }
    }

    fn park_timeout(&self, timeout: Duration) {
        let woken = lock_despite_poison(&self.woken);
        let woken = self.wake.wait_timeout_while(woken, timeout, |woken| !*woken);
        *woken.unwrap_or_else(PoisonError::into_inner).0 = false;
    }

    fn unpark(&self) {
        *lock_despite_poison(&self.woken) = true;
        self.wake.notify_one();
    }
}
