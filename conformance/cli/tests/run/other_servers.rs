//! `--server-cmd`: a server's every way of failing costs one case, and leaves nothing behind.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;
use tempfile::TempDir;

const WARPCALL: &str = env!("CARGO_BIN_EXE_warpcall");
/// It has 4 ports, so the flawed server shows its flaw.
const STRUCK: &str = "ports/test_increment/one_lane";
/// It has 1 port, and comes later.
const SPARED: &str = "ports/test_increment/one_port";
/// A run that needs to wait this out fails its test by taking too long.
const LONG: &str = "--patience=600";

/// A folder with the flawed server in it, and another that is `TMPDIR`.
struct Bench(TempDir);

struct Ran {
    code: Option<i32>,
    stderr: String,
    report: Value,
}

impl Ran {
    fn case(&self, name: &str) -> &Value {
        self.report["cases"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap()
    }
}

fn soon(mut holds: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    while !holds() && started.elapsed() < Duration::from_secs(20) {
        thread::sleep(Duration::from_millis(5));
    }
    holds()
}

impl Bench {
    fn empty() -> Self {
        let bench = Self(TempDir::with_prefix("it's ").unwrap());
        fs::create_dir(bench.path("tmp")).unwrap();
        bench
    }

    fn new() -> Self {
        let (bench, sources) = (Self::empty(), Path::new(env!("CARGO_MANIFEST_DIR")));
        let mut cc = Command::new(env::var_os("CC").unwrap_or("cc".into()));
        cc.args(["-Wall", "-Wextra", "-Werror", "-I"]).arg(sources.join("../adapters"));
        cc.arg(sources.join("tests/run/servers/flawed.c")).arg("-o").arg(bench.path("flawed"));
        assert!(cc.status().unwrap().success());
        bench
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, server: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(WARPCALL);
        command.args(["conformance", "--seeds=1", "--json=report.json", "--server-cmd", server]);
        command.args(arguments).current_dir(&self.0).env("TMPDIR", self.path("tmp"));
        command
    }

    fn servers_running(&self) -> usize {
        let program = self.0.path().canonicalize().unwrap().join("flawed");
        let is_ours =
            |it: &fs::DirEntry| fs::read_link(it.path().join("exe")).is_ok_and(|it| it == program);
        fs::read_dir("/proc").unwrap().flatten().filter(is_ours).count()
    }

    fn is_clean(&self) -> bool {
        self.servers_running() == 0 && fs::read_dir(self.path("tmp")).unwrap().count() == 0
    }

    fn run(&self, server: &str, arguments: &[&str]) -> Ran {
        _ = fs::remove_file(self.path("report.json"));
        let output = self.command(server, arguments).output().unwrap();
        assert!(soon(|| self.is_clean()), "{server} has left something behind");
        let report = fs::read(self.path("report.json")).unwrap_or_default();
        let (report, stderr) =
            (serde_json::from_slice(&report), String::from_utf8(output.stderr).unwrap());
        Ran { code: output.status.code(), stderr, report: report.unwrap_or_default() }
    }

