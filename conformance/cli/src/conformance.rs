//! `warpcall conformance`.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;
use std::{env, slice};

use anyhow::{anyhow, bail, ensure};
use warpcall_suite::{
    Case, Client, Device, Expectations, Faults, Goldens, RunError, Runner, Shard, StorageLibrary,
    Suite, select,
};

use crate::console::Console;
use crate::reports::Reports;
use crate::sources::Sources;
use crate::terminal::print;
use crate::{Outcome, Shrinking, interrupt, opcodes};

pub(crate) const AFTER_HELP: &str = "\
Examples:
  warpcall conformance                        every case, in the simulator
  warpcall conformance ring/read --seeds 500  one topic, at more seeds
  warpcall conformance ports --client ptx     the GPU's own kernel, in the simulator
  warpcall conformance '*/lz4*' --device cuda a glob, on a GPU
  warpcall conformance --storage-lib libcufile.so.0 --device cuda --expect known.txt
                                              the storage cases on another library
  warpcall conformance --server-cmd 'python3 server.py'
                                              the ring and port cases on another server
  warpcall conformance ring --seeds 5000 --shard 2/8 --json 2.json
                                              an eighth of a sweep, for `merge`

The exit code is 0 if no case failed, 1 for a finding, and 2 for bad usage or a missing device.";

#[derive(Clone, Copy, clap::ValueEnum)]
enum DeviceName {
    /// The simulator: the seed decides every interleaving and reordering
    Sim,
    /// The Rust client on real threads
    Host,
    /// A real GPU: the seed sets delays and lane divergence
    Cuda,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ClientName {
    /// The Rust model of the device headers
    Model,
    /// The compiled kernel that a GPU runs
    Ptx,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FaultsName {
    /// Half the seeds have none, and the others one of the mixes below
    BySeed,
    /// Nothing goes wrong
    None,
    /// Short, interrupted and slow calls, which must change no result
    Hidden,
    /// Those, and EIO, ENOSPC, EMFILE and connections that reset
    Visible,
    /// All of those, and a warp that stops for good
    Stop,
}

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Case names, prefixes or globs [default: every case]
    #[arg(value_name = "QUERY")]
    queries: Vec<String>,
    /// Where the cases run [default: sim, or host with --server-cmd or --storage-lib]
    #[arg(long, value_enum, ignore_case = true)]
    device: Option<DeviceName>,
    /// What the simulator's lanes run [default: model]
    #[arg(long, value_enum, ignore_case = true)]
    client: Option<ClientName>,
    /// Runs the ring and port cases on the server that CMD starts, each with a process of its own
    #[arg(long, value_name = "CMD", conflicts_with = "storage_lib")]
    server_cmd: Option<String>,
    /// How many seconds a server outside the simulator may do nothing, before that is a hang [default: 10]
    #[arg(long, value_name = "SECONDS", allow_negative_numbers = true, value_parser = patience)]
    patience: Option<Duration>,
    /// Adds cases for the opcodes that FILE declares, which the server of --server-cmd handles
    #[arg(long, value_name = "FILE")]
    opcodes: Option<PathBuf>,
    /// Runs the storage cases on another libcufile, each in a process of its own
    #[arg(long, value_name = "PATH")]
    storage_lib: Option<PathBuf>,
    #[arg(long = StorageLibrary::IN_PROCESS_OPTION, hide = true, requires = "storage_lib")]
    in_this_process: bool,
    /// Counts the failures that FILE lists as known: a query and a reason on each line
    #[arg(long, value_name = "FILE")]
    expect: Option<PathBuf>,
    /// The first seed
    #[arg(long, value_name = "N", default_value_t = 0, allow_negative_numbers = true)]
    seed: u64,
    /// How many seeds each case gets [default: 100 on sim, 64 with ptx, else 3; 1 for a full-GPU case]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    seeds: Option<NonZeroU64>,
    /// What goes wrong around the server, in the simulator [default: by-seed]
    #[arg(long, value_enum, ignore_case = true)]
    faults: Option<FaultsName>,
    /// How many schedules run at once, up to 1024; a GPU runs one [default: the number of cores]
    #[arg(long, value_name = "N", allow_negative_numbers = true,
          value_parser = clap::value_parser!(u16).range(1..=Runner::JOBS_MAX as i64))]
    jobs: Option<u16>,
    /// Runs only the Kth of N equal parts of the schedules, from 1/N to N/N
    #[arg(long, value_name = "K/N", allow_hyphen_values = true)]
    shard: Option<Shard>,
    /// Prints the names of the selected cases, and runs nothing
    #[arg(long, conflicts_with_all = ["reports", "shard"])]
    list: bool,
    #[command(flatten)]
    shrinking: Shrinking,
    #[command(flatten)]
    reports: Reports,
}

fn patience(typed: &str) -> Result<Duration, &'static str> {
    let seconds = typed.trim().parse().ok().filter(|it| (0.001..=86_400.0).contains(it));
    seconds.map(Duration::from_secs_f64).ok_or("it should be from 0.001 to 86400")
}

impl Arguments {
    fn device(&self) -> Device {
        match (self.device, self.storage_lib.is_some() || self.server_cmd.is_some()) {
            (Some(DeviceName::Sim), _) | (None, false) => Device::Sim,
            (Some(DeviceName::Host), _) | (None, true) => Device::Host,
            (Some(DeviceName::Cuda), _) => Device::Cuda,
        }
    }

