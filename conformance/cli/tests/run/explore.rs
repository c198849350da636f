//! `warpcall explore`, its report and its replay files.

use serde_json::{Value, json};

use crate::rig::{Outcome, Rig};

const MAILBOX: &str = "mailbox.ptx --kernel send --host-kernel receive --arg pinned:8";
const FAULTY: &str = "mailbox.ptx --kernel faulty --grid 2 --arg buf:12";
const FINDINGS: [&str; 3] = [
    "race/mail_box.cu@50/mail_box.cu@50",
    "race/mail_box.cu@51/mail_box.cu@51",
    "fault/mail_box.cu@53",
];

impl Rig {
    /// Its outcome, and the cases of its report.
    fn explore(&self, line: &str) -> (Outcome, Vec<Value>) {
        let outcome = self.call(&format!("explore --json=report.json {line}"));
        let report: Value = serde_json::from_slice(&self.read("report.json")).unwrap();
        assert_eq!((&report["format"], &report["device"]), (&json!(1), &json!("sim")));
        (outcome, report["cases"].as_array().unwrap().clone())
    }

    fn mend_the_fence(&self, mended: &str) {
        let ptx = String::from_utf8(self.read("mailbox.ptx")).unwrap();
        self.write("mailbox.ptx", ptx.replace("fence.acq_rel.gpu;", mended));
    }
}

fn column<'a>(cases: &'a [Value], field: &str) -> Vec<&'a str> {
    cases.iter().map(|case| case[field].as_str().unwrap()).collect()
}

fn file_of(case: &Value) -> &str {
    case["finding"]["shrunk"]["file"].as_str().unwrap()
}

#[test]
fn a_right_kernel_passes_every_seed_quietly_and_writes_no_file() {
    let rig = Rig::new();
    rig.mend_the_fence("fence.acq_rel.sys;");
    let line = "mailbox.ptx --kernel send --host-kernel receive --arg pinned:out:box:8 --seeds 30";
    let (outcome, cases) = rig.explore(line);
    outcome.prints("send: 0 findings in 30 schedules\n");
    assert_eq!(column(&cases, "status"), ["pass"]);
    assert_eq!((&cases[0]["schedules"], &cases[0]["finding"]), (&json!(30), &Value::Null));
    assert!(!rig.path("box").exists() && !rig.path("warpcall-replays").exists());
}

#[test]
fn a_finding_has_its_story_its_output_and_a_command_that_repeats_it() {
    let rig = Rig::new();
    let (outcome, cases) = rig.explore(&format!("{MAILBOX} --seed 5 --jobs 2 --seeds=9"));
    outcome.reports(
        1,
        &[
            "race/mail_box.cu@10/mail_box.cu@21, at seed 5",
            "the fence is device-scoped, and the reader is the host",
            "printed: hi",
            "it happens in the plain schedule",
            "block 0 thread 0: has a fence at device scope (mail box.cu:11)",
        ],
    );
    let finding = &cases[0]["finding"];
    assert_eq!(finding["replay"], format!("warpcall explore {MAILBOX} --seed 5 --seeds 1"));
    let (_, again) = rig.explore(&format!("{MAILBOX} --seed 5 --seeds 1"));
    assert_eq!(again, cases);
}

#[test]
fn a_fault_that_needs_a_switch_is_shrunk_to_it() {
    let (outcome, cases) = Rig::new().explore(&format!("{FAULTY} --ignore-races"));
    outcome.reports(1, &[FINDINGS[2], "it happens with 1 forced switch and 0 forced choices"]);
    assert_eq!(cases[0]["schedules"], cases[0]["finding"]["seed"].as_u64().unwrap() + 1);
}

#[test]
fn keep_going_lists_each_finding_once_at_any_number_of_jobs() {
    let rig = Rig::new();
    let (outcome, cases) = rig.explore(&format!("{FAULTY} --keep-going --jobs 1"));
    outcome.reports(1, &["3 findings in 100 schedules"]);
    assert_eq!(column(&cases, "name"), FINDINGS);
    assert_eq!(rig.explore(&format!("{FAULTY} --keep-going --jobs 5")).1, cases);
    for case in &cases {
        let name = case["name"].as_str().unwrap();
        rig.call(&format!("replay {}", file_of(case))).reports(1, &[name, "reproduced"]);
    }
    assert_eq!(column(&rig.explore(FAULTY).1, "name"), FINDINGS[..1]);
}

#[test]
fn a_waived_finding_is_known_and_hides_no_other() {
    let rig = Rig::new();
    rig.write(
        "known",
        format!("\u{FEFF}format: 1\r\n\r\n {}  one word\r\n", FINDINGS[0].to_uppercase()),
    );
    let (outcome, cases) = rig.explore(&format!("{FAULTY} --expect known"));
    outcome.reports(1, &["listed reason: one word", "1 finding in 1 schedule, and 1 known"]);
    assert_eq!(column(&cases, "name"), FINDINGS[1..2]);

    rig.write("known", "race/* benign\nfault/mail_box.cu@53 rare\nhang gone\n");
    let (outcome, cases) = rig.explore(&format!("{FAULTY} --expect known --keep-going"));
    outcome.reports(0, &["unexpected pass: hang", "0 findings in 100 schedules, and 3 known"]);
    assert_eq!(column(&cases, "status"), ["known"; 3]);
    assert_eq!(column(&rig.explore(&format!("{FAULTY} --expect known")).1, "status"), ["known"]);
}

