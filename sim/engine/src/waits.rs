//! Who could end the wait of each agent in a hang.

use crate::agent::{Agent, AgentId, Home, Wait};
use crate::engine::Engine;
use crate::model::Polled;
use crate::{ArrowKind, Party};

/// One party of a hang.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Waiting {
    pub(crate) doing: String,
    pub(crate) line: Option<String>,
    pub(crate) party: Party,
    /// Others of the hang's parties.
    pub(crate) on: Vec<Party>,
    pub(crate) kind: ArrowKind,
}

pub(crate) fn polls(agent: &Agent) -> bool {
    matches!(agent.wait, None | Some(Wait::Flags | Wait::Doze))
}

impl Engine {
    /// `stuck` has the slots of all the hang's parties.
    pub(crate) fn waiting(&mut self, slot: usize, doing: String, stuck: &[usize]) -> Waiting {
        let writers = self.last_writers(slot);
        let writers: Vec<_> = writers.into_iter().map(|id| self.listed_as(id, stuck)).collect();
        let agent = &self.agents[slot];
        let others = stuck.iter().filter(|&&other| other != slot).map(|&other| &self.agents[other]);
        let holds_up = |other: &&Agent| match (agent.wait, agent.lane().zip(other.lane())) {
            (Some(Wait::Join(id)), _) => other.view.id == id,
            (Some(Wait::Kernel), _) => other.lane().is_some() && polls(other),
            (Some(Wait::Barrier(_)), Some(_)) => {
                other.block == agent.block && other.wait != agent.wait
            }
            (Some(Wait::Collective(_) | Wait::Convergence), Some(((warp, _), (theirs, _)))) => {
                warp == theirs && other.wait != agent.wait
            }
            _ => polls(agent) && writers.contains(&other.view.id),
        };
        let (mut on, mut kind): (Vec<_>, _) =
            (others.clone().filter(holds_up).collect(), ArrowKind::Wait);
        if on.is_empty() {
            (on, kind) = (likely_helpers(agent, others.collect()), ArrowKind::LikelyWait);
        }
        Waiting {
            doing,
            line: self.site_of(slot).map(|site| self.roster.sites.line(site)),
            party: self.roster.party(agent.view.id),
            on: on.iter().map(|other| self.roster.party(other.view.id)).collect(),
            kind,
        }
    }

    /// A hang lists one processor for all that stand at its place.
    fn listed_as(&self, id: AgentId, stuck: &[usize]) -> AgentId {
        let Some((_, agent)) = self.agents.iter().find(|(_, it)| it.view.id == id) else {
            return id;
        };
        let word = |it: &Agent| it.watch.latest().first().map(|polled| polled.place());
        let listed = stuck.iter().map(|&slot| &self.agents[slot]);
        let alike =
            listed.filter(|it| it.view.id == id || (it.site.is_some() && it.site == agent.site));
        alike
            .min_by_key(|it| (it.view.id != id, word(it) != word(agent)))
            .map_or(id, |it| it.view.id)
    }

    /// Who last changed each word that the agent polls.
    fn last_writers(&mut self, slot: usize) -> Vec<AgentId> {
        let writer = |polled| match polled {
            Polled::Flag { region, word, .. } if self.regions[region].holds(word) => {
                Some(self.regions[region].flag(word).last_writer?.agent)
            }
            _ => None,
        };
        let polled = self.agents[slot].watch.latest().to_vec();
        polled.into_iter().filter_map(writer).collect()
    }
}

/// Those that are stuck across the bus, or else the only other one that is.
fn likely_helpers<'a>(agent: &Agent, mut others: Vec<&'a Agent>) -> Vec<&'a Agent> {
    others.retain(|other| polls(other) || other.wait == Some(Wait::Event));
    if others.len() > 1 {
        let is_on_host = |it: &Agent| it.view.home == Home::Host;
        others.retain(|other| is_on_host(other) != is_on_host(agent));
    }
    others
}
