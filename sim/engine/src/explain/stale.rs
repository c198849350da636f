//! The old values that a thread had loaded before its fault. Volatile data races with no other volatile
//! access, so they are all that shows of its missing fence.

use std::collections::BTreeSet;

use super::handover::Search;
use super::{Act, Journal, Place};
use crate::agent::AgentId;
use crate::engine::Engine;
use crate::model::Access;

const LISTED_MAX: usize = 3;

struct StaleLoad {
    place: Place,
    load: Access,
    old: u64,
    /// The newest at that time.
    store: Access,
    new: u64,
}

impl Journal {
    /// Latest first. One that its instruction has loaded again was only a poll.
    fn stale_loads(&self, agent: AgentId) -> impl Iterator<Item = StaleLoad> {
        let mut repeated = BTreeSet::new();
        let own = self.0.iter().enumerate().rev().filter(move |(_, it)| it.access.agent == agent);
        let stale = own.filter_map(move |(index, entry)| match entry.act {
            Act::Look { place, value, staleness } => {
                let is_last = repeated.insert((place, entry.access.site));
                (is_last && staleness > 0).then_some((index, place, entry.access, value))
            }
            _ => None,
        });
        stale.take(LISTED_MAX).filter_map(|(index, place, load, old)| {
            let (store, new) = self.0.range(..index).rev().find_map(|entry| match entry.act {
                Act::Signal { place: there, value, lateness: 0, .. } if there == place => {
                    Some((entry.access, value))
                }
                _ => None,
            })?;
            (old != new).then_some(StaleLoad { place, load, old, store, new })
        })
    }
}

impl Engine {
    /// Those of the current agent, each with what would have kept it away. None need be the cause.
    pub(crate) fn describe_stale_loads(&self) -> Vec<String> {
        let Some(journal) = &self.journal else { return Vec::new() };
        let (view, roster, mut lines) = (&self.agents[self.current].view, &self.roster, Vec::new());
        for StaleLoad { place, load, old, store, new } in journal.stale_loads(view.id) {
            let (word, storer) = (self.name(place.0, place.1), roster.party(store.agent));
            let [loaded_at, stored_at] = [load, store].map(|it| roster.sites.describe(it.site));
            lines.push(format!("it had loaded an old {old} from {word} ({loaded_at})"));
            lines.push(format!("{storer} had stored {new} there ({stored_at})"));
            let search = Search { journal, roster, earlier: &store, view };
            let handover =
                search.nearest(|it| it.place != place && self.is_meant(it, &store, &load));
            for gap in handover.iter().flat_map(|it| self.gaps_in(it, &store, &load)) {
                let line = format!("if that is the cause, it lacks {gap}");
                lines.extend((!lines.contains(&line)).then_some(line));
            }
        }
        lines
    }
}
