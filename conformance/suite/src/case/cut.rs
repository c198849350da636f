//! Running part of a case, to shrink a failure.
//!
//! A case's results hold under every schedule, so they also hold if some lanes stop early: to the
//! others, those are merely slow. Any other cut changes the results, and leaves only the rules that
//! hold whatever the requests are.

use serde::{Deserialize, Serialize};
use warpcall_world::LaneMask;

/// How much of what a case states still holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Holds {
    /// No request has an expected result.
    Rules,
    /// Each request's result, but not the files, outputs, events and transcript.
    Results,
    Everything,
}

/// What is kept of one warp.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct WarpCut {
    /// The warp's number in the whole case.
    pub(crate) warp: usize,
    /// Lanes from this one up are left out.
    pub(crate) lanes: u32,
    /// Its requests and barriers, by their number in the whole warp.
    pub(crate) actions: Vec<usize>,
}

/// Whether the lanes of an action depend on each other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Acting {
    Alone,
    Together,
}

/// Applies a cut to a warp while it is being described.
pub(crate) struct Sieve {
    cut: Option<WarpCut>,
    /// How many actions the description has had so far.
    pub(crate) offered: usize,
    /// The lanes that have missed one.
    stopped: LaneMask,
    pub(super) holds: Holds,
}

impl Sieve {
    pub(super) fn new(cut: Option<WarpCut>) -> Self {
        Self { cut, offered: 0, stopped: LaneMask::EMPTY, holds: Holds::Everything }
    }

    /// Those of `lanes` that take part in the next action, unless it is cut out.
    pub(super) fn admit(&mut self, lanes: LaneMask, acting: Acting) -> Option<LaneMask> {
        self.offered += 1;
        let Some(cut) = &self.cut else { return Some(lanes) };
        let width = if cut.actions.contains(&(self.offered - 1)) { cut.lanes } else { 0 };
        let kept = LaneMask(lanes.0 & LaneMask::first(width).0);
        let splits_group = acting == Acting::Together && !kept.is_empty() && kept != lanes;
        if splits_group || kept.0 & self.stopped.0 != 0 {
            self.holds = Holds::Rules;
        } else if kept != lanes {
            self.holds = self.holds.min(Holds::Results);
        }
        self.stopped.0 |= lanes.0 & !kept.0;
        (!kept.is_empty()).then_some(kept)
    }

    pub(super) fn is_missing_actions(&self) -> bool {
        self.cut.iter().flat_map(|cut| &cut.actions).any(|&action| action >= self.offered)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holds(lanes: u32, actions: &[usize], acting: Acting) -> Holds {
        let mut sieve = Sieve::new(Some(WarpCut { warp: 0, lanes, actions: actions.to_vec() }));
        (0..3).for_each(|_| _ = sieve.admit(LaneMask::first(4), acting));
        sieve.holds
    }

    #[test]
    fn results_hold_only_while_lanes_merely_stop_early() {
        assert_eq!(holds(4, &[0, 1, 2], Acting::Together), Holds::Everything);
        assert_eq!(holds(4, &[0, 1], Acting::Together), Holds::Results);
        assert_eq!(holds(1, &[0, 1, 2], Acting::Alone), Holds::Results);
        assert_eq!(holds(1, &[0, 1, 2], Acting::Together), Holds::Rules);
        assert_eq!(holds(4, &[0, 2], Acting::Alone), Holds::Rules);
    }
}
