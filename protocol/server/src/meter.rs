//! Bounds the stream bytes that all port calls hold at once.
//!
//! Nobody waits for these bytes, because a client that stalls would then hold up the others.

use std::sync::Arc;

use crate::shared::Shared;

/// This much of each call is not counted, so that ordinary calls never fail for others' sake. The
/// port count bounds its total.
const UNMETERED_BYTES: usize = 64 << 10;

/// The bytes that one call holds. Dropping it gives them back.
pub(crate) struct Meter {
    shared: Arc<Shared>,
    held: usize,
}

impl Meter {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        Self { shared, held: 0 }
    }

    fn counted(&self) -> usize {
        self.held.saturating_sub(UNMETERED_BYTES)
    }

    /// Takes up to `bytes` more, and returns how many there were.
    pub(crate) fn take(&mut self, bytes: usize) -> usize {
        let mut taken = bytes.min(UNMETERED_BYTES.saturating_sub(self.held));
        if taken < bytes {
            taken += self.shared.port_bytes_free.with(|free| {
                let granted = (bytes - taken).min(*free);
                *free -= granted;
                granted
            });
        }
        self.held += taken;
        taken
    }

    pub(crate) fn give_back(&mut self, bytes: usize) {
        let before = self.counted();
        self.held -= bytes;
        if let freed @ 1.. = before - self.counted() {
            self.shared.port_bytes_free.with(|free| *free += freed);
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.give_back(self.held);
    }
}
