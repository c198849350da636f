//! Running cases at many seeds, on several threads, with a result that does not depend on how many.

mod drawn;
mod error;
mod ledger;
mod run;
mod verdict;

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

pub use self::error::RunError;
use crate::device::Backend;
use crate::fuzz::drawn::Drawn;
use crate::interrupt::Interrupt;
use crate::prepared::Outcome;
use crate::{
    Case, CaseReport, Client, Device, Expectations, Faults, Goldens, Shard, StorageLibrary, golden,
};

/// News from a run, for a progress display.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Progress<'a> {
    /// The device is ready, and at most this many schedules will run.
    Started { schedules: u64 },
    /// Other shards have all of this case's seeds.
    LeftOut { case: &'a str },
    /// One seed of a case has run.
    Ran { case: &'a str },
    /// A case has its result. Cases finish in any order.
    Finished(&'a CaseReport),
    /// Every case has, and this one's failure is being shrunk.
    Shrinking { case: &'a str },
}

/// The settings of a run.
#[derive(Clone, Debug)]
#[must_use]
pub struct Runner {
    device: Device,
    client: Client,
    seed: u64,
    seeds: Option<NonZeroU64>,
    jobs: NonZeroUsize,
    faults: Faults,
    goldens: Goldens,
    patience: Duration,
    command: Option<String>,
    shrinking: Option<(usize, PathBuf)>,
    expectations: Expectations,
    storage_library: Option<StorageLibrary>,
    server_command: Option<String>,
    shard: Option<Shard>,
    interrupt: Interrupt,
}

impl Default for Runner {
    fn default() -> Self {
        Self::new()
    }
}

impl Runner {
    /// The most threads that a run uses for its jobs.
    pub const JOBS_MAX: usize = 1024;

    const PATIENCE: Duration = Duration::from_secs(10);

    /// A run in the simulator, from seed 0, on every core, against the built-in golden files.
    pub fn new() -> Self {
        let jobs = thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        Self {
            device: Device::Sim,
            client: Client::Model,
            seed: 0,
            seeds: None,
            jobs,
            faults: Faults::BySeed,
            goldens: Goldens::BuiltIn,
            patience: Self::PATIENCE,
            command: None,
            shrinking: None,
            expectations: Expectations::default(),
            storage_library: None,
            server_command: None,
            shard: None,
            interrupt: Interrupt::default(),
        }
    }

    /// Sets the device.
    pub fn device(self, device: Device) -> Self {
        Self { device, ..self }
    }

    /// Sets what the simulator's lanes run. With any other device, [`Client::Ptx`] is an error.
    pub fn client(self, client: Client) -> Self {
        Self { client, ..self }
    }

    /// Sets the first seed.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets how many seeds every case gets, instead of [`Device::default_seeds`] or
    /// [`Client::PTX_SEEDS`], and one for a large case.
    pub fn seeds(self, seeds: NonZeroU64) -> Self {
        Self { seeds: Some(seeds), ..self }
    }

    /// Sets how many schedules run at once. A GPU runs one at a time regardless.
    pub fn jobs(self, jobs: NonZeroUsize) -> Self {
        Self { jobs, ..self }
    }

    /// Sets what goes wrong in the simulator. Other devices have no faults.
    pub fn faults(self, faults: Faults) -> Self {
        Self { faults, ..self }
    }

    /// Sets where the golden files are.
    pub fn goldens(self, goldens: Goldens) -> Self {
        Self { goldens, ..self }
    }

    /// Sets how long a server on real threads may write nothing before that counts as a hang: 10
    /// seconds by default. A case gets 12 times as long in all.
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Names the command that runs these cases, such as `warpcall conformance`, for findings to end
    /// with. Without one they give the settings of a `Runner` instead.
    pub fn command(self, command: impl Into<String>) -> Self {
        Self { command: Some(command.into()), ..self }
    }

    /// Has the failures of the first `count` failing cases [shrunk](crate::Finding::shrunk), in the
    /// simulator, and saved as replay files in `folder`. Each takes up to some seconds.
    pub fn shrinking(self, count: usize, folder: impl Into<PathBuf>) -> Self {
        Self { shrinking: Some((count, folder.into())), ..self }
    }

    /// Has the failures that `expectations` list count as [known](crate::Status::Known).
    pub fn expecting(self, expectations: Expectations) -> Self {
        Self { expectations, ..self }
    }

    /// Runs the storage cases on `library`, on `host` or `cuda`, once each unless a count of seeds
    /// is asked for. They accept whatever the documentation leaves open, and so have no transcript.
    pub fn storage_library(self, library: StorageLibrary) -> Self {
        Self { storage_library: Some(library), ..self }
    }

    /// Runs the ring and port cases, on `host` or `cuda`, against the server that the shell command
    /// `command` starts for each. Those that need what it does not claim are skipped, as are all
    /// others. [`serve`](crate::serve) is such a server.
    pub fn server_command(self, command: impl Into<String>) -> Self {
        Self { server_command: Some(command.into()), ..self }
    }

    /// Runs only one part of the schedules. Every part must have the same cases and settings.
    pub fn shard(self, shard: Shard) -> Self {
        Self { shard: Some(shard), ..self }
    }

    /// Ends the run soon after `flag` is set. Its report then has what was judged before that.
    pub fn interrupted_by(self, flag: Arc<AtomicBool>) -> Self {
        Self { interrupt: Interrupt(flag), ..self }
    }

    fn library_of(&self, case: &Case) -> Option<&StorageLibrary> {
        self.storage_library.as_ref().filter(|_| case.uses_storage())
    }

    fn seed_count(&self, case: &Case) -> u64 {
        let runs_once = case.is_large() || self.library_of(case).is_some();
        let usual = match self.client {
            Client::Model => self.device.default_seeds(),
            Client::Ptx => Client::PTX_SEEDS,
        };
        let is_varied = case.drawn().is_some_and(|drawn| !drawn.is_example());
        let usual = if is_varied { usual.max(Drawn::SEEDS_MIN) } else { usual };
        self.seeds.map_or(if runs_once { 1 } else { usual }, NonZeroU64::get)
    }

    fn backend(&self) -> Result<Backend, RunError> {
        if self.client == Client::Ptx && self.device != Device::Sim {
            return Err(RunError::UnsimulatedClient(self.device));
        }
        let (library, server) = (self.storage_library.as_ref(), self.server_command.as_deref());
        Backend::open(self.device, library, server, self.interrupt.clone())
    }

    /// Writes the golden file of `case` in `folder`, provided that it passes every other check.
    /// Returns whether the file is new or has changed.
    pub fn bless(&self, case: &Case, folder: &Path) -> Result<bool, RunError> {
        golden::write(folder, case.name(), &self.transcript(case)?)
    }

    /// The transcript of `case` at the first seed and with no faults, provided that it passes every check but the
    /// comparison with its golden file. This is what a golden file is made from.
    pub fn transcript(&self, case: &Case) -> Result<String, RunError> {
        let runner = self.clone().goldens(Goldens::None).faults(Faults::None);
        let message = match runner.run_one(case, self.seed, &self.backend()?, &OnceLock::new())? {
            Outcome::Ran { result: Ok(transcript), .. } => {
                return Ok(transcript.unwrap_or_default());
            }
            Outcome::Ran { result: Err(violation), .. } => violation.message,
            Outcome::Skipped(reason) => reason,
        };
        Err(RunError::NoTranscript { case: case.name().to_owned(), message })
    }
}
