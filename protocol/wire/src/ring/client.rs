//! The ring's client end. `warpcall/ring.cuh` makes the same accesses in the same order.

use std::sync::Arc;

use warpcall_world::{Lane, Memory, Order, Scope, Update};

use super::opcodes::NOP;
use super::{Compression, Record, RingLayout, RingMemory, Status, header};
use crate::{LayoutError, require_size};

/// Laps are multiples of the slot count, which leaves a lap counter's low bit free.
const PASSABLE: u32 = 1;
/// In turns of a spin.
const PATIENCE_MIN: u32 = 64;
const PATIENCE_MAX: u32 = 1 << 18;

/// One lane's right to a slot, from [`RingClient::claim`] until [`RingClient::release`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket(pub u32);

/// What every lane shares in order to use a ring.
pub struct RingClient {
    layout: RingLayout,
    memory: RingMemory,
    laps: Arc<dyn Memory>,
}

impl RingClient {
    /// A client of the ring in `memory`. `laps` is [`RingLayout::lap_bytes`] of zeroed device
    /// memory.
    pub fn new(
        layout: RingLayout,
        memory: RingMemory,
        laps: Arc<dyn Memory>,
    ) -> Result<Self, LayoutError> {
        require_size("ring", &*memory.ring, layout.ring_bytes())?;
        require_size("table of lap counters", &*laps, layout.lap_bytes())?;
        Ok(Self { layout, memory, laps })
    }

    fn field(&self, ticket: Ticket, offset: usize) -> usize {
        RingLayout::slot_offset(self.layout.slot_of(ticket.0)) + offset
    }

    fn lap_counter(&self, ticket: Ticket) -> usize {
        4 * self.layout.slot_of(ticket.0) as usize
    }

    /// Copies a path or a payload to the up heap.
    pub async fn stage(&self, lane: &impl Lane, at: usize, bytes: &[u8]) {
        self.memory.up.write(at, bytes);
        lane.step().await;
    }

    async fn take_ticket(&self, lane: &impl Lane) -> Ticket {
        // An addition crosses the bus, so lanes that are here together share one.
        let group = lane.converged(std::ptr::from_ref(self).addr() as u128).await;
        let mut first = 0;
        if lane.index() == group.leader() {
            let add = Update::Add(group.count());
            // Relaxed: the counter only tells the server where to look. The status publishes.
            let old = self.memory.ring.update(header::TICKETS, add, Order::Relaxed, Scope::System);
            first = lane.after(old).await;
        }
        let first = lane.shuffle(group, first.into(), group.leader()).await as u32;
        Ticket(first.wrapping_add(group.rank(lane.index())))
    }

    /// Takes a ticket and waits until its slot is this lane's alone.
    ///
    /// A free status is not enough for that: tickets a lap apart would both see it, and both write.
    pub async fn claim(&self, lane: &impl Lane) -> Ticket {
        let ticket = self.take_ticket(lane).await;
        let (counter, turn) = (self.lap_counter(ticket), self.layout.lap_of(ticket.0));
        // Acquire: the slot's previous holder has finished reading it.
        while lane.after(self.laps.load(counter, Order::Acquire, Scope::Device)).await != turn {
            lane.pause().await;
        }
        ticket
    }

