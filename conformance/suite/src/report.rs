//! What a run came to. Serialised, this is the `--json` format.

use serde::{Serialize, Serializer};

use crate::{Client, Device, Finding, Sweep};

/// How a case went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    /// Every seed passed.
    Pass,
    /// There is a finding.
    Fail,
    /// The device or the server cannot run it, or the run was interrupted. This never counts as a pass.
    Skip,
    /// There is a finding, and the [`Expectations`](crate::Expectations) list the case.
    Known,
}

/// One case's result.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CaseReport {
    /// The case's name.
    pub name: String,
    /// How it went.
    pub status: Status,
    /// How many seeds ran, up to and including one that failed.
    pub schedules: u64,
    /// How many of those met a fault, unless the case failed.
    pub faulted: Option<u64>,
    /// In the simulator, a hash of every schedule's trace, or of the failing one's.
    #[serde(serialize_with = "as_hex")]
    pub trace_hash: Option<u64>,
    /// What went wrong at the lowest seed that failed.
    pub finding: Option<Finding>,
    /// Why it was skipped.
    pub skip_reason: Option<String>,
    /// The reason that the expectations give, if they list it. It may have passed even so.
    pub expected_to_fail: Option<String>,
}

/// JSON readers lose the low bits of a 64-bit number.
fn as_hex<S: Serializer>(hash: &Option<u64>, serializer: S) -> Result<S::Ok, S::Error> {
    hash.map(|hash| format!("{hash:016x}")).serialize(serializer)
}

/// The result of a run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The version of the JSON form: [`Report::FORMAT`].
    pub format: u32,
    /// Where the cases ran.
    pub device: Device,
    /// What the lanes ran.
    pub client: Client,
    /// The GPU's name, on `cuda`.
    pub card: Option<String>,
    /// The library that the storage cases ran on, unless it was warpcall's.
    pub storage_library: Option<String>,
    /// The command that started the server, unless it was warpcall's in this process.
    pub server: Option<String>,
    /// The first seed.
    pub seed: u64,
    /// The whole run, if this is one [shard](crate::Runner::shard) of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sweep: Option<Sweep>,
    /// Whether it was [interrupted](crate::Runner::interrupted_by) before its last schedule.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub interrupted: bool,
    /// The cases, in the order they were given. A shard leaves out those of which it has no seed.
    pub cases: Vec<CaseReport>,
}

impl Report {
    /// The version of the JSON form that this library writes.
    pub const FORMAT: u32 = 1;

    /// How many cases have `status`.
    pub fn count(&self, status: Status) -> usize {
        self.cases.iter().filter(|case| case.status == status).count()
    }

    /// Whether a server in another process had every case skipped.
    pub fn has_judged_no_server(&self) -> bool {
        // A shard may have drawn only cases that the server does not claim.
        let is_whole = self.sweep.is_none() && !self.interrupted;
        is_whole && self.server.is_some() && self.count(Status::Skip) == self.cases.len()
    }

    /// Whether the run came to its end, no case failed other than as it was known to, and any other
    /// server was judged.
    pub fn passed(&self) -> bool {
        self.count(Status::Fail) == 0 && !self.interrupted && !self.has_judged_no_server()
    }
}
