//! The loop that resumes one agent after another.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Waker};

use warpcall_world::panic_message;

use crate::agent::{Slot, Wait};
use crate::engine::{Engine, with_engine};
use crate::lane::LaneFuture;
use crate::stacks::Fiber;
use crate::{Checkpoint, Core, FindingKind, INSTRUCTIONS_PER_STEP, Processor, SimLane, Stop};

/// How many steps a lane can be left asleep for while others keep running: this many, and some for
/// each agent.
const NUDGE_INTERVAL: u64 = 1 << 14;
const NUDGE_STEPS_PER_AGENT: u64 = 16;
/// After this many steps in which threads polled and none ended, more blocks are started.
const WIDENING_INTERVAL: u64 = 1 << 21;
/// The GPU's clock then leaps too, twice as far each time, up to a minute.
const HASTE_NANOSECONDS: u64 = 1001;
const HASTE_DOUBLINGS_MAX: u64 = 26;
/// A turn to finish the collective that was under way, and one on fresh values. After that, another
/// would go the same way.
const IDLE_NUDGES_MAX: u32 = 2;

/// By slot, those that have had a turn.
pub(crate) type Processors = Vec<Option<Box<dyn Processor>>>;

/// An agent's code, if that is Rust. Lanes have no stacks, because a GPU has too many of them.
pub(crate) enum Body {
    Thread(Fiber),
    UnstartedLane(Rc<dyn Fn(SimLane) -> LaneFuture>, SimLane),
    Lane(LaneFuture),
}

impl Body {
    /// Runs code that borrows the engine itself, to its next switch point. Returns whether it ended.
    fn resume(&mut self) -> bool {
        match self {
            Self::Thread(fiber) => fiber.resume(),
            Self::Lane(future) => {
                future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready()
            }
            Self::UnstartedLane(make, lane) => {
                *self = Self::Lane(make(lane.clone()));
                self.resume()
            }
        }
    }

    fn discard(self) {
        if let Self::Thread(fiber) = self {
            fiber.recycle();
        }
    }
}

#[derive(Default)]
pub(crate) struct Driver {
    /// By slot. The main thread has slot 0.
    bodies: Vec<Option<Body>>,
    processors: Processors,
    pub(crate) steps: u64,
    steps_max: u64,
    pub(crate) checkpoint: Checkpoint,
    checkpoint_step: u64,
    /// The steps at which a processor last ended, blocks were last widened, and lanes last nudged.
    progress: u64,
    widened: u64,
    nudged: u64,
    /// No chore is due before this step.
    next_chore: u64,
    has_main_ended: bool,
    cancelled: Vec<Arc<AtomicBool>>,
}

impl Driver {
    pub(crate) fn new(
        steps_max: u64,
        checkpoint_step: u64,
        cancelled: Vec<Arc<AtomicBool>>,
    ) -> Self {
        Self { steps_max, checkpoint_step, cancelled, ..Self::default() }
    }

    pub(crate) fn drive(&mut self) {
        // How the last step of Rust code ended. That is noted while the engine is borrowed anyway.
        let mut stop = None;
        while let Some(slot) = self
            .guarded(|driver| with_engine(|engine| driver.run_processors(engine, stop)))
            .flatten()
        {
            let resume = |driver: &mut Self| driver.bodies[slot].as_mut().is_none_or(Body::resume);
            let has_ended = self.guarded(resume).unwrap_or(true);
            self.steps += 1;
            if has_ended && let Some(body) = self.bodies[slot].take() {
                body.discard();
                self.has_main_ended |= slot == 0;
            }
            stop = Some(if has_ended { Stop::Ended } else { Stop::Preempted });
        }
    }

    /// Turns a panic into a fault of the current agent.
    #[inline(always)]
    fn guarded<R>(&mut self, act: impl FnOnce(&mut Self) -> R) -> Option<R> {
        let outcome = catch_unwind(AssertUnwindSafe(|| act(self)));
        outcome
            .map_err(|panic| with_engine(|engine| engine.report_panic(panic_message(&*panic))))
            .ok()
    }

