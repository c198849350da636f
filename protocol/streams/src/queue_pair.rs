//! One end of a connection.

use std::fmt;
use std::sync::Arc;

use warpcall_world::{Lock, Order, Place, Scope, Threads};

use crate::rings::{RECEIVE_RECORD, Rings, Side};
use crate::send_queue::{SendQueue, fitting};
use crate::{CompletionQueue, Message, Nic, Receive, Refused, SendRequest};

/// The deepest ring. A 16-bit count must tell a full ring from an old doorbell.
pub const DEPTH_MAX: usize = 1 << 14;

/// How a queue pair is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct QueueOptions {
    pub(crate) depth: usize,
    pub(crate) waits_for_receive: bool,
    pub(crate) first_count: u16,
}

impl Default for QueueOptions {
    fn default() -> Self {
        Self { depth: 64, waits_for_receive: true, first_count: 0 }
    }
}

impl QueueOptions {
    /// How many entries each ring holds: a power of two up to [`DEPTH_MAX`], and 64 by default.
    pub fn depth(self, depth: usize) -> Self {
        Self { depth, ..self }
    }

    /// Has a send that finds no receive end with [`NoReceive`](crate::Status::NoReceive). By default
    /// it waits for one, and later sends wait behind it.
    pub fn failing_without_receive(self) -> Self {
        Self { waits_for_receive: false, ..self }
    }

    /// Starts the doorbells' 16-bit counts here instead of at 0, so that they wrap sooner.
    pub fn counting_from(self, first_count: u16) -> Self {
        Self { first_count, ..self }
    }
}

/// A send ring and a receive ring, each with its completion queue. It keeps its [`Nic`] running.
///
/// Dropping it abandons what is outstanding, so first let the streams that wait for it finish.
pub struct QueuePair {
    rings: Arc<Rings>,
    sends: Arc<SendQueue>,
    /// Held from preparing a send to enqueuing it, so that threads' doorbells stay in order.
    pub(crate) posting: Lock<()>,
    receives_posted: Lock<u64>,
    send_completions: CompletionQueue,
    receive_completions: CompletionQueue,
    nic: Nic,
}

impl QueuePair {
    pub(crate) fn new(nic: Nic, threads: &dyn Threads, rings: Arc<Rings>) -> Self {
        Self {
            sends: SendQueue::new(threads, rings.clone()),
            posting: Lock::new(threads, ()),
            receives_posted: Lock::new(threads, 0),
            send_completions: CompletionQueue::new(threads, rings.clone(), Side::Send),
            receive_completions: CompletionQueue::new(threads, rings.clone(), Side::Receive),
            rings,
            nic,
        }
    }

    /// Writes a chain of messages into the ring, all or none, without telling the NIC.
    ///
    /// One queue pair's doorbells must *run* in the order of their requests, so post them to one
    /// stream, or order the streams and the CPU yourself. They must be posted in that order too:
    /// from this call until its request is posted, no other thread may send on this queue pair.
    /// [`Executor::send`](crate::Executor::send) takes a lock for that, against its other callers.
    pub fn prepare_send(&self, chain: &[Message]) -> Result<SendRequest, Refused> {
        let entries = chain.iter().map(|message| message.entry(&self.nic));
        self.sends.prepare(entries, || self.send_completions.polled())
    }

    /// Takes every message out of the ring for which no doorbell has been posted.
    pub fn roll_back_unposted(&self) {
        self.sends.roll_back_unposted();
    }

    /// Gives the NIC a chain of buffers, all or none. Messages fill them in order.
    pub fn post_receives(&self, chain: &[Receive]) -> Result<(), Refused> {
        self.receives_posted.with(|posted| {
            let limit = self.receive_completions.polled() + self.rings.depth();
            let entries = chain.iter().map(|receive| receive.entry(&self.nic));
            for entry in fitting(entries, limit.saturating_sub(*posted))? {
                self.rings.write_entry(Side::Receive, *posted, &entry);
                *posted += 1;
            }
            let count = self.rings.count_word(*posted);
            // Release: the NIC then reads the entries, and overwrites the buffers.
            self.rings.memory.store(RECEIVE_RECORD, count, Order::Release, Scope::System);
            Ok(())
        })
    }

    /// Where its sends complete.
    pub fn send_completions(&self) -> &CompletionQueue {
        &self.send_completions
    }

    /// Where its receives complete.
    pub fn receive_completions(&self) -> &CompletionQueue {
        &self.receive_completions
    }

    /// The pinned memory that holds its doorbell and rings, for watching or damaging them in a test.
    /// The layout may change.
    pub fn memory(&self) -> &Place {
        &self.rings.place
    }
}

impl Drop for QueuePair {
    fn drop(&mut self) {
        self.nic.forget(self.rings.number);
    }
}

impl fmt::Debug for QueuePair {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "queue pair {}", self.rings.number)
    }
}
