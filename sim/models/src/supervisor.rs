//! Runs an exploration on an OS thread of its own, which prints no panic and cannot hang its caller.

use std::cell::{Cell, OnceCell};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Once};
use std::time::Duration;
use std::{panic, thread};

use warpcall_world::panic_message;

use crate::{Explored, Reason, Rejected};

/// How long code may run without a step that the checker sees.
const SILENT_SECONDS_MAX: u32 = 10;

/// Relaxed throughout: they publish nothing but themselves.
#[derive(Default)]
struct Pulse {
    steps: AtomicU64,
    executions: AtomicU64,
}

thread_local! {
    static PULSE: OnceCell<Arc<Pulse>> = const { OnceCell::new() };
    static LAST_PANIC: Cell<Option<String>> = const { Cell::new(None) };
}

fn with_pulse<T>(action: impl FnOnce(&Pulse) -> T) -> Option<T> {
    PULSE.try_with(|pulse| pulse.get().map(|pulse| action(pulse))).ok().flatten()
}

/// Shows that the exploration is moving.
pub(crate) fn beat() {
    with_pulse(|pulse| pulse.steps.fetch_add(1, Ordering::Relaxed));
}

pub(crate) fn set_executions(executions: u64) {
    with_pulse(|pulse| pulse.executions.store(executions, Ordering::Relaxed));
}

/// Where this thread last panicked, and with what message.
pub(crate) fn take_panic() -> Option<String> {
    LAST_PANIC.take()
}

/// Panics of other threads go to the hook that was there.
fn capture_panics() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        // On its first run shuttle adds a hook that prints for every panic, which this replaces.
        let previous = panic::take_hook();
        let once = shuttle::scheduler::RoundRobinScheduler::new(1);
        shuttle::Runner::new(once, shuttle::Config::new()).run(|| ());
        panic::set_hook(Box::new(move |panic| {
            let site = panic.location().map_or_else(String::new, |site| format!(" at {site}"));
            let text = || format!("panicked{site}: {}", panic_message(panic.payload()));
            if with_pulse(|_| LAST_PANIC.set(Some(text()))).is_none() {
                previous(panic);
            }
        }));
    });
}

/// A thread that has fallen silent cannot be stopped, so it is left behind.
pub(crate) fn supervise(
    explore: impl FnOnce() -> Result<Explored, Rejected> + Send + 'static,
) -> Result<Explored, Rejected> {
    capture_panics();
    let (pulse, (sender, receiver)) = (Arc::new(Pulse::default()), mpsc::channel());
    let shared_pulse = pulse.clone();
    let body = move || {
        PULSE.with(|pulse| _ = pulse.set(shared_pulse));
        let verdict = panic::catch_unwind(panic::AssertUnwindSafe(explore));
        _ = sender.send(verdict.map_err(|panic| panic_message(&*panic).to_owned()));
    };
    thread::Builder::new().name("model".to_owned()).spawn(body).map_err(Rejected::setup)?;
    let (mut steps_seen, mut silent_seconds) = (0, 0);
    let (reason, message) = loop {
        match receiver.recv_timeout(Duration::from_secs(1)) {
            Ok(Ok(verdict)) => return verdict,
            Ok(Err(panic)) => break (Reason::Panic, format!("the checker panicked: {panic}")),
            Err(RecvTimeoutError::Disconnected) => {
                break (Reason::Panic, "the checker died".into());
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
        let steps = pulse.steps.load(Ordering::Relaxed);
        silent_seconds = if steps == steps_seen { silent_seconds + 1 } else { 0 };
        steps_seen = steps;
        if silent_seconds == SILENT_SECONDS_MAX {
            let message =
                format!("a thread has looped or blocked for {silent_seconds} s on its own");
            break (Reason::Hang, message);
        }
    };
    Err(Rejected { reason, message, executions: pulse.executions.load(Ordering::Relaxed) })
}
