//! loom's models of calls that follow each other on a port, or run side by side.

use std::future::pending;
use std::sync::{Arc, Mutex};

use warpcall_server::{Call, Quarantine};
use warpcall_wire::ports::Step::Client;
use warpcall_wire::ports::{Field, Message, Number, Packet, PortOpcode, Role, opcodes};
use warpcall_world::Lane;

use super::calls::increment;
use super::{Scenario, Twin};
use crate::defect::Operation::{Store, Update};
use crate::defect::{Defect, Harm};
use crate::stage::{Size, Stage, open, or_reject};
use crate::world::ModelLane;
use crate::world::execution::expect_eq;
use crate::{Depth, Reason};

pub(super) const VALUE: Message = Message::Packet(&[Field::new("value", 0, Role::Value)]);

pub(super) static TELL: PortOpcode = PortOpcode::new("TELL", Number::Fixed(1), &[Client(VALUE)]);

const LOCKS: &str = "the locks";

pub(super) fn scenarios() -> Vec<Scenario> {
    let two_calls = Size { calls: 2, ..Size::PORT };
    let two_warps = Size { warps: 2, ..Size::PORT };
    vec![
        Scenario::loom(
            "ports/reopen/after_asynchronous_call",
            two_calls,
            Depth::empty_polls(2),
            |stage| tell(stage, &TELL, true),
            [Twin::relaxing_store(
                "the flip that ends the first call does not release",
                "the server's outbox",
                1,
                "header",
            )],
        ),
        Scenario::loom(
            "ports/reopen/while_handler_lingers",
            Size { workers: 1, ..two_calls },
            Depth::preemptions(2),
            lingering,
            [Twin::new(
                "the handler lingers for ever",
                Defect::Handler(|builder| {
                    builder.port_opcode(&opcodes::TEST_INCREMENT, |call| {
                        increment_and_linger(call, true)
                    })
                }),
                Reason::Hang,
                "the main thread waits for the server's outbox",
            )],
        ),
        Scenario::loom(
            "ports/two_clients/synchronous",
            two_warps,
            Depth::preemptions(2),
            increments,
            [Twin::relaxing("the lock orders nothing", Update, LOCKS, "port 0, warp 1's write")],
        ),
        Scenario::loom(
            "ports/two_clients/asynchronous",
            two_warps,
            Depth::preemptions(2),
            |stage| tell(stage, &TELL, false),
            [Twin::new(
                "taking the lock is not atomic",
                Defect::on(Update, LOCKS, Harm::Split),
                Reason::Race,
                "header",
            )],
        ),
        Scenario::loom(
            "ports/two_drivers",
            Size { ports: 2, port_drivers: 2, ..two_calls },
            Depth::preemptions(2),
            on_both_ports,
            [Twin::relaxing(
                "the second driver's flip does not release",
                Store,
                "the server's outbox of port 1",
                "port 1",
            )],
        ),
    ]
}

/// Every lane sends and receives once. Warps contend for the ports.
pub(super) fn increments(stage: &Stage) {
    let (builder, client) = stage.with_ports(stage.server());
    let server = stage.start(builder);
    stage.launch(async move |lane: &ModelLane| increment(&client, lane, 0).await);
    stage.finish(server);
}

/// A call that the client does not wait for, and perhaps another on the same port straight after.
/// The shutdown races with it, and must not lose it.
pub(super) fn tell(stage: &Stage, opcode: &'static PortOpcode, reopens: bool) {
    let heard = Arc::new(Mutex::new(Vec::new()));
    let record = heard.clone();
    let listen = move |mut call: Call| {
        let record = record.clone();
        async move {
            while call.next_message().is_some() {
                let packets = call.recv().await?;
                or_reject(record.lock()).extend(packets.iter().map(|packet| packet.word(0)));
            }
            Ok(())
        }
    };
    let (builder, client) = stage.with_ports(stage.server().port_opcode(opcode, listen));
    let server = stage.start(builder);
    let (packets, lanes) = (opcode.exchange.len() as u64, u64::from(stage.size.lanes));
    stage.launch(async move |lane: &ModelLane| {
        let mut port = open(&client, lane, opcode).await;
        for packet in 0..packets {
            let before = u64::from(lane.warp()) * packets + packet;
            port.send(&Packet::of(1 + before * lanes + u64::from(lane.index()))).await;
        }
        port.close().await;
        if reopens {
            increment(&client, lane, 1).await;
        }
    });
    server.shutdown();
    let mut heard = or_reject(heard.lock()).clone();
    if stage.size.warps > 1 {
        // Either warp may have been first.
        heard.sort_unstable();
    }
    let count = u64::from(stage.size.warps) * packets * lanes;
    expect_eq("what the server heard", heard, (1..=count).collect());
}

async fn increment_and_linger(mut call: Call, for_ever: bool) -> Result<(), Quarantine> {
    let values = call.recv().await?;
    call.send(values.iter().map(|value| Packet::of(value.word(0) + 1))).await?;
    call.context().blocking(|_| ()).await;
    if for_ever { pending().await } else { Ok(()) }
}

/// The second call may arrive while the first one's handler is still at work after its last send.
fn lingering(stage: &Stage) {
    let linger = |call| increment_and_linger(call, false);
    let (builder, client) =
        stage.with_ports(stage.server().port_opcode(&opcodes::TEST_INCREMENT, linger));
    let server = stage.start(builder);
    stage.launch(async move |lane: &ModelLane| {
        increment(&client, lane, 0).await;
        increment(&client, lane, 1).await;
    });
    stage.finish(server);
}

/// One warp has a call under way with each driver, and both allocate from the heap that they share.
fn on_both_ports(stage: &Stage) {
    const BYTES: u64 = 256;
    const HEAP: u64 = 0x1000;
    let (builder, client) = stage.with_ports(stage.server().device_heap(HEAP, 2 * BYTES));
    let server = stage.start(builder);
    stage.launch(async move |lane: &ModelLane| {
        let mut first = open(&client, lane, &opcodes::MALLOC).await;
        let mut second = open(&client, lane, &opcodes::MALLOC).await;
        first.send(&Packet::of(BYTES)).await;
        second.send(&Packet::of(BYTES)).await;
        let mut addresses = [first.recv().await.word(0), second.recv().await.word(0)];
        addresses.sort_unstable();
        expect_eq("the pair of addresses", addresses, [HEAP, HEAP + BYTES]);
        first.close().await;
        second.close().await;
    });
    stage.finish(server);
}
