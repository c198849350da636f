//! What `warpcall storage` makes of commands that go wrong.

use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process};

use crate::rig::{Rig, WARPCALL, run};

fn eventually(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(20);
    while !holds() {
        assert!(Instant::now() < deadline);
        thread::sleep(Duration::from_millis(10));
    }
}

fn expect_sleeper_gone(rig: &Rig) {
    let status =
        format!("/proc/{}/stat", fs::read_to_string(rig.path().join("pid")).unwrap().trim());
    eventually(|| fs::read_to_string(&status).map_or(true, |text| text.contains(") Z ")));
}

#[test]
fn a_command_that_tests_nothing_is_an_error() {
    let rig = Rig::new();
    for (arguments, expected) in [
        ("", "<COMMAND>"),
        ("--seeds 0 -- true", "--seeds"),
        ("--seed -1 -- true", "--seed"),
        ("--timeout 0 -- true", "--timeout"),
        ("--devices 17 -- true", "--devices"),
        ("--seed 18446744073709551615 --seeds 2 -- true", "go past the last"),
        ("-- ./missing", "cannot start \"./missing\""),
        ("-- sh -c ./missing", "could not be started"),
        ("-- true", "never called the stand-in"),
    ] {
        rig.storage(arguments).expect(2, expected);
    }
    let mut lost = rig.command(WARPCALL);
    run(lost.args(["storage", "true"]).env("WARPCALL_LIBRARIES", "."))
        .expect(2, "cargo xtask libraries");
}

#[test]
fn a_failure_is_told_as_text() {
    let rig = Rig::new();
    let script = r#"printf '\033[31m\377red\n'; exit 3"#;
    let mut command = rig.command(WARPCALL);
    command.args(["storage", "--seed", "7", "--no-short", "sh", "-c", script, "a b", "\x1b\n"]);
    let story =
        run(command.env("TMPDIR", rig.path())).expect(1, "seed 7 failed: it exited with status 3");
    assert!(story.contains("its output:\n  \\u{1b}[31m\u{FFFD}red\nreplay:"), "{story}");
    assert!(story.contains("--seed 7 --seeds 1 --no-short -- sh -c "), "{story}");
    assert!(story.ends_with(" 'a b' $'\\x1b\\n'\n"), "{story}");
    rig.storage("sh -c 'kill -TERM $$'").expect(1, "signal 15 (SIGTERM)");
    let flood = rig.storage("sh -c 'yes 123456789 | head -c 1000000; false'");
    flood.expect(1, "(934464 earlier bytes)");
}

#[test]
fn the_time_limit_ends_the_whole_group() {
    let rig = Rig::new();
    rig.storage("--timeout 1 sh -c 'sleep 60 & echo $! > pid; wait'").expect(1, "time limit of 1s");
    expect_sleeper_gone(&rig);
}

#[test]
fn so_does_a_signal_to_the_command() {
    let (rig, script) = (Rig::new(), "sleep 60 & echo $! > new; mv new pid; wait");
    let mut command = rig.command(WARPCALL).args(["storage", "sh", "-c", script]).spawn().unwrap();
    eventually(|| rig.path().join("pid").exists());
    kill_process(Pid::from_child(&command), Signal::TERM).unwrap();
    assert_eq!(command.wait().unwrap().code(), None);
    expect_sleeper_gone(&rig);
}
