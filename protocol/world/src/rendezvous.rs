//! The bookkeeping of a warp's collectives, shared by everything that runs lanes.

use std::mem::discriminant;

use crate::{Collective, LaneMask};

/// A collective whose result hardware leaves undefined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum WarpMisuse {
    /// The mask leaves out the calling lane.
    #[error("calls a warp operation whose mask ({0}) leaves it out")]
    CallerOutsideMask(LaneMask),
    /// A shuffle names a lane that takes no part in it.
    #[error("takes part in a shuffle from lane {0}, which does not")]
    SourceOutsideGroup(u32),
}

#[derive(Clone, Copy)]
struct Seat {
    mask: LaneMask,
    operation: Collective,
    key: u128,
    result: u64,
}

/// Which lanes of one warp wait for which. It never blocks: the caller suspends and resumes lanes.
pub struct Rendezvous {
    seats: Vec<Seat>,
    live: u64,
    waiting: u64,
    gathering: u64,
}

fn is_same_kind(one: Collective, other: Collective) -> bool {
    match (one, other) {
        (Collective::Exchange { kind, .. }, Collective::Exchange { kind: other, .. }) => {
            kind == other
        }
        _ => discriminant(&one) == discriminant(&other),
    }
}

impl Rendezvous {
    /// A warp in which the lanes of `live` run.
    pub fn new(live: LaneMask) -> Self {
        let seat = Seat { mask: LaneMask::EMPTY, operation: Collective::Sync, key: 0, result: 0 };
        let seats = vec![seat; 64 - live.0.leading_zeros() as usize];
        Self { seats, live: live.0, waiting: 0, gathering: 0 }
    }

    /// Enters `lane` into a collective. Returns the lanes that may now go on, if it was the last.
    #[inline]
    pub fn arrive(
        &mut self,
        lane: u32,
        mask: LaneMask,
        operation: Collective,
    ) -> Result<LaneMask, WarpMisuse> {
        if !mask.contains(lane) {
            return Err(WarpMisuse::CallerOutsideMask(mask));
        }
        let seat = &mut self.seats[lane as usize];
        (seat.mask, seat.operation) = (mask, operation);
        self.waiting |= 1 << lane;
        let is_last = mask.0 & self.live & !self.waiting == 0;
        if is_last { self.complete(lane) } else { Ok(LaneMask::EMPTY) }
    }

    /// Ends `lane`. As on hardware, nobody waits for it any longer: returns the groups set free.
    pub fn exit(&mut self, lane: u32) -> Result<Vec<LaneMask>, WarpMisuse> {
        self.live &= !(1 << lane);
        let mut freed = Vec::new();
        for waiter in LaneMask(self.waiting).lanes() {
            if LaneMask(self.waiting).contains(waiter) {
                freed.extend(Some(self.complete(waiter)?).filter(|group| !group.is_empty()));
            }
        }
        Ok(freed)
    }

    fn complete(&mut self, lane: u32) -> Result<LaneMask, WarpMisuse> {
        let group = LaneMask(self.seats[lane as usize].mask.0 & self.live);
        if group.0 & !self.waiting != 0 || !self.missing(lane).is_empty() {
            return Ok(LaneMask::EMPTY);
        }
        self.waiting &= !group.0;
        if matches!(self.operation(lane), Collective::Exchange { .. }) {
            group.lanes().for_each(|member| self.seats[member as usize].result = group.0);
            return Ok(group);
        }
        let voted = |&lane: &u32| self.operation(lane) == Collective::Ballot(true);
        let votes: LaneMask = group.lanes().filter(voted).collect();
        for member in group.lanes() {
            self.seats[member as usize].result = match self.operation(member) {
                Collective::Sync | Collective::Ballot(_) | Collective::Exchange { .. } => votes.0,
                Collective::Shuffle { from, .. } => {
                    match group.contains(from).then(|| self.operation(from)) {
                        Some(Collective::Shuffle { value, .. }) => value,
                        _ => return Err(WarpMisuse::SourceOutsideGroup(from)),
                    }
                }
            };
        }
        Ok(group)
    }

    /// The lanes that `lane`'s collective still waits for.
    pub fn missing(&self, lane: u32) -> LaneMask {
        let own = &self.seats[lane as usize];
        let arrived = |other: u32| {
            let seat = &self.seats[other as usize];
            LaneMask(self.waiting).contains(other)
                && seat.mask == own.mask
                && is_same_kind(seat.operation, own.operation)
        };
        LaneMask(own.mask.0 & self.live).lanes().filter(|&other| !arrived(other)).collect()
    }

    /// The collective that `lane` entered last.
    #[inline]
    pub fn operation(&self, lane: u32) -> Collective {
        self.seats[lane as usize].operation
    }

    /// Offers `lane` for a converged group; [`form_group`](Self::form_group) settles which.
    pub fn gather(&mut self, lane: u32, key: u128) {
        self.seats[lane as usize].key = key;
        self.gathering |= 1 << lane;
    }

    /// The lanes that are on offer and have no group yet.
    pub fn gathering(&self) -> LaneMask {
        LaneMask(self.gathering)
    }

    /// The lowest of those that have the lowest key.
    pub fn first_gathering(&self) -> Option<u32> {
        self.gathering().lanes().min_by_key(|&lane| self.seats[lane as usize].key)
    }

    /// Groups `lane` with the gathering lanes of `among` that share its key.
    pub fn form_group(&mut self, lane: u32, among: LaneMask) -> LaneMask {
        let key = self.seats[lane as usize].key;
        let group: LaneMask = LaneMask(self.gathering & (among.0 | 1 << lane))
            .lanes()
            .filter(|&other| self.seats[other as usize].key == key)
            .collect();
        for member in group.lanes() {
            self.seats[member as usize].result = group.0;
        }
        self.gathering &= !group.0;
        group
    }

    /// What `lane`'s last collective or gathering came to, once it is over.
    pub fn result(&self, lane: u32) -> Option<u64> {
        let pending = LaneMask(self.waiting | self.gathering).contains(lane);
        (!pending).then(|| self.seats[lane as usize].result)
    }
}
