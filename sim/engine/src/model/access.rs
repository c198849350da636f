//! One access, and when two of them race.

use warpcall_world::Scope;

use super::{Passage, View};
use crate::Site;
use crate::agent::{AgentId, Home, Roster};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Read,
    Write,
    Load,
    Store,
    Update,
}

impl Kind {
    pub(crate) fn modifies(self) -> bool {
        !matches!(self, Self::Read | Self::Load)
    }

    pub(crate) fn is_atomic(self) -> bool {
        !matches!(self, Self::Read | Self::Write)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Access {
    pub(crate) agent: AgentId,
    pub(crate) epoch: u32,
    pub(crate) beat: u16,
    pub(crate) kind: Kind,
    /// Means nothing for payload.
    pub(crate) scope: Scope,
    pub(crate) site: Site,
}

#[derive(Clone, Copy)]
pub(crate) enum Cause {
    Unordered,
    ScopeTooNarrow,
    UpdatesAcrossBus,
    /// Only this store of a stream stands between the two.
    NoBarrier(Passage),
}

pub(crate) struct Race {
    pub(crate) at: usize,
    pub(crate) earlier: Access,
    pub(crate) cause: Cause,
}

pub(crate) fn covers(scope: Scope, own: Home, other: Home) -> bool {
    match scope {
        Scope::Block => own == other,
        Scope::Device => other != Home::Host,
        Scope::System => true,
    }
}

impl Access {
    /// Checks this access, made with `view`, against an `earlier` one to the same byte `at`.
    #[inline]
    pub(crate) fn check(
        &self,
        view: &View,
        earlier: &Self,
        at: usize,
        roster: &Roster,
    ) -> Result<(), Race> {
        let conflicts = self.kind.modifies() || earlier.kind.modifies();
        if !conflicts || view.knows(earlier.agent, earlier.epoch) {
            return Ok(());
        }
        self.check_unordered(view, earlier, at, roster)
    }

    fn check_unordered(
        &self,
        view: &View,
        earlier: &Self,
        at: usize,
        roster: &Roster,
    ) -> Result<(), Race> {
        let own = view.home;
        let cause = if !self.kind.is_atomic() || !earlier.kind.is_atomic() {
            Cause::Unordered
        } else if !self.is_morally_strong(own, earlier, roster) {
            Cause::ScopeTooNarrow
        } else if [self.kind, earlier.kind] == [Kind::Update; 2]
            && !roster.bus_is_coherent
            && (own == Home::Host) != (roster.home(earlier.agent) == Home::Host)
        {
            Cause::UpdatesAcrossBus
        } else {
            return Ok(());
        };
        if roster.known_races.contains(&self.pair_with(earlier)) {
            return Ok(());
        }
        let cause = match roster.passages.after((earlier.agent, earlier.epoch), view) {
            Some(_) if !earlier.kind.modifies() => return Ok(()),
            Some(passage) => Cause::NoBarrier(passage),
            None => cause,
        };
        Err(Race { at, earlier: *earlier, cause })
    }

    /// Whether both are atomic, and each one's scope covers the other's agent. This one's is at `own`.
    pub(super) fn is_morally_strong(&self, own: Home, other: &Self, roster: &Roster) -> bool {
        let theirs = roster.home(other.agent);
        self.kind.is_atomic()
            && other.kind.is_atomic()
            && covers(self.scope, own, theirs)
            && covers(other.scope, theirs, own)
    }

    /// For accesses of processors, whose launches' identities start at a multiple of 32.
    pub(crate) fn shares_warp_with(&self, other: &Self) -> bool {
        self.agent / 32 == other.agent / 32
    }

    /// The two sites, the lower first.
    pub(crate) fn pair_with(&self, other: &Self) -> [Site; 2] {
        [self.site.min(other.site), self.site.max(other.site)]
    }

    /// Who did what, and where in the source.
    pub(crate) fn describe(&self, roster: &Roster) -> String {
        let verb = match self.kind {
            Kind::Read => "reads it",
            Kind::Write => "writes it",
            Kind::Load => "loads it",
            Kind::Store => "stores to it",
            Kind::Update => "updates it",
        };
        let scope = match self.scope {
            _ if !self.kind.is_atomic() => "",
            Scope::Block => " atomically at block scope",
            Scope::Device => " atomically at device scope",
            Scope::System => " atomically at system scope",
        };
        format!("{} {verb}{scope} ({})", roster.party(self.agent), roster.sites.describe(self.site))
    }
}

impl Race {
    pub(crate) fn explanation(&self) -> &'static str {
        match self.cause {
            Cause::Unordered => "no release and acquire order these accesses",
            Cause::ScopeTooNarrow => {
                "these accesses are unordered, and a scope leaves one party out"
            }
            Cause::UpdatesAcrossBus => "host and device updates are not atomic with each other",
            Cause::NoBarrier(_) => "a barrier is missing, so a stream's store may pass this write",
        }
    }
}
