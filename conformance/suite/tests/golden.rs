//! The golden files are the built-in cases' transcripts. `cargo xtask bless` rewrites them from here.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use warpcall_suite::{Case, Goldens, Rule, Runner, builtin_cases, select};

fn golden_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("golden")
}

#[test]
fn transcripts_match_their_snapshots() {
    for case in builtin_cases() {
        // This fails for a case that misses its own expectations, so such a case is never blessed.
        let transcript = Runner::new().transcript(&case).unwrap_or_else(|error| panic!("{error}"));
        let (topic, name) = case.name().rsplit_once('/').unwrap();
        let folder = golden_folder().join(topic);
        insta::with_settings!(
            { snapshot_path => folder, prepend_module_to_snapshot => false, omit_expression => true },
            { insta::assert_snapshot!(name, transcript) }
        );
    }
}

fn files_below(folder: &Path) -> Vec<PathBuf> {
    let children = fs::read_dir(folder).unwrap().map(|child| child.unwrap().path());
    children.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect()
}

#[test]
fn every_case_has_its_own_name_and_no_file_is_left_over() {
    let cases = builtin_cases();
    let wanted: BTreeSet<_> =
        cases.iter().map(|case| golden_folder().join(format!("{}.snap", case.name()))).collect();
    assert_eq!(wanted.len(), cases.len());
    assert_eq!(files_below(&golden_folder()).into_iter().collect::<BTreeSet<_>>(), wanted);
    assert!(cases.iter().all(|case| case.name().split('/').count() == 3));
}

const CASE: &str = "ring/read/from_an_offset";

/// The failure of a right server, held against an edited copy of a golden file.
fn failure_with(edit: impl Fn(String) -> Option<String>) -> Option<String> {
    let (folder, name) = (tempfile::tempdir().unwrap(), format!("{CASE}.snap"));
    fs::create_dir_all(folder.path().join("ring/read")).unwrap();
    if let Some(edited) = edit(fs::read_to_string(golden_folder().join(&name)).unwrap()) {
        fs::write(folder.path().join(name), edited).unwrap();
    }
    let cases: Vec<Case> = select(builtin_cases(), &[CASE]).unwrap();
    let mut report =
        Runner::new().goldens(Goldens::Folder(folder.path().into())).run(&cases).unwrap();
    let finding = report.cases.remove(0).finding?;
    assert_eq!(finding.rule, Rule::Golden);
    Some(finding.message)
}

#[test]
fn a_difference_from_the_golden_file_is_shown() {
    let message =
        failure_with(|golden| Some(golden.replace("\"world\"", "\"earth\x1b\""))).unwrap();
    let line = |sign, word| {
        format!(
            "\n{sign}    lane 0: path=\"hello.txt\" offset=7 count=5 -> status=COMPLETE encoding=raw bytes=\"{word}\""
        )
    };
    assert!(message.contains(&(line('-', "earth\u{FFFD}") + &line('+', "world"))), "{message}");
}

#[test]
fn a_golden_file_survives_an_editor() {
    assert_eq!(failure_with(Some), None);
    assert_eq!(
        failure_with(|golden| Some(format!("\u{FEFF}{}\r\n", golden.replace('\n', " \r\n")))),
        None
    );
    assert_eq!(failure_with(|golden| Some(golden.trim_end().to_owned())), None);
}

#[test]
fn a_missing_foreign_or_newer_golden_file_fails_with_its_reason() {
    assert!(failure_with(|_| None).unwrap().contains("No such file"));
    assert!(failure_with(|_| Some("hello".to_owned())).unwrap().contains("no `format:` line"));
    let newer = failure_with(|golden| Some(golden.replace("format: 1", "format: 2"))).unwrap();
    assert!(newer.ends_with("it has format 2, and this version reads format 1"));
}
