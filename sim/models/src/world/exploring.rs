//! Where loom tries other orders, and where it takes just one. Races are looked for everywhere.

use super::execution::{self, with};
use crate::Depth;

/// Turns loom's branching off or on again, for all threads.
pub(crate) fn set_exploring(explores: bool) {
    if execution::is_live() {
        with(|execution| execution.is_exploring = explores);
        if explores { loom::explore() } else { loom::stop_exploring() }
    }
}

/// Turns it off for the rest of the execution.
pub(crate) fn explore_no_further() {
    if with(|execution| std::mem::take(&mut execution.is_exploring)) {
        loom::skip_branch();
    }
}

/// Makes loom count `operations` as part of the one before: it does not switch in between.
pub(super) fn unexplored<T>(operations: impl FnOnce() -> T) -> T {
    if !with(|execution| execution.is_exploring) {
        return operations();
    }
    loom::stop_exploring();
    let result = operations();
    loom::explore();
    result
}

/// Counts a poll that found nothing to do.
///
/// Past the bound, loom finishes the execution without branching. It still learns from it to try
/// the awaited store before this poll, so every order of the steps that do something is explored.
pub(super) fn count_empty_poll() {
    if !execution::step() {
        execution::unwind();
    }
    spend(|depth| &mut depth.empty_polls);
}

/// Counts a load that did not get the newest value.
pub(super) fn count_stale_load() {
    spend(|depth| &mut depth.stale_loads);
}

fn spend(bound: fn(&mut Depth) -> &mut Option<u8>) {
    with(|execution| match bound(&mut execution.depth) {
        Some(0) if execution.is_exploring => {
            (execution.is_past_bound, execution.is_exploring) = (true, false);
            loom::skip_branch();
        }
        Some(left) if execution.is_exploring => *left -= 1,
        _ => {}
    });
}
