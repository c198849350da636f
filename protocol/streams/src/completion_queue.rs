//! A completion queue, and waits for its completions.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use warpcall_world::{Condition, Lock, MemoryKind, MemoryOp, Order, Place, Scope, Threads};

use crate::descriptor::check_word;
use crate::rings::{OWNER_BIT, Rings, Side};
use crate::{Completion, Error};

/// A request holds 32 operations, and a wait needs two for itself.
pub const APPENDS_MAX: usize = 30;

#[derive(Default)]
struct State {
    /// The number of the next completion to be waited for, and of the next to be polled.
    cursor: u64,
    polled: u64,
    /// The waits that have been prepared, and neither posted nor aborted.
    unposted: BTreeSet<u64>,
}

struct Shared {
    rings: Arc<Rings>,
    side: Side,
    state: Lock<State>,
}

/// The completions of one queue pair's sends, or of its receives, in the order of the requests.
#[derive(Clone)]
pub struct CompletionQueue(Arc<Shared>);

/// A prepared wait for one completion, which the CPU cannot poll until the wait has run or is
/// aborted. Dropping it before it is posted aborts it. Afterwards, dropping it does nothing.
#[must_use = "dropping it aborts the wait"]
pub struct WaitRequest {
    queue: CompletionQueue,
    index: u64,
    /// False if the completion had been polled already. Its slot may then serve a later one.
    holds_slot: bool,
    pub(crate) flushes: bool,
    pub(crate) appended: Vec<(Place, u32)>,
}

impl CompletionQueue {
    pub(crate) fn new(threads: &dyn Threads, rings: Arc<Rings>, side: Side) -> Self {
        Self(Arc::new(Shared { rings, side, state: Lock::new(threads, State::default()) }))
    }

    /// The number of the completion that the next wait is for. Polling does not move it.
    pub fn cursor(&self) -> u64 {
        self.0.state.with(|state| state.cursor)
    }

    pub(crate) fn polled(&self) -> u64 {
        self.0.state.with(|state| state.polled)
    }

    /// Claims the completion at the cursor, and advances the cursor.
    pub fn prepare_wait(&self) -> Result<WaitRequest, Error> {
        let (index, holds_slot) = self.0.state.with(|state| {
            let index = state.cursor;
            if index >= state.polled + self.0.rings.depth() {
                return Err(Error::TooFarAhead);
            }
            let holds_slot = index >= state.polled;
            if holds_slot {
                self.mark(index, 1);
            }
            state.cursor += 1;
            state.unposted.insert(index);
            Ok((index, holds_slot))
        })?;
        Ok(WaitRequest { queue: self.clone(), index, holds_slot, flushes: true, appended: vec![] })
    }

    /// Takes the next completion, unless it has not arrived or a wait still holds it.
    pub fn poll(&self) -> Option<Completion> {
        let Shared { rings, side, state } = &*self.0;
        state.with(|state| {
            let busy_at = rings.busy_at(*side, state.polled);
            // Relaxed: the mark guards no bytes. It only keeps the slot until a wait has seen it.
            if rings.memory.load(busy_at, Order::Relaxed, Scope::System) != 0 {
                return None;
            }
            rings.read_completion(*side, state.polled).inspect(|_| state.polled += 1)
        })
    }

    fn mark(&self, index: u64, busy: u32) {
        let Shared { rings, side, .. } = &*self.0;
        // Relaxed: the queue's lock orders this against `poll`.
        rings.memory.store(rings.busy_at(*side, index), busy, Order::Relaxed, Scope::System);
    }
}

impl WaitRequest {
    /// Adds a store of `value` to `word`, with no barrier, for when the wait has ended.
    pub fn append(&mut self, word: Place, value: u32) -> Result<(), Error> {
        check_word(&word)?;
        if word.allocation().kind() == MemoryKind::Pageable {
            return Err(Error::MemoryType);
        }
        if self.appended.len() == APPENDS_MAX {
            return Err(Error::TooManyAppends);
        }
        if !self.queue.0.state.with(|state| state.unposted.contains(&self.index)) {
            return Err(Error::Spent);
        }
        self.appended.push((word, value));
        Ok(())
    }

    /// Leaves the flush out. That is right if no later work of the device touches device memory that
    /// a message has filled, and it is the only way to wait on a device that cannot flush.
    pub fn without_flush(mut self) -> Self {
        self.flushes = false;
        self
    }

    /// Lets the CPU poll the completion, unless the wait has been posted. The cursor stays advanced.
    pub fn abort(self) {}

    /// Aborts it as if it had never been prepared, provided that no other has been since.
    pub(crate) fn withdraw(mut self) {
        self.queue.0.state.with(|state| {
            self.release(state);
            if state.cursor == self.index + 1 {
                state.cursor = self.index;
            }
        });
        // The next wait may take this one's number before it is dropped.
        self.index = u64::MAX;
    }

    fn release(&self, state: &mut State) {
        if state.unposted.remove(&self.index) && self.holds_slot {
            self.queue.mark(self.index, 0);
        }
    }

    /// Takes it for one post.
    pub(crate) fn claim(&self) -> Result<(), Error> {
        let is_first = self.queue.0.state.with(|state| state.unposted.remove(&self.index));
        if is_first { Ok(()) } else { Err(Error::Spent) }
    }

    pub(crate) fn unclaim(&self) {
        self.queue.0.state.with(|state| state.unposted.insert(self.index));
    }

    pub(crate) fn ops(&self, has_nor: bool, flush: bool) -> Vec<MemoryOp> {
        let Shared { rings, side, .. } = &*self.queue.0;
        let store = |word, value| MemoryOp::Write32 { word, value, barrier: false };
        let mut ops = Vec::new();
        if self.holds_slot {
            let (condition, operand) = match (rings.owner_of(self.index), has_nor) {
                (0, true) => (Condition::Nor, !OWNER_BIT),
                (0, false) => (Condition::Geq, 0),
                _ => (Condition::And, OWNER_BIT),
            };
            let word = rings.place.plus(rings.owner_at(*side, self.index));
            ops.push(MemoryOp::Wait { word, condition, operand, flush });
            ops.push(store(rings.place.plus(rings.busy_at(*side, self.index)), 0));
        } else if flush {
            ops.push(MemoryOp::Flush);
        }
        ops.extend(self.appended.iter().map(|(word, value)| store(word.clone(), *value)));
        ops
    }
}

impl Drop for WaitRequest {
    fn drop(&mut self) {
        self.queue.0.state.with(|state| self.release(state));
    }
}

impl fmt::Debug for WaitRequest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "wait {} on {:?}", self.index, self.queue)
    }
}

impl fmt::Debug for CompletionQueue {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?} completions of queue pair {}", self.0.side, self.0.rings.number)
    }
}
