//! Trying a mutant of the headers on the cases, with the `ptx` client, and on the trials.
//!
//! It runs in this process, since the simulator contains whatever a kernel does.

use std::collections::BTreeMap;
use std::num::{NonZeroU64, NonZeroUsize};

use anyhow::{Context, bail};
use warpcall_ptx::Module;
use warpcall_suite::{
    Case, Client, Replay, Replayed, Runner, Status, Suite, builtin_cases, select,
};

use super::Patch;
use super::builds::{Build, Builds, Kernel};
use super::trials::{TRIALS, Trial};
use crate::cases::{Catch, Finding, Hunt};
use crate::mutant::Mutant;
use crate::shrinking::Shrunk;

/// The cases that are about the clients rather than an opcode. They go first, to save time.
const LIKELY: [&str; 7] = [
    "ports/noop",
    "ports/test_",
    "ring/exit",
    "ring/nop",
    "ring/read/block_stream_progress",
    "ring/tickets",
    "ring/pingpong/uneven_lanes",
];
/// What a row has before a trial's name, where others have a case's.
pub const TRIAL_PREFIX: &str = "trials/";
/// Enough for every mix of faults.
const SOME_SEEDS: u64 = 16;

#[derive(Clone, Copy)]
enum Subject<'a> {
    Case(&'a Case),
    Trial(Trial),
}

impl Subject<'_> {
    fn name(self) -> String {
        match self {
            Self::Case(case) => case.name().to_owned(),
            Self::Trial(trial) => format!("{TRIAL_PREFIX}{}", trial.entry),
        }
    }
}

fn runner(seed: u64) -> Runner {
    Runner::new().client(Client::Ptx).jobs(NonZeroUsize::MIN).seed(seed).seeds(NonZeroU64::MIN)
}

/// A build, parsed.
struct Modules {
    script: Option<Module>,
    trials: Option<Module>,
}

impl Modules {
    fn new(build: &Build) -> anyhow::Result<Self> {
        Ok(Self { script: build.module(Kernel::Script)?, trials: build.module(Kernel::Trials)? })
    }

    /// What one schedule finds. The outer `None` means that it cannot run.
    fn run(&self, subject: Subject, seed: u64) -> anyhow::Result<Option<Option<Finding>>> {
        match (subject, &self.script, &self.trials) {
            (Subject::Case(case), Some(script), _) => {
                let case = case.clone().with_kernel(script.clone());
                let report = runner(seed).run(&[case])?.cases.remove(0);
                let finding = report.finding.map(|it| Finding::new(it.rule, seed, it.message));
                Ok((report.status != Status::Skip).then_some(finding.transpose()?))
            }
            (Subject::Trial(trial), _, Some(trials)) => trial.run(trials, seed).map(Some),
            _ => Ok(None),
        }
    }
}

pub struct Hunter {
    builds: Builds,
    control: Modules,
    likely: Vec<Case>,
    others: Vec<Case>,
}

impl Hunter {
    /// Loads the builds, and runs the control on whatever goes first.
    pub fn new(mutants: &[Mutant]) -> anyhow::Result<Self> {
        let builds = Builds::load(mutants)?;
        let [mut likely, mut others] =
            [select(builtin_cases(), &LIKELY)?, select(builtin_cases(), &["ports/", "ring/"])?];
        others.retain(|case| !case.is_large() && likely.iter().all(|it| it.name() != case.name()));
        likely.retain(|case| !case.is_large());
        let hunter = Self { control: Modules::new(&builds.control)?, builds, likely, others };
        for subject in hunter.likely.iter().map(Subject::Case).chain(TRIALS.map(Subject::Trial)) {
            hunter.run_control(subject, 0)?;
        }
        Ok(hunter)
    }

    fn run_control(&self, subject: Subject, seed: u64) -> anyhow::Result<()> {
        match self.control.run(subject, seed)?.flatten() {
            Some(Finding { message, .. }) => {
                bail!("{} fails at seed {seed} with no mutant:\n{message}", subject.name())
            }
            None => Ok(()),
        }
    }

    fn modules(&self, mutant: &str) -> anyhow::Result<Modules> {
        Modules::new(self.builds.mutants.get(mutant).context("the mutant has not been compiled")?)
    }

    /// The likely cases and the trials get some seeds, and then all get as many as in an ordinary run.
    pub fn hunt(&self, mutant: &str, patch: &Patch) -> anyhow::Result<Hunt> {
        let modules = self.modules(mutant)?;
        let suite = match patch.file() {
            "ports.cuh" => "ports/",
            "ring.cuh" => "ring/",
            _ => "",
        };
        let [mut first, others] = [&self.likely, &self.others].map(|cases| {
            let cases = cases.iter().filter(|case| case.name().starts_with(suite));
            Vec::from_iter(cases.map(Subject::Case))
        });
        first.extend(TRIALS.map(Subject::Trial));
        let rounds = [(&first, 0..SOME_SEEDS), (&others, 0..Client::PTX_SEEDS)];
        let rounds = rounds.into_iter().chain([(&first, SOME_SEEDS..Client::PTX_SEEDS)]);
        let schedules = rounds.flat_map(|(subjects, seeds)| {
            seeds.flat_map(move |seed| subjects.iter().map(move |&subject| (subject, seed)))
        });
        let (mut counts, mut catch) = (BTreeMap::new(), None);
        for (subject, seed) in schedules {
            let Some(finding) = modules.run(subject, seed)? else { continue };
            counts.insert(subject.name(), seed + 1);
            if let Some(finding) = finding {
                self.run_control(subject, seed)?;
                catch = Some(Catch { case: subject.name(), schedules: seed + 1, finding });
                break;
            }
        }
        let (candidates, schedules) = (counts.len(), counts.values().sum());
        Ok(Hunt { catch, candidates, schedules, mishaps: Vec::new() })
    }

    /// Shrinks a catch and replays its file, unless a trial made it: those have nothing to cut.
    pub fn shrink(&self, mutant: &str, catch: &Catch) -> anyhow::Result<Option<Shrunk>> {
        let case = self.likely.iter().chain(&self.others).find(|case| case.name() == catch.case);
        let Some((case, script)) = case.zip(self.modules(mutant)?.script) else { return Ok(None) };
        let (case, folder) = (case.clone().with_kernel(script), tempfile::tempdir()?);
        let runner = runner(catch.finding.seed).shrinking(1, folder.path());
        let finding = runner.run(std::slice::from_ref(&case))?.cases.remove(0).finding;
        let mut shrunk = Shrunk::of(&serde_json::to_value(finding)?)?;
        let replayed = Suite::new().case(case).replay(&Replay::load(&shrunk.file)?)?;
        shrunk.replays = matches!(replayed, Replayed::Reproduced(_));
        Ok(Some(shrunk))
    }
}
