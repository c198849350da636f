//! The state of the execution that is under way, and how it ends when something goes wrong.
//!
//! No panic is left to the checker, which would run destructors that take locks after it has
//! shut down, and so abort the process. Instead the first failure is recorded, and each thread
//! unwinds to its own root at its next step.

use std::cell::RefCell;
use std::fmt::{Debug, Display};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use warpcall_world::panic_message;

use super::Checker;
use super::memory::Region;
use super::spares::{Spares, Stock};
use super::waiting::Thread;
use crate::{Depth, Reason, supervisor};

// loom's clocks have 16 bits. A step advances one by up to five, and a word by up to four.
const LOOM_STEPS_MAX: u32 = 5000;
const LOOM_WORDS_MAX: u32 = 10_000;
const SHUTTLE_STEPS_MAX: u32 = 1_000_000;

/// Why an execution was cut short.
pub(crate) enum Stop {
    Failed(Reason, String),
    /// It has to be run again with this.
    Needs(Stock),
}

pub(super) struct Execution {
    pub(super) checker: Checker,
    pub(super) threads: Vec<Thread>,
    pub(super) running: usize,
    pub(super) regions: Vec<Region>,
    pub(super) spares: Spares,
    /// What is left of the bounds.
    pub(super) depth: Depth,
    pub(super) is_past_bound: bool,
    /// Whether loom tries other orders of the steps that are being taken.
    pub(super) is_exploring: bool,
    pub(super) stop: Option<Stop>,
    steps: u32,
    words: u32,
}

thread_local! {
    static EXECUTION: RefCell<Option<Execution>> = const { RefCell::new(None) };
}

/// The payload that takes a thread of a stopped execution to its root.
pub(crate) struct Unwound;

/// How an execution ended.
pub(crate) struct Ending {
    pub(crate) stop: Option<Stop>,
    pub(crate) is_past_bound: bool,
}

/// Starts an execution that runs `main`. The checker's first thread, which calls this, has too
/// small a stack for that.
pub(crate) fn begin(
    checker: Checker,
    stock: Stock,
    depth: Depth,
    main: impl FnOnce() + Send + 'static,
) {
    EXECUTION.set(Some(Execution {
        checker,
        threads: Vec::new(),
        running: 0,
        regions: Vec::new(),
        spares: Spares::new(stock),
        depth,
        is_past_bound: false,
        is_exploring: checker == Checker::Loom,
        stop: None,
        steps: 0,
        words: 0,
    }));
    drop(super::spawn("the main thread", main));
}

/// Takes the ending of the last execution, unless that has been done.
pub(crate) fn take_ending() -> Option<Ending> {
    EXECUTION.take().map(|Execution { stop, is_past_bound, .. }| Ending { stop, is_past_bound })
}

/// `action` must not switch threads.
pub(super) fn with<T>(action: impl FnOnce(&mut Execution) -> T) -> T {
    EXECUTION.with_borrow_mut(|execution| {
        action(execution.as_mut().expect("only a model's own threads may use its server"))
    })
}

/// Runs something in which the checker may switch to other threads and back.
pub(super) fn switching<T>(action: impl FnOnce(Checker) -> T) -> T {
    let (checker, running) = with(|execution| (execution.checker, execution.running));
    let result = action(checker);
    with(|execution| execution.running = running);
    result
}

impl Execution {
    pub(super) fn stop(&mut self, stop: Stop) {
        if self.stop.is_none() {
            self.stop = Some(stop);
            self.wake(|_| true);
        }
    }

    pub(super) fn name(&self) -> &str {
        &self.threads[self.running].name
    }
}

/// Rejects the execution, unless something else has. The caller goes on until its next step.
pub(crate) fn fail(reason: Reason, message: String) {
    with(|execution| execution.stop(Stop::Failed(reason, message)));
}

/// Rejects the execution unless `found` is what was `expected`.
pub(crate) fn expect_eq<T: PartialEq + Debug>(what: &str, found: T, expected: T) {
    if found != expected {
        fail(Reason::Mismatch, format!("{what} is {found:?}, but should be {expected:?}"));
        unwind();
    }
}

/// Runs a user's assertions, whose panic is a mismatch.
pub(crate) fn expect_no_panic(what: impl Display, assertions: impl FnOnce()) {
    if let Err(panic) = catch_unwind(AssertUnwindSafe(assertions)) {
        let panic = supervisor::take_panic().unwrap_or_else(|| panic_message(&*panic).to_owned());
        fail(Reason::Mismatch, format!("for {what}, the check {panic}"));
        unwind();
    }
}

pub(super) fn fail_with_panic(fallback: &str) {
    let panic = supervisor::take_panic().unwrap_or_else(|| format!("panicked: {fallback}"));
    fail(Reason::Panic, with(|execution| format!("{} {panic}", execution.name())));
}

/// Rejects the execution for the server's `complaint`, or for the panic behind it, which has a line.
pub(crate) fn fail_after_handler(complaint: String) {
    match supervisor::take_panic() {
        Some(panic) => fail(Reason::Panic, format!("a handler {panic}")),
        None => fail(Reason::Protocol, complaint),
    }
}

pub(crate) fn unwind() -> ! {
    resume_unwind(Box::new(Unwound))
}

/// Whether the checker is still to be told what happens. If not, the thread unwinds from here,
/// unless it is doing so already.
pub(super) fn is_live() -> bool {
    let stopped = with(|execution| execution.stop.is_some());
    match (stopped, std::thread::panicking()) {
        (false, false) => return true,
        (true, false) => unwind(),
        (false, true) => fail_with_panic("no message"),
        (true, true) => {}
    }
    false
}

/// Counts one operation, and returns [`is_live`].
pub(super) fn step() -> bool {
    supervisor::beat();
    with(|execution| {
        execution.steps += 1;
        let steps_max = match execution.checker {
            Checker::Loom => LOOM_STEPS_MAX,
            Checker::Shuttle => SHUTTLE_STEPS_MAX,
        };
        if execution.steps == steps_max {
            let message = format!(
                "{} is still busy after {steps_max} steps, or the model has too many lanes or bytes",
                execution.name()
            );
            execution.stop(Stop::Failed(Reason::Hang, message));
        }
    });
    is_live()
}

/// Counts a word that loom was shown an access to.
pub(super) fn count_word() {
    with(|execution| {
        execution.words += 1;
        if execution.words == LOOM_WORDS_MAX {
            let message = format!("one execution copies {} bytes or more", 4 * LOOM_WORDS_MAX);
            execution.stop(Stop::Failed(Reason::TooLarge, message));
        }
    });
    is_live();
}
