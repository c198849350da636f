//! The ports' client end. `warpcall/ports.cuh` makes the same accesses in the same order, apart
//! from two savings of time that it lists.
//!
//! Only a group's lowest lane touches the mailboxes and the lock. Warp barriers extend what it
//! acquires to the other lanes, and gather their accesses before what it releases.

use std::sync::Arc;

use warpcall_world::{Lane, LaneMask, Memory, Order, Scope, Update};

use super::{Header, Packet, PortLayout, Ringer, Side, stream};
use crate::{LayoutError, require_size};

/// What every lane shares in order to use a region of ports.
pub struct PortClient {
    layout: PortLayout,
    region: Arc<dyn Memory>,
    locks: Arc<dyn Memory>,
    ringer: Option<Ringer>,
}

/// The bits of a port's lock.
const LOCKED: u32 = 1;
/// The last holder left the port the client's, which spares the next one a look across the bus.
const IDLE: u32 = 2;
/// What the outbox of an idle port holds.
const OUTBOX: u32 = 4;

fn lock_word(port: u32) -> usize {
    4 * port as usize
}

impl PortClient {
    /// A client of the ports in `region`. `locks` is [`PortLayout::lock_bytes`] of zeroed device
    /// memory.
    pub fn new(
        layout: PortLayout,
        region: Arc<dyn Memory>,
        locks: Arc<dyn Memory>,
    ) -> Result<Self, LayoutError> {
        require_size("region of ports", &*region, layout.region_bytes())?;
        require_size("table of lock bits", &*locks, layout.lock_bytes())?;
        Ok(Self { layout, region, locks, ringer: None })
    }

    /// Has each open ring the doorbell, if the release has one and the server has turned it on.
    pub fn ringing(self, ringer: Ringer) -> Self {
        Self { ringer: (self.layout.release().doorbell_bytes() > 0).then_some(ringer), ..self }
    }

    /// Opens a port together with whichever lanes are here with the same opcode.
    pub async fn open<'a, L: Lane>(&'a self, lane: &'a L, opcode: u32) -> ClientPort<'a, L> {
        let key = (std::ptr::from_ref(self).addr() as u128) << 64 | u128::from(opcode);
        self.open_as(lane, lane.converged(key).await, opcode).await
    }

    /// Opens a port for exactly the lanes of `group`, all of which must call this.
    pub async fn open_as<'a, L: Lane>(
        &'a self,
        lane: &'a L,
        group: LaneMask,
        opcode: u32,
    ) -> ClientPort<'a, L> {
        // A lane that is late may need a port in order to get here, so none is locked until all are.
        lane.sync(group).await;
        let (mut port, mut outbox) = (0, 0);
        if lane.index() == group.leader() {
            (port, outbox) = self.lock_any(lane).await;
            let header = Header { lanes: group, opcode }.encode(self.layout.release());
            self.region.write(self.layout.header(port), &header);
            lane.step().await;
            if let Some(ringer) = &self.ringer {
                // Boxed, or it would add to the size of every lane of a full GPU.
                Box::pin(ringer.ring(lane, &*self.region)).await;
            }
        }
        let port = lane.shuffle(group, port.into(), group.leader()).await as u32;
        lane.sync(group).await;
        ClientPort { client: self, lane, group, port, outbox, owns: true, received: false }
    }

    /// Returns a port that is locked and client-owned, and its outbox.
    async fn lock_any(&self, lane: &impl Lane) -> (u32, u32) {
        let ports = self.layout.ports();
        loop {
            // Each warp starts at a port of its own, so that a full GPU does not queue at port 0.
            for port in (0..ports).map(|step| (lane.warp() % ports + step) % ports) {
                if let Some(outbox) = self.try_lock(lane, port).await {
                    return (port, outbox);
                }
            }
            lane.pause().await;
        }
    }

    async fn try_lock(&self, lane: &impl Lane, port: u32) -> Option<u32> {
        let word = lock_word(port);
        // Looking first keeps waiting warps from fighting over locks that are of no use to them.
        // Relaxed: the lock is taken, and the port checked again, below.
        let seen = lane.after(self.locks.load(word, Order::Relaxed, Scope::Device)).await;
        if seen & LOCKED != 0 {
            return None;
        }
        self.outbox_if_owned(lane, port, seen).await?;
        // Acquire: the previous holder's accesses, and all that it acquired, come first.
        let old = self.locks.update(word, Update::Or(LOCKED), Order::Acquire, Scope::Device);
        if lane.after(old).await & LOCKED != 0 {
            return None;
        }
        let outbox = self.outbox_if_owned(lane, port, old).await;
        if outbox.is_none() {
            self.unlock(lane, port, old).await;
        }
        outbox
    }

    /// An unlocked port is still the server's after a call that ended on a send.
    async fn outbox_if_owned(&self, lane: &impl Lane, port: u32, lock: u32) -> Option<u32> {
        if lock & IDLE != 0 {
            return Some((lock & OUTBOX != 0).into());
        }
        let at = self.layout.outbox(Side::Client, port);
        // Relaxed: only lock holders write it, so the lock orders it. Device scope covers them all,
        // and the server's loads cannot conflict with a load.
        let outbox = lane.after(self.region.load(at, Order::Relaxed, Scope::Device)).await;
        (self.inbox(lane, port).await == outbox).then_some(outbox)
    }

    async fn inbox(&self, lane: &impl Lane, port: u32) -> u32 {
        let at = self.layout.outbox(Side::Server, port);
        // Acquire: the server's flip publishes its writes, and ends its reads.
        lane.after(self.region.load(at, Order::Acquire, Scope::System)).await
    }

    async fn unlock(&self, lane: &impl Lane, port: u32, lock: u32) {
        // Release: this group's accesses come before the next holder's.
        self.locks.store(lock_word(port), lock, Order::Release, Scope::Device);
        lane.step().await;
    }
}

