//! One queue pair that sends to itself, as plain lists. It has no rings, counts, owner bits or marks.

use std::collections::VecDeque;

use warpcall_streams::Status;

/// An id, a status and a length.
pub(super) type Done = (u64, Status, usize);

pub(super) const SENDS: usize = 0;
pub(super) const RECEIVES: usize = 1;

#[derive(Clone)]
pub(super) struct Send {
    pub(super) id: u64,
    pub(super) bytes: Vec<u8>,
    pub(super) is_registered: bool,
}

#[derive(Clone, Default)]
pub(super) struct Queue {
    /// Every completion so far.
    pub(super) done: Vec<Done>,
    pub(super) polled: usize,
    pub(super) cursor: usize,
    /// The completions whose waits are prepared and not yet run.
    pub(super) held: Vec<usize>,
    /// The requests whose completions have not been polled.
    pub(super) outstanding: usize,
}

#[derive(Clone, Default)]
pub(super) struct Model {
    pub(super) depth: usize,
    pub(super) waits_for_receive: bool,
    /// Chains that no doorbell has released, each with its name.
    pub(super) prepared: Vec<(u64, Vec<Send>)>,
    pub(super) released: VecDeque<Send>,
    /// An id, an offset in the inbox, and a length.
    pub(super) receives: VecDeque<(u64, usize, usize)>,
    pub(super) queues: [Queue; 2],
    pub(super) inbox: Vec<u8>,
    pub(super) words: Vec<u8>,
}

/// The conditions, by arithmetic on wider numbers and by looking at each bit.
pub(super) fn holds(condition: u32, word: u32, operand: u32) -> bool {
    let both = |bit| (0..32).any(|at| word >> at & 1 == bit && operand >> at & 1 == bit);
    match condition {
        0 => (i64::from(word) - i64::from(operand)).rem_euclid(1 << 32) < 1 << 31,
        1 => word == operand,
        2 => both(1),
        _ => both(0),
    }
}

impl Model {
    pub(super) fn word(&self, at: usize) -> u32 {
        u32::from_le_bytes(std::array::from_fn(|index| self.words[at + index]))
    }

    pub(super) fn room(&self, queue: usize) -> usize {
        self.depth - self.queues[queue].outstanding
    }

    pub(super) fn find(&self, chain: u64) -> Option<usize> {
        self.prepared.iter().position(|(name, _)| *name == chain)
    }

    pub(super) fn roll_back_from(&mut self, position: usize) {
        let dropped = self.prepared.drain(position..).map(|(_, sends)| sends.len());
        self.queues[SENDS].outstanding -= dropped.sum::<usize>();
    }

    pub(super) fn ring_through(&mut self, position: usize) {
        self.released.extend(self.prepared.drain(..=position).flat_map(|(_, sends)| sends));
        self.deliver();
    }

    pub(super) fn deliver(&mut self) {
        while let Some(Send { id, bytes, is_registered }) = self.released.front().cloned() {
            let outcome = match self.receives.front().copied() {
                _ if !is_registered => (Status::NotRegistered, 0),
                None if self.waits_for_receive => return,
                None => (Status::NoReceive, 0),
                Some((receive, at, room)) => {
                    let mut outcome = (Status::TooLong, 0);
                    if bytes.len() <= room {
                        self.inbox[at..][..bytes.len()].copy_from_slice(&bytes);
                        outcome = (Status::Success, bytes.len());
                    }
                    self.receives.pop_front();
                    self.queues[RECEIVES].done.push((receive, outcome.0, outcome.1));
                    outcome
                }
            };
            self.released.pop_front();
            self.queues[SENDS].done.push((id, outcome.0, outcome.1));
        }
    }

    pub(super) fn poll(&mut self, queue: usize) -> Option<Done> {
        let queue = &mut self.queues[queue];
        let done = *queue.done.get(queue.polled).filter(|_| !queue.held.contains(&queue.polled))?;
        (queue.polled, queue.outstanding) = (queue.polled + 1, queue.outstanding - 1);
        Some(done)
    }
}