#[test]
fn a_replay_says_whether_a_change_has_mended_the_kernel() {
    for (mended, code, verdict) in [
        ("fence.acq_rel.sys;", 0, "passed"),
        ("st.volatile.u32 [%box], 0;", 1, "stale"),
        ("st.volatile.u32 [%box], 0; fence.acq_rel.sys;", 2, ""),
    ] {
        let rig = Rig::new();
        let (_, cases) = rig.explore(MAILBOX);
        rig.mend_the_fence(mended);
        rig.call(&format!("replay {}", file_of(&cases[0]))).reports(code, &[verdict]);
    }
}

#[test]
fn a_replay_file_of_format_1_still_opens_and_grants_nothing() {
    let (rig, stored) = (Rig::new(), include_str!("kernels/replay-format-1.json"));
    rig.write("old.json", format!("\u{FEFF}{}", stored.replace('\n', "\r\n")));
    rig.call("replay old.json").reports(1, &[FINDINGS[2], "stale"]);
    // Whatever changes this hash makes users' files stale too.
    rig.write("fitting.json", stored.replace("e25d08b58783853a", "1ac5d1bd1ffd6033"));
    rig.call("replay fitting.json").reports(1, &[FINDINGS[2], "reproduced"]);
    for (from, to, cause) in [
        ("\"format\": 1", "\"format\": 2", "it has format 2"),
        ("\"explore\"", "\"run\"", "not one of `explore`"),
        ("\"--ignore-races\"", "\"--allow=commands\"", "cannot hold --allow"),
        ("\"--ignore-races\"", "\"-DA=$B\"", "special characters"),
        ("\"last_step\"", "\"step\"", "damaged"),
    ] {
        rig.write("bad.json", stored.replace(from, to));
        rig.call("replay bad.json").fails(2, &[cause]);
    }
    rig.explore(&format!("{MAILBOX} --dir ."))
        .0
        .reports(1, &["no replay file", "cannot hold --dir"]);
}

#[test]
fn a_kernel_with_a_server_is_explored_in_silence() {
    let rig = Rig::with_example("hello");
    rig.write("text", "one\n");
    rig.call("explore kernel.ptx --arg str:text --seeds 4")
        .reports(0, &["0 findings in 4 schedules"]);
}

#[test]
fn bad_usage_and_refused_instructions_are_no_findings() {
    let rig = Rig::new();
    rig.write("known", "race/a.cu:1 why");
    for (line, cause) in [
        (format!("{MAILBOX} --device cuda"), "only the simulator"),
        (format!("{MAILBOX} --seeds 0"), "--seeds"),
        (format!("{MAILBOX} --seed 18446744073709551615"), "the last seed is"),
        (format!("{MAILBOX} --json no/such/folder"), "cannot write the report"),
        (format!("{MAILBOX} --expect known"), "line 1: a finding's name"),
        ("mailbox.ptx --kernel send".to_owned(), "\n  0: u64"),
        ("findings.ptx --kernel unsupported".to_owned(), "cp.async"),
    ] {
        rig.call(&format!("explore {line}")).fails(2, &[cause]);
    }
}

#[test]
fn a_launch_that_is_left_at_one_thread_gets_a_warning() {
    let (rig, line) = (Rig::new(), "explore mailbox.ptx --kernel send --arg pinned:8");
    assert!(rig.call(line).stderr.starts_with("warning: the launch has one thread"));
    for more in ["--block 1", "--host-kernel receive"] {
        assert_eq!(rig.call(&format!("{line} {more}")).stderr, "");
    }
}

#[test]
fn no_report_replaces_a_buffers_file() {
    let rig = Rig::new();
    rig.write("in.bin", "twelve bytes");
    rig.call("explore mailbox.ptx --kernel faulty --arg in:in.bin --json ./in.bin")
        .fails(2, &["is already an input"]);
    assert_eq!(rig.text("in.bin"), "twelve bytes");
}

#[test]
fn a_source_with_a_bare_name_is_the_one_beside_the_image() {
    let rig = Rig::new();
    std::fs::create_dir(rig.path("sub")).unwrap();
    let ptx = ".version 8.0 .target sm_80 .address_size 64 .file 1 \"k.cu\"\n.entry k() {\n.loc 1 1 1\ntrap; }";
    for (name, text) in [("sub/k.ptx", ptx), ("sub/k.cu", "beside();"), ("k.cu", "unrelated();")] {
        rig.write(name, text);
    }
    rig.call("explore sub/k.ptx --block 1").reports(1, &["1 | beside();"]);
}
