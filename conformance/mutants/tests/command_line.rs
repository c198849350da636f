//! What the command does before it builds anything.

use std::process::Command;

/// The exit code, and both outputs. With no cargo, a run that got as far as building would say so.
fn run(arguments: &[&str]) -> (Option<i32>, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_warpcall-mutants"));
    let output = command.args(arguments).env("CARGO", "/no/cargo").output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn filters_select_by_any_part_of_a_name() {
    let (code, listed) = run(&["--list", "Unsorted", "ports_server/flip/release"]);
    let names: Vec<_> = listed.lines().filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(code, Some(0));
    assert_eq!(names, ["ring/ls/unsorted", "ordering/ports_server/flip/release_to_relaxed"]);
}

#[test]
fn bad_usage_is_refused_before_building() {
    for (arguments, complaint) in [
        (&["ring/ls", "unheard_of"][..], "no mutant has \"unheard_of\" in its name"),
        (&["ports_server/flip/system"], "only scopes on the host"),
        (&["--json", "/no/folder/report.json"], "cannot write the report"),
        (&["--json", "."], "cannot write the report"),
        (&["--jobs", "0"], "not in 1..=1024"),
        (&["--list", "--json", "report.json"], "cannot be used with"),
        (&["--seeds"], "Usage: cargo xtask mutants"),
        // The control: good usage does get that far.
        (&["ring/ls"], "cannot start cargo"),
    ] {
        let (code, said) = run(arguments);
        assert!(code == Some(2) && said.contains(complaint), "{arguments:?}: {code:?}, {said}");
    }
}
