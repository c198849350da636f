//! `--html` and `--junit`. A browser and an XML parser judge them in `tests/tools`.

use serde_json::{Value, json};

use crate::hostile::hostile_report;
use crate::rig::Rig;

#[test]
fn a_deadlock_is_drawn_as_a_cycle() {
    let rig = Rig::new();
    rig.call("explore locks.ptx --kernel cross --grid 2 --json r.json --html r.html")
        .reports(1, &["error[hang]"]);
    let drawn = rig.json("r.json")["cases"][0]["finding"]["shrunk"]["interleaving"].clone();
    let steps = drawn["steps"].as_array().unwrap();
    let [one, other] = [steps.len() - 2, steps.len() - 1];
    let arrow = |from, to| json!({"kind": "wait", "from": from, "to": to});
    assert_eq!(drawn["arrows"], json!([arrow(one, other), arrow(other, one)]));
    assert_eq!(
        [&steps[one]["agent"], &steps[other]["agent"]],
        ["block 0 thread 0", "block 1 thread 0"]
    );
    let page = rig.text("r.html");
    assert_eq!([r#"class="lane""#, r#"class="arrow""#].map(|it| page.matches(it).count()), [2, 2]);
}

/// The texts of the steps at both ends of each arrow, and of the last step.
fn drawn(line: &str) -> (Vec<[String; 2]>, String) {
    let rig = Rig::new();
    rig.call(&format!("explore {line} --json r.json")).reports(1, &[]);
    let drawn = rig.json("r.json")["cases"][0]["finding"]["shrunk"]["interleaving"].clone();
    let steps = drawn["steps"].as_array().unwrap();
    let text = |index: usize| steps[index]["text"].as_str().unwrap().to_owned();
    let ends = |it: &Value| ["from", "to"].map(|end| text(it[end].as_u64().unwrap() as usize));
    (drawn["arrows"].as_array().unwrap().iter().map(ends).collect(), text(steps.len() - 1))
}

#[test]
fn a_race_is_drawn_from_the_very_access_that_is_in_it() {
    let (arrows, _) =
        drawn("locks.ptx --kernel first_of_three --grid 2 --buffer v=buf:12 --arg @v");
    assert_eq!(
        arrows,
        [["writes 4 bytes at byte 0 of `v`", "races, in an access to byte 0 of `v`"]]
    );
}

#[test]
fn a_cycle_goes_through_a_thread_that_is_listed_under_another() {
    let (arrows, _) = drawn("locks.ptx --kernel across --block 64");
    let starts = Vec::from_iter(arrows.iter().map(|ends| ends.each_ref().map(|it| &it[..8])));
    assert_eq!(starts, [["waits on", "waits at"], ["waits at", "waits on"]]);
}

#[test]
fn a_fault_is_the_last_step() {
    assert_eq!(
        drawn("findings.ptx --kernel print_then_store --arg buf:4"),
        (vec![], "faults".into())
    );
}

#[test]
fn a_stored_report_gives_the_same_page_whatever_has_become_of_its_sources() {
    let rig = Rig::new();
    rig.call("explore locks.ptx --kernel cross --grid 2 --json r.json --html first.html");
    rig.write("locks.ptx", "unrelated\n".repeat(99));
    rig.call("merge r.json --html second.html").reports(1, &["22 |     atom.acquire"]);
    assert_eq!(rig.text("first.html"), rig.text("second.html"));
    rig.call("merge r.json r.json --html both.html").reports(1, &[]);
    rig.call("merge r.json --html ./r.json").fails(2, &["is already an input"]);
}

#[test]
fn another_server_cannot_have_a_file_quoted() {
    let rig = Rig::new();
    rig.write("private.rs", "secret");
    let server = "'echo \"oops (private.rs:1)\" >&2; exit 3'";
    let outcome = rig.call(&format!("conformance ports/noop --server-cmd {server} --json r.json"));
    outcome.reports(1, &["oops (private.rs:1)"]);
    assert!(!(outcome.stdout + &rig.text("r.json")).contains("secret"));
}

#[test]
fn hostile_text_stays_text_everywhere() {
    let rig = Rig::new();
    rig.write("r.json", hostile_report());
    let outcome = rig.call("merge r.json --html r.html --junit r.xml");
    outcome.reports(1, &["<script>"]);
    let [page, xml] = ["r.html", "r.xml"].map(|it| rig.text(it));
    for text in [&outcome.stdout, &page, &xml] {
        assert!(
            !text.contains(['\x1b', '\0', '\u{FFFF}', '\u{202E}']) && text.contains(r"\u{1b}[2J")
        );
    }
    assert_eq!([&page, &xml].map(|text| text.matches("<script>").count()), [1, 0]);
    assert!(!page.contains("<script>alert") && !xml.contains("]]>"));
}

#[test]
fn a_report_of_format_1_opens_whole() {
    let (rig, stored) = (Rig::new(), include_str!("reports/format-1.json"));
    rig.write("old.json", stored);
    let outcome = rig.call("merge old.json --json new.json --junit r.xml --html r.html");
    outcome.reports(1, &["error[mismatch]", "1 passed, 1 failed, 1 skipped, 1 known"]);
    assert_eq!(rig.json("new.json"), rig.json("old.json"));
    let xml = rig.text("r.xml");
    assert!(xml.contains(r#"name="ports on sim" tests="3" failures="1" errors="0" skipped="2""#));
    assert_eq!(
        ["<testcase ", "<failure ", "<skipped "].map(|it| xml.matches(it).count()),
        [4, 1, 2]
    );
    let page = rig.text("r.html");
    assert!(page.contains("<mark>result=42</mark>") && page.contains("<mark>result=7</mark>"));
}

#[test]
fn reports_that_cannot_be_written_are_refused_before_the_run() {
    for (options, cause) in [
        ("--html no/r.html", "cannot write the report"),
        ("--junit .", "cannot write the report"),
        ("--json r --html ./r", "is already an input or another report"),
        ("--list --junit r", "cannot be used with"),
    ] {
        let outcome = Rig::new().call(&format!("conformance {options}"));
        outcome.fails(2, &[cause]);
        assert_eq!(outcome.stdout, "");
    }
}
