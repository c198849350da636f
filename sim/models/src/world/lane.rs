//! A warp as one thread of a model.

use std::ops::ControlFlow;

use warpcall_world::{Collective, Lane, LaneMask, Round, WarpLane, run_warp};

use super::{execution, exploring, waiting};
use crate::Reason;

/// A lane whose pause blocks its whole warp, so it must not spin on another lane of that warp.
pub(crate) struct ModelLane(WarpLane);

impl ModelLane {
    /// Without this a lane runs on alone, and its request is answered before a sibling's begins.
    /// Each lane needs a slot of its own, since one that waits for a slot holds up its whole warp.
    pub(crate) async fn let_siblings_catch_up(&self) {
        self.converged(0).await;
    }
}

impl Lane for ModelLane {
    fn index(&self) -> u32 {
        self.0.index()
    }

    fn warp(&self) -> u32 {
        self.0.warp()
    }

    /// The access itself was the switch point.
    async fn step(&self) {}

    async fn pause(&self) {
        exploring::count_empty_poll();
        waiting::await_polled_flags(None);
    }

    fn converged(&self, key: u128) -> impl Future<Output = LaneMask> {
        self.0.converged(key)
    }

    fn collective(&self, mask: LaneMask, operation: Collective) -> impl Future<Output = u64> {
        self.0.collective(mask, operation)
    }
}

/// Runs `program` on the first `lanes` lanes of a warp, on the calling thread.
pub(crate) fn run_lanes(warp: u32, lanes: u32, program: impl AsyncFn(&ModelLane)) {
    let program = &program;
    let lane = |lane| async move { program(&ModelLane(lane)).await };
    // A pause never gives its round up, so a round without a move is one of unmet collectives.
    let between_rounds = |round| match round {
        Round::Advanced if execution::step() => ControlFlow::Continue(()),
        _ => ControlFlow::Break(()),
    };
    let (reason, problem) = match run_warp(warp, LaneMask::first(lanes), lane, between_rounds) {
        Ok(LaneMask::EMPTY) => return,
        Ok(stuck) => (Reason::Hang, format!("{stuck} never leave a collective")),
        Err(misuse) => (Reason::Protocol, misuse.to_string()),
    };
    execution::fail(reason, format!("in warp {warp}, {problem}"));
    execution::unwind();
}
