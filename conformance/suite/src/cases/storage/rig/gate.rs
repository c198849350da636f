//! Holding a stream or a file back until the case lets it go.

use std::sync::Arc;
use std::time::Duration;

use warpcall_world::{Clock, Lock, Parker, Threads};

use crate::program::Bench;

/// So that a case which has failed leaves nothing waiting for ever.
const GIVES_WAY_AFTER: Duration = Duration::from_secs(15);

#[derive(Default)]
struct State {
    is_open: bool,
    has_had_a_caller: bool,
    waiters: Vec<Arc<dyn Parker>>,
}

#[derive(Clone)]
pub(crate) struct Gate {
    state: Arc<Lock<State>>,
    threads: Arc<dyn Threads>,
    clock: Arc<dyn Clock>,
}

impl Gate {
    pub(super) fn new(bench: &Bench) -> Self {
        let state = Arc::new(Lock::new(&**bench.threads(), State::default()));
        Self { state, threads: bench.threads().clone(), clock: bench.clock().clone() }
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let waiters = self.state.with(|state| {
            change(state);
            std::mem::take(&mut state.waiters)
        });
        waiters.iter().for_each(|waiter| waiter.unpark());
    }

    fn wait_until(&self, is_met: fn(&State) -> bool) {
        let (parker, end) = (self.threads.parker(), self.clock.monotonic() + GIVES_WAY_AFTER);
        let must_wait = |state: &mut State| {
            state.waiters.push(parker.clone());
            !is_met(state)
        };
        while self.clock.monotonic() < end && self.state.with(must_wait) {
            parker.park_timeout(end.saturating_sub(self.clock.monotonic()));
        }
    }

    pub(super) fn pass(&self) {
        self.change(|state| state.has_had_a_caller = true);
        self.wait_until(|state| state.is_open);
    }

    /// Waits until something has come to the gate, unless that is open.
    pub(crate) fn await_a_caller(&self) {
        self.wait_until(|state| state.has_had_a_caller || state.is_open);
    }

    pub(crate) fn open(&self) {
        self.change(|state| state.is_open = true);
    }
}
