//! Handing seeds out and gathering their outcomes, so that the order in which they finish does not count.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::device::Course;
use crate::finding::Violation;
use crate::prepared::{Outcome, Prepared};
use crate::shard::Seeds;
use crate::{CaseReport, RunError};

pub(super) type Shared = Arc<OnceLock<Result<Prepared, String>>>;

/// One case's seeds, counted from 0.
#[derive(Default)]
pub(super) struct Ledger {
    pub(super) seeds: Seeds,
    pub(super) passed: u64,
    /// Seeds from here on are not run: the count at first, then just past the lowest failure.
    pub(super) end: u64,
    issued: u64,
    running: u64,
    /// A sum, so that the order in which seeds finish does not matter.
    pub(super) hash: Option<u64>,
    pub(super) faulted: u64,
    pub(super) failure: Option<(Violation, Option<u64>)>,
    pub(super) skip_reason: Option<String>,
    /// Dropped when the case is over, since a large plan takes much memory.
    pub(super) prepared: Option<Shared>,
}

pub(super) struct Board {
    pub(super) ledgers: Vec<Ledger>,
    pub(super) current: usize,
    pub(super) reports: Vec<Option<CaseReport>>,
    pub(super) error: Option<RunError>,
}

/// One seed of the case at `position`.
pub(super) struct Ticket {
    pub(super) position: usize,
    pub(super) index: u64,
    pub(super) seed: u64,
    pub(super) prepared: Shared,
}

pub(super) fn lock(board: &Mutex<Board>) -> MutexGuard<'_, Board> {
    board.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Board {
    /// Seeds go out in order, so every seed below a failing one is sure to run.
    pub(super) fn issue(&mut self) -> Option<Ticket> {
        while self.error.is_none() {
            let ledger = self.ledgers.get_mut(self.current)?;
            if ledger.issued < ledger.end {
                let (index, prepared) =
                    (ledger.issued, ledger.prepared.get_or_insert_default().clone());
                (ledger.issued, ledger.running) = (index + 1, ledger.running + 1);
                let seed = ledger.seeds.at(index);
                return Some(Ticket { position: self.current, index, seed, prepared });
            }
            self.current += 1;
        }
        None
    }
}

impl Ledger {
    pub(super) fn new(seeds: Seeds) -> Self {
        Self { seeds, end: seeds.count, ..Self::default() }
    }

    /// Returns whether that was the case's last seed to finish.
    pub(super) fn record(&mut self, index: u64, outcome: Outcome) -> bool {
        let seed = self.seeds.at(index);
        // Two seeds can lead a tiny case through one schedule, and their reports should still differ.
        let keyed = |course: Course| xxh3_64_with_seed(&course.trace_hash.to_le_bytes(), seed);
        match outcome {
            // A server that failed to state its claims for one seed may have done so for another.
            Outcome::Skipped(_) if self.failure.is_some() => {}
            Outcome::Skipped(reason) => (self.end, self.skip_reason) = (0, Some(reason)),
            Outcome::Ran { result: Ok(_), course, has_stopped } => {
                let met_a_fault = course.as_ref().is_some_and(|course| !course.faults.is_empty());
                self.passed += 1;
                self.faulted += u64::from(has_stopped || met_a_fault);
                self.hash = course.map(|course| keyed(course).wrapping_add(self.hash.unwrap_or(0)));
            }
            Outcome::Ran { result: Err(violation), course, .. } if index < self.end => {
                (self.end, self.failure) = (index + 1, Some((violation, course.map(keyed))));
            }
            Outcome::Ran { .. } => {}
        }
        self.running -= 1;
        self.running == 0 && self.issued >= self.end
    }
}
