//! What a run came to: a row for each mutant, and the medians.

use std::fmt;
use std::io::{self, Write};

use serde::Serialize;

use crate::cases::{Finding, Hunt};
use crate::device::TRIAL_PREFIX;
use crate::methods::{Verdict, Verdicts};
use crate::mutant::Mutant;
use crate::shrinking::Shrunk;

/// Serialised, this is an element of the `--json` list.
#[derive(Serialize)]
pub struct Row {
    pub name: String,
    pub caught: bool,
    /// Those of the case that caught it, or for a survivor all that were tried.
    schedules: u64,
    defect: String,
    case: Option<String>,
    finding: Option<Finding>,
    cases_that_reach_it: usize,
    schedules_of_all_cases: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub methods: Option<Verdicts>,
    #[serde(skip_serializing_if = "Option::is_none")]
    shrunk: Option<Shrunk>,
    mishaps: Vec<String>,
}

/// A reader that has gone away, such as `head`, is no error.
pub fn say(line: impl fmt::Display) {
    _ = writeln!(io::stdout(), "{line}");
}

impl Row {
    pub fn new(
        mutant: &Mutant,
        hunt: Hunt,
        methods: Option<Verdicts>,
        shrunk: Option<Shrunk>,
    ) -> Self {
        let schedules = hunt.catch.as_ref().map_or(hunt.schedules, |catch| catch.schedules);
        let (case, finding) = hunt.catch.map(|catch| (catch.case, catch.finding)).unzip();
        Self {
            name: mutant.name.clone(),
            caught: case.is_some(),
            schedules,
            defect: mutant.defect.clone(),
            case,
            finding,
            cases_that_reach_it: hunt.candidates,
            schedules_of_all_cases: hunt.schedules,
            methods,
            shrunk,
            mishaps: hunt.mishaps,
        }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { name, schedules, cases_that_reach_it: cases, .. } = self;
        match self.case.as_ref().zip(self.finding.as_ref()) {
            Some((case, Finding { kind, .. })) => {
                write!(f, "caught    {name}  {kind} in schedule {schedules} of {case}")
            }
            None if *cases == 0 => write!(f, "SURVIVED  {name}  no case reaches it"),
            None => write!(f, "SURVIVED  {name}  {schedules} schedules of {cases} cases"),
        }?;
        for (method, verdict) in self.methods.iter().flatten() {
            if let Verdict::Caught(trial) = verdict {
                write!(f, "; {} {trial}", method.name())?;
            }
        }
        if let Some(Shrunk { warps, steps, replays, .. }) = &self.shrunk {
            let replay = if *replays { "" } else { ", which DO NOT REPLAY" };
            write!(f, "; shrunk to warps={warps} steps={steps}{replay}")?;
        }
        self.mishaps.iter().try_for_each(|mishap| write!(f, "\n  not counted: {mishap}"))
    }
}

/// The upper one of two, so that it never flatters.
fn median(values: impl Iterator<Item = u64>) -> Option<u64> {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable();
    values.get(values.len() / 2).copied()
}

pub fn summarise(rows: &[Row], unchanged: &[&Mutant]) {
    for mutant in unchanged {
        say(format_args!("no change {}  {}", mutant.name, mutant.excuse().unwrap_or_default()));
    }
    let caught = || rows.iter().filter(|row| row.caught);
    say(format_args!("\n{} of {} mutants caught", caught().count(), rows.len()));
    let of_the_case = || caught().map(|row| row.schedules);
    if let (Some(middle), Some(most), Some(of_all)) = (
        median(of_the_case()),
        of_the_case().max(),
        median(caught().map(|row| row.schedules_of_all_cases)),
    ) {
        say(format_args!("schedules of the case that caught it: median {middle}, at most {most}"));
        say(format_args!("schedules of all the cases that were tried: median {of_all}"));
    }
}

pub fn summarise_shrinking(rows: &[Row]) {
    let shrunk = || rows.iter().filter_map(|row| row.shrunk.as_ref());
    if let (Some(warps), Some(steps)) =
        (median(shrunk().map(|it| it.warps)), median(shrunk().map(|it| it.steps)))
    {
        say(format_args!("warps after shrinking: median {warps}"));
        say(format_args!("steps after shrinking: median {steps}"));
    }
    let by_a_case = |row: &&Row| row.case.as_ref().is_some_and(|it| !it.starts_with(TRIAL_PREFIX));
    let (replayed, caught) =
        (shrunk().filter(|it| it.replays).count(), rows.iter().filter(by_a_case).count());
    say(format_args!("{replayed} of {caught} replay to the same finding"));
}
