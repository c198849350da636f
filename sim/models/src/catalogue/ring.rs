//! loom's models of how a ring's slots are taken, handed over and given back.

use std::sync::Arc;

use warpcall_server::Server;
use warpcall_wire::ring::{Record, Status, opcodes};
use warpcall_world::Order;

use super::calls::{Echo, HEAP_BYTES, echo};
use super::{Scenario, Twin};
use crate::defect::Operation::{Load, Store, Update};
use crate::defect::{Defect, Harm};
use crate::stage::{Size, Stage};
use crate::world::execution::expect_eq;
use crate::world::{ModelLane, explore_no_further, run_lanes};
use crate::{Depth, Reason};

const TICKETS: &str = "the ticket counter";
const LAP_COUNTER: &str = "the lap counter";
const GUARD: &str = "byte 60 of slot";

pub(super) fn scenarios() -> Vec<Scenario> {
    let two_warps = Size { warps: 2, ..Size::RING };
    vec![
        Scenario::loom(
            "ring/claim/two_warps",
            Size { slots: 2, ..two_warps },
            Depth::preemptions(2),
            |stage| echoes(stage, 0),
            [Twin::new(
                "taking a ticket is not atomic",
                Defect::on(Update, TICKETS, Harm::Split),
                Reason::Race,
                "slot 0",
            )],
        ),
        Scenario::loom(
            "ring/claim/two_lanes",
            Size { lanes: 2, slots: 2, ..Size::RING },
            Depth::empty_polls(1),
            |stage| echoes(stage, 0),
            [Twin::new(
                "the lanes' shared addition is lost",
                Defect::on(Update, TICKETS, Harm::Lost),
                Reason::Hang,
                TICKETS,
            )],
        ),
        Scenario::loom(
            "ring/publish/start_last",
            Size::RING,
            Depth::UNBOUNDED,
            |stage| echoes(stage, 0),
            [
                Twin::relaxing_store(
                    "START does not release",
                    "the status",
                    Status::START.0,
                    "slot 0, ring driver's",
                ),
                Twin::relaxing(
                    "no load of the status acquires",
                    Load,
                    "the status",
                    "ring driver's",
                ),
            ],
        ),
        Scenario::loom(
            "ring/publish/start_first/fresh_slot",
            Size::RING,
            Depth::empty_polls(1),
            start_first,
            [Twin::relaxing("the guard word does not acquire", Load, GUARD, "ring driver's read")],
        ),
        Scenario::loom(
            "ring/publish/start_first/used_slot",
            Size { calls: 2, ..Size::RING },
            Depth::empty_polls(1),
            start_first,
            [Twin::new(
                "the server does not set the guard word again",
                Defect::Memory(Arc::new(|access| {
                    (access.place.starts_with(GUARD) && access.stored == Some(1))
                        .then_some(Harm::Lost)
                })),
                Reason::Race,
                "ring driver's read",
            )],
        ),
        Scenario::loom(
            "ring/wrap",
            two_warps,
            Depth::preemptions(2),
            |stage| echoes(stage, u32::MAX),
            [
                Twin::relaxing("freeing the slot does not release", Store, LAP_COUNTER, "slot 0"),
                Twin::relaxing("claiming the slot does not acquire", Load, LAP_COUNTER, "slot 0"),
            ],
        ),
        Scenario::loom(
            "ring/passing",
            Size { slots: 2, ..two_warps },
            Depth::preemptions(2),
            passing,
            [
                Twin::relaxing(
                    "a claim that could have passed does not acquire",
                    Load,
                    LAP_COUNTER,
                    "slot 0",
                ),
                Twin::new(
                    "a pass leaves no trace in the lap counter",
                    Defect::on(Update, LAP_COUNTER, Harm::Lost),
                    Reason::Mismatch,
                    "unspent",
                ),
            ],
        ),
        Scenario::loom(
            "ring/reset",
            Size { slots: 2, calls: 2, ..Size::RING },
            Depth::preemptions(3),
            reset,
            [Twin::new(
                "the ticket counter is not put back",
                Defect::on(Store, TICKETS, Harm::Lost),
                Reason::Hang,
                LAP_COUNTER,
            )],
        ),
    ]
}

