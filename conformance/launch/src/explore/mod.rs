//! Running a kernel, or a program with kernels, under many seeds.

mod exploration;
mod name;
mod replay;
mod seeds;
mod shrink;
mod story;
mod subject;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use warpcall_sim::Schedule;

pub use self::exploration::{Discovery, Exploration, Shrunk};
pub use self::replay::{Recording, Replayed};
use self::subject::{Run, Subject};
use crate::{Error, Gpu, Plan, Simulator};

type Waivers = Arc<dyn Fn(&str) -> Option<String> + Send + Sync>;

/// The settings of a search for races, hangs and faults. The result is the same on any machine, with
/// any number of jobs.
#[derive(Clone)]
#[must_use]
pub struct Explorer {
    simulator: Simulator,
    first_seed: u64,
    seeds: u64,
    jobs: NonZeroUsize,
    keeps_going: bool,
    shrunk_max: usize,
    waivers: Waivers,
    interrupt: Arc<AtomicBool>,
    on_schedule: Arc<dyn Fn() + Send + Sync>,
}

impl Default for Explorer {
    fn default() -> Self {
        Self {
            simulator: Simulator { steps_max: Self::STEPS_MAX, ..Simulator::default() },
            first_seed: 0,
            seeds: Self::SEEDS,
            jobs: thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            keeps_going: false,
            shrunk_max: 3,
            waivers: Arc::new(|_| None),
            interrupt: Arc::default(),
            on_schedule: Arc::new(|| ()),
        }
    }
}

impl Explorer {
    /// The default number of seeds.
    pub const SEEDS: u64 = 100;
    /// The default step limit.
    pub const STEPS_MAX: u64 = 20_000_000;

    /// 100 seeds from 0, on every core, up to the first finding.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the first seed.
    pub fn seed(self, first_seed: u64) -> Self {
        Self { first_seed, ..self }
    }

    /// Sets how many seeds there are: at least one.
    pub fn seeds(self, seeds: u64) -> Self {
        Self { seeds: seeds.max(1), ..self }
    }

    /// Sets how many seeds run at once. With a server, whose files are real, only one does.
    pub fn jobs(self, jobs: NonZeroUsize) -> Self {
        Self { jobs, ..self }
    }

    /// Goes on after a race and through all the seeds, and lists each distinct finding.
    pub fn keep_going(self) -> Self {
        Self { keeps_going: true, ..self }
    }

    /// Sets how many findings are shrunk: 3 by default.
    pub fn shrinking(self, shrunk_max: usize) -> Self {
        Self { shrunk_max, ..self }
    }

    /// Goes on after each finding for whose [name](Discovery::name) `reason` has one.
    pub fn waiving(self, reason: impl Fn(&str) -> Option<String> + Send + Sync + 'static) -> Self {
        Self { waivers: Arc::new(reason), ..self }
    }

    /// Sets how many blocks the GPU holds at once. By default that is as many as an H100 would: of a
    /// plan's blocks, or of the smallest for a program.
    pub fn resident_blocks(mut self, blocks: u32) -> Self {
        self.simulator.resident_blocks = Some(blocks);
        self
    }

    /// Sets how many steps may pass with no kernel's thread ending, before that is a hang.
    pub fn steps_max(mut self, steps: u64) -> Self {
        self.simulator.steps_max = steps;
        self
    }

    /// Lets racing accesses take effect, and reports none.
    pub fn ignoring_races(mut self) -> Self {
        self.simulator.tolerates_races = true;
        self
    }

    /// Ends the search soon after `flag` is set, with what it has found by then.
    pub fn interrupted_by(self, flag: Arc<AtomicBool>) -> Self {
        Self { interrupt: flag, ..self }
    }

    /// Calls `report` each time that a seed has run, for a progress display.
    pub fn on_schedule(self, report: impl Fn() + Send + Sync + 'static) -> Self {
        Self { on_schedule: Arc::new(report), ..self }
    }

    fn is_interrupted(&self) -> bool {
        // Relaxed: the flag publishes nothing.
        self.interrupt.load(Ordering::Relaxed)
    }

    /// Explores one launch. Its output is captured, and no `out:` file is written.
    pub fn explore(&self, plan: &Plan) -> Result<Exploration, Error> {
        self.search(&Subject::Plan(plan))
    }

    /// Explores `program`, which is the main thread of each run. A panic of any thread is a fault.
    pub fn explore_program(
        &self,
        program: impl Fn(&Gpu) + Send + Sync + 'static,
    ) -> Result<Exploration, Error> {
        self.search(&Subject::Program(Arc::new(program)))
    }

    /// The same for a test.
    ///
    /// # Panics
    ///
    /// With the report, if there is a finding that is not waived, or an error.
    #[track_caller]
    pub fn check(&self, program: impl Fn(&Gpu) + Send + Sync + 'static) {
        match self.explore_program(program) {
            Ok(exploration) => assert!(exploration.passed(), "\n{exploration}"),
            Err(error) => panic!("{error}"),
        }
    }

    fn run_seed(
        &self,
        subject: &Subject,
        seed: u64,
        cancelled: Arc<AtomicBool>,
    ) -> Result<Run, Error> {
        let (keeps_going, waivers) = (self.keeps_going, self.waivers.clone());
        let passes_over = move |name: &str| keeps_going || waivers(name).is_some();
        let simulation = subject.simulation(&self.simulator, &Schedule::Seed(seed), passes_over);
        subject.run(simulation.cancelled_by(cancelled).cancelled_by(self.interrupt.clone()))
    }

    fn search(&self, subject: &Subject) -> Result<Exploration, Error> {
        let last_seed = self.first_seed.checked_add(self.seeds - 1);
        let last_seed = last_seed.ok_or_else(|| Error(format!("the last seed is {}", u64::MAX)))?;
        let jobs = if subject.has_real_files() { NonZeroUsize::MIN } else { self.jobs };
        let mut exploration = Exploration::default();
        let mut indices = BTreeMap::new();
        let run_seed = |seed, cancelled| self.run_seed(subject, seed, cancelled);
        let stop = seeds::in_order(self.first_seed..=last_seed, jobs, run_seed, |seed, run| {
            exploration.interrupted = self.is_interrupted();
            let run = match run {
                _ if exploration.interrupted => return ControlFlow::Break(Ok(())),
                Ok(run) => run,
                Err(error) => return ControlFlow::Break(Err(error)),
            };
            exploration.count_schedule(run.trace_hash);
            (self.on_schedule)();
            for found in &run.findings {
                let index = *indices.entry(found.name.clone()).or_insert_with(|| {
                    let waiver = (self.waivers)(&found.name);
                    exploration.findings.push(Discovery::new(found, seed, waiver, &run));
                    exploration.findings.len() - 1
                });
                exploration.findings[index].seeds_found += 1;
            }
            match self.keeps_going || exploration.passed() {
                true => ControlFlow::Continue(()),
                false => ControlFlow::Break(Ok(())),
            }
        });
        stop.unwrap_or(Ok(()))?;
        let failures = exploration.findings.iter_mut().filter(|it| it.waiver.is_none());
        for discovery in failures.take(self.shrunk_max) {
            discovery.shrunk = shrink::shrink(subject, self, discovery);
        }
        Ok(exploration)
    }
}