    fn client(&self) -> anyhow::Result<Client> {
        match (self.client, self.device()) {
            (Some(ClientName::Ptx), Device::Sim) => Ok(Client::Ptx),
            (Some(ClientName::Ptx), _) if self.storage_lib.is_some() => {
                bail!("the storage cases have no client. Leave out --client or --storage-lib.")
            }
            (Some(ClientName::Ptx), device) => bail!(
                "--client ptx runs the GPU's kernel in the simulator, not on {device}. Leave out --client or --device."
            ),
            (Some(ClientName::Model), Device::Cuda) => {
                bail!("a GPU cannot run the model, which is Rust. Leave out --client or --device.")
            }
            (Some(ClientName::Model) | None, _) => Ok(Client::Model),
        }
    }

    fn explain(&self, error: &RunError) -> anyhow::Error {
        match error {
            RunError::Gpu(_) if self.server_cmd.is_some() => {
                anyhow!("{error}. Leave out --device to run the clients on threads.")
            }
            RunError::Gpu(_) => anyhow!("{error}. Leave out --device to run in the simulator."),
            _ => anyhow!("{error}."),
        }
    }

    fn runner(&self, suite: &Suite, program: &str) -> anyhow::Result<Runner> {
        // A report of the built-in cases reads the same wherever it was made.
        let program =
            if matches!(suite.goldens(), Goldens::BuiltIn) { "warpcall" } else { program };
        let mut runner = Runner::new()
            .command(opcodes::conformance_command(program, self.opcodes.as_deref()))
            .goldens(suite.goldens().clone())
            .shrinking(self.shrinking.shrink, &self.shrinking.replays)
            .device(self.device())
            .client(self.client()?)
            .interrupted_by(interrupt::flag())
            .seed(self.seed);
        runner = runner.faults(match self.faults {
            None | Some(FaultsName::BySeed) => Faults::BySeed,
            Some(FaultsName::None) => Faults::None,
            Some(FaultsName::Hidden) => Faults::Hidden,
            Some(FaultsName::Visible) => Faults::Visible,
            Some(FaultsName::Stop) => Faults::Stop,
        });
        if let Some(seeds) = self.seeds {
            runner = runner.seeds(seeds);
        }
        if let Some(jobs) = self.jobs.and_then(|jobs| NonZeroUsize::new(jobs.into())) {
            runner = runner.jobs(jobs);
        }
        if let Some(shard) = self.shard {
            runner = runner.shard(shard);
        }
        if let Some(command) = &self.server_cmd {
            runner = runner.server_command(command);
        }
        if let Some(patience) = self.patience {
            runner = runner.patience(patience);
        }
        if let Some(path) = &self.storage_lib {
            runner = runner.storage_library(match self.in_this_process {
                true => StorageLibrary::in_this_process(path),
                false => StorageLibrary::new(path, env::current_exe()?),
            });
        }
        if let Some(path) = &self.expect {
            let expectations = Expectations::load(path, &suite.cases())
                .map_err(|error| anyhow!("cannot use the expectations in {path:?}: {error}"))?;
            runner = runner.expecting(expectations);
        }
        Ok(runner)
    }
}

pub(crate) fn run(arguments: &Arguments, suite: &Suite, program: &str) -> anyhow::Result<Outcome> {
    if arguments.device() != Device::Sim
        && !matches!(arguments.faults, None | Some(FaultsName::None))
    {
        bail!("only the simulator has faults. Leave out --faults or --device.");
    }
    let declared = arguments.opcodes.as_deref().map_or(Ok(Vec::new()), opcodes::cases)?;
    let has_handlers = arguments.server_cmd.is_some() || declared.is_empty();
    ensure!(has_handlers || arguments.list, opcodes::NO_HANDLER);
    let suite = &declared.iter().cloned().fold(suite.clone(), Suite::case);
    let mut cases = select(suite.cases(), &arguments.queries)?;
    if arguments.storage_lib.is_some() {
        cases.retain(Case::uses_storage);
        ensure!(
            !cases.is_empty(),
            "--storage-lib is for the cases under storage/, and none is selected."
        );
    }
    if arguments.server_cmd.is_some() && !cases.is_empty() {
        cases.retain(Case::has_server);
        ensure!(
            !cases.is_empty(),
            "--server-cmd is for the cases of the ring and the ports, and none is selected."
        );
    }
    if cases.is_empty() {
        bail!("this suite has no cases. `Suite::case` adds one.");
    }
    if arguments.list {
        cases.iter().for_each(|case| print(case.name()));
        return Ok(Outcome::Passed);
    }
    let runner = arguments.runner(suite, program)?;
    let inputs = [&arguments.expect, &arguments.opcodes, &arguments.storage_lib];
    arguments.reports.check(&Vec::from_iter(inputs.into_iter().filter_map(|it| it.as_deref())))?;

    let is_foreign = arguments.server_cmd.is_some() || arguments.storage_lib.is_some();
    let console = Console::new(
        &cases,
        program,
        if is_foreign { Sources::none() } else { Sources::default() },
    );
    let report = match runner.run_with_progress(&cases, |progress| console.show(progress)) {
        Ok(report) => report,
        Err(error) => return console.break_off().and(Err(arguments.explain(&error))),
    };
    let mut document = console.finish(&report)?;
    document.declared = declared.iter().map(|case| case.name().to_owned()).collect();
    if let Some((sweep, path)) = document.sweep.as_mut().zip(arguments.opcodes.as_deref()) {
        sweep.settings.insert("--opcodes".to_owned(), opcodes::fingerprint(path)?);
    }
    arguments.reports.write(slice::from_ref(&document))?;
    if !report.interrupted {
        document.require_judged()?;
    }
    Ok(if report.passed() { Outcome::Passed } else { Outcome::Finding })
}
