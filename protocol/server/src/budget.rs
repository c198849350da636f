//! Bounds how much of something requests hold at once. A budget of 1 makes them take turns.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};

use warpcall_world::{Lock, Threads};

struct State {
    free: usize,
    last_place: u64,
    /// First come, first served, so that a large request is not starved.
    queue: BTreeMap<u64, Option<Waker>>,
}

impl State {
    fn take(&mut self, amount: usize, place: Option<u64>) -> bool {
        let is_next = self.queue.keys().next().is_none_or(|&first| Some(first) == place);
        let granted = is_next && amount <= self.free;
        self.free -= if granted { amount } else { 0 };
        granted
    }

    /// Returns whom to wake, once the lock is free again.
    fn leave(&mut self, place: Option<u64>) -> Option<Waker> {
        if let Some(place) = place {
            self.queue.remove(&place);
        }
        self.queue.values_mut().next().filter(|_| self.free > 0)?.take()
    }
}

pub(crate) struct Budget {
    total: usize,
    state: Arc<Lock<State>>,
}

/// A place in the queue, and then the amount granted. Dropping it gives up either.
pub(crate) struct Reservation {
    state: Arc<Lock<State>>,
    place: Option<u64>,
    granted: usize,
}

impl Budget {
    pub(crate) fn new(threads: &dyn Threads, total: usize) -> Self {
        let state = State { free: total, last_place: 0, queue: BTreeMap::new() };
        Self { total, state: Arc::new(Lock::new(threads, state)) }
    }

    pub(crate) fn try_reserve(&self, amount: usize) -> Option<Reservation> {
        let granted = self.state.with(|state| state.take(amount, None));
        granted.then(|| Reservation { state: self.state.clone(), place: None, granted: amount })
    }

    /// Asking for more than the total takes all of it.
    pub(crate) async fn reserve(&self, amount: usize) -> Reservation {
        let amount = amount.min(self.total);
        let mut reservation = Reservation { state: self.state.clone(), place: None, granted: 0 };
        let next = poll_fn(|context| {
            self.state.with(|state| {
                if state.take(amount, reservation.place) {
                    reservation.granted = amount;
                    return Poll::Ready(state.leave(reservation.place.take()));
                }
                state.last_place += 1;
                let place = *reservation.place.get_or_insert(state.last_place);
                state.queue.insert(place, Some(context.waker().clone()));
                Poll::Pending
            })
        });
        next.await.into_iter().for_each(Waker::wake);
        reservation
    }
}

impl Reservation {
    pub(crate) fn amount(&self) -> usize {
        self.granted
    }

    /// Changes the amount. More is granted only if nobody waits for it.
    pub(crate) fn try_resize(&mut self, amount: usize) -> bool {
        let (resized, next) = self.state.with(|state| {
            state.free += self.granted.saturating_sub(amount);
            (amount <= self.granted || state.take(amount - self.granted, None), state.leave(None))
        });
        self.granted = if resized { amount } else { self.granted };
        next.into_iter().for_each(Waker::wake);
        resized
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let next = self.state.with(|state| {
            state.free += self.granted;
            state.leave(self.place)
        });
        next.into_iter().for_each(Waker::wake);
    }
}

#[cfg(test)]
mod tests {
    use std::pin::{Pin, pin};
    use std::task::Context;

    use super::*;

    fn poll<T>(future: Pin<&mut impl Future<Output = T>>) -> Poll<T> {
        future.poll(&mut Context::from_waker(Waker::noop()))
    }

    #[test]
    fn requests_take_turns_in_order() {
        let budget = Budget::new(&warpcall_world::OsThreads, 100_000);
        let first = poll(pin!(budget.reserve(60_000)));
        let mut oversized = pin!(budget.reserve(usize::MAX));
        let mut behind = pin!(budget.reserve(10_000));
        assert!(first.is_ready());
        assert!(poll(oversized.as_mut()).is_pending());
        assert!(poll(behind.as_mut()).is_pending(), "it would fit, but came later");
        assert!(budget.try_reserve(1).is_none());
        drop(first);
        let second = poll(oversized);
        assert!(second.is_ready() && poll(behind.as_mut()).is_pending());
        drop(second);
        assert!(poll(behind).is_ready());
    }
}
