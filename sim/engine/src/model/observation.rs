//! Observation: a store comes before whatever follows a load of it, with no release or acquire.
//!
//! That is the second half of PTX's causality order, and it goes for the store alone, not for what
//! its agent did earlier. A load also observes the stores that led to its own through updates. Here
//! a store that knew of the one before is such a link too, since coherence then fixes their order.

use super::View;
use super::flag::{Flag, HISTORY_MAX};

/// Where a store stands in a chain of stores, each of which has read or knew of the one before.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    chain: u32,
    link: u32,
}

impl Rank {
    /// That of a load, which nobody can observe.
    pub(super) const NONE: Self = Self { chain: u32::MAX, link: u32::MAX };

    pub(super) fn next(self) -> Self {
        Self { link: self.link.saturating_add(1), ..self }
    }
}

/// How many chains a word has begun since its first.
#[derive(Default)]
pub(super) struct Chains(u32);

impl Chains {
    pub(super) fn begin(&mut self) -> Rank {
        self.0 = self.0.wrapping_add(1);
        Rank { chain: self.0, link: 0 }
    }

    pub(super) fn is_one(&self) -> bool {
        self.0 == 0
    }
}

/// The stores of a word's history that an agent knows, or knows a load of.
pub(super) struct Observed([Option<Rank>; HISTORY_MAX]);

impl Observed {
    pub(super) fn by(view: &View, flag: &Flag) -> Self {
        let known = |index| flag.history.get(index).filter(|it| it.hides_older_from(view));
        Self(std::array::from_fn(|index| known(index).map(|store| store.rank)))
    }

    pub(super) fn covers(&self, store: Rank) -> bool {
        self.0.iter().flatten().any(|known| known.chain == store.chain && *known >= store)
    }
}
