//! The built binary keeps its contract, from a folder that holds nothing of the project's.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

struct Outcome {
    code: i32,
    stdout: String,
    stderr: String,
}

/// As in a shell, leading `NAME=value` words set the environment.
fn warpcall_in(folder: &Path, subcommand: &str, line: &str) -> Outcome {
    let mut command = Command::new(env!("CARGO_BIN_EXE_warpcall"));
    command.envs(line.split(' ').map_while(|word| word.split_once('=')));
    let arguments =
        line.split(' ').skip_while(|word| word.contains('=')).filter(|word| !word.is_empty());
    command.arg(subcommand).args(arguments).current_dir(folder);
    // On a machine that has a GPU, this hides it.
    let output = command.env("CUDA_VISIBLE_DEVICES", "").env("TMPDIR", folder).output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Outcome { code: output.status.code().unwrap(), stdout, stderr }
}

fn conformance_in(folder: &Path, line: &str) -> Outcome {
    warpcall_in(folder, "conformance", line)
}

fn conformance(arguments: &str) -> Outcome {
    conformance_in(tempfile::tempdir().unwrap().path(), arguments)
}

fn listed(queries: &str) -> Vec<String> {
    conformance(&format!("--list {queries}")).stdout.lines().map(str::to_owned).collect()
}

#[test]
fn a_query_is_a_name_a_prefix_or_a_glob() {
    assert_eq!(
        listed("ring/nop"),
        ["ring/nop/every_lane", "ring/nop/ignores_its_fields", "ring/nop/one"]
    );
    assert_eq!(listed("*/full_gpu"), ["ports/test_increment/full_gpu", "ring/pingpong/full_gpu"]);
    assert_eq!(listed("RING/NOP/one ring/nop/on?"), ["ring/nop/one"]);
    assert_eq!(listed("ports/test_stream/uneven_lanes"), ["ports/test_stream/uneven_lanes"]);
    assert_eq!(listed("ports/test_stream/uneven").len(), 3);
    assert_eq!(
        listed("").len(),
        ["ring/", "ports/", "storage/", "streams/"]
            .map(|suite| listed(suite).len())
            .iter()
            .sum::<usize>()
    );
}

#[test]
fn a_run_writes_its_report_and_leaves_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let outcome = conformance_in(
        folder.path(),
        "ring/nop/one --seed 7 --seeds 3 --jobs 2 --json report.json",
    );
    assert_eq!((outcome.code, outcome.stderr.as_str()), (0, ""));
    assert!(
        outcome.stdout.ends_with("\n3 schedules on sim\n1 passed, 0 failed, 0 skipped\n"),
        "{}",
        outcome.stdout
    );
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);

    let report: Value =
        serde_json::from_slice(&fs::read(folder.path().join("report.json")).unwrap()).unwrap();
    let hash = report["cases"][0]["trace_hash"].as_str().unwrap();
    assert!(hash.len() == 16 && outcome.stdout.contains(hash));
    let case = json!({
        "name": "ring/nop/one", "status": "pass", "schedules": 3, "trace_hash": hash,
        "faulted": 0, "finding": null, "skip_reason": null, "expected_to_fail": null,
    });
    assert_eq!(
        report,
        json!({"format": 1, "device": "sim", "client": "model", "card": null, "storage_library": null, "server": null, "seed": 7, "cases": [case]})
    );
}

#[test]
fn the_ptx_client_skips_what_it_cannot_run_and_says_why() {
    let folder = tempfile::tempdir().unwrap();
    let streams = &listed("streams/")[0];
    let line = format!("ring/nop/one ring/pingpong/lanes_64 {streams} --client PTX --json r.json");
    let Outcome { code, stdout, .. } = conformance_in(folder.path(), &line);
    let counts = "\n64 schedules on sim, with the ptx client\n1 passed, 0 failed, 2 skipped\n";
    assert!(code == 0 && stdout.ends_with(counts), "{stdout}");
    assert!(stdout.contains("it needs 64 lanes") && stdout.contains("it has no script"));
    let report = fs::read(folder.path().join("r.json")).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&report).unwrap()["client"], "ptx");
}

