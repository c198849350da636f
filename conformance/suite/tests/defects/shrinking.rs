//! A case's failure is cut down, told and replayed, and passes once the defect is gone.

use std::num::NonZeroU64;

use warpcall_server::{Call, Request};
use warpcall_suite::{
    Case, Counterexample, Goldens, Region, Replay, Replayed, Rule, Runner, Suite,
};
use warpcall_wire::ports::{Packet, Side, opcodes};
use warpcall_wire::ring::{self, Record};
use warpcall_world::{Order, Scope};

use crate::builtin;
use crate::twist::{Atomic, FAITHFUL, Twist};

fn relaxed(atomic: Atomic) -> Atomic {
    Atomic { order: Order::Relaxed, ..atomic }
}

fn replay(case: Case, replay: &Replay) -> Replayed {
    Suite::new().case(case).replay(replay).unwrap()
}

/// The shrunk failure, once its file has replayed to the same finding, and not on the right server.
#[track_caller]
pub(crate) fn shrunk(case: Case, rule: Rule) -> Counterexample {
    let folder = tempfile::tempdir().unwrap();
    let runner = Runner::new().goldens(Goldens::None).seeds(NonZeroU64::new(200).unwrap());
    let mut report = runner.shrinking(1, folder.path()).run(std::slice::from_ref(&case)).unwrap();
    let failure = report.cases.remove(0).finding.expect("the defect is found").shrunk.unwrap();
    assert!(failure.rule == rule && failure.steps <= 30, "{}", failure.report());
    let file = Replay::load(failure.file.as_ref().unwrap()).unwrap();
    assert!(file.to_json().len() < 4096);
    let (right, wrong) = (replay(builtin(case.name()), &file), replay(case, &file));
    assert!(
        matches!(&wrong, Replayed::Reproduced(again) if again.message == failure.message),
        "{wrong:#?}"
    );
    assert!(matches!(right, Replayed::Fixed | Replayed::Stale { failure: None, .. }), "{right:#?}");

    failure
}

#[test]
fn a_race_on_a_full_gpu_is_one_lanes_story() {
    let case = Twist { weaken: relaxed, ..FAITHFUL }.plant(
        "ports/test_increment/full_gpu",
        Side::Client,
        Region::Ports,
    );
    let failure = shrunk(case, Rule::Ordering);
    assert_eq!((failure.warps, failure.requests, failure.switches), (1, 1, Some(0)));
    let story: Vec<_> =
        failure.story.iter().map(|step| step.rsplit_once(" (").unwrap().0).collect();
    let expected = [
        "warp 0 lane 0: starts TEST_INCREMENT value=0",
        "warp 0 lane 0: updates the lock of port 0, 0 -> 1, acquiring",
        "warp 0 lane 0: writes 12 bytes at the header of port 0",
        "warp 0 lane 0: writes 64 bytes at lane 0's slot of port 0",
        "warp 0 lane 0: stores 1 to the client's outbox of port 0, relaxed",
        "port driver 0: sees 1 in the client's outbox of port 0, acquiring",
        "port driver 0: races, in an access to the header of port 0",
    ];
    assert_eq!(story, expected);
    assert!(failure.story[0].contains("(conformance/suite/src/cases/ports/calls.rs:"));
    assert!(failure.story[1].contains("(protocol/wire/src/ports/client.rs:"));
}

#[test]
fn a_race_between_two_clients_keeps_two() {
    let case = Twist { weaken: relaxed, ..FAITHFUL }.plant(
        "ring/tickets/wrap_at_slot_count",
        Side::Client,
        Region::ClientState,
    );
    let failure = shrunk(case, Rule::Ordering);
    assert!(failure.warps <= 2 && failure.faults == 0, "{}", failure.report());
    assert_eq!(failure.story[0], "(only the accesses to slot 0 are told)");
    let first_write = "warp 0 lane 0: writes 4 bytes at byte 0 of slot 0";
    assert!(failure.story.iter().any(|step| step.starts_with(first_write)), "{}", failure.report());
}

#[test]
fn a_broken_protocol_ends_the_story() {
    let store = |memory: &dyn warpcall_world::Memory, atomic: Atomic, value| {
        atomic.store(memory, value);
        if atomic.is_on(Record::STATUS) && value == ring::Status::COMPLETE.0 {
            memory.store(atomic.at, ring::Status::IN_PROGRESS.0, Order::Relaxed, Scope::System);
        }
    };
    let failure = shrunk(
        Twist { store, ..FAITHFUL }.plant("ring/nop/every_lane", Side::Server, Region::Ring),
        Rule::Status,
    );
    assert!(
        failure
            .story
            .last()
            .unwrap()
            .starts_with("ring driver: stores IN_PROGRESS to the status of slot 0")
    );
}

#[test]
fn a_wrong_result_keeps_the_requests_that_lead_to_it() {
    let refuse = async |_: Request| Err(std::io::Error::other("no").into());
    let case = builtin("ring/open/read_only")
        .with_server(move |server| server.ring_opcode(&ring::opcodes::READ, refuse));
    let failure = shrunk(case, Rule::Expectation);
    assert_eq!((failure.warps, failure.requests), (1, 2));
    assert!(failure.story[0].contains("starts OPEN"));
}

#[test]
fn a_hang_is_shrunk_too() {
    let forget = async |mut call: Call| {
        call.recv().await?;
        std::future::pending().await
    };
    let case = builtin("ports/test_increment/more_warps_than_ports")
        .with_server(move |server| server.port_opcode(&opcodes::TEST_INCREMENT, forget));
    assert_eq!(shrunk(case, Rule::Termination).warps, 1);
}

#[test]
fn a_defect_that_needs_an_interleaving_keeps_few_switches() {
    // It is wrong only if other agents run while its job is out.
    let case = builtin("ports/test_increment/one_lane").with_server(|server| {
        server.port_opcode(&opcodes::TEST_INCREMENT, async |mut call: Call| {
            let (value, clock) =
                (call.recv().await?[0].word(0), call.context().host().clock.clone());
            let before = clock.monotonic();
            call.context().blocking(|_| ()).await;
            let was_overtaken = clock.monotonic() - before > std::time::Duration::from_nanos(1600);
            call.send_all(Packet::of(value + 1 + u64::from(was_overtaken))).await
        })
    });
    let failure = shrunk(case, Rule::Expectation);
    assert!(matches!(failure.switches, Some(1..=4)), "{}", failure.report());
}

#[test]
fn a_folder_that_cannot_be_written_costs_only_the_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let case =
        Twist { weaken: relaxed, ..FAITHFUL }.plant("ring/nop/one", Side::Server, Region::Ring);
    let mut report = Runner::new().shrinking(1, file.path()).run(&[case]).unwrap();
    let failure = report.cases.remove(0).finding.unwrap().shrunk.unwrap();
    assert!(
        failure.file.is_none()
            && failure.report().contains("cannot save it in")
            && failure.steps > 0
    );
}
