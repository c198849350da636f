//! What a race lacks, in words.

use warpcall_world::Scope;

use super::Place;
use super::handover::{Half, Handover, Link, Search};
use crate::agent::{AgentId, Home};
use crate::engine::Engine;
use crate::model::{Access, Cause, Kind, Race, covers};

fn noun(kind: Kind) -> &'static str {
    match kind {
        Kind::Read => "read",
        Kind::Write => "write",
        Kind::Load => "load",
        Kind::Store => "store",
        Kind::Update => "update",
    }
}

pub(super) fn adjective(scope: Scope) -> &'static str {
    match scope {
        Scope::Block => "block",
        Scope::Device => "device",
        Scope::System => "system",
    }
}

impl Engine {
    /// One line for each thing that would order the current agent's `later` access, if the run keeps
    /// a journal.
    pub(crate) fn what_is_missing(&self, race: &Race, later: &Access) -> Vec<String> {
        let Some(journal) = &self.journal else { return Vec::new() };
        let (earlier, view) = (&race.earlier, &self.agents[self.current].view);
        let search = Search { journal, roster: &self.roster, earlier, view };
        let mut lines = match race.cause {
            Cause::ScopeTooNarrow => self.narrow_atomics(earlier, later),
            Cause::UpdatesAcrossBus => vec![
                "a word for each side: across the bus, only loads and stores are atomic".to_owned(),
            ],
            Cause::Unordered => match search.nearest(|it| self.is_meant(it, earlier, later)) {
                Some(handover) => self.gaps_in(&handover, earlier, later),
                None => vec![self.with_no_handover(&search, later)],
            },
            Cause::NoBarrier(_) => Vec::new(),
        };
        lines.dedup();
        lines
    }

    /// Threads of one block mostly meet at barriers, and may share a counter by the way.
    pub(super) fn is_meant(
        &self,
        Handover { signal, look, .. }: &Handover,
        earlier: &Access,
        later: &Access,
    ) -> bool {
        let is_guarded = signal.guard.is_some() || look.guard.is_some();
        !self.roster.are_in_one_block(earlier.agent, later.agent)
            || match (signal.link, look.link) {
                // Arriving at a barrier in shared memory is such a look, and no wait.
                (Link::Ordered, Link::Ordered) if look.releases && look.guard.is_none() => false,
                (Link::Ordered, Link::Ordered) => is_guarded || look.access.kind == Kind::Load,
                (Link::Early, Link::Ordered) => signal.guard.is_some() && look.guard.is_some(),
                _ => false,
            }
    }

    /// `what` is made `by` one whose scope leaves out `other`, who has this `role`.
    fn too_narrow(&self, what: &str, by: &Access, role: &str, other: AgentId) -> String {
        let scope = adjective(by.scope);
        let (needed, is) = match self.roster.home(other) {
            Home::Host => ("system", "the host"),
            Home::Block(_) => ("device", "in another block"),
        };
        let site = self.roster.sites.line(by.site);
        format!("{needed} scope: the {what} is {scope}-scoped, and the {role} is {is} ({site})")
    }

    fn narrow_atomics(&self, earlier: &Access, later: &Access) -> Vec<String> {
        let line = |(own, other): (&Access, &Access)| {
            let role = if other.kind.modifies() { "writer" } else { "reader" };
            let homes = [own, other].map(|it| self.roster.home(it.agent));
            (!covers(own.scope, homes[0], homes[1]))
                .then(|| self.too_narrow(noun(own.kind), own, role, other.agent))
        };
        [(earlier, later), (later, earlier)].into_iter().filter_map(line).collect()
    }

