//! A case's doorbell, and the interrupt line that stands in for an AMD GPU's.
//!
//! The words lie in the padding of the region's own doorbell block. An interrupt is an addition to
//! one of them, which a host thread takes whenever it is scheduled, so it can come late.

use std::sync::Arc;

use warpcall_server::{Builder, Interrupts};
use warpcall_wire::ports::{Doorbell, PortClient, Ringer, Side};
use warpcall_world::{Lock, Memory, Order, Parker, Scope, Threads, Update};

use super::Job;
use super::rig::{Left, Regions};
use crate::case::{Plan, Region, Wakeup};
use crate::finding::{Rule, Violation};
use crate::script::get_u64;

/// Where the device sees the region.
const ADDRESS: u64 = 0x7F00_0000_0000;
const COUNTER: usize = 32;
const MAILBOX: usize = 40;
const LINE: usize = 48;
const EVENT: u32 = 7;

/// The checkers know no owner of these words, so they are not shown them.
fn words(job: &Job, regions: &Regions, side: Side) -> Arc<dyn Memory> {
    job.case.intercept(side, Region::Ports, regions.0[&Region::Ports].clone())
}

struct Line {
    memory: Arc<dyn Memory>,
    parker: Arc<dyn Parker>,
    /// How many interrupts have been taken, until it is closed.
    taken: Lock<Option<u32>>,
}

impl Interrupts for Line {
    fn wait(&self) -> bool {
        let mut empty_polls = 0_u32;
        loop {
            // Acquire: the mailbox was written before the interrupt was raised.
            let raised = self.memory.load(LINE, Order::Acquire, Scope::System);
            match self.taken.with(|taken| Some(std::mem::replace(taken.as_mut()?, raised))) {
                None => return false,
                Some(taken) if taken == raised => self.parker.idle(empty_polls),
                // Relaxed: the line has ordered it.
                Some(_) if self.memory.load(MAILBOX, Order::Relaxed, Scope::System) == EVENT => {
                    return true;
                }
                Some(_) => {}
            }
            empty_polls = empty_polls.saturating_add(1);
        }
    }

    fn close(&self) {
        self.taken.with(Option::take);
        self.parker.unpark();
    }
}

pub(super) fn attach(
    builder: Builder,
    (job, regions): (&Job, &Regions),
    threads: &dyn Threads,
) -> Builder {
    let Some(wakeup) = job.plan.scene.doorbell else { return builder };
    let memory = words(job, regions, Side::Server);
    let line = Line {
        memory: memory.clone(),
        parker: threads.parker(),
        taken: Lock::new(threads, Some(0)),
    };
    let mailbox = (wakeup == Wakeup::Interrupt).then_some(MAILBOX);
    let doorbell = Doorbell { memory, address: ADDRESS, counter: COUNTER, mailbox, event: EVENT };
    builder.doorbell(doorbell, Arc::new(line))
}

pub(super) fn ringing(client: PortClient, (job, regions): (&Job, &Regions)) -> PortClient {
    if job.plan.scene.doorbell.is_none() {
        return client;
    }
    let memory = words(job, regions, Side::Client);
    let line = memory.clone();
    // Relaxed: an interrupt orders nothing by itself.
    let interrupt = move || _ = line.update(LINE, Update::Add(1), Order::Relaxed, Scope::System);
    client.ringing(Ringer { memory, address: ADDRESS, interrupt: Box::new(interrupt) })
}

/// What a lane does as it stops for good: it raises an interrupt, as a trap would. It may have taken
/// the count off 0 and not yet rung, and then no other warp rings either, so no server could wake.
pub(super) fn trap(job: &Job, regions: &Regions) -> Option<Box<dyn Fn()>> {
    job.plan.scene.doorbell.filter(|&it| it == Wakeup::Interrupt)?;
    let memory = words(job, regions, Side::Client);
    Some(Box::new(move || {
        // Relaxed: the addition that follows releases it, and the lane's own to the count.
        memory.store(MAILBOX, EVENT, Order::Relaxed, Scope::System);
        memory.update(LINE, Update::Add(1), Order::Release, Scope::System);
    }))
}

/// Each call, however it ended, has been taken off the count exactly once.
pub(super) fn check_count(plan: &Plan, left: &Left) -> Result<(), Violation> {
    let count = plan.scene.doorbell.map(|_| get_u64(&left.regions[&Region::Ports], COUNTER) as i32);
    let count = count.unwrap_or(0);
    Rule::AnsweredOnce.require(count == 0, || {
        format!("the server shut down with the doorbell's count of open calls at {count}")
    })
}
