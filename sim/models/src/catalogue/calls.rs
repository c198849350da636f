//! Calls that several scenarios make. Each checks its answer.

use warpcall_wire::ports::{Packet, PortClient, opcodes};
use warpcall_wire::ring::opcodes::PINGPONG;
use warpcall_wire::ring::{Record, RingClient, Status};
use warpcall_world::Lane;

use crate::stage::{fetch, open};
use crate::world::ModelLane;
use crate::world::execution::expect_eq;

/// Enough for every scenario's requests to have a place of their own, and for a block table.
pub(super) const HEAP_BYTES: usize = 1024;
const ECHO_BYTES: usize = 2;

/// A number that no other call of the execution has.
pub(super) fn serial(lane: &ModelLane, call: u32) -> u8 {
    (1 + lane.index() + 2 * call + 8 * lane.warp()) as u8
}

pub(super) async fn increment(client: &PortClient, lane: &ModelLane, call: u32) {
    let value = 10 * u64::from(serial(lane, call));
    let mut port = open(client, lane, &opcodes::TEST_INCREMENT).await;
    port.send(&Packet::of(value)).await;
    expect_eq("the incremented value", port.recv().await.word(0), value + 1);
    port.close().await;
}

/// A PINGPONG whose payload has been staged.
pub(super) struct Echo {
    pub(super) request: Record,
    serial: u8,
}

impl Echo {
    pub(super) async fn stage(client: &RingClient, lane: &ModelLane, call: u32) -> Self {
        let serial = serial(lane, call);
        let at = ECHO_BYTES * usize::from(serial);
        client.stage(lane, at, &[serial; ECHO_BYTES]).await;
        let request = Record {
            opcode: PINGPONG.number,
            offset: at as i64,
            count: ECHO_BYTES as i64,
            data: [at as i32, Record::NO_RESULT],
            ..Record::default()
        };
        Self { request, serial }
    }

    pub(super) async fn check(&self, client: &RingClient, lane: &ModelLane, answer: &Record) {
        let at = self.request.data[0];
        let complete = (Status::COMPLETE, [at, at + ECHO_BYTES as i32]);
        expect_eq("the answer", (answer.status, answer.data), complete);
        let echo = fetch(client, lane, at as usize, ECHO_BYTES).await;
        expect_eq("the echo", echo, vec![self.serial; ECHO_BYTES]);
    }
}

pub(super) async fn echo(client: &RingClient, lane: &ModelLane, call: u32) {
    let echo = Echo::stage(client, lane, call).await;
    let answer = client.call(lane, &echo.request).await;
    echo.check(client, lane, &answer).await;
}
