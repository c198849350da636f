//! Saying who waits for what when a run cannot end.

use std::collections::BTreeMap;

use crate::agent::{Agent, AgentId, Wait};
use crate::engine::Engine;
use crate::event::Reason;
use crate::model::Polled;
use crate::waits::polls;
use crate::{Finding, FindingKind, Placement, Site};

/// A whole GPU can be stuck, and its first few agents tell the story.
const LISTED_LANES_MAX: usize = 6;
/// Processors are listed by where they stand.
const LISTED_PLACES_MAX: usize = 16;
/// Those at one place are told apart by the word that they poll, which shows a cycle of locks.
const LISTED_WORDS_MAX: usize = 4;

fn is_in_empty_loop(agent: &Agent) -> bool {
    let (is_processor, watch) = (agent.site.is_some(), &agent.watch);
    let polls = watch.latest().iter().any(|polled| watch.polled().contains(polled));
    is_processor && agent.wait == Some(Wait::Doze) && !polls
}

impl Engine {
    pub(crate) fn report_deadlock(&mut self) {
        let finding = self.hang("nobody can move".to_owned());
        self.conclude(finding);
    }

    pub(crate) fn report_step_limit(&mut self, steps: u64, has_a_thread_ended: bool) {
        let since = if has_a_thread_ended { " since a thread last ended" } else { "" };
        let finding = self.hang(format!("the run has not ended after {steps} steps{since}"));
        self.conclude(Finding { is_at_step_limit: true, ..finding });
    }

    fn hang(&mut self, summary: String) -> Finding {
        // Lanes that poll or run come before those that merely wait for them.
        let rank = |agent: &Agent| match (agent.lane(), agent.wait) {
            (Some(_), None | Some(Wait::Flags | Wait::Doze)) => 0,
            (Some(_), _) => 1,
            (None, _) => 2,
        };
        let mut stuck: Vec<(u8, AgentId, usize)> = (self.agents.iter())
            .filter(|(_, agent)| agent.wait != Some(Wait::Unpark) || agent.view.id == 0)
            .map(|(slot, agent)| (rank(agent), agent.view.id, slot))
            .collect();
        stuck.sort_unstable();
        stuck.retain(|&(.., slot)| self.reason_of(slot).is_none_or(|it| !it.doing.is_empty()));
        if self.journal.is_some() {
            // Whoever launched a user's kernel for them is nobody that they wrote.
            stuck.retain(|&(.., slot)| self.agents[slot].wait != Some(Wait::Kernel));
        }
        self.keep_the_head_of_each_stream(&mut stuck);
        let companions = self.keep_one_for_each_place(&mut stuck);
        let lanes = stuck.partition_point(|(rank, ..)| *rank < 2);
        let listed = match companions.is_empty() {
            true => stuck.partition_point(|(rank, ..)| *rank == stuck[0].0).min(LISTED_LANES_MAX),
            false => LISTED_PLACES_MAX,
        };
        let with = |slot| companions.get(&slot).copied().unwrap_or(0);
        let unlisted: usize =
            stuck.drain(lanes.min(listed)..lanes).map(|(.., slot)| 1 + with(slot)).sum();

        let (mut lines, mut waits) = (vec![summary], Vec::new());
        let slots: Vec<_> = stuck.iter().map(|&(.., slot)| slot).collect();
        for &(_, id, slot) in &stuck {
            let mut line = self.roster.party(id).to_string();
            if let Some(site) = self.site_of(slot) {
                line += &format!(" ({})", self.roster.sites.describe(site));
            }
            if with(slot) > 0 {
                line += &format!(", with {} more there,", with(slot));
            }
            let doing = self.describe_wait(slot);
            lines.push(format!("{line} {doing}"));
            waits.push(self.waiting(slot, doing, &slots));
        }
        if unlisted > 0 {
            lines.push(format!("other lanes that have not ended: {unlisted}"));
        }
        if let unstarted @ 1.. = self.gpu.unstarted_blocks() {
            let resident = self.gpu.resident_max;
            lines.push(format!(
                "blocks that cannot start: {unstarted}, as the GPU holds {resident} at once"
            ));
        }
        Finding { waits, ..self.hang_of(lines.join("\n"), &stuck) }
    }

