//! The simulated [`Threads`].

use std::any::Any;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use std::time::Duration;

use warpcall_world::{AnyLock, Joiner, Parker, Threads};

use crate::agent::{AgentId, Home, Sleeper, Slot, Wait};
use crate::driver::Body;
use crate::engine::{ENGINE, Engine, switch, with_engine};
use crate::event::{EventState, Reason};
use crate::host::unpark_after;
use crate::model::Clock;
use crate::slab::Slab;
use crate::stacks::{self, Fiber};

#[derive(Default)]
struct ThreadState {
    id: AgentId,
    /// Everything that the thread did, once it has ended.
    ended: Option<Clock>,
    joiner: Option<Sleeper>,
}

#[derive(Default)]
struct LockState {
    held: bool,
    clock: Clock,
    sleepers: Vec<Sleeper>,
}

#[derive(Default)]
struct ParkerState {
    woken: bool,
    sleeper: Option<Sleeper>,
}

#[derive(Default)]
pub(crate) struct HostState {
    threads: Vec<ThreadState>,
    locks: Slab<LockState>,
    parkers: Vec<ParkerState>,
    pub(crate) events: Vec<EventState>,
    pub(crate) reasons: Vec<Reason>,
}

impl Engine {
    /// Returns the thread's index.
    pub(crate) fn spawn_thread(&mut self, name: &str, fiber: Fiber) -> usize {
        let id = self.roster.add_thread(name);
        self.start_thread(id, fiber);
        self.host.threads.push(ThreadState { id, ..ThreadState::default() });
        self.host.threads.len() - 1
    }

    pub(crate) fn start_thread(&mut self, id: AgentId, fiber: Fiber) -> Slot {
        let mut clock = Clock::default();
        if !self.host.threads.is_empty() {
            self.agent().view.publish_into(&mut clock);
        }
        let slot = self.agents.insert(id, Home::Host, &clock.into());
        self.scheduler.admit_all(&[slot], id, true);
        self.spawned.push((slot, Body::Thread(fiber)));
        slot
    }

    pub(crate) fn end_thread(&mut self) {
        let view = &mut self.agents[self.current].view;
        // Identities only grow.
        let Ok(index) = self.host.threads.binary_search_by_key(&view.id, |thread| thread.id) else {
            return;
        };
        let thread = &mut self.host.threads[index];
        view.publish_into(thread.ended.insert(Clock::default()));
        if let Some(joiner) = thread.joiner {
            self.wake(joiner);
        }
    }

    /// Whether the thread has ended. If not, the caller is blocked until it has.
    fn try_join(&mut self, thread: usize) -> bool {
        match self.host.threads[thread].ended.clone() {
            Some(clock) => self.agent().view.learn(&clock),
            None if self.tearing_down => {}
            None => {
                let sleeper = self.block(Wait::Join(self.host.threads[thread].id));
                self.host.threads[thread].joiner = Some(sleeper);
                return false;
            }
        }
        true
    }

    /// Whether the lock was taken. If not, the caller is blocked until it is free.
    fn try_lock(&mut self, lock: usize) -> bool {
        let state = &mut self.host.locks[lock];
        if std::mem::replace(&mut state.held, true) {
            let sleeper = self.block(Wait::Lock);
            self.host.locks[lock].sleepers.push(sleeper);
            return false;
        }
        self.agents[self.current].view.learn(&state.clock);
        true
    }

    fn unlock(&mut self, lock: usize) {
        let state = &mut self.host.locks[lock];
        state.held = false;
        self.agents[self.current].view.publish_into(&mut state.clock);
        for sleeper in std::mem::take(&mut state.sleepers) {
            self.wake(sleeper);
        }
    }
}

/// Threads, locks and parkers that the simulator schedules, and whose ordering it can see. Only
/// host threads may use them.
#[derive(Clone, Copy, Debug, Default)]
pub struct SimThreads;

impl Threads for SimThreads {
    fn spawn(&self, name: &str, body: Box<dyn FnOnce() + Send>) -> io::Result<Joiner> {
        let fiber = Fiber::new(body)?;
        let thread = with_engine(|engine| engine.spawn_thread(name, fiber));
        switch();
        Ok(Box::new(move || {
            while !with_engine(|engine| engine.try_join(thread)) {
                switch();
            }
        }))
    }

    fn lock(&self, value: Box<dyn Any + Send>) -> Box<dyn AnyLock> {
        let index = with_engine(|engine| engine.host.locks.insert(LockState::default()));
        Box::new(SimLock { index, value: Mutex::new(value) })
    }

    fn parker(&self) -> Arc<dyn Parker> {
        with_engine(|engine| {
            engine.host.parkers.push(ParkerState::default());
            Arc::new(SimParker(engine.host.parkers.len() - 1))
        })
    }
}

struct SimLock {
    index: usize,
    /// Only the simulated lock's holder takes this, so it is never contended.
    value: Mutex<Box<dyn Any + Send>>,
}

struct Unlock(usize);

impl Drop for Unlock {
    fn drop(&mut self) {
        with_engine(|engine| engine.unlock(self.0));
    }
}

impl AnyLock for SimLock {
    fn with(&self, critical: &mut dyn FnMut(&mut dyn Any)) {
        while !with_engine(|engine| engine.try_lock(self.index)) {
            assert!(stacks::is_inside_fiber(), "only a host thread can wait for a lock");
            // In teardown the holder has to unwind first, and `switch` no longer yields.
            if with_engine(|engine| engine.tearing_down) { stacks::suspend() } else { switch() }
        }
        let unlock = Unlock(self.index);
        critical(&mut **self.value.lock().unwrap_or_else(PoisonError::into_inner));
        drop(unlock);
        switch();
    }
}

impl Drop for SimLock {
    fn drop(&mut self) {
        // A lock may outlive its run, as part of the run's result.
        ENGINE.with_borrow_mut(|engine| {
            if let Some(engine) =
                engine.as_mut().filter(|engine| engine.host.locks.get(self.index).is_some())
            {
                engine.host.locks.remove(self.index);
            }
        });
    }
}

struct SimParker(usize);

impl SimParker {
    fn wait(&self, sleep: fn(&mut Engine) -> Option<Sleeper>) {
        with_engine(|engine| {
            if std::mem::take(&mut engine.host.parkers[self.0].woken) {
                engine.agent().watch.clear();
            } else {
                engine.host.parkers[self.0].sleeper = sleep(engine);
            }
        });
        switch();
    }
}

impl Parker for SimParker {
    fn park(&self) {
        self.wait(|engine| Some(engine.block(Wait::Unpark)));
    }

    fn park_timeout(&self, timeout: Duration) {
        let _alarm = unpark_after(timeout, Arc::new(Self(self.0)));
        self.park();
    }

    fn idle(&self, _: u32) {
        self.wait(Engine::pause);
    }

    fn unpark(&self) {
        with_engine(|engine| {
            let sleeper = engine.host.parkers[self.0].sleeper.take();
            engine.host.parkers[self.0].woken =
                !sleeper.is_some_and(|sleeper| engine.wake(sleeper));
        });
        switch();
    }
}
