//! What an exploration came to.

use std::fmt;

use warpcall_sim::{Departure, Interleaving, Schedule};

use super::shrink::EFFORT_STEPS;
use super::subject::{Found, Run};
use super::{Recording, story};
use crate::Kind;

const PRINTED_LINES_MAX: usize = 5;
const LINE_LETTERS_MAX: usize = 200;

/// The result of an [`Explorer`](super::Explorer)'s search. Displayed, it is a report for a test.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Exploration {
    /// How many seeds ran, up to and including one that ended the search.
    pub schedules: u64,
    /// A hash of all their traces.
    pub trace_hash: u64,
    /// The distinct findings, in the order they were first made, waived or not.
    pub findings: Vec<Discovery>,
    /// Whether the search was [interrupted](super::Explorer::interrupted_by) before its last seed.
    pub interrupted: bool,
}

impl Exploration {
    /// Whether the search came to its end, and every finding is waived.
    pub fn passed(&self) -> bool {
        self.failures().next().is_none() && !self.interrupted
    }

    /// The findings that are not waived.
    pub fn failures(&self) -> impl Iterator<Item = &Discovery> {
        self.findings.iter().filter(|it| it.waiver.is_none())
    }

    /// As in `1 finding in 3 schedules`.
    pub fn summary(&self) -> String {
        let failures = self.failures().count();
        let known = match self.findings.len() - failures {
            0 => String::new(),
            waived => format!(", and {waived} known"),
        };
        let schedules = counted(self.schedules as usize, "schedule", "schedules");
        let cut = if self.interrupted { ", and then it was interrupted" } else { "" };
        format!("{} in {schedules}{known}{cut}", counted(failures, "finding", "findings"))
    }

    pub(super) fn count_schedule(&mut self, trace_hash: u64) {
        self.schedules += 1;
        self.trace_hash =
            self.trace_hash.rotate_left(5).wrapping_mul(0x9E37_79B9_7F4A_7C15) ^ trace_hash;
    }
}

/// One distinct finding, as the lowest seed made it. Displayed, it is its name and its message.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Discovery {
    /// Its kind and its lines, as in `race/queue.cu@12/queue.cu@30`.
    pub name: String,
    /// What sort of thing it is.
    pub kind: Kind,
    /// A summary line, a line for each party, and what is missing.
    pub message: String,
    /// The parties' lines, as `file:line`.
    pub lines: Vec<String>,
    /// The lowest seed that made it.
    pub seed: u64,
    /// How many of the seeds that ran did.
    pub seeds_found: u64,
    /// The last lines that the lowest one printed.
    pub printed: Vec<String>,
    /// Why it is waived, if it is.
    pub waiver: Option<String>,
    /// The same under the simplest schedule.
    pub shrunk: Option<Shrunk>,
    /// How long that seed's run was.
    pub(super) steps: u64,
    /// That run with no story, if it ended in this finding and would take too long to repeat.
    pub(super) too_long: Option<Shrunk>,
}

impl Discovery {
    pub(super) fn new(found: &Found, seed: u64, waiver: Option<String>, run: &Run) -> Self {
        let text = String::from_utf8_lossy(&run.printed);
        let last_lines = text.lines().rev().take(PRINTED_LINES_MAX);
        let mut printed: Vec<_> =
            last_lines.map(|it| it.chars().take(LINE_LETTERS_MAX).collect()).collect();
        printed.reverse();
        let is_too_long =
            run.steps > EFFORT_STEPS && run.ending().is_some_and(|it| it.name == found.name);
        let too_long = is_too_long.then(|| Shrunk::new(Schedule::Seed(seed), run)).flatten();
        let Found { name, kind, message, lines, .. } = found.clone();
        Self {
            name,
            kind,
            message,
            lines,
            seed,
            seeds_found: 0,
            printed,
            waiver,
            shrunk: None,
            steps: run.steps,
            too_long,
        }
    }
}

/// A finding under one schedule, told step by step. Displayed, it is that story.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Shrunk {
    /// What sort of finding it is.
    pub kind: Kind,
    /// The finding's message under this schedule, whose parties may be others.
    pub message: String,
    /// The steps that lead up to it.
    pub story: Vec<String>,
    /// The same, to be drawn.
    pub interleaving: Interleaving,
    /// What [`Explorer::replay`](super::Explorer::replay) needs.
    pub recording: Recording,
}

impl Shrunk {
    /// It has a story if `run` was logged.
    pub(super) fn new(schedule: Schedule, run: &Run) -> Option<Self> {
        let found = run.ending()?;
        let recording = Recording::new(schedule, run)?;
        let (story, interleaving) = story::tell(&run.log, found);
        Some(Self {
            kind: found.kind,
            message: found.message.clone(),
            story,
            interleaving,
            recording,
        })
    }

    /// How many switches and how many other decisions differ from the plain schedule's, unless it
    /// keeps its seed.
    pub fn departures(&self) -> Option<(usize, usize)> {
        let Schedule::Departures(all) = &self.recording.schedule else { return None };
        let switches = all.iter().filter(|it| matches!(it, Departure::Switch { .. })).count();
        Some((switches, all.len() - switches))
    }
}

fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

impl fmt::Display for Shrunk {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.departures() {
            None => f.write_str("under its seed, which no short schedule replaces")?,
            Some((0, 0)) => f.write_str("in the plain schedule")?,
            Some((switches, choices)) => write!(
                f,
                "with {} and {}",
                counted(switches, "forced switch", "forced switches"),
                counted(choices, "forced choice", "forced choices"),
            )?,
        }
        (1..).zip(&self.story).try_for_each(|(number, step)| write!(f, "\n{number:4}. {step}"))
    }
}

impl fmt::Display for Discovery {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}, at seed {}", self.name, self.seed)?;
        self.message.lines().try_for_each(|line| write!(f, "\n  {line}"))?;
        self.printed.iter().try_for_each(|line| write!(f, "\n  printed: {line}"))
    }
}

impl fmt::Display for Exploration {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for failure in self.failures() {
            writeln!(f, "{failure}\n  reproduce: .seed({}).seeds(1)\n", failure.seed)?;
            failure.shrunk.iter().try_for_each(|shrunk| writeln!(f, "it happens {shrunk}\n"))?;
        }
        f.write_str(&self.summary())
    }
}