#[test]
fn the_output_does_not_depend_on_the_jobs() {
    let run =
        |jobs| conformance(&format!("ring/tickets ports/noop --seeds 5 --jobs {jobs}")).stdout;
    assert_eq!(run(1), run(5));
}

#[test]
fn bad_usage_is_one_line_and_exit_code_2() {
    let refusals = [
        ("--device cuda", "Leave out --device to run in the simulator."),
        ("--client ptx --device host", "in the simulator, not on host"),
        ("--client ptx --device cuda", "in the simulator, not on cuda"),
        ("--client model --device cuda", "a GPU cannot run the model"),
        ("--client ptx --storage-lib libcufile.so", "the storage cases have no client"),
        ("--client rust", "possible values: model, ptx"),
        ("--frobnicate", "unexpected argument '--frobnicate' found. Try --help."),
        ("--sedes 3", "A similar argument exists: '--seed"),
        ("--device gpu", "possible values: sim, host, cuda"),
        ("--seeds 0", "invalid value '0' for '--seeds <N>'"),
        ("--seed -1", "invalid value '-1' for '--seed <N>'"),
        ("--jobs 1025", "1..=1024"),
        ("--seed 18446744073709551615 --seeds 2", "the last seed would be past"),
        ("ring/nop/on ring/raed", "no case matches \"ring/raed\". Did you mean \"ring/read\"?"),
        ("length_58", "Did you mean \"ports/test_stream/length_56\"?"),
        ("lz4", "Did you mean \"*lz4*\"?"),
        ("ring/[", "is not a valid glob"),
        ("\u{1b}[2J]", "\"\\u{1b}[2J]\""),
        ("--json missing/report.json", "cannot write the report to \"missing/report.json\""),
        ("--json .", "cannot write the report"),
    ];
    for (arguments, phrase) in refusals {
        let Outcome { code, stdout, stderr } = conformance(arguments);
        assert_eq!(
            (code, stdout.as_str(), stderr.lines().count()),
            (2, "", 1),
            "{arguments}: {stderr}"
        );
        assert!(stderr.starts_with("error: ") && stderr.contains(phrase), "{arguments}: {stderr}");
    }
}

#[test]
fn a_refused_run_keeps_an_earlier_report() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("old.json"), "earlier").unwrap();
    for report in ["old.json", "new.json"] {
        assert_eq!(
            conformance_in(folder.path(), &format!("--device cuda --json {report}")).code,
            2
        );
    }
    assert_eq!(fs::read_to_string(folder.path().join("old.json")).unwrap(), "earlier");
    assert!(!folder.path().join("new.json").exists());
}

#[test]
fn the_log_shows_decoded_requests_and_changes_no_schedule() {
    let run = "ring/mkdir/failures ring/run_cmd/wait_statuses ports/open_file/exclusive --seeds 1 --jobs 1";
    let [quiet, info, debug] =
        ["", "1", "Debug\r"].map(|level| conformance(&format!("WARPCALL_LOG={level} {run}")));
    assert_eq!(
        (quiet.stderr.as_str(), &info.stdout, &debug.stdout),
        ("", &quiet.stdout, &quiet.stdout)
    );
    for line in [
        "slot 3: MKDIR path=\"nul\\x00\"\n",
        "slot 3: MKDIR COMPLETE code=-1\n",
        "slot 4: MKDIR (#30) ERROR: the opcode does not take this kind of target\n",
        "RUN_CMD name=\"exit 3\"\n",
        "port 0: OPEN_FILE starts for lanes 0-1\n",
        "port 0: OPEN_FILE lane 0 sends path=\"new\\x00\"\n",
        "port 0: OPEN_FILE lane 0 sends {mode=\"wx\"}\n",
    ] {
        assert!(info.stderr.contains(line), "{line:?} is not in\n{}", info.stderr);
    }
    assert_eq!(
        [info, debug].map(|log| log.stderr.contains("lane 1 gets {handle=0}\n")),
        [false, true]
    );
}

#[test]
fn a_stall_prints_what_is_open() {
    let outcome =
        conformance("WARPCALL_STALL_SECONDS=0.000001 ring/tickets/stalled_client --seeds 1");
    let report = "warpcall: a port or a slot has not moved for 1µs\nplace ";
    assert!(
        outcome.code == 0
            && outcome.stderr.contains(report)
            && outcome.stderr.contains("not yet published"),
        "{}",
        outcome.stderr
    );
}

