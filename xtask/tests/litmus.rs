//! What `cargo xtask litmus` prints, writes and ends with.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

/// One test, in which `a` ends as 1, under three names with these verdicts.
fn folder(verdicts: [&str; 3]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let mut table = "file\tcondition_holds\tterminates\n".to_owned();
    for ((name, value), verdict) in [("one", 1), ("two", 2), ("cut", 0)].into_iter().zip(verdicts) {
        let end = if name == "cut" { "" } else { ")" };
        let test = format!("PTX {{}}\nP0@cta 0,gpu 0;\nst.weak a, 1;\nexists (a == {value}{end}");
        fs::write(folder.path().join(name), test).unwrap();
        table += &format!("{name}\t{verdict}\t-\n");
    }
    fs::write(folder.path().join("expected.tsv"), table).unwrap();
    folder
}

/// The exit code, and everything printed. There is no cargo to be found.
fn litmus(folder: &Path, arguments: &str) -> (i32, String) {
    let mut xtask = Command::new(env!("CARGO_BIN_EXE_xtask"));
    xtask.arg("litmus").args(arguments.split_whitespace()).current_dir(folder).env_clear();
    let output = xtask.output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

#[test]
fn only_an_unsound_test_fails_the_run() {
    let sound = folder(["yes"; 3]);
    let expected = "two: does not agree: the allowed outcome is never seen\n\
        cut: does not agree: it cannot be run: cut:4: expected `)`, but the file ends\n\
        1 of 3 agree, 0 unsound, 1 not run (seeds: 3)\n";
    assert_eq!(litmus(sound.path(), ". --seeds 3"), (0, expected.to_owned()));

    let unsound = folder(["no"; 3]);
    let (code, printed) = litmus(unsound.path(), ". --seeds 3 --json rows");
    assert!(code == 1 && printed.starts_with("one: unsound: a forbidden outcome"), "{printed}");
    let rows: Vec<Value> =
        serde_json::from_slice(&fs::read(unsound.path().join("rows")).unwrap()).unwrap();
    let rows: Value =
        rows.iter().map(|it| json!([it["file"], it["agrees"], it["unsound"]])).collect();
    assert_eq!(rows, json!([["one", false, true], ["two", true, false], ["cut", false, false]]));
}

#[test]
fn bad_usage_is_refused_before_anything_runs() {
    let folder = folder(["yes"; 3]);
    fs::create_dir(folder.path().join("empty")).unwrap();
    for (arguments, expected) in [
        ("", "<DIR>"),
        ("missing", "missing: No such file"),
        ("one", "one: Not a directory"),
        ("empty", "empty/expected.tsv: No such file"),
        (". --seeds 0", "0 is not in 1..="),
        (". --seeds -1", "-1 is not in 1..="),
        (". --json missing/rows", "cannot write the report"),
        (". --json empty", "cannot write the report"),
    ] {
        let (code, printed) = litmus(folder.path(), arguments);
        assert!(printed.contains(expected) && printed.lines().count() == 1, "{printed}");
        assert_eq!(code, 2, "{arguments}");
    }
}
