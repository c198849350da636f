//! Waiting for something that is likely to come soon.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use warpcall_world::{Clock, Lock, Parker};

use crate::driver::Shared;

/// About what it costs to put a thread to sleep and wake it again.
const LINGER: Duration = Duration::from_micros(100);

/// A parker that polls for a moment before it sleeps, so that busy threads need no waking.
struct Lingering {
    is_woken: Lock<bool>,
    parker: Arc<dyn Parker>,
    clock: Arc<dyn Clock>,
}

impl Shared {
    pub(crate) fn lingering_parker(&self) -> Arc<dyn Parker> {
        let (is_woken, parker) = (Lock::new(&*self.threads, false), self.threads.parker());
        Arc::new(Lingering { is_woken, parker, clock: self.clock.clone() })
    }
}

impl Parker for Lingering {
    fn park(&self) {
        let (started, mut polls) = (self.clock.monotonic(), 0);
        while !self.is_woken.with(mem::take) {
            if self.clock.monotonic().saturating_sub(started) < LINGER {
                self.parker.idle(polls);
                polls = polls.saturating_add(1);
            } else {
                self.parker.park();
            }
        }
    }

    fn park_timeout(&self, timeout: Duration) {
        self.parker.park_timeout(timeout);
    }

    fn idle(&self, empty_polls: u32) {
        self.parker.idle(empty_polls);
    }

    fn unpark(&self) {
        self.is_woken.with(|is_woken| *is_woken = true);
        self.parker.unpark();
    }
}
