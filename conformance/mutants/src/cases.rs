//! Trying a mutant on the built-in cases, in the simulator.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::json;
use warpcall_suite::Rule;

use crate::program::{Program, REPORT, Ran, Switch, Visits};

/// Enough for every mix of faults.
const SURVEY_SEEDS: &str = "16";
/// A case that makes this many visits in one schedule is surveyed at that one alone.
const COSTLY_VISITS: u64 = 30_000;
/// The most cases for one process. It runs them all, even after one has failed.
const BATCH_MAX: usize = 32;

#[derive(Deserialize)]
struct Report {
    cases: Vec<CaseReport>,
}

#[derive(Deserialize)]
struct CaseReport {
    name: String,
    schedules: u64,
    finding: Option<Finding>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Finding {
    pub kind: String,
    pub rule: String,
    pub seed: u64,
    pub message: String,
}

impl Finding {
    /// In the words of a JSON report.
    pub fn new(rule: Rule, seed: u64, message: String) -> anyhow::Result<Self> {
        let fields = json!({ "kind": rule.kind(), "rule": rule, "seed": seed, "message": message });
        Ok(serde_json::from_value(fields)?)
    }
}

pub struct Catch {
    pub case: String,
    /// How many of that case's schedules it took.
    pub schedules: u64,
    pub finding: Finding,
}

#[derive(Default)]
pub struct Hunt {
    pub catch: Option<Catch>,
    /// How many cases reach the mutant's code.
    pub candidates: usize,
    /// How many schedules ran, over all cases.
    pub schedules: u64,
    /// The runs that crashed or took too long.
    pub mishaps: Vec<String>,
}

struct Case {
    name: String,
    /// The visits in its first schedule: a measure of its length that is the same on any machine.
    cost: u64,
    visits: Visits,
}

/// The cases, cheapest first, and which mutants' code each reaches.
pub struct Suite<'a> {
    warpcall: &'a Program,
    cases: Vec<Case>,
}

/// Without `seeds`, each case gets as many as in an ordinary run.
fn arguments<'a>(cases: &[&'a str], seeds: Option<&'a str>) -> Vec<&'a str> {
    let mut arguments =
        vec!["conformance", "--device=sim", "--jobs=1", "--shrink=0", "--json", REPORT];
    arguments.extend(seeds.into_iter().flat_map(|seeds| ["--seeds", seeds]));
    arguments.extend(cases);
    arguments
}

fn control(warpcall: &Program, switch: Switch, arguments: &[&str]) -> anyhow::Result<Ran> {
    let ran = warpcall.run(switch, arguments)?;
    ensure!(ran.passed, "a case fails with no mutant switched on:\n{}", ran.output);
    Ok(ran)
}

impl<'a> Suite<'a> {
    /// Runs every case with no mutant. This is the control too, so all must pass.
    pub fn survey(warpcall: &'a Program) -> anyhow::Result<Self> {
        let names = control(warpcall, Switch::Nothing, &["conformance", "--list"])?.output;
        eprintln!("running {} cases with no mutant", names.lines().count());
        let survey = |name: &str| {
            let visit = |seeds| {
                control(warpcall, Switch::Counting, &arguments(&[name], Some(seeds)))?.visits()
            };
            let first = visit("1")?;
            let cost = first.values().sum();
            let visits = if cost < COSTLY_VISITS { visit(SURVEY_SEEDS)? } else { first };
            anyhow::Ok(Case { name: name.to_owned(), cost, visits })
        };
        let mut cases: Vec<_> = names.par_lines().map(survey).collect::<Result<_, _>>()?;
        cases.sort_by_key(|case| case.cost);
        Ok(Self { warpcall, cases })
    }

    /// Tries the cases that reach `mutant` at 1 seed, then at 10, and then as an ordinary run does.
    /// The costly ones come late and get no more than an ordinary run.
    pub fn hunt(&self, mutant: &str) -> anyhow::Result<Hunt> {
        let reaching = self.cases.iter().filter(|case| case.visits.contains_key(mutant));
        let all: Vec<_> = reaching.clone().map(|case| &*case.name).collect();
        let (cheap, costly) = all.split_at(reaching.filter(|it| it.cost < COSTLY_VISITS).count());
        let mut hunt = Hunt { candidates: all.len(), ..Hunt::default() };
        let mut schedules = BTreeMap::new();
        let rounds = [(cheap, Some("1")), (cheap, Some("10")), (costly, Some("1")), (&all, None)];
        'rounds: for (mut left, seeds) in rounds {
            let mut batch_size = 1;
            while let Some(batch) = left.split_off(..left.len().min(batch_size))
                && !batch.is_empty()
            {
                batch_size = BATCH_MAX.min(2 * batch_size);
                let ran = self.warpcall.run(Switch::Mutant(mutant), &arguments(batch, seeds));
                let cases = match ran.and_then(|ran| ran.report::<Report>()) {
                    Ok(report) => report.cases,
                    Err(mishap) => {
                        hunt.mishaps.push(format!("{mishap:#}"));
                        continue;
                    }
                };
                schedules.extend(cases.iter().map(|case| (case.name.clone(), case.schedules)));
                let catches =
                    cases.into_iter().filter_map(|CaseReport { name, schedules, finding }| {
                        Some(Catch { case: name, schedules, finding: finding? })
                    });
                hunt.catch = catches.min_by_key(|catch| catch.schedules);
                if hunt.catch.is_some() {
                    break 'rounds;
                }
            }
        }
        hunt.schedules = schedules.values().sum();
        if let Some(Catch { case, finding, .. }) = &hunt.catch {
            // The survey may not have come as far as this seed.
            let seed = format!("--seed={}", finding.seed);
            control(self.warpcall, Switch::Nothing, &arguments(&[case, &seed], Some("1")))
                .with_context(|| format!("the finding for {mutant} is not the mutant's doing"))?;
        }
        Ok(hunt)
    }
}
