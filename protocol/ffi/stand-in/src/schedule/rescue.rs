//! Progress for a program that waits for stream work without saying so: by spinning on a result,
//! or for a signal from a host function. This alone depends on the clock.

use std::sync::Once;
use std::thread;
use std::time::Duration;

use super::{drive, state};
use crate::dice::Dice;
use crate::journal;

/// How long the program must make no call. It halves each time, so that many spins stay quick.
const FIRST_PATIENCE: Duration = Duration::from_millis(400);
const LEAST_PATIENCE: Duration = Duration::from_millis(2);
/// Work is also done at this many times that age, as one thread may spin while another calls.
const AGE_FACTOR: u32 = 8;

pub(super) fn start() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        if let Err(error) = thread::Builder::new().name("warpcall rescue".into()).spawn(watch) {
            journal::refuse(format_args!("no thread for stream work: {error}"));
        }
    });
}

fn watch() {
    let mut patience = FIRST_PATIENCE;
    loop {
        thread::sleep(patience / 2);
        let state = state();
        let is_idle = state.last_active.elapsed() >= patience;
        let overdue = state.queue.tickets(|pending| {
            pending.may_be_watched()
                && (is_idle || pending.since.elapsed() >= AGE_FACTOR * patience)
        });
        let Some(&first) = overdue.first() else { continue };
        let state = drive(state, overdue.clone(), &mut Dice::of(first), Some(LEAST_PATIENCE));
        if overdue.iter().any(|&ticket| !state.queue.contains(ticket)) {
            if patience == FIRST_PATIENCE {
                journal::deed("began to do stream work unasked, as no call was waiting for it");
            }
            patience = LEAST_PATIENCE.max(patience / 2);
        }
    }
}
