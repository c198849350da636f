//! Showing each shared access to the checkers, just before it happens.

mod tap;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use warpcall_sim::{Party, Sighting};
use warpcall_wire::ports::Side;
use warpcall_wire::ring::{Data, Record, RingLayout, RingOpcode, Status};
use warpcall_world::Memory;

use self::tap::Tap;
use super::{answered, ownership, progress, ranges, status};
use crate::case::{Plan, Protocol, Region};
use crate::finding::Violation;
use crate::script::get_u32;

/// A checker's look at shared memory, which must not count as an access by either side.
pub(crate) trait Peek {
    fn word(&self, region: Region, at: usize) -> u32;

    fn words<const N: usize>(&self, region: Region, at: usize) -> [u32; N]
    where
        Self: Sized,
    {
        std::array::from_fn(|index| self.word(region, at + 4 * index))
    }
}

impl Peek for Box<dyn Peek + Send + Sync> {
    fn word(&self, region: Region, at: usize) -> u32 {
        (**self).word(region, at)
    }
}

pub(super) enum Action<'a> {
    Read(usize),
    /// A payload write, or an atomic store.
    Write(&'a [u8]),
}

pub(super) struct Access<'a> {
    pub(super) side: Side,
    /// A thread of the script kernel, within whose turn the simulator cannot be asked.
    thread: Option<Party>,
    pub(super) region: Region,
    pub(super) at: usize,
    pub(super) action: Action<'a>,
}

impl Access<'_> {
    pub(super) fn range(&self) -> Range<usize> {
        match self.action {
            Action::Read(length) => self.at..self.at + length,
            Action::Write(bytes) => self.at..self.at + bytes.len(),
        }
    }

    pub(super) fn is_write(&self) -> bool {
        matches!(self.action, Action::Write(_))
    }

    /// The value that this writes to the word at `at`, if it writes all of it.
    pub(super) fn word_written(&self, at: usize) -> Option<u32> {
        let Action::Write(bytes) = self.action else { return None };
        let offset = at.checked_sub(self.at).filter(|offset| offset + 4 <= bytes.len())?;
        Some(get_u32(bytes, offset))
    }

    /// The side, and in the simulator the very agent.
    pub(super) fn party(&self) -> String {
        match self.thread.clone().or_else(warpcall_sim::current_party) {
            Some(party) => format!("the {} ({party})", self.side),
            None => format!("the {}", self.side),
        }
    }
}

/// A ring request between IN_PROGRESS and its final status.
pub(super) struct Served {
    pub(super) slot: u32,
    pub(super) room: Range<usize>,
    room2: Range<usize>,
    pub(super) is_streamed: bool,
    pub(super) progress: Vec<u32>,
}

/// What the monitor counted, for the checks at the end.
#[derive(Default)]
pub(crate) struct Tally {
    pub(super) answers: usize,
    /// The progress values of each streamed result, by where its room starts.
    pub(super) progress: BTreeMap<usize, Vec<u32>>,
}

#[derive(Default)]
struct State {
    armed: bool,
    writes: u64,
    served: BTreeMap<u32, Served>,
    /// The rooms of the slots in `served`, by where they start: the slot, and where they end.
    rooms: BTreeMap<usize, (u32, usize)>,
    tally: Tally,
    violation: Option<Violation>,
}

pub(crate) struct Monitor {
    plan: Arc<Plan>,
    peek: Box<dyn Peek + Send + Sync>,
    /// Never held across an access, so the simulator cannot switch while it is.
    state: Mutex<State>,
}

impl Monitor {
    pub(crate) fn new(plan: Arc<Plan>, peek: impl Peek + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { plan, peek: Box::new(peek), state: Mutex::default() })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Routes one side's accesses to `memory` past the checkers.
    pub(crate) fn tap(
        self: &Arc<Self>,
        side: Side,
        region: Region,
        memory: Arc<dyn Memory>,
    ) -> Arc<dyn Memory> {
        Arc::new(Tap { monitor: self.clone(), side, region, memory })
    }

    /// Starts checking, once the server has initialised the memory.
    pub(crate) fn arm(&self) {
        self.state().armed = true;
    }

    /// How many writes there have been: a sign of life.
    pub(crate) fn writes(&self) -> u64 {
        self.state().writes
    }

    pub(crate) fn violation(&self) -> Option<Violation> {
        self.state().violation.clone()
    }

    pub(crate) fn take_tally(&self) -> Tally {
        std::mem::take(&mut self.state().tally)
    }

