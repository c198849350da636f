//! What the NIC does in one turn. It believes nothing that it reads from a queue pair's memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use warpcall_world::{Dma, Order, Scope};

use super::transfer::{Regions, Transfers};
use crate::rings::{DOORBELL, DOORBELL_COUNT, Entry, RECEIVE_RECORD, Rings, SEND_RECORD, Side};
use crate::{Completion, Status};

/// The NIC's own account of a queue pair.
pub(super) struct Context {
    rings: Arc<Rings>,
    peer: u32,
    sends_released: u64,
    sends_done: u64,
    receives_done: u64,
}

pub(super) struct Card {
    pub(super) regions: Regions,
    transfers: Transfers,
    contexts: BTreeMap<u32, Context>,
    numbers_used: u32,
}

fn completion(entry: &Entry, outcome: Result<usize, Status>) -> Completion {
    let status = outcome.err().unwrap_or(Status::Success);
    Completion { id: entry.id, status, bytes: outcome.unwrap_or(0) }
}

impl Context {
    /// A doorbell counts only if it names this queue pair, and sends that the record shows.
    fn hear_doorbell(&mut self) {
        let Self { rings, sends_done, sends_released, .. } = self;
        // Acquire: the record, the entries and their payloads were written before it.
        let doorbell = rings.memory.load(DOORBELL_COUNT, Order::Acquire, Scope::System);
        let lead = |word| rings.lead(word, *sends_done);
        // Relaxed: the doorbell has ordered the record, and the number never changes.
        let load = |at| rings.memory.load(at, Order::Relaxed, Scope::System);
        if let Some(rung) = lead(doorbell)
            && *sends_done + rung > *sends_released
            && lead(load(SEND_RECORD)).is_some_and(|recorded| rung <= recorded)
            && load(DOORBELL) == rings.number
        {
            *sends_released = *sends_done + rung;
        }
    }

    fn next_receive(&self) -> Option<Entry> {
        // Acquire: the entries were written, and their buffers given up, before it.
        let record = self.rings.memory.load(RECEIVE_RECORD, Order::Acquire, Scope::System);
        let is_posted = self.rings.lead(record, self.receives_done).is_some_and(|lead| lead > 0);
        is_posted.then(|| self.rings.read_entry(Side::Receive, self.receives_done))
    }
}

impl Card {
    pub(super) fn new(dma: Box<dyn Dma>) -> Self {
        let (regions, transfers) = (Regions::default(), Transfers::new(dma));
        Self { regions, transfers, contexts: BTreeMap::new(), numbers_used: 0 }
    }

    pub(super) fn take_number(&mut self) -> Option<u32> {
        self.numbers_used.checked_add(1).inspect(|&number| self.numbers_used = number)
    }

    pub(super) fn attach(&mut self, rings: Arc<Rings>, peer: u32) {
        let number = rings.number;
        let context = Context { rings, peer, sends_released: 0, sends_done: 0, receives_done: 0 };
        self.contexts.insert(number, context);
    }

    pub(super) fn detach(&mut self, number: u32) -> Option<Context> {
        self.contexts.remove(&number)
    }

    /// Does at most one send for each queue pair, so that none starves. Returns whether it did any.
    pub(super) fn poll(&mut self) -> bool {
        let (mut number, mut has_sent) = (0, false);
        while let Some((&next, context)) = self.contexts.range_mut(number..).next() {
            context.hear_doorbell();
            has_sent |= context.sends_done < context.sends_released && self.send(next).is_some();
            let Some(after) = next.checked_add(1) else { break };
            number = after;
        }
        has_sent
    }

    /// `None` while the send has to wait for a receive.
    fn send(&mut self, number: u32) -> Option<()> {
        let Context { rings, peer, sends_done, .. } = self.contexts.get(&number)?;
        let (rings, peer, index) = (rings.clone(), *peer, *sends_done);
        let entry = rings.read_entry(Side::Send, index);
        let outcome = self.deliver(&entry, peer);
        if outcome == Err(Status::NoReceive) && rings.options.waits_for_receive {
            return None;
        }
        rings.write_completion(Side::Send, index, completion(&entry, outcome));
        self.contexts.get_mut(&number).map(|context| context.sends_done += 1)
    }

    /// Returns the sender's outcome. A message that the sender got wrong uses up no receive.
    fn deliver(&mut self, send: &Entry, peer: u32) -> Result<usize, Status> {
        let source = self.regions.source(send)?;
        let peer = self.contexts.get_mut(&peer).ok_or(Status::NoPeer)?;
        let receive = peer.next_receive().ok_or(Status::NoReceive)?;
        let outcome = self.regions.locate(&receive).and_then(|to| {
            if send.length > receive.length {
                return Err(Status::TooLong);
            }
            self.transfers.copy(&to, &source, send.length).map(|()| send.length)
        });
        peer.rings.write_completion(
            Side::Receive,
            peer.receives_done,
            completion(&receive, outcome),
        );
        peer.receives_done += 1;
        outcome.map_err(|status| match status {
            Status::TooLong | Status::DeviceFailed => status,
            _ => Status::PeerFailed,
        })
    }
}
