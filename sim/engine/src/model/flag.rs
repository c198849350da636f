//! A word that has been accessed atomically: its recent stores, and who has seen which.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

use warpcall_world::Scope;

use super::clock::Fingerprint;
use super::observation::{Chains, Observed, Rank};
use super::{Access, Kind, Message, Race, View, Word};
use crate::agent::{AgentId, Home, Roster, Sleeper};

/// How many stores a load can choose from. Dropping older ones is what makes every store visible
/// in the end.
pub(super) const HISTORY_MAX: usize = 4;
/// How far back a repeated reader is looked for. A duplicate entry costs only memory.
const READER_SEARCH_MAX: usize = 64;
/// A store that more agents than this have read is taken to have reached everyone.
const READERS_MAX: usize = 1024;
/// Fewer accesses than this are simply checked again.
const MANY_ACCESSES: usize = 64;

struct Reader {
    /// Coherence counts from the first load, and races from the last.
    first_epoch: u32,
    last: Access,
}

pub(crate) struct Store {
    pub(super) value: u64,
    /// `None` for the value that the word had when it was allocated.
    pub(super) by: Option<Access>,
    /// How many of the stores just before it it races with.
    pub(super) rivals: usize,
    pub(super) rank: Rank,
    message: Option<Rc<Message>>,
    readers: Vec<Reader>,
}

impl Store {
    pub(crate) fn new(value: u64, by: Access, message: Option<Rc<Message>>, rivals: usize) -> Self {
        Self { value, by: Some(by), rivals, rank: Rank::NONE, message, readers: Vec::new() }
    }

    fn atomic_accesses(&self) -> impl Iterator<Item = &Access> {
        let store = self.by.iter().filter(|by| by.kind.is_atomic());
        store.chain(self.readers.iter().map(|reader| &reader.last))
    }

    /// Once this store, or a load of it, happens before an agent, no older one is visible to it.
    pub(super) fn hides_older_from(&self, view: &View) -> bool {
        self.is_seen(|agent, epoch| view.knows(agent, epoch))
    }

    pub(super) fn is_seen(&self, knows: impl Fn(AgentId, u32) -> bool) -> bool {
        self.by.is_none_or(|by| knows(by.agent, by.epoch))
            || self.readers.len() > READERS_MAX
            || self.readers.iter().any(|reader| knows(reader.last.agent, reader.first_epoch))
    }
}

pub(crate) struct Flag {
    pub(super) word: Word,
    /// In the order in which they take effect, and never empty.
    pub(super) history: VecDeque<Store>,
    /// Accesses that have left the history, and that no later store stands in for.
    retired: Vec<(Access, Rank)>,
    chains: Chains,
    /// Some access had a scope that may leave out another agent which can reach this word.
    has_narrow_access: bool,
    /// Device scope leaves nobody out until the host comes.
    has_block_scope: bool,
    has_host_access: bool,
    /// The clocks that are known to come after every store. A whole GPU may read a sum that it has
    /// added to, and each block does so with one clock.
    informed: BTreeSet<Fingerprint>,
    /// The last update from each side of the bus, kept beyond the history.
    updates: [Option<(Access, Rank)>; 2],
    /// The newest store, other than an update that left the value as it was.
    pub(crate) last_writer: Option<Access>,
    pub(crate) sleepers: Vec<Sleeper>,
}

impl Flag {
    pub(super) fn new(word: Word, value: u64, by: Option<Access>) -> Self {
        let (rivals, rank, message, readers) = Default::default();
        Self {
            word,
            history: [Store { value, by, rivals, rank, message, readers }].into(),
            retired: Vec::new(),
            chains: Chains::default(),
            has_narrow_access: false,
            has_block_scope: false,
            has_host_access: false,
            informed: BTreeSet::new(),
            updates: [None; 2],
            last_writer: by,
            sleepers: Vec::new(),
        }
    }

    /// Forgets the accesses, now that all of them happen before whoever can still reach the word.
    pub(super) fn settle(&mut self) {
        self.history.drain(..self.history.len() - 1);
        self.history[0].readers.clear();
        self.retired.clear();
    }

    fn newest(&self) -> &Store {
        &self.history[self.history.len() - 1]
    }

    /// Checks a payload access against the atomic ones.
    pub(super) fn check_payload(
        &mut self,
        access: &Access,
        view: &View,
        roster: &Roster,
    ) -> Result<(), Race> {
        let is_long = self.retired.len() + self.newest().readers.len() >= MANY_ACCESSES;
        if let Some(fingerprint) =
            view.clock().fingerprint().filter(|_| is_long && access.kind == Kind::Read)
        {
            let retired = self.retired.iter().map(|(access, _)| access);
            let mut accesses = self.history.iter().flat_map(Store::atomic_accesses).chain(retired);
            let is_known =
                |it: &Access| !it.kind.modifies() || view.clock().knows((it.agent, it.epoch));
            if self.informed.contains(&fingerprint) || accesses.all(is_known) {
                self.informed.insert(fingerprint);
                return Ok(());
            }
            if self.chains.is_one() && self.newest().hides_older_from(view) {
                return Ok(());
            }
        }
        self.check_all(access, view, roster)
    }

