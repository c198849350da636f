//! Release 23's doorbell, which lets a server sleep while there is no call.
//!
//! A client adds 1 to a counter when it opens a port, and raises an interrupt if that was 0. The
//! server subtracts 1 when the call ends, and sleeps only at 0. Both sides update one word, so the
//! bus must make their updates atomic with each other, which PCIe to an NVIDIA card does not.
//!
//! The counter and the mailbox have 64 bits. Only their low halves are ever not zero.

use std::sync::Arc;

use warpcall_world::{Lane, Memory, Order, Scope, Update};

use super::Packet;

/// The start of a region's doorbell block: two addresses and the event's number.
const BLOCK_BYTES: usize = 20;

/// Where a doorbell's words lie, as the server is told.
#[derive(Clone)]
pub struct Doorbell {
    /// The allocation that holds them. Each is 8 bytes, and aligned to that.
    pub memory: Arc<dyn Memory>,
    /// Where the device sees that allocation.
    pub address: u64,
    /// The offset of the count of open calls.
    pub counter: usize,
    /// The offset of the word that names an interrupt's event. Without one there are no interrupts.
    pub mailbox: Option<usize>,
    /// What a client stores there.
    pub event: u32,
}

impl Doorbell {
    /// What the region holds from its first byte on.
    pub(super) fn block(&self) -> [u8; BLOCK_BYTES] {
        let address = |at: usize| self.address.wrapping_add(at as u64);
        let block = Packet::of(address(self.counter))
            .with_word(1, self.mailbox.map_or(0, address))
            .with_word(2, self.event.into());
        crate::bytes_at(&block.0, 0)
    }
}

/// How a client reaches the words that a region's doorbell block points to.
pub struct Ringer {
    /// The allocation that holds them.
    pub memory: Arc<dyn Memory>,
    /// Where the device sees it.
    pub address: u64,
    /// Raises the interrupt.
    pub interrupt: Box<dyn Fn() + Send + Sync>,
}

impl Ringer {
    /// Counts a call, if the doorbell of `region` is on.
    pub(super) async fn ring(&self, lane: &impl Lane, region: &dyn Memory) {
        let mut block = Packet::ZERO;
        region.read(0, &mut block.0[..BLOCK_BYTES]);
        lane.step().await;
        let (counter, mailbox, event) = (block.word(0), block.word(1), block.word(2) as u32);
        let offset = |address: u64| address.wrapping_sub(self.address) as usize;
        if counter == 0 {
            return;
        }
        // Relaxed: the flip that follows publishes the call, and this addition with it.
        let open =
            self.memory.update(offset(counter), Update::Add(1), Order::Relaxed, Scope::System);
        if lane.after(open).await != 0 || mailbox == 0 {
            return;
        }
        // Relaxed: the fence orders it.
        self.memory.store(offset(mailbox), event, Order::Relaxed, Scope::System);
        lane.step().await;
        // Release: whoever takes the interrupt must see the mailbox, and then the count.
        self.memory.fence(Order::Release, Scope::System);
        lane.step().await;
        (self.interrupt)();
        lane.step().await;
    }
}
