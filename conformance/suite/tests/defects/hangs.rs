//! A case that hangs is ended and reported, and the run goes on.

use std::num::NonZeroU64;
use std::time::Duration;

use warpcall_suite::{Device, FindingKind, Region, Rule, Runner, Status};
use warpcall_wire::ports::Side::{Client, Server};
use warpcall_wire::ring;

use crate::twist::{FAITHFUL, Twist};
use crate::{assert_breaks, builtin, on_every_device};

pub(crate) const NEVER_ANSWERS: Twist = Twist {
    store: |memory, atomic, value| {
        if !ring::Status(value).is_final() {
            atomic.store(memory, value);
        }
    },
    ..FAITHFUL
};

on_every_device!(the_run_goes_on);

/// Between them these stop lanes in every spin that the clients have.
fn the_run_goes_on(device: Device) {
    let never_flips = Twist { store: |_, _, _| (), ..FAITHFUL };
    let cases = [
        never_flips.plant("ports/test_increment/more_warps_than_ports", Server, Region::Ports),
        never_flips.plant("ports/test_increment/lanes_drop_out", Server, Region::Ports),
        NEVER_ANSWERS.plant("ring/tickets/many_laps_at_once", Server, Region::Ring),
        builtin("ring/read/whole_file"),
    ];
    let runner =
        Runner::new().device(device).seeds(NonZeroU64::MIN).patience(Duration::from_secs(2));
    let report = runner.run(&cases).unwrap();
    for hung in &report.cases[..3] {
        let finding = hung.finding.as_ref().unwrap();
        assert_eq!(finding.kind, FindingKind::Hang, "{finding:#?}");
        assert!(finding.message.contains("warp 0 lane"), "{finding:#?}");
    }
    assert_eq!(report.cases[3].status, Status::Pass);
}

#[test]
fn a_simulated_hang_names_the_word_and_its_last_writer() {
    let case = NEVER_ANSWERS.plant("ring/read/whole_file", Server, Region::Ring);
    let phrase = "warp 0 lane 0 waits on the status of slot 0, which holds 3, last written by host thread `ring driver`";
    assert_breaks(Device::Sim, &case, Rule::Termination, phrase);
    let keeps_its_lap = Twist { store: |_, _, _| (), ..FAITHFUL };
    let case = keeps_its_lap.plant("ring/tickets/one_slot", Client, Region::ClientState);
    assert_breaks(
        Device::Sim,
        &case,
        Rule::Termination,
        "waits on the lap counter of slot 0, which holds 0, never written",
    );
    let case = keeps_its_lap.plant("ports/test_increment/one_lane", Server, Region::Ports);
    let phrase = "warp 0 lane 0 waits on the server's outbox of port 0, which holds 0, last written by host thread `main`";
    assert_breaks(Device::Sim, &case, Rule::Termination, phrase);
}