    /// Checks an access of the script kernel's. Returns the message with which the run should end.
    pub(crate) fn observe_kernel(
        &self,
        (thread, region): (Party, Region),
        Sighting { at, bytes, written, is_atomic, .. }: Sighting,
        peek: &impl Peek,
    ) -> Option<String> {
        let side = Side::Client;
        if is_atomic && written.is_none() && self.is_polled(side, at) {
            return None;
        }
        let action = written.map_or(Action::Read(bytes), Action::Write);
        self.observe(&Access { side, thread: Some(thread), region, at, action }, peek)
    }

    /// Whether this is a word that either side may load at any time.
    fn is_polled(&self, side: Side, at: usize) -> bool {
        match self.plan.protocol {
            Protocol::Ports(layout) => at < layout.header(0),
            Protocol::Ring { .. } => {
                side == Side::Client
                    || RingLayout::slot_at(at).is_none_or(|(_, field)| field == Record::STATUS)
            }
        }
    }

    /// Returns the message of the first violation, if this is it.
    fn observe(&self, access: &Access, peek: &impl Peek) -> Option<String> {
        let mut state = self.state();
        state.writes += u64::from(access.is_write());
        if !state.armed || state.violation.is_some() {
            return None;
        }
        let outcome = match &self.plan.protocol {
            Protocol::Ports(layout) => ownership::check_ports(*layout, access, peek),
            Protocol::Ring { .. } if !access.is_write() => ownership::check_ring_read(access, peek),
            Protocol::Ring { opcodes, heaps, .. } => {
                state.observe_ring(access, peek, opcodes, heaps.down_bytes)
            }
        };
        state.violation = outcome.err();
        state.violation.as_ref().map(|violation| violation.message.clone())
    }
}

pub(super) fn peek_record(peek: &impl Peek, slot: u32) -> Record {
    let words: [u32; Record::BYTES / 4] = peek.words(Region::Ring, RingLayout::slot_offset(slot));
    Record::decode(&std::array::from_fn(|byte| words[byte / 4].to_le_bytes()[byte % 4]))
}

impl State {
    fn observe_ring(
        &mut self,
        access: &Access,
        peek: &impl Peek,
        opcodes: &BTreeMap<u32, &RingOpcode>,
        down_bytes: usize,
    ) -> Result<(), Violation> {
        let Some((slot, _)) =
            RingLayout::slot_at(access.at).filter(|_| access.region == Region::Ring)
        else {
            let room = self.rooms.range(..=access.at).next_back().map(|(_, room)| room);
            ranges::check_heap_write(access, room.map(|(_, end)| *end))?;
            let served = room
                .and_then(|(slot, _)| self.served.get(slot))
                .filter(|served| served.is_streamed);
            return served
                .filter(|_| access.region == Region::Down)
                .map_or(Ok(()), |served| progress::check_result_write(access, served, peek));
        };
        let new_status =
            access.word_written(RingLayout::slot_offset(slot) + Record::STATUS).map(Status);
        if access.side == Side::Server {
            answered::check_status(access, slot, new_status, self.served.contains_key(&slot))?;
            ranges::check_record_write(access, slot, self.served.get(&slot), peek)?;
            if let Some(served) = self.served.get_mut(&slot) {
                progress::check_record_write(access, served, peek)?;
            }
        }
        let Some(new_status) = new_status else { return Ok(()) };
        status::check_store(access, slot, new_status, peek)?;

        if new_status == Status::IN_PROGRESS {
            let request = peek_record(peek, slot);
            let opcode = opcodes.get(&request.opcode);
            let rooms = opcode.map(|opcode| opcode.rooms(&request, down_bytes)).unwrap_or_default();
            let [room, room2] = rooms.map(Option::unwrap_or_default);
            let offered = [&room, &room2].into_iter().filter(|room| !room.is_empty());
            self.rooms.extend(offered.map(|room| (room.start, (slot, room.end))));
            let is_streamed = opcode.is_some_and(|opcode| opcode.data == Data::StreamedResult);
            self.served
                .insert(slot, Served { slot, room, room2, is_streamed, progress: Vec::new() });
        } else if let Some(served) = self.served.remove(&slot) {
            self.tally.answers += 1;
            if !served.room2.is_empty() {
                self.rooms.remove(&served.room2.start);
            }
            if !served.room.is_empty() {
                self.rooms.remove(&served.room.start);
                self.tally
                    .progress
                    .extend(served.is_streamed.then_some((served.room.start, served.progress)));
            }
        }
        Ok(())
    }
}
