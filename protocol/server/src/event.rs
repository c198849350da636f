//! What the server tells its embedder.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use warpcall_wire::Permission;
use warpcall_world::LaneMask;

use crate::Survey;

/// What a shell reports for a process that `abort` ended.
const ABORT_EXIT_CODE: i32 = 134;

/// Something that the embedder should know. The server itself never ends its process.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Event {
    /// A device asked to end the program.
    Exit { status: i32 },
    /// A device called `abort`.
    Abort,
    /// A port was taken out of service for good. The others go on.
    Quarantined { port: u32, reason: Quarantine },
    /// At shutdown, a client had not finished its call.
    Abandoned { port: u32, opcode: &'static str },
    /// A device named a path outside the granted folders, and was told that it failed.
    PathRefused { path: PathBuf },
    /// A device used an opcode whose permission was not granted, and was told that it failed.
    OpcodeRefused { opcode: &'static str, permission: Permission },
    /// A device needed a permission that it had given up, and was told that it failed.
    PermissionGivenUp { permission: Permission },
    /// A device made a call that cannot go as it means, by its own mistake or the embedder's.
    Misuse { opcode: &'static str, problem: String },
    /// A port or a slot has not moved for `after`. The survey has all that are open.
    Stalled { after: Duration, survey: Survey },
    /// A handler panicked or broke its declaration, where that cost no port: on the ring, whose
    /// request got ERROR, or after a port's exchange was over.
    HandlerFault { opcode: &'static str, problem: String },
}

impl Event {
    /// The program's exit code, if this event ends it.
    pub fn exit_code(&self) -> Option<i32> {
        match self {
            Self::Exit { status } => Some(*status),
            Self::Abort => Some(ABORT_EXIT_CODE),
            _ => None,
        }
    }
}

/// Paths are quoted and escaped, since a device chose them.
impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Exit { status } => write!(f, "the device exited with status {status}"),
            Self::Quarantined { port, reason } => write!(f, "port {port} is quarantined: {reason}"),
            Self::Abandoned { port, opcode } => {
                write!(f, "the client of port {port} never finished its {opcode}")
            }
            Self::Abort => f.write_str("the device aborted"),
            Self::PathRefused { path } => write!(
                f,
                "refused the path {path:?}, which leads outside the granted folders; \
                 --dir grants another, to be named by its absolute path"
            ),
            Self::OpcodeRefused { opcode, permission } => {
                write!(f, "refused {opcode}; --allow {permission} would grant it")
            }
            Self::PermissionGivenUp { permission } => {
                write!(
                    f,
                    "refused a request that needs {permission}, which the device gave up with SECCOMP"
                )
            }
            Self::Misuse { opcode, problem } => write!(f, "{opcode} {problem}"),
            Self::Stalled { after, survey } => {
                write!(f, "a port or a slot has not moved for {after:?}\n{survey}")
            }
            Self::HandlerFault { opcode, problem } => {
                write!(f, "the handler of {opcode} {problem}")
            }
        }
    }
}

/// Why a port cannot go on. The wire has no way to refuse a call: giving the port back in
/// mid-exchange would make the rest of the payload parse as new calls.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Quarantine {
    #[error("opcode {0:#x} is unknown")]
    UnknownOpcode(u32),
    #[error("the header names {0}, which this layout cannot serve")]
    BadLanes(LaneMask),
    #[error("the client stored {0} in its mailbox, out of turn or out of range")]
    IllegalFlip(u32),
    #[error("a stream of {claimed} bytes is over the limit of {limit}")]
    StreamTooLong { claimed: u64, limit: usize },
    #[error("its streams do not fit in the {limit} bytes that all calls share")]
    BuffersFull { limit: usize },
    #[error("the handler of {opcode} {problem}")]
    HandlerFault { opcode: &'static str, problem: String },
}
