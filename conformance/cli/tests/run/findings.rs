//! What the simulator says about a kernel that goes wrong.

use std::collections::BTreeSet;
use std::io;

use crate::rig::{Outcome, Rig};

#[test]
fn a_race_comes_with_a_command_that_repeats_it() {
    let rig = Rig::new();
    let outcome = rig.run("findings.ptx --kernel race --grid 2 --arg 'out:my file:4' --seed 5");
    outcome.fails(1, &["byte 0 of parameter 0's buffer", "findings.ptx:16"]);
    assert!(outcome.stderr.starts_with("error[race]: ") && !rig.path("my file").exists());
    let replay = outcome.stderr.lines().last().unwrap().trim().strip_prefix("= replay: ").unwrap();
    assert_eq!(rig.run(replay.split_once(" run ").unwrap().1).stderr, outcome.stderr);
    rig.run("findings.ptx --kernel race --grid 2 --arg buf:4 --ignore-races").prints("");
}

#[test]
fn what_was_printed_before_a_fault_is_kept() {
    let outcome = Rig::new().run("findings.ptx --kernel print_then_store --arg buf:4");
    outcome.fails(1, &["error[fault]: ", "findings.ptx:33"]);
    assert_eq!(outcome.stdout, "hi\n");
}

#[test]
fn a_closed_pipe_changes_nothing() {
    let (rig, (_, writer)) = (Rig::new(), io::pipe().unwrap());
    let mut command = rig.command("findings.ptx --kernel print_then_store --arg buf:8");
    Outcome::of(command.stdout(writer)).prints("");
}

#[test]
fn an_endless_loop_ends_at_the_stated_limit() {
    let outcome = Rig::new().run("findings.ptx --kernel endless --steps 5000");
    outcome.fails(
        1,
        &["error[hang]: ", "5000 steps", "findings.ptx:4", "raise the limit with --steps"],
    );
}

#[test]
fn blocks_that_wait_for_each_other_must_all_be_resident() {
    let rig = Rig::new();
    rig.run("findings.ptx --kernel meet --grid 20").prints("");
    let outcome = rig.run("findings.ptx --kernel meet --grid 20 --resident-blocks 19");
    outcome.fails(1, &["error[hang]: ", "holds 19 at once"]);
    assert!(!outcome.stderr.contains("--steps"));
}

#[test]
fn a_seed_decides_the_schedule() {
    let rig = Rig::new();
    let order = |seed: u32| {
        let line = format!("findings.ptx --kernel order --grid 8 --arg out:got:8 --seed {seed}");
        rig.run(&line).prints("");
        rig.read("got")
    };
    assert_eq!(order(1), order(1));
    assert!(BTreeSet::from_iter((0..4).map(order)).len() > 1);
}

#[test]
fn an_unsupported_instruction_is_no_finding() {
    Rig::new().run("findings.ptx --kernel unsupported").fails(2, &["cp.async", "findings.ptx:76"]);
}
