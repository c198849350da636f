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
fn a_mutant_of_the_headers_needs_no_build_and_has_a_row() {
    let folder = tempfile::tempdir().unwrap();
    let (name, report) = ("device/ring/status/acquire_to_relaxed", folder.path().join("rows.json"));
    let (code, said) = run(&[name, "--json", report.to_str().unwrap()]);
    assert!(code == Some(0) && said.contains("1 of 1 mutants caught"), "{said}");
    let rows: serde_json::Value = serde_json::from_slice(&std::fs::read(report).unwrap()).unwrap();
    assert_eq!([&rows[0]["name"], &rows[0]["finding"]["kind"]], [name, "race"]);
}

#[test]
fn bad_usage_is_refused_before_building() {
    for (arguments, complaint) in [
        (&["ring/ls", "unheard_of"][..], "no mutant has \"unheard_of\" in its name"),
        (&["ports_server/flip/system"], "only mutants that change nothing"),
        (&["device/ring/runs"], "only mutants that change nothing"),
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
