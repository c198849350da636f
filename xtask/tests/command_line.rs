//! What `cargo xtask` refuses, and what it asks of cargo. A shell script stands in for cargo.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::Mutex;

/// A script cannot be run while another test's child has inherited it open for writing.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

const ECHO: &str = r#"echo "$* opcode=$WARPCALL_FUZZ_OPCODE""#;

/// The exit code, and everything printed.
fn xtask(cargo_script: &str, arguments: &str) -> (i32, String) {
    let _turn = ONE_AT_A_TIME.lock();
    let folder = tempfile::tempdir().unwrap();
    let cargo = folder.path().join("cargo");
    fs::write(&cargo, format!("#!/bin/sh\n{cargo_script}\n")).unwrap();
    fs::set_permissions(&cargo, fs::Permissions::from_mode(0o755)).unwrap();
    let mut xtask = Command::new(env!("CARGO_BIN_EXE_xtask"));
    xtask.args(arguments.split(' ')).env("CARGO", cargo).current_dir(&folder);
    let output = xtask.output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), printed)
}

#[test]
fn bad_fuzzing_options_are_refused_before_anything_is_built() {
    for (arguments, expected) in [
        ("fuzz print", "A similar value exists: 'printf'"),
        ("fuzz --opcode raed", "Did you mean READ?"),
        ("fuzz PRINTF --opcode read", "printf has no opcodes"),
        ("fuzz --time 0", "0 is not in 1..="),
        ("fuzz --time -5", "-5 is not in 1..="),
        ("fuzz --time 99999999999999999999", "too large"),
        ("fuzz --input cargo", "<TARGET>"),
        ("fuzz printf --input missing", "is not a file"),
    ] {
        let (code, printed) = xtask(ECHO, arguments);
        assert!(printed.contains(expected) && printed.lines().count() == 1, "{printed}");
        assert_eq!(code, 2, "{arguments}");
    }
}

#[test]
fn a_missing_cargo_fuzz_comes_with_its_remedy() {
    let (code, printed) = xtask("exit 101", "fuzz");
    assert!(code == 2 && printed.contains("cargo install --locked cargo-fuzz"), "{printed}");
}

#[test]
fn an_opcode_selects_the_targets_that_generate_requests() {
    let (code, printed) = xtask(ECHO, "fuzz --opcode Read --time 3");
    let runs: Vec<_> = printed.lines().filter(|line| line.starts_with("fuzz run")).collect();
    assert_eq!((code, runs.len()), (0, 2), "{printed}");
    for (run, target) in runs.into_iter().zip([" requests ", " hostile "]) {
        let parts = [target, " -max_total_time=3 ", " opcode=READ"];
        assert!(parts.iter().all(|part| run.contains(part)), "{run}");
    }
}

#[test]
fn a_failing_input_is_a_finding_and_a_failing_build_is_not() {
    let failing_to = |action| format!(r#"[ "$2" != {action} ]"#);
    assert_eq!(xtask(&failing_to("run"), "fuzz printf --input cargo").0, 1);
    assert_eq!(xtask(&failing_to("build"), "fuzz printf --input cargo").0, 2);
}

#[test]
fn other_packages_get_the_arguments_and_the_folder_and_give_the_exit_code() {
    for (arguments, package, passed_on) in [
        ("loom --help", "warpcall-models", "-- loom --help"),
        ("shuttle --json out", "warpcall-models", "-- shuttle --json out"),
        ("mutants -- --help", "warpcall-mutants", "Cargo.toml -- -- --help"),
    ] {
        let (code, printed) = xtask(r#"[ -e cargo ] && echo "$*"; exit 7"#, arguments);
        assert!(printed.contains(package) && printed.trim_end().ends_with(passed_on), "{printed}");
        assert_eq!(code, 7);
    }
}

#[test]
fn interop_refuses_bad_usage() {
    for (arguments, expected) in [
        ("interop zstd/frame/tinny", "Did you mean \"zstd/frame/tiny\"?"),
        ("interop llvm23/opcodes --quick", "none of the selected checks is quick"),
        ("interop --llvm-src .", "give the root of a checkout of llvm-project"),
        ("interop lz4 --json missing/rows.json", "cannot write the report"),
    ] {
        let (code, printed) = xtask(ECHO, arguments);
        assert!(code == 2 && printed.contains(expected), "{arguments}: {printed}");
    }
}

#[test]
fn a_missing_program_is_no_pass_and_comes_with_its_remedy() {
    let (_turn, folder) = (ONE_AT_A_TIME.lock(), tempfile::tempdir().unwrap());
    let mut xtask = Command::new(env!("CARGO_BIN_EXE_xtask"));
    xtask.args(["interop", "lz4/frame/tiny", "--json", "rows"]).current_dir(&folder);
    let output = xtask.env("PATH", folder.path()).env("CARGO_TARGET_DIR", ".").output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(output.stderr.starts_with(b"error: install lz4"), "{output:?}");
    let rows = fs::read(folder.path().join("rows")).unwrap();
    let rows: serde_json::Value = serde_json::from_slice(&rows).unwrap();
    assert_eq!(rows, serde_json::json!([{"name": "lz4/frame/tiny", "passed": false}]));
}

#[test]
fn an_opcode_file_adds_cases_that_need_their_handlers() {
    let folder = tempfile::tempdir().unwrap();
    let (file, page) = (folder.path().join("mine"), include_str!("../../docs/opcode-files.md"));
    fs::write(&file, page.split("```").nth(1).unwrap().trim_start_matches("text")).unwrap();
    let run = |task: &str| xtask(ECHO, &format!("{task} --opcodes {}", file.display()));
    let listed = ["generated", "generated_many_warps", "generated_hostile", "example_1"];
    let listed = listed.map(|name| format!("ring/fill/{name}\n")).concat();
    assert_eq!(run("conformance ring/fill --list"), (0, listed));
    for task in ["conformance", "fuzz"] {
        let (code, printed) = run(task);
        assert!(code == 2 && printed.contains("Give --server-cmd a server"), "{printed}");
    }
    fs::write(&file, "port A = 0x9000\nC{x").unwrap();
    let (code, printed) = run("conformance --list");
    assert!(code == 2 && printed.contains("mine\": line 2: expected `,` or `}`"), "{printed}");
}
