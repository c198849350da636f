//! When work is done.
//!
//! Under a plan, stream work is done only inside a call that waits for it. So a seed replays, and
//! work that is still queued is exactly the work that the program has not waited for.

mod claims;
mod poison;
mod queue;
mod races;
mod rescue;

use std::cell::Cell;
use std::sync::{Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

pub(crate) use self::claims::{Claim, Claims, Holder, Use};
pub(crate) use self::queue::{Job, Lane, Order, Queue, Work};
pub(crate) use self::races::{check_free_in_order, check_races};
use crate::dice::Dice;
use crate::journal::{self, plan};
use crate::lock;

/// As on a GPU, work does not pile up without limit.
const QUEUED_MAX: usize = 1024;
/// How long a call that must not block waits for a function that it has started, which may be
/// waiting for the caller. It halves whenever it runs out, so that many such functions stay quick.
const FIRST_PATIENCE: Duration = Duration::from_millis(200);
const LEAST_PATIENCE: Duration = Duration::from_millis(2);
const NOT_READY_PERCENT: usize = 50;

/// Numbers work and choices in the order in which the program asks for them.
pub(crate) type Ticket = u64;

/// Queued work is done with this locked, so that nothing poisons its bytes meanwhile. Functions of
/// the program's and blocking transfers are not.
pub(crate) struct State {
    pub(crate) queue: Queue,
    pub(crate) claims: Claims,
    tickets_used: Ticket,
    last_active: Instant,
    patience: Duration,
    /// What the waits that were made to expire have cost.
    pub(crate) slept: Duration,
}

type Guard = MutexGuard<'static, State>;

static STATE: LazyLock<Mutex<State>> = LazyLock::new(|| {
    let (queue, claims) = Default::default();
    Mutex::new(State {
        queue,
        claims,
        tickets_used: 0,
        last_active: Instant::now(),
        patience: FIRST_PATIENCE,
        slept: Duration::ZERO,
    })
});
static FUNCTION_RETURNED: Condvar = Condvar::new();

thread_local! {
    static REDEEMING: Cell<Ticket> = const { Cell::new(0) };
}

pub(crate) fn state() -> Guard {
    lock(&STATE)
}

/// The ticket whose work this thread is doing.
pub(crate) fn current_ticket() -> Ticket {
    REDEEMING.get()
}

impl State {
    pub(crate) fn ticket(&mut self) -> Ticket {
        self.last_active = Instant::now();
        self.tickets_used += 1;
        self.tickets_used
    }

    pub(crate) fn dice(&mut self) -> Dice {
        Dice::of(self.ticket())
    }

    pub(crate) fn redeem(&mut self, ticket: Ticket, work: impl FnOnce()) {
        REDEEMING.set(ticket);
        self.claims.redeem(ticket, work);
        self.last_active = Instant::now();
    }

    /// Does a piece of stream work, or starts it if it is a function. Returns whether it could.
    fn perform(&mut self, ticket: Ticket) -> bool {
        match self.queue.begin(ticket) {
            None => return false,
            Some(Work::Unseen(job) | Work::Seen(job)) => self.redeem(ticket, job),
            Some(Work::Free(free)) => free(self),
            Some(Work::After(_)) => {}
            Some(Work::Function(function)) => {
                if let Err(error) = thread::Builder::new().spawn(move || call(ticket, function)) {
                    journal::refuse(format_args!("no thread for a host function: {error}"));
                    self.queue.finish(ticket);
                }
            }
        }
        true
    }
}

fn call(ticket: Ticket, function: Job) {
    function();
    let mut state = state();
    state.finish_function(ticket);
    if plan().is_none() {
        state.queue.tickets(|_| true).into_iter().for_each(|next| _ = state.perform(next));
    }
    FUNCTION_RETURNED.notify_all();
}

/// Does `targets` and what they need. With a `patience`, it waits only that long for a function that
/// it starts, and passes over whatever is held up.
fn drive(
    mut state: Guard,
    targets: Vec<Ticket>,
    dice: &mut Dice,
    patience: Option<Duration>,
) -> Guard {
    for ticket in state.queue.route(targets, dice) {
        let is_running = |state: &mut State| state.queue.contains(ticket);
        state = match (state.perform(ticket), patience) {
            (_, None) => FUNCTION_RETURNED
                .wait_while(state, is_running)
                .unwrap_or_else(PoisonError::into_inner),
            (true, Some(patience)) => {
                let waited = FUNCTION_RETURNED.wait_timeout_while(state, patience, is_running);
                waited.unwrap_or_else(PoisonError::into_inner).0
            }
            (false, Some(_)) => state,
        };
    }
    state
}

/// Does as much of `targets` as it can without blocking on the program.
fn drive_briefly(state: Guard, targets: Vec<Ticket>, dice: &mut Dice) -> Guard {
    let (patience, started) = (state.patience, Instant::now());
    let mut state = drive(state, targets.clone(), dice, Some(patience));
    if started.elapsed() >= patience && targets.iter().any(|&it| state.queue.contains(it)) {
        state.patience = LEAST_PATIENCE.max(patience / 2);
    }
    state
}

pub(crate) fn enqueue(lane: Lane, work: Work, claims: Vec<Claim>) -> Ticket {
    let mut state = state();
    let ticket = state.ticket();
    if plan().is_some() && matches!(work, Work::Seen(_) | Work::Function(_)) {
        rescue::start();
    }
    state.queue.push(ticket, lane, work);
    if plan().is_none() {
        state.perform(ticket);
        return ticket;
    }
    if !claims.is_empty() {
        state.claims.add(ticket, claims);
        state = check_races(state, &[ticket]);
    }
    if let Some(oldest) = state.queue.overflow(QUEUED_MAX) {
        state.perform(oldest);
    }
    ticket
}

pub(crate) fn wait_for(targets: impl FnOnce(&Queue) -> Vec<Ticket>) {
    let mut state = state();
    let (targets, mut dice) = (targets(&state.queue), state.dice());
    drop(drive(state, targets, &mut dice, None));
}

/// Whether `targets` have finished. Asking makes them, sooner or later.
pub(crate) fn poll(targets: impl FnOnce(&Queue) -> Vec<Ticket>) -> bool {
    let mut state = state();
    let (targets, mut dice) = (targets(&state.queue), state.dice());
    if plan().is_some() && !dice.chance(NOT_READY_PERCENT) {
        state = drive_briefly(state, targets.clone(), &mut dice);
    }
    !targets.iter().any(|&ticket| state.queue.contains(ticket))
}
