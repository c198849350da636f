//! The `ptx` client shows its accesses to the checkers, and its failures shrink and replay. The
//! mutants' crate has the defects that are compiled from the headers.

use std::num::NonZeroU64;

use warpcall_ptx::Module;
use warpcall_suite::{
    Case, CaseReport, Client, Device, Faults, Finding, Replay, Replayed, Rule, RunError, Runner,
    Suite, kernel,
};

use crate::builtin;

fn runner() -> Runner {
    Runner::new().client(Client::Ptx).seeds(NonZeroU64::new(4).unwrap())
}

fn report(runner: Runner, case: &Case) -> CaseReport {
    runner.run(std::slice::from_ref(case)).unwrap().cases.remove(0)
}

fn with_edited_kernel(case: &str, find: &str, becomes: &str) -> Case {
    assert!(kernel::PTX.contains(find), "{find}");
    let edited = kernel::PTX.replace(find, becomes);
    builtin(case).with_kernel(Module::parse("script.ptx", &edited).unwrap())
}

#[test]
fn a_race_names_the_header_and_its_file_replays_with_the_same_client() {
    let name = "ports/test_increment/one_port";
    let case = with_edited_kernel(name, "fence.acq_rel.sys;", "");
    assert_eq!(report(runner().client(Client::Model), &case).finding, None);

    let folder = tempfile::tempdir().unwrap();
    let runner = runner().command("warpcall conformance").shrinking(1, folder.path());
    let Finding { rule, message, replay, shrunk, .. } = report(runner, &case).finding.unwrap();
    assert!(rule == Rule::Ordering && message.contains("(ports.cuh:"), "{message}");
    assert!(replay.ends_with("--seed 0 --seeds 1 --client ptx"), "{replay}");

    let shrunk = shrunk.unwrap();
    let story = shrunk.story.join("\n");
    assert_eq!((shrunk.warps, shrunk.requests), (1, 1));
    assert!(story.starts_with("warp 0 lane 0: starts TEST_INCREMENT"), "{story}");
    assert!(story.contains("relaxed (ptx.cuh:") && story.contains("inlined at ports.cuh:"));
    assert!(!story.contains("the scripts") && !story.contains("'s memory"), "{story}");

    let file = Replay::load(shrunk.file.unwrap()).unwrap();
    assert!(file.to_json().contains("\"client\": \"ptx\""));
    assert!(matches!(Suite::new().case(case).replay(&file), Ok(Replayed::Reproduced(_))));
    assert!(matches!(Suite::builtin().replay(&file), Ok(Replayed::Fixed)));
}

#[test]
fn the_checkers_see_the_kernels_stores() {
    // Every status that a client stores relaxed is HANDLED, and here it is NONE.
    let case = with_edited_kernel("ring/nop/one", ", 255;", ", 0;");
    let finding = report(runner(), &case).finding.unwrap();
    assert_eq!(finding.rule, Rule::Status);
    let expected = "the client (warp 0 lane 0) moved slot 0 from COMPLETE to NONE";
    assert!(finding.message.starts_with(expected), "{}", finding.message);
}

#[test]
fn a_hang_says_what_is_waited_for_and_its_story_tells_each_request() {
    let name = "ports/test_noop/before_llvm22";
    let case = with_edited_kernel(name, "st.release.gpu.u32", "red.release.gpu.or.b32");
    let folder = tempfile::tempdir().unwrap();
    let finding = report(runner().shrinking(1, folder.path()), &case).finding.unwrap();
    assert_eq!(finding.rule, Rule::Termination);
    assert!(finding.message.contains("the lock of port"), "{}", finding.message);
    let story = finding.shrunk.unwrap().story.join("\n");
    assert!(
        story.contains("starts TEST_NOOP") && story.contains("starts TEST_INCREMENT"),
        "{story}"
    );
}

#[test]
fn a_warp_stops_for_good() {
    let runner = runner().faults(Faults::Stop).seeds(NonZeroU64::new(20).unwrap());
    let report = report(runner, &builtin("ports/test_increment/more_warps_than_ports"));
    // These calls never reach the host, so each of the faults is a stop.
    assert!(report.finding.is_none() && report.faulted > Some(0), "{report:?}");
}

#[test]
fn an_instruction_that_cannot_be_simulated_is_no_finding() {
    let case = with_edited_kernel(
        "ring/nop/one",
        "activemask.b32",
        "mov.u32 %r1, %clusterid.x; activemask.b32",
    );
    let error = runner().run(&[case]).unwrap_err();
    assert!(matches!(error, RunError::BadCase { .. }), "{error}");
}

#[test]
fn only_the_simulator_has_it() {
    let error = runner().device(Device::Host).run(&[builtin("ring/nop/one")]).unwrap_err();
    assert!(matches!(error, RunError::UnsimulatedClient(Device::Host)), "{error}");
}
