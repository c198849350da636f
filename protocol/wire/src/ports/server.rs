//! The ports' server end. Nothing here waits: the caller polls for its turn.

use warpcall_world::{LaneMask, Memory, Order, Scope, Update};

use super::{Doorbell, Header, Packet, PortLayout, Release, Side};
use crate::{LayoutError, require_size};

const LANES_MAX: usize = 64;

/// What a look at the client's mailbox showed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    /// Nothing has changed.
    Unchanged,
    /// The client has flipped, and the port is now the server's.
    Received,
    /// The client stored this value out of turn, or it is neither 0 nor 1.
    Illegal(u32),
}

/// The server's state of one port. Each port has one of these, so the server needs no lock bits.
#[derive(Debug)]
pub struct ServerPort {
    layout: PortLayout,
    port: u32,
    inbox: u32,
    outbox: u32,
}

impl ServerPort {
    /// A port of a region that has just been initialised.
    pub fn new(layout: PortLayout, port: u32) -> Self {
        Self { layout, port, inbox: 0, outbox: 0 }
    }

    /// The release whose wire it has.
    pub fn release(&self) -> Release {
        self.layout.release()
    }

    /// The client's mailbox as last seen.
    #[inline]
    pub fn inbox(&self) -> u32 {
        self.inbox
    }

    /// Whether the server may touch the header and the slots.
    #[inline]
    pub fn owns(&self) -> bool {
        self.inbox != self.outbox
    }

    /// Looks at the client's mailbox.
    pub fn poll(&mut self, region: &dyn Memory) -> Turn {
        // Acquire: the client's flip publishes its writes, and ends its reads.
        let inbox =
            region.load(self.layout.outbox(Side::Client, self.port), Order::Acquire, Scope::System);
        let turn = if inbox == self.inbox {
            Turn::Unchanged
        } else if self.owns() || inbox > 1 {
            Turn::Illegal(inbox)
        } else {
            Turn::Received
        };
        self.inbox = inbox;
        turn
    }

    /// Copies the header out. Its lanes are not validated.
    pub fn header(&self, region: &dyn Memory) -> Header {
        debug_assert!(self.owns());
        let mut bytes = [0; Header::BYTES];
        region.read(self.layout.header(self.port), &mut bytes);
        Header::decode(bytes, self.layout.release())
    }

    /// Has the header and the start of the slots on their way into the cache.
    pub fn prefetch(&self, region: &dyn Memory) {
        let (header, slots) = (self.layout.header(self.port), self.layout.slot(self.port, 0));
        region.prefetch(header..header + 1);
        region.prefetch(slots..self.layout.slot(self.port, self.layout.lanes() - 1) + 1);
    }

    /// How many of each slot's words move, for a message that needs `words`.
    #[inline]
    pub fn words_moved(&self, words: usize) -> usize {
        if self.layout.is_packed() { words } else { Packet::WORDS }
    }

    /// Copies the slots of `lanes`, which the layout must have, to one of `packets` each. Of packed
    /// ones it copies only the first `words`.
    pub fn read(&self, region: &dyn Memory, lanes: LaneMask, packets: &mut [Packet], words: usize) {
        debug_assert!(self.owns());
        for run in lanes.runs() {
            let into = &mut packets[lanes.rank(run.start) as usize..][..run.len()];
            if !self.layout.is_packed() {
                region.read(self.layout.slot(self.port, run.start), bytemuck::cast_slice_mut(into));
                continue;
            }
            let row = &mut [[0; 8]; LANES_MAX][..run.len()];
            for word in 0..words {
                region.read(self.layout.word(self.port, run.start, word), row.as_flattened_mut());
                for (packet, bytes) in into.iter_mut().zip(&*row) {
                    packet.0.as_chunks_mut().0[word] = *bytes;
                }
            }
        }
    }

    /// Fills the slots of `lanes`, with one of `packets` for each. Of packed ones it fills only the
    /// first `words`.
    pub fn write(&self, region: &dyn Memory, lanes: LaneMask, packets: &[Packet], words: usize) {
        debug_assert!(self.owns());
        for run in lanes.runs() {
            let from = &packets[lanes.rank(run.start) as usize..][..run.len()];
            if !self.layout.is_packed() {
                region.write(self.layout.slot(self.port, run.start), bytemuck::cast_slice(from));
                continue;
            }
            let row = &mut [[0; 8]; LANES_MAX][..run.len()];
            for word in 0..words {
                for (packet, bytes) in from.iter().zip(&mut *row) {
                    *bytes = packet.0.as_chunks().0[word];
                }
                region.write(self.layout.word(self.port, run.start, word), row.as_flattened());
            }
        }
    }

    /// Gives the port to the client.
    pub fn flip(&mut self, region: &dyn Memory) {
        debug_assert!(self.owns());
        self.outbox ^= 1;
        let at = self.layout.outbox(Side::Server, self.port);
        // Release: it publishes the server's writes, and ends its reads.
        region.store(at, self.outbox, Order::Release, Scope::System);
    }
}

impl Doorbell {
    /// Turns the doorbell on, in a `region` that has just been initialised.
    pub fn install(&self, layout: PortLayout, region: &dyn Memory) -> Result<(), LayoutError> {
        if layout.release().doorbell_bytes() == 0 {
            return Err(LayoutError::NoDoorbell { release: layout.release() });
        }
        for at in [self.counter].into_iter().chain(self.mailbox) {
            require_size("doorbell", &*self.memory, at.saturating_add(8))?;
            let is_null = self.address.wrapping_add(at as u64) == 0;
            if is_null || !at.is_multiple_of(8) || self.mailbox == Some(self.counter) {
                return Err(LayoutError::DoorbellWords);
            }
            self.memory.write(at, &[0; 8]);
        }
        region.write(0, &self.block());
        Ok(())
    }

    /// Takes a call that has ended off the count.
    pub fn finish(&self) {
        // Relaxed: the client's flip ordered its addition before this, and nothing is published.
        self.memory.update(self.counter, Update::Add(u32::MAX), Order::Relaxed, Scope::System);
    }

    /// Whether no call is open, so that the next one is sure to raise an interrupt.
    pub fn is_quiet(&self) -> bool {
        // Relaxed: taking an interrupt acquires the addition that raised it, so a stale 0 has an
        // interrupt still to come. The ports' mailboxes order the data.
        self.mailbox.is_some() && self.memory.load(self.counter, Order::Relaxed, Scope::System) == 0
    }
}
