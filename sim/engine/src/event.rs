//! What a simulated driver is built from: threads that share their spawner's data, pieces of a
//! stream's work, and events whose waits say what they are for.

use std::io;
use std::panic::Location;

use crate::agent::{AgentId, Sleeper, Wait};
use crate::engine::{Engine, switch, with_engine};
use crate::model::Clock;
use crate::stacks::Fiber;
use crate::{FindingKind, Site};

#[derive(Default)]
pub(crate) struct EventState {
    /// All that came before it, once it has happened.
    before: Option<Clock>,
    sleepers: Vec<Sleeper>,
}

/// Why a thread waits for an event, and where.
pub(crate) struct Reason {
    pub(crate) waiter: AgentId,
    pub(crate) doing: String,
    pub(crate) site: Site,
}

/// Something that happens once, in the current simulation. It is a handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event(usize);

impl Event {
    /// One that has not happened yet.
    pub fn pending() -> Self {
        with_engine(|engine| {
            engine.host.events.push(EventState::default());
            Self(engine.host.events.len() - 1)
        })
    }

    /// Makes it happen, after all that the calling thread has done.
    pub fn set(self) {
        with_engine(|engine| {
            let (state, mut before) = (&mut engine.host.events[self.0], Clock::default());
            engine.agents[engine.current].view.publish_into(&mut before);
            state.before = Some(before);
            for sleeper in std::mem::take(&mut state.sleepers) {
                engine.wake(sleeper);
            }
            engine.note_effect();
        });
    }

    /// Whether it has happened. That orders nothing, and is no switch point.
    pub fn is_set(self) -> bool {
        with_engine(|engine| engine.host.events[self.0].before.is_some())
    }

    /// Blocks the calling thread until it has happened, which then comes before the thread. A hang
    /// gives `doing` after the thread's name and its caller's line.
    #[track_caller]
    pub fn wait(self, doing: &str) {
        self.outlast(doing);
        with_engine(|engine| engine.learn_of(self));
    }

    /// The same, but it orders nothing.
    #[track_caller]
    pub fn outlast(self, doing: &str) {
        let caller = Location::caller();
        while !with_engine(|engine| engine.try_await(self, doing, caller)) {
            switch();
        }
    }

    /// The same for a thread that has nothing left to do, and so is left out of a hang.
    pub fn linger(self) {
        self.outlast("");
    }

    /// Whether it has happened, for a loop that may be a spin. If so, it comes before the caller.
    #[track_caller]
    pub fn poll(self) -> bool {
        crate::memory::enter(|engine, site| {
            let is_set = engine.learn_of(self);
            if !is_set {
                engine.note_look(site, None);
            }
            Some(is_set)
        })
    }
}

impl Engine {
    /// Returns whether it has happened.
    fn learn_of(&mut self, event: Event) -> bool {
        let before = self.host.events[event.0].before.as_ref();
        before.inspect(|before| self.agents[self.current].view.learn(before)).is_some()
    }

    fn try_await(&mut self, event: Event, doing: &str, caller: &'static Location<'static>) -> bool {
        let waiter = self.agent().view.id;
        self.host.reasons.retain(|reason| reason.waiter != waiter);
        if self.host.events[event.0].before.is_some() || self.tearing_down {
            return true;
        }
        let (sleeper, site) = (self.block(Wait::Event), self.site_for(caller));
        self.host.events[event.0].sleepers.push(sleeper);
        self.host.reasons.push(Reason { waiter, doing: doing.to_owned(), site });
        false
    }

    /// The line that the current agent's call from `caller` is put down to.
    #[inline]
    pub(crate) fn site_for(&mut self, caller: &'static Location<'static>) -> Site {
        let ordered_at = self.agents.get(self.current).and_then(|agent| agent.ordered_at);
        ordered_at.unwrap_or_else(|| self.roster.sites.of_caller(caller))
    }
}

/// Starts a host thread, after all that the caller has done. A run has one real thread, so `body`
/// need not be `Send`.
pub fn spawn_thread(name: &str, body: impl FnOnce() + 'static) -> io::Result<()> {
    let fiber = Fiber::new(body)?;
    with_engine(|engine| engine.spawn_thread(name, fiber));
    switch();
    Ok(())
}

/// The same for a piece of work of the `stream` of this name. It acts at system scope too, and can
/// touch device memory. All that it does is put down to the line of the `caller` that asked for it.
pub fn spawn_queued(
    stream: &str,
    caller: &'static Location<'static>,
    body: impl FnOnce() + 'static,
) -> io::Result<()> {
    let fiber = Fiber::new(body)?;
    with_engine(|engine| {
        let id = engine.roster.add_queued(stream);
        let slot = engine.start_thread(id, fiber);
        engine.agents[slot].ordered_at = Some(engine.roster.sites.of_caller(caller));
        engine.agents[slot].view.reaches_device = true;
        engine.note_effect();
    });
    switch();
    Ok(())
}

/// Ends the run with what the calling host thread `did` at its caller's line, as a finding of this
/// `kind`. The thread goes no further.
#[track_caller]
pub fn blame(kind: FindingKind, did: &str) -> ! {
    let caller = Location::caller();
    with_engine(|engine| {
        let site = engine.roster.sites.of_caller(caller);
        engine.blame(kind, did, Some(site));
    });
    switch();
    unreachable!("only a host thread is blamed, and it is unwound once the run is over")
}
