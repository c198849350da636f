//! One run: the loop that resumes one agent after another.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::{Context, Waker};

use warpcall_world::panic_message;

use crate::engine::{ENGINE, Engine, with_engine};
use crate::gpu::{LaneFuture, Program};
use crate::scheduler::Scheduler;
use crate::stacks::Fiber;
use crate::{Finding, FindingKind, SimLane, Strategy};

/// How many steps a lane can be left asleep for while others keep running.
const NUDGE_INTERVAL: u64 = 1 << 14;
/// A turn to finish the collective that was under way, and one on fresh values. After that, another
/// would go the same way.
const IDLE_NUDGES_MAX: u32 = 2;

/// An agent's code. Lanes have no stacks, because a GPU has too many of them.
pub(crate) enum Body {
    Thread(Fiber),
    UnstartedLane(Program, SimLane),
    Lane(LaneFuture),
}

impl Body {
    /// Runs to the next switch point. Returns whether the agent has ended.
    fn resume(&mut self) -> bool {
        match self {
            Self::Thread(fiber) => fiber.resume(),
            Self::UnstartedLane(program, lane) => {
                *self = Self::Lane(program(lane.clone()));
                self.resume()
            }
            Self::Lane(future) => {
                future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready()
            }
        }
    }

    fn discard(self) {
        if let Self::Thread(fiber) = self {
            fiber.recycle();
        }
    }
}

enum Source {
    Seed(u64),
    Replay(Vec<u32>),
}

/// The settings of a run. The same settings and code give the same run on any machine.
#[must_use]
pub struct Simulation {
    source: Source,
    strategy: Option<Strategy>,
    resident_blocks: u32,
    steps_max: u64,
    records: bool,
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
    /// How many times an agent was resumed.
    pub steps: u64,
    /// Every decision, if the run was [`recorded`](Simulation::recorded).
    pub decisions: Option<Vec<u32>>,
}

impl Simulation {
    fn new(source: Source) -> Self {
        Self { source, strategy: None, resident_blocks: 8, steps_max: 100_000_000, records: false }
    }

    /// A run whose strategy, and every decision, come from `seed`.
    pub fn seeded(seed: u64) -> Self {
        Self::new(Source::Seed(seed))
    }

    /// A run that repeats a recorded one's decisions. If they no longer fit the code, that is a
    /// [`FindingKind::Diverged`].
    pub fn replaying(decisions: Vec<u32>) -> Self {
        Self::new(Source::Replay(decisions))
    }

    /// Fixes the strategy instead of leaving it to the seed.
    pub fn strategy(self, strategy: Strategy) -> Self {
        Self { strategy: Some(strategy), ..self }
    }

    /// Sets how many blocks the GPU holds at once: 8 by default, and at least 1.
    pub fn resident_blocks(self, blocks: u32) -> Self {
        Self { resident_blocks: blocks.max(1), ..self }
    }

    /// Sets the step at which a run that is still going counts as a hang: 10^8 by default.
    pub fn steps_max(self, steps_max: u64) -> Self {
        Self { steps_max, ..self }
    }

    /// Keeps the decisions, for [`replaying`](Self::replaying).
    pub fn recorded(self) -> Self {
        Self { records: true, ..self }
    }

    /// Runs `main` as a host thread, until it returns or something is found. Agents that are still
    /// alive then are unwound.
    ///
    /// # Panics
    ///
    /// If called inside another run, or if there is no memory for `main`'s stack.
    pub fn run<T: 'static>(self, main: impl FnOnce() -> T + 'static) -> Report<T> {
        let mut scheduler = match self.source {
            Source::Seed(seed) => Scheduler::seeded(seed, self.strategy),
            Source::Replay(decisions) => Scheduler::replaying(decisions),
        };
        scheduler.recording = self.records.then(Vec::new);
        assert!(ENGINE.with_borrow(Option::is_none), "simulations do not nest");

        let value = std::rc::Rc::new(std::cell::Cell::new(None));
        let outlet = value.clone();
        let main =
            Fiber::new(move || outlet.set(Some(main()))).expect("the main thread has a stack");
        let mut engine = Engine::new(scheduler, self.resident_blocks);
        engine.spawn_thread("main", main);
        ENGINE.set(Some(engine));

        let mut bodies = Vec::new();
        let steps = drive(&mut bodies, self.steps_max);
        let trace_hash = with_engine(|engine| engine.trace_hash);
        let decisions = with_engine(|engine| engine.scheduler.recording.take());
        tear_down(bodies);
        let finding = ENGINE.take().and_then(|engine| engine.finding);
        Report {
            value: value.take().filter(|_| finding.is_none()),
            finding,
            trace_hash,
            steps,
            decisions,
        }
    }
}

fn adopt_spawned(engine: &mut Engine, bodies: &mut Vec<Option<Body>>) {
    for (slot, body) in engine.spawned.drain(..) {
        bodies.resize_with(bodies.len().max(slot + 1), || None);
        bodies[slot] = Some(body);
    }
}

/// The main thread has slot 0. Returns the number of steps.
fn drive(bodies: &mut Vec<Option<Body>>, steps_max: u64) -> u64 {
    let mut steps = 0;
    while let Some(slot) = with_engine(|engine| next_agent(engine, bodies, steps, steps_max)) {
        steps += 1;
        let body = bodies[slot].as_mut().expect("an agent that is picked has code");
        let ended = catch_unwind(AssertUnwindSafe(|| body.resume())).unwrap_or_else(|panic| {
            with_engine(|engine| {
                engine.fault(&format!("panicked: {}", panic_message(&*panic)), None)
            });
            true
        });
        if let Some(body) = bodies[slot].take_if(|_| ended) {
            body.discard();
        }
        with_engine(|engine| engine.end_step(ended));
        if ended && slot == 0 {
            with_engine(|engine| {
                engine.scheduler.diverged |=
                    engine.finding.is_none() && engine.scheduler.has_decisions_left();
                report_divergence(engine, steps);
            });
            break;
        }
    }
    steps
}

fn next_agent(
    engine: &mut Engine,
    bodies: &mut Vec<Option<Body>>,
    steps: u64,
    steps_max: u64,
) -> Option<usize> {
    adopt_spawned(engine, bodies);
    engine.pass_a_step();
    if steps == steps_max {
        engine.report_step_limit(steps);
    }
    if steps % NUDGE_INTERVAL == NUDGE_INTERVAL - 1 {
        engine.nudge_lanes();
    }
    let mut slot = if engine.finding.is_none() { engine.scheduler.pick() } else { None };
    if slot.is_none() && engine.finding.is_none() && engine.idle_nudges < IDLE_NUDGES_MAX {
        engine.idle_nudges += 1;
        engine.nudge_lanes();
        slot = engine.scheduler.pick();
    }
    if slot.is_none() && engine.finding.is_none() {
        engine.leap_to_next_timer();
        slot = engine.scheduler.pick();
    }
    report_divergence(engine, steps);
    match slot {
        _ if engine.finding.is_some() => return None,
        None => engine.report_deadlock(),
        Some(slot) => {
            engine.current = slot;
            let id = engine.agent().view.id;
            engine.trace(id.into());
        }
    }
    slot
}

fn report_divergence(engine: &mut Engine, steps: u64) {
    if engine.scheduler.diverged {
        // Whatever else was found came of a decision that the recording does not hold.
        engine.finding = None;
        let message = format!("the recorded schedule no longer fits the code, at step {steps}");
        engine.report(FindingKind::Diverged, message, &[]);
    }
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
