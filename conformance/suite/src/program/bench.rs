//! What a program is handed: its world, and the means to state what it expects.

use std::fmt::{Debug, Display};
use std::io;
use std::panic::{AssertUnwindSafe, Location, catch_unwind, resume_unwind};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use tempfile::TempDir;
use warpcall_sim::SimHost;
use warpcall_world::{Clock, File, MemoryKind, Place, Threads, panic_message};
use xxhash_rust::xxh3::xxh3_64;

use super::{End, Foreign};
use crate::finding::Violation;
use crate::{Device, Rule, temporary};

/// The payload that ends an actor whose verdict is in.
struct Stop;

pub(super) struct World {
    pub(super) venue: Device,
    pub(super) device: Arc<dyn warpcall_world::Device>,
    pub(super) threads: Arc<dyn Threads>,
    pub(super) clock: Arc<dyn Clock>,
    pub(super) simulated: Option<SimHost>,
    pub(super) foreign: Option<Foreign>,

    pub(super) record: Arc<Record>,
}

/// What outlives a run. No lock is held across a switch point.
#[derive(Default)]
pub(super) struct Record {
    early_end: Mutex<Option<End>>,
    last_line: Mutex<String>,
    /// Made when it is first asked for, since many cases have no files.
    folder: OnceLock<io::Result<TempDir>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Record {
    pub(super) fn end_early(&self, end: End) {
        lock(&self.early_end).get_or_insert(end);
    }

    pub(super) fn has_ended_early(&self) -> bool {
        lock(&self.early_end).is_some()
    }

    pub(super) fn take_early_end(&self) -> Option<End> {
        lock(&self.early_end).take()
    }

    /// Threads that are stuck keep the record, and should not keep the files.
    pub(super) fn remove_folder(&self) {
        if let Some(Ok(folder)) = self.folder.get() {
            _ = std::fs::remove_dir_all(folder);
        }
    }

    /// A line for a finding, which says how far the case had come.
    pub(super) fn whereabouts(&self) -> String {
        match lock(&self.last_line).as_str() {
            "" => "\nthe case had not finished its first step".to_owned(),
            line => format!("\nthe case's last step was: {line}"),
        }
    }
}

/// One actor's view of a run. An expectation that is not met ends the actor, and fails the case.
#[derive(Clone)]
pub(crate) struct Bench {
    world: Arc<World>,
    lines: Arc<Mutex<String>>,
}

/// A thread of a case.
#[must_use]
pub(crate) struct Actor {
    name: String,
    joiner: warpcall_world::Joiner,
    own: Bench,
    parent: Bench,
}

impl Actor {
    /// Waits for it, and adds its lines to the transcript.
    pub(crate) fn join(self) {
        (self.joiner)();
        if self.own.world.record.has_ended_early() {
            resume_unwind(Box::new(Stop));
        }
        let lines = self.own.take_lines();
        lock(&self.parent.lines).extend(lines.lines().map(|it| format!("{}: {it}\n", self.name)));
    }
}

impl Bench {
    pub(super) fn new(world: World) -> Self {
        Self { world: Arc::new(world), lines: Arc::default() }
    }

    pub(super) fn take_lines(&self) -> String {
        std::mem::take(&mut lock(&self.lines))
    }

    /// Runs an actor. The simulator catches its own panics, and unwinds threads with a payload that
    /// must pass.
    pub(super) fn act(&self, actor: impl FnOnce(&Self)) {
        match catch_unwind(AssertUnwindSafe(|| actor(self))) {
            Err(panic) if panic.is::<Stop>() => {}
            Err(panic) if self.world.simulated.is_some() => resume_unwind(panic),
            Err(panic) => {
                let message = format!("a thread panicked: {}", panic_message(&*panic));
                self.world.record.end_early(End::Failed(Rule::NoFaults.broken(message)));
            }
            Ok(()) => {}
        }
    }

    /// Where the case is running. What it says must not depend on that.
    pub(crate) fn venue(&self) -> Device {
        self.world.venue
    }

    pub(crate) fn device(&self) -> &Arc<dyn warpcall_world::Device> {
        &self.world.device
    }

    pub(crate) fn threads(&self) -> &Arc<dyn Threads> {
        &self.world.threads
    }

    pub(crate) fn clock(&self) -> &Arc<dyn Clock> {
        &self.world.clock
    }

    /// The storage library that takes the place of ours, if any.
    pub(crate) fn foreign_library(&self) -> Option<&Foreign> {
        self.world.foreign.as_ref()
    }

    /// An empty folder of the run's own.
    #[track_caller]
    pub(crate) fn folder(&self) -> &Path {
        let folder = self.world.record.folder.get_or_init(temporary::folder);
        self.must("making a folder", folder.as_ref()).path()
    }

