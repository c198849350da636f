//! The replay file. Every later version must open what this one writes.

use std::fs;
use std::io;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use warpcall_sim::Checkpoint;
use xxhash_rust::xxh3::xxh3_64;

use super::{Attempt, Schedule, Subject};
use crate::{Client, Faults, Rule, RunError};

const KIND: &str = "replay";
const FILE_BYTES_MAX: u64 = 64 << 20;

/// Why a replay file cannot be run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum ReplayError {
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    #[error("it is longer than {} MiB", FILE_BYTES_MAX >> 20)]
    TooLong,
    #[error("it is empty or cut short")]
    Truncated,
    #[error("it is not a warpcall replay file")]
    Foreign,
    #[error("it has format {0}, and this version of warpcall reads format {known}", known = Replay::FORMAT)]
    OtherFormat(u64),
    #[error("it is damaged: {}", printable(.0))]
    Damaged(String),
    #[error("it does not fit this program's {subject}: {}", printable(problem))]
    Unfit { subject: String, problem: String },
    #[error(transparent)]
    Run(RunError),
}

/// A problem may quote the file, whose control characters must not reach a terminal.
fn printable(problem: &str) -> String {
    problem.replace(char::is_control, "\u{FFFD}")
}

impl From<RunError> for ReplayError {
    fn from(error: RunError) -> Self {
        match error {
            RunError::BadCase { case, mistake } => {
                Self::Unfit { subject: format!("{case:?}"), problem: mistake }
            }
            other => Self::Run(other),
        }
    }
}

/// One failing run, as a file holds it. [`Suite::replay`](crate::Suite::replay) runs it again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Replay {
    pub(super) attempt: Attempt,
    pub(super) checkpoint: Checkpoint,
    pub(super) rule: Rule,
    pub(super) message: String,
}

/// What every format starts with.
#[derive(Deserialize)]
struct Heading {
    warpcall: String,
    format: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    warpcall: String,
    format: u32,
    rule: Rule,
    message: String,
    subject: Subject,
    /// Left out for the model, so that versions that know no other client can open the file.
    #[serde(default, skip_serializing_if = "is_model")]
    client: Client,
    faults: Faults,
    schedule: Schedule,
    last_step: NonZeroU64,
    /// In hexadecimal, since JSON readers lose the low bits of a 64-bit number.
    trace_hash: String,
}

fn is_model(client: &Client) -> bool {
    *client == Client::Model
}

impl Replay {
    /// The version of the file that this library writes.
    pub const FORMAT: u32 = 1;
    /// Where files are saved, below the working folder, unless another is named.
    pub const FOLDER: &str = "warpcall-replays";

    /// Reads a file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, ReplayError> {
        crate::text_file::read(path.as_ref(), FILE_BYTES_MAX)?.ok_or(ReplayError::TooLong)?.parse()
    }

    /// The rule that the recorded run broke.
    pub fn rule(&self) -> Rule {
        self.rule
    }

    /// What the recorded run's finding said.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The file's text.
    pub fn to_json(&self) -> String {
        let Self {
            attempt: Attempt { subject, client, faults, schedule },
            checkpoint,
            rule,
            message,
        } = self.clone();
        let stored = Stored {
            warpcall: KIND.to_owned(),
            format: Self::FORMAT,
            rule,
            message,
            subject,
            client,
            faults,
            schedule,
            last_step: NonZeroU64::new(checkpoint.step).unwrap_or(NonZeroU64::MIN),
            trace_hash: format!("{:016x}", checkpoint.trace_hash),
        };
        serde_json::to_string_pretty(&stored).expect("every map has strings for keys") + "\n"
    }

    /// Saves it in `folder`, under a name made from its contents, so that it replaces no other.
    pub fn save_in(&self, folder: impl AsRef<Path>) -> io::Result<PathBuf> {
        let about = match &self.attempt.subject {
            Subject::Case { name, .. } => name,
            Subject::Generated(workload) => {
                workload.warps.iter().flatten().last().map_or("device", |call| &call.opcode)
            }
        };
        Self::save_text(folder.as_ref(), &about.to_lowercase(), &self.to_json())
    }

    /// The same for the text of any kind of replay file, whose name starts with what it is `about`.
    #[doc(hidden)]
    pub fn save_text(folder: &Path, about: &str, text: &str) -> io::Result<PathBuf> {
        let about = about.replace(|it: char| !it.is_ascii_alphanumeric() && it != '_', "-");
        let path =
            folder.join(format!("{about:.100}-{:08x}.json", xxh3_64(text.as_bytes()) as u32));
        fs::create_dir_all(folder)?;
        fs::write(&path, text)?;
        Ok(path)
    }
}

impl FromStr for Replay {
    type Err = ReplayError;

    fn from_str(text: &str) -> Result<Self, ReplayError> {
        let heading: Heading = serde_json::from_str(text).map_err(|error| match error {
            _ if error.is_eof() => ReplayError::Truncated,
            _ if text.contains("\"warpcall\"") => ReplayError::Damaged(error.to_string()),
            _ => ReplayError::Foreign,
        })?;
        if heading.warpcall != KIND {
            return Err(ReplayError::Foreign);
        } else if heading.format != u64::from(Self::FORMAT) {
            return Err(ReplayError::OtherFormat(heading.format));
        }
        let Stored {
            rule, message, subject, client, faults, schedule, last_step, trace_hash, ..
        } = serde_json::from_str(text).map_err(|error| ReplayError::Damaged(error.to_string()))?;
        let trace_hash = u64::from_str_radix(&trace_hash, 16).map_err(|_| {
            ReplayError::Damaged("its trace hash is not a hexadecimal number".to_owned())
        })?;
        let checkpoint = Checkpoint { step: last_step.get(), trace_hash };
        Ok(Self {
            attempt: Attempt { subject, client, faults, schedule },
            checkpoint,
            rule,
            message,
        })
    }
}
