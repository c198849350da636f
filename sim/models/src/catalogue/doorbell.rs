//! loom's model of what an interrupt of release 23's doorbell makes visible.

use std::sync::Arc;

use warpcall_wire::ports::{Doorbell, PortClient, PortLayout, Release, Ringer};
use warpcall_world::{Order, Scope, Update};

use super::{Scenario, Twin};
use crate::defect::{Defect, Harm, Operation};
use crate::stage::{Size, Stage, or_reject};
use crate::world::ModelLane;
use crate::world::execution::expect_eq;
use crate::{Depth, Reason};

const WORDS: &str = "the doorbell's words";
const ADDRESS: u64 = 0x1000;
const MAILBOX: usize = 8;
/// It stands in for the interrupt, and orders nothing by itself.
const LINE: usize = 16;
const EVENT: u32 = 7;

pub(super) fn scenarios() -> Vec<Scenario> {
    let twin = Twin::new(
        "no fence comes before the interrupt",
        Defect::on(Operation::Fence, WORDS, Harm::Relaxed),
        Reason::Mismatch,
        "after an interrupt",
    );
    let size = Size { warps: 2, ports: 2, ..Size::PORT };
    vec![Scenario::loom("ports/doorbell", size, Depth::preemptions(2), interrupt, [twin])]
}

/// A server that took an interrupt and saw no event, or no open call, would go back to sleep.
fn interrupt(stage: &Stage) {
    let layout = or_reject(PortLayout::new(Release::Llvm23, stage.size.ports, 1));
    let region = stage.memory(layout.region_bytes(), false, move |at| layout.place(at).to_string());
    let locks = stage.memory(layout.lock_bytes(), false, |_| "the locks".to_owned());
    let words = stage.memory(LINE + 4, false, |_| WORDS.to_owned());
    let (memory, mailbox) = (words.clone(), Some(MAILBOX));
    let doorbell = Doorbell { memory, address: ADDRESS, counter: 0, mailbox, event: EVENT };
    or_reject(doorbell.install(layout, &*region));
    let line = words.clone();
    // Relaxed: the client's fence is what is being checked.
    let interrupt =
        Box::new(move || _ = line.update(LINE, Update::Add(1), Order::Relaxed, Scope::System));
    let ringer = Ringer { memory: words.clone(), address: ADDRESS, interrupt };
    let client = Arc::new(or_reject(PortClient::new(layout, region, locks)).ringing(ringer));
    let call = async move |lane: &ModelLane| client.open(lane, 0).await.close().await;
    let warps =
        Vec::from_iter((0..stage.size.warps).map(|warp| stage.spawn_warp(warp, call.clone())));
    // Acquire: as `Interrupts::wait` promises. Relaxed: that has ordered the mailbox.
    if words.load(LINE, Order::Acquire, Scope::System) == 1 {
        let seen = (words.load(MAILBOX, Order::Relaxed, Scope::System), doorbell.is_quiet());
        expect_eq("the event, and the quiet, after an interrupt", seen, (EVENT, false));
    }
    warps.into_iter().for_each(|join| join());
    // Relaxed: the warps have ended.
    let counts = [0, LINE].map(|at| words.load(at, Order::Relaxed, Scope::System));
    expect_eq("the open calls, and the interrupts", counts, [stage.size.warps, 1]);
}
