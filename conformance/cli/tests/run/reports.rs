//! `--html` and `--junit`. A browser and an XML parser judge them in `tests/tools`.

use serde_json::json;

use crate::hostile::hostile_report;
use crate::rig::Rig;

#[test]
fn a_deadlock_is_drawn_as_a_cycle() {
    let rig = Rig::new();
    rig.call("explore locks.ptx --grid 2 --json r.json --html r.html").reports(1, &["error[hang]"]);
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

#[test]
fn a_race_is_drawn_from_its_first_access_to_its_second() {
    let rig = Rig::new();
    rig.call(
        "explore mailbox.ptx --kernel send --host-kernel receive --arg pinned:8 --json r.json",
    );
    let drawn = rig.json("r.json")["cases"][0]["finding"]["shrunk"]["interleaving"].clone();
    let line = |end| &drawn["steps"][drawn["arrows"][0][end].as_u64().unwrap() as usize]["line"];
    assert_eq!([line("from"), line("to")], ["mail box.cu:10", "mail box.cu:21"]);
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
        ("--json r --html r", "cannot both go to"),
        ("--list --junit r", "cannot be used with"),
    ] {
        let outcome = Rig::new().call(&format!("conformance {options}"));
        outcome.fails(2, &[cause]);
        assert_eq!(outcome.stdout, "");
    }
}
