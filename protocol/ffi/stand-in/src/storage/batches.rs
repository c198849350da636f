//! Batches under a plan. An entry runs in the call that hands out its event, so its buffer is
//! poisoned, or still unread, for as long as the contract allows.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use warpcall_cufile_abi::types::*;
use warpcall_cufile_abi::{Code, CuFile};
use warpcall_storage::BatchId;

use super::{Planned, peek};
use crate::dice::Dice;
use crate::journal;
use crate::schedule::{self, Claim, Holder, State, Ticket};

/// No sound program counts on a wait this short. A longer one never expires.
const EXPIRING_TIMEOUT_MAX: Duration = Duration::from_millis(10);
/// An expired wait really sleeps, so a process gets only this much of them. It is counted from the
/// timeouts and not from the clock, so that a seed replays.
const SLEEP_BUDGET: Duration = Duration::from_millis(250);
/// About what the shortest sleep takes.
const SLEEP_COST_MIN: Duration = Duration::from_micros(100);
const EXPIRY_PERCENT: usize = 50;
const AT_ONCE: timespec = timespec { tv_sec: 0, tv_nsec: 0 };

/// The ticket of each entry that has been claimed, by its number.
fn tickets(state: &State) -> BTreeMap<u64, Ticket> {
    let entry = |(holder, ticket)| match holder {
        Holder::Entry { number } => Some((number, ticket)),
        _ => None,
    };
    state.claims.holders().into_iter().filter_map(entry).collect()
}

fn cost(sleep: Duration) -> Duration {
    if sleep.is_zero() { sleep } else { sleep.max(SLEEP_COST_MIN) }
}

impl Planned {
    /// The numbers of a batch's queued entries, oldest first.
    fn queued(&self, batch: Handle) -> Vec<u64> {
        let entries = self.storage.queued_entries().into_iter();
        entries.filter(|it| it.batch == BatchId(batch.addr() as u64)).map(|it| it.number).collect()
    }

    /// Runs any `count` of the `queued` entries, in any order.
    fn finish(&self, state: &mut State, queued: &[u64], count: usize, dice: &mut Dice) {
        let (mut positions, tickets) = (Vec::from_iter(0..queued.len()), tickets(state));
        dice.shuffle(&mut positions);
        positions.truncate(count);
        if count > 0 && queued.len() > 1 {
            let all = queued.len();
            journal::deed(format_args!(
                "of {all} entries in flight, oldest first, finished {positions:?}"
            ));
        }
        for number in positions.into_iter().map(|position| queued[position]) {
            state.redeem(tickets[&number], || _ = self.storage.run_entry(number));
        }
    }

    pub(super) fn submitting(&self, submit: impl FnOnce() -> Status) -> Status {
        let mut state = schedule::state();
        let (status, known) = (submit(), tickets(&state));
        let mut added = Vec::new();
        for entry in
            self.storage.queued_entries().iter().filter(|it| !known.contains_key(&it.number))
        {
            let claim = Claim::of_transfer(Holder::Entry { number: entry.number }, &entry.transfer);
            let ticket = state.ticket();
            state.claims.add_unordered(ticket, claim);
            added.push(ticket);
        }
        drop(schedule::check_races(state, &added));
        status
    }

    /// Makes a call that may withdraw entries. It comes too late for some of `batch`'s.
    pub(super) fn withdrawing<R>(&self, batch: Option<Handle>, withdraw: impl FnOnce() -> R) -> R {
        let mut state = schedule::state();
        let (queued, mut dice) =
            (batch.map(|it| self.queued(it)).unwrap_or_default(), state.dice());
        let count = dice.between(0, queued.len());
        self.finish(&mut state, &queued, count, &mut dice);
        let (result, mut withdrawn) = (withdraw(), tickets(&state));
        self.storage.queued_entries().iter().for_each(|entry| _ = withdrawn.remove(&entry.number));
        if !withdrawn.is_empty() {
            journal::deed(format_args!("withdrew {} entries before they began", withdrawn.len()));
        }
        withdrawn.into_values().for_each(|ticket| state.claims.release(ticket));
        result
    }

    /// # Safety
    ///
    /// As for [`CuFile::collect`].
    #[allow(unsafe_op_in_unsafe_fn)]
    pub(super) unsafe fn collect_some(
        &self,
        batch: Handle,
        at_least: c_uint,
        (count, events): (*mut c_uint, *mut IoEvent),
        timeout: *const timespec,
    ) -> Status {
        let limit = peek(timeout).and_then(duration_of);
        let Some(room) = peek(count).filter(|_| timeout.is_null() || limit.is_some()) else {
            // It refuses these.
            return self.interface.collect(batch, at_least, count, events, timeout);
        };
        let mut state = schedule::state();
        // This checks the other arguments, and takes the events that a cancel has left.
        let status = self.interface.collect(batch, at_least, count, events, &AT_ONCE);
        if status.code != Code::SUCCESS {
            return status;
        }
        let (taken, queued, mut dice) = (*count, self.queued(batch), state.dice());
        let most = queued.len().min((room - taken) as usize);
        let least = most.min(at_least.saturating_sub(taken) as usize);
        let short_limit = limit.filter(|&limit| {
            limit <= EXPIRING_TIMEOUT_MAX && state.slept + cost(limit) <= SLEEP_BUDGET
        });
        let may_be_early = most > 0 && (least == 0 || short_limit.is_some());
        let finished = if may_be_early && dice.chance(EXPIRY_PERCENT) {
            dice.between(0, least.saturating_sub(1))
        } else {
            dice.between(least.max(1).min(most), most)
        };
        self.finish(&mut state, &queued, finished, &mut dice);
        let mut more = finished as c_uint;
        if more > 0 {
            self.interface.collect(batch, 0, &raw mut more, events.add(taken as usize), &AT_ONCE);
            *count += more;
        }
        if let Some(limit) = short_limit.filter(|_| finished < least) {
            state.slept += cost(limit);
            drop(state);
            journal::deed(format_args!("let a wait of {limit:?} for {at_least} events expire"));
            thread::sleep(limit);
        }
        status
    }
}
