//! Saying what a race lacks, and why a signal never came.
//!
//! Clocks tell that two accesses are unordered, and not how they were meant to be ordered. So the
//! latest atomic accesses and fences are kept, and searched for the hand-over that nearly worked.

mod advice;
mod handover;
mod stale;

use std::collections::VecDeque;

use warpcall_world::{Order, Scope};

use self::advice::adjective;
use crate::Site;
use crate::accesses::Atomic;
use crate::engine::Engine;
use crate::model::{Access, Clock, Kind};

const ENTRIES_MAX: usize = 1 << 16;

/// An allocation, and an offset in it.
type Place = (usize, usize);

enum Act {
    /// A store, or the second half of an update. `known` is what its agent knew.
    Signal {
        place: Place,
        value: u64,
        /// How many earlier signals overtook it.
        lateness: usize,
        known: Clock,
    },
    /// A load, or the first half of an update. It read the signal that lay `staleness` before the newest.
    Look {
        place: Place,
        value: u64,
        staleness: usize,
    },
    Fence {
        known: Clock,
    },
}

struct Entry {
    access: Access,
    order: Order,
    act: Act,
}

/// Oldest first.
#[derive(Default)]
pub(crate) struct Journal(VecDeque<Entry>);

impl Journal {
    fn push(&mut self, entry: Entry) {
        if self.0.len() == ENTRIES_MAX {
            self.0.pop_front();
        }
        self.0.push_back(entry);
    }

    /// The signal that the newest one at `place` replaced before anybody had looked, and its value.
    fn unseen_signal(&self, wanted: Place) -> Option<(Access, u64)> {
        let mut there = self.0.iter().rev().filter_map(|entry| match entry.act {
            Act::Signal { place, value, lateness, .. } if place == wanted => {
                Some(Some((lateness, entry.access, value)))
            }
            Act::Look { place, staleness: 0, .. } if place == wanted => Some(None),
            _ => None,
        });
        let (left, replaced, value) = match (there.find_map(|it| it)?, there.next()??) {
            ((0, _, left), (0, by, value)) | ((1, by, value), (0, _, left)) => (left, by, value),
            _ => return None,
        };
        (value != left).then_some((replaced, value))
    }
}

impl Engine {
    #[inline]
    pub(crate) fn journal_look(
        &mut self,
        Atomic { region, word, order, .. }: Atomic,
        access: Access,
        value: u64,
        staleness: usize,
    ) {
        if let Some(journal) = &mut self.journal {
            let act = Act::Look { place: (region, word.at), value, staleness };
            journal.push(Entry { access, order, act });
        }
    }

    #[inline]
    pub(crate) fn journal_signal(
        &mut self,
        atomic: Atomic,
        access: Access,
        (value, lateness): (u64, usize),
    ) {
        if let Some(journal) = &mut self.journal {
            let (view, place) =
                (&mut self.agents[self.current].view, (atomic.region, atomic.word.at));
            view.beat = view.beat.wrapping_add(1);
            let act = Act::Signal { place, value, lateness, known: Clock::clone(view.clock()) };
            journal.push(Entry { access, order: atomic.order, act });
        }
    }

    pub(crate) fn journal_fence(&mut self, order: Order, scope: Scope, site: Site) {
        if let Some(journal) = &mut self.journal {
            let view = &self.agents[self.current].view;
            let act = Act::Fence { known: Clock::clone(view.clock()) };
            let access = view.access(Kind::Update, scope, site);
            journal.push(Entry { access, order, act });
            self.note_at(site, || format!("has a fence at {} scope", adjective(access.scope)));
        }
    }

    /// What the newest store to a word wiped out, in words that follow that store's.
    pub(crate) fn describe_erasure(&self, place: Place) -> Option<String> {
        let (by, value) = self.journal.as_ref()?.unseen_signal(place)?;
        let (party, site) = (self.roster.party(by.agent), self.roster.sites.line(by.site));
        Some(format!("that store erased the {value} from {party} ({site}) before anybody saw it"))
    }
}