/// One lane's share of an open port. All lanes of the group make the same calls, and end with
/// [`close`](Self::close).
#[must_use = "a port that is not closed stays locked"]
pub struct ClientPort<'a, L> {
    client: &'a PortClient,
    lane: &'a L,
    group: LaneMask,
    port: u32,
    /// Meaningful in the group's lowest lane only.
    outbox: u32,
    owns: bool,
    received: bool,
}

impl<L: Lane> ClientPort<'_, L> {
    /// The lanes that share the port.
    pub fn group(&self) -> LaneMask {
        self.group
    }

    fn leads(&self) -> bool {
        self.lane.index() == self.group.leader()
    }

    /// Where each piece of this lane's slot lies, and how long they are.
    fn pieces(&self) -> (impl Iterator<Item = usize> + use<L>, usize) {
        let (layout, port, lane) = (self.client.layout, self.port, self.lane.index());
        let bytes = if layout.is_packed() { 8 } else { Packet::BYTES };
        ((0..).map(move |word| layout.word(port, lane, word)), bytes)
    }

    async fn await_turn(&mut self) {
        if self.owns {
            return;
        }
        if self.leads() {
            while self.client.inbox(self.lane, self.port).await != self.outbox {
                self.lane.pause().await;
            }
        }
        self.lane.sync(self.group).await;
        self.owns = true;
    }

    async fn flip(&mut self) {
        // Without the barrier, the lowest lane could flip while another is still at its slot.
        self.lane.sync(self.group).await;
        self.outbox ^= 1;
        if self.leads() {
            let at = self.client.layout.outbox(Side::Client, self.port);
            // Release: it publishes the group's writes, and ends its reads.
            self.client.region.store(at, self.outbox, Order::Release, Scope::System);
            self.lane.step().await;
        }
        (self.owns, self.received) = (false, false);
    }

    async fn send_or_pass(&mut self, packet: Option<&Packet>) {
        self.await_turn().await;
        if let Some(packet) = packet {
            let (places, bytes) = self.pieces();
            for (piece, at) in packet.0.chunks(bytes).zip(places) {
                self.client.region.write(at, piece);
            }
            self.lane.step().await;
        }
        self.flip().await;
    }

    async fn await_packet(&mut self) {
        if self.received {
            // Two packets in one direction have an acknowledgement between them.
            self.flip().await;
        }
        self.await_turn().await;
        self.received = true;
    }

    async fn read_slot(&self) -> Packet {
        let (mut packet, (places, bytes)) = (Packet::ZERO, self.pieces());
        for (piece, at) in packet.0.chunks_mut(bytes).zip(places) {
            self.client.region.read(at, piece);
        }
        self.lane.step().await;
        packet
    }

    /// Sends this lane's packet. It does not wait for the server to take it.
    pub async fn send(&mut self, packet: &Packet) {
        self.send_or_pass(Some(packet)).await;
    }

    /// Receives this lane's packet.
    pub async fn recv(&mut self) -> Packet {
        self.await_packet().await;
        self.read_slot().await
    }

    /// Sends this lane's bytes.
    pub async fn send_stream(&mut self, bytes: &[u8]) {
        let packets = stream::packets(bytes.len() as u64);
        for index in 0.. {
            self.send_or_pass(stream::packet(bytes, index).as_ref()).await;
            // A lane that has finished stays in step until the longest stream has.
            if self.lane.ballot(self.group, index + 1 < packets).await.is_empty() {
                break;
            }
        }
    }

    /// Receives this lane's bytes and returns how many were sent. Those beyond `into` are dropped.
    pub async fn recv_stream(&mut self, mut into: &mut [u8]) -> u64 {
        let mut length = 0;
        for index in 0.. {
            self.await_packet().await;
            if index < stream::packets(length) {
                let packet = self.read_slot().await;
                if index == 0 {
                    length = packet.word(0);
                }
                let part = stream::payload(&packet, index, length);
                let (kept, rest) = into.split_at_mut(part.len().min(into.len()));
                kept.copy_from_slice(&part[..kept.len()]);
                into = rest;
            }
            if self.lane.ballot(self.group, index + 1 < stream::packets(length)).await.is_empty() {
                break;
            }
        }
        length
    }

    /// Gives up the port. It neither flips nor waits for the server.
    pub async fn close(self) {
        // Every lane must have left its slot before another group can have the port.
        self.lane.sync(self.group).await;
        if self.leads() {
            let lock = if self.owns { IDLE + self.outbox * OUTBOX } else { 0 };
            self.client.unlock(self.lane, self.port, lock).await;
        }
    }
}
