//! A memory that shows each access to the monitor.

use std::sync::Arc;

use warpcall_wire::ports::Side;
use warpcall_world::{Memory, Order, Scope, Update};

use super::{Access, Action, Monitor};
use crate::case::Region;

pub(super) struct Tap {
    pub(super) monitor: Arc<Monitor>,
    pub(super) side: Side,
    pub(super) region: Region,
    pub(super) memory: Arc<dyn Memory>,
}

impl Tap {
    fn show(&self, at: usize, action: Action) {
        let access = Access { side: self.side, thread: None, region: self.region, at, action };
        // One that is out of bounds is the memory's to report.
        if at < self.memory.size()
            && access.range().end <= self.memory.size()
            && !access.range().is_empty()
            && let Some(message) = self.monitor.observe(&access, &self.monitor.peek)
        {
            // Whatever came next would only lengthen the story.
            warpcall_sim::raise(message);
        }
    }
}

impl Memory for Tap {
    fn size(&self) -> usize {
        self.memory.size()
    }

    fn load(&self, at: usize, order: Order, scope: Scope) -> u32 {
        if !self.monitor.is_polled(self.side, at) {
            self.show(at, Action::Read(4));
        }
        self.memory.load(at, order, scope)
    }

    fn store(&self, at: usize, value: u32, order: Order, scope: Scope) {
        self.show(at, Action::Write(&value.to_le_bytes()));
        self.memory.store(at, value, order, scope);
    }

    fn update(&self, at: usize, update: Update, order: Order, scope: Scope) -> u32 {
        if at.is_multiple_of(4) && at < self.memory.size().saturating_sub(3) {
            let old = self.monitor.peek.word(self.region, at);
            // Upstream's client polls by adding 0.
            if update.apply(old) != old {
                self.show(at, Action::Write(&update.apply(old).to_le_bytes()));
            }
        }
        self.memory.update(at, update, order, scope)
    }

    fn fence(&self, order: Order, scope: Scope) {
        self.memory.fence(order, scope);
    }

    fn read(&self, at: usize, into: &mut [u8]) {
        self.show(at, Action::Read(into.len()));
        self.memory.read(at, into);
    }

    fn write(&self, at: usize, bytes: &[u8]) {
        self.show(at, Action::Write(bytes));
        self.memory.write(at, bytes);
    }

    fn scan(&self, at: usize, known: &[u32], changed: &mut Vec<usize>) {
        self.memory.scan(at, known, changed);
    }
}
