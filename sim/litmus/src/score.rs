//! Holding what the runs showed against a test's verdicts.

use serde::Serialize;

use crate::program::Quantifier;
use crate::{Error, Observations, Sightings, Test};

/// What the memory model says of a test. `None` is no verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Expected {
    /// Whether its final clause is true.
    pub condition_holds: Option<bool>,
    /// Whether every fair execution ends.
    pub terminates: Option<bool>,
}

/// How one test did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Row {
    /// Its name.
    pub file: String,
    /// The runs showed all that is expected, and nothing forbidden.
    pub agrees: bool,
    /// A run showed something forbidden.
    pub unsound: bool,
    /// Why it does not agree.
    pub reason: Option<String>,
    /// What the runs showed, unless it could not be run.
    pub seen: Option<Observations>,
}

/// Something that must be seen, or must not.
struct Claim {
    what: &'static str,
    is_allowed: bool,
    seen: Sightings,
}

impl Claim {
    fn breach(&self) -> Option<String> {
        let (what, Sightings { runs, first_seed }) = (self.what, self.seen);
        let seed = first_seed.filter(|_| !self.is_allowed)?;
        Some(format!("a forbidden {what} is seen at seed {seed}, and in {runs} runs in all"))
    }

    fn lack(&self) -> Option<String> {
        let is_lacking = self.is_allowed && self.seen.runs == 0;
        is_lacking.then(|| format!("the allowed {} is never seen", self.what))
    }
}

impl Row {
    pub(crate) fn not_run(file: &str, error: &Error) -> Self {
        let reason = Some(format!("it cannot be run: {error}"));
        Self { file: file.to_owned(), agrees: false, unsound: false, reason, seen: None }
    }
}

impl Test {
    /// Runs it under the seeds below `seeds`, and judges those runs.
    pub fn score(&self, expected: Expected, seeds: u64) -> Row {
        self.try_score(expected, seeds).unwrap_or_else(|error| Row::not_run(&self.0.file, &error))
    }

    fn try_score(&self, expected: Expected, seeds: u64) -> Result<Row, Error> {
        let (file, quantifier) = (&self.0.file, self.0.clause.as_ref().map(|clause| clause.0));
        if expected.condition_holds.is_some() && quantifier.is_none() {
            return Err(Error::at(file, self.0.lines, "it has a verdict, but no final clause"));
        }
        let seen = self.observe(seeds)?;
        let outcome = expected.condition_holds.zip(quantifier).map(|(holds, quantifier)| Claim {
            what: "outcome",
            is_allowed: holds == (quantifier == Quantifier::Exists),
            seen: if quantifier == Quantifier::ForAll { seen.violated } else { seen.satisfied },
        });
        let hang = |ends: bool| Claim { what: "hang", is_allowed: !ends, seen: seen.hangs };
        let claims: Vec<_> = outcome.into_iter().chain(expected.terminates.map(hang)).collect();
        let mut reasons: Vec<_> = claims.iter().filter_map(Claim::breach).collect();
        let unsound = !reasons.is_empty();
        reasons.extend(claims.iter().filter_map(Claim::lack));
        let reason = (!reasons.is_empty()).then(|| reasons.join("; "));
        Ok(Row { file: file.clone(), agrees: reason.is_none(), unsound, reason, seen: Some(seen) })
    }
}
