//! Cutting transfers short, and making them fail.

use std::io;

use warpcall_cufile_kit::Plan;
use warpcall_storage::{BLOCK_BYTES, Direction, Manner, Pacer, Transfer};

use crate::dice::Dice;
use crate::journal;
use crate::schedule::{self, Claim, Holder};
use crate::streams::this_thread;

const SECTOR_BYTES: usize = 512;
/// Seeds take these in turn. Some mistakes show only when nothing else goes wrong first.
const SHORT_PERCENTS: [usize; 4] = [75, 0, 100, 25];
const ERROR_PERCENTS: [usize; 3] = [25, 5, 1];

pub(super) struct Mischief(pub(super) &'static Plan);

/// Makes a blocking call, and then ends the claims of its transfers.
pub(super) fn blocking(call: impl FnOnce() -> isize) -> isize {
    let (result, caller) = (call(), Holder::Call { thread: this_thread() });
    let errno = io::Error::last_os_error().raw_os_error().unwrap_or(0);
    let mut state = schedule::state();
    for (_, ticket) in state.claims.holders().into_iter().filter(|&(holder, _)| holder == caller) {
        state.claims.release(ticket);
    }
    drop(state);
    // SAFETY: this is the calling thread's own `errno`, which the lock may have changed.
    unsafe { *libc::__errno_location() = errno };
    result
}

/// How many bytes come before one of the file's `unit` boundaries that lie inside `transfer`.
fn cut(transfer: &Transfer, unit: usize, dice: &mut Dice) -> Option<usize> {
    let first = unit - (transfer.file_offset % unit as u64) as usize;
    let others = transfer.size.checked_sub(first + 1)? / unit;
    Some(first + unit * dice.between(0, others))
}

impl Pacer for Mischief {
    fn allowance(&self, transfer: &Transfer) -> io::Result<usize> {
        journal::note_transfer();
        let (holder, unit) = match transfer.manner {
            Manner::Blocking => (Holder::Call { thread: this_thread() }, SECTOR_BYTES),
            Manner::Batch => (Holder::Entry { number: 0 }, BLOCK_BYTES),
            _ => (Holder::Stream, BLOCK_BYTES),
        };
        let (claim, mut ticket) =
            (Claim::of_transfer(holder, transfer), schedule::current_ticket());
        if transfer.manner == Manner::Blocking {
            // The others were claimed when they were queued, and run with the state locked.
            let mut state = schedule::state();
            ticket = state.ticket();
            state.claims.add_unordered(ticket, claim.clone());
            drop(schedule::check_races(state, &[ticket]));
        }
        let (plan, at, mut dice) = (self.0, transfer.file_offset, Dice::of(ticket));
        let in_turn = |percents: &[usize]| percents[plan.seed as usize % percents.len()];
        if dice.chance(in_turn(&ERROR_PERCENTS)) && plan.injects_errors && transfer.size > 0 {
            let is_full = transfer.direction == Direction::Write && dice.chance(50);
            let (errno, name) = if is_full { (libc::ENOSPC, "ENOSPC") } else { (libc::EIO, "EIO") };
            journal::deed(format_args!("failed {claim} at file offset {at} with {name}"));
            return Err(io::Error::from_raw_os_error(errno));
        }
        let shortens = plan.shortens && dice.chance(in_turn(&SHORT_PERCENTS));
        let short = cut(transfer, unit, &mut dice).filter(|_| shortens);
        short.inspect(|size| {
            journal::deed(format_args!("cut {claim} at file offset {at} to {size}"))
        });
        Ok(short.unwrap_or(transfer.size))
    }
}
