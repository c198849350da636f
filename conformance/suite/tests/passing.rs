//! Tickets that pass a slot which is held for long, in the simulator.

use std::rc::Rc;
use std::sync::Arc;

use warpcall_server::Server;
use warpcall_sim::{
    FaultMix, FindingKind, Grid, Placement, SimHost, SimLane, SimMemory, SimThreads, Simulation,
    launch,
};
use warpcall_wire::ring::opcodes::PINGPONG;
use warpcall_wire::ring::{Record, RingClient, RingLayout, RingMemory, Ticket};
use warpcall_world::{Host, Lane};

const WARPS: u32 = 2;
const LANES: u32 = 2;
const ROUNDS: u32 = 5;

/// Echoes the byte `index`, through that byte of each heap.
async fn begin(client: &RingClient, lane: &SimLane, index: u32, passes: bool) -> Ticket {
    client.stage(lane, index as usize, &[index as u8]).await;
    let ticket = if passes { client.claim_or_pass(lane).await } else { client.claim(lane).await };
    let (offset, data) = (index.into(), [index as i32, -1]);
    client
        .publish(
            lane,
            ticket,
            &Record { opcode: PINGPONG.number, offset, count: 1, data, ..Record::default() },
        )
        .await;
    client.start_passing(lane, ticket).await;
    ticket
}

async fn finish(client: &RingClient, lane: &SimLane, index: u32, ticket: Ticket) {
    let (tickets_left, mut echo) = (client.stop_passing(lane, ticket).await, [0]);
    assert_eq!(client.wait(lane, ticket).await.data, [index as i32, index as i32 + 1]);
    client.fetch(lane, index as usize, &mut echo).await;
    assert_eq!(echo, [index as u8]);
    client.release_passed(lane, ticket, tickets_left).await;
}

/// Each lane holds one request while it makes enough others to lap the ring.
fn finding(seed: u64, passes: bool) -> Option<warpcall_sim::Finding> {
    let host = Host::os(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let main = move || {
        let layout = RingLayout::new(8).unwrap().starting_at(u32::MAX - 10);
        let pinned = |name, size| Arc::new(SimMemory::zeroed(name, size, Placement::Pinned));
        let memory = RingMemory {
            ring: pinned("ring", layout.ring_bytes()),
            up: pinned("up", 64),
            down: pinned("down", 64),
        };
        let builder =
            Server::builder(SimHost::new(host, FaultMix::None).host(), Arc::new(SimThreads));
        let server = builder.ring(layout, memory.clone()).workers(0).start().unwrap();
        let laps = Arc::new(SimMemory::zeroed("laps", layout.lap_bytes(), Placement::Device));
        let client = Rc::new(RingClient::new(layout, memory, laps).unwrap());
        let kernel = launch(Grid::new(WARPS, LANES), move |lane| {
            let (client, first) =
                (client.clone(), (lane.warp() * LANES + lane.index()) * (1 + ROUNDS));
            async move {
                let held = begin(&client, &lane, first, passes).await;
                for index in first + 1..=first + ROUNDS {
                    let ticket = begin(&client, &lane, index, passes).await;
                    finish(&client, &lane, index, ticket).await;
                }
                finish(&client, &lane, first, held).await;
            }
        });
        kernel.wait();
        assert_eq!(server.status().occupants, [], "every ticket had its request");
    };
    Simulation::seeded(seed).steps_max(1_000_000).run(main).finding
}

#[test]
fn a_held_slot_stops_no_ticket_that_may_pass() {
    for seed in 0..2000 {
        assert_eq!(finding(seed, true), None, "seed {seed}");
    }
}

#[test]
fn it_stops_one_that_may_not() {
    assert!(
        (0..10)
            .filter_map(|seed| finding(seed, false))
            .any(|finding| finding.kind == FindingKind::Hang)
    );
}
