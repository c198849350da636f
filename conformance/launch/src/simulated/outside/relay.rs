//! Brings the real host's wake-ups into a simulation.
//!
//! A server's wakers take simulated locks, so only a simulated thread may call them. The real
//! poller's thread leaves a number in a channel instead, and the relay's thread calls the waker.
//!
//! While any such wait is pending, that thread sleeps for a tick of simulated time and then waits
//! for what is left of it in real time. A busy run has none left. An idle one, whose clock leaps,
//! waits for the outside at the real clock's pace, and is no hang.

use std::collections::BTreeMap;
use std::io;
use std::pin::Pin;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use warpcall_sim::{SimThreads, sleep};
use warpcall_world::{Parker, Threads, Wait};

/// Ticks cost steps, so they grow while nothing happens.
const TICK_MIN: Duration = Duration::from_micros(100);
const TICK_MAX: Duration = Duration::from_millis(100);

#[derive(Default)]
struct Waits {
    pending: BTreeMap<u64, Waker>,
    made: u64,
}

pub(super) struct Relay {
    /// Only the simulation's thread takes this lock, and never across a switch.
    waits: Mutex<Waits>,
    fired: Sender<u64>,
    parker: Arc<dyn Parker>,
}

impl Relay {
    /// Call it inside a run. Its thread ends with that.
    pub(super) fn start() -> io::Result<Arc<Self>> {
        let (fired, news) = mpsc::channel();
        let relay = Arc::new(Self { waits: Mutex::default(), fired, parker: SimThreads.parker() });
        let own = relay.clone();
        drop(SimThreads.spawn("relay", Box::new(move || own.pass_on(&news)))?);
        Ok(relay)
    }

    /// A wait of the real host, as one that a simulated server can await.
    pub(super) fn carry<T: 'static>(self: &Arc<Self>, real: Wait<T>) -> Wait<T> {
        let mut waits = self.waits();
        waits.made += 1;
        let signal = Arc::new(Signal { number: waits.made, fired: self.fired.clone() }).into();
        Box::pin(Carried { real, number: waits.made, signal, relay: self.clone() })
    }

    fn waits(&self) -> MutexGuard<'_, Waits> {
        self.waits.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn pass_on(&self, news: &Receiver<u64>) {
        let mut tick = TICK_MIN;
        loop {
            while self.waits().pending.is_empty() {
                self.parker.park();
            }
            let began = Instant::now();
            sleep(tick);
            let first = news.recv_timeout(tick.saturating_sub(began.elapsed())).ok();
            tick = if first.is_some() { TICK_MIN } else { TICK_MAX.min(2 * tick) };
            for number in first.into_iter().chain(news.try_iter()) {
                let waker = self.waits().pending.remove(&number);
                waker.into_iter().for_each(Waker::wake);
            }
        }
    }
}

/// What the real poller wakes.
struct Signal {
    number: u64,
    fired: Sender<u64>,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        // The run may be over.
        _ = self.fired.send(self.number);
    }
}

struct Carried<T> {
    real: Wait<T>,
    number: u64,
    signal: Waker,
    relay: Arc<Relay>,
}

impl<T> Future for Carried<T> {
    type Output = T;

    fn poll(self: Pin<&mut Self>, context: &mut Context) -> Poll<T> {
        let Self { real, number, signal, relay } = self.get_mut();
        let polled = real.as_mut().poll(&mut Context::from_waker(signal));
        if polled.is_pending() {
            // Dropped outside the lock, since a waker may own a simulated one.
            let _replaced = relay.waits().pending.insert(*number, context.waker().clone());
            relay.parker.unpark();
        }
        polled
    }
}

impl<T> Drop for Carried<T> {
    fn drop(&mut self) {
        let _removed = self.relay.waits().pending.remove(&self.number);
    }
}
