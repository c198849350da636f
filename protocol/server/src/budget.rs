//! Bounds how much of something one driver's requests hold at once.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Poll, Waker};

struct State {
    total: usize,
    free: usize,
    next_place: u64,
    /// First come, first served, so that a large request is not starved.
    queue: BTreeMap<u64, Option<Waker>>,
}

#[derive(Clone)]
pub(crate) struct Budget(Rc<RefCell<State>>);

/// A place in the queue, and then the amount granted. Dropping it gives up either.
pub(crate) struct Reservation {
    budget: Budget,
    place: u64,
    granted: usize,
}

impl Budget {
    pub(crate) fn new(total: usize) -> Self {
        let state = State { total, free: total, next_place: 0, queue: BTreeMap::new() };
        Self(Rc::new(RefCell::new(state)))
    }

    /// Asking for more than the total takes all of it.
    pub(crate) async fn reserve(&self, amount: usize) -> Reservation {
        let (place, amount) = {
            let mut state = self.0.borrow_mut();
            state.next_place += 1;
            (state.next_place, amount.min(state.total))
        };
        let mut reservation = Reservation { budget: self.clone(), place, granted: 0 };
        poll_fn(|context| {
            let mut state = self.0.borrow_mut();
            if state.free < amount || state.queue.keys().next().is_some_and(|&first| first < place)
            {
                state.queue.insert(place, Some(context.waker().clone()));
                return Poll::Pending;
            }
            state.free -= amount;
            Poll::Ready(())
        })
        .await;
        reservation.granted = amount;
        self.leave_queue(place);
        reservation
    }

    fn leave_queue(&self, place: u64) {
        let next = {
            let mut state = self.0.borrow_mut();
            state.queue.remove(&place);
            state.queue.values_mut().next().and_then(Option::take)
        };
        if let Some(waker) = next {
            waker.wake();
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget.0.borrow_mut().free += self.granted;
        self.budget.leave_queue(self.place);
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
        let budget = Budget::new(100_000);
        let first = poll(pin!(budget.reserve(60_000)));
        let mut oversized = pin!(budget.reserve(usize::MAX));
        let mut behind = pin!(budget.reserve(10_000));
        assert!(first.is_ready());
        assert!(poll(oversized.as_mut()).is_pending());
        assert!(poll(behind.as_mut()).is_pending(), "it would fit, but came later");
        drop(first);
        let second = poll(oversized);
        assert!(second.is_ready() && poll(behind.as_mut()).is_pending());
        drop(second);
        assert!(poll(behind).is_ready());
    }
}
