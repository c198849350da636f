//! One run: the loop that resumes one agent after another.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::task::{Context, Waker};

use warpcall_world::panic_message;

use crate::engine::{ENGINE, Engine, with_engine};
use crate::lane::LaneFuture;
use crate::scheduler::Scheduler;
use crate::stacks::Fiber;
use crate::{
    Core, Departure, Finding, INSTRUCTIONS_PER_STEP, LogEntry, Processor, SimLane, Stop, Strategy,
};

/// How many steps a lane can be left asleep for while others keep running: this many, and some for
/// each agent.
const NUDGE_INTERVAL: u64 = 1 << 14;
const NUDGE_STEPS_PER_AGENT: u64 = 16;
/// After this many steps in which threads polled and none ended, more blocks are started.
const WIDENING_INTERVAL: u64 = 1 << 21;
/// A turn to finish the collective that was under way, and one on fresh values. After that, another
/// would go the same way.
const IDLE_NUDGES_MAX: u32 = 2;

/// An agent's code. Lanes have no stacks, because a GPU has too many of them.
pub(crate) enum Body {
    Thread(Fiber),
    UnstartedLane(Rc<dyn Fn(SimLane) -> LaneFuture>, SimLane),
    Lane(LaneFuture),
    UnstartedProcessor(Rc<dyn Fn(u32, u32) -> Box<dyn Processor>>, u32, u32),
    Processor(Box<dyn Processor>),
}

impl Body {
    /// Runs to the next switch point. Returns why it stopped, and how many steps that counts as.
    fn resume(&mut self) -> (Stop, u64) {
        let has_ended = match self {
            Self::Thread(fiber) => fiber.resume(),
            Self::Lane(future) => {
                future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready()
            }
            Self::Processor(processor) => {
                return with_engine(|engine| {
                    let turn = processor.run(&mut Core::new(engine));
                    engine.agent().site = Some(turn.site);
                    (turn.stop, turn.instructions.div_ceil(INSTRUCTIONS_PER_STEP).max(1).into())
                });
            }
            Self::UnstartedLane(make, lane) => {
                *self = Self::Lane(make(lane.clone()));
                return self.resume();
            }
            Self::UnstartedProcessor(make, block, thread) => {
                *self = Self::Processor(make(*block, *thread));
                return self.resume();
            }
        };
        (if has_ended { Stop::Ended } else { Stop::Preempted }, 1)
    }

    fn discard(self) {
        if let Self::Thread(fiber) = self {
            fiber.recycle();
        }
    }
}

enum Source {
    Seed(u64),
    Departures(Vec<Departure>),
}

/// The settings of a run. The same settings and code give the same run on any machine.
#[must_use]
pub struct Simulation {
    source: Source,
    strategy: Option<Strategy>,
    resident_blocks: u32,
    steps_max: u64,
    records: bool,
    logs: bool,
    tolerates_races: bool,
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
    fn new(source: Source) -> Self {
        Self {
            source,
            strategy: None,
            resident_blocks: 8,
            steps_max: 100_000_000,
            records: false,
            logs: false,
            tolerates_races: false,
            checkpoint_step: u64::MAX,
        }
    }

    /// A run whose strategy, and every decision, come from `seed`.
    pub fn seeded(seed: u64) -> Self {
        Self::new(Source::Seed(seed))
    }

    /// A run that follows the plain schedule but for `departures`. Those that do not fit the code
    /// are passed over, and are then missing from [`Report::departures`].
    pub fn departing(departures: Vec<Departure>) -> Self {
        Self::new(Source::Departures(departures))
    }

    /// Fixes the strategy instead of leaving it to the seed.
    pub fn strategy(self, strategy: Strategy) -> Self {
        Self { strategy: Some(strategy), ..self }
    }

    /// Sets how many blocks the GPU holds at once: 8 by default, and at least 1.
    pub fn resident_blocks(self, blocks: u32) -> Self {
        Self { resident_blocks: blocks.max(1), ..self }
    }