    /// The flaw fails `case` alone, by `rule`, with a message that has `words`.
    fn finds(&self, flaw: &str, [case, patience]: [&str; 2], rule: &str, words: &str) {
        let ran = self.run(&format!("./flawed {flaw}"), &[case, SPARED, patience, "--jobs=1"]);
        let finding = &ran.case(case)["finding"];
        assert_eq!(
            (ran.code, finding["rule"].as_str()),
            (Some(1), Some(rule)),
            "{flaw}: {finding}"
        );
        assert!(finding["message"].as_str().unwrap().contains(words), "{flaw}: {finding}");
        assert_eq!(ran.case(SPARED)["status"], "pass", "{flaw}: {}", ran.case(SPARED));
    }
}

#[test]
fn a_process_that_fails_is_not_waited_for() {
    let bench = Bench::new();
    for (flaw, rule, words) in [
        ("crashes", "no-faults", "(signal: 11 (SIGSEGV)"),
        ("crashes", "no-faults", "step 1: TEST_INCREMENT\nstderr: last \u{FFFD}[2Jwords"),
        ("exits", "no-faults", "(exit status: 0) before it was told to stop"),
        ("exits-at-once", "no-faults", "(exit status: 7) before it said that it was ready"),
        ("fails-to-stop", "no-faults", "(exit status: 3) once it was told to stop"),
        ("truncates", "no-faults", "ftruncate: Operation not permitted"),
        ("floods-stdout", "hand-over", "over 16 MiB to stdout"),
        ("floods-stderr", "hand-over", "over 16 MiB to stderr"),
        ("floods-the-channel", "hand-over", "over 1 MiB to descriptor 3"),
        ("babbles", "hand-over", "said \"exit soon\""),
        ("stays-in-another-folder", "hand-over", "should have moved to $WARPCALL_FOLDER"),
        ("makes-a-fifo", "expectation", "\"fifo\" is no file"),
    ] {
        bench.finds(flaw, [STRUCK, LONG], rule, words);
    }
}

#[test]
fn a_hang_is_ended() {
    let bench = Bench::new();
    thread::scope(|scope| {
        for (flaw, words) in [("is-never-ready", "`ready`"), ("never-stops", "told to stop")] {
            scope.spawn(move || {
                Bench::new().finds(flaw, [STRUCK, "--patience=2"], "termination", words)
            });
        }
        bench.finds("hangs", [STRUCK, "--patience=2"], "termination", "still in step 1");
    });
}

#[test]
fn descendants_are_ended_in_the_group_and_outside_it() {
    let bench = Bench::new();
    for flaw in ["leaves-a-child", "leaves-a-runaway"] {
        bench.finds(flaw, [STRUCK, LONG], "no-leaks", "left other processes running");
    }
}

#[test]
fn the_checkers_judge_what_they_can_see() {
    let bench = Bench::new();
    for (flaw, case, rule, words) in [
        ("miscounts", STRUCK, "expectation", "answered result=43"),
        ("serves-idle-lanes", STRUCK, "range", "lane 1's slot"),
        ("leaks", STRUCK, "no-leaks", "1 handles open"),
        (
            "drops-posted-calls",
            "ports/noop/posted_as_the_kernel_ends",
            "answered-once",
            "last flip",
        ),
        ("answers-anything", "ports/hostile/unknown_opcode", "answered-once", "cannot serve"),
        ("trusts-the-memory", "ports/layout/memory_that_was_not_zeroed", "ownership", "0xa5a5a5a5"),
        ("exits-with-another-status", "ports/exit/status_has_32_bits", "no-faults", "status: 1"),
    ] {
        bench.finds(flaw, [case, LONG], rule, words);
    }
}

#[test]
fn a_server_gets_the_cases_that_it_claims_in_its_own_release() {
    let queries = ["ports/noop", "ports/exit", "*/unknown_opcode", "*/llvm19_lanes_1", "*_of_64_*"];
    let ran = Bench::new().run("./flawed", &queries);
    assert_eq!((ran.code, ran.report["server"].as_str()), (Some(0), Some("./flawed")));
    let mut skips = [
        ("ports/dispatch/sparse_mask_of_64_lanes", "a lane count of 64"),
        ("ports/exit/loses_nothing_that_was_written", "WRITE_TO_STDOUT"),
        ("ports/layout/llvm19_lanes_1", "LLVM 19"),
        ("ports/test_increment/any_mask_of_64_lanes", "a lane count of 64"),
        ("ring/hostile/unknown_opcode", "the ring"),
    ]
    .map(|(name, what)| (name, format!("the server does not claim {what}")))
    .to_vec();
    for case in ran.report["cases"].as_array().unwrap() {
        match skips.iter().position(|(name, _)| case["name"] == *name) {
            Some(index) => assert_eq!(case["skip_reason"], skips.remove(index).1),
            None => assert_eq!(case["status"], "pass", "{case}"),
        }
    }
    assert_eq!(skips, []);
}

#[test]
fn claims_that_fail_are_asked_for_again() {
    let bench = Bench::new();
    let server = "if mkdir asked; then echo nonsense >&3; else exec ./flawed; fi 2>/dev/null";
    let ran = bench.run(server, &[STRUCK, SPARED, "--jobs=1"]);
    assert_eq!(ran.case(STRUCK)["finding"]["rule"], "hand-over");
    assert_eq!(ran.case(SPARED)["status"], "pass");
    for (server, rule) in
        [("true", "hand-over"), ("exit 3", "no-faults"), ("sleep 600", "termination")]
    {
        let ran = bench.run(server, &[STRUCK, "--patience=0.5"]);
        assert_eq!((ran.code, ran.case(STRUCK)["finding"]["rule"].as_str()), (Some(1), Some(rule)));
    }
}

#[test]
fn a_server_that_never_claims_is_asked_three_times_and_is_no_known_failure() {
    let bench = Bench::empty();
    fs::write(bench.path("known.txt"), "ports/test_increment it is broken").unwrap();
    let ran = bench.run("echo >> asked; exit 3", &["ports/test_increment", "--expect=known.txt"]);
    let cases = ran.report["cases"].as_array().unwrap();
    assert!(cases.len() > 3 && cases.iter().all(|case| case["status"] == "fail"), "{cases:?}");
    assert_eq!((ran.code, fs::read(bench.path("asked")).unwrap().len()), (Some(1), 3));
}

#[test]
fn a_misspelt_claim_is_named() {
    let claims = "printf 'handover 1\\nreleases 23\\nlanes 32\\nports TEST_INCREMNT' >&3";
    let ran = Bench::empty().run(claims, &[STRUCK]);
    let reason = "the server does not claim TEST_INCREMENT, but it claims \"TEST_INCREMNT\"";
    assert_eq!(ran.case(STRUCK)["skip_reason"], reason);
}

#[test]
fn a_checkers_finding_has_the_servers_notes() {
    let ran = Bench::new().run("echo note hello >&3; exec ./flawed miscounts", &[STRUCK]);
    let message = ran.case(STRUCK)["finding"]["message"].as_str().unwrap();
    assert!(message.contains("result=43") && message.ends_with("said: hello"), "{message}");
}

#[test]
fn a_shells_word_of_an_abort_is_not_the_servers_output() {
    const CASE: &str = "ports/abort/raises_an_event";
    let server = "cd . && A=1 ./flawed";
    assert_eq!(Bench::new().run(server, &[CASE]).case(CASE)["status"], "pass");
}

#[test]
fn a_server_that_cannot_be_judged_is_bad_usage() {
    let bench = Bench::empty();
    for (server, argument, words) in [
        ("./missing", STRUCK, "could not be started"),
        ("./tmp", STRUCK, "could not be started"),
        (" ", STRUCK, "it is empty"),
        ("echo handover 1 >&3", STRUCK, "claims no opcode"),
        ("printf 'handover 1\\nring NOP' >&3", STRUCK, "every selected case was skipped"),
        ("true", "--device=sim", "cannot run in the simulator"),
        ("true", "storage", "none is selected"),
        ("true", "--patience=0", "from 0.001"),
    ] {
        let ran = bench.run(server, &[argument]);
        assert!(ran.code == Some(2) && ran.stderr.contains(words), "{server}: {}", ran.stderr);
    }
}

#[test]
fn a_findings_command_runs_it_again() {
    let bench = Bench::new();
    fs::write(bench.path("known one.txt"), format!("{STRUCK} it miscounts")).unwrap();
    let ran = bench.run("A=\"it's\" ./flawed miscounts", &[STRUCK, "--expect=known one.txt"]);
    let replay = ran.case(STRUCK)["finding"]["replay"].as_str().unwrap();
    let words = shlex::split(replay).unwrap();
    let again = Command::new(WARPCALL).args(&words[1..]).current_dir(&bench.0).output().unwrap();
    assert!(again.stdout.ends_with(b"0 passed, 0 failed, 0 skipped, 1 known\n"), "{replay}");
}

#[test]
fn an_interrupted_run_leaves_nothing_behind() {
    let bench = Bench::new();
    for signal in [Signal::INT, Signal::KILL] {
        let mut command = bench.command("./flawed is-never-ready", &[STRUCK, LONG]);
        let mut run = command.stdout(Stdio::null()).process_group(0).spawn().unwrap();
        // The case's folder is made once the claims are in.
        let runs = || fs::read_dir(bench.path("tmp")).unwrap().flatten();
        assert!(soon(|| runs().any(|run| fs::read_dir(run.path()).unwrap().count() > 0)));
        assert!(soon(|| bench.servers_running() == 1));
        kill_process_group(Pid::from_child(&run), signal).unwrap();
        // A shell's background job ignores SIGINT, and so does all that it starts.
        if !soon(|| run.try_wait().unwrap().is_some()) {
            run.kill().unwrap();
        }
        run.wait().unwrap();
        assert!(soon(|| bench.is_clean()));
    }
}

#[test]
fn warpcalls_own_server_passes_with_every_kind_of_setting() {
    let server = format!("{} serve", shlex::try_quote(WARPCALL).unwrap());
    let queries = "*/exit/* ports/abort ports/host_call ports/free */hostile/* */stdin ring/runspv ring/cd ring/seccomp ring/tickets/wrap ring/nop ring/popen/fail";
    let ran = Bench::empty().run(&server, &Vec::from_iter(queries.split(' ')));
    assert_eq!(ran.code, Some(0), "{}", ran.stderr);
    for case in ran.report["cases"].as_array().unwrap() {
        assert_eq!(case["status"], "pass", "{case}");
    }
}

#[test]
fn a_server_that_cannot_start_is_explained_once() {
    let outcome =
        crate::rig::Rig::new().call("conformance ring/nop --server-cmd 'echo broken >&2; exit 3'");
    outcome.reports(1, &["the same in 2 more cases, up to ring/nop/", "0 passed, 3 failed"]);
    assert_eq!(outcome.stdout.matches("error[").count(), 1, "{}", outcome.stdout);
}
