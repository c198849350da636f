//! One run: its settings, and how it went.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::driver::Driver;
use crate::engine::{ENGINE, Engine, with_engine};
use crate::explain::Journal;
use crate::race::RaceFilter;
use crate::scheduler::Scheduler;
use crate::stacks::Fiber;
use crate::{Departure, Finding, LogEntry, Schedule, Strategy};

/// Rust code that has polled in vain for this fraction of the step limit is stuck.
const STEPS_PER_HOST_TURN: u64 = 8;

/// The settings of a run. The same settings and code give the same run on any machine.
#[must_use]
pub struct Simulation {
    schedule: Schedule,
    strategy: Option<Strategy>,
    delays_fences: bool,
    cancelled: Vec<Arc<AtomicBool>>,
    resident_blocks: u32,
    steps_max: u64,
    records: bool,
    logs: bool,
    explains: bool,
    tolerates_races: bool,
    bus_is_coherent: bool,
    race_filter: Option<RaceFilter>,
    checkpoint_step: u64,
}

/// Where a run stood as one of its steps began. Two runs with the same checkpoint had gone the same
/// way until then.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Checkpoint {
    pub step: u64,
    pub trace_hash: u64,
}

/// How a run went.
#[derive(Debug)]
#[non_exhaustive]
pub struct Report<T> {
    /// What the main thread returned, unless a finding came first.
    pub value: Option<T>,
    /// What went wrong, if anything.
    pub finding: Option<Finding>,
    /// The races that were [collected](Simulation::collecting_races), in order.
    pub races: Vec<Finding>,
    /// A hash of who ran when, and of every shared access.
    pub trace_hash: u64,
    /// How many times an agent was resumed. A processor's long turn counts several times.
    pub steps: u64,
    /// That of the last step, or of the one that [`Simulation::checkpoint_at`] named.
    pub checkpoint: Checkpoint,
    /// Where the run left the plain schedule. A seeded run must be [`recorded`](Simulation::recorded).
    pub departures: Vec<Departure>,
    /// Who did what, if the run was [`logged`](Simulation::logged).
    pub log: Vec<LogEntry>,
}

impl Simulation {
    pub(crate) fn new(schedule: Schedule) -> Self {
        Self {
            schedule,
            strategy: None,
            delays_fences: false,
            cancelled: Vec::new(),
            resident_blocks: 8,
            steps_max: 100_000_000,
            records: false,
            logs: false,
            explains: false,
            tolerates_races: false,
            bus_is_coherent: false,
            race_filter: None,
            checkpoint_step: u64::MAX,
        }
    }

    /// A run whose strategy, and every decision, come from `seed`.
    pub fn seeded(seed: u64) -> Self {
        Self::new(Schedule::Seed(seed))
    }

    /// A run that follows the plain schedule but for `departures`. Those that do not fit the code
    /// are passed over, and are then missing from [`Report::departures`].
    pub fn departing(departures: Vec<Departure>) -> Self {
        Self::new(Schedule::Departures(departures))
    }

    /// Fixes the strategy instead of leaving it to the seed.
    pub fn strategy(self, strategy: Strategy) -> Self {
        Self { strategy: Some(strategy), ..self }
    }

    /// Has a seeded run hold processors' sequentially consistent fences back until nobody else can
    /// move, unless they follow a poll. That shows one which is on the wrong side of its signal.
    pub fn delaying_fences(self) -> Self {
        Self { delays_fences: true, ..self }
    }

    /// Ends the run soon after `flag` is set, or any that was given before, with a
    /// [`Refusal`](crate::FindingKind::Refusal).
    pub fn cancelled_by(mut self, flag: Arc<AtomicBool>) -> Self {
        self.cancelled.push(flag);
        self
    }

    /// Sets how many blocks the GPU holds at once: 8 by default, and at least 1.
    pub fn resident_blocks(self, blocks: u32) -> Self {
        Self { resident_blocks: blocks.max(1), ..self }
    }

