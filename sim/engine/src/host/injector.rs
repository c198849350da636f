//! Choosing faults by the seed.

use std::sync::{Arc, Mutex};
use std::task::Wake;
use std::time::Duration;

use warpcall_world::{Fault, Injector};

use super::network::SimNetwork;
use super::{lock, time};
use crate::engine::{switch, with_engine};
use crate::{choose, note};

const SLOW_MICROSECONDS_MAX: usize = 300;
/// A client whose peer met a fault may wait for it for ever, so the network fails this long after.
const OUTAGE_DELAY: Duration = Duration::from_secs(3600);

/// Which faults a simulated host has. In any mix they stop after a while.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FaultMix {
    /// Nothing goes wrong.
    None,
    /// Those that a server must hide from its devices.
    Hidden,
    /// Those that are [visible](Fault::is_visible) too.
    All,
}

#[derive(Default)]
struct State {
    faults: Vec<Fault>,
    hidden_left: usize,
    visible_left: usize,
    open_objects: isize,
}

pub(super) struct SeededInjector {
    /// One call in this many meets a fault, while there are any left.
    rarity: usize,
    state: Mutex<State>,
    network: SimNetwork,
}

fn one_of(options: &[usize]) -> usize {
    options[choose(options.len())]
}

impl SeededInjector {
    pub(super) fn new(mix: FaultMix, network: SimNetwork) -> Self {
        let (mut rarity, mut state) = (1, State::default());
        if mix != FaultMix::None {
            (rarity, state.hidden_left) = (one_of(&[1, 2, 4, 12]), one_of(&[4, 16, 64]));
        }
        if mix == FaultMix::All {
            state.visible_left = one_of(&[1, 2, 8]);
        }
        Self { rarity, state: Mutex::new(state), network }
    }

    pub(super) fn faults(&self) -> Vec<Fault> {
        lock(&self.state).faults.clone()
    }

    pub(super) fn open_objects(&self) -> isize {
        lock(&self.state).open_objects
    }

    pub(super) fn schedule_outage(&self) {
        time::wake_after(OUTAGE_DELAY, Arc::new(Outage(self.network.clone())).into());
    }

    pub(super) fn is_disturbed(&self) -> bool {
        self.network.has_failed_a_call()
            || lock(&self.state).faults.iter().any(|fault| fault.is_visible())
    }

    fn draw(&self, possible: &[Fault]) -> Option<Fault> {
        let mut state = lock(&self.state);
        let has_any = state.hidden_left + state.visible_left > 0;
        if !has_any || !with_engine(|engine| engine.scheduler.once_in(self.rarity)) {
            return None;
        }
        let fault = *possible.get(choose(possible.len()))?;
        let left =
            if fault.is_visible() { &mut state.visible_left } else { &mut state.hidden_left };
        *left = left.checked_sub(1)?;
        state.faults.push(fault);
        note(format_args!("meets a fault: {fault}"));
        Some(fault)
    }
}

struct Outage(SimNetwork);

impl Wake for Outage {
    fn wake(self: Arc<Self>) {
        self.0.fail();
    }
}

impl Injector for SeededInjector {
    fn inject(&self, possible: &[Fault]) -> Option<Fault> {
        switch();
        let fault = self.draw(possible)?;
        if fault == Fault::Slow {
            time::sleep(Duration::from_micros(1 + choose(SLOW_MICROSECONDS_MAX) as u64));
        } else if fault.is_visible() {
            self.schedule_outage();
        }
        Some(fault)
    }

    fn portion(&self, length: usize) -> usize {
        [1, length - 1, 1 + choose(length - 1)][choose(3)]
    }

    fn count_open(&self, change: isize) {
        lock(&self.state).open_objects += change;
    }
}
