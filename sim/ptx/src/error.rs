//! Why PTX cannot be read or launched.

/// PTX that is malformed, or beyond a limit.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}:{line}: {cause}")]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct PtxError {
    pub file: String,
    pub line: u32,
    pub cause: String,
}

/// The same, before the file's name is known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Mistake {
    pub(crate) line: u32,
    pub(crate) cause: String,
}

/// Why an instruction cannot be run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Rejection {
    /// It is not PTX, so its module is refused. This is the cause.
    Malformed(String),
    /// It is PTX that the machine does not run, and is refused when a thread reaches it. This says
    /// what sort, as in "tensor-core instructions".
    Unsupported(&'static str),
}

/// A launch that no GPU would accept, or that is beyond a limit.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct LaunchError(pub(crate) String);