    /// The same, but if the slot's holder has called [`start_passing`](Self::start_passing), it
    /// leaves its ticket to that holder and takes another.
    pub async fn claim_or_pass(&self, lane: &impl Lane) -> Ticket {
        let (slots, mut ticket) = (self.layout.slots(), self.take_ticket(lane).await);
        let (first, mut turns, mut patience) = (ticket.0, 0, PATIENCE_MIN);
        loop {
            let (counter, turn) = (self.lap_counter(ticket), self.layout.lap_of(ticket.0));
            // Acquire: the slot's previous holder has finished reading it.
            let seen = lane.after(self.laps.load(counter, Order::Acquire, Scope::Device)).await;
            if seen == turn {
                return ticket;
            }
            if slots > 1 && seen == turn.wrapping_sub(slots) + PASSABLE {
                // Each pass costs a NOP later. Once the tickets have gone round, the whole ring may be
                // held, so this lane passes ever more rarely. That wait is bounded, and so no pause.
                let is_late = ticket.0.wrapping_sub(first) >= slots;
                if is_late && turns < patience {
                    turns += 1;
                    continue;
                }
                let pass = Update::Replace(seen, seen.wrapping_add(slots));
                // Relaxed: this lane never touches the slot that it passes.
                if lane.after(self.laps.update(counter, pass, Order::Relaxed, Scope::Device)).await
                    == seen
                {
                    ticket = self.take_ticket(lane).await;
                    turns = 0;
                    if is_late {
                        patience = PATIENCE_MAX.min(2 * patience);
                    }
                }
            }
            lane.pause().await;
        }
    }

    /// Lets later tickets pass this lane's slot. A slot that is held for long, as by an idle ACCEPT,
    /// would otherwise stop each lane that draws it on a later lap, even its own holder.
    pub async fn start_passing(&self, lane: &impl Lane, ticket: Ticket) {
        // A ring of one slot has no spare bit, and nowhere to pass to.
        if self.layout.slots() > 1 {
            let passable = self.layout.lap_of(ticket.0) + PASSABLE;
            // Relaxed: it publishes nothing.
            self.laps.store(self.lap_counter(ticket), passable, Order::Relaxed, Scope::Device);
            lane.step().await;
        }
    }

    /// Ends that, and returns how many tickets were left to this lane, for
    /// [`release_passed`](Self::release_passed).
    pub async fn stop_passing(&self, lane: &impl Lane, ticket: Ticket) -> u32 {
        if self.layout.slots() == 1 {
            return 0;
        }
        // Relaxed: no lane waits for the value that this leaves, so the slot stays this lane's.
        let old = self.laps.update(
            self.lap_counter(ticket),
            Update::And(!PASSABLE),
            Order::Relaxed,
            Scope::Device,
        );
        lane.after(old).await.wrapping_sub(self.layout.lap_of(ticket.0)) / self.layout.slots()
    }

    /// Hands `request` to the server. Its `status` and `padding` are ignored.
    pub async fn publish(&self, lane: &impl Lane, ticket: Ticket, request: &Record) {
        let (ring, bytes) = (&self.memory.ring, Record { padding: [0; 2], ..*request }.encode());
        ring.write(self.field(ticket, Record::OPCODE), &bytes[..Record::STATUS]);
        lane.step().await;
        ring.write(self.field(ticket, Record::OFFSET), &bytes[Record::OFFSET..]);
        lane.step().await;
        // Release, and last: the server reads the record and the up heap once it sees START.
        let status = self.field(ticket, Record::STATUS);
        ring.store(status, Status::START.0, Order::Release, Scope::System);
        lane.step().await;
    }

    /// Hands `request` over as upstream's client does: word by word in address order, so that
    /// START comes before the arguments. Upstream's stores are [`Order::Relaxed`], which races.
    /// With [`Order::Release`] they arrive in order, as they do on a machine where it works.
    pub async fn publish_start_first(
        &self,
        lane: &impl Lane,
        ticket: Ticket,
        request: &Record,
        order: Order,
    ) {
        let bytes = Record { status: Status::START, padding: [0; 2], ..*request }.encode();
        for (index, word) in bytes.as_chunks().0.iter().enumerate() {
            let at = self.field(ticket, 4 * index);
            self.memory.ring.store(at, u32::from_le_bytes(*word), order, Scope::System);
            lane.step().await;
        }
    }

    /// Leaves the program's exit code in the header, and marks it as exited.
    pub async fn set_exit_code(&self, lane: &impl Lane, code: i32) {
        let ring = &self.memory.ring;
        // Relaxed: the flag publishes it.
        ring.store(header::EXIT_CODE, code.cast_unsigned(), Order::Relaxed, Scope::System);
        lane.step().await;
        // Release: it publishes the code.
        ring.store(header::EXITED, 1, Order::Release, Scope::System);
        lane.step().await;
    }

