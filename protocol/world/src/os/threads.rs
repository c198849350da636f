//! The real [`Threads`].

use std::any::Any;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{io, thread};

use super::parker::OsParker;
use crate::{AnyLock, Joiner, Parker, Threads};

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
