//! Planting a defect between one side and its memory.

use std::sync::Arc;

use warpcall_suite::{Case, Region};
use warpcall_wire::ports::Side;
use warpcall_wire::ring::RingLayout;
use warpcall_world::{Memory, Order, Scope, Update};

/// An atomic operation, before it is made.
#[derive(Clone, Copy)]
pub struct Atomic {
    pub at: usize,
    pub order: Order,
    pub scope: Scope,
}

impl Atomic {
    pub fn store(self, memory: &dyn Memory, value: u32) {
        memory.store(self.at, value, self.order, self.scope);
    }

    pub fn update(self, memory: &dyn Memory, update: Update) -> u32 {
        memory.update(self.at, update, self.order, self.scope)
    }

    /// Whether this is on `field` of a ring's record.
    pub fn is_on(self, field: usize) -> bool {
        RingLayout::slot_at(self.at).is_some_and(|(_, byte)| byte == field)
    }
}

pub type Write = fn(&dyn Memory, usize, &[u8]);

/// What a side does in place of each access. The default does it right.
#[derive(Clone, Copy)]
pub struct Twist {
    pub store: fn(&dyn Memory, Atomic, u32),
    pub update: fn(&dyn Memory, Atomic, Update) -> u32,
    pub fence: fn(&dyn Memory, Order, Scope),
    /// Without one, reports show the wire's own source line for a write.
    pub write: Option<Write>,
    /// Applied to loads, stores and updates alike.
    pub weaken: fn(Atomic) -> Atomic,
}

pub const FAITHFUL: Twist = Twist {
    store: |memory, atomic, value| atomic.store(memory, value),
    update: |memory, atomic, update| atomic.update(memory, update),
    fence: |memory, order, scope| memory.fence(order, scope),
    write: None,
    weaken: |atomic| atomic,
};

impl Twist {
    pub fn plant(self, case: &str, side: Side, region: Region) -> Case {
        super::builtin(case).with_interceptor(move |own_side, own_region, memory| {
            if (own_side, own_region) == (side, region) {
                Arc::new(Twisted(self, memory))
            } else {
                memory
            }
        })
    }
}

pub struct Twisted(pub Twist, pub Arc<dyn Memory>);

impl Memory for Twisted {
    fn size(&self) -> usize {
        self.1.size()
    }

    fn load(&self, at: usize, order: Order, scope: Scope) -> u32 {
        let Atomic { at, order, scope } = (self.0.weaken)(Atomic { at, order, scope });
        self.1.load(at, order, scope)
    }

    fn store(&self, at: usize, value: u32, order: Order, scope: Scope) {
        (self.0.store)(&*self.1, (self.0.weaken)(Atomic { at, order, scope }), value);
    }

    fn update(&self, at: usize, update: Update, order: Order, scope: Scope) -> u32 {
        (self.0.update)(&*self.1, (self.0.weaken)(Atomic { at, order, scope }), update)
    }

    fn fence(&self, order: Order, scope: Scope) {
        (self.0.fence)(&*self.1, order, scope);
    }

    fn read(&self, at: usize, into: &mut [u8]) {
        self.1.read(at, into);
    }

    fn write(&self, at: usize, bytes: &[u8]) {
        match self.0.write {
            Some(write) => write(&*self.1, at, bytes),
            None => self.1.write(at, bytes),
        }
    }

    fn scan(&self, at: usize, known: &[u32], changed: &mut Vec<usize>) {
        self.1.scan(at, known, changed);
    }
}
