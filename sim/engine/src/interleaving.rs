//! A story in the form that it is drawn in.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Finding, FindingKind, Party};

/// The steps that lead to a finding, and how its parties stand to each other.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Interleaving {
    /// Those of the story, and then in a hang one for each agent that waits.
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
    /// Adds to `steps` what `finding` knows of its race or its hang. `name` gives a party as they do.
    pub fn new(
        steps: Vec<Moment>,
        finding: Option<&Finding>,
        name: impl Fn(&Party) -> String,
    ) -> Self {
        let mut interleaving = Self { steps, arrows: Vec::new() };
        match finding {
            Some(race) if race.kind == FindingKind::Race => interleaving.link_accesses(race, name),
            Some(hang) => interleaving.add_waits(hang, name),
            None => {}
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
    fn link_accesses(&mut self, race: &Finding, name: impl Fn(&Party) -> String) {
        let ([earlier, later, ..], [first_line, second_line]) =
            (&race.parties[..], &race.lines[..])
        else {
            return;
        };
        let access = |party, line: &String, text: &str| {
            Moment::new(Some(name(party)), text.to_owned(), Some(line.clone()))
        };
        let last_like = |steps: &[Moment], wanted: &Moment| {
            steps.iter().rposition(|it| (&it.agent, &it.line) == (&wanted.agent, &wanted.line))
        };
        let second = access(later, second_line, "makes the second access");
        let to = last_like(&self.steps, &second).unwrap_or_else(|| {
            self.insert(self.steps.len(), second);
            self.steps.len() - 1
        });
        let first =
            access(earlier, first_line, "makes the first access, in a step that is left out");
        let (from, to) = match last_like(&self.steps[..to], &first) {
            Some(from) => (from, to),
            None => {
                self.insert(0, first);
                (0, to + 1)
            }
        };
        self.arrows.push(Arrow { kind: ArrowKind::Race, from, to });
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
