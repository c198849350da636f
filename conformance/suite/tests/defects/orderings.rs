//! Every ordering in the wire is needed: weakened, it is a race within ten seeds.

use warpcall_suite::{Device, FindingKind, Region};
use warpcall_wire::ports::Side::{self, Client, Server};
use warpcall_wire::ring::Record;
use warpcall_world::{Order, Scope};

use crate::finding;
use crate::twist::{Atomic, FAITHFUL, Twist};

const PORTS: &str = "ports/test_increment/one_port";
const RING: &str = "ring/tickets/wrap_at_slot_count";
const PROGRESS: &str = "ring/read/progress";

fn without(order: Order, atomic: Atomic) -> Atomic {
    Atomic { order: if atomic.order == order { Order::Relaxed } else { atomic.order }, ..atomic }
}

fn no_release(atomic: Atomic) -> Atomic {
    without(Order::Release, atomic)
}

fn no_acquire(atomic: Atomic) -> Atomic {
    without(Order::Acquire, atomic)
}

#[track_caller]
fn race(case: &str, side: Side, region: Region, weaken: fn(Atomic) -> Atomic) -> String {
    let finding = finding(Device::Sim, &Twist { weaken, ..FAITHFUL }.plant(case, side, region));
    let finding = finding.expect("ten seeds find it");
    assert_eq!(finding.kind, FindingKind::Race, "{finding:#?}");
    finding.message
}

#[test]
fn a_faithful_wrapper_finds_nothing() {
    for (case, region) in [(PORTS, Region::Ports), (RING, Region::Ring), (PROGRESS, Region::Ring)] {
        for side in [Client, Server] {
            assert_eq!(finding(Device::Sim, &FAITHFUL.plant(case, side, region)), None);
        }
    }
}

#[test]
fn the_release_before_a_flip() {
    race(PORTS, Client, Region::Ports, no_release);
    let message = race("ports/test_increment/one_lane", Server, Region::Ports, no_release);
    let lines: Vec<_> = message.lines().collect();
    assert!(lines[0].starts_with("race on lane 0's slot of port 0"), "{message}");
    assert!(
        lines[1].starts_with(
            "host thread `port driver 0` writes it (protocol/wire/src/ports/server.rs:"
        )
    );
    assert!(lines[2].starts_with("warp 0 lane 0 reads it (protocol/wire/src/ports/client.rs:"));
}

#[test]
fn the_acquire_after_a_flip() {
    race(PORTS, Client, Region::Ports, no_acquire);
    race(PORTS, Server, Region::Ports, no_acquire);
}

#[test]
fn the_release_before_a_final_status() {
    let message = race(RING, Server, Region::Ring, no_release);
    assert!(
        message.contains("host thread `ring driver`") && message.contains("warp "),
        "{message}"
    );
    race("ring/nop/one", Server, Region::Ring, no_release);
}

#[test]
fn the_release_of_start_and_both_acquires_of_a_status() {
    race(RING, Client, Region::Ring, no_release);
    race(RING, Client, Region::Ring, no_acquire);
    race(RING, Server, Region::Ring, no_acquire);
}

#[test]
fn the_release_and_acquire_of_progress() {
    race(PROGRESS, Server, Region::Ring, |atomic| {
        if atomic.is_on(Record::PROGRESS) { no_release(atomic) } else { atomic }
    });
    race(PROGRESS, Client, Region::Ring, |atomic| {
        if atomic.is_on(Record::PROGRESS) { no_acquire(atomic) } else { atomic }
    });
}

#[test]
fn the_orderings_of_lock_bits_and_lap_counters() {
    for case in [PORTS, RING] {
        race(case, Client, Region::ClientState, no_release);
        race(case, Client, Region::ClientState, no_acquire);
    }
}

#[test]
fn scopes_that_stop_short() {
    for (case, region) in [(PORTS, Region::Ports), (RING, Region::Ring)] {
        let message =
            race(case, Client, region, |atomic| Atomic { scope: Scope::Device, ..atomic });
        assert!(message.contains("at device scope"), "{message}");
    }
    for case in
        ["ports/test_increment/more_warps_than_ports", "ring/tickets/more_warps_than_are_resident"]
    {
        race(case, Client, Region::ClientState, |atomic| Atomic { scope: Scope::Block, ..atomic });
    }
}
