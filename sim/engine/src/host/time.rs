//! Simulated time. It passes with the steps, and leaps to the next timer when nobody can move.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use warpcall_world::{Clock, Parker, Threads, Wait};

use crate::SimThreads;
use crate::agent::{self, Sleeper};
use crate::engine::{ENGINE, Engine, switch, with_engine};
use crate::stacks::Fiber;

const STEP_NANOSECONDS: u64 = 100;
/// Every run starts at 2030-01-01.
const START: Duration = Duration::from_secs(1_893_456_000);

/// A timer's deadline, and a number that keeps equal ones apart.
type Key = (Duration, u64);

#[derive(Default)]
pub(crate) struct Timeline {
    /// The time at the last leap, and the steps since.
    leapt_to: Duration,
    steps: u64,
    /// The GPU's clock. Its threads run at once, so it takes a step of each to make a nanosecond. It
    /// therefore lags, and catches up when a timer is due.
    pub(crate) device_nanoseconds: u64,
    steps_in_nanosecond: usize,
    timers: BTreeMap<Key, Waker>,
    timers_made: u64,
    has_poller: bool,
    /// The poller, while it has nothing to do.
    idle_poller: Option<Sleeper>,
}

impl Timeline {
    fn now(&self) -> Duration {
        self.leapt_to.saturating_add(Duration::from_nanos(STEP_NANOSECONDS * self.steps))
    }

    fn leap_to(&mut self, time: Duration) {
        (self.leapt_to, self.steps) = (time, 0);
    }
}

impl Engine {
    #[inline(always)]
    pub(crate) fn pass_a_step(&mut self) {
        let time = &mut self.timeline;
        time.steps += 1;
        time.steps_in_nanosecond += 1;
        if time.steps_in_nanosecond >= self.agents.len() {
            (time.device_nanoseconds, time.steps_in_nanosecond) =
                (time.device_nanoseconds.saturating_add(1), 0);
        }
        if !time.timers.is_empty() {
            self.wake_poller_if_due();
        }
    }

    fn wake_poller_if_due(&mut self) {
        let time = &mut self.timeline;
        if time.timers.first_key_value().is_some_and(|((deadline, _), _)| *deadline <= time.now())
            && let Some(poller) = time.idle_poller.take()
        {
            let now = u64::try_from(time.now().as_nanos()).unwrap_or(u64::MAX);
            time.device_nanoseconds = time.device_nanoseconds.max(now);
            self.wake(poller);
        }
    }

    pub(crate) fn hasten_device(&mut self, nanoseconds: u64) {
        let now = &mut self.timeline.device_nanoseconds;
        *now = now.saturating_add(nanoseconds);
    }

    pub(crate) fn has_timers(&self) -> bool {
        !self.timeline.timers.is_empty()
    }

    /// Lets this much time pass, or up to the next timer if that comes first.
    pub(crate) fn leap(&mut self, nanoseconds: u64) {
        let time = &mut self.timeline;
        let goal = time.now().saturating_add(Duration::from_nanos(nanoseconds));
        match time.timers.first_key_value() {
            Some(((deadline, _), _)) if *deadline <= goal => self.leap_to_next_timer(),
            _ => {
                time.leap_to(goal);
                self.hasten_device(nanoseconds);
            }
        }
    }

    pub(crate) fn leap_to_next_timer(&mut self) {
        if let Some(((deadline, _), _)) = self.timeline.timers.first_key_value() {
            self.timeline.leap_to(self.timeline.now().max(*deadline));
            self.pass_a_step();
        }
    }

    /// Takes a timer that is due, or else blocks the poller.
    fn take_due_timer(&mut self) -> Option<Waker> {
        let now = self.timeline.now();
        let due = self.timeline.timers.first_entry().filter(|timer| timer.key().0 <= now);
        let due = due.map(|timer| timer.remove());
        if due.is_none() {
            self.timeline.idle_poller = Some(self.block(agent::Wait::Unpark));
        }
        due
    }
}

/// Wakers take locks, so a thread has to call them, as on a real host.
fn run_poller() {
    loop {
        with_engine(Engine::take_due_timer).into_iter().for_each(Waker::wake);
        switch();
    }
}

fn new_key(after: Duration) -> Key {
    with_engine(|engine| {
        engine.timeline.timers_made += 1;
        (engine.timeline.now().saturating_add(after), engine.timeline.timers_made)
    })
}

fn set_timer(key: Key, waker: Waker) {
    if !with_engine(|engine| std::mem::replace(&mut engine.timeline.has_poller, true)) {
        let poller = Fiber::new(run_poller).expect("the poller has a stack");
        with_engine(|engine| engine.spawn_thread("poller", poller));
    }
    // The old waker is dropped out here, since it may own a simulated lock.
    drop(with_engine(|engine| engine.timeline.timers.insert(key, waker)));
}

pub(super) fn wake_after(duration: Duration, waker: Waker) {
    set_timer(new_key(duration), waker);
}

struct Timer(Key);

impl Future for Timer {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context) -> Poll<()> {
        if SimClock.monotonic() >= self.0.0 {
            return Poll::Ready(());
        }
        set_timer(self.0, context.waker().clone());
        Poll::Pending
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        drop(ENGINE.with_borrow_mut(|engine| engine.as_mut()?.timeline.timers.remove(&self.0)));
    }
}

pub(super) struct SimClock;

impl Clock for SimClock {
    fn wall(&self) -> Duration {
        START.saturating_add(self.monotonic())
    }

    fn monotonic(&self) -> Duration {
        with_engine(|engine| engine.timeline.now())
    }

    fn sleep(&self, duration: Duration) -> Wait {
        Box::pin(Timer(new_key(duration)))
    }
}

struct Unpark(Arc<dyn Parker>);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Dropping the result cancels it.
pub(crate) fn unpark_after(duration: Duration, parker: Arc<dyn Parker>) -> impl Drop {
    let key = new_key(duration);
    set_timer(key, Arc::new(Unpark(parker)).into());
    Timer(key)
}

/// Blocks the calling host thread for simulated time. A step takes 100 ns, so a long sleep ends only
/// once nobody else can move.
pub fn sleep(duration: Duration) {
    SimThreads.parker().park_timeout(duration);
}

/// The simulated time since the run began.
pub fn elapsed() -> Duration {
    SimClock.monotonic()
}
