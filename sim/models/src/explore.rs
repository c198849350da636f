//! Runs a model's executions under loom or under shuttle, until one fails.

use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use shuttle::scheduler::{PctScheduler, RandomScheduler, Schedule, Scheduler, Task, TaskId};

use crate::supervisor::{self, supervise};
use crate::world::execution::{self, Stop};
use crate::world::{Checker, Stock};
use crate::{Depth, Explored, Reason, Rejected};

/// Above what an execution's limit on steps can lead to, so that the limit is met first.
const LOOM_BRANCHES_MAX: usize = 60_000;
/// How many priorities PCT changes in one execution, plus one.
pub(crate) const PCT_DEPTH: usize = 3;

/// What the first thread of each execution does.
pub(crate) type Body = Arc<dyn Fn() + Send + Sync>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Strategy {
    Random,
    Pct,
}

#[derive(Default)]
struct Tally {
    executions: u64,
    has_one_within_bound: bool,
    stop: Option<Stop>,
}

#[derive(Clone, Default)]
struct SharedTally(Arc<Mutex<Tally>>);

impl SharedTally {
    /// The tally, with the execution that has just ended.
    fn settled(&self) -> MutexGuard<'_, Tally> {
        let mut tally = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(ending) = execution::take_ending() {
            tally.executions += 1;
            tally.has_one_within_bound |= !ending.is_past_bound;
            tally.stop = ending.stop;
        }
        supervisor::set_executions(tally.executions + 1);
        tally
    }
}

impl Tally {
    fn verdict(&mut self) -> Result<Explored, Rejected> {
        let executions = self.executions;
        let (reason, message) = match self.stop.take() {
            Some(Stop::Failed(reason, message)) => (reason, message),
            None if self.has_one_within_bound => return Ok(Explored { executions }),
            _ => (Reason::Setup, "no execution stays within the bounds".to_owned()),
        };
        Err(Rejected { reason, message, executions })
    }
}

/// Needing more than `executions_max` is a rejection.
pub(crate) fn under_loom(
    depth: Depth,
    executions_max: u64,
    body: Body,
) -> Result<Explored, Rejected> {
    supervise(move || {
        let mut stock = Stock::default();
        loop {
            let tally = run_loom(depth, executions_max, stock, body.clone());
            let mut tally = tally.settled();
            match tally.stop {
                Some(Stop::Needs(more)) => stock = more,
                _ => return tally.verdict(),
            }
        }
    })
}

fn run_loom(depth: Depth, executions_max: u64, stock: Stock, body: Body) -> SharedTally {
    let mut loom = loom::model::Builder::new();
    // loom's environment variables must not cut an exploration short unseen.
    loom.preemption_bound = depth.preemptions.map(usize::from);
    (loom.max_permutations, loom.max_duration) = (None, None);
    (loom.max_branches, loom.checkpoint_file) = (LOOM_BRANCHES_MAX, None);
    let tally = SharedTally::default();
    let shared = tally.clone();
    let execute = move || {
        let mut tally = shared.settled();
        if tally.stop.is_none() && tally.executions >= executions_max {
            let message = format!("there are more than {executions_max} executions");
            tally.stop = Some(Stop::Failed(Reason::TooLarge, message));
        }
        if tally.stop.is_some() {
            // The only way to end loom's loop. No other thread exists yet.
            execution::unwind();
        }
        let body = body.clone();
        execution::begin(Checker::Loom, stock, depth, move || body());
    };
    if let Err(panic) = catch_unwind(AssertUnwindSafe(|| loom.check(execute)))
        && tally.settled().stop.is_none()
    {
        resume_unwind(panic);
    }
    tally
}

/// Ends shuttle's loop at the first failure.
struct UntilFailure {
    /// Dropped early, the random scheduler prints advice that does not apply here.
    scheduler: ManuallyDrop<Box<dyn Scheduler>>,
    tally: SharedTally,
}

impl Scheduler for UntilFailure {
    fn new_execution(&mut self) -> Option<Schedule> {
        self.tally.settled().stop.is_none().then(|| self.scheduler.new_execution())?
    }

    fn next_task(&mut self, tasks: &[&Task], last: Option<TaskId>, yields: bool) -> Option<TaskId> {
        self.scheduler.next_task(tasks, last, yields)
    }

    fn next_u64(&mut self) -> u64 {
        self.scheduler.next_u64()
    }
}

/// The first executions of a seed are the same however many follow.
pub(crate) fn under_shuttle(
    strategy: Strategy,
    seed: u64,
    iterations: usize,
    body: Body,
) -> Result<Explored, Rejected> {
    supervise(move || {
        let scheduler: Box<dyn Scheduler> = match strategy {
            Strategy::Random => Box::new(RandomScheduler::new_from_seed(seed, iterations)),
            Strategy::Pct => Box::new(PctScheduler::new_from_seed(seed, PCT_DEPTH, iterations)),
        };
        let mut config = shuttle::Config::new();
        (config.stack_size, config.max_steps) = (Checker::STACK_BYTES, shuttle::MaxSteps::None);
        let (scheduler, tally) = (ManuallyDrop::new(scheduler), SharedTally::default());
        shuttle::Runner::new(UntilFailure { scheduler, tally: tally.clone() }, config).run(
            move || {
                let body = body.clone();
                execution::begin(Checker::Shuttle, Stock::default(), Depth::UNBOUNDED, move || {
                    body()
                });
            },
        );
        tally.settled().verdict()
    })
}
