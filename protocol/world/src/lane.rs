//! One thread of a warp, as client code sees it.

use std::fmt;
use std::ops::Range;

/// A set of a warp's lanes: bit *i* is lane *i*.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct LaneMask(pub u64);

impl LaneMask {
    /// No lane.
    pub const EMPTY: Self = Self(0);

    /// Lanes 0 to `count - 1`; all 64 if `count` is larger.
    pub const fn first(count: u32) -> Self {
        Self(if count >= 64 { u64::MAX } else { (1 << count) - 1 })
    }

    /// One lane; none if `lane` is 64 or more.
    pub const fn only(lane: u32) -> Self {
        Self(if lane >= 64 { 0 } else { 1 << lane })
    }

    /// Whether `lane` is in the set.
    pub const fn contains(self, lane: u32) -> bool {
        self.0 & Self::only(lane).0 != 0
    }

    /// Whether the set has no lane.
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// How many lanes the set has.
    pub const fn count(self) -> u32 {
        self.0.count_ones()
    }

    /// The lowest lane, which acts for its group. It is 64 for the empty set.
    pub const fn leader(self) -> u32 {
        self.0.trailing_zeros()
    }

    /// How many of the set's lanes are below `lane`.
    pub const fn rank(self, lane: u32) -> u32 {
        (self.0 & Self::first(lane).0).count_ones()
    }

    /// The lanes, in ascending order.
    pub fn lanes(mut self) -> impl Iterator<Item = u32> + Clone {
        std::iter::from_fn(move || {
            let lane = (!self.is_empty()).then(|| self.leader())?;
            self.0 &= self.0 - 1;
            Some(lane)
        })
    }

    /// The runs of adjacent lanes, in ascending order.
    pub fn runs(mut self) -> impl Iterator<Item = Range<u32>> {
        std::iter::from_fn(move || {
            let start = (!self.is_empty()).then(|| self.leader())?;
            let end = start + (self.0 >> start).trailing_ones();
            self.0 &= !Self::first(end).0;
            Some(start..end)
        })
    }
}

impl FromIterator<u32> for LaneMask {
    fn from_iter<I: IntoIterator<Item = u32>>(lanes: I) -> Self {
        Self(lanes.into_iter().fold(0, |mask, lane| mask | Self::only(lane).0))
    }
}

/// Prints as `lane 3` or `lanes 0-7,9`.
impl fmt::Display for LaneMask {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["no lanes", "lane", "lanes"][self.count().min(2) as usize])?;
        for (index, run) in self.runs().enumerate() {
            write!(f, "{}{}", if index == 0 { ' ' } else { ',' }, run.start)?;
            if run.len() > 1 {
                write!(f, "-{}", run.end - 1)?;
            }
        }
        Ok(())
    }
}

/// An operation that every lane of a mask must reach before any of them goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Collective {
    /// A barrier. It is the only one of these that orders memory.
    Sync,
    /// Yields the mask of the lanes that voted true.
    Ballot(bool),
    /// Yields the value that lane `from` offered.
    Shuffle {
        /// What this lane offers.
        value: u64,
        /// The lane to take from.
        from: u32,
    },
    /// Yields the mask of the lanes that took part. Whoever runs the lanes hands their values round.
    Exchange {
        /// Only exchanges of one kind meet.
        kind: u32,
        /// What this lane offers.
        value: u64,
    },
}

/// One lane of a warp. Lanes make progress independently and meet only in collectives.
///
/// A lane is a future, not a thread, so that a simulator can hold a whole GPU's worth. Client code
/// follows each shared access with [`step`](Self::step) or [`after`](Self::after), which are where
/// another lane may run.
pub trait Lane {
    /// This lane's number within its warp.
    fn index(&self) -> u32;

    /// The warp's number within the launch.
    fn warp(&self) -> u32;

    /// Lets others run.
    fn step(&self) -> impl Future<Output = ()>;

    /// Lets others run, then yields `result`, which is that of the load or update just made.
    fn after<T>(&self, result: T) -> impl Future<Output = T> {
        async {
            self.step().await;
            result
        }
    }

    /// Ends one turn of a loop that cannot end until a flag that it loaded changes.
    fn pause(&self) -> impl Future<Output = ()>;

    /// Groups this lane with some of the lanes that happen to be here with the same `key`, as
    /// `__activemask` and `__match_any_sync` do. All lanes of the group get the same mask.
    fn converged(&self, key: u128) -> impl Future<Output = LaneMask>;

    /// Takes part in a collective with the lanes of `mask`, which must include this one.
    #[track_caller]
    fn collective(&self, mask: LaneMask, operation: Collective) -> impl Future<Output = u64>;

    /// A barrier for the lanes of `mask`.
    #[track_caller]
    fn sync(&self, mask: LaneMask) -> impl Future<Output = ()> {
        let done = self.collective(mask, Collective::Sync);
        async { _ = done.await }
    }

    /// The lanes of `mask` that voted true.
    #[track_caller]
    fn ballot(&self, mask: LaneMask, vote: bool) -> impl Future<Output = LaneMask> {
        let votes = self.collective(mask, Collective::Ballot(vote));
        async { LaneMask(votes.await) }
    }

    /// Lane `from`'s `value`.
    #[track_caller]
    fn shuffle(&self, mask: LaneMask, value: u64, from: u32) -> impl Future<Output = u64> {
        self.collective(mask, Collective::Shuffle { value, from })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_print_as_runs() {
        assert_eq!(LaneMask::only(63).to_string(), "lane 63");
        assert_eq!(LaneMask::first(64).to_string(), "lanes 0-63");
        assert_eq!(LaneMask(0b1011_0111).to_string(), "lanes 0-2,4-5,7");
        assert_eq!(LaneMask::EMPTY.to_string(), "no lanes");
    }

    #[test]
    fn rank_counts_the_lanes_below() {
        let mask: LaneMask = [3, 40, 63].into_iter().collect();
        assert_eq!(mask.lanes().map(|lane| mask.rank(lane)).collect::<Vec<_>>(), [0, 1, 2]);
        assert_eq!(mask.leader(), 3);
    }
}
