//! Why a case failed.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Counterexample;

/// What sort of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum FindingKind {
    /// Two accesses conflict, and nothing orders them.
    Race,
    /// The case did not end.
    Hang,
    /// An illegal access, a panic or a device error.
    Fault,
    /// A checker saw one side break the protocol.
    Protocol,
    /// The protocol was kept, but a result is wrong.
    Mismatch,
}

/// The rule that was broken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Rule {
    /// Conflicting accesses are ordered, or atomic with each other.
    Ordering,
    /// Every request and every kernel ends.
    Termination,
    /// Nobody faults.
    NoFaults,
    /// A status changes only as the protocol allows, and by the side that owns it.
    Status,
    /// Progress never falls, comes often enough, and covers only final bytes.
    Progress,
    /// A compressed reply is framed as specified and decodes to the file's bytes.
    Framing,
    /// Only the owner of a port or a slot touches it.
    Ownership,
    /// Nothing outside a result's range is written.
    Range,
    /// Every request is answered exactly once.
    AnsweredOnce,
    /// Nothing stays open that no device holds.
    NoLeaks,
    /// What is reported as written is in its file.
    Durability,
    /// Results equal what the case expects.
    Expectation,
    /// The transcript equals the golden file.
    Golden,
    /// A generated request's result suits its roles, and its opcode's properties.
    Property,
    /// A server in another process keeps to the hand-over.
    HandOver,
}

impl Rule {
    /// The kind of finding that breaking it is.
    pub fn kind(self) -> FindingKind {
        match self {
            Self::Ordering => FindingKind::Race,
            Self::Termination => FindingKind::Hang,
            Self::NoFaults => FindingKind::Fault,
            Self::Durability | Self::Expectation | Self::Golden | Self::Property => {
                FindingKind::Mismatch
            }
            _ => FindingKind::Protocol,
        }
    }
}

impl fmt::Display for FindingKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Ordering => "conflicting accesses are ordered, or atomic with each other",
            Self::Termination => "every request and every kernel ends",
            Self::NoFaults => "nobody faults",
            Self::Status => {
                "a status changes only as the protocol allows, by the side that owns it"
            }
            Self::Progress => {
                "progress never falls, comes often enough, and covers only final bytes"
            }
            Self::Framing => {
                "a compressed reply is framed as specified and decodes to the file's bytes"
            }
            Self::Ownership => "only the owner of a port or a slot touches it",
            Self::Range => "nothing outside a result's range is written",
            Self::AnsweredOnce => "every request is answered exactly once",
            Self::NoLeaks => "nothing stays open that no device holds",
            Self::Durability => "what is reported as written is in its file",
            Self::Expectation => "results equal what the case expects",
            Self::Golden => "the transcript equals the golden file",
            Self::Property => "results suit their declaration and their properties",
            Self::HandOver => "a server in another process keeps to the hand-over",
        })
    }
}

/// A broken rule, before it is known how to reproduce it.
#[derive(Clone, Debug)]
pub(crate) struct Violation {
    pub(crate) rule: Rule,
    /// Says what happened, and names the parties.
    pub(crate) message: String,
    pub(crate) difference: Option<Box<Difference>>,
}

impl Violation {
    pub(crate) fn between(self, expected: impl ToString, found: impl ToString) -> Self {
        let difference = Difference { expected: expected.to_string(), found: found.to_string() };
        Self { difference: Some(Box::new(difference)), ..self }
    }
}

/// The two sides of a mismatch. Each may have several lines.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Difference {
    /// What the case or its golden file has.
    pub expected: String,
    /// What the run gave.
    pub found: String,
}

impl Rule {
    pub(crate) fn broken(self, message: impl Into<String>) -> Violation {
        Violation { rule: self, message: message.into(), difference: None }
    }

    /// `Ok` if `holds`.
    pub(crate) fn require(
        self,
        holds: bool,
        message: impl FnOnce() -> String,
    ) -> Result<(), Violation> {
        if holds { Ok(()) } else { Err(self.broken(message())) }
    }
}

/// The first thing that went wrong in a case.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// What sort of thing it is.
    pub kind: FindingKind,
    /// The rule that was broken.
    pub rule: Rule,
    /// What happened, and who took part. It may have several lines.
    pub message: String,
    /// In a mismatch, what should have been, if one value would have been right.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub difference: Option<Difference>,
    /// The seed at which it happened.
    pub seed: u64,
    /// How to run that seed again.
    pub replay: String,
    /// The same failure cut down, if the run was [shrinking](crate::Runner::shrinking).
    pub shrunk: Option<Counterexample>,
}
