//! Clients that stop for good, and what the server still owes them.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use warpcall_server::{Awaiting, Server};
use warpcall_sim::{Core, SimLane, choose, note};
use warpcall_wire::ports::Side;

use crate::case::Plan;
use crate::finding::{Rule, Violation};

const STOPS: &str = "stops for good";

/// Stops a warp, or all of them, once its lanes have taken a number of steps.
pub(super) struct Stopper {
    warp: Option<u32>,
    steps_left: Cell<usize>,
    has_stopped: Cell<bool>,
    /// What each lane of the Rust client does last.
    trap: Option<Box<dyn Fn()>>,
}

impl Stopper {
    pub(super) fn of_any_warp(plan: &Plan, trap: Option<Box<dyn Fn()>>) -> Self {
        let (warp, steps) = (choose(plan.warps.len()) as u32, choose(8 << choose(9)));
        Self { warp: Some(warp), trap, ..Self::of_every_warp(steps) }
    }

    /// A client whose memory is scribbled on can talk to the server for ever.
    pub(super) fn of_every_warp(steps: usize) -> Self {
        Self { warp: None, steps_left: Cell::new(steps), has_stopped: Cell::new(false), trap: None }
    }

    pub(super) fn stops(&self, warp: u32) -> bool {
        self.warp.is_none_or(|own| own == warp)
    }

    /// Whether a warp has stopped. If not, none will: it is asleep on a timer that outlasts the run's patience.
    pub(super) fn settle(&self) -> bool {
        if !self.has_stopped.get() {
            self.steps_left.set(usize::MAX);
        }
        self.has_stopped.get()
    }

    pub(super) async fn run(&self, lane: &SimLane, script: impl Future<Output = ()>) {
        let mut script = pin!(script);
        let stops = poll_fn(|context| match self.grants_a_step() {
            true => script.as_mut().poll(context).map(|()| false),
            false => Poll::Ready(true),
        });
        if stops.await {
            if !self.has_stopped.replace(true) {
                note(STOPS);
            }
            self.trap.iter().for_each(|trap| trap());
            lane.halt().await;
        }
    }

    /// Halts a thread of the script kernel, if its warp's time has come.
    pub(super) fn halts(&self, core: &mut Core) -> bool {
        if self.grants_a_step() {
            return false;
        }
        if !self.has_stopped.replace(true) {
            core.note(STOPS);
        }
        core.halt();
        true
    }

    fn grants_a_step(&self) -> bool {
        let left = self.steps_left.get().checked_sub(1);
        left.map(|left| self.steps_left.set(left)).is_some()
    }
}

/// Once nobody can move, the server may hold a request only for a peer or for buffers that the
/// stopped warp has, or behind one that waits for a peer.
pub(super) fn check_owes_nothing(server: &Server) -> Result<(), Violation> {
    let survey = server.status();
    let held =
        || survey.occupants.iter().filter(|it| it.owner == Side::Server && it.opcode.is_some());
    let is_blocked = held().any(|it| matches!(it.awaiting, Some(Awaiting::Input | Awaiting::Peer)));
    let is_excused = |awaiting| match awaiting {
        Some(Awaiting::Input | Awaiting::Peer | Awaiting::Timer | Awaiting::Buffers) => true,
        Some(Awaiting::Turn) => is_blocked,
        _ => false,
    };
    Rule::Termination.require(held().all(|it| is_excused(it.awaiting)), || {
        format!("a warp stopped, and the server then left requests unserved\n{survey}")
    })
}
