//! A signal ends a run, which reports what it has judged and leaves nothing behind.
//!
//! Each run would take minutes or for ever. The signal is TERM, since a shell's background job
//! ignores INT; `tests/tools` types Ctrl-C at a terminal.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use rustix::process::{Pid, Signal, kill_process};
use warpcall::suite::{Case, Suite, Talk};
use warpcall::wire::ports::opcodes::NOOP;
use warpcall::world::LaneMask;

use crate::rig::Rig;

/// The deadline only turns a hang into a failure.
#[track_caller]
fn until(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(60), "it never happened");
        thread::sleep(Duration::from_millis(5));
    }
}

impl Rig {
    /// Signals `command` once it `has_begun`, and returns what it printed.
    fn interrupt(&self, mut command: Command, has_begun: impl Fn(u32) -> bool) -> String {
        fs::create_dir_all(self.path("tmp")).unwrap();
        let output = fs::File::create(self.path("output")).unwrap();
        command.env("TMPDIR", self.path("tmp")).stdin(Stdio::null());
        let mut child = command.stdout(output.try_clone().unwrap()).stderr(output).spawn().unwrap();
        until(|| has_begun(child.id()));
        kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
        until(|| child.try_wait().unwrap().is_some());
        assert_eq!(child.wait().unwrap().signal(), Some(15), "{}", self.text("output"));
        assert_eq!(fs::read_dir(self.path("tmp")).unwrap().count(), 0);
        self.text("output")
    }
}

/// Whether it has used half a second of a core, which is far more than starting takes.
fn is_at_work(process: u32) -> bool {
    let status = fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    let fields = status.rsplit_once(") ").unwrap().1.split(' ');
    fields.skip(11).take(2).map(|ticks| ticks.parse::<u64>().unwrap()).sum::<u64>() >= 50
}

#[test]
fn a_run_of_cases_reports_those_that_it_has_judged() {
    for device in ["sim", "host"] {
        let rig = Rig::new();
        let line = format!(
            "conformance ring/nop --device {device} --seeds 99999999 --json r.json --junit r.xml"
        );
        let printed = rig.interrupt(rig.warpcall(&line), is_at_work);
        let counts = "and then it was interrupted\n0 passed, 0 failed, 3 skipped\n";
        assert!(printed.ends_with(counts), "{printed}");
        let report = rig.json("r.json");
        let [first, last] = [&report["cases"][0], &report["cases"][2]];
        assert!(report["interrupted"] == true && first["schedules"].as_u64() > Some(0), "{report}");
        assert_eq!(last["skip_reason"], "interrupted after 0 of 99999999 schedules");
        assert!(rig.text("r.xml").contains("<error message=\"it was interrupted\"/>"));
        rig.call("merge r.json").reports(2, &[counts]);
    }
}

#[test]
fn a_search_ends_in_the_middle_of_a_schedule() {
    let rig = Rig::new();
    let line = "explore findings.ptx --kernel endless --block 1 --steps 999999999999 --json r.json";
    let printed = rig.interrupt(rig.warpcall(line), is_at_work);
    assert_eq!(printed, "endless: 0 findings in 0 schedules, and then it was interrupted\n");
    assert_eq!(rig.json("r.json")["cases"][0]["status"], "skip");
    let printed = rig.interrupt(rig.warpcall("fuzz --time 9999"), is_at_work);
    assert!(printed.starts_with("interrupted  requests  ") && printed.lines().count() == 1);
}

#[test]
fn a_long_replay_is_not_waited_for() {
    let rig = Rig::new();
    let file = r#"{"warpcall": "replay", "format": 1, "rule": "ordering", "message": "",
        "subject": {"case": {"name": "ring/pingpong/full_gpu"}}, "faults": "none",
        "schedule": {"seed": 0}, "last_step": 1, "trace_hash": "0000000000000000"}"#;
    rig.write("long.json", file);
    let printed = rig.interrupt(rig.warpcall("replay long.json"), is_at_work);
    assert!(printed.contains("interrupted, and still running after 200ms"), "{printed}");
}

#[test]
fn another_server_that_hangs_is_ended_and_not_blamed() {
    let rig = Rig::new();
    let server = "'echo $$ > new; mv new pid; exec sleep 999'";
    let line = format!("conformance ports/noop --patience 999 --server-cmd {server}");
    let printed = rig.interrupt(rig.warpcall(&line), |_| rig.path("pid").exists());
    assert!(printed.contains("interrupted\n0 passed, 0 failed, "), "{printed}");
    assert!(!fs::exists(format!("/proc/{}", rig.text("pid").trim())).unwrap());
}

#[test]
fn a_compiler_is_ended_and_not_blamed() {
    for command in ["run k.cu", "explore k.cu --junit r.xml"] {
        let rig = Rig::new();
        rig.write("k.cu", "");
        // A script that another test's child has inherited open cannot be run, so the shell writes it.
        let script = r#"printf '#!/bin/sh\nmktemp; sleep 999 & echo $! > new; mv new pid; wait' > nvcc; chmod +x nvcc"#;
        assert!(
            Command::new("sh")
                .args(["-c", script])
                .current_dir(rig.path(""))
                .status()
                .unwrap()
                .success()
        );
        let mut warpcall = rig.warpcall(command);
        warpcall.env("NVCC", rig.path("nvcc"));
        let printed = rig.interrupt(warpcall, |_| rig.path("pid").exists());
        assert!(!printed.contains("error"), "{printed}");
        let status = format!("/proc/{}/stat", rig.text("pid").trim());
        until(|| fs::read_to_string(&status).map_or(true, |text| text.contains(") Z ")));
        assert_eq!(rig.path("r.xml").exists(), command.contains("r.xml"));
    }
}

#[test]
fn a_handler_that_never_returns_delays_the_end_but_leaves_no_folder() {
    const NAME: &str =
        "interrupts::a_handler_that_never_returns_delays_the_end_but_leaves_no_folder";
    if env::var_os("IS_THE_CHILD").is_some() {
        let case = Case::ports("mine/stuck", "nothing", |case| {
            case.warp(|warp| warp.call(&NOOP, LaneMask::only(0)).each(|_| Talk::new()));
        });
        let suite = Suite::new().case(case).port_opcode(&NOOP, async |_| {
            fs::write("stuck", "").unwrap();
            loop {
                thread::park();
            }
        });
        warpcall::run_suite(&suite, ["conformance".into()], "mine");
    }
    let (rig, mut child) = (Rig::new(), Command::new(env::current_exe().unwrap()));
    child.args(["--exact", NAME]).env("IS_THE_CHILD", "1").current_dir(rig.path(""));
    let printed = rig.interrupt(child, |_| rig.path("stuck").exists());
    assert!(printed.contains("interrupted, and still running after 5s"), "{printed}");
}
