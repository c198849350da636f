//! Fences, and holding a sequentially consistent one back.
//!
//! Such a fence comes after all earlier ones. So one that is on the wrong side of its signal still
//! orders everything if any thread of the block gets to it before the reader gets to its own, and
//! among hundreds one always does. In some runs these fences therefore wait until nobody else can
//! move, and the last to have come goes first.

use warpcall_world::{Order, Scope};

use crate::Site;
use crate::agent::{Sleeper, Wait};
use crate::engine::Engine;
use crate::spin::Spin;

pub(crate) struct HeldFence {
    thread: Sleeper,
    scope: Scope,
    site: Site,
}

impl Engine {
    pub(crate) fn fence(&mut self, order: Order, scope: Scope, site: Site) {
        if order.acquires() {
            self.agent().view.acquire_fence(scope);
        }
        self.journal_fence(order, scope, site);
        if order.releases() {
            self.agent().view.release_fence(scope);
        }
    }

    pub(crate) fn total_fence(&mut self, scope: Scope, site: Site) {
        self.gpu.total_fences.forget_ended_blocks(&self.gpu.ended_blocks);
        self.agents[self.current].view.enter_total_fence(scope, &self.gpu.total_fences);
        self.journal_fence(Order::AcqRel, scope, site);
        self.agents[self.current].view.leave_total_fence(scope, &mut self.gpu.total_fences);
    }

    /// The same for a processor, whose turn then ends. One that has just polled is a reader.
    pub(crate) fn reach_total_fence(&mut self, scope: Scope, site: Site) {
        let has_polled = self.agent().spin.as_deref().and_then(Spin::site).is_some();
        if has_polled || !self.scheduler.delays_fence() {
            return self.total_fence(scope, site);
        }
        let thread = self.block(Wait::Fence);
        self.gpu.held_fences.push(HeldFence { thread, scope, site });
    }

    /// Lets the last one that was held take effect, between two steps. Returns whether there was one.
    pub(crate) fn release_held_fence(&mut self) -> bool {
        let Some(HeldFence { thread, scope, site }) = self.gpu.held_fences.pop() else {
            return false;
        };
        self.current = thread.slot;
        self.total_fence(scope, site);
        self.wake(thread)
    }
}
