//! A case passes against a golden file exactly if the file holds its transcript.

use std::fs;
use std::num::{NonZeroU64, NonZeroUsize};
use std::sync::LazyLock;

use warpcall_suite::{Case, Goldens, Rule, Runner};
use warpcall_wire::ports::Release;

/// It does nothing, to be quick.
fn case() -> Case {
    Case::ports("idle", "nothing", |case| {
        case.layout(Release::Llvm23, 1, 1);
        case.warps(1, |_, _| ());
    })
}

fn runner() -> Runner {
    Runner::new().seeds(NonZeroU64::MIN).jobs(NonZeroUsize::MIN)
}

static TRANSCRIPT: LazyLock<String> =
    LazyLock::new(|| runner().transcript(&case()).expect("the case is sound"));

fn lines_of(text: &str) -> Vec<&str> {
    text.split('\n').map(str::trim_end).filter(|line| !line.is_empty()).collect()
}

/// An input's first byte says how much of the true transcript goes before the rest, and its second
/// how much after, since no fuzzer would guess a transcript.
pub fn check(input: &[u8]) {
    let (head, tail, middle): (u8, u8, &[u8]) = crate::structured(input);
    let transcript = TRANSCRIPT.as_bytes();
    let [head, tail] = [head, tail].map(|length| transcript.len().min(length.into()));
    let file = [&transcript[..head], middle, &transcript[transcript.len() - tail..]].concat();

    let folder = tempfile::tempdir().expect("there is a temporary folder");
    fs::write(folder.path().join("idle.snap"), &file).expect("it can be written");
    let report = runner().goldens(Goldens::Folder(folder.path().to_owned())).run(&[case()]);
    let report = report.expect("a bad golden file is a finding, and no error");

    let holds_it = str::from_utf8(&file).is_ok_and(|text| {
        let (lines, expected) = (lines_of(text), lines_of(&TRANSCRIPT));
        let header = lines.strip_suffix(&expected[..]);
        header.is_some_and(|header| !header.iter().any(|line| line.starts_with("format:")))
    });
    assert_eq!(report.passed(), holds_it, "{}", file.escape_ascii());
    if let Some(finding) = &report.cases[0].finding {
        assert_eq!(finding.rule, Rule::Golden, "{}", finding.message);
        super::assert_printable(&finding.message);
    }
}
