//! How a run can turn out.

use std::fmt;
use std::time::Duration;

use warpcall_sim::{Finding, FindingKind};

use crate::Outputs;

/// How long a kernel has to end after EXIT or ABORT, by its device's clock. Only threads that call
/// or wait for the server notice those.
pub(crate) const EXIT_PATIENCE: Duration = Duration::from_secs(1);

/// How a kernel that ran came to an end.
#[derive(Debug)]
#[non_exhaustive]
pub enum Ending {
    /// Every thread ended, or one that runs `main` called `exit`.
    Ended {
        /// What the program set, or 0.
        exit_code: i32,
        /// What its `out:` buffers held then.
        outputs: Outputs,
    },
    /// It called EXIT or ABORT, and some threads ran on.
    Abandoned {
        /// What the program set.
        exit_code: i32,
    },
    /// Something went wrong.
    Finding {
        /// What sort of thing.
        kind: Kind,
        /// A summary line, then a line for each party.
        message: String,
    },
}

/// The kinds of finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Kind {
    Race,
    Hang,
    Fault,
}

impl Kind {
    /// That of what the simulator found, unless it is a refusal.
    pub(crate) fn of(finding: &Finding) -> Result<Self, Error> {
        match finding.kind {
            FindingKind::Refusal => Err(Error(finding.message.clone())),
            FindingKind::Race => Ok(Self::Race),
            FindingKind::Hang => Ok(Self::Hang),
            _ => Ok(Self::Fault),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Race => "race",
            Self::Hang => "hang",
            Self::Fault => "fault",
        })
    }
}

/// Why there is no verdict on a kernel: bad input, a missing tool or device, or an instruction that
/// the simulator does not run. The text is for the user, and may have several lines.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(crate) String);

impl Error {
    pub(crate) fn new(cause: impl fmt::Display) -> Self {
        Self(cause.to_string())
    }
}
