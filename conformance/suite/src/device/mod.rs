//! The places where a case can run. Each puts clients and the real server on one memory, and
//! hands back what they left.

mod client;
mod cuda;
mod doorbell;
mod faults;
mod folder;
mod foreign;
mod host;
mod launch;
mod rig;
mod sandbox;
mod service;
pub(crate) mod sim;

mod watchdog;

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, mem};

use serde::Serialize;
use warpcall_sim::{Checkpoint, Departure, LogEntry};
use warpcall_world::{Fault, SoftDevice};

pub use self::client::Client;
pub use self::faults::Faults;
pub(crate) use self::foreign::Fit;
use self::foreign::ForeignServer;
pub(crate) use self::foreign::is_about_claims;
pub use self::foreign::{ServeError, serve};
use self::service::Provider;
use crate::case::Plan;
use crate::check::Observed;
use crate::finding::Violation;
use crate::interrupt::Interrupt;
use crate::program::{self, End, Foreign, Program};
use crate::{Case, RunError, StorageLibrary};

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
    pub(crate) client: Client,
    pub(crate) faults: Faults,
    pub(crate) patience: Duration,
    pub(crate) interrupt: Interrupt,
}

impl Job {
    fn bad_case(&self, error: impl ToString) -> RunError {
        RunError::BadCase { case: self.case.name().to_owned(), mistake: error.to_string() }
    }
}

/// What a run left behind, or what cut it short. One whose client was stopped leaves nothing to judge.
pub(crate) type Ending = Result<Option<Observed>, Violation>;

/// How a simulated run went.
#[derive(Default)]
pub(crate) struct Course {
    pub(crate) trace_hash: u64,
    pub(crate) steps: u64,
    pub(crate) checkpoint: Checkpoint,
    pub(crate) faults: Vec<Fault>,
    pub(crate) departures: Vec<Departure>,
    pub(crate) log: Vec<LogEntry>,
    pub(crate) finding: Option<Box<warpcall_sim::Finding>>,
}

impl Course {
    pub(crate) fn new<T>(report: warpcall_sim::Report<T>, faults: Vec<Fault>) -> Self {
        let warpcall_sim::Report {
            trace_hash, steps, checkpoint, departures, log, finding, ..
        } = report;
        Self {
            trace_hash,
            steps,
            checkpoint,
            faults,
            departures,
            log,
            finding: finding.map(Box::new),
        }
    }
}

pub(crate) enum Backend {
    Sim(Interrupt),
    Real(Box<Machine>),
}

/// Real threads, and perhaps a real GPU.
pub(crate) struct Machine {
    gpu: Option<cuda::Hardware>,
    library: Option<StorageLibrary>,
    foreign: Option<Foreign>,
    server: Option<ForeignServer>,
    pub(crate) interrupt: Interrupt,
}

impl Backend {
    pub(crate) fn open(
        device: Device,
        library: Option<&StorageLibrary>,
        server_command: Option<&str>,
        interrupt: Interrupt,
    ) -> Result<Self, RunError> {
        let gpu = match (device, library) {
            (Device::Sim, _) if server_command.is_some() => return Err(RunError::SimulatedServer),
            (Device::Sim, None) => return Ok(Self::Sim(interrupt)),
            (Device::Sim, Some(_)) => return Err(RunError::SimulatedLibrary),
            (Device::Host, _) => None,
            (Device::Cuda, _) => Some(cuda::Hardware::open()?),
        };
        let load = |library: &StorageLibrary| library.load(gpu.as_ref().map(|it| it.gpu.clone()));
        let foreign = library.map(load).transpose()?.flatten();
        let server = server_command.map(|it| ForeignServer::new(it, &interrupt)).transpose()?;
        Ok(Self::Real(Box::new(Machine {
            gpu,
            library: library.cloned(),
            foreign,
            server,
            interrupt,
        })))
    }

    pub(crate) fn card(&self) -> Option<String> {
        let Self::Real(machine) = self else { return None };
        machine.gpu.as_ref().map(|hardware| hardware.name.clone())
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        // Freeing anything on a GPU that is stuck would wait for ever.
        mem::forget(self.gpu.take_if(|hardware| hardware.lost.get().is_some()));
    }
}

impl Machine {
    /// `plan` as the server can take it, unless that or the GPU cannot.
    pub(crate) fn fit(
        &self,
        case: &Case,
        plan: &Arc<Plan>,
        patience: Duration,
    ) -> Result<Fit, RunError> {
        let fit = match &self.server {
            Some(server) => server.fit(case, plan, patience)?,
            None => Fit::Runs(plan.clone()),
        };
        let (Fit::Runs(plan), Some(hardware)) = (&fit, &self.gpu) else { return Ok(fit) };
        let reason = Client::Ptx.cannot_run(Some(plan)).or_else(|| hardware.lost.get().cloned());
        Ok(reason.map_or(fit, Fit::Skipped))
    }

    pub(crate) fn run(&self, job: &Job) -> Result<Ending, RunError> {
        let provider = Provider::new(job, self.server.as_ref())?;
        match &self.gpu {
            None => host::run(job, &provider),
            Some(hardware) => hardware.run(job, &provider),
        }
    }

    pub(crate) fn run_program(
        &self,
        case: &Case,
        body: &Program,
        patience: Duration,
    ) -> Result<End, RunError> {
        if self.server.is_some() && !(self.library.is_some() && case.uses_storage()) {
            return Ok(End::Skipped("it has no server".to_owned()));
        }
        if let Some(reason) = self.gpu.as_ref().and_then(|hardware| hardware.lost.get()) {
            return Ok(End::Skipped(reason.clone()));
        }
        let device = match &self.gpu {
            None => (Device::Host, Arc::new(SoftDevice::os()) as _),
            Some(hardware) => (Device::Cuda, hardware.device.clone()),
        };
        let limit =
            patience.saturating_mul(if case.is_large() { watchdog::PATIENCES_IN_ALL } else { 2 });
        if let Some(library) = self.library.as_ref().filter(|_| case.uses_storage())
            && let Some(end) = library.run_apart((case.name(), device.0), limit, &self.interrupt)?
        {
            return Ok(end);
        }
        let (end, is_stuck) =
            program::run_on_threads(body, device, self.foreign.clone(), limit, &self.interrupt)?;
        if let Some(hardware) = self.gpu.as_ref().filter(|_| is_stuck) {
            _ = hardware.lost.set(format!("the GPU is unusable since {} got stuck", case.name()));
        }
        Ok(end)
    }
}
