//! Deliberate defects, each a wrapper around the world or a wrong handler.

use std::any::Any;
use std::collections::BTreeMap;
use std::io;
use std::panic::Location;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use warpcall_server::Builder;
use warpcall_world::{AnyLock, Joiner, Memory, Order, Parker, Scope, Threads, Update};

use crate::world::{Allocation, ModelMemory, ModelThreads};

#[derive(Clone)]
pub(crate) enum Defect {
    Memory(Saboteur),
    Threads(ThreadsDefect),
    /// Replaces handlers.
    Handler(fn(Builder) -> Builder),
}

/// Says what becomes of each atomic access.
pub(crate) type Saboteur = Arc<dyn Fn(&Access) -> Option<Harm> + Send + Sync>;

pub(crate) struct Access {
    /// As reports name it.
    pub(crate) place: String,
    pub(crate) operation: Operation,
    /// What a store stores.
    pub(crate) stored: Option<u32>,
    #[cfg_attr(not(test), expect(dead_code, reason = "a test weakens each site in turn"))]
    pub(crate) order: Order,
    #[cfg_attr(not(test), expect(dead_code, reason = "a test weakens each site in turn"))]
    pub(crate) site: &'static Location<'static>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operation {
    Load,
    Store,
    Update,
    Fence,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Harm {
    /// It orders nothing.
    Relaxed,
    /// A store or an update changes nothing.
    Lost,
    /// An update is a load and then a store.
    Split,
    /// A load gets what the load before it should have got.
    Late,
}

impl Defect {
    /// Harms each `operation` on the places whose names start with `place`.
    pub(crate) fn on(operation: Operation, place: &'static str, harm: Harm) -> Self {
        Self::Memory(Arc::new(move |access| {
            (access.operation == operation && access.place.starts_with(place)).then_some(harm)
        }))
    }
}

pub(crate) struct SabotagedMemory {
    memory: ModelMemory,
    allocation: Allocation,
    saboteur: Saboteur,
    last_loaded: Mutex<BTreeMap<usize, u32>>,
}

impl SabotagedMemory {
    pub(crate) fn zeroed(allocation: Allocation, saboteur: Saboteur) -> Self {
        let memory = ModelMemory::zeroed(allocation.clone());
        Self { memory, allocation, saboteur, last_loaded: Mutex::default() }
    }

    #[track_caller]
    fn harm(
        &self,
        at: usize,
        operation: Operation,
        stored: Option<u32>,
        order: Order,
    ) -> (Option<Harm>, Order) {
        let (place, site) = ((self.allocation.describe)(at), Location::caller());
        let harm = (self.saboteur)(&Access { place, operation, stored, order, site });
        (harm, if harm == Some(Harm::Relaxed) { Order::Relaxed } else { order })
    }
}

impl Memory for SabotagedMemory {
    fn size(&self) -> usize {
        self.memory.size()
    }

    fn load(&self, at: usize, order: Order, scope: Scope) -> u32 {
        let (harm, order) = self.harm(at, Operation::Load, None, order);
        let value = self.memory.load(at, order, scope);
        if harm != Some(Harm::Late) {
            return value;
        }
        let mut last_loaded = self.last_loaded.lock().unwrap_or_else(PoisonError::into_inner);
        last_loaded.insert(at, value).unwrap_or(value)
    }

    fn store(&self, at: usize, value: u32, order: Order, scope: Scope) {
        match self.harm(at, Operation::Store, Some(value), order) {
            (Some(Harm::Lost), _) => {}
            (_, order) => self.memory.store(at, value, order, scope),
        }
    }

    fn update(&self, at: usize, update: Update, order: Order, scope: Scope) -> u32 {
        match self.harm(at, Operation::Update, None, order) {
            (Some(Harm::Lost), order) => self.memory.load(at, order, scope),
            (Some(Harm::Split), order) => {
                let old = self.memory.load(at, order, scope);
                self.memory.store(at, update.apply(old), order, scope);
                old
            }
            (_, order) => self.memory.update(at, update, order, scope),
        }
    }

    fn fence(&self, order: Order, scope: Scope) {
        self.memory.fence(self.harm(0, Operation::Fence, None, order).1, scope);
    }

    fn read(&self, at: usize, into: &mut [u8]) {
        self.memory.read(at, into);
    }

    fn write(&self, at: usize, bytes: &[u8]) {
        self.memory.write(at, bytes);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ThreadsDefect {
    /// A wake-up that comes before `park` is lost.
    ForgetfulPark,
    /// A wake-up that comes before `idle` is lost.
    ForgetfulIdle,
    /// Joining does not wait.
    Detached,
}

impl Threads for ThreadsDefect {
    fn spawn(&self, name: &str, body: Box<dyn FnOnce() + Send>) -> io::Result<Joiner> {
        let join = ModelThreads.spawn(name, body)?;
        Ok(if *self == Self::Detached { Box::new(|| ()) } else { join })
    }

    fn lock(&self, value: Box<dyn Any + Send>) -> Box<dyn AnyLock> {
        ModelThreads.lock(value)
    }

    fn parker(&self) -> Arc<dyn Parker> {
        let parker = ModelThreads.parker();
        Arc::new(ForgetfulParker { parker, defect: *self, is_unparked: AtomicBool::new(false) })
    }
}

struct ForgetfulParker {
    parker: Arc<dyn Parker>,
    defect: ThreadsDefect,
    /// Relaxed throughout: all of a model's threads are one OS thread.
    is_unparked: AtomicBool,
}

impl ForgetfulParker {
    fn wait(&self, forgets: ThreadsDefect, wait: impl Fn()) {
        if self.is_unparked.load(Ordering::Relaxed) && self.defect == forgets {
            // It returns at once, and uses the wake-up up.
            self.parker.park();
        }
        wait();
        self.is_unparked.store(false, Ordering::Relaxed);
    }
}

impl Parker for ForgetfulParker {
    fn park(&self) {
        self.wait(ThreadsDefect::ForgetfulPark, || self.parker.park());
    }

    fn idle(&self, empty_polls: u32) {
        self.wait(ThreadsDefect::ForgetfulIdle, || self.parker.idle(empty_polls));
    }

    fn unpark(&self) {
        self.is_unparked.store(true, Ordering::Relaxed);
        self.parker.unpark();
    }
}