    /// Gives processors their turns, until the run is over or another kind of agent is picked.
    fn run_processors(&mut self, engine: &mut Engine, stop: Option<Stop>) -> Option<Slot> {
        if let Some(stop) = stop {
            engine.end_step(engine.current, stop);
        }
        // Only Rust code can end that.
        let is_quiet = engine.is_quiet();
        loop {
            let slot = self.next_agent(engine)?;
            let processor = match self.processors.get_mut(slot) {
                Some(Some(processor)) => &mut **processor,
                _ => match engine.make_processor() {
                    Some(new) => {
                        if slot >= self.processors.len() {
                            self.processors.resize_with(slot + 1, || None);
                        }
                        &mut **self.processors[slot].insert(new)
                    }
                    None => return Some(slot),
                },
            };
            let mut turn = processor.run(&mut Core::new(engine, is_quiet));
            if engine.suspended.is_some() && engine.agent().wait == Some(Wait::Halted) {
                turn.stop = Stop::Switch;
            }
            engine.agents[slot].site = Some(turn.site);
            if turn.stop == Stop::Preempted {
                engine.note_preemption(processor);
            }
            self.steps +=
                u64::from(turn.instructions.saturating_sub(1) / INSTRUCTIONS_PER_STEP + 1);
            self.steps += std::mem::take(&mut engine.spent_steps);
            if turn.stop == Stop::Ended {
                if let Some(processor) = self.processors[slot].take() {
                    processor.retire();
                }
                (self.progress, self.widened) = (self.steps, self.steps);
            }
            engine.end_step(slot, turn.stop);
        }
    }

    #[inline]
    fn next_agent(&mut self, engine: &mut Engine) -> Option<Slot> {
        if self.has_main_ended
            && engine.streams.batches_with_waits == 0
            && engine.suspended.is_none()
        {
            return None;
        }
        engine.pass_a_step();
        if self.steps >= self.next_chore {
            self.do_chores(engine);
        }
        if engine.finding.is_some() {
            return None;
        }
        let slot = engine.scheduler.pick().or_else(|| self.revive(engine))?;
        (engine.current, engine.stepping) = (slot, Some(slot));
        let id = engine.agents[slot].view.id;
        engine.trace(id.into());
        if self.steps < self.checkpoint_step {
            self.checkpoint = Checkpoint { step: self.steps + 1, trace_hash: engine.trace_hash };
        }
        if !engine.spawned.is_empty() {
            self.adopt_spawned(engine);
        }
        Some(slot)
    }

    /// Nobody can move. Tries each remedy in turn, and reports a hang if none helps.
    #[cold]
    fn revive(&self, engine: &mut Engine) -> Option<Slot> {
        let has_woken = engine.wake_overdue() || engine.release_held_fence();
        let mut slot = has_woken.then(|| engine.scheduler.pick()).flatten();
        if slot.is_none() && engine.idle_nudges < IDLE_NUDGES_MAX {
            engine.idle_nudges += 1;
            engine.nudge_lanes();
            slot = engine.scheduler.pick();
        }
        if slot.is_none() {
            engine.rouse(&self.processors);
            slot = engine.scheduler.pick();
        }
        if slot.is_none() {
            engine.report_deadlock();
        }
        slot
    }

    /// What keeps those who sleep, or have not started, from being forgotten while others run.
    #[cold]
    fn do_chores(&mut self, engine: &mut Engine) {
        let nudge_interval = NUDGE_INTERVAL + NUDGE_STEPS_PER_AGENT * engine.agents.len() as u64;
        if self.steps - self.progress >= self.steps_max {
            engine.report_step_limit(self.steps_max, self.progress > 0);
        }
        // Relaxed: the flag publishes nothing.
        if self.cancelled.iter().any(|flag| flag.load(Ordering::Relaxed)) {
            engine.report(FindingKind::Refusal, "the run was cancelled".to_owned(), &[]);
        }
        engine.age_suspended_fault();
        if self.steps - self.nudged >= nudge_interval {
            self.nudged = self.steps;
            while engine.release_held_fence() {}
            engine.nudge_lanes();
            engine.wake_dozers(&self.processors, nudge_interval / 2);
        }
        if self.steps - self.widened >= WIDENING_INTERVAL {
            self.widened = self.steps;
            if std::mem::take(&mut engine.dozing.has_looked) {
                engine.widen_launches();
            }
            // Somebody may spin without dozing, until another's timeout expires.
            let intervals = (self.steps - self.progress) / WIDENING_INTERVAL;
            engine.hasten_device(HASTE_NANOSECONDS << intervals.min(HASTE_DOUBLINGS_MAX));
        }
        self.next_chore =
            (self.steps + NUDGE_INTERVAL).min(self.progress.saturating_add(self.steps_max));
    }

    fn adopt_spawned(&mut self, engine: &mut Engine) {
        for (slot, body) in engine.spawned.drain(..) {
            if slot >= self.bodies.len() {
                self.bodies.resize_with(slot + 1, || None);
            }
            self.bodies[slot] = Some(body);
        }
    }

    /// A thread may need a lock that another holds until it has unwound, hence the rounds.
    pub(crate) fn tear_down(mut self) {
        with_engine(|engine| engine.tearing_down = true);
        self.processors.clear();
        loop {
            with_engine(|engine| self.adopt_spawned(engine));
            let mut progressed = false;
            for (slot, entry) in self.bodies.iter_mut().enumerate() {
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
        self.bodies.into_iter().flatten().for_each(Body::discard);
        drop(with_engine(|engine| engine.gpu.take_programs()));
    }
}
