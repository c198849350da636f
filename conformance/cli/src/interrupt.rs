//! Ctrl-C, and the other signals that ask a process to end.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use std::{fs, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;

use crate::terminal::print_error;

pub(crate) const LOOK_INTERVAL: Duration = Duration::from_millis(50);
/// A second signal would be no sign of impatience: `timeout` and Slurm send two at once.
const GRACE: Duration = Duration::from_secs(5);
/// For work that has no report to write.
pub(crate) const SHORT_GRACE: Duration = Duration::from_millis(200);

/// All three are relaxed, since they publish nothing.
#[derive(Default)]
struct Signals {
    number: Arc<AtomicUsize>,
    is_raised: Arc<AtomicBool>,
    /// A handler cannot be taken away again, so outside [`catching`] it ends the process itself.
    is_fatal: Arc<AtomicBool>,
}

static SIGNALS: LazyLock<Signals> = LazyLock::new(|| {
    let (signals, ignored) = (Signals::default(), ignored_signals().unwrap_or(0));
    for number in [SIGHUP, SIGINT, SIGTERM].into_iter().filter(|it| ignored >> (it - 1) & 1 == 0) {
        // One that cannot be caught ends the process at once, as it did.
        _ = flag::register_conditional_default(number, signals.is_fatal.clone())
            .and_then(|_| flag::register_usize(number, signals.number.clone(), number as usize))
            .and_then(|_| flag::register(number, signals.is_raised.clone()));
    }
    signals
});

/// A bit for each, from signal 1 up. What `nohup` has turned off must stay off.
fn ignored_signals() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    u64::from_str_radix(mask.trim(), 16).ok()
}

/// For the libraries, which end their runs when it is set.
pub(crate) fn flag() -> Arc<AtomicBool> {
    SIGNALS.is_raised.clone()
}

pub(crate) fn is_raised() -> bool {
    SIGNALS.is_raised.load(Ordering::Relaxed)
}

/// Ends the process as the signal would have, so that a shell's loop ends too.
fn pass_on() {
    if let number @ 1.. = SIGNALS.number.load(Ordering::Relaxed) {
        _ = signal_hook::low_level::emulate_default_handler(number as i32);
    }
}

/// A user's handler may be in a loop that nothing can end.
fn end_if_stuck(is_over: &Receiver<()>, grace: Duration) {
    let times_out = |patience| is_over.recv_timeout(patience) == Err(RecvTimeoutError::Timeout);
    while !is_raised() && times_out(LOOK_INTERVAL) {}
    if times_out(grace) {
        warpcall_suite::remove_temporary_folders();
        print_error(&format!(
            "interrupted, and still running after {grace:?}, so there is no report."
        ));
        pass_on();
    }
}

/// Does `work`, for which a signal only sets the [`flag`]. If one came, the process then ends.
pub(crate) fn catching<T>(work: impl FnOnce() -> T) -> T {
    catching_with_grace(GRACE, work)
}

pub(crate) fn catching_with_grace<T>(grace: Duration, work: impl FnOnce() -> T) -> T {
    SIGNALS.is_fatal.store(false, Ordering::Relaxed);
    let (working, is_over) = mpsc::channel();
    _ = thread::Builder::new().spawn(move || end_if_stuck(&is_over, grace));
    let result = work();
    drop(working);
    SIGNALS.is_fatal.store(true, Ordering::Relaxed);
    pass_on();
    result
}
