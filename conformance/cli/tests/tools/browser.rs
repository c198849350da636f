//! The page in headless Chromium, and the XML in libxml2.

use std::fs;

use serde_json::{Value, json};

use crate::hostile::hostile_report;
use crate::shell;

const STORED: &str = include_str!("../run/reports/format-1.json");
const PROBE: &str = include_str!("probe.js");

/// What the probe's `expression` comes to, on the page that `command` writes.
fn on_page(report: &str, command: &str, expression: &str) -> Value {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("r.json"), report).unwrap();
    fs::write(folder.path().join("locks.ptx"), include_str!("../run/kernels/locks.ptx")).unwrap();
    shell(folder.path(), &format!("warpcall {command} --html r.html || [ $? = 1 ]"));
    let page = fs::read_to_string(folder.path().join("r.html")).unwrap();
    let page = page.replacen("<style>", &format!("<script>{PROBE}</script><style>"), 1);
    fs::write(folder.path().join("r.html"), format!("{page}<script>answer({expression})</script>"))
        .unwrap();
    // Chromium will not start as root with its sandbox on.
    let sandbox = if rustix::process::geteuid().is_root() { "--no-sandbox" } else { "" };
    let offline =
        "--disable-background-networking --disable-component-update --disable-sync --disable-quic";
    let options =
        format!("--headless --disable-gpu --no-first-run --user-data-dir=profile {offline}");
    let dom = shell(
        folder.path(),
        &format!("timeout 120 chromium {options} {sandbox} --dump-dom r.html"),
    );
    let answer = dom.split("<body>").nth(1).and_then(|it| it.split("</body>").next());
    serde_json::from_str(answer.unwrap()).unwrap_or_else(|_| panic!("{dom}"))
}

#[test]
fn the_filter_narrows_cases_findings_and_suites() {
    let steps = "[shown(), type('NOOP'), type('seed  sim'), untick('known'), type('nothing')]";
    let expected = json!([
        ["4 of 4 shown", 4, 2, 3],
        ["2 of 4 shown", 2, 1, 2],
        ["2 of 4 shown", 2, 2, 2],
        ["1 of 4 shown", 1, 1, 2],
        ["0 of 4 shown", 0, 0, 0],
    ]);
    assert_eq!(on_page(STORED, "merge r.json", steps), expected);
}

#[test]
fn drawings_keep_their_text_in_its_box_and_their_arrows_on_their_steps() {
    for (command, arrows) in [("merge r.json", 0), ("explore locks.ptx --kernel cross --grid 2", 2)]
    {
        let found = on_page(STORED, command, "[overflowing(), arrows(), trouble]");
        assert_eq!(found, json!([[], vec![true; arrows], []]), "{command}");
    }
}

#[test]
fn hostile_text_makes_no_element_and_runs_nothing() {
    let scripts = "document.scripts.length";
    let is_shown = "document.body.innerText.includes('alert(1)')";
    let found =
        on_page(&hostile_report(), "merge r.json", &format!("[{scripts}, {is_shown}, trouble]"));
    assert_eq!(found, json!([3, true, []]));
}

#[test]
fn the_xml_is_well_formed_whatever_it_quotes() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("r.json"), hostile_report()).unwrap();
    let script = "warpcall merge r.json --junit r.xml > /dev/null || [ $? = 1 ]
        xmllint --xpath 'concat(count(//testcase), count(//script), //failure/@type)' r.xml";
    assert!(
        shell(folder.path(), script)
            .starts_with("40</pre></svg><script>alert(1)</script>&amp;]]>\"'")
    );
}