    fn check_all(&self, access: &Access, view: &View, roster: &Roster) -> Result<(), Race> {
        // A stream's store needs no barrier to come before those who have seen it, or a later one.
        let has_landed = |earlier: &Access, index: usize| {
            earlier.kind.modifies()
                && roster.passages.is_stream(earlier.agent)
                && self.history.range(index..).any(|store| store.hides_older_from(view))
        };
        let observed = LazyCell::new(|| Observed::by(view, self));
        let check = |earlier: &Access, rank: Rank, index: usize| {
            let is_in_order = || observed.covers(rank) || has_landed(earlier, index);
            let checked = access.check(view, earlier, self.word.at, roster);
            checked.or_else(|race| if is_in_order() { Ok(()) } else { Err(race) })
        };
        // A plain write is its line's to check, byte by byte.
        for (index, store) in self.history.iter().enumerate() {
            if let Some(by) = store.by.as_ref().filter(|by| by.kind.is_atomic()) {
                check(by, store.rank, index)?;
            }
            if access.kind.modifies() {
                store
                    .readers
                    .iter()
                    .try_for_each(|reader| check(&reader.last, Rank::NONE, index))?;
            }
        }
        self.retired.iter().try_for_each(|(earlier, rank)| check(earlier, *rank, 0))
    }

    /// Checks an atomic access against the earlier ones. They nearly always have full scope, and
    /// then only the bus can make them race.
    #[inline(always)]
    pub(super) fn check_atomic(
        &mut self,
        access: &Access,
        is_narrow: bool,
        view: &View,
        roster: &Roster,
    ) -> Result<(), Race> {
        self.has_narrow_access |= is_narrow;
        self.has_block_scope |= access.scope == Scope::Block;
        self.has_host_access |= view.home == Home::Host;
        if self.has_narrow_access && (self.has_block_scope || self.has_host_access) {
            self.check_all(access, view, roster)?;
        }
        if access.kind == Kind::Update {
            let side = usize::from(view.home == Home::Host);
            self.updates[side] = Some((*access, self.newest().rank.next()));
            if let Some((other, rank)) = &self.updates[1 - side]
                && let Err(race) = access.check(view, other, self.word.at, roster)
                && !Observed::by(view, self).covers(*rank)
            {
                return Err(race);
            }
        }
        Ok(())
    }

    pub(crate) fn has_old_stores(&self) -> bool {
        self.history.len() > 1
    }

    /// Reads the store that lies `staleness` before the newest.
    #[inline]
    pub(crate) fn load(&mut self, staleness: usize, access: Access) -> (u64, Option<&Rc<Message>>) {
        let index = self.history.len() - 1 - staleness;
        let store = &mut self.history[index];
        let mut recent = store.readers.iter_mut().rev().take(READER_SEARCH_MAX);
        match recent
            .find(|reader| reader.last.agent == access.agent && reader.last.scope == access.scope)
        {
            Some(reader) => reader.last = access,
            None => store.readers.push(Reader { first_epoch: access.epoch, last: access }),
        }
        (store.value, store.message.as_ref())
    }

    /// The value of that store. Nobody learns of the look.
    pub(crate) fn glance(&self, staleness: usize) -> u64 {
        self.history[self.history.len() - 1 - staleness].value
    }

    /// What that store carries.
    pub(crate) fn message(&self, staleness: usize) -> Option<Rc<Message>> {
        self.history[self.history.len() - 1 - staleness].message.clone()
    }

    /// Puts `store` before the `lateness` newest.
    #[inline(always)]
    pub(super) fn insert(&mut self, mut store: Store, lateness: usize, view: &View) {
        if !self.informed.is_empty() {
            self.informed.clear();
        }
        let is_update = store.by.is_some_and(|by| by.kind == Kind::Update);
        let follows = lateness == 0 && (is_update || self.newest().hides_older_from(view));
        store.rank = if follows { self.newest().rank.next() } else { self.chains.begin() };
        if lateness == 0 && !(is_update && store.value == self.newest().value) {
            self.last_writer = store.by;
        }
        if self.history.len() == HISTORY_MAX
            && let Some(oldest) = self.history.pop_front()
        {
            if let Some(by) = oldest.by.filter(|by| by.kind.is_atomic()) {
                self.retire((by, oldest.rank), view);
            }
            store.readers = oldest.readers;
            store.readers.iter().for_each(|reader| self.retire((reader.last, Rank::NONE), view));
            store.readers.clear();
        }
        match lateness {
            0 => self.history.push_back(store),
            _ => self.history.insert(self.history.len() - lateness, store),
        }
    }

    /// `view` is about to store. Payload that races with an access before that store races with
    /// the store too, but a narrow scope might cover one and not the other.
    fn retire(&mut self, access: (Access, Rank), view: &View) {
        let keeps_all = self.has_narrow_access;
        let matters = |(it, _): &(Access, Rank)| keeps_all || !view.knows(it.agent, it.epoch);
        if !matters(&access) {
            return;
        }
        if self.retired.len() == self.retired.capacity() {
            let sort = |access: &Access| (access.agent, access.kind as u8, access.scope);
            self.retired.retain(matters);
            self.retired.sort_by_key(|(it, rank)| (sort(it), Reverse((it.epoch, *rank))));
            self.retired.dedup_by_key(|(it, _)| sort(it));
            self.retired.reserve(self.retired.len());
        }
        self.retired.push(access);
    }
}
