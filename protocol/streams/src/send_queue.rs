//! The CPU's side of a send ring: which entries are prepared, and for which a doorbell is posted.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use warpcall_world::{Lock, MemoryOp, Threads};

use crate::rings::{DOORBELL, Entry, Rings, SEND_RECORD, Side};
use crate::{Error, Refused};

/// A chain that is in the ring, from entry number `start` on.
#[derive(Clone, Copy)]
struct Chain {
    serial: u64,
    start: u64,
}

#[derive(Default)]
struct State {
    produced: u64,
    serials_used: u64,
    /// Oldest first. A request whose chain is not here is spent.
    unrung: VecDeque<Chain>,
    /// Where the latest doorbell that has been posted ends.
    rung: u64,
}

pub(crate) struct SendQueue {
    rings: Arc<Rings>,
    state: Lock<State>,
}

/// A chain of messages that is in the ring, and of which the NIC has not been told. If it is dropped
/// instead of posted or rolled back, the next doorbell sends it.
#[must_use = "the messages are not sent until a doorbell is posted"]
pub struct SendRequest {
    queue: Arc<SendQueue>,
    /// `None` for a chain of no messages, for which there is nothing to do.
    serial: Option<u64>,
    end: u64,
}

/// What posting a doorbell took from its queue.
pub(crate) struct Released {
    chains: Vec<Chain>,
    rung_before: u64,
}

/// The entries of a chain, or the first that is bad or that `room` is too little for.
pub(crate) fn fitting(
    entries: impl Iterator<Item = Result<Entry, Error>>,
    room: u64,
) -> Result<Vec<Entry>, Refused> {
    let fit = |(index, entry): (usize, Result<Entry, Error>)| {
        let fits = if (index as u64) < room { Ok(()) } else { Err(Error::RingFull) };
        entry.and_then(|entry| fits.map(|()| entry)).map_err(Refused::at(index))
    };
    entries.enumerate().map(fit).collect()
}

impl State {
    fn position(&self, serial: u64) -> Result<usize, Error> {
        self.unrung.iter().position(|chain| chain.serial == serial).ok_or(Error::Spent)
    }

    fn rewind(&mut self, position: usize) {
        if let Some(first) = self.unrung.drain(position..).next() {
            self.produced = first.start;
        }
    }
}

impl SendQueue {
    pub(crate) fn new(threads: &dyn Threads, rings: Arc<Rings>) -> Arc<Self> {
        Arc::new(Self { rings, state: Lock::new(threads, State::default()) })
    }

    /// An entry is free again once its completion is among those that have been `polled`.
    pub(crate) fn prepare(
        self: &Arc<Self>,
        entries: impl Iterator<Item = Result<Entry, Error>>,
        polled: impl FnOnce() -> u64,
    ) -> Result<SendRequest, Refused> {
        self.state.with(|state| {
            let start = state.produced;
            let entries = fitting(entries, (polled() + self.rings.depth()).saturating_sub(start))?;
            for entry in &entries {
                self.rings.write_entry(Side::Send, state.produced, entry);
                state.produced += 1;
            }
            state.serials_used += 1;
            let serial = Some(state.serials_used).filter(|_| !entries.is_empty());
            state.unrung.extend(serial.map(|serial| Chain { serial, start }));
            Ok(SendRequest { queue: self.clone(), serial, end: state.produced })
        })
    }

    pub(crate) fn roll_back_unposted(&self) {
        self.state.with(|state| state.rewind(0));
    }
}

impl SendRequest {
    /// Takes its messages out of the ring, and all that were prepared after them.
    pub fn roll_back(self) -> Result<(), Error> {
        let Some(serial) = self.serial else { return Ok(()) };
        self.queue.state.with(|state| state.position(serial).map(|at| state.rewind(at)))
    }

    /// Takes it for one post, with every chain before it.
    pub(crate) fn claim(&self) -> Result<Option<Released>, Error> {
        let Some(serial) = self.serial else { return Ok(None) };
        self.queue.state.with(|state| {
            let chains = state.unrung.drain(..=state.position(serial)?).collect();
            Ok(Some(Released { chains, rung_before: std::mem::replace(&mut state.rung, self.end) }))
        })
    }

    /// Undoes a claim, unless another thread's doorbell has released those chains since.
    pub(crate) fn unclaim(&self, released: Released) {
        self.queue.state.with(|state| {
            if state.rung == self.end {
                state.rung = released.rung_before;
                released.chains.into_iter().rev().for_each(|chain| state.unrung.push_front(chain));
            }
        });
    }

    pub(crate) fn ops(&self, has_write64: bool) -> Vec<MemoryOp> {
        if self.serial.is_none() {
            return Vec::new();
        }
        let rings = &self.queue.rings;
        let (count, register) = (rings.count_word(self.end), rings.place.plus(DOORBELL));
        let store = |word, value, barrier| MemoryOp::Write32 { word, value, barrier };
        let record = store(rings.place.plus(SEND_RECORD), count, false);
        // The barrier puts the record, and whatever produced the payload, before the doorbell.
        if has_write64 {
            let value = u64::from(count) << 32 | u64::from(rings.number);
            Vec::from([record, MemoryOp::Write64 { word: register, value, barrier: true }])
        } else {
            let high = store(register.plus(4), count, false);
            Vec::from([record, store(register, rings.number, true), high])
        }
    }
}

impl fmt::Debug for SendRequest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "sends up to {} on queue pair {}", self.end, self.queue.rings.number)
    }
}
