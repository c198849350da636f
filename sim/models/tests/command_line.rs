//! The binary, and through it every model and every twin.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use serde_json::Value;

/// The exit code, and both outputs.
fn run(arguments: &[&str]) -> (i32, String, String) {
    let output =
        Command::new(env!("CARGO_BIN_EXE_warpcall-models")).args(arguments).output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    (output.status.code().unwrap(), stdout, stderr)
}

/// Returns the rows of a run that has to pass.
fn rows(arguments: &[&str]) -> Vec<Value> {
    let folder = tempfile::tempdir().unwrap();
    let json = folder.path().join("rows.json");
    let (code, stdout, stderr) = run(&[arguments, &["--json", json.to_str().unwrap()]].concat());
    assert_eq!((code, stderr.as_str()), (0, ""), "{stdout}");
    serde_json::from_slice(&fs::read(json).unwrap()).unwrap()
}

fn assert_all_pass_and_reject_their_twins(arguments: &[&str]) {
    let rows = rows(arguments);
    let names: Vec<_> = rows.iter().map(|row| row["name"].as_str().unwrap()).collect();
    assert_eq!(names, run(&[arguments, &["--list"]].concat()).1.lines().collect::<Vec<_>>());
    for row in &rows {
        let twins = row["twins"].as_array().unwrap();
        assert!(row["passed"] == true && row["executions"].as_u64().unwrap() > 10, "{row}");
        assert!(!twins.is_empty() && twins.iter().all(|twin| twin["rejected"] == true), "{row}");
    }
}

#[test]
fn loom_on_the_ports() {
    assert_all_pass_and_reject_their_twins(&["loom", "ports/"]);
}

#[test]
fn loom_on_the_ring() {
    assert_all_pass_and_reject_their_twins(&["loom", "ring/"]);
}

#[test]
fn shuttle_on_the_server() {
    assert_all_pass_and_reject_their_twins(&["shuttle", "server/"]);
}

#[test]
fn names_are_unique_and_those_three_tests_cover_them() {
    for (command, prefixes) in [("loom", &["ports/", "ring/"][..]), ("shuttle", &["server/"])] {
        let listed = run(&[command, "--list"]).1;
        assert_eq!(listed.lines().collect::<BTreeSet<_>>().len(), listed.lines().count());
        assert!(listed.lines().all(|name| prefixes.iter().any(|prefix| name.starts_with(prefix))));
    }
}

#[test]
fn a_run_prints_bounds_executions_and_twins() {
    let (code, stdout, _) = run(&["loom", " Ports/Send"]);
    assert_eq!(code, 0);
    let bounds = "2 threads, 1 warp of 2 lanes, 1 driver, 1 port, 1 call, empty-poll bound none";
    for words in ["pass ports/send: ", bounds, "twin rejected: the client's flip", "1 passed"] {
        assert!(stdout.contains(words), "{stdout}");
    }
}

#[test]
fn options_reach_shuttle() {
    let rows = rows(&["shuttle", "shutdown/pct", "--iterations", "3", "--seed", "9", "--no-twins"]);
    let [row] = &rows[..] else { panic!("{rows:?}") };
    assert!(row["executions"] == 3 && row["bounds"].as_str().unwrap().contains("seed 9"), "{row}");
    assert_eq!(row["twins"], Value::Array(Vec::new()));
}

#[test]
fn bad_usage_is_refused_before_anything_runs() {
    for (arguments, words) in [
        (&["loom", "ports/send", "nothing"][..], "no model matches \"nothing\""),
        (&["loom", "--json", "no/such/folder.json"], "cannot write no/such/folder.json"),
        (&["shuttle", "--iterations", "0"], "invalid value"),
        (&["loom", "--seed", "1"], "Usage: cargo xtask loom"),
        (&[], "Usage: cargo xtask"),
    ] {
        let (code, stdout, stderr) = run(arguments);
        assert!(
            code == 2 && stdout.is_empty() && stderr.contains(words),
            "{arguments:?}: {stderr}"
        );
    }
}