    fn hang_of(&self, message: String, stuck: &[(u8, AgentId, usize)]) -> Finding {
        let agents = || stuck.iter().map(|&(.., slot)| (slot, &self.agents[slot]));
        let has_poller = agents().any(|(slot, agent)| polls(agent) && self.site_of(slot).is_some());
        let is_in_driver = |it: &Agent| it.wait == Some(Wait::Event) && it.ordered_at.is_none();
        let foremost = agents().filter(|(_, it)| polls(it) || is_in_driver(it) || !has_poller);
        let sites: Vec<_> = foremost.filter_map(|(slot, _)| self.site_of(slot)).collect();
        let parties: Vec<_> = stuck.iter().map(|&(_, id, _)| id).collect();
        let mut finding = self.finding_of(FindingKind::Hang, message, &parties, &sites);
        finding.lines.sort();
        finding.lines.dedup();
        let polled =
            agents().filter(|(_, agent)| polls(agent)).flat_map(|(_, it)| it.watch.latest());
        finding.polled = polled.map(|polled| self.memory_of(polled.place().0)).collect();
        finding.has_empty_loop = agents().any(|(_, agent)| is_in_empty_loop(agent));
        finding
    }

    fn reason_of(&self, slot: usize) -> Option<&Reason> {
        self.host.reasons.iter().find(|reason| reason.waiter == self.agents[slot].view.id)
    }

    /// Where an agent stands, if that is known.
    pub(crate) fn site_of(&self, slot: usize) -> Option<Site> {
        let agent = &self.agents[slot];
        match (agent.site, agent.wait) {
            (Some(site), _) => Some(site).filter(|&site| site != Site::UNSTARTED),
            (None, Some(Wait::Event)) => Some(self.reason_of(slot)?.site),
            (None, None | Some(Wait::Flags | Wait::Doze)) => agent.spin.as_ref()?.site(),
            (None, _) => None,
        }
    }

    /// Of the work that waits on a stream, the first is enough.
    fn keep_the_head_of_each_stream(&self, stuck: &mut Vec<(u8, AgentId, usize)>) {
        let mut streams = Vec::new();
        stuck.retain(|&(_, id, slot)| {
            let agent = &self.agents[slot];
            if agent.ordered_at.is_none() {
                return true;
            }
            let stream = self.roster.party(id);
            let is_head = !streams.contains(&stream);
            streams.extend(is_head.then_some(stream));
            is_head
        });
    }

    /// Drops each processor that stands where an earlier one does, and returns how many that one's
    /// slot stands for besides.
    fn keep_one_for_each_place(
        &self,
        stuck: &mut Vec<(u8, AgentId, usize)>,
    ) -> BTreeMap<usize, usize> {
        let mut places = BTreeMap::<_, Vec<(_, usize, usize)>>::new();
        stuck.retain(|&(rank, _, slot)| {
            let agent = &self.agents[slot];
            let Some(site) = agent.site else { return true };
            let word = agent.watch.latest().first().filter(|_| rank == 0).map(|it| it.place());
            let listed = places.entry((rank, site)).or_default();
            let is_full = listed.len() == LISTED_WORDS_MAX;
            match listed.iter().position(|it| it.0 == word).or(is_full.then(|| listed.len() - 1)) {
                Some(index) => listed[index].2 += 1,
                None => listed.push((word, slot, 0)),
            }
            listed.last().is_some_and(|it| it.1 == slot)
        });
        places.into_values().flatten().map(|(_, slot, more)| (slot, more)).collect()
    }

    fn describe_barrier(&self, warp: usize, barrier: u32) -> String {
        if let Some(missing) = self.missing_at_barrier(warp, barrier) {
            return format!("waits at barrier {barrier} for {missing} of its warp");
        }
        let state = &self.gpu.blocks[self.gpu.warps[warp].block].barriers[barrier as usize];
        let (arrived, expected) = (state.arrived_warps, state.expected_warps);
        format!("waits at barrier {barrier}, which {arrived} of {expected} warps have reached")
    }

