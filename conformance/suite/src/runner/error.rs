//! What keeps a run from being made.

use std::io;
use std::path::PathBuf;

use crate::{Device, Rule};

/// Why a run could not be carried out. A case that fails is not one of these.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum RunError {
    #[error("cannot run on the GPU: {0}")]
    Gpu(#[from] warpcall_cuda::GpuError),
    #[error("the case {case:?} is not well described: {mistake}")]
    BadCase { case: String, mistake: String },
    #[error("the last seed would be past {}", u64::MAX)]
    SeedOverflow,
    #[error("cannot set up a case's temporary folder or threads: {0}")]
    Io(#[from] io::Error),
    #[error(transparent)]
    Server(warpcall_server::SetupError),

    #[error("{case} has no transcript, because it fails: {message}")]
    NoTranscript { case: String, message: String },
    #[error(
        "a run broke the rule that {rule} ({message}), and the very same run then did not. A handler does that if it keeps state from run to run, or uses the real clock, threads or random numbers"
    )]
    Unrepeatable { rule: Rule, message: String },
    #[error(
        "{0} has a property or a generator, but `port_opcode` or `ring_opcode` has not added it to the suite"
    )]
    StrayOpcode(&'static str),
    #[error("cannot write the golden file {path:?}: {source}")]
    Bless { path: PathBuf, source: io::Error },
    #[error("cannot use the storage library {path:?}: {problem}")]
    StorageLibrary { path: PathBuf, problem: String },
    #[error("another storage library cannot run in the simulator, only on `host` or `cuda`")]
    SimulatedLibrary,
    #[error("cannot use the server command {command:?}: {problem}")]
    ServerCommand { command: String, problem: String },
    #[error("a server in another process cannot run in the simulator, only on `host` or `cuda`")]
    SimulatedServer,
    #[error("the `ptx` client runs only in the simulator, not on `{0}`")]
    UnsimulatedClient(Device),
    /// What a process that was to run a case said instead.
    #[error("{}", .0.trim_end_matches('.'))]
    Child(String),
}