#[test]
fn bad_variables_and_faults_off_the_simulator_are_bad_usage() {
    for (line, message) in [
        (
            "WARPCALL_LOG=loud ring/nop/one",
            "error: WARPCALL_LOG is \"loud\", but should be off, info (or 1), or debug.\n",
        ),
        (
            "WARPCALL_STALL_SECONDS=-1 ring/nop/one",
            "error: WARPCALL_STALL_SECONDS is \"-1\", but should be a number of seconds, or 0 for never.\n",
        ),
        (
            "--device host --faults stop",
            "error: only the simulator has faults. Leave out --faults or --device.\n",
        ),
    ] {
        let outcome = conformance(line);
        assert_eq!((outcome.code, outcome.stderr.as_str()), (2, message));
    }
}

#[test]
fn fuzzing_counts_its_inputs_and_refuses_what_it_does_not_know() {
    let folder = tempfile::tempdir().unwrap();
    let fuzz = |line| warpcall_in(folder.path(), "fuzz", line);
    let passed = fuzz("--runs 20 --opcode fseek --opcode ring/exit");
    assert_eq!(
        (passed.code, &*passed.stdout),
        (0, "pass  requests  20 inputs\npass  hostile  20 inputs\n")
    );
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    assert_eq!(
        fuzz("--opcode fseak").stderr,
        "error: there is no opcode \"fseak\". Did you mean FSEEK?\n"
    );
    for line in
        ["--opcode ring/fseek", "--time 0", "--time -1", "--runs 0", "printf", "--runs 1 --time 1"]
    {
        assert_eq!((fuzz(line).code, fuzz(line).stderr.lines().count()), (2, 1), "{line}");
    }
}

#[test]
fn a_replay_that_cannot_be_trusted_ends_with_2_and_says_why() {
    let folder = tempfile::tempdir().unwrap();
    let stored = include_str!("../../suite/tests/replays/format1/case.json");
    let files = [
        (stored[..stored.len() / 2].to_owned(), "it is empty or cut short"),
        ("<html>".to_owned(), "it is not a warpcall replay file"),
        (stored.replace("\"format\": 1", "\"format\": 9"), "it has format 9"),
        (stored.replace("wrap_at_slot_count", "mine"), "this program has no such case"),
        (
            stored.replace("\"last_step\": ", "\"last_step\": 1"),
            "the recorded schedule no longer fits the code",
        ),
    ];
    for (text, cause) in files {
        fs::write(folder.path().join("file"), text).unwrap();
        let Outcome { code, stdout, stderr } = warpcall_in(folder.path(), "replay", "file");
        assert!(
            (code, &*stdout, stderr.lines().count()) == (2, "", 1) && stderr.contains(cause),
            "{stderr}"
        );
    }
    assert!(warpcall_in(folder.path(), "replay", "missing").stderr.contains("No such file"));
    assert!(warpcall_in(folder.path(), "bless", "").stderr.contains("golden files are built in"));
}

/// A library whose `cuFileDriverOpen` has `body`, and which has no other call.
fn library_in(folder: &Path, body: &str) {
    let source = format!(
        "#include <stdlib.h>\n#include <stdio.h>\nlong cuFileDriverOpen(void) {{ {body} }}\n"
    );
    fs::write(folder.join("lib.c"), source).unwrap();
    let mut compile = Command::new("cc");
    compile.args(["-shared", "-fPIC", "lib.c", "-o", "other.so"]).current_dir(folder);
    assert!(compile.status().unwrap().success());
}

#[test]
fn another_library_fails_only_the_case_in_which_it_crashes() {
    let folder = tempfile::tempdir().unwrap();
    library_in(folder.path(), r#"fputs("dying\033[2J\n", stderr); abort();"#);
    let line = "--storage-lib other.so storage/batch/capacities storage/buffer/of_no_length storage/cap/unlimited";
    let run = conformance_in(folder.path(), line);
    assert_eq!(run.code, 1);
    assert!(run.stdout.contains("the process ended during the case (signal: 6"), "{}", run.stdout);
    assert!(run.stdout.contains("dying\u{FFFD}[2J"));
    assert!(run.stdout.contains("--device host --seed 0 --seeds 1 --storage-lib=other.so\n"));
    assert!(run.stdout.ends_with("1 passed, 1 failed, 1 skipped\n"));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2, "nothing is left behind");
}