    fn describe_wait(&mut self, slot: usize) -> String {
        let agent = &self.agents[slot];
        match (agent.wait, agent.lane()) {
            _ if agent.site == Some(Site::UNSTARTED) => "has not had a turn yet".to_owned(),
            _ if is_in_empty_loop(agent) => {
                "loops for ever and changes nothing, so it would only reach the step limit"
                    .to_owned()
            }
            (wait @ (None | Some(Wait::Flags | Wait::Doze)), _) => {
                let (watch, runs, awaits) = (&agent.watch, wait.is_none(), agent.awaits);
                let latest = watch.latest().iter().rev().copied();
                let polls: Vec<_> =
                    latest.filter(|polled| runs || watch.polled().contains(polled)).collect();
                let polls: Vec<_> =
                    polls.into_iter().map(|polled| self.describe_poll(polled)).collect();
                match (runs, polls.join("\n  and ")) {
                    (true, polls) if polls.is_empty() => "is still running".to_owned(),
                    (true, polls) => format!("is still running, and last looked at {polls}"),
                    (false, polls) if polls.is_empty() && wait == Some(Wait::Doze) => {
                        "keeps asking for work that does not end".to_owned()
                    }
                    (false, polls) if polls.is_empty() => {
                        "idles without polling anything".to_owned()
                    }
                    (false, polls) => match awaits {
                        Some((condition, operand)) => format!(
                            "is in a wait that nobody will end: {condition} {operand} on {polls}"
                        ),
                        None => format!("waits on {polls}"),
                    },
                }
            }
            (Some(Wait::Unpark), _) => "is parked".to_owned(),
            (Some(Wait::Fence), _) => "is at a fence".to_owned(),
            (Some(Wait::Halted), _) => "has stopped".to_owned(),
            (Some(Wait::Lock), _) => "waits for a lock".to_owned(),
            (Some(Wait::Join(id)), _) => format!("waits for {} to end", self.roster.party(id)),
            (Some(Wait::Event), _) => {
                self.reason_of(slot).map_or_else(String::new, |reason| reason.doing.clone())
            }
            (Some(Wait::Kernel), _) => "waits for the kernel to end".to_owned(),
            (Some(Wait::Collective(site)), Some((warp, lane))) => {
                let missing = self.gpu.warps[warp].rendezvous.missing(lane);
                match agent.site {
                    Some(_) => format!("waits in a warp operation for {missing}"),
                    None => format!(
                        "waits in a warp operation for {missing} ({})",
                        self.roster.sites.describe(site)
                    ),
                }
            }
            (Some(Wait::Barrier(barrier)), Some((warp, _))) => self.describe_barrier(warp, barrier),
            (Some(Wait::Collective(_) | Wait::Barrier(_) | Wait::Convergence), _) => {
                "waits for its warp".to_owned()
            }
        }
    }

    fn describe_poll(&mut self, polled: Polled) -> String {
        match polled {
            Polled::Scan { region, index, .. } => {
                let range = self.regions[region].scanned[index].range.clone();
                let first = self.name(region, range.start);
                if range.len() > 4 {
                    format!("{} words from {first}", range.len() / 4)
                } else {
                    first
                }
            }
            Polled::Flag { region, word, .. } if !self.regions[region].holds(word) => {
                "memory that has been freed".to_owned()
            }
            Polled::Flag { region, word, .. } => {
                let value = self.regions[region].value(word);
                let last_writer = self.regions[region].flag(word).last_writer;
                let writer = match last_writer {
                    Some(by) => {
                        let site = self.roster.sites.describe(by.site);
                        let erasure = self.describe_erasure((region, word.at));
                        let erasure = erasure.map(|it| format!("\n  {it}")).unwrap_or_default();
                        format!("last written by {} ({site}){erasure}", self.roster.party(by.agent))
                    }
                    None if self.regions[region].placement == Placement::Shared => {
                        "not written since the last barrier".to_owned()
                    }
                    None => "never written".to_owned(),
                };
                format!("{}, which holds {value}, {writer}", self.name(region, word.at))
            }
        }
    }
}
