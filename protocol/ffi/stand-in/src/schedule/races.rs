//! Which clashes are races.
//!
//! A host function that waits for a transfer orders it before the stream work behind that function.
//! What a function waits for cannot be seen, so it is started: if it returns while the transfer is
//! still in flight, it ordered nothing.

use std::collections::BTreeSet;
use std::ops::Range;

use super::claims::Clash;
use super::{Guard, Holder, Lane, State, Ticket, drive_briefly, state};
use crate::dice::Dice;
use crate::journal;

/// Reports the first of `clashes` whose work is free to run.
fn report(clashes: &[Clash], gated: &BTreeSet<Ticket>) {
    if let Some(Clash { ordered, unordered, .. }) =
        clashes.iter().find(|clash| !gated.contains(&clash.work))
    {
        journal::finding(format_args!(
            "race: {unordered} uses the same memory as {ordered}, and neither has been waited for. \
             No stream orders them, not even the default one"
        ));
    }
}

/// Gives the host functions that `work` waits for a chance to return.
fn try_gates(state: Guard, work: Vec<Ticket>) -> Guard {
    let gates = state.queue.gates(work);
    let Some(&first) = gates.first() else { return state };
    drive_briefly(state, gates, &mut Dice::of(first))
}

/// Looks for races with the new claims of `tickets`.
pub(crate) fn check_races(state: Guard, tickets: &[Ticket]) -> Guard {
    let (mut suspects, mut gated) = (Vec::new(), None);
    for clashes in tickets.iter().map(|&it| state.claims.clashes(it)).filter(|it| !it.is_empty()) {
        report(&clashes, gated.get_or_insert_with(|| state.queue.gated()));
        suspects.extend(clashes.iter().map(|clash| clash.work));
    }
    if suspects.is_empty() { state } else { try_gates(state, suspects) }
}

/// Reports if a free of `bytes` that is put on `lane` now could overtake a batch entry.
pub(crate) fn check_free_in_order(bytes: &Range<u64>, lane: Lane) {
    let state = state();
    if state.claims.has_entry_on(bytes) {
        let ahead = state.queue.ahead_of(lane);
        let state = try_gates(state, ahead.clone());
        if state.queue.gates(ahead).is_empty() {
            state.claims.check_free(bytes, |holder| matches!(holder, Holder::Entry { .. }));
        }
    }
}

impl State {
    /// Ends a host function, and looks for races with the work that it held back.
    pub(super) fn finish_function(&mut self, ticket: Ticket) {
        let held = self.claims.has_unordered().then(|| self.queue.gated());
        self.queue.finish(ticket);
        if let Some(held) = held {
            let gated = self.queue.gated();
            held.difference(&gated).for_each(|&work| report(&self.claims.clashes(work), &gated));
        }
    }
}
