//! An expectations file for an exploration, whose findings' names are not known beforehand.

use std::path::Path;

use globset::GlobMatcher;

use crate::ExpectationsError;
use crate::expectations::{Entry, entries, read};
use crate::query::compile;

const KINDS: [&str; 3] = ["race", "hang", "fault"];

/// One entry of an expectations file.
#[derive(Clone, Debug)]
pub struct Waiver {
    /// In lower case.
    pub query: String,
    /// Why its findings are known.
    pub reason: String,
    glob: GlobMatcher,
}

impl Waiver {
    /// Reads all those of a file.
    pub fn load_all(path: impl AsRef<Path>) -> Result<Vec<Self>, ExpectationsError> {
        entries(&read(path.as_ref())?)?.into_iter().map(Self::new).collect()
    }

    fn new(Entry { line, query, reason }: Entry) -> Result<Self, ExpectationsError> {
        let (query, glob) =
            compile(&query).map_err(|source| ExpectationsError::Query { line, source })?;
        let kind = query.split('/').next().unwrap_or_default();
        // `race/a.cu:3` would otherwise be `race/a.cu`, for the reason `3`.
        let lacks_line =
            query.split('/').skip(1).any(|part| part.contains('.') && !part.contains(['@', '*']));
        if !(KINDS.contains(&kind) || kind.contains(['*', '?', '[', '{'])) || lacks_line {
            return Err(ExpectationsError::NoFinding { line });
        }
        if KINDS.iter().any(|kind| reason.to_lowercase().starts_with(&format!("{kind}/"))) {
            return Err(ExpectationsError::TwoQueries { line });
        }
        Ok(Self { query, reason, glob })
    }

    /// Whether it is this finding's whole name, its first whole parts, or a glob that matches it.
    pub fn covers(&self, name: &str) -> bool {
        let name = name.to_lowercase();
        let rest = name.strip_prefix(self.query.trim_end_matches('/'));
        self.glob.is_match(&name)
            || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn waiver(text: &str) -> Result<Waiver, String> {
        Waiver::new(entries(text).unwrap().remove(0)).map_err(|error| error.to_string())
    }

    #[test]
    fn a_prefix_ends_at_a_slash() {
        let covers = |text| waiver(text).unwrap().covers("race/Queue.cu@12/Queue.cu@30");
        for text in ["RACE/queue.cu@12/queue.cu@30 x", "race/queue.cu@12 x", "race/ x", "*@30 x"] {
            assert!(covers(text), "{text}");
        }
        for text in ["race/queue.cu@12/queue.cu@3 x", "race/queue.cu@1 x", "hang x"] {
            assert!(!covers(text), "{text}");
        }
    }

    #[test]
    fn what_can_name_no_finding_is_refused() {
        for text in ["ring/nop/one x", "race/a.cu:3/a.cu:9 x"] {
            assert!(waiver(text).unwrap_err().contains("as in race/a.cu@3"), "{text}");
        }
        assert!(waiver("hang/a.cu@3 race/a.cu@4 x").unwrap_err().contains("another query"));
    }
}
