//! The polling loop that the ring and the ports share.

use std::sync::Arc;
use std::time::Duration;

use warpcall_world::Watch;

use crate::chores::{Chores, FIRST_CHORE};
use crate::orders::{Answers, Order};
use crate::stalls::StallWatch;
use crate::{Context, Event, Occupant, Survey, log};

/// The protocol's half of a driver.
pub(crate) trait Endpoint {
    /// Looks at the shared memory once, and returns whether that led to any work. Unless `admit`
    /// is set, only calls that have already begun go on.
    fn poll(&mut self, admit: bool) -> bool;

    /// Runs the handler of a slot or a port that was woken.
    fn resume(&mut self, index: usize);

    /// Ends the handlers that are still waiting.
    fn abandon(&mut self);

    /// Lists what is in use.
    fn survey(&self, now: Duration) -> Vec<Occupant>;

    /// Whether an interrupt is sure to announce the next request, so that nobody need poll for it.
    fn is_quiet(&self) -> bool {
        false
    }

    /// The flags of which one must change before a poll can find work, if that is known.
    fn watch(&self) -> Option<Watch>;

    /// Starts afresh after [`abandon`](Self::abandon).
    fn reset(&mut self) {}

    /// Whether a request has moved on since this was last true.
    fn take_moved(&mut self) -> bool {
        false
    }

    /// Whether any request is left that could.
    fn has_requests(&self) -> bool {
        false
    }
}

/// A driver that can still be sent to its thread. Its handlers cannot.
pub(crate) struct DriverPlan {
    pub(crate) name: String,
    pub(crate) build: Box<dyn FnOnce(Context) -> Box<dyn Endpoint> + Send>,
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
    /// The orders that could not be answered at once.
    orders: Vec<(Order, Arc<Answers>)>,
    stalls: Option<StallWatch>,
    chores: Chores,
}

impl Driver {
    pub(crate) fn new(context: Context, plan: DriverPlan) -> Self {
        let (endpoint, stalls) = ((plan.build)(context.clone()), StallWatch::new(&context));
        let chores = Chores::default();
        Self { context, endpoint, draining: false, orders: Vec::new(), stalls, chores }
    }

    /// The poll that first sees a stop or a reset is the last sweep for new requests, so nothing
    /// published before it is lost. The drain is over once only clients could move it on.
    pub(crate) fn poll(&mut self) -> Activity {
        let mail = self.context.doorbell().collect();
        for &index in mail.woken.iter().filter(|&&index| index < FIRST_CHORE) {
            self.endpoint.resume(index);
        }
        let mut busy = self.endpoint.poll(!self.draining) || !mail.woken.is_empty();
        self.orders.extend(mail.orders);
        if !self.draining
            && (mail.stop || self.orders.iter().any(|(order, _)| *order == Order::Reset))
        {
            (self.draining, busy) = (true, true);
            self.context.begin_drain();
        }
        let drained = self.draining && !busy && self.context.waits().are_over();
        if drained {
            self.endpoint.abandon();
        }
        self.watch_for_stalls();
        self.answer_orders(drained);
        if self.context.log().borrow().needs_a_writer() {
            self.context.add_chore(log::write_backlog(self.context.clone()));
        }
        busy |= self.chores.run(&self.context, &mail.woken);
        match (busy, drained) {
            (false, true) if mail.stop => Activity::Finished,
            (false, false) => Activity::Idle,
            _ => Activity::Busy,
        }
    }

    fn watch_for_stalls(&mut self) {
        if let Some(stalls) = &mut self.stalls
            && stalls.found_one(self.context.now(), &*self.endpoint)
        {
            let shared = self.context.shared();
            Answers::ask(shared, &shared.doorbells, Order::ReportStall);
        }
    }

    fn answer_orders(&mut self, drained: bool) {
        for (order, answers) in std::mem::take(&mut self.orders) {
            match order {
                Order::Survey | Order::ReportStall => {
                    if answers.add(self.endpoint.survey(self.context.now()))
                        && let (Order::ReportStall, Some(stalls)) = (order, &self.stalls)
                    {
                        let (after, survey) = (stalls.period, Survey::of(answers.wait()));
                        self.context.raise(Event::Stalled { after, survey });
                    }
                }
                Order::Reset if drained => {
                    self.endpoint.reset();
                    self.context.end_drain();
                    self.draining = false;
                    answers.add(Vec::new());
                }
                Order::Sweep => _ = answers.add(Vec::new()),
                Order::AwaitMove if answers.are_complete() => {}
                Order::AwaitMove if self.endpoint.take_moved() => answers.complete(),
                Order::AwaitMove if !self.endpoint.has_requests() => _ = answers.add(Vec::new()),
                Order::Reset | Order::AwaitMove => self.orders.push((order, answers)),
            }
        }
    }
}

/// Polls drivers that share a parker until all are finished. With `runs_jobs`, it is a worker too.
pub(crate) fn run(mut drivers: Vec<Driver>, runs_jobs: bool) {
    let Some(context) = drivers.first().map(|driver| driver.context.clone()) else { return };
    let mut empty_polls = 0_u32;
    while !drivers.is_empty() {
        let mut busy = false;
        drivers.retain_mut(|driver| {
            let activity = driver.poll();
            busy |= activity != Activity::Idle;
            activity != Activity::Finished
        });
        if (runs_jobs && context.shared().pool.run_one()) || busy {
            empty_polls = 0;
        } else if drivers.iter().all(|driver| !driver.draining && driver.endpoint.is_quiet()) {
            context.doorbell().sleep();
            empty_polls = 0;
        } else {
            let watch = || if let [only] = &drivers[..] { only.endpoint.watch() } else { None };
            context.doorbell().idle(empty_polls, &watch);
            empty_polls = empty_polls.saturating_add(1);
        }
    }
    // The job of a cancelled handler may hold a turn that another driver waits for.
    while runs_jobs && context.shared().pool.run_one() {}
}
