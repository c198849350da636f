//! The polling loop that the ring and the ports share.

use std::sync::Arc;

use crate::context::Context;
use crate::tasks::Doorbell;

/// The protocol's half of a driver.
pub(crate) trait Endpoint {
    /// Looks at the shared memory once, and returns whether that led to any work. Unless `admit`
    /// is set, only calls that have already begun go on.
    fn poll(&mut self, admit: bool) -> bool;

    /// Runs the handler of a slot or a port that was woken.
    fn resume(&mut self, index: usize);

    /// Ends the handlers that are still waiting.
    fn abandon(&mut self);
}

/// A driver that can still be sent to its thread. Its handlers cannot.
pub(crate) struct DriverPlan {
    pub(crate) name: String,
    pub(crate) doorbell: Arc<Doorbell>,
    pub(crate) build: Box<dyn FnOnce() -> Driver + Send>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Activity {
    Busy,
    Idle,
    Finished,
}

pub(crate) struct Driver {
    context: Context,
    endpoint: Box<dyn Endpoint>,
    draining: bool,
}

impl Driver {
    pub(crate) fn new(context: Context, endpoint: Box<dyn Endpoint>) -> Self {
        Self { context, endpoint, draining: false }
    }

    /// The poll that first sees a stop is the last sweep for new requests, so nothing published
    /// before the stop is lost. The driver is finished once only clients could move it on.
    pub(crate) fn poll(&mut self) -> Activity {
        let mail = self.context.doorbell().collect();
        for &index in &mail.woken {
            self.endpoint.resume(index);
        }
        let found_work = self.endpoint.poll(!self.draining);
        self.draining = mail.stop;
        if found_work || !mail.woken.is_empty() {
            Activity::Busy
        } else if self.draining && !self.context.has_jobs() {
            self.endpoint.abandon();
            Activity::Finished
        } else {
            Activity::Idle
        }
    }

    /// Polls until finished. With `runs_jobs`, it is its own worker too.
    pub(crate) fn run(&mut self, runs_jobs: bool) {
        let mut empty_polls = 0_u32;
        loop {
            let activity = self.poll();
            if activity == Activity::Finished {
                // Jobs that no handler waits for, such as the log's, may be left.
                while runs_jobs && self.context.shared().pool.run_one() {}
                return;
            }
            if (runs_jobs && self.context.shared().pool.run_one()) || activity == Activity::Busy {
                empty_polls = 0;
            } else {
                self.context.doorbell().idle(empty_polls);
                empty_polls = empty_polls.saturating_add(1);
            }
        }
    }
}