    /// Sets after how many steps a run that is still going counts as a hang: 10^8 by default. The
    /// count starts again whenever a [`Processor`] ends.
    pub fn steps_max(self, steps_max: u64) -> Self {
        Self { steps_max, ..self }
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
        let mut scheduler = match self.source {
            Source::Seed(seed) => Scheduler::seeded(seed, self.strategy),
            Source::Departures(departures) => Scheduler::departing(&departures),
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
        engine.spawn_thread("main", main);
        ENGINE.set(Some(engine));

        let mut bodies = Vec::new();
        let (steps, checkpoint) = drive(&mut bodies, self.steps_max, self.checkpoint_step);
        let (trace_hash, departures, log) = with_engine(|engine| {
            let departures = engine.scheduler.plain.take().map(|plain| plain.taken);
            (
                engine.trace_hash,
                departures.unwrap_or_default(),
                engine.log.take().unwrap_or_default(),
            )
        });
        tear_down(bodies);
        let finding = ENGINE.take().and_then(|engine| engine.finding);
        Report {
            value: value.take().filter(|_| finding.is_none()),
            finding,
            trace_hash,
            steps,
            checkpoint,
            departures,
            log,
        }
    }
}

fn adopt_spawned(engine: &mut Engine, bodies: &mut Vec<Option<Body>>) {
    for (slot, body) in engine.spawned.drain(..) {
        bodies.resize_with(bodies.len().max(slot + 1), || None);
        bodies[slot] = Some(body);
    }
}

/// How far a run has come, and when its chores are due.
#[derive(Default)]
struct Pace {
    steps: u64,
    steps_max: u64,
    /// The step at which a processor last ended.
    progress: u64,
    widened: u64,
    nudged: u64,
}

/// The main thread has slot 0. Returns the number of steps.
fn drive(
    bodies: &mut Vec<Option<Body>>,
    steps_max: u64,
    checkpoint_step: u64,
) -> (u64, Checkpoint) {
    let mut pace = Pace { steps_max, ..Pace::default() };
    let (mut checkpoint, mut has_main_ended) = (Checkpoint::default(), false);
    while let Some((slot, trace_hash)) = with_engine(|engine| {
        next_agent(engine, bodies, &mut pace).map(|slot| (slot, engine.trace_hash))
    }) {
        if pace.steps < checkpoint_step {
            checkpoint = Checkpoint { step: pace.steps + 1, trace_hash };
        }
        let body = bodies[slot].as_mut().expect("an agent that is picked has code");
        let (stop, steps) =
            catch_unwind(AssertUnwindSafe(|| body.resume())).unwrap_or_else(|panic| {
                with_engine(|engine| {
                    engine.fault(&format!("panicked: {}", panic_message(&*panic)), None)
                });
                (Stop::Ended, 1)
            });
        pace.steps += steps;
        if let Some(body) = bodies[slot].take_if(|_| stop == Stop::Ended) {
            if matches!(body, Body::Processor(_)) {
                (pace.progress, pace.widened) = (pace.steps, pace.steps);
            }
            body.discard();
            has_main_ended |= slot == 0;
        }
        if with_engine(|engine| {
            engine.end_step(stop);
            has_main_ended && engine.streams.batches_with_waits == 0
        }) {
            break;
        }
    }
    (pace.steps, checkpoint)
}

/// What keeps those who sleep, or have not started, from being forgotten while others run.
fn do_chores(engine: &mut Engine, pace: &mut Pace) {
    if pace.steps - pace.progress >= pace.steps_max {
        engine.report_step_limit(pace.steps_max, pace.progress > 0);
    }
    if pace.steps - pace.nudged
        >= NUDGE_INTERVAL + NUDGE_STEPS_PER_AGENT * engine.agents.len() as u64
    {
        pace.nudged = pace.steps;
        engine.nudge_lanes();
        engine.wake_dozers(1);
    }
    if pace.steps - pace.widened >= WIDENING_INTERVAL {
        pace.widened = pace.steps;
        if std::mem::take(&mut engine.dozing.has_looked) {
            engine.widen_launches();
        }
    }
}

fn next_agent(
    engine: &mut Engine,
    bodies: &mut Vec<Option<Body>>,
    pace: &mut Pace,
) -> Option<usize> {
    engine.pass_a_step();
    do_chores(engine, pace);
    if engine.finding.is_some() {
        return None;
    }
    let mut slot = engine.scheduler.pick();
    if slot.is_none() && engine.wake_overdue() {
        slot = engine.scheduler.pick();
    }
    if slot.is_none() && engine.idle_nudges < IDLE_NUDGES_MAX {
        engine.idle_nudges += 1;
        engine.nudge_lanes();
        slot = engine.scheduler.pick();
    }
    if slot.is_none() {
        engine.rouse(bodies);
        slot = engine.scheduler.pick();
    }
    match slot {
        None => engine.report_deadlock(),
        Some(slot) => {
            (engine.current, engine.stepping) = (slot, Some(slot));
            let id = engine.agent().view.id;
            engine.trace(id.into());
        }
    }
    adopt_spawned(engine, bodies);
    slot
}

/// A thread may need a lock that another holds until it has unwound, hence the rounds.
fn tear_down(mut bodies: Vec<Option<Body>>) {
    with_engine(|engine| engine.tearing_down = true);
    loop {
        with_engine(|engine| adopt_spawned(engine, &mut bodies));
        let mut progressed = false;
        for (slot, entry) in bodies.iter_mut().enumerate() {
            let Some(body) = entry else { continue };
            with_engine(|engine| engine.current = slot);
            let ended = match body {
                Body::Thread(fiber) if fiber.is_suspended() => {
                    catch_unwind(AssertUnwindSafe(|| fiber.resume())).unwrap_or(true)
                }
                _ => true,
            };
            if let Some(body) = entry.take_if(|_| ended) {
                body.discard();
                progressed = true;
            }
        }
        if !progressed {
            break;
        }
    }
    bodies.into_iter().flatten().for_each(Body::discard);
    drop(with_engine(|engine| engine.gpu.take_programs()));
}