    pub(super) fn gaps_in(
        &self,
        handover: &Handover,
        earlier: &Access,
        later: &Access,
    ) -> Vec<String> {
        let Handover { place: (region, at), signal, look } = handover;
        let word = self.name(*region, *at);
        let site = |half: &Half| self.roster.sites.line(half.access.site);
        let party = |half: &Half| self.roster.party(half.access.agent);
        let (first, second) = (noun(earlier.kind), noun(later.kind));
        let (sends, sees) = (noun(signal.access.kind), noun(look.access.kind));
        let narrow = |half: &Half, other: &Half, role| {
            let guard = half.guard.filter(|_| !half.reaches(other, &self.roster))?;
            let what = if guard.is_fence { "fence" } else { noun(guard.by.kind) };
            Some(self.too_narrow(what, &guard.by, role, other.access.agent))
        };
        let unshared = (look.link == Link::Sibling).then(|| format!(
            "a barrier before the {second}: nothing orders it after the {sees} of {word} by {}, which saw the signal ({})",
            party(look), site(look)
        ));
        // A store that is its own signal needs no fence on either side.
        let moment = |it: &Access| (it.agent, it.epoch, it.beat, it.site);
        if let Some(line) = unshared.clone().filter(|_| moment(earlier) == moment(&signal.access)) {
            return vec![line];
        }
        let lines = [
            (signal.link == Link::Early).then(|| self.early_signal(earlier, &signal.access, handover.place)),
            (signal.link == Link::Sibling).then(|| format!(
                "a barrier after the {first}: nothing orders it before the {sends} of {word} by {}, which signals it ({})",
                party(signal), site(signal)
            )),
            signal.guard.is_none().then(|| format!(
                "a release: the {sends} of {word} is relaxed, and its thread has no fence between the {first} and it ({})",
                site(signal)
            )),
            narrow(signal, look, "reader"),
            look.guard.is_none().then(|| format!(
                "an acquire: the {sees} of {word} is relaxed, and its thread has no fence between it and the {second} ({})",
                site(look)
            )),
            narrow(look, signal, "writer"),
            unshared,
        ];
        lines.into_iter().flatten().collect()
    }

    fn early_signal(&self, access: &Access, signal: &Access, (region, at): Place) -> String {
        format!(
            "a signal after the {}, and a wait for it: the last that the other side saw is an earlier \
             {} of {}. Signal later, or wait for an answer before reusing these bytes ({})",
            noun(access.kind),
            noun(signal.kind),
            self.name(region, at),
            self.roster.sites.line(signal.site),
        )
    }

    fn with_no_handover(&self, search: &Search, later: &Access) -> String {
        let earlier = search.earlier;
        let ordering = if self.roster.are_in_one_block(earlier.agent, later.agent) {
            if earlier.shares_warp_with(later) {
                "a barrier between the two, such as __syncthreads(), or __syncwarp() if they are \
                 always of one warp"
            } else {
                "a barrier between the two, such as __syncthreads()"
            }
        } else if let Some(advice) = self.for_hasty_reader(search, later) {
            return advice;
        } else if [earlier, later].iter().any(|it| self.roster.home(it.agent) == Home::Host)
            || !self.roster.are_of_one_launch(earlier.agent, later.agent)
        {
            "a wait for the one to end, or a flag that it releases and the other acquires"
        } else {
            "a flag that one block releases and the other acquires, or a barrier of the grid"
        };
        let ordinary = match (earlier.kind.is_atomic(), later.kind.is_atomic()) {
            (false, false) => "both".to_owned(),
            (true, _) => format!("the {}", noun(later.kind)),
            (false, true) => format!("the {}", noun(earlier.kind)),
        };
        format!("{ordering}. If they are meant to overlap, make {ordinary} atomic")
    }

    /// The reader acted on a signal before the write was made, or did not wait for the thread that
    /// polls for its block.
    fn for_hasty_reader(&self, search: &Search, later: &Access) -> Option<String> {
        if (search.earlier.kind, later.kind) == (Kind::Read, Kind::Write)
            && let Some((signal, place)) = search.signal_seen_first()
        {
            return Some(self.early_signal(later, &signal, place));
        }
        let reader = [later, search.earlier].into_iter().find(|it| it.kind == Kind::Read)?;
        let (poll, (region, at)) = search.poll_on_behalf_of(reader)?;
        let (party, word) = (self.roster.party(poll.agent), self.name(region, at));
        let line = self.roster.sites.line(poll.site);
        Some(format!(
            "a barrier before the read: {party} polls {word}, and the reader does not wait for it ({line})"
        ))
    }
}
