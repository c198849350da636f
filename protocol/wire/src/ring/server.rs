//! The ring's server end. Nothing here waits.

use std::ops::Range;

use warpcall_world::{Order, Scope};

use super::{
    PROGRESS_BYTES_MAX, Piece, Record, RingLayout, RingMemory, Status, TABLE_BYTES, header,
};
use crate::LayoutError;

/// A warp's requests mostly go to one end together.
const STRIPE_SLOTS_MAX: u32 = 32;

#[derive(Clone, Copy, Default)]
struct SlotState {
    /// Tickets taken for this slot whose requests have not been seen yet.
    expected: u32,
    in_progress: bool,
}

/// Finds published requests and answers them.
///
/// The ticket counter says which slots to watch. Each is watched until it shows START, so a client
/// that stalls with a ticket holds up nobody else.
#[derive(Clone)]
pub struct ServerEnd {
    layout: RingLayout,
    memory: RingMemory,
    /// It serves the stripes of slots whose number leaves the first when divided by the second.
    share: (u32, u32),
    tickets_seen: u32,
    slots: Vec<SlotState>,
    watched: Vec<u32>,
}

impl ServerEnd {
    /// Initialises the ring in `memory`. No client may be running yet.
    pub fn new(layout: RingLayout, memory: RingMemory) -> Result<Self, LayoutError> {
        layout.initialise(&*memory.ring)?;
        let slots = vec![SlotState::default(); layout.slots() as usize];
        let tickets_seen = layout.first_ticket();
        Ok(Self { layout, memory, share: (0, 1), tickets_seen, slots, watched: Vec::new() })
    }

    /// Deals the slots of a new end out to `count` ends, or to one for each slot if that is fewer.
    pub fn split(self, count: u32) -> Vec<Self> {
        let count = count.clamp(1, self.layout.slots());
        (0..count).map(|index| Self { share: (index, count), ..self.clone() }).collect()
    }

    /// The steps below `end` at which the tickets from the last one seen fall to this end.
    fn own_steps(&self, end: u32) -> impl Iterator<Item = u32> + use<> {
        let (layout, first, (index, count)) = (self.layout, self.tickets_seen, self.share);
        let stripe = 1 << (layout.slots() / count).min(STRIPE_SLOTS_MAX).ilog2();
        let mut step = 0;
        let stripes = std::iter::from_fn(move || {
            let slot = (step < end).then(|| layout.slot_of(first.wrapping_add(step)))?;
            let steps = step..end.min(step + stripe - slot % stripe);
            step = steps.end;
            Some(if slot / stripe % count == index { steps } else { 0..0 })
        });
        stripes.flatten()
    }

    /// The ticket counter as last seen, if only a change of it can bring a request.
    pub fn quiet_tickets(&self) -> Option<u32> {
        self.watched.is_empty().then_some(self.tickets_seen)
    }

    /// The ring and its heaps.
    pub fn memory(&self) -> &RingMemory {
        &self.memory
    }

    /// Takes every request that has been published since the last call. `ticketed` hears of each
    /// slot that had no ticket out, and now has.
    pub fn poll(&mut self, taken: &mut Vec<ServedSlot>, ticketed: impl FnMut(u32)) {
        self.watch_new_tickets(ticketed);
        let ring = &self.memory.ring;
        self.watched.retain(|&slot| {
            let (state, at) = (&mut self.slots[slot as usize], RingLayout::slot_offset(slot));
            // Acquire: START publishes the record and the up heap.
            if state.in_progress
                || ring.load(at + Record::STATUS, Order::Acquire, Scope::System) != Status::START.0
                // Acquire: from a client that stores START first, this word publishes the rest.
                || ring.load(at + Record::GUARD, Order::Acquire, Scope::System) != 0
            {
                return true;
            }
            // Relaxed: it publishes nothing.
            ring.store(at + Record::STATUS, Status::IN_PROGRESS.0, Order::Relaxed, Scope::System);
            let mut bytes = [0; Record::BYTES];
            ring.read(at, &mut bytes);
            let request = Record::decode(&bytes);
            taken.push(ServedSlot {
                slot,
                request,
                compression: request.compression,
                delivered: 0,
                delivered2: 0,
            });
            *state = SlotState { expected: state.expected - 1, in_progress: true };
            state.expected > 0
        });
    }

    /// A counter that leaps, or runs backwards, only makes this watch every slot.
    fn watch_new_tickets(&mut self, mut ticketed: impl FnMut(u32)) {
        // Relaxed: each slot's own status says when it may be read.
        let tickets = self.memory.ring.load(header::TICKETS, Order::Relaxed, Scope::System);
        let (new, slots) = (tickets.wrapping_sub(self.tickets_seen), self.layout.slots());
        for step in self.own_steps(new.min(slots)) {
            let slot = self.layout.slot_of(self.tickets_seen.wrapping_add(step));
            let state = &mut self.slots[slot as usize];
            if state.expected == 0 {
                self.watched.push(slot);
                ticketed(slot);
            }
            state.expected = state.expected.saturating_add((new - step).div_ceil(slots));
        }
        self.tickets_seen = tickets;
    }

    /// Whether a ticket for `slot` is out whose request has not been taken yet.
    pub fn expects(&self, slot: u32) -> bool {
        self.slots[slot as usize].expected > 0
    }

    /// A slot's status, for a report.
    pub fn status(&self, slot: u32) -> Status {
        // Relaxed: nothing is read on the strength of it.
        let at = RingLayout::slot_offset(slot) + Record::STATUS;
        Status(self.memory.ring.load(at, Order::Relaxed, Scope::System))
    }

