//! A story in the form that it is drawn in.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Finding, FindingKind, LogEntry, Party, last_race};

/// The steps that lead to a finding, and how its parties stand to each other.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Interleaving {
    /// Those of the story, and then one for a fault, or for each agent that waits in a hang.
    pub steps: Vec<Moment>,
    /// What makes it a finding.
    pub arrows: Vec<Arrow>,
}

/// One step of an [`Interleaving`]. Displayed, it is a line of a story.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Moment {
    /// Who takes it. A remark on the steps around it has nobody.
    pub agent: Option<String>,
    /// What it is, in words.
    pub text: String,
    /// Its code, as `file:line`.
    pub line: Option<String>,
    /// Which side owns each port or slot of the story, once the step is over.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub owners: BTreeMap<String, String>,
}

/// A link between two steps, by their indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Arrow {
    pub kind: ArrowKind,
    pub from: usize,
    pub to: usize,
}

/// What an [`Arrow`] says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ArrowKind {
    /// Nothing orders the first access before the second.
    Race,
    /// The first agent waits for the second to arrive or to end, or on a word that the second last changed.
    Wait,
    /// The first agent waits, and the second is stuck too, across the bus or as the only other one.
    LikelyWait,
}

impl Moment {
    /// A step that says nothing of owners.
    pub fn new(agent: Option<String>, text: String, line: Option<String>) -> Self {
        Self { agent, text, line, owners: BTreeMap::new() }
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.agent.iter().try_for_each(|agent| write!(f, "{agent}: "))?;
        f.write_str(&self.text)?;
        self.line.iter().try_for_each(|line| write!(f, " ({line})"))
    }
}

impl Interleaving {
    /// Adds to `steps` what `finding` knows of its race, hang or fault. Each step comes with the
    /// part of `log` that it stands for, and `name` gives a party as the steps do.
    pub fn new(
        steps: Vec<(Moment, Range<usize>)>,
        log: &[LogEntry],
        finding: Option<&Finding>,
        name: impl Fn(&Party) -> String,
    ) -> Self {
        let (steps, spans): (_, Vec<_>) = steps.into_iter().unzip();
        let mut interleaving = Self { steps, arrows: Vec::new() };
        match finding.map(|finding| (finding.kind, finding)) {
            Some((FindingKind::Race, race)) => {
                _ = interleaving.link_accesses(race, last_race(log), &spans, name)
            }
            Some((FindingKind::Hang, hang)) => interleaving.add_waits(hang, name),
            Some((FindingKind::Fault, fault)) => _ = interleaving.add_fault(fault, name),
            _ => {}
        }
        interleaving
    }

    /// Adds a step that changes no owner.
    fn insert(&mut self, index: usize, moment: Moment) {
        let neighbour = self.steps.get(index.saturating_sub(1));
        let owners = neighbour.map(|it| it.owners.clone()).unwrap_or_default();
        self.steps.insert(index, Moment { owners, ..moment });
    }

    /// A story that was cut short may have lost either access.
    fn link_accesses(
        &mut self,
        race: &Finding,
        positions: [Option<usize>; 2],
        spans: &[Range<usize>],
        name: impl Fn(&Party) -> String,
    ) -> Option<()> {
        let find = |which: usize| {
            let (agent, position) = (Some(name(race.parties.get(which)?)), positions[which]?);
            let mut steps = self.steps.iter().zip(spans);
            steps.position(|(step, span)| step.agent == agent && span.contains(&position))
        };
        let untold = |which: usize, text: &str| {
            let agent = name(race.parties.get(which)?);
            Some(Moment::new(Some(agent), text.to_owned(), race.lines.get(which).cloned()))
        };
        let (first, second) = (find(0), find(1));
        let mut to = second.unwrap_or(self.steps.len());
        if second.is_none() {
            self.insert(to, untold(1, "makes the second access")?);
        }
        if first.is_none() {
            self.insert(0, untold(0, "makes the first access, in a step that is left out")?);
            to += 1;
        }
        self.arrows.push(Arrow { kind: ArrowKind::Race, from: first.unwrap_or(0), to });
        Some(())
    }

    fn add_fault(&mut self, fault: &Finding, name: impl Fn(&Party) -> String) -> Option<()> {
        let agent = name(fault.parties.first()?);
        let moment = Moment::new(Some(agent), "faults".to_owned(), fault.lines.first().cloned());
        self.insert(self.steps.len(), moment);
        Some(())
    }

    fn add_waits(&mut self, hang: &Finding, name: impl Fn(&Party) -> String) {
        let first = self.steps.len();
        for (index, wait) in hang.waits.iter().enumerate() {
            let agent = name(&wait.party);
            // An agent of the story may stand for several parties, as a warp does for its lanes.
            let party = wait.party.to_string();
            let text = format!("{} {}", party.strip_prefix(&agent).unwrap_or_default(), wait.doing);
            let moment = Moment::new(Some(agent), text.trim().to_owned(), wait.line.clone());
            self.insert(first + index, moment);
            let targets = (first..).zip(&hang.waits).filter(|(_, it)| wait.on.contains(&it.party));
            let arrows = targets.map(|(to, _)| Arrow { kind: wait.kind, from: first + index, to });
            self.arrows.extend(arrows);
        }
    }
}
