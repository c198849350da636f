//! A failing run as users get it: its size, its story and its file.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;
use warpcall_sim::{Departure, Interleaving};

use super::{Attempt, Replay, Schedule, story};
use crate::case::Plan;
use crate::device::Course;
use crate::finding::Violation;
use crate::{Faults, FindingKind, Rule};

/// One failing run in the simulator, usually a shrunk one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Counterexample {
    /// What sort of thing went wrong.
    pub kind: FindingKind,
    /// The rule that was broken.
    pub rule: Rule,
    /// What happened, and who took part. It may have several lines.
    pub message: String,
    /// How many warps it takes: none in a case of storage or streams.
    pub warps: usize,
    /// How many requests, counting those that a warp's lanes make side by side as one.
    pub requests: usize,
    /// How many of the host's calls meet a fault, and one more for a warp that stops.
    pub faults: usize,
    /// How often another agent runs than the plain schedule's, unless the schedule is still a seed.
    pub switches: Option<usize>,
    /// The length of `story`.
    pub steps: usize,
    /// Who did what, a line for each step.
    pub story: Vec<String>,
    /// The same, to be drawn.
    pub interleaving: Interleaving,
    /// Where it was saved.
    pub file: Option<PathBuf>,
    /// Why it could not be.
    pub unsaved: Option<String>,
    /// What runs it again.
    #[serde(skip)]
    pub replay: Box<Replay>,
}

pub(super) fn count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

impl Counterexample {
    pub(super) fn new(
        attempt: Attempt,
        violation: Violation,
        plan: Option<&Plan>,
        course: &Course,
    ) -> Self {
        let (story, interleaving) = story::tell(plan, course, &violation);
        let Violation { rule, message, .. } = violation;
        let is_switch = |departure: &&Departure| matches!(departure, Departure::Switch { .. });
        let switches = match attempt.schedule {
            Schedule::Seed(_) => None,
            Schedule::Departures(_) => Some(course.departures.iter().filter(is_switch).count()),
        };
        let faults =
            course.faults.len() + usize::from(attempt.faults == Faults::Stop && plan.is_some());
        let replay =
            Replay { attempt, checkpoint: course.checkpoint, rule, message: message.clone() };
        Self {
            kind: rule.kind(),
            rule,
            message,
            warps: plan.map_or(0, |plan| plan.warps.len()),
            requests: plan.map_or(0, Plan::requests),
            faults,
            switches,
            steps: story.len(),
            story,
            interleaving,
            file: None,
            unsaved: None,
            replay: Box::new(replay),
        }
    }

    /// A folder that cannot be written must not cost the finding.
    pub(crate) fn saved_in(self, folder: &Path) -> Self {
        match self.replay.save_in(folder) {
            Ok(file) => Self { file: Some(file), ..self },
            Err(error) => {
                Self { unsaved: Some(format!("cannot save it in {folder:?}: {error}")), ..self }
            }
        }
    }

    /// As `1 warp, 2 requests, 0 faults and 1 forced switch`.
    pub fn size(&self) -> String {
        let switches =
            self.switches.map(|switches| count(switches, "forced switch", "forced switches"));
        let (warps, requests) =
            (count(self.warps, "warp", "warps"), count(self.requests, "request", "requests"));
        format!(
            "{}{} and {}",
            if self.warps == 0 { String::new() } else { format!("{warps}, {requests}, ") },
            count(self.faults, "fault", "faults"),
            switches.unwrap_or("a seeded schedule".to_owned())
        )
    }

    /// A heading with its size, and then the numbered story.
    pub fn told(&self) -> String {
        let mut text = format!(
            "{} in {}, with {}",
            self.kind,
            self.replay.attempt.subject.name(),
            self.size()
        );
        for (number, step) in (1..).zip(&self.story) {
            _ = write!(text, "\n{number:>4}. {step}");
        }
        text
    }

    /// The whole of it for a terminal: its size, the numbered story, the finding and the file.
    pub fn report(&self) -> String {
        let mut text = self.told();
        _ = write!(text, "\n  rule: {}\n  {}", self.rule, self.message.replace('\n', "\n  "));
        text.extend(self.file.iter().map(|file| format!("\n  saved as {}", file.display())));
        text.extend(self.unsaved.iter().map(|problem| format!("\n  {problem}")));
        // A panic's message can hold a device's bytes.
        text.replace(|letter: char| letter.is_control() && letter != '\n', "\u{FFFD}")
    }
}