    /// In the simulator, makes each call to `file` a switch point that may meet a fault.
    pub(crate) fn adopt(&self, file: Box<dyn File>) -> Box<dyn File> {
        match &self.world.simulated {
            Some(host) => host.adopt(file),
            None => file,
        }
    }

    #[track_caller]
    pub(crate) fn allocate(&self, kind: MemoryKind, size: usize) -> Place {
        Place::new(self.must("allocating", self.device().allocate(kind, size)))
    }

    /// In the simulator, time passes with the steps, and leaps when nobody can move.
    pub(crate) fn sleep(&self, duration: Duration) {
        let (parker, end) = (self.threads().parker(), self.clock().monotonic() + duration);
        while let Some(left) = end.checked_sub(self.clock().monotonic()).filter(|it| !it.is_zero())
        {
            parker.park_timeout(left);
        }
    }

    #[track_caller]
    pub(crate) fn spawn(&self, name: &str, actor: impl FnOnce(&Self) + Send + 'static) -> Actor {
        let own = Self { world: self.world.clone(), lines: Arc::default() };
        let for_thread = own.clone();
        let started = self.threads().spawn(name, Box::new(move || for_thread.act(actor)));
        let joiner = self.must("starting a thread", started);
        Actor { name: name.to_owned(), joiner, own, parent: self.clone() }
    }

    /// Adds a line to the transcript. It must be the same at every seed and on every device.
    pub(crate) fn say(&self, line: impl Display) {
        let line = line.to_string();
        warpcall_sim::note(&line);
        lock(&self.lines).extend([&line, "\n"]);
        *lock(&self.world.record.last_line) = line;
    }

    fn stop(&self, end: End) -> ! {
        self.world.record.end_early(end);
        warpcall_sim::raise("the case has its verdict");
        if self.world.simulated.is_some() {
            // A switch point, at which the run ends.
            self.threads().parker().unpark();
        }
        resume_unwind(Box::new(Stop))
    }

    /// Ends the case, which cannot run here.
    pub(crate) fn skip(&self, reason: impl Into<String>) -> ! {
        self.stop(End::Skipped(reason.into()))
    }

    /// Fails the case. After a visible fault, [`Rule::Expectation`] only ends it.
    #[track_caller]
    pub(crate) fn fail(&self, rule: Rule, message: impl Display) -> ! {
        self.fail_with(rule.broken(message.to_string()))
    }

    #[track_caller]
    pub(crate) fn fail_with(&self, mut violation: Violation) -> ! {
        if violation.rule == Rule::Expectation && self.is_disturbed() {
            self.stop(End::Finished(None));
        }
        let site = Location::caller();
        violation.message += &format!(" ({}:{})", site.file(), site.line());
        self.stop(End::Failed(violation))
    }

    /// Whether a call to a file has been made to fail.
    pub(crate) fn is_disturbed(&self) -> bool {
        self.world.simulated.as_ref().is_some_and(SimHost::is_disturbed)
    }

    /// The value of a step that is not worth a line, and must succeed.
    #[track_caller]
    pub(crate) fn must<T>(&self, step: &str, result: Result<T, impl Debug>) -> T {
        match result {
            Ok(value) => value,
            Err(error) => self.fail(Rule::Expectation, format_args!("{step} fails with {error:?}")),
        }
    }

    /// Requires `found` to equal `expected`, and says so.
    #[track_caller]
    pub(crate) fn expect<T: PartialEq + Debug>(&self, what: impl Display, found: T, expected: T) {
        if found != expected {
            let (found, expected) = (format!("{found:?}"), format!("{expected:?}"));
            let message = format!("{what} gives {found}, but the case expects {expected}");
            self.fail_with(Rule::Expectation.broken(message).between(expected, found));
        }
        self.say(format_args!("{what} -> {found:?}"));
    }

    /// Fails under `rule` at the first byte that differs, and says nothing.
    #[track_caller]
    pub(crate) fn compare(&self, rule: Rule, what: impl Display, found: &[u8], expected: &[u8]) {
        if found != expected {
            let at = found.iter().zip(expected).take_while(|(a, b)| a == b).count();
            let shown = |bytes: &[u8]| {
                bytes.get(at).map_or("past the end".into(), |it| format!("{it:#04x}"))
            };
            let (found, expected) = (shown(found), shown(expected));
            let message = format!("byte {at} of {what} is {found}, and should be {expected}");
            self.fail_with(rule.broken(message).between(expected, found));
        }
    }

    /// As [`expect`](Self::expect), for bytes, of which it says the length and a hash.
    #[track_caller]
    pub(crate) fn expect_bytes(&self, what: impl Display, found: &[u8], expected: &[u8]) {
        self.compare(Rule::Expectation, &what, found, expected);
        self.say(format_args!("{what} -> {} bytes, xxh3 {:016x}", found.len(), xxh3_64(found)));
    }
}
