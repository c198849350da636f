//! The pinned memory of one queue pair, which the CPU, the streams and the NIC share.
//!
//! | Offset | What | Who writes it |
//! |---|---|---|
//! | 0 | The doorbell record: how many sends are in the ring | An executor |
//! | 4 | The same for receives | The CPU |
//! | 8 | The doorbell register: the queue pair's number, then the count of sends to release | An executor |
//! | 64 | The send ring, then the receive ring: 64 bytes an entry | The CPU |
//! | Then | The two completion rings: 32 bytes a slot | The NIC, but for each slot's busy mark |
//!
//! Counts have 16 bits, and are big-endian words as on a Mellanox card.

use std::sync::Arc;

use warpcall_world::{Device, DeviceError, Memory, MemoryKind, Order, Place, Scope};

use crate::{Completion, Error, INLINE_BYTES_MAX, QueueOptions, Status};

pub(crate) const SEND_RECORD: usize = 0;
pub(crate) const RECEIVE_RECORD: usize = 4;
pub(crate) const DOORBELL: usize = 8;
pub(crate) const DOORBELL_COUNT: usize = DOORBELL + 4;
/// Clear on even laps, and set on odd ones and at first. It is the sign, so GEQ 0 can stand for NOR.
pub(crate) const OWNER_BIT: u32 = 1 << 31;

const HEADER_BYTES: usize = 64;
const ENTRY_BYTES: usize = 64;
const SLOT_BYTES: usize = 32;
/// A slot holds an id, a length, a status, the owner word and the busy mark.
const OWNER_AT: usize = 16;
const BUSY_AT: usize = 20;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Side {
    Send,
    Receive,
}

/// One send or receive in its ring.
pub(crate) struct Entry {
    pub(crate) id: u64,
    pub(crate) address: u64,
    pub(crate) length: usize,
    pub(crate) inline: Option<[u8; INLINE_BYTES_MAX]>,
}

pub(crate) struct Rings {
    pub(crate) place: Place,
    pub(crate) memory: Arc<dyn Memory>,
    pub(crate) number: u32,
    pub(crate) options: QueueOptions,
}

fn field<const BYTES: usize>(bytes: &[u8], at: usize) -> [u8; BYTES] {
    std::array::from_fn(|index| bytes[at + index])
}

impl Rings {
    pub(crate) fn allocate(
        device: &dyn Device,
        number: u32,
        options: QueueOptions,
    ) -> Result<Self, Error> {
        let size = HEADER_BYTES + 2 * options.depth * (ENTRY_BYTES + SLOT_BYTES);
        let allocation = device.allocate(MemoryKind::Pinned, size)?;
        let memory = allocation.shared().ok_or(DeviceError::NotSupported)?;
        let rings = Self { place: Place::new(allocation), memory, number, options };
        let mut image = vec![0; size];
        let mut put = |at: usize, word: u32| image[at..][..4].copy_from_slice(&word.to_le_bytes());
        for at in [SEND_RECORD, RECEIVE_RECORD, DOORBELL_COUNT] {
            put(at, rings.count_word(0));
        }
        put(DOORBELL, number);
        for index in 0..rings.depth() {
            put(rings.owner_at(Side::Send, index), OWNER_BIT);
            put(rings.owner_at(Side::Receive, index), OWNER_BIT);
        }
        rings.memory.write(0, &image);
        Ok(rings)
    }

    pub(crate) fn depth(&self) -> u64 {
        self.options.depth as u64
    }

    /// How a record or the register says that `total` entries have been made.
    pub(crate) fn count_word(&self, total: u64) -> u32 {
        u32::from(self.options.first_count.wrapping_add(total as u16)).swap_bytes()
    }

    /// How far the count in `word` is ahead of `total`, unless no ring could hold that many.
    pub(crate) fn lead(&self, word: u32, total: u64) -> Option<u64> {
        let count = |word: u32| word.swap_bytes() as u16;
        let lead = count(word).wrapping_sub(count(self.count_word(total)));
        Some(u64::from(lead)).filter(|&lead| lead <= self.depth())
    }

    fn position(&self, side: Side, index: u64) -> usize {
        side as usize * self.options.depth + (index % self.depth()) as usize
    }

    fn entry_at(&self, side: Side, index: u64) -> usize {
        HEADER_BYTES + self.position(side, index) * ENTRY_BYTES
    }

    fn slot_at(&self, side: Side, index: u64) -> usize {
        HEADER_BYTES
            + 2 * self.options.depth * ENTRY_BYTES
            + self.position(side, index) * SLOT_BYTES
    }

    pub(crate) fn owner_at(&self, side: Side, index: u64) -> usize {
        self.slot_at(side, index) + OWNER_AT
    }

    pub(crate) fn busy_at(&self, side: Side, index: u64) -> usize {
        self.slot_at(side, index) + BUSY_AT
    }

    /// The owner bit of its slot once completion `index` is there.
    pub(crate) fn owner_of(&self, index: u64) -> u32 {
        if (index / self.depth()).is_multiple_of(2) { 0 } else { OWNER_BIT }
    }

    pub(crate) fn write_entry(&self, side: Side, index: u64, entry: &Entry) {
        let fields: [&[u8]; 5] = [
            &entry.id.to_le_bytes(),
            &entry.address.to_le_bytes(),
            &(entry.length as u32).to_le_bytes(),
            &u32::from(entry.inline.is_some()).to_le_bytes(),
            &entry.inline.unwrap_or([0; INLINE_BYTES_MAX]),
        ];
        self.memory.write(self.entry_at(side, index), &fields.concat());
    }

    /// Copies it out once. Nothing in it can be trusted.
    pub(crate) fn read_entry(&self, side: Side, index: u64) -> Entry {
        let mut bytes = [0; ENTRY_BYTES];
        self.memory.read(self.entry_at(side, index), &mut bytes);
        Entry {
            id: u64::from_le_bytes(field(&bytes, 0)),
            address: u64::from_le_bytes(field(&bytes, 8)),
            length: u32::from_le_bytes(field(&bytes, 16)) as usize,
            inline: (field(&bytes, 20) != [0; 4]).then(|| field(&bytes, 24)),
        }
    }

    pub(crate) fn write_completion(&self, side: Side, index: u64, completion: Completion) {
        let Completion { id, status, bytes } = completion;
        let fields: [&[u8]; 3] =
            [&id.to_le_bytes(), &(bytes as u32).to_le_bytes(), &(status as u32).to_le_bytes()];
        self.memory.write(self.slot_at(side, index), &fields.concat());
        let owner_at = self.owner_at(side, index);
        // Release: whoever sees the bit may read the slot and the message, and reuse the buffer.
        self.memory.store(owner_at, self.owner_of(index), Order::Release, Scope::System);
    }

    pub(crate) fn read_completion(&self, side: Side, index: u64) -> Option<Completion> {
        // Acquire: it pairs with the store above.
        let owner = self.memory.load(self.owner_at(side, index), Order::Acquire, Scope::System);
        (owner & OWNER_BIT == self.owner_of(index)).then(|| {
            let mut slot = [0; OWNER_AT];
            self.memory.read(self.slot_at(side, index), &mut slot);
            Completion {
                id: u64::from_le_bytes(field(&slot, 0)),
                bytes: u32::from_le_bytes(field(&slot, 8)) as usize,
                status: Status::from_code(u32::from_le_bytes(field(&slot, 12))),
            }
        })
    }
}
