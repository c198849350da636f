//! Which bytes unfinished work will touch. Races, early frees and poison all follow from that.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use warpcall_storage::{Direction, Transfer};
use warpcall_world::Place;

use super::Ticket;
use super::poison::{Poison, common};
use crate::journal;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Holder {
    /// A blocking call, on this thread.
    Call {
        thread: u64,
    },
    /// A batch entry, by its number in the storage.
    Entry {
        number: u64,
    },
    Stream,
}

/// What is done to the bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Use {
    FileRead,
    FileWrite,
    Fill,
    CopyTo,
    CopyFrom,
    /// Any of them may change, or none. It accuses nobody.
    Unknown,
}

#[derive(Clone)]
pub(crate) struct Claim {
    holder: Holder,
    purpose: Use,
    /// It keeps the bytes mapped.
    place: Place,
    length: usize,
}

impl Claim {
    pub(crate) fn of_stream(purpose: Use, place: &Place, length: usize) -> Self {
        Self { holder: Holder::Stream, purpose, place: place.clone(), length }
    }

    pub(crate) fn of_transfer(holder: Holder, transfer: &Transfer) -> Self {
        let purpose =
            if transfer.direction == Direction::Read { Use::FileRead } else { Use::FileWrite };
        Self { holder, purpose, place: transfer.memory.clone(), length: transfer.size }
    }

    fn bytes(&self) -> Range<u64> {
        self.place.address()..self.place.address().saturating_add(self.length as u64)
    }

    fn meets(&self, bytes: &Range<u64>) -> bool {
        !common(&self.bytes(), bytes).is_empty()
    }

    fn changes_memory(&self) -> bool {
        !matches!(self.purpose, Use::FileWrite | Use::CopyFrom)
    }

    fn clashes_with(&self, other: &Self) -> bool {
        (self.holder == Holder::Stream) != (other.holder == Holder::Stream)
            && ![self.purpose, other.purpose].contains(&Use::Unknown)
            && (self.changes_memory() || other.changes_memory())
            && self.meets(&other.bytes())
    }

    fn poisons(&self) -> bool {
        self.purpose == Use::FileRead && !matches!(self.holder, Holder::Call { .. })
    }
}

/// It has no address in it, so that a seed tells the same story each time.
impl fmt::Display for Claim {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let manner = match self.holder {
            Holder::Call { .. } => "blocking",
            Holder::Entry { .. } => "batch",
            Holder::Stream => "stream-ordered",
        };
        let action = match self.purpose {
            Use::FileRead => "read",
            Use::FileWrite => "write",
            Use::Fill => "fill",
            Use::CopyTo | Use::CopyFrom => "copy",
            Use::Unknown => "transfer",
        };
        write!(f, "a {manner} {action} of {} bytes", self.length)
    }
}

/// Stream work and a transfer that no stream orders use the same bytes, and one writes them.
pub(super) struct Clash<'a> {
    /// The stream work's ticket.
    pub(super) work: Ticket,
    pub(super) ordered: &'a Claim,
    pub(super) unordered: &'a Claim,
}

#[derive(Default)]
pub(crate) struct Claims {
    held: BTreeMap<Ticket, Vec<Claim>>,
    poison: Poison,
}

impl Claims {
    fn meeting(&self, bytes: &Range<u64>) -> impl Iterator<Item = &Claim> {
        self.held.values().flatten().filter(|claim| claim.meets(bytes))
    }

    /// Who holds each ticket.
    pub(crate) fn holders(&self) -> Vec<(Holder, Ticket)> {
        self.held.iter().filter_map(|(&ticket, it)| Some((it.first()?.holder, ticket))).collect()
    }

    pub(crate) fn may_change(&self, bytes: &Range<u64>) -> bool {
        self.meeting(bytes).any(Claim::changes_memory)
    }

    pub(crate) fn add(&mut self, ticket: Ticket, claims: Vec<Claim>) {
        claims.iter().filter(|it| it.poisons()).for_each(|it| self.poison.apply(&it.bytes()));
        self.held.insert(ticket, claims);
    }