/// As [`Stage::finish`]. A server that miscounts tickets still answers, but watches a slot for ever.
fn finish_with_no_ticket_out(server: Server) {
    explore_no_further();
    expect_eq("the count of slots with an unspent ticket", server.status().occupants.len(), 0);
    server.shutdown();
}

/// Every lane makes one request. With more warps than slots, they share a slot a lap apart.
fn echoes(stage: &Stage, first_ticket: u32) {
    let (builder, ring) = stage.with_ring(stage.server(), first_ticket, HEAP_BYTES);
    let server = stage.start(builder);
    let client = ring.client;
    stage.launch(async move |lane: &ModelLane| {
        let (echo, ticket) = (Echo::stage(&client, lane, 0).await, client.claim(lane).await);
        client.publish(lane, ticket, &echo.request).await;
        lane.let_siblings_catch_up().await;
        let answer = client.wait(lane, ticket).await;
        client.release(lane, ticket).await;
        echo.check(&client, lane, &answer).await;
    });
    finish_with_no_ticket_out(server);
}

/// START comes before the arguments, as from upstream's client. Earlier calls only use the slot.
fn start_first(stage: &Stage) {
    let (builder, ring) = stage.with_ring(stage.server(), 0, HEAP_BYTES);
    let (server, client) = (stage.start(builder), ring.client);
    run_lanes(0, 1, async |lane| {
        for call in 1..stage.size.calls {
            stage.unexplored(echo(&client, lane, call)).await;
        }
        let (echo, ticket) = (Echo::stage(&client, lane, 0).await, client.claim(lane).await);
        // Release: only then do the words arrive in order.
        client.publish_start_first(lane, ticket, &echo.request, Order::Release).await;
        echo.check(&client, lane, &client.wait(lane, ticket).await).await;
        client.release(lane, ticket).await;
    });
    finish_with_no_ticket_out(server);
}

/// One warp holds slot 0 and lets others pass it, just as a second warp draws that slot.
fn passing(stage: &Stage) {
    let (builder, ring) = stage.with_ring(stage.server(), 0, HEAP_BYTES);
    let (server, client) = (stage.start(builder), ring.client);
    run_lanes(0, 1, async |lane| {
        let held = client.claim(lane).await;
        let nop = Record { opcode: opcodes::NOP.number, ..Record::default() };
        stage
            .unexplored(async {
                client.publish(lane, held, &nop).await;
                client.call(lane, &nop).await;
                client.wait(lane, held).await;
                client.start_passing(lane, held).await;
            })
            .await;
        let other = client.clone();
        let join = stage.spawn_warp(1, async move |lane: &ModelLane| {
            let (echo, ticket) =
                (Echo::stage(&other, lane, 0).await, other.claim_or_pass(lane).await);
            other.publish(lane, ticket, &echo.request).await;
            echo.check(&other, lane, &other.wait(lane, ticket).await).await;
            other.release(lane, ticket).await;
        });
        expect_eq("the held answer", client.answer(lane, held).await.status, Status::COMPLETE);
        let tickets_left = client.stop_passing(lane, held).await;
        client.release_passed(lane, held, tickets_left).await;
        join();
    });
    finish_with_no_ticket_out(server);
}

/// The first launch leaves one request uncollected and one ticket unused. The second starts afresh.
fn reset(stage: &Stage) {
    let (builder, ring) = stage.with_ring(stage.server(), 0, HEAP_BYTES);
    let server = stage.start(builder);
    run_lanes(0, 1, async |lane| {
        let client = &ring.client;
        let (left, ticket) = (Echo::stage(client, lane, 0).await, client.claim(lane).await);
        client.publish(lane, ticket, &left.request).await;
        client.claim(lane).await;
        server.reset();
        left.check(client, lane, &client.answer(lane, ticket).await).await;
        echo(&stage.ring_client(ring.layout, &ring.memory), lane, 1).await;
    });
    finish_with_no_ticket_out(server);
}