    /// The request's status.
    pub async fn status(&self, lane: &impl Lane, ticket: Ticket) -> Status {
        let at = self.field(ticket, Record::STATUS);
        // Acquire: a final status publishes the answer.
        Status(lane.after(self.memory.ring.load(at, Order::Acquire, Scope::System)).await)
    }

    /// How many bytes of a streamed result may be read already.
    pub async fn progress(&self, lane: &impl Lane, ticket: Ticket) -> u32 {
        let at = self.field(ticket, Record::PROGRESS);
        // Acquire: progress publishes the bytes that it covers, and the compression word.
        lane.after(self.memory.ring.load(at, Order::Acquire, Scope::System)).await
    }

    /// How the result is encoded. Valid once there is progress or a final status.
    pub async fn compression(&self, lane: &impl Lane, ticket: Ticket) -> Compression {
        let mut word = [0; 4];
        self.memory.ring.read(self.field(ticket, Record::COMPRESSION), &mut word);
        lane.step().await;
        Compression(u32::from_le_bytes(word))
    }

    /// An entry of the block stream's table at `table`: 0 until that block has been encoded.
    /// Valid once there is progress.
    pub async fn block_length(&self, lane: &impl Lane, table: usize, block: usize) -> u32 {
        // Atomic because the server is still filling the table; relaxed because progress orders it.
        lane.after(self.memory.down.load(table + 4 * block, Order::Relaxed, Scope::System)).await
    }

    /// Copies the answer out. Valid once the status is final.
    pub async fn answer(&self, lane: &impl Lane, ticket: Ticket) -> Record {
        let mut bytes = [0; Record::BYTES];
        self.memory.ring.read(self.field(ticket, 0), &mut bytes);
        lane.step().await;
        Record::decode(&bytes)
    }

    /// Waits for the answer.
    pub async fn wait(&self, lane: &impl Lane, ticket: Ticket) -> Record {
        while !self.status(lane, ticket).await.ends_wait() {
            lane.pause().await;
        }
        self.answer(lane, ticket).await
    }

    /// Copies a result from the down heap.
    pub async fn fetch(&self, lane: &impl Lane, at: usize, into: &mut [u8]) {
        self.memory.down.read(at, into);
        lane.step().await;
    }

    /// Frees the slot for the next lap.
    pub async fn release(&self, lane: &impl Lane, ticket: Ticket) {
        let status = self.field(ticket, Record::STATUS);
        // Relaxed: the next holder waits on the lap counter, not on this.
        self.memory.ring.store(status, Status::HANDLED.0, Order::Relaxed, Scope::System);
        lane.step().await;
        let next = self.layout.lap_of(ticket.0).wrapping_add(self.layout.slots());
        // Release: this lane's reads of the slot come before the next holder's writes.
        self.laps.store(self.lap_counter(ticket), next, Order::Release, Scope::Device);
        lane.step().await;
    }

    /// The same after [`stop_passing`](Self::stop_passing). The server expects a request for every
    /// ticket, so those that were left to this lane are first spent on NOPs.
    pub async fn release_passed(&self, lane: &impl Lane, mut ticket: Ticket, tickets_left: u32) {
        let status = self.field(ticket, Record::STATUS);
        for _ in 0..tickets_left {
            // Relaxed: START follows it in the same word.
            self.memory.ring.store(status, Status::HANDLED.0, Order::Relaxed, Scope::System);
            lane.step().await;
            ticket.0 = ticket.0.wrapping_add(self.layout.slots());
            self.publish(lane, ticket, &Record { opcode: NOP.number, ..Record::default() }).await;
            self.wait(lane, ticket).await;
        }
        self.release(lane, ticket).await;
    }

    /// Makes one whole request and returns its answer.
    pub async fn call(&self, lane: &impl Lane, request: &Record) -> Record {
        let ticket = self.claim(lane).await;
        self.publish(lane, ticket, request).await;
        let answer = self.wait(lane, ticket).await;
        self.release(lane, ticket).await;
        answer
    }
}
