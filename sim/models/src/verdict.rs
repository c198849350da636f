//! What an exploration ends with.

use std::fmt;

/// An exploration in which nothing went wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explored {
    /// How many executions ran.
    pub executions: u64,
}

/// The first thing that went wrong. `Debug` prints as `Display` does, so `unwrap` reads well.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{reason} in execution {executions}: {message}")]
#[non_exhaustive]
pub struct Rejected {
    /// What kind of thing it was.
    pub reason: Reason,
    /// Who did what.
    pub message: String,
    /// How many executions ran, the failing one included.
    pub executions: u64,
}

impl fmt::Debug for Rejected {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Why a model was rejected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// Two accesses to shared memory conflict, and nothing orders them.
    Race,
    /// No thread can move, or one never stops.
    Hang,
    /// The server reported a handler or a client that broke the protocol.
    Protocol,
    /// An answer or a file is not as expected.
    Mismatch,
    /// A thread or a handler panicked.
    Panic,
    /// The model cannot be run as it was described.
    Setup,
    /// The model has more executions, or more memory, than can be explored. Nothing is proved.
    TooLarge,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Race => "race",
            Self::Hang => "hang",
            Self::Protocol => "protocol error",
            Self::Mismatch => "mismatch",
            Self::Panic => "panic",
            Self::Setup => "bad setup",
            Self::TooLarge => "too large",
        })
    }
}

impl Rejected {
    pub(crate) fn setup(problem: impl fmt::Display) -> Self {
        Self { reason: Reason::Setup, message: problem.to_string(), executions: 0 }
    }
}
