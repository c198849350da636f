//! loom's models of one call on one port.

use warpcall_server::{Builder, Call, Quarantine};
use warpcall_wire::ports::Step::{Client, Server};
use warpcall_wire::ports::{Number, Packet, PortOpcode, Side, opcodes};
use warpcall_world::Lane;

use super::calls::serial;
use super::port_sharing::{TELL, VALUE, increments, tell};
use super::{Scenario, Twin};
use crate::defect::Defect;
use crate::defect::Operation::{Load, Store};
use crate::stage::{Size, Stage, open};
use crate::world::ModelLane;
use crate::world::execution::expect_eq;
use crate::{Depth, Reason};

static TELL_TWICE: PortOpcode =
    PortOpcode::new("TELL_TWICE", Number::Fixed(2), &[Client(VALUE), Client(VALUE)]);
static ASK_TWICE: PortOpcode =
    PortOpcode::new("ASK_TWICE", Number::Fixed(3), &[Client(VALUE), Server(VALUE), Server(VALUE)]);

const CLIENT_OUTBOX: &str = "the client's outbox";
const SERVER_OUTBOX: &str = "the server's outbox";

pub(super) fn scenarios() -> Vec<Scenario> {
    let two_lanes = Size { lanes: 2, ..Size::PORT };
    vec![
        Scenario::loom(
            "ports/send",
            two_lanes,
            Depth::UNBOUNDED,
            |stage| tell(stage, &TELL, false),
            [
                Twin::relaxing(
                    "the client's flip does not release",
                    Store,
                    CLIENT_OUTBOX,
                    "header",
                ),
                Twin::relaxing("the server's poll does not acquire", Load, CLIENT_OUTBOX, "header"),
            ],
        ),
        Scenario::loom(
            "ports/recv",
            two_lanes,
            Depth::UNBOUNDED,
            increments,
            [
                Twin::relaxing("the server's flip does not release", Store, SERVER_OUTBOX, "slot"),
                Twin::relaxing("the client's poll does not acquire", Load, SERVER_OUTBOX, "slot"),
            ],
        ),
        Scenario::loom(
            "ports/acknowledgement/by_server",
            two_lanes,
            Depth::empty_polls(2),
            |stage| tell(stage, &TELL_TWICE, false),
            [Twin::relaxing(
                "the acknowledgement does not release",
                Store,
                SERVER_OUTBOX,
                "thread's write",
            )],
        ),
        Scenario::loom(
            "ports/acknowledgement/by_client",
            two_lanes,
            Depth::empty_polls(2),
            ask_twice,
            [Twin::relaxing_store(
                "the acknowledgement does not release",
                CLIENT_OUTBOX,
                0,
                "slot of port 0, port driver 0's write",
            )],
        ),
        Scenario::loom(
            "ports/ending/client_sends_last",
            Size::PORT,
            Depth::empty_polls(1),
            |stage| interface(stage, true),
            [Twin::new(
                "the handler leaves the last packet",
                Defect::Handler(stop_one_short),
                Reason::Protocol,
                "has a packet from the client",
            )],
        ),
        Scenario::loom(
            "ports/ending/server_sends_last",
            Size::PORT,
            Depth::empty_polls(1),
            |stage| interface(stage, false),
            [Twin::new(
                "the handler leaves the last packet",
                Defect::Handler(stop_one_short),
                Reason::Protocol,
                "has a packet from the server",
            )],
        ),
        Scenario::loom(
            "ports/streams",
            two_lanes,
            Depth::empty_polls(1),
            echo_streams,
            [Twin::new(
                "the handler cuts each stream after its first packet",
                Defect::Handler(|builder| {
                    builder.port_opcode(&opcodes::TEST_STREAM, echo_one_packet)
                }),
                Reason::Mismatch,
                "the echo",
            )],
        ),
    ]
}

fn ask_twice(stage: &Stage) {
    let count_on = async |mut call: Call| {
        let values = call.recv().await?;
        for step in [1, 2] {
            call.send(values.iter().map(|value| Packet::of(value.word(0) + step))).await?;
        }
        Ok(())
    };
    let (builder, client) = stage.with_ports(stage.server().port_opcode(&ASK_TWICE, count_on));
    let server = stage.start(builder);
    stage.launch(async move |lane: &ModelLane| {
        let value = 10 * u64::from(serial(lane, 0));
        let mut port = open(&client, lane, &ASK_TWICE).await;
        port.send(&Packet::of(value)).await;
        let answers = [port.recv().await.word(0), port.recv().await.word(0)];
        expect_eq("the pair of answers", answers, [value + 1, value + 2]);
        port.close().await;
    });
    stage.finish(server);
}

/// LLVM's own test, which counts through every order of sends and receives.
fn interface(stage: &Stage, client_ends: bool) {
    let (builder, client) = stage.with_ports(stage.server());
    let server = stage.start(builder);
    stage.launch(async move |lane: &ModelLane| {
        let mut port = open(&client, lane, &opcodes::TEST_INTERFACE).await;
        port.send(&Packet::of(client_ends.into())).await;
        let client_sends = [true, false, true, false, true, true, false, false, client_ends];
        for (count, sends) in (1..).zip(client_sends) {
            match sends {
                true => port.send(&Packet::of(count)).await,
                false => expect_eq("the count", port.recv().await.word(0), count),
            }
        }
        port.close().await;
        // Whichever side ended, the port has to come back.
        open(&client, lane, &opcodes::NOOP).await.close().await;
    });
    stage.finish(server);
}

fn stop_one_short(builder: Builder) -> Builder {
    builder.port_opcode(&opcodes::TEST_INTERFACE, async |mut call: Call| {
        for count in 0..9 {
            match call.next_message() {
                Some((Side::Client, _)) => _ = call.recv().await?,
                _ => call.send_all(Packet::of(count)).await?,
            }
        }
        Ok(())
    })
}

/// One lane's bytes fit a packet and the other's take two, in both directions.
fn echo_streams(stage: &Stage) {
    let (builder, client) = stage.with_ports(stage.server());
    let server = stage.start(builder);
    stage.launch(async move |lane: &ModelLane| {
        let bytes: Vec<u8> = (serial(lane, 0)..).take(3 + 57 * lane.index() as usize).collect();
        let (mut port, mut echo) = (open(&client, lane, &opcodes::TEST_STREAM).await, [0; 64]);
        port.send_stream(&bytes).await;
        let length = port.recv_stream(&mut echo).await;
        expect_eq("the echo", echo.get(..length as usize), Some(&bytes[..]));
        port.close().await;
    });
    stage.finish(server);
}

async fn echo_one_packet(mut call: Call) -> Result<(), Quarantine> {
    let mut streams = call.recv_stream().await?;
    streams.iter_mut().for_each(|bytes| bytes.truncate(Packet::BYTES - size_of::<u64>()));
    call.send_stream(&streams).await
}