#[test]
fn a_crash_at_exit_is_a_finding() {
    let folder = tempfile::tempdir().unwrap();
    library_in(
        folder.path(),
        "return 0; } __attribute__((destructor)) static void last(void) { abort();",
    );
    let run = conformance_in(folder.path(), "--storage-lib other.so storage/buffer/of_no_length");
    assert_eq!(run.code, 1);
    assert!(run.stdout.contains("the process ended after the case was over"), "{}", run.stdout);
}

#[test]
fn a_library_that_cannot_be_used_is_bad_usage() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(
        folder.path().join("text.so"),
        "no library, though long enough to be taken for one at first",
    )
    .unwrap();
    for (line, cause) in [
        ("--storage-lib a/missing.so", "there is no such file"),
        ("--storage-lib missing.so", "cannot open shared object file"),
        ("--storage-lib text.so", "cannot use the storage library"),
        ("--storage-lib libm.so.6", "it has no cuFileDriverOpen"),
        ("--storage-lib libm.so.6 --device sim", "cannot run in the simulator"),
        ("--storage-lib libm.so.6 ring/nop", "none is selected"),
    ] {
        let run = conformance_in(folder.path(), line);
        assert_eq!(run.code, 2, "{line}");
        assert!(run.stderr.contains(cause), "{line}: {}", run.stderr);
    }
}

#[test]
fn a_listed_failure_is_known_and_a_listed_pass_is_reported() {
    let folder = tempfile::tempdir().unwrap();
    library_in(folder.path(), "return 5001;");
    let listed = "\u{FEFF}format: 1\r\nstorage/batch/capa*  it never opens\r\nstorage/buffer/of_no_length  fixed\r\n";
    fs::write(folder.path().join("known.txt"), listed).unwrap();
    let line = "--storage-lib other.so --expect known.txt --json out.json storage/batch/capacities storage/buffer/of_no_length";
    let run = conformance_in(folder.path(), line);
    assert_eq!(run.code, 0, "{}{}", run.stdout, run.stderr);
    assert!(run.stdout.starts_with("known storage/batch/capacities     it never opens\n"));
    assert!(run.stdout.contains("unexpected pass: storage/buffer/of_no_length"));
    assert!(run.stdout.ends_with("1 passed, 0 failed, 0 skipped, 1 known\n"));
    let report: Value =
        serde_json::from_slice(&fs::read(folder.path().join("out.json")).unwrap()).unwrap();
    let [known, passed] = [&report["cases"][0], &report["cases"][1]];
    assert_eq!(
        [&known["status"], &known["finding"]["kind"]],
        [&json!("known"), &json!("mismatch")]
    );
    assert_eq!([&passed["status"], &passed["expected_to_fail"]], [&json!("pass"), &json!("fixed")]);

    assert_eq!(conformance_in(folder.path(), &format!("{line} storage/driver/counts")).code, 1);
    let missing = conformance_in(folder.path(), "--expect nowhere.txt");
    assert!(missing.code == 2 && missing.stderr.contains("cannot use the expectations in"));
}

/// Only here do the cases meet the exported symbols, real limits, descriptor 0 and a real exit.
#[test]
fn our_own_shared_library_passes_every_case_that_needs_no_gpu() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(warpcall_in(folder.path(), "libraries", "kit").code, 0);
    let run = conformance_in(folder.path(), "--storage-lib kit/lib/libcufile.so.0");
    assert_eq!(run.code, 0, "{}{}", run.stdout, run.stderr);
    let passed: Vec<_> = run.stdout.lines().filter(|line| line.starts_with("pass ")).collect();
    assert!(passed.len() >= 100, "{}", run.stdout);
    for case in ["the_end_with_everything_registered", "a_close_from_a_destructor", "descriptor_0"]
    {
        assert!(passed.iter().any(|line| line.contains(case)), "{case}");
    }
}