    /// Whether a blocking call or a batch entry is in flight.
    pub(super) fn has_unordered(&self) -> bool {
        self.held.values().flatten().any(|claim| claim.holder != Holder::Stream)
    }

    pub(super) fn has_entry_on(&self, bytes: &Range<u64>) -> bool {
        self.meeting(bytes).any(|claim| matches!(claim.holder, Holder::Entry { .. }))
    }

    /// The clashes that `ticket` has a part in, on either side.
    pub(super) fn clashes(&self, ticket: Ticket) -> Vec<Clash<'_>> {
        let mut clashes = Vec::new();
        for own in self.held.get(&ticket).into_iter().flatten() {
            for (&other_ticket, others) in &self.held {
                clashes.extend(others.iter().filter(|other| own.clashes_with(other)).map(
                    |other| match own.holder {
                        Holder::Stream => Clash { work: ticket, ordered: own, unordered: other },
                        _ => Clash { work: other_ticket, ordered: other, unordered: own },
                    },
                ));
            }
        }
        clashes
    }

    /// Adds the claim of a transfer that no stream orders.
    pub(crate) fn add_unordered(&mut self, ticket: Ticket, claim: Claim) {
        if claim.changes_memory() && !claim.poisons() {
            // Reads may overlap, and this one runs now.
            self.poison.lift(&claim.bytes());
        }
        self.add(ticket, vec![claim]);
    }

    /// Reports if a `suspect` still has a claim on `bytes`, which are being freed.
    pub(crate) fn check_free(&self, bytes: &Range<u64>, suspect: impl Fn(Holder) -> bool) {
        let is_user = |claim: &&Claim| claim.purpose != Use::Unknown && suspect(claim.holder);
        if let Some(claim) = self.meeting(bytes).find(is_user) {
            let reason = match claim.holder {
                Holder::Call { .. } => "another thread is still making",
                Holder::Entry { .. } => "nobody has collected the event of",
                Holder::Stream => "its stream has not waited for",
            };
            let size = bytes.end - bytes.start;
            journal::finding(format_args!(
                "freed in flight: {size} bytes were freed, but {reason} {claim}"
            ));
        }
    }

    /// Poisons the parts of `bytes` that reads from before `ticket` still claim.
    fn poison_again(&mut self, bytes: &Range<u64>, ticket: Ticket) -> Option<&Claim> {
        let earlier = self.held.range(..ticket).flat_map(|(_, claims)| claims);
        let reads = earlier.filter(|claim| claim.poisons() && claim.meets(bytes));
        reads.fold(None, |first, read| {
            self.poison.apply(&common(&read.bytes(), bytes));
            first.or(Some(read))
        })
    }

    /// Does a ticket's work, and ends its claims. The work sees the poison of earlier reads, which
    /// it should have waited for, and not that of later ones, which wait for it.
    pub(crate) fn redeem(&mut self, ticket: Ticket, work: impl FnOnce()) {
        let claims = self.held.remove(&ticket).unwrap_or_default();
        claims.iter().for_each(|claim| self.poison.lift(&claim.bytes()));
        for claim in claims.iter().filter(|claim| !claim.changes_memory()) {
            if let Some(read) = self.poison_again(&claim.bytes(), ticket) {
                journal::deed(format_args!(
                    "gave poison to {claim}, as {read} was still in flight"
                ));
                // The work may also write some of these bytes.
                claims
                    .iter()
                    .filter(|it| it.changes_memory())
                    .for_each(|it| self.poison.lift(&it.bytes()));
            }
        }
        work();
        claims.iter().for_each(|claim| _ = self.poison_again(&claim.bytes(), Ticket::MAX));
    }

    /// Ends a ticket's claims, and leaves its bytes as they were before it.
    pub(crate) fn release(&mut self, ticket: Ticket) {
        for claim in self.held.remove(&ticket).iter().flatten().filter(|claim| claim.poisons()) {
            self.poison.lift(&claim.bytes());
            self.poison_again(&claim.bytes(), Ticket::MAX);
        }
    }
}
