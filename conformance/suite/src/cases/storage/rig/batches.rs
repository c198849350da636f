//! Batches, with a ledger that holds every event to its entry.

use std::collections::BTreeMap;
use std::ptr;
use std::time::Duration;

use warpcall_cufile_abi::Code;
use warpcall_cufile_abi::types::{Handle, IoEvent, IoParameters, timespec};
use warpcall_world::Direction;

use super::{Io, Rig};
use crate::Rule;

/// How long another library gets for an event that it owes.
const FOREIGN_PATIENCE: Duration = Duration::from_secs(3);
/// Cookies use every bit, so that one which is cut or taken for an index shows.
const COOKIE_MASK: usize = 0xC00C_1E5A_0000_0F0F;

/// How an entry ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum End {
    Complete(usize),
    /// With minus an `errno` or a code.
    Failed(isize),
    Canceled,
}

#[derive(Default)]
pub(crate) struct Batch {
    pub(crate) handle: usize,
    /// Entries are numbered as they are accepted.
    pub(crate) entries: Vec<Io>,
    ends: BTreeMap<usize, End>,
}

impl Batch {
    pub(crate) fn pointer(&self) -> Handle {
        ptr::with_exposed_provenance_mut(self.handle)
    }

    /// The same batch, with an empty ledger.
    pub(crate) fn alias(&self) -> Self {
        Self { handle: self.handle, ..Self::default() }
    }

    pub(crate) fn end_of(&self, entry: usize) -> Option<End> {
        self.ends.get(&entry).copied()
    }
}

impl Rig {
    pub(crate) fn try_batch(&self, capacity: u32) -> (Code, Batch) {
        let mut handle = ptr::null_mut();
        // SAFETY: it points to a local.
        let status = unsafe { self.library.create_batch(&raw mut handle, capacity) };
        (status.code, Batch { handle: handle.expose_provenance(), ..Batch::default() })
    }

    #[track_caller]
    pub(crate) fn batch(&self, capacity: u32) -> Batch {
        let (code, batch) = self.try_batch(capacity);
        self.given("making a batch", code);
        batch
    }

    /// Submits `entries` as `edit` leaves them.
    pub(crate) fn submit_edited(
        &self,
        batch: &mut Batch,
        (entries, flags): (&[Io], u32),
        edit: impl FnOnce(&mut [IoParameters]),
    ) -> Code {
        let describe = |(number, io): (usize, &Io)| IoParameters {
            mode: IoParameters::BATCH,
            base: io.buffer.pointer(),
            file_offset: io.file_offset,
            buffer_offset: io.buffer_offset,
            size: io.size,
            file: io.file.pointer(),
            opcode: if io.direction == Direction::Read {
                IoParameters::READ
            } else {
                IoParameters::WRITE
            },
            cookie: ptr::without_provenance_mut(number ^ COOKIE_MASK),
        };
        let mut given: Vec<_> = (batch.entries.len()..).zip(entries).map(describe).collect();
        edit(&mut given);
        // A library may look at the first entry before it looks at the count.
        // SAFETY: it is all integers and pointers.
        given.push(unsafe { std::mem::zeroed() });
        // SAFETY: the array has that many entries, whose buffers the table keeps.
        let status = unsafe {
            self.library.submit(batch.pointer(), entries.len() as u32, given.as_ptr(), flags)
        };
        if status.code == Code::SUCCESS {
            batch.entries.extend_from_slice(entries);
        }
        if !self.is_ours() {
            // Whether the array is copied is left open.
            given.leak();
        }
        status.code
    }

    pub(crate) fn submit(&self, batch: &mut Batch, entries: &[Io]) -> Code {
        self.submit_edited(batch, (entries, 0), |_| ())
    }

