//! How real threads sleep, and how idle pollers share one of them.
//!
//! A device cannot wake a host thread, so somebody must keep looking. Waking up is what that costs,
//! so of all the idle pollers in a process only one, the lookout, does.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;
use std::{hint, thread};

use super::lock_despite_poison;
use crate::{Parker, Watch};

/// A reply usually follows within microseconds, so the first empty polls do not leave the core.
const SPINNING_POLLS: u32 = 256;
const YIELDING_POLLS: u32 = 2048;
/// With the 50 microseconds that Linux adds to a sleep, this bounds the latency of an idle server.
const LOOK_INTERVAL: Duration = Duration::from_micros(100);
/// A poller also has a clock to mind.
const DOZE_TIME_MAX: Duration = Duration::from_millis(50);

static DOZERS: Mutex<Dozers> = Mutex::new(Dozers { all: Vec::new(), has_lookout: false });

struct Dozers {
    all: Vec<(Arc<Bell>, Watch)>,
    has_lookout: bool,
}

#[derive(Default)]
struct State {
    is_rung: bool,
    is_awaited: bool,
}

#[derive(Default)]
struct Bell {
    state: Mutex<State>,
    wake: Condvar,
}

impl Bell {
    fn ring(&self) {
        let mut state = lock_despite_poison(&self.state);
        state.is_rung = true;
        let is_awaited = std::mem::take(&mut state.is_awaited);
        drop(state);
        // A notification is a system call, even with nobody to hear it.
        if is_awaited {
            self.wake.notify_one();
        }
    }

    /// Returns whether it was rung.
    fn wait(&self, timeout: Duration) -> bool {
        let is_silent = |state: &mut State| {
            state.is_awaited = true;
            !state.is_rung
        };
        let waited =
            self.wake.wait_timeout_while(lock_despite_poison(&self.state), timeout, is_silent);
        std::mem::take(&mut *waited.unwrap_or_else(PoisonError::into_inner).0).is_rung
    }
}

#[derive(Default)]
pub(super) struct OsParker(Arc<Bell>);

impl OsParker {
    fn doze(&self, watch: Watch) {
        let mut dozers = lock_despite_poison(&DOZERS);
        dozers.all.push((self.0.clone(), watch));
        let is_lookout = !std::mem::replace(&mut dozers.has_lookout, true);
        drop(dozers);
        if is_lookout {
            self.look_out();
        } else {
            self.0.wait(DOZE_TIME_MAX);
        }
        let mut dozers = lock_despite_poison(&DOZERS);
        dozers.all.retain(|(bell, _)| !Arc::ptr_eq(bell, &self.0));
        dozers.has_lookout &= !is_lookout;
        // The one that is woken finds nothing to do, and takes over as it dozes off again.
        let successor = dozers.all.first().filter(|_| !dozers.has_lookout).map(|it| it.0.clone());
        drop(dozers);
        successor.into_iter().for_each(|bell| bell.ring());
    }

    fn look_out(&self) {
        let mut changed = Vec::new();
        for _ in 0..DOZE_TIME_MAX.as_micros() / LOOK_INTERVAL.as_micros() {
            if self.0.wait(LOOK_INTERVAL) {
                return;
            }
            for (bell, Watch { memory, at, known }) in &lock_despite_poison(&DOZERS).all {
                memory.scan(*at, known, &mut changed);
                if changed.drain(..).next().is_some() {
                    bell.ring();
                }
            }
        }
    }
}

impl Parker for OsParker {
    fn park(&self) {
        self.0.wait(Duration::MAX);
    }

    fn park_timeout(&self, timeout: Duration) {
        self.0.wait(timeout);
    }

    fn idle(&self, empty_polls: u32) {
        self.idle_watching(empty_polls, &|| None);
    }

    fn idle_watching(&self, empty_polls: u32, watch: &dyn Fn() -> Option<Watch>) {
        if empty_polls < SPINNING_POLLS {
            hint::spin_loop();
        } else if empty_polls < YIELDING_POLLS {
            thread::yield_now();
        } else if let Some(watch) = watch() {
            self.doze(watch);
        } else {
            self.0.wait(LOOK_INTERVAL);
        }
    }

    fn unpark(&self) {
        self.0.ring();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Memory, Order, Scope, SharedMemory};

    fn watch(memory: &Arc<SharedMemory>, at: usize) -> Watch {
        Watch { memory: memory.clone(), at, known: vec![0] }
    }

    #[test]
    fn the_lookout_rings_just_those_whose_flags_have_changed_and_has_a_successor() {
        let memory = Arc::new(SharedMemory::zeroed(12));
        let [changed, unchanged] = [(); 2].map(|()| Arc::new(Bell::default()));
        let others = [(changed.clone(), watch(&memory, 4)), (unchanged.clone(), watch(&memory, 8))];
        lock_despite_poison(&DOZERS).all.extend(others);
        memory.store(4, 1, Order::Relaxed, Scope::System);
        let lookout = OsParker::default();
        lookout.look_out();
        assert!(changed.wait(Duration::ZERO) && !unchanged.wait(Duration::ZERO));

        lock_despite_poison(&DOZERS).all.remove(0);
        memory.store(0, 1, Order::Relaxed, Scope::System);
        lookout.doze(watch(&memory, 0));
        assert!(unchanged.wait(Duration::ZERO));
        let mut dozers = lock_despite_poison(&DOZERS);
        assert_eq!((dozers.all.drain(..).count(), dozers.has_lookout), (1, false));
    }
}
