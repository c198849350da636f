//! Known failures: a file of queries, each with a reason.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use crate::device::is_about_claims;
use crate::query::matching;
use crate::{Case, CaseReport, QueryError, Status, text_file};

const FORMAT: u32 = 1;
const FILE_BYTES_MAX: u64 = 1 << 20;
const ENTRIES_MAX: usize = 4096;

/// Why an expectations file cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum ExpectationsError {
    #[error("{0}.")]
    Io(#[from] io::Error),
    #[error("it has more than {ENTRIES_MAX} entries or {FILE_BYTES_MAX} bytes.")]
    TooLong,
    #[error("line {line}: it has format {found:?}, and this version reads format {FORMAT}.")]
    Format { line: usize, found: String },
    #[error("line {line}: an entry is a query, a space, and the reason why it fails.")]
    Incomplete { line: usize },
    #[error("line {line}: the reason starts with another query. Give each a line of its own.")]
    TwoQueries { line: usize },
    #[error(
        "line {line}: a finding's name is race, hang or fault and then its lines, as in race/a.cu@3/a.cu@9."
    )]
    NoFinding { line: usize },
    #[error("line {line}: {source}")]
    Query { line: usize, source: QueryError },
}

pub(crate) struct Entry {
    pub(crate) line: usize,
    pub(crate) query: String,
    pub(crate) reason: String,
}

pub(crate) fn read(path: &Path) -> Result<String, ExpectationsError> {
    text_file::read(path, FILE_BYTES_MAX)?.ok_or(ExpectationsError::TooLong)
}

fn is_divider(letter: char) -> bool {
    letter.is_whitespace() || matches!(letter, ':' | '#')
}

pub(crate) fn entries(text: &str) -> Result<Vec<Entry>, ExpectationsError> {
    let text = text.replace("\r\n", "\n");
    let lines = (1..).zip(text.split(['\n', '\r']).map(str::trim));
    let lines: Vec<_> =
        lines.filter(|(_, text)| !text.is_empty() && !text.starts_with('#')).collect();
    if lines.len() > ENTRIES_MAX {
        return Err(ExpectationsError::TooLong);
    }
    let mut entries = Vec::new();
    for (line, entry) in lines {
        let (query, rest) = entry.split_once(is_divider).unwrap_or((entry, ""));
        let reason = rest.trim_start_matches(is_divider);
        if query.eq_ignore_ascii_case("format") {
            if reason.split(is_divider).next().and_then(|it| it.parse().ok()) != Some(FORMAT) {
                return Err(ExpectationsError::Format {
                    line,
                    found: reason.chars().take(20).collect(),
                });
            }
        } else if query.is_empty() || reason.is_empty() {
            return Err(ExpectationsError::Incomplete { line });
        } else {
            let reason = reason.replace('\t', " ").replace(char::is_control, "\u{FFFD}");
            entries.push(Entry { line, query: query.to_owned(), reason });
        }
    }
    Ok(entries)
}

/// The cases that are expected to fail, and why.
#[derive(Clone, Debug, Default)]
pub struct Expectations {
    reasons: BTreeMap<String, String>,
    path: Option<PathBuf>,
}

impl Expectations {
    /// Reads a file, whose every query must match one of `cases`.
    pub fn load(path: impl AsRef<Path>, cases: &[Case]) -> Result<Self, ExpectationsError> {
        let path = path.as_ref();
        Ok(Self { path: Some(path.into()), ..Self::parse(&read(path)?, cases)? })
    }

    /// The same from its text. Where several entries match a case, the first gives the reason.
    pub fn parse(text: &str, cases: &[Case]) -> Result<Self, ExpectationsError> {
        let names: Vec<_> = cases.iter().map(|case| case.name().to_lowercase()).collect();
        let mut reasons = BTreeMap::new();
        for Entry { line, query, reason } in entries(text)? {
            let first_word = reason.split(is_divider).next().filter(|word| word.contains('/'));
            if first_word.is_some_and(|word| matching(&names, word).is_ok()) {
                return Err(ExpectationsError::TwoQueries { line });
            }
            let matches = matching(&names, &query)
                .map_err(|source| ExpectationsError::Query { line, source })?;
            for (case, _) in cases.iter().zip(matches).filter(|(_, matches)| *matches) {
                reasons.entry(case.name().to_owned()).or_insert_with(|| reason.clone());
            }
        }
        Ok(Self { reasons, path: None })
    }

    pub(crate) fn lists(&self, case: &str) -> bool {
        self.reasons.contains_key(case)
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    pub(crate) fn apply(&self, mut report: CaseReport) -> CaseReport {
        report.expected_to_fail = self.reasons.get(&report.name).cloned();
        let never_ran = report.finding.as_ref().is_some_and(|it| is_about_claims(&it.message));
        if report.expected_to_fail.is_some() && report.status == Status::Fail && !never_ran {
            report.status = Status::Known;
        }
        report
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::builtin_cases;

    fn parse(text: &str) -> Result<Vec<(String, String)>, String> {
        let parsed =
            Expectations::parse(text, &builtin_cases()).map_err(|error| error.to_string())?;
        Ok(parsed.reasons.into_iter().collect())
    }

    #[test]
    fn an_entry_reads_the_same_however_it_was_typed() {
        let expected = Ok(vec![("ring/nop/one".to_owned(), "it is: #1".to_owned())]);
        for text in [
            "ring/nop/one it is: #1",
            "format: 1\n# a comment\n\nring/nop/one   it is: #1\nring/nop/one again\n",
            "Format:1 # the first\r\n \t\r\n  RING/nop/one:\tit is: #1  \r\n",
            "# old\rring/nop/one # it is: #1\r",
        ] {
            assert_eq!(parse(text), expected, "{text:?}");
        }
        assert!(parse("storage/cap/* no cap").unwrap().len() > 5);
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        assert!(parse("\r\nring/nop/one").unwrap_err().starts_with("line 2: an entry is a query"));
        assert!(parse(": everything").unwrap_err().starts_with("line 1: an entry is a query"));
        assert!(
            parse("ring/nop/onee typo").unwrap_err().ends_with("Did you mean \"ring/nop/one\"?")
        );
        assert!(
            parse("ring/nop ring/ls/* both").unwrap_err().contains("starts with another query")
        );
        assert!(
            parse("format: 2")
                .unwrap_err()
                .contains("format \"2\", and this version reads format 1")
        );
        assert!(parse(&"ring x\n".repeat(5000)).unwrap_err().contains("more than 4096 entries"));
    }

    #[test]
    fn the_file_for_nvidias_library_names_only_cases_that_exist() {
        let listed = parse(include_str!("../expectations/nvidia-libcufile-1.20.txt")).unwrap();
        assert!(!listed.is_empty() && listed.iter().all(|(name, _)| name.starts_with("storage/")));
    }

    #[test]
    fn each_entry_for_llvms_servers_is_one_whole_name() {
        for text in [
            include_str!("../expectations/llvm19.txt"),
            include_str!("../expectations/llvm22.txt"),
            include_str!("../expectations/llvm23.txt"),
            include_str!("../expectations/warpcall-c-interface.txt"),
        ] {
            let mut queries = Vec::from_iter(entries(text).unwrap().into_iter().map(|it| it.query));
            queries.sort();
            assert_eq!(Vec::from_iter(parse(text).unwrap().into_iter().map(|it| it.0)), queries);
        }
    }

    #[test]
    fn a_reason_passes_on_no_control_character() {
        assert_eq!(parse("ring/nop/one a\u{1b}[2J").unwrap()[0].1, "a\u{FFFD}[2J");
    }
}
