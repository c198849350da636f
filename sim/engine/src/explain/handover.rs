//! Finding the signal and the look that came nearest to ordering two accesses.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::{Act, Entry, Journal, Place};
use crate::agent::{AgentId, Roster};
use crate::model::{Access, Clock, Kind, View, covers};

/// A hand-over that lacks more than this was not meant as one.
const GAPS_MAX: usize = 2;

/// How a signal stands to the earlier access, or a look to the later one. The best comes last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Link {
    /// Another thread of the block made it, and nothing orders the two.
    Sibling,
    /// The signal is the same agent's, and came first.
    Early,
    Ordered,
}

/// A fence, or an access's own ordering.
#[derive(Clone, Copy)]
pub(super) struct Guard {
    pub(super) by: Access,
    pub(super) is_fence: bool,
}

/// The signal or the look.
#[derive(Clone, Copy)]
pub(super) struct Half {
    pub(super) access: Access,
    pub(super) link: Link,
    /// Its widest release or acquire.
    pub(super) guard: Option<Guard>,
    /// Whether the access itself does.
    pub(super) releases: bool,
}

pub(super) struct Handover {
    pub(super) place: Place,
    pub(super) signal: Half,
    pub(super) look: Half,
}

fn wider(one: Option<Guard>, other: Option<Guard>) -> Option<Guard> {
    one.into_iter().chain(other).max_by_key(|guard| guard.by.scope)
}

impl Half {
    fn merit(&self) -> impl Ord + use<> {
        (self.link, self.guard.map(|guard| guard.by.scope))
    }

    /// Whether it has a release or an acquire whose scope takes in the `other` half's agent.
    pub(super) fn reaches(&self, other: &Self, roster: &Roster) -> bool {
        let (own, other) = (roster.home(self.access.agent), roster.home(other.access.agent));
        self.guard.is_some_and(|guard| covers(guard.by.scope, own, other))
    }
}

impl Handover {
    /// How many things are absent, and then how many are too narrow.
    fn gaps(&self, roster: &Roster) -> (usize, usize) {
        let halves = [(&self.signal, &self.look), (&self.look, &self.signal)];
        let absent = |half: &Half| {
            usize::from(half.link != Link::Ordered) + usize::from(half.guard.is_none())
        };
        let narrow =
            halves.iter().filter(|(it, other)| it.guard.is_some() && !it.reaches(other, roster));
        (halves.iter().map(|(half, _)| absent(half)).sum(), narrow.count())
    }
}

/// Two accesses that race. The later one is being made, with `view`.
pub(super) struct Search<'a> {
    pub(super) journal: &'a Journal,
    pub(super) roster: &'a Roster,
    pub(super) earlier: &'a Access,
    pub(super) view: &'a View,
}

