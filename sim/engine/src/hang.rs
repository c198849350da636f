//! Saying who waits for what when a run cannot end.

use crate::FindingKind;
use crate::agent::{Agent, AgentId, Wait};
use crate::engine::Engine;
use crate::model::Polled;

/// A whole GPU can be stuck, and its first few agents tell the story.
const LISTED_LANES_MAX: usize = 6;

impl Engine {
    pub(crate) fn report_deadlock(&mut self) {
        self.report_hang("nobody can move".to_owned());
    }

    pub(crate) fn report_step_limit(&mut self, steps: u64) {
        self.report_hang(format!("the run has not ended after {steps} steps"));
    }

    fn report_hang(&mut self, summary: String) {
        // Lanes that poll or run come before those that merely wait for them.
        let rank = |agent: &Agent| match (agent.lane, agent.wait) {
            (Some(_), None | Some(Wait::Flags)) => 0,
            (Some(_), _) => 1,
            (None, _) => 2,
        };
        let mut stuck: Vec<(u8, AgentId, usize)> = (self.agents.iter())
            .filter(|(_, agent)| agent.wait != Some(Wait::Unpark) || agent.view.id == 0)
            .map(|(slot, agent)| (rank(agent), agent.view.id, slot))
            .collect();
        stuck.sort_unstable();
        let lanes = stuck.partition_point(|(rank, ..)| *rank < 2);
        let leading = stuck.partition_point(|(rank, ..)| *rank == stuck[0].0);
        let unlisted = stuck.drain(lanes.min(leading).min(LISTED_LANES_MAX)..lanes).count();

        let mut lines = vec![summary];
        for &(_, id, slot) in &stuck {
            let wait = self.describe_wait(slot);
            lines.push(format!("{} {wait}", self.roster.party(id)));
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
        let parties: Vec<_> = stuck.iter().map(|&(_, id, _)| id).collect();
        self.report(FindingKind::Hang, lines.join("\n"), &parties);
    }

    fn describe_wait(&mut self, slot: usize) -> String {
        let agent = &self.agents[slot];
        match (agent.wait, agent.lane) {
            (wait @ (None | Some(Wait::Flags)), _) => {
                let (watch, runs, awaits) = (&agent.watch, wait.is_none(), agent.awaits);
                let latest = watch.latest.into_iter().rev().flatten();
                let polls: Vec<_> =
                    latest.filter(|polled| runs || watch.polled.contains(polled)).collect();
                let polls: Vec<_> =
                    polls.into_iter().map(|polled| self.describe_poll(polled)).collect();
                match (runs, polls.join("\n  and ")) {
                    (true, polls) if polls.is_empty() => "is still running".to_owned(),
                    (true, polls) => format!("is still running, and last looked at {polls}"),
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
            (Some(Wait::Halted), _) => "has stopped".to_owned(),
            (Some(Wait::Lock), _) => "waits for a lock".to_owned(),
            (Some(Wait::Join(id)), _) => format!("waits for {} to end", self.roster.party(id)),
            (Some(Wait::Kernel), _) => "waits for the kernel to end".to_owned(),
            (Some(Wait::Collective(site)), Some((warp, lane))) => {
                let missing = self.gpu.warps[warp].rendezvous.missing(lane);
                format!("waits in a warp operation for {missing} ({}:{})", site.file(), site.line())
            }
            (Some(Wait::Collective(_) | Wait::Convergence), _) => "waits for its warp".to_owned(),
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
            Polled::Flag { region, at, .. } => {
                let value = self.regions[region].word(at);
                let writer = match self.regions[region].flag(at).last_writer() {
                    Some(by) => {
                        let (file, line) = (by.site.file(), by.site.line());
                        format!("last written by {} ({file}:{line})", self.roster.party(by.agent))
                    }
                    None => "never written".to_owned(),
                };
                format!("{}, which holds {value}, {writer}", self.name(region, at))
            }
        }
    }
}
