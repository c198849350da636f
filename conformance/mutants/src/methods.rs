//! Trying a mutant with the other methods: loom, shuttle and the fuzzer.

use std::collections::BTreeMap;

use anyhow::{bail, ensure};
use rayon::prelude::*;
use serde::Serialize;

use crate::mutant::{Kind, Mutant};
use crate::program::{Program, REPORT, Switch, Visits};

/// The fuzzer's targets, and how many random inputs each gets.
const FUZZ_RUNS: [(&str, &str); 2] = [("requests", "600"), ("hostile", "200")];
/// What a model's failure says if it proves nothing.
const NO_FINDINGS: [&str; 5] =
    ["too large", "bad setup", "the checker panicked", "the checker died", "s on its own"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    Loom,
    Shuttle,
    Fuzzer,
}

/// What one method made of one mutant.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// By this model or target.
    Caught(String),
    Missed,
    NotReached,
    /// The method cannot see this kind of mutant, or must not be given it.
    NotTried,
}

pub type Verdicts = BTreeMap<Method, Verdict>;

/// One model, or one of the fuzzer's targets.
struct Trial<'a> {
    method: Method,
    name: String,
    program: &'a Program,
    arguments: Vec<String>,
    visits: Visits,
}

pub struct Methods<'a>(Vec<Trial<'a>>);

impl Method {
    pub const ALL: [Self; 3] = [Self::Loom, Self::Shuttle, Self::Fuzzer];

    pub fn name(self) -> &'static str {
        match self {
            Self::Loom => "loom",
            Self::Shuttle => "shuttle",
            Self::Fuzzer => "fuzzer",
        }
    }

    fn takes(self, kind: &Kind) -> bool {
        // The models' memory has no scopes.
        *kind == Kind::Ordinary || (*kind == Kind::NarrowsScope && self == Self::Fuzzer)
    }
}

impl<'a> Trial<'a> {
    fn new(method: Method, name: &str, program: &'a Program, arguments: &[&str]) -> Self {
        let arguments = arguments.iter().map(|&argument| argument.to_owned()).collect();
        Self { method, name: name.to_owned(), program, arguments, visits: Visits::new() }
    }

    fn survey(&mut self) -> anyhow::Result<()> {
        let ran = self.program.run(Switch::Counting, &self.arguments)?;
        ensure!(ran.passed, "{} fails with no mutant switched on:\n{}", self.name, ran.output);
        self.visits = ran.visits()?;
        Ok(())
    }

    fn catches(&self, mutant: &str) -> anyhow::Result<bool> {
        #[derive(serde::Deserialize)]
        struct Model {
            failure: Option<String>,
        }
        let ran = self.program.run(Switch::Mutant(mutant), &self.arguments)?;
        if !ran.passed && self.method != Method::Fuzzer {
            for failure in ran.report::<Vec<Model>>()?.into_iter().filter_map(|it| it.failure) {
                if NO_FINDINGS.iter().any(|words| failure.contains(words)) {
                    bail!("{}: {failure}", self.name);
                }
            }
        }
        Ok(!ran.passed)
    }
}

impl<'a> Methods<'a> {
    /// Runs every model and target with no mutant. This is the control too, so all must pass.
    pub fn survey(warpcall: &'a Program, models: &'a Program) -> anyhow::Result<Self> {
        let mut trials = Vec::new();
        for method in [Method::Loom, Method::Shuttle] {
            for name in models.run(Switch::Nothing, &[method.name(), "--list"])?.output.lines() {
                let arguments = [method.name(), name, "--no-twins", "--json", REPORT];
                trials.push(Trial::new(method, name, models, &arguments));
            }
        }
        for (target, runs) in FUZZ_RUNS {
            let arguments = ["fuzz", target, "--runs", runs, "--seed=0", "--shrink=0"];
            trials.push(Trial::new(Method::Fuzzer, target, warpcall, &arguments));
        }
        eprintln!("running {} models and fuzz targets with no mutant", trials.len());
        trials.par_iter_mut().with_max_len(1).try_for_each(Trial::survey)?;
        trials.sort_by_key(|trial| trial.visits.values().sum::<u64>());
        Ok(Self(trials))
    }

    /// Each method tries those of its trials that reach `mutant`, cheapest first.
    pub fn hunt(&self, mutant: &Mutant, mishaps: &mut Vec<String>) -> Verdicts {
        let mut verdict_of = |method: Method| {
            if !method.takes(&mutant.kind) {
                return Verdict::NotTried;
            }
            let mut verdict = Verdict::NotReached;
            for trial in &self.0 {
                if trial.method == method && trial.visits.contains_key(&mutant.name) {
                    verdict = Verdict::Missed;
                    match trial.catches(&mutant.name) {
                        Ok(true) => return Verdict::Caught(trial.name.clone()),
                        Ok(false) => {}
                        Err(mishap) => mishaps.push(format!("{mishap:#}")),
                    }
                }
            }
            verdict
        };
        Method::ALL.into_iter().map(|method| (method, verdict_of(method))).collect()
    }
}
