//! Who did what, for telling the story of one run.

use std::fmt::Display;

use warpcall_world::Order;

use crate::engine::{ENGINE, Engine};
use crate::model::Access;
use crate::{Core, Party, Site, Whereabouts};

/// A run that spins for ever has told its story long before this.
const ENTRIES_MAX: usize = 1 << 18;

/// One thing that an agent did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct LogEntry {
    pub party: Party,
    pub deed: Deed,
    /// For the second access of a race, where the first is in the log.
    races_with: Option<usize>,
}

/// Where the two accesses of a log's last race are in it.
pub fn last_race(log: &[LogEntry]) -> [Option<usize>; 2] {
    let second =
        log.iter().rposition(|it| matches!(it.deed, Deed::Access { touch: Touch::Race, .. }));
    [second.and_then(|position| log[position].races_with), second]
}

/// What was done.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Deed {
    /// A shared access. `place` names its first byte, which is at offset `at` of the run's
    /// allocation number `allocation`. `site` is the code, as findings give it, and `line` the one
    /// line of it that its author would look at.
    Access { touch: Touch, allocation: usize, at: usize, place: String, site: String, line: String },
    /// What was given to [`note`].
    Note(String),
    /// What was given to [`mark`].
    Mark(u64),
}

/// The kinds of shared access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Touch {
    Read {
        bytes: usize,
    },
    Write {
        bytes: usize,
    },
    /// `newest` is what the word held, which a stale load does not see.
    Load {
        value: u64,
        newest: u64,
        order: Order,
    },
    Store {
        value: u64,
        order: Order,
    },
    Update {
        old: u64,
        new: u64,
        order: Order,
    },
    /// The second access of a race. Unless races are collected, it ends the run and is not made.
    Race,
}

impl Touch {
    /// What was done to `place`, in words. `show` spells a value that was loaded or stored.
    pub fn phrase(self, place: &str, show: impl Fn(u64) -> String) -> String {
        let how = |order: Order| match (order.acquires(), order.releases()) {
            (false, false) => "relaxed",
            (true, false) => "acquiring",
            (false, true) => "releasing",
            (true, true) => "acquiring and releasing",
        };
        let count = |bytes| format!("{bytes} byte{}", if bytes == 1 { "" } else { "s" });
        match self {
            Self::Read { bytes } => format!("reads {} at {place}", count(bytes)),
            Self::Write { bytes } => format!("writes {} at {place}", count(bytes)),
            Self::Load { value, newest, order } if value != newest => {
                let (value, newest) = (show(value), show(newest));
                format!("still sees {value} in {place}, which holds {newest}, {}", how(order))
            }
            Self::Load { value, order, .. } => {
                format!("sees {} in {place}, {}", show(value), how(order))
            }
            Self::Store { value, order } => {
                format!("stores {} to {place}, {}", show(value), how(order))
            }
            Self::Update { old, new, order } => {
                format!("updates {place}, {old} -> {new}, {}", how(order))
            }
            Self::Race => format!("races, in an access to {place}"),
        }
    }
}

impl Engine {
    fn logs(&self) -> bool {
        !self.tearing_down && self.log.as_ref().is_some_and(|log| log.len() < ENTRIES_MAX)
    }

    fn log(&mut self, deed: Deed) {
        let Some(agent) = self.agents.get(self.current) else { return };
        let party = self.roster.party(agent.view.id);
        let log = self.log.get_or_insert_default();
        let is_last = log.len() + 1 == ENTRIES_MAX;
        let deed = if is_last {
            Deed::Note("goes on, and the rest of the run is too long to tell".to_owned())
        } else {
            deed
        };
        log.push(LogEntry { party, deed, races_with: None });
    }

    /// Logs what the current agent does at `site`.
    pub(crate) fn note_at(&mut self, site: Site, text: impl FnOnce() -> String) {
        if self.logs() {
            self.log(Deed::Note(format!("{} ({})", text(), self.roster.sites.line(site))));
        }
    }

    #[inline(always)]
    pub(crate) fn log_access(&mut self, place: (usize, usize), touch: Touch, site: Site) {
        if self.log.is_some() {
            self.describe_access(place, touch, site);
        }
    }

    pub(crate) fn log_race(&mut self, place: (usize, usize), first: Access, second: Access) {
        if self.logs() {
            let races_with = self.find_in_log(place, first);
            self.describe_access(place, Touch::Race, second.site);
            if let Some(entry) = self.log.as_mut().and_then(|log| log.last_mut()) {
                entry.races_with = races_with;
            }
        }
    }

    /// The last entry in which `access` touched this byte. An atomic's width is not logged, so of
    /// those that may reach it, the nearest is taken.
    fn find_in_log(&self, (region, byte): (usize, usize), access: Access) -> Option<usize> {
        let log = self.log.as_ref()?;
        let (party, code) =
            (self.roster.party(access.agent), self.roster.sites.describe(access.site));
        let start = |entry: &LogEntry| {
            let Deed::Access { touch, allocation, at, site, .. } = &entry.deed else { return None };
            let bytes =
                if let Touch::Read { bytes } | Touch::Write { bytes } = *touch { bytes } else { 8 };
            let is_it = (*allocation, &entry.party, site) == (region, &party, &code);
            (is_it && (*at..at + bytes).contains(&byte)).then_some(*at)
        };
        let candidates =
            log.iter().enumerate().filter_map(|(position, it)| Some((start(it)?, position)));
        candidates.max().map(|(_, position)| position)
    }

    #[cold]
    fn describe_access(&mut self, (region, at): (usize, usize), touch: Touch, site: Site) {
        if self.logs() {
            let Whereabouts { line, in_full: site } = self.roster.sites.find(site);
            let place = self.name(region, at);
            self.log(Deed::Access { touch, allocation: region, at, place, site, line });
        }
    }
}

impl Core<'_> {
    /// [`note`], from within a turn.
    pub fn note(&mut self, text: &str) {
        if self.engine.logs() {
            self.engine.log(Deed::Note(text.to_owned()));
        }
    }

    /// [`mark`], from within a turn.
    pub fn mark(&mut self, number: u64) {
        if self.engine.logs() {
            self.engine.log(Deed::Mark(number));
        }
    }
}

/// A panic hook can get here while the engine is borrowed.
fn with_logging_engine<R>(act: impl FnOnce(&mut Engine) -> R) -> Option<R> {
    ENGINE.with(|engine| engine.try_borrow_mut().ok()?.as_mut().filter(|it| it.logs()).map(act))
}

/// Adds what the calling agent does, in words, to a [logged](crate::Simulation::logged) run. Anywhere
/// else it does nothing. It is no switch point, and formatting `text` must not be one either.
pub fn note(text: impl Display) {
    if with_logging_engine(|_| ()).is_some() {
        let text = text.to_string();
        with_logging_engine(|engine| engine.log(Deed::Note(text)));
    }
}

/// The same for a number, by which a reader of the log can tell how far the agent has come.
pub fn mark(number: u64) {
    with_logging_engine(|engine| engine.log(Deed::Mark(number)));
}
