//! shuttle's scenarios for the threaded server, at sizes that loom cannot explore.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use warpcall_server::{Builder, Request};
use warpcall_wire::ports::{Packet, opcodes as port_opcodes};
use warpcall_wire::ring::{Record, RingClient, Status, Ticket, opcodes};
use warpcall_world::{Lane, OpenMode};

use super::Twin;
use super::calls::{HEAP_BYTES, echo, increment, serial};
use super::ring_results::{LISTEN_FOR_EVER, NEGATE, listen_for_ever, negate_on_a_worker, request};
use crate::Reason;
use crate::defect::{Defect, Harm, Operation, ThreadsDefect};
use crate::stage::{Size, Stage, fetch, open, or_reject};
use crate::world::execution::expect_eq;
use crate::world::{ModelLane, run_lanes};

/// A twin's run ends at its rejection, so this only has to be ample.
pub(super) const TWIN_ITERATIONS_MIN: usize = 20_000;

pub(super) type Entry = (&'static str, Size, fn(&Stage), Twin);

pub(super) fn entries() -> Vec<Entry> {
    let both =
        Size { warps: 4, lanes: 1, calls: 1, ports: 3, port_drivers: 2, slots: 4, workers: 3 };
    let ring = Size { ports: 0, port_drivers: 0, ..both };
    let forgets = |what, defect| {
        Twin::new(what, Defect::Threads(defect), Reason::Hang, "waits for a wake-up")
    };
    vec![
        (
            "server/dispatcher",
            Size { warps: 6, lanes: 2, calls: 4, workers: 0, ..both },
            dispatcher,
            Twin::new(
                "one of the second driver's ports never flips",
                Defect::on(Operation::Store, "the server's outbox of port 2", Harm::Lost),
                Reason::Hang,
                "waits for the server's outbox of port 2",
            ),
        ),
        (
            "server/worker_pool",
            Size { warps: 6, calls: 2, ..ring },
            jobs,
            forgets("a worker loses a wake-up that comes early", ThreadsDefect::ForgetfulPark),
        ),
        (
            "server/handle_table",
            Size { calls: 3, ..both },
            handles,
            Twin::new(
                "OPEN keeps its handle where the next OPEN overwrites it",
                Defect::Handler(open_through_a_shared_variable),
                Reason::Mismatch,
                "handle",
            ),
        ),
        (
            "server/sleep_and_wake_up",
            Size { warps: 2, calls: 3, workers: 2, ..both },
            sleep_and_wake_up,
            Twin {
                words: "or a wake-up",
                ..forgets("a driver loses a wake-up that comes early", ThreadsDefect::ForgetfulIdle)
            },
        ),
        (
            "server/shutdown",
            Size { slots: 8, calls: 3, ..both },
            shutdown,
            Twin::new(
                "the shutdown does not wait for its threads",
                Defect::Threads(ThreadsDefect::Detached),
                Reason::Mismatch,
                "after the shutdown",
            ),
        ),
    ]
}

/// More lanes than slots and more warps than ports, against three drivers.
fn dispatcher(stage: &Stage) {
    let (builder, ports) = stage.with_ports(stage.server());
    let (builder, ring) = stage.with_ring(builder, u32::MAX - 2, HEAP_BYTES);
    let (server, rounds) = (stage.start(builder), stage.size.calls / 2);
    stage.launch(async move |lane: &ModelLane| {
        for round in 0..rounds {
            increment(&ports, lane, round).await;
            echo(&ring.client, lane, round).await;
        }
    });
    server.shutdown();
}

async fn negate(client: &RingClient, lane: &ModelLane, call: u32) {
    let value = serial(lane, call).into();
    let answer = client.call(lane, &request(&NEGATE, value)).await;
    expect_eq("the job's answer", (answer.status, answer.offset), (Status::COMPLETE, -value));
}

/// Every request is a job, and there are more at once than workers.
fn jobs(stage: &Stage) {
    let builder = stage.server().ring_opcode(&NEGATE, negate_on_a_worker);
    let (builder, ring) = stage.with_ring(builder, 0, HEAP_BYTES);
    let (server, calls) = (stage.start(builder), stage.size.calls);
    stage.launch(async move |lane: &ModelLane| {
        for call in 0..calls {
            negate(&ring.client, lane, call).await;
        }
    });
    server.shutdown();
}

/// Each warp opens a file through the ring, writes it through a port, and closes it through the ring.
fn handles(stage: &Stage) {
    const REPLACE: i64 = 2;
    let (builder, ports) = stage.with_ports(stage.server());
    let (builder, ring) = stage.with_ring(builder, 0, HEAP_BYTES);
    let (server, client, given) =
        (stage.start(builder), ring.client, Arc::new(Mutex::new(BTreeSet::new())));
    let name = |warp: u32| format!("{warp:04}");
    stage.launch(async move |lane: &ModelLane| {
        let (name, at) = (name(lane.warp()), 4 * lane.warp() as i32);
        client.stage(lane, at as usize, name.as_bytes()).await;
        let opening = Record {
            name: [at, at + 4],
            data: [at, 0],
            offset: REPLACE,
            ..request(&opcodes::OPEN, 0)
        };
        expect_eq("OPEN's status", client.call(lane, &opening).await.status, Status::COMPLETE);
        let handle =
            i32::from_le_bytes(fetch(&client, lane, at as usize, 4).await.as_chunks().0[0]);
        let is_new = or_reject(given.lock()).insert(handle);
        expect_eq("whether the handle is new", is_new, true);

        let mut port = open(&ports, lane, &port_opcodes::WRITE_TO_STREAM).await;
        port.send(&Packet::of(handle as u64)).await;
        port.send_stream(name.as_bytes()).await;
        expect_eq("the count written to the handle", port.recv().await.word(0), name.len() as u64);
        port.close().await;

        let closing = Record { name: [handle, 0], ..request(&opcodes::CLOSE, 0) };
        expect_eq("CLOSE's status", client.call(lane, &closing).await.status, Status::COMPLETE);
    });
    expect_eq("the count of handles left open", server.shutdown().open_handles, 0);
    for name in (0..stage.size.warps).map(name) {
        expect_eq("a warp's file", stage.sandbox.read(&name).ok(), Some(name.into_bytes()));
    }
}

fn open_through_a_shared_variable(builder: Builder) -> Builder {
    // Relaxed: only the ring's driver uses it.
    let last = Arc::new(AtomicU32::new(0));
    builder.ring_opcode(&opcodes::OPEN, move |request: Request| {
        let last = last.clone();
        async move {
            let stream = request.stream(OpenMode::REPLACE).await?;
            last.store(request.context().register(stream)?, Ordering::Relaxed);
            request.context().yield_now().await;
            request.deliver(&last.load(Ordering::Relaxed).to_le_bytes()).await
        }
    })
}

/// So little work that drivers and workers keep falling asleep, to be woken by a client's store,
/// a job, a job's end, a survey, a reset and the shutdown.
fn sleep_and_wake_up(stage: &Stage) {
    let builder = stage.server().ring_opcode(&NEGATE, negate_on_a_worker);
    let (builder, ports) = stage.with_ports(builder);
    let (builder, ring) = stage.with_ring(builder, 0, HEAP_BYTES);
    let server = stage.start(builder);
    let client = ring.client.clone();
    stage.launch(async move |lane: &ModelLane| {
        negate(&client, lane, 0).await;
        increment(&ports, lane, 1).await;
    });
    expect_eq("the count of places in use", server.status().occupants.len(), 0);
    server.reset();
    let client = stage.ring_client(ring.layout, &ring.memory);
    stage.launch(async move |lane: &ModelLane| negate(&client, lane, 2).await);
    server.shutdown();
}

/// Each warp leaves a job, a wait for input and an EXIT behind, and waits for none of them.
fn shutdown(stage: &Stage) {
    const CODE: i32 = 3;
    let builder = stage.server().ring_opcode(&NEGATE, negate_on_a_worker);
    let (builder, ports) = stage.with_ports(builder.ring_opcode(&LISTEN_FOR_EVER, listen_for_ever));
    let (builder, ring) = stage.with_ring(builder, 0, HEAP_BYTES);
    let (server, client) = (stage.start(builder), ring.client.clone());
    stage.launch(async move |lane: &ModelLane| {
        for request in [request(&LISTEN_FOR_EVER, 0), request(&NEGATE, serial(lane, 0).into())] {
            client.publish(lane, client.claim(lane).await, &request).await;
        }
        let mut port = open(&ports, lane, &port_opcodes::EXIT).await;
        port.send(&Packet::ZERO).await;
        port.recv().await;
        port.send(&Packet::of(CODE as u64)).await;
        port.close().await;
    });
    expect_eq("the exit code after the shutdown", server.shutdown().exit_code, Some(CODE));
    run_lanes(0, 1, async |lane| {
        for ticket in (0..stage.size.slots).map(Ticket) {
            let Record { opcode, status, count, offset, .. } =
                ring.client.answer(lane, ticket).await;
            let expected = if opcode == NEGATE.number { Status::COMPLETE } else { Status::ERROR };
            expect_eq("an answer after the shutdown", (status, offset), (expected, -count));
        }
    });
}