impl Search<'_> {
    /// Whether the earlier access happens before `access`, whose agent knew this much.
    fn follows_earlier(&self, access: &Access, known: &Clock) -> bool {
        let Access { agent, epoch, beat, .. } = *self.earlier;
        if access.agent != agent {
            return known.knows((agent, epoch));
        }
        access.epoch > epoch || access.epoch == epoch && access.beat.wrapping_sub(beat) as i16 >= 0
    }

    /// Whether `access` happens before the later one.
    fn precedes_later(&self, access: &Access) -> bool {
        self.view.knows(access.agent, access.epoch)
    }

    /// For each entry that is a look, what it could do for the later access.
    fn looks(&self) -> Vec<Option<Half>> {
        // Each agent's widest acquire fence from here on: of all, and of those that are in time.
        let mut fences = BTreeMap::<AgentId, [Option<Guard>; 2]>::new();
        let half_of = |Entry { access, order, act }: &Entry| {
            let is_in_time = self.precedes_later(access);
            if !is_in_time && !self.roster.are_in_one_block(access.agent, self.view.id) {
                return None;
            }
            let is_fence = matches!(act, Act::Fence { .. });
            let own = order.acquires().then_some(Guard { by: *access, is_fence });
            let [all, in_time] = fences.entry(access.agent).or_default();
            match act {
                Act::Fence { .. } => {
                    (*all, *in_time) =
                        (wider(*all, own), wider(*in_time, own.filter(|_| is_in_time)));
                    None
                }
                Act::Look { .. } => {
                    let (link, fence) =
                        if is_in_time { (Link::Ordered, *in_time) } else { (Link::Sibling, *all) };
                    Some(Half {
                        access: *access,
                        link,
                        guard: wider(own, fence),
                        releases: order.releases(),
                    })
                }
                Act::Signal { .. } => None,
            }
        };
        let mut looks: Vec<_> = self.journal.0.iter().rev().map(half_of).collect();
        looks.reverse();
        looks
    }

    /// `fences` are its agent's widest release fences: of all, and of those after the earlier access.
    fn signal(&self, entry: &Entry, known: &Clock, fences: [Option<Guard>; 2]) -> Option<Half> {
        let Entry { access, order, .. } = *entry;
        let link = if self.follows_earlier(&access, known) {
            Link::Ordered
        } else if access.agent == self.earlier.agent {
            Link::Early
        } else {
            self.roster
                .are_in_one_block(access.agent, self.earlier.agent)
                .then_some(Link::Sibling)?
        };
        let own = order.releases().then_some(Guard { by: access, is_fence: false });
        let guard = wider(own, fences[usize::from(link == Link::Ordered)]);
        Some(Half { access, link, guard, releases: order.releases() })
    }

    /// Every look that read a signal which has to do with the earlier access, oldest first.
    fn handovers(&self) -> Vec<Handover> {
        let mut fences = BTreeMap::<AgentId, [Option<Guard>; 2]>::new();
        // Each word's values, with the best signal that each carries on.
        let mut words = BTreeMap::<Place, Vec<(u64, Option<Half>)>>::new();
        let mut found = Vec::new();
        for (entry, look) in self.journal.0.iter().zip(self.looks()) {
            let Entry { access, order, act } = entry;
            match act {
                Act::Fence { known } if order.releases() => {
                    let own = Some(Guard { by: *access, is_fence: true });
                    let [all, later] = fences.entry(access.agent).or_default();
                    let is_later = self.follows_earlier(access, known);
                    (*all, *later) = (wider(*all, own), wider(*later, own.filter(|_| is_later)));
                }
                Act::Fence { .. } => {}
                Act::Signal { place, value, lateness, known } => {
                    let fences = fences.get(&access.agent).copied().unwrap_or_default();
                    let stores = words.entry(*place).or_default();
                    let carried = stores.last().filter(|_| access.kind == Kind::Update);
                    let carried = carried.and_then(|&(_, signal)| signal);
                    let signals = self.signal(entry, known, fences).into_iter().chain(carried);
                    let index = stores.len().saturating_sub(*lateness);
                    stores.insert(index, (*value, signals.max_by_key(Half::merit)));
                }
                Act::Look { place, value, staleness } => {
                    let read = words.get(place).and_then(|it| it.iter().nth_back(*staleness));
                    let signal =
                        read.and_then(|(stored, signal)| signal.filter(|_| stored == value));
                    let halves = signal.zip(look);
                    found.extend(halves.map(|(signal, look)| Handover {
                        place: *place,
                        signal,
                        look,
                    }));
                }
            }
        }
        found
    }

    /// The later agent's latest signal that the earlier one, or its block, has seen.
    pub(super) fn signal_seen_first(&self) -> Option<(Access, Place)> {
        let mut seen = BTreeSet::new();
        self.journal.0.iter().rev().find_map(|Entry { access, act, .. }| {
            let is_readers = access.agent == self.earlier.agent
                || self.roster.are_in_one_block(access.agent, self.earlier.agent);
            match *act {
                Act::Look { place, value, .. } if is_readers => _ = seen.insert((place, value)),
                Act::Signal { place, value, .. } if access.agent == self.view.id => {
                    return seen.contains(&(place, value)).then_some((*access, place));
                }
                _ => {}
            }
            None
        })
    }

    /// The latest load by another thread of `reader`'s block, if `reader` has made none itself.
    pub(super) fn poll_on_behalf_of(&self, reader: &Access) -> Option<(Access, Place)> {
        let polls = self.journal.0.iter().rev().filter_map(|entry| match entry.act {
            Act::Look { place, .. } if entry.access.kind == Kind::Load => {
                Some((entry.access, place))
            }
            _ => None,
        });
        let mut polls =
            polls.filter(|(poll, _)| self.roster.are_in_one_block(poll.agent, reader.agent));
        polls.clone().all(|(poll, _)| poll.agent != reader.agent).then(|| polls.next())?
    }

    /// Of those that are `plausible`, the one that lacks least, and then the latest.
    pub(super) fn nearest(&self, plausible: impl Fn(&Handover) -> bool) -> Option<Handover> {
        let is_candidate = |it: &Handover| {
            let gaps = it.gaps(self.roster);
            let is_between_two = it.signal.access.agent != it.look.access.agent;
            is_between_two && gaps != (0, 0) && gaps.0 <= GAPS_MAX && plausible(it)
        };
        let candidates = self.handovers().into_iter().filter(is_candidate);
        candidates.max_by_key(|it| Reverse(it.gaps(self.roster)))
    }
}