    /// One call for between `at_least` and `room` events. Returns how many it gave.
    #[track_caller]
    pub(crate) fn try_collect(
        &self,
        batch: &mut Batch,
        (at_least, room): (u32, u32),
        timeout: Option<timespec>,
    ) -> Result<usize, Code> {
        let unset = IoEvent { cookie: ptr::null_mut(), status: 0, result: 0 };
        let (mut count, mut events) = (room, vec![unset; room as usize + 1]);
        let timeout = timeout.as_ref().map_or(ptr::null(), ptr::from_ref);
        // SAFETY: all three point to locals, and the array has room.
        let status = unsafe {
            self.library.collect(
                batch.pointer(),
                at_least,
                &raw mut count,
                events.as_mut_ptr(),
                timeout,
            )
        };
        if status.code != Code::SUCCESS {
            return Err(status.code);
        }
        if count > room || events[room as usize].status != 0 {
            self.fail(Rule::Range, format_args!("{count} events are put where {room} fit"));
        }
        for &IoEvent { cookie, status, result } in &events[..count as usize] {
            let (number, end) = (
                cookie.addr() ^ COOKIE_MASK,
                match status {
                    IoEvent::COMPLETE if result >= 0 => End::Complete(result as usize),
                    IoEvent::CANCELED => End::Canceled,
                    IoEvent::FAILED if result < 0 => End::Failed(result),
                    IoEvent::INVALID | IoEvent::TIMEOUT if !self.is_ours() => End::Failed(result),
                    _ => self.fail(
                        Rule::Status,
                        format_args!("an event has status {status} and result {result}"),
                    ),
                },
            );
            if number >= batch.entries.len() || batch.ends.insert(number, end).is_some() {
                self.fail(
                    Rule::AnsweredOnce,
                    format_args!("an event repeats or invents cookie {cookie:?}"),
                );
            }
        }
        Ok(count as usize)
    }

    #[track_caller]
    pub(crate) fn collect(
        &self,
        batch: &mut Batch,
        counts: (u32, u32),
        timeout: Option<Duration>,
    ) -> usize {
        let timeout = timeout
            .map(|it| timespec { tv_sec: it.as_secs() as _, tv_nsec: it.subsec_nanos().into() });
        self.must("collecting", self.try_collect(batch, counts, timeout))
    }

    /// Collects `count` more events. Ours must give them in one call.
    #[track_caller]
    pub(crate) fn gather(&self, batch: &mut Batch, count: u32) {
        let (timeout, started) =
            ((!self.is_ours()).then_some(FOREIGN_PATIENCE), self.clock().monotonic());
        let mut missing = count;
        while missing > 0 {
            missing -= self.collect(batch, (missing, missing), timeout) as u32;
            if missing > 0 && timeout.is_none_or(|it| self.clock().monotonic() - started > it) {
                self.fail(
                    Rule::AnsweredOnce,
                    format_args!("{missing} of {count} events do not come"),
                );
            }
        }
    }

    /// Collects every event that is owed.
    #[track_caller]
    pub(crate) fn drain(&self, batch: &mut Batch) {
        self.gather(batch, (batch.entries.len() - batch.ends.len()) as u32);
    }

    /// Requires an entry to have ended as `expected`. Another library may fail with any result.
    #[track_caller]
    pub(crate) fn check_end(&self, batch: &Batch, number: usize, expected: End) {
        match (batch.end_of(number), expected) {
            (Some(End::Complete(count)), End::Complete(expected)) => {
                self.verify(&batch.entries[number], count as isize, expected);
            }
            (Some(End::Failed(_)), End::Failed(_) | End::Complete(0)) if !self.is_ours() => {}
            (found, _) if found == Some(expected) => {}
            (found, _) => {
                let io = &batch.entries[number];
                self.fail(
                    Rule::Expectation,
                    format_args!("entry {number}, {io}, ends as {found:?}, not {expected:?}"),
                );
            }
        }
    }

    /// Drains the batch, and requires these ends of all its entries.
    #[track_caller]
    pub(crate) fn expect_ends(&self, batch: &mut Batch, expected: &[End]) {
        self.drain(batch);
        self.expect("the number of entries", batch.entries.len(), expected.len());
        for (number, &end) in expected.iter().enumerate() {
            self.check_end(batch, number, end);
            self.say(format_args!("entry {number}, {} -> {end:?}", batch.entries[number]));
        }
    }

    /// Drains the batch, and requires every entry to have moved all its bytes.
    #[track_caller]
    pub(crate) fn expect_all_complete(&self, batch: &mut Batch) {
        self.drain(batch);
        for (number, io) in batch.entries.iter().enumerate() {
            self.check_end(batch, number, End::Complete(io.size));
        }
        self.say(format_args!("{} entries -> complete, each cookie once", batch.entries.len()));
    }

    #[track_caller]
    pub(crate) fn expect_no_event(&self, batch: &mut Batch) {
        let count = self.collect(batch, (1, 1), Some(Duration::from_millis(2)));
        self.expect("further events", count, 0);
    }

    pub(crate) fn cancel(&self, batch: &Batch) -> Code {
        // SAFETY: a batch may be stale.
        unsafe { self.library.cancel(batch.pointer()) }.code
    }

    pub(crate) fn destroy(&self, batch: &Batch) {
        // SAFETY: as above.
        unsafe { self.library.destroy_batch(batch.pointer()) }
    }
}
