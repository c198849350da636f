//! Atomic words for host code that is written as it would be for a real machine.

use std::sync::atomic::Ordering;

use warpcall_world::{Order, Scope};

use crate::accesses::Atomic;
use crate::engine::Engine;
use crate::memory::enter;
use crate::model::{Polled, Word};
use crate::{SimMemory, Site};

/// A weak compare-and-swap fails for no reason once in this many.
const SPURIOUS_ODDS: usize = 4;

/// 1, 2, 4 or 8 bytes that a host thread accesses atomically, with Rust's orderings. A loop that
/// polls one need not say so.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct HostWord {
    pub memory: SimMemory,
    pub at: usize,
    pub bytes: usize,
}

fn order_of(ordering: Ordering) -> Order {
    match ordering {
        Ordering::Relaxed => Order::Relaxed,
        Ordering::Acquire => Order::Acquire,
        Ordering::Release => Order::Release,
        _ => Order::AcqRel,
    }
}

impl HostWord {
    /// As compilers for a GPU do, it puts a fence before an access that is sequentially consistent.
    fn begin(self, engine: &mut Engine, ordering: Ordering, site: Site) -> Atomic {
        if ordering == Ordering::SeqCst {
            engine.total_fence(Scope::System, site);
        }
        let word = Word { at: self.at, bytes: self.bytes };
        Atomic {
            may_be_late: false,
            region: self.memory.region,
            word,
            order: order_of(ordering),
            scope: Scope::System,
            site,
        }
    }

    /// The value that an update would read, unless the access is illegal.
    fn newest(self, engine: &mut Engine, site: Site) -> Option<u64> {
        let Self { memory: SimMemory { region, .. }, at, bytes } = self;
        engine.reach(region, (at, bytes, bytes), site)?;
        Some(engine.regions[region].value(Word { at, bytes }))
    }

    /// A load, which may be stale.
    #[track_caller]
    pub fn load(self, ordering: Ordering) -> u64 {
        enter(|engine, site| {
            let atomic = self.begin(engine, ordering, site);
            engine.load_and_poll(atomic, true)
        })
    }

    /// A load that is never stale, and no turn of a spin.
    #[track_caller]
    pub fn load_newest(self, ordering: Ordering) -> u64 {
        enter(|engine, site| {
            let atomic = self.begin(engine, ordering, site);
            engine.load(atomic, false)
        })
    }

    /// A store.
    #[track_caller]
    pub fn store(self, value: u64, ordering: Ordering) {
        enter(|engine, site| {
            let atomic = self.begin(engine, ordering, site);
            engine.store_with_effect(atomic, value)
        });
    }

    /// A read-modify-write. Returns the old value. `change` must not use anything simulated.
    #[track_caller]
    pub fn update(self, ordering: Ordering, change: impl FnOnce(u64) -> u64) -> u64 {
        enter(|engine, site| {
            let (old, atomic) = (self.newest(engine, site)?, self.begin(engine, ordering, site));
            engine.update_or_poll(atomic, change(old)).map(|()| old)
        })
    }

    /// Returns the old value, and whether it was replaced. One that `is_weak` may fail for no reason.
    #[track_caller]
    pub fn compare_exchange(
        self,
        (expected, new): (u64, u64),
        (success, failure): (Ordering, Ordering),
        is_weak: bool,
    ) -> (u64, bool) {
        enter(|engine, site| {
            let old = self.newest(engine, site)?;
            let is_spurious = is_weak && old == expected && engine.scheduler.once_in(SPURIOUS_ODDS);
            let succeeds = old == expected && !is_spurious;
            let atomic = self.begin(engine, if succeeds { success } else { failure }, site);
            if is_spurious {
                engine.load(atomic, false)?;
                engine.note_at(site, || "fails a weak compare-and-swap, spuriously".to_owned());
            } else {
                engine.update_or_poll(atomic, if succeeds { new } else { old })?;
            }
            Some((old, succeeds))
        })
    }

    /// Loads until `is_done` accepts a value, and returns that. `is_done` must depend on the value
    /// alone, so a wait that nobody will end is a hang at once.
    #[track_caller]
    pub fn wait_until(self, ordering: Ordering, is_done: impl Fn(u64) -> bool) -> u64 {
        loop {
            let value = enter(|engine, site| {
                let atomic = self.begin(engine, ordering, site);
                let value = engine.load(atomic, true)?;
                engine.note_wait(
                    site,
                    Polled::Flag { region: atomic.region, word: atomic.word, value },
                );
                Some(value)
            });
            if is_done(value) {
                return value;
            }
            enter(|engine, _| engine.pause().map(drop));
        }
    }
}

/// A fence of the calling host thread.
#[track_caller]
pub fn host_fence(ordering: Ordering) {
    enter(|engine, site| {
        match ordering {
            Ordering::SeqCst => engine.total_fence(Scope::System, site),
            _ => engine.fence(order_of(ordering), Scope::System, site),
        }
        Some(())
    });
}