    /// Puts the ticket counter back, and forgets the tickets that were never used. No client may
    /// be running.
    pub fn reset(&mut self) {
        self.tickets_seen = self.layout.first_ticket();
        self.watched.drain(..).for_each(|slot| self.slots[slot as usize].expected = 0);
        // Relaxed: the next launch comes after it.
        self.memory.ring.store(header::TICKETS, self.tickets_seen, Order::Relaxed, Scope::System);
    }

    /// Gives the slot back with `answer`'s status, `offset`, `count`, `data` and `data2`.
    pub fn finish(&mut self, served: &ServedSlot, answer: &Record) {
        let (ring, at) = (&self.memory.ring, RingLayout::slot_offset(served.slot));
        let (old, new) = (served.request.encode(), answer.encode());
        // The fields between these may be in use by a client that follows the progress.
        let outputs = [
            Record::OFFSET..Record::NAME,
            Record::DATA..Record::COMPRESSION,
            Record::DATA2..Record::PADDING,
        ];
        for field in outputs.into_iter().filter(|field| old[field.clone()] != new[field.clone()]) {
            ring.write(at + field.start, &new[field]);
        }
        // Relaxed: the status publishes it, before any client can store its own.
        ring.store(at + Record::GUARD, 1, Order::Relaxed, Scope::System);
        // Release, and last: it publishes the answer, and the slot is the client's from here on.
        ring.store(at + Record::STATUS, answer.status.0, Order::Release, Scope::System);
        self.slots[served.slot as usize].in_progress = false;
    }
}

/// A request that the server has taken and not yet answered.
#[derive(Debug)]
pub struct ServedSlot {
    slot: u32,
    request: Record,
    compression: u32,
    delivered: usize,
    delivered2: usize,
}

fn append(memory: &RingMemory, room: &Range<usize>, delivered: &mut usize, bytes: &[u8]) -> bool {
    let fits = bytes.len() <= room.len().saturating_sub(*delivered);
    if fits && !bytes.is_empty() {
        memory.down.write(room.start + *delivered, bytes);
        *delivered += bytes.len();
    }
    fits
}

impl ServedSlot {
    /// The slot's number.
    pub fn slot(&self) -> u32 {
        self.slot
    }

    /// The one copy of the request that was taken.
    pub fn request(&self) -> &Record {
        &self.request
    }

    /// How many bytes of result have been delivered.
    pub fn delivered(&self) -> usize {
        self.delivered
    }

    /// Appends `bytes` to the result in `room`, a validated range of the down heap. Returns false,
    /// having written nothing, if they do not fit.
    #[must_use]
    pub fn deliver(&mut self, memory: &RingMemory, room: &Range<usize>, bytes: &[u8]) -> bool {
        append(memory, room, &mut self.delivered, bytes)
    }

    /// How many bytes have been delivered to the second range.
    pub fn delivered2(&self) -> usize {
        self.delivered2
    }

    /// As [`deliver`](Self::deliver), for the second range.
    #[must_use]
    pub fn deliver2(&mut self, memory: &RingMemory, room: &Range<usize>, bytes: &[u8]) -> bool {
        append(memory, room, &mut self.delivered2, bytes)
    }

    /// Delivers one piece of a streamed result and publishes the progress. Returns false if the
    /// piece does not fit, or comes out of order.
    #[must_use]
    pub fn publish(&mut self, memory: &RingMemory, room: &Range<usize>, piece: &Piece) -> bool {
        let delivered = match piece {
            Piece::ChooseRaw => return self.choose_raw(memory),
            Piece::EmptyTable => {
                self.delivered == 0 && self.deliver(memory, room, &[0; TABLE_BYTES])
            }
            Piece::Bytes(bytes) => self.deliver(memory, room, bytes),
            Piece::Block { index, bytes } => {
                let has_entry = room.start.is_multiple_of(4)
                    && self.delivered >= TABLE_BYTES
                    && *index < TABLE_BYTES / 4;
                let delivered = has_entry && self.deliver(memory, room, bytes);
                if delivered {
                    // Atomic because clients read the table as it fills; progress orders it.
                    let entry = room.start + 4 * index;
                    memory.down.store(entry, bytes.len() as u32, Order::Relaxed, Scope::System);
                }
                delivered
            }
        };
        if delivered {
            self.publish_progress(memory);
        }
        delivered
    }

    /// Publishes the next `length` bytes of a raw result, which have been put in its room already.
    pub fn publish_in_place(&mut self, memory: &RingMemory, length: usize) {
        let end = self.delivered + length;
        while self.delivered < end {
            self.delivered = end.min(self.delivered + PROGRESS_BYTES_MAX);
            self.publish_progress(memory);
        }
    }

    fn publish_progress(&self, memory: &RingMemory) {
        let at = RingLayout::slot_offset(self.slot) + Record::PROGRESS;
        // Release: it publishes the bytes that it covers, their table entries and the codec.
        memory.ring.store(at, self.delivered as u32, Order::Release, Scope::System);
    }

    /// Zeroes the compression word. Returns false if it is too late for that.
    pub fn choose_raw(&mut self, memory: &RingMemory) -> bool {
        if self.delivered == 0 && self.compression != 0 {
            self.compression = 0;
            memory.ring.write(RingLayout::slot_offset(self.slot) + Record::COMPRESSION, &[0; 4]);
        }
        self.compression == 0
    }
}
