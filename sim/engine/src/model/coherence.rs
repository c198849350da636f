//! Coherence: which of a word's stores an access may read, and where a new one may go.
//!
//! PTX orders two stores only if one happens before the other or they are morally strong. A flag's
//! history is one sequence that agrees with that order, and each store in it counts its *rivals*:
//! the stores just before it that it races with. It comes after all the others. Only a run that
//! tolerates races has rivals.

use super::flag::{Flag, Store};
use super::{Access, Kind, View};
use crate::agent::{Home, Roster};

impl Store {
    fn races_with(&self, access: &Access, view: &View, roster: &Roster) -> bool {
        self.by.is_some_and(|by| !access.is_morally_strong(view.home, &by, roster))
            && !self.hides_older_from(view)
    }

    /// An update stays next to what it read. A store with rivals would come to order them.
    ///
    /// PTX also lets a store pass a CPU's, or one that it has heard of without acquiring. That is
    /// left out: a CPU's stores stay in order, and a store waits for the load that it depends on.
    fn can_be_passed_by(&self, view: &View, roster: &Roster) -> bool {
        let is_another_lanes =
            |by: Access| by.agent != view.id && roster.home(by.agent) != Home::Host;
        view.home != Home::Host
            && self.by.is_some_and(|by| by.kind != Kind::Update && is_another_lanes(by))
            && self.rivals == 0
            && !self.is_seen(|agent, epoch| view.has_heard_of(agent, epoch))
    }
}

impl Flag {
    /// The stores that are not the oldest, from `age` before the newest backwards.
    fn back_from(&self, age: usize) -> impl Iterator<Item = &Store> {
        self.history.range(1..).rev().skip(age)
    }

    /// How many stores before the newest an access of this `kind` may still read. A weak one can
    /// also read the rivals of a store that it knows.
    pub(crate) fn staleness_max(&self, kind: Kind, view: &View) -> usize {
        if kind.is_atomic() {
            return self.back_from(0).take_while(|store| !store.hides_older_from(view)).count();
        }
        let known = self.back_from(0).enumerate().filter(|(_, store)| store.hides_older_from(view));
        known.map(|(age, store)| age + store.rivals).fold(self.history.len() - 1, usize::min)
    }

    /// The newest stores, as far as one that `view` makes now may take effect before them.
    #[inline]
    pub(crate) fn passable(&self, view: &View, roster: &Roster) -> impl Iterator<Item = &Store> {
        self.back_from(0).take_while(|store| store.can_be_passed_by(view, roster))
    }

    /// How many stores in a row `access` races with, from `age` before the newest backwards.
    pub(crate) fn rivals(
        &self,
        age: usize,
        access: &Access,
        view: &View,
        roster: &Roster,
    ) -> usize {
        self.back_from(age).take_while(|store| store.races_with(access, view, roster)).count()
    }
}
