//! What ends a run early.

use crate::waits::Waiting;
use crate::{Party, SimMemory};

/// The kinds of thing that the simulator itself finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FindingKind {
    /// Two conflicting accesses are neither ordered nor atomic with each other.
    Race,
    /// Nobody can move, or the run reached its step limit.
    Hang,
    /// An illegal access or warp operation, or a panic.
    Fault,
    /// The code under test called [`raise`](crate::raise).
    Raised,
    /// A kernel reached something that the simulator cannot run, so the run proves nothing.
    Refusal,
}

/// The first thing that went wrong in a run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// What sort of thing it is.
    pub kind: FindingKind,
    /// A summary line, then a line for each party.
    pub message: String,
    /// The agents involved.
    pub parties: Vec<Party>,
    /// Their lines, as `file:line`: both of a race, that of a fault, and in a hang, sorted, those of
    /// the agents that poll or wait for an [`Event`](crate::Event), or of all if none polls.
    pub lines: Vec<String>,
    /// In a hang, what the agents that it lists were polling. In a fault, what its agent last polled.
    pub polled: Vec<SimMemory>,
    /// Whether it is a hang only because the run reached its step limit.
    pub is_at_step_limit: bool,
    /// In a hang, whether a thread that it lists is in a loop that reads and changes nothing.
    pub has_empty_loop: bool,
    /// In a hang, what each of the parties waits for.
    pub(crate) waits: Vec<Waiting>,
}
