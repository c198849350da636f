//! A driver's own handle on the ports, and on the buffers that its calls share.

use std::cell::RefCell;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use warpcall_world::Memory;

use super::packets::Buffer;

/// Few handlers hold packets while they wait, so few buffers are ever needed at once.
const SPARES_MAX: usize = 4;

/// Counting references on a shared handle would have the drivers fight over its cache line.
#[derive(Clone)]
pub(super) struct Region(Rc<Inner>);

struct Inner {
    memory: Arc<dyn Memory>,
    /// A warp's packets are too large for the allocator's per-thread cache, and its lock would wait
    /// for every store that is still on its way to the bus.
    spares: RefCell<Vec<Buffer>>,
}

impl Region {
    pub(super) fn new(memory: Arc<dyn Memory>) -> Self {
        Self(Rc::new(Inner { memory, spares: RefCell::default() }))
    }

    pub(super) fn memory(&self) -> Arc<dyn Memory> {
        self.0.memory.clone()
    }

    #[inline]
    pub(super) fn take_spare(&self) -> Buffer {
        self.0.spares.borrow_mut().pop().unwrap_or_default()
    }

    #[inline]
    pub(super) fn keep_spare(&self, buffer: Buffer) {
        let mut spares = self.0.spares.borrow_mut();
        if spares.len() < SPARES_MAX && buffer.has_room() {
            spares.push(buffer);
        }
    }
}

impl Deref for Region {
    type Target = dyn Memory;

    fn deref(&self) -> &Self::Target {
        &*self.0.memory
    }
}
