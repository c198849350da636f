//! What decides a run, and cutting that down.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Departure, Simulation};

/// What decides each switch and each choice of a run. Replay files hold its serialised form.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Schedule {
    /// A seed, which picks a strategy too.
    Seed(u64),
    /// The plain schedule, but for these. Those that do not fit the code are passed over.
    Departures(Vec<Departure>),
}

impl Schedule {
    /// Everyone runs in turn, loads see the newest store, and nothing goes wrong.
    pub const PLAIN: Self = Self::Departures(Vec::new());
    /// A longer run is not worth recording, and keeps its seed.
    pub const RECORDED_STEPS_MAX: u64 = 200_000;
    const DEPARTURES_MAX: usize = 200;

    /// The settings of a run that follows it.
    pub fn simulation(&self) -> Simulation {
        Simulation::new(self.clone())
    }

    /// Leaves out each of a failing run's `departures` that it does not need. Returns `None` if over
    /// 200 are left, when its seed says as much.
    pub fn shrunk<E>(
        mut departures: Vec<Departure>,
        mut trial: impl FnMut(Self) -> Result<Trial, E>,
    ) -> Result<Option<Self>, E> {
        'rounds: loop {
            let (before, mut next) = (departures.len(), 0);
            while let Some(range) = removals(departures.len()).into_iter().nth(next) {
                let rest = [&departures[..range.start], &departures[range.end..]].concat();
                match trial(Self::Departures(rest))? {
                    Trial::Fails(met) => departures = met,
                    Trial::Passes => next += 1,
                    Trial::GivesUp => break 'rounds,
                }
            }
            if departures.len() == before {
                break;
            }
        }
        Ok((departures.len() <= Self::DEPARTURES_MAX).then_some(Self::Departures(departures)))
    }
}

/// What came of a shorter schedule.
pub enum Trial {
    /// It fails in the same way, having met these of its departures.
    Fails(Vec<Departure>),
    /// It does not.
    Passes,
    /// It was not run, since enough effort has been spent.
    GivesUp,
}

/// Parts of a list to remove: long tails first, since a failure seldom needs what comes after it, and
/// then ever smaller pieces from anywhere.
pub fn removals(length: usize) -> Vec<Range<usize>> {
    let kept = [0].into_iter().chain((0..usize::BITS).map(|power| 1 << power));
    let tails = kept.take_while(|&kept| kept < length).map(|kept| kept..length);
    let sizes =
        std::iter::successors(Some(length / 2), |size| Some(size / 2)).take_while(|&size| size > 0);
    let pieces =
        sizes.flat_map(|size| (size..=length).rev().step_by(size).map(move |end| end - size..end));
    let mut removals: Vec<_> = tails.chain(pieces).collect();
    removals.dedup();
    removals
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removals_reach_every_single_item_and_stay_inside() {
        for length in 0..40 {
            let removals = removals(length);
            assert!(removals.iter().all(|range| !range.is_empty() && range.end <= length));
            assert!((0..length).all(|item| removals.contains(&(item..item + 1))), "{length}");
        }
    }
}
