//! loom's models of how results come back through a ring.

use std::future::pending;

use warpcall_server::{Awaiting, Failure, Request};
use warpcall_wire::ring::{
    Compression, Data, Piece, Record, RingClient, RingOpcode, Scalar, Status, TABLE_BYTES, Ticket,
    program,
};
use warpcall_world::Lane;

use super::calls::HEAP_BYTES;
use super::{Scenario, Twin};
use crate::defect::Operation::{Load, Store};
use crate::defect::{Defect, Harm};
use crate::stage::{Size, Stage, fetch};
use crate::world::execution::expect_eq;
use crate::world::{ModelLane, run_lanes};
use crate::{Depth, Reason};

static STREAM: RingOpcode = RingOpcode::new("STREAM", 1000).with_data(Data::StreamedResult);
pub(super) static NEGATE: RingOpcode =
    RingOpcode::new("NEGATE", 1001).with_offset(Scalar::Output).with_count(Scalar::Value);
pub(super) static LISTEN_FOR_EVER: RingOpcode = RingOpcode::new("LISTEN_FOR_EVER", 1002);

/// They meet inside a word, which the client reads while the server writes the rest.
const PIECES: [&[u8]; 2] = [b"abc", b"de"];
const PROGRESS: &str = "the progress";
const EXITED: &str = "byte 20 of the ring's header";

pub(super) fn scenarios() -> Vec<Scenario> {
    let with_worker = Size { workers: 1, ..Size::RING };
    vec![
        Scenario::loom(
            "ring/progress/bytes",
            Size::RING,
            Depth::empty_polls(2),
            progress,
            [
                Twin::relaxing("progress does not release", Store, PROGRESS, "main thread's read"),
                Twin::relaxing("progress does not acquire", Load, PROGRESS, "main thread's read"),
            ],
        ),
        Scenario::loom(
            "ring/progress/block_table",
            Size::RING,
            Depth::empty_polls(1),
            block_table,
            [Twin::new(
                "a block's table entry is never stored",
                Defect::on(Store, "the down heap", Harm::Lost),
                Reason::Mismatch,
                "table entry",
            )],
        ),
        Scenario::loom(
            "ring/completion",
            with_worker,
            Depth::preemptions(2),
            completion,
            [Twin::relaxing_store(
                "COMPLETE does not release",
                "the status",
                Status::COMPLETE.0,
                "slot 0, the main thread's read",
            )],
        ),
        Scenario::loom(
            "ring/shutdown",
            Size { slots: 2, calls: 2, ..with_worker },
            Depth::preemptions(2),
            shutdown,
            [Twin::new(
                "the last sweep sees an old ticket counter",
                Defect::on(Load, "the ticket counter", Harm::Late),
                Reason::Mismatch,
                "after the shutdown",
            )],
        ),
        Scenario::loom(
            "ring/exit_code",
            Size { warps: 2, calls: 0, ..Size::RING },
            Depth::UNBOUNDED,
            exit_code,
            [
                Twin::new(
                    "the flag does not release",
                    Defect::on(Store, EXITED, Harm::Relaxed),
                    Reason::Mismatch,
                    "Some(0)",
                ),
                Twin::new(
                    "the flag does not acquire",
                    Defect::on(Load, EXITED, Harm::Relaxed),
                    Reason::Mismatch,
                    "Some(0)",
                ),
            ],
        ),
    ]
}

pub(super) async fn negate_on_a_worker(request: Request) -> Result<(), Failure> {
    let count = request.record().count;
    request.set_offset(request.context().blocking(move |_| -count).await)
}

pub(super) async fn listen_for_ever(request: Request) -> Result<(), Failure> {
    Ok(request.context().wait(Awaiting::Input, pending()).await?)
}

pub(super) fn request(opcode: &RingOpcode, count: i64) -> Record {
    Record { opcode: opcode.number, count, data: [0, Record::NO_RESULT], ..Record::default() }
}

