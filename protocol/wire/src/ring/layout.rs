//! Where the ring's header and slots lie.

use std::sync::Arc;

use warpcall_world::Memory;

use super::Record;
use crate::{LayoutError, require_size};

/// Byte offsets in the ring's header. The words not named here belong to the program.
pub mod header {
    /// The ticket counter, to which clients add.
    pub const TICKETS: usize = 0;
    /// The program's exit code.
    pub const EXIT_CODE: usize = 4;
    /// The number of slots.
    pub const SLOT_COUNT: usize = 8;
    /// How many launches have ended.
    pub const RUNS: usize = 12;
    /// Whether the host should launch the program again.
    pub const RERUN: usize = 16;
    /// Non-zero once the program has exited.
    pub const EXITED: usize = 20;
    /// The header's length.
    pub const BYTES: usize = 64;
}

/// The three allocations that a ring's two ends share.
#[derive(Clone)]
pub struct RingMemory {
    /// The header and the slots: [`RingLayout::ring_bytes`] long.
    pub ring: Arc<dyn Memory>,
    /// Paths and payloads, which only clients write.
    pub up: Arc<dyn Memory>,
    /// Results, which only the server writes.
    pub down: Arc<dyn Memory>,
}

/// The shape of a ring.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RingLayout {
    slots: u32,
    first_ticket: u32,
}

impl RingLayout {
    /// The most slots that a ring may have.
    pub const SLOTS_MAX: u32 = 1 << 20;

    /// A ring of `slots` slots. Only a power of two divides 2^32, and so keeps tickets and slots
    /// in step when the counter wraps.
    pub fn new(slots: u32) -> Result<Self, LayoutError> {
        if !slots.is_power_of_two() || slots > Self::SLOTS_MAX {
            return Err(LayoutError::SlotCount { slots, max: Self::SLOTS_MAX });
        }
        Ok(Self { slots, first_ticket: 0 })
    }

    /// Starts the ticket counter at `first_ticket` instead of 0.
    pub fn starting_at(self, first_ticket: u32) -> Self {
        Self { first_ticket, ..self }
    }

    /// The number of slots.
    pub fn slots(self) -> u32 {
        self.slots
    }

    /// The ticket counter's initial value.
    pub fn first_ticket(self) -> u32 {
        self.first_ticket
    }

    /// The length of the header and the slots.
    pub fn ring_bytes(self) -> usize {
        Self::slot_offset(self.slots)
    }

    /// The length of the clients' lap counters, which live in zeroed device memory.
    pub fn lap_bytes(self) -> usize {
        4 * self.slots as usize
    }

    /// The slot that `ticket` names.
    pub fn slot_of(self, ticket: u32) -> u32 {
        ticket & (self.slots - 1)
    }

    /// The value of its slot's lap counter at which it is `ticket`'s turn.
    pub fn lap_of(self, ticket: u32) -> u32 {
        ticket.wrapping_sub(self.first_ticket) & !(self.slots - 1)
    }

    /// Where a slot's record starts.
    pub fn slot_offset(slot: u32) -> usize {
        header::BYTES + Record::BYTES * slot as usize
    }

    /// The slot that holds the byte at `offset`, and the offset within its record.
    pub fn slot_at(offset: usize) -> Option<(u32, usize)> {
        let offset = offset.checked_sub(header::BYTES)?;
        Some((u32::try_from(offset / Record::BYTES).ok()?, offset % Record::BYTES))
    }

    /// Names the flag or the record at `offset`, for a report.
    pub fn describe(offset: usize) -> String {
        match Self::slot_at(offset) {
            None if offset == header::TICKETS => "the ticket counter".to_owned(),
            None => format!("byte {offset} of the ring's header"),
            Some((slot, Record::STATUS)) => format!("the status of slot {slot}"),
            Some((slot, Record::PROGRESS)) => format!("the progress of slot {slot}"),
            Some((slot, byte)) => format!("byte {byte} of slot {slot}"),
        }
    }

    /// Frees every slot and writes the header, whatever the memory held. No client may be running.
    pub fn initialise(self, ring: &dyn Memory) -> Result<(), LayoutError> {
        require_size("ring", ring, self.ring_bytes())?;
        let mut image = vec![0; self.ring_bytes()];
        let words = [
            (header::TICKETS, self.first_ticket),
            (header::SLOT_COUNT, self.slots),
            (header::RERUN, 1),
        ];
        let guards = (0..self.slots).map(|slot| (Self::slot_offset(slot) + Record::GUARD, 1));
        for (at, value) in words.into_iter().chain(guards) {
            image[at..at + 4].copy_from_slice(&value.to_le_bytes());
        }
        ring.write(0, &image);
        Ok(())
    }
}
