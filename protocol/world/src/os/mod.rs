//! The real host and the real threads.
//!
//! Sockets, pipes, commands and timers are waited for by `async-io`, whose one thread sits in
//! `polling`'s poller. It starts when something first needs it.

mod files;
mod library;
mod network;
mod parker;
mod programs;
mod streams;
mod threads;

use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use async_io::{Async, Timer};
pub use files::{OsFiles, os_file};
pub use streams::ProcessStreams;
pub use threads::OsThreads;
pub(crate) use threads::lock_despite_poison;

use crate::{Clock, Direction, Wait};

/// The operating system's clock, network and programs.
pub(crate) struct Os {
    started: Instant,
}

impl Os {
    pub(crate) fn new() -> Self {
        Self { started: Instant::now() }
    }
}

/// The operating system's clock, for code that needs no other part of a host.
pub fn os_clock() -> Arc<dyn Clock> {
    Arc::new(Os::new())
}

impl Clock for Os {
    fn wall(&self) -> Duration {
        SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
    }

    fn monotonic(&self) -> Duration {
        self.started.elapsed()
    }

    fn sleep(&self, duration: Duration) -> Wait {
        let timer = Timer::after(duration);
        Box::pin(async { _ = timer.await })
    }
}

/// If the poller fails, the transfer that is tried next says why.
fn ready<T: AsFd + Send + Sync + 'static>(source: &Arc<Async<T>>, direction: Direction) -> Wait {
    let source = source.clone();
    Box::pin(async move {
        _ = match direction {
            Direction::Read => source.readable().await,
            Direction::Write => source.writable().await,
        };
    })
}