/// Serves STREAM with `pieces`, and has `follow` look at the first progress that the client sees.
fn stream(
    stage: &Stage,
    pieces: Vec<Piece>,
    follow: impl AsyncFn(&RingClient, &ModelLane, Ticket, usize),
) {
    let length = pieces.iter().map(Piece::length).sum::<usize>() as i64;
    let publish = move |request: Request| {
        let published = pieces.iter().try_for_each(|piece| request.publish(piece));
        async { published }
    };
    let (builder, ring) =
        stage.with_ring(stage.server().ring_opcode(&STREAM, publish), 0, HEAP_BYTES);
    let (server, client) = (stage.start(builder), ring.client);
    run_lanes(0, 1, async |lane| {
        let (ticket, compression) = (client.claim(lane).await, Compression::lz4_block_stream(8).0);
        client.publish(lane, ticket, &Record { compression, ..request(&STREAM, length) }).await;
        let progress = loop {
            match client.progress(lane, ticket).await {
                0 => lane.pause().await,
                progress => break progress,
            }
        };
        follow(&client, lane, ticket, progress as usize).await;
        let answer = client.wait(lane, ticket).await;
        expect_eq("the answer", (answer.status, answer.data_length()), (Status::COMPLETE, length));
        client.release(lane, ticket).await;
    });
    stage.finish(server);
}

/// The bytes under the progress, and the choice of codec, are final while the rest is being written.
fn progress(stage: &Stage) {
    let pieces =
        [Piece::ChooseRaw].into_iter().chain(PIECES.map(|bytes| Piece::Bytes(bytes.to_vec())));
    stream(stage, pieces.collect(), async |client, lane, ticket, progress| {
        let bytes = fetch(client, lane, 0, progress).await;
        expect_eq("what the progress covers", Some(&bytes[..]), PIECES.concat().get(..progress));
        expect_eq("the codec", client.compression(lane, ticket).await, Compression::RAW);
    });
}

/// The table is written plainly and its entries atomically. Each is set once progress covers its block.
fn block_table(stage: &Stage) {
    let block = Piece::Block { index: 0, bytes: PIECES[0].to_vec() };
    stream(stage, vec![Piece::EmptyTable, block], async |client, lane, _, progress| {
        let entry = client.block_length(lane, 0, 0).await as usize;
        if progress > TABLE_BYTES || entry > 0 {
            expect_eq("the table entry", entry, PIECES[0].len());
        }
        if progress > TABLE_BYTES {
            expect_eq("the block", &*fetch(client, lane, TABLE_BYTES, entry).await, PIECES[0]);
        }
    });
}

/// The answer comes from a worker, by way of the driver.
fn completion(stage: &Stage) {
    let builder = stage.server().ring_opcode(&NEGATE, negate_on_a_worker);
    let (builder, ring) = stage.with_ring(builder, 0, HEAP_BYTES);
    let server = stage.start(builder);
    stage.launch(async move |lane: &ModelLane| {
        let answer = ring.client.call(lane, &request(&NEGATE, 7)).await;
        expect_eq("the answer", (answer.status, answer.offset), (Status::COMPLETE, -7));
    });
    stage.finish(server);
}

/// Neither request is waited for. The job is seen through, and the wait for input is cancelled.
fn shutdown(stage: &Stage) {
    let builder = stage.server().ring_opcode(&NEGATE, negate_on_a_worker);
    let builder = builder.ring_opcode(&LISTEN_FOR_EVER, listen_for_ever);
    let (builder, ring) = stage.with_ring(builder, 0, HEAP_BYTES);
    let (server, client) = (stage.start(builder), ring.client);
    run_lanes(0, 1, async |lane| {
        for request in [request(&LISTEN_FOR_EVER, 0), request(&NEGATE, 7)] {
            client.publish(lane, client.claim(lane).await, &request).await;
        }
    });
    server.shutdown();
    run_lanes(0, 1, async |lane| {
        for (ticket, expected) in [(0, (Status::ERROR, 0)), (1, (Status::COMPLETE, -7))] {
            let answer = client.answer(lane, Ticket(ticket)).await;
            expect_eq("the answer after the shutdown", (answer.status, answer.offset), expected);
        }
    });
}

/// The host reads the code while the kernel may be setting it.
fn exit_code(stage: &Stage) {
    const CODE: i32 = 3;
    let (builder, ring) = stage.with_ring(stage.server(), 0, HEAP_BYTES);
    let (server, client) = (stage.start(builder), ring.client);
    let join =
        stage.spawn_warp(1, async move |lane: &ModelLane| client.set_exit_code(lane, CODE).await);
    if let early @ Some(_) = server.shutdown().exit_code {
        expect_eq("the early exit code", early, Some(CODE));
    }
    join();
    expect_eq("the exit code", program::exit_code(&*ring.memory.ring), Some(CODE));
}
