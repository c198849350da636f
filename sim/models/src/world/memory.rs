//! `Memory` under a checker. Scopes are ignored, since neither checker has them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::Location;
use std::sync::Arc;

use warpcall_world::{Memory, Order, Scope, Update};

use super::Checker;
use super::execution::{self, Execution, switching, with};
use super::flag::{self, Flag};
use super::races::{self, Guards, Kind};

/// What a model asks for.
#[derive(Clone)]
pub(crate) struct Allocation {
    pub(crate) size: usize,
    /// Whether two threads may own different bytes of one word. Watching each costs more.
    pub(crate) shares_words: bool,
    /// Names what lies at an offset.
    pub(crate) describe: Arc<dyn Fn(usize) -> String + Send + Sync>,
}

/// An aligned word of a region.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Word {
    pub(super) region: usize,
    pub(super) at: usize,
}

pub(super) struct Region {
    pub(super) allocation: Allocation,
    /// The newest value of each byte, however it was written.
    pub(super) bytes: Vec<u8>,
    /// The words that were accessed atomically, by offset.
    pub(super) flags: BTreeMap<usize, Flag>,
    /// The words that loom watches, by offset.
    pub(super) guards: BTreeMap<usize, Guards>,
}

impl Region {
    pub(super) fn word(&self, at: usize) -> u32 {
        u32::from_le_bytes(self.bytes.as_chunks().0[at / 4])
    }
}

impl Execution {
    pub(super) fn describe(&self, word: Word) -> String {
        (self.regions[word.region].allocation.describe)(word.at)
    }
}

pub(crate) struct ModelMemory {
    region: usize,
    size: usize,
}

impl ModelMemory {
    pub(crate) fn zeroed(allocation: Allocation) -> Self {
        let (size, flags, guards) = (allocation.size, BTreeMap::new(), BTreeMap::new());
        with(|execution| {
            let bytes = vec![0; size.next_multiple_of(4)];
            execution.regions.push(Region { allocation, bytes, flags, guards });
            Self { region: execution.regions.len() - 1, size }
        })
    }

    #[track_caller]
    fn range(&self, at: usize, length: usize) -> Range<usize> {
        let size = self.size;
        assert!(at <= size && length <= size - at, "{length} bytes at {at} are outside {size}");
        at..at + length
    }

    #[track_caller]
    fn flag(&self, at: usize) -> Word {
        assert!(at.is_multiple_of(4), "the flag at {at} is misaligned");
        Word { region: self.region, at: self.range(at, 4).start }
    }

    #[track_caller]
    fn copy(&self, kind: Kind, at: usize, length: usize) -> Range<usize> {
        let range = self.range(at, length);
        if execution::step() {
            switching(Checker::offer_switch);
            races::check(self.region, range.clone(), kind, Location::caller());
        }
        range
    }
}

impl Memory for ModelMemory {
    fn size(&self) -> usize {
        self.size
    }

    fn load(&self, at: usize, order: Order, _: Scope) -> u32 {
        flag::load(self.flag(at), order, Location::caller())
    }

    fn store(&self, at: usize, value: u32, order: Order, _: Scope) {
        flag::store(self.flag(at), value, order, Location::caller());
    }

    fn update(&self, at: usize, update: Update, order: Order, _: Scope) -> u32 {
        flag::update(self.flag(at), update, order, Location::caller())
    }

    fn fence(&self, order: Order, _: Scope) {
        let under_loom = with(|execution| execution.checker == Checker::Loom);
        if execution::step() && under_loom && order != Order::Relaxed {
            loom::sync::atomic::fence(flag::ordering(order.acquires(), order.releases()));
        }
    }

    fn read(&self, at: usize, into: &mut [u8]) {
        let range = self.copy(Kind::Read, at, into.len());
        with(|execution| into.copy_from_slice(&execution.regions[self.region].bytes[range]));
    }

    fn write(&self, at: usize, bytes: &[u8]) {
        let range = self.copy(Kind::Write, at, bytes.len());
        with(|execution| {
            let region = &mut execution.regions[self.region];
            region.bytes[range.clone()].copy_from_slice(bytes);
            let words = region.bytes.as_chunks().0;
            for (at, flag) in region.flags.range_mut(range.start / 4 * 4..range.end) {
                flag.overwrite(u32::from_le_bytes(words[at / 4]));
            }
        });
    }
}
