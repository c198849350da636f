//! A run's user asking it to end.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

/// How long a wait may take to notice.
pub(crate) const LOOK_INTERVAL: Duration = Duration::from_millis(50);
/// A wait goes on for this long all the same, so that what is about to end can clean up.
const GRACE: Duration = Duration::from_millis(500);

/// Whatever ends after it is raised may have been cut short, and so has no verdict.
#[derive(Clone, Debug, Default)]
pub(crate) struct Interrupt(pub(crate) Arc<AtomicBool>);

impl Interrupt {
    pub(crate) fn is_raised(&self) -> bool {
        // Relaxed: the flag publishes nothing.
        self.0.load(Ordering::Relaxed)
    }

    /// Whether a wait that may take `patience` is over.
    pub(crate) fn ends(&self, started: Instant, patience: Duration) -> bool {
        started.elapsed() >= if self.is_raised() { patience.min(GRACE) } else { patience }
    }

    /// The next value, unless the wait for it [ends](Self::ends).
    pub(crate) fn receive<T>(
        &self,
        from: &Receiver<T>,
        patience: Duration,
    ) -> Result<T, RecvTimeoutError> {
        let started = Instant::now();
        loop {
            match from.recv_timeout(LOOK_INTERVAL.min(patience)) {
                Err(RecvTimeoutError::Timeout) if !self.ends(started, patience) => {}
                result => return result,
            }
        }
    }
}