    /// Sets after how many steps a run that is still going counts as a hang: 10^8 by default. The
    /// count starts again whenever a [`Processor`](crate::Processor) ends.
    pub fn steps_max(self, steps_max: u64) -> Self {
        Self { steps_max, ..self }
    }

    /// Makes the host's and the device's updates of one word atomic with each other, as they are
    /// where the bus has atomics of its own. By default they race.
    pub fn on_coherent_bus(self) -> Self {
        Self { bus_is_coherent: true, ..self }
    }

    /// Keeps the departures, for [`departing`](Self::departing).
    pub fn recorded(self) -> Self {
        Self { records: true, ..self }
    }

    /// Keeps a log of every shared access and [`note`](crate::note). That changes nothing in the run.
    pub fn logged(self) -> Self {
        Self { logs: true, ..self }
    }

    /// Lets racing accesses take effect, for a run in which one side is hostile.
    pub fn tolerating_races(self) -> Self {
        Self { tolerates_races: true, ..self }
    }

    /// Goes on after each race that it `passes_over`, and keeps one for each pair of lines. The 257th
    /// ends the run anyway. `passes_over` must not use anything simulated.
    ///
    /// A thread's fault then stops only that thread for a while, in case it has read something
    /// that another is about to write. That race is the better finding.
    pub fn collecting_races(self, passes_over: impl Fn(&Finding) -> bool + 'static) -> Self {
        Self { race_filter: Some(Box::new(passes_over)), ..self }
    }

    /// Has a race say what is missing, and a hang which signal was erased, judging by the last 65,536
    /// atomic accesses and fences. That changes nothing in the run.
    pub fn explaining(self) -> Self {
        Self { explains: true, ..self }
    }

    /// Has the report's checkpoint taken at `step`, if the run gets that far.
    pub fn checkpoint_at(self, step: u64) -> Self {
        Self { checkpoint_step: step, ..self }
    }

    /// Runs `main` as a host thread, until something is found, or it has returned and no stream has
    /// a wait left. Agents that are still alive then are unwound.
    ///
    /// # Panics
    ///
    /// If called inside another run, or if there is no memory for `main`'s stack.
    pub fn run<T: 'static>(self, main: impl FnOnce() -> T + 'static) -> Report<T> {
        let mut scheduler = match self.schedule {
            Schedule::Seed(seed) => Scheduler::seeded(seed, self.strategy, self.delays_fences),
            Schedule::Departures(departures) => Scheduler::departing(&departures),
        };
        if self.records {
            scheduler.plain.get_or_insert_default();
        }
        assert!(ENGINE.with_borrow(Option::is_none), "simulations do not nest");

        let value = Rc::new(std::cell::Cell::new(None));
        let outlet = value.clone();
        let main =
            Fiber::new(move || outlet.set(Some(main()))).expect("the main thread has a stack");
        let mut engine = Engine::new(scheduler, self.resident_blocks);
        (engine.log, engine.tolerates_races) = (self.logs.then(Vec::new), self.tolerates_races);
        engine.roster.bus_is_coherent = self.bus_is_coherent;
        engine.journal = self.explains.then(Journal::default);
        engine.race_filter = self.race_filter;
        engine.dozing.host_turns_max = self.steps_max / STEPS_PER_HOST_TURN;
        engine.spawn_thread("main", main);
        ENGINE.set(Some(engine));

        let mut driver = Driver::new(self.steps_max, self.checkpoint_step, self.cancelled);
        driver.drive();
        let (steps, checkpoint) = (driver.steps, driver.checkpoint);
        let (trace_hash, departures, log) = with_engine(|engine| {
            let departures = engine.scheduler.plain.take().map(|plain| plain.taken);
            (
                engine.trace_hash,
                departures.unwrap_or_default(),
                engine.log.take().unwrap_or_default(),
            )
        });
        driver.tear_down();
        let (finding, races) = ENGINE.take().map(|it| (it.finding, it.races)).unwrap_or_default();
        Report {
            value: value.take().filter(|_| finding.is_none()),
            finding,
            races,
            trace_hash,
            steps,
            checkpoint,
            departures,
            log,
        }
    }
}
