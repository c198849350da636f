//! The places where a case can run. Each puts clients and the real server on one memory, and
//! hands back what they left.

mod cuda;
mod faults;
mod folder;
mod host;
mod rig;
mod sandbox;
pub(crate) mod sim;

mod watchdog;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use warpcall_sim::{Checkpoint, Departure, LogEntry, Simulation};
use warpcall_world::Fault;

pub use self::faults::Faults;
use crate::case::Plan;
use crate::check::Observed;
use crate::finding::Violation;
use crate::{Case, RunError};

/// Where cases run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Device {
    /// The simulator, where the seed decides every interleaving and reordering.
    Sim,
    /// The Rust client on real threads. The seed decides nothing.
    Host,
    /// The script kernel on a GPU, where the seed sets delays and divergence.
    Cuda,
}

impl Device {
    /// How many seeds an ordinary case gets unless a count is asked for.
    pub fn default_seeds(self) -> u64 {
        match self {
            Self::Sim => 100,
            Self::Host | Self::Cuda => 3,
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

/// One case at one seed.
#[derive(Clone)]
pub(crate) struct Job {
    pub(crate) case: Case,
    pub(crate) plan: Arc<Plan>,
    pub(crate) seed: u64,
    pub(crate) faults: Faults,
    pub(crate) patience: Duration,
}

/// What a run left behind, or what cut it short. One whose client was stopped leaves nothing to judge.
pub(crate) type Ending = Result<Option<Observed>, Violation>;

pub(crate) struct Run {
    pub(crate) ending: Ending,
    /// Only the simulator knows this.
    pub(crate) course: Option<Course>,
}

/// How a simulated run went.
#[derive(Default)]
pub(crate) struct Course {
    pub(crate) trace_hash: u64,
    pub(crate) steps: u64,
    pub(crate) checkpoint: Checkpoint,
    pub(crate) faults: Vec<Fault>,
    pub(crate) departures: Vec<Departure>,
    pub(crate) log: Vec<LogEntry>,
}

pub(crate) enum Backend {
    Sim,
    Host,
    Cuda(cuda::Hardware),
}

impl Backend {
    pub(crate) fn open(device: Device) -> Result<Self, RunError> {
        Ok(match device {
            Device::Sim => Self::Sim,
            Device::Host => Self::Host,
            Device::Cuda => Self::Cuda(cuda::Hardware::open()?),
        })
    }

    pub(crate) fn card(&self) -> Option<String> {
        if let Self::Cuda(hardware) = self { Some(hardware.name.clone()) } else { None }
    }

    pub(crate) fn cannot_run(&self, plan: &Plan) -> Option<String> {
        let Self::Cuda(hardware) = self else { return None };
        let too_wide = (plan.lanes_needed() > 32)
            .then(|| "it needs 64 lanes, and a CUDA warp has 32".to_owned());
        too_wide.or_else(|| hardware.lost.get().cloned())
    }

    pub(crate) fn run(&self, job: &Job) -> Result<Run, RunError> {
        let ending = match self {
            Self::Sim => return sim::run(job, Simulation::seeded(job.seed)),
            Self::Host => host::run(job)?,
            Self::Cuda(hardware) => hardware.run(job)?,
        };
        Ok(Run { ending, course: None })
    }
}
