//! The simulated [`Memory`]: each call goes through the model, and is followed by a switch point.

use std::panic::Location;
use std::rc::Rc;

use warpcall_world::{Memory, Order, Scope, Update};

use crate::accesses::Atomic;
use crate::engine::{Engine, switch, with_engine};
use crate::model::{Namer, Polled, Region, Word};
use crate::{Placement, Site};

/// An allocation in the current simulation. It is a handle: copies name the same bytes.
///
/// An access that is out of bounds or misaligned is a fault, and a racing one a race. Either ends
/// the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SimMemory {
    pub(crate) region: usize,
    size: usize,
}

impl SimMemory {
    /// An allocation that starts out as `bytes`. `describe` names what lies at an offset.
    pub fn new(
        bytes: Vec<u8>,
        placement: Placement,
        describe: impl Fn(usize) -> String + 'static,
    ) -> Self {
        with_engine(|engine| engine.allocate(bytes, placement, Rc::new(describe)))
    }

    /// `size` zeroed bytes, which reports call `name`.
    pub fn zeroed(name: &'static str, size: usize, placement: Placement) -> Self {
        Self::new(vec![0; size], placement, move |at| format!("byte {at} of {name}"))
    }

    /// Copies out the newest bytes, unseen by the model. It is for checkers.
    ///
    /// # Panics
    ///
    /// If the range is out of bounds.
    pub fn peek(&self, at: usize, into: &mut [u8]) {
        with_engine(|engine| {
            into.copy_from_slice(&engine.regions[self.region].bytes[at..][..into.len()])
        });
    }

    /// Sets bytes that nobody has accessed yet, unseen by the model.
    ///
    /// # Panics
    ///
    /// If the range is out of bounds.
    pub fn poke(&self, at: usize, bytes: &[u8]) {
        with_engine(|engine| {
            engine.regions[self.region].bytes.edit(at..at + bytes.len()).copy_from_slice(bytes)
        });
    }

    /// Lets a lane rely on two things that hardware does, and PTX does not promise, for the words
    /// that it reads here. A shuffle or a vote hands what was read to the whole group, whose acquire
    /// fences then cover it. And a later write cannot overtake a read which that store came after.
    pub fn order_by_dependency(&self) {
        with_engine(|engine| engine.regions[self.region].orders_by_dependency = true);
    }

    /// Frees it, which races like a write to all of it. Any later access is a fault.
    #[track_caller]
    pub fn free(self) {
        enter(|engine, site| {
            engine.check_freeing(self.region, site)?;
            engine.regions[self.region].free(&mut engine.woken);
            engine.wake_pollers();
            Some(())
        });
    }

    fn flag(&self, at: usize, order: Order, scope: Scope, site: Site) -> Atomic {
        Atomic {
            region: self.region,
            word: Word { at, bytes: 4 },
            order,
            scope,
            site,
            may_be_late: true,
        }
    }
}

/// Runs `access` for the caller's line, then switches.
#[track_caller]
pub(crate) fn enter<R: Default>(access: impl FnOnce(&mut Engine, Site) -> Option<R>) -> R {
    let caller = Location::caller();
    let result = with_engine(|engine| {
        let site = engine.site_for(caller);
        access(engine, site)
    });
    switch();
    result.unwrap_or_default()
}

impl Engine {
    /// The handle of an allocation.
    pub(crate) fn memory_of(&self, region: usize) -> SimMemory {
        SimMemory { region, size: self.regions[region].size }
    }

    pub(crate) fn allocate(
        &mut self,
        bytes: Vec<u8>,
        placement: Placement,
        namer: Namer,
    ) -> SimMemory {
        let size = bytes.len();
        let region = self.freed_regions.pop().unwrap_or(self.regions.len());
        let new = Region::new(bytes, placement, namer, self.regions.get(region));
        match self.regions.get_mut(region) {
            Some(freed) => *freed = new,
            None => self.regions.push(new),
        }
        SimMemory { region, size }
    }

    /// No access may come through `memory` again.
    pub(crate) fn free(&mut self, memory: SimMemory) {
        self.regions[memory.region].free(&mut self.woken);
        self.wake_pollers();
        self.freed_regions.push(memory.region);
    }

    /// Notes that the current agent saw `value`, and returns it.
    fn poll(&mut self, Atomic { region, word, .. }: Atomic, value: u64) -> u32 {
        self.note_polled(Polled::Flag { region, word, value });
        value as u32
    }
}

impl Memory for SimMemory {
    #[inline]
    fn size(&self) -> usize {
        self.size
    }

    fn load(&self, at: usize, order: Order, scope: Scope) -> u32 {
        enter(|engine, site| {
            let flag = self.flag(at, order, scope, site);
            let value = engine.load(flag, true)?;
            Some(engine.poll(flag, value))
        })
    }

    fn store(&self, at: usize, value: u32, order: Order, scope: Scope) {
        enter(|engine, site| engine.store(self.flag(at, order, scope, site), value.into()));
    }

    fn update(&self, at: usize, update: Update, order: Order, scope: Scope) -> u32 {
        enter(|engine, site| {
            let flag = self.flag(at, order, scope, site);
            let old = engine.update(flag, |old| update.apply(old as u32).into())?;
            Some(engine.poll(flag, old))
        })
    }

    fn fence(&self, order: Order, scope: Scope) {
        enter(|engine, site| {
            engine.fence(order, scope, site);
            Some(())
        });
    }

    fn read(&self, at: usize, into: &mut [u8]) {
        enter(|engine, site| {
            engine.trace_access(self.region, at, into.len());
            engine.read(self.region, at, into, site)
        });
    }

    fn write(&self, at: usize, bytes: &[u8]) {
        enter(|engine, site| engine.write(self.region, at, bytes, site));
    }

    /// One step, however long the range. It sees the newest values and orders nothing, so it is
    /// the load which follows that can be stale, or race.
    fn scan(&self, at: usize, known: &[u32], changed: &mut Vec<usize>) {
        enter(|engine, site| {
            engine.reach(self.region, (at, 4 * known.len(), 4), site)?;
            let region = &mut engine.regions[self.region];
            let index = region.scan(at, known, changed);
            let version = region.scanned[index].version;
            engine.note_polled(Polled::Scan { region: self.region, index, version });
            Some(())
        });
    }
}
