//! Something that happens once, and that any number of tasks can wait for.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::task::{Poll, Waker};

use warpcall_world::{Lock, Threads};

#[derive(Default)]
struct State {
    raised: bool,
    last_key: u64,
    waiting: BTreeMap<u64, Waker>,
}

pub(crate) struct Signal(Lock<State>);

/// Takes a waiter off the list when it stops waiting, so that the list does not grow for ever.
struct Listing<'a> {
    signal: &'a Signal,
    key: Option<u64>,
}

impl Signal {
    pub(crate) fn new(threads: &dyn Threads) -> Self {
        Self(Lock::new(threads, State::default()))
    }

    pub(crate) fn raise(&self) {
        let waiting = self.0.with(|state| {
            state.raised = true;
            std::mem::take(&mut state.waiting)
        });
        waiting.into_values().for_each(Waker::wake);
    }

    pub(crate) async fn raised(&self) {
        let mut listing = Listing { signal: self, key: None };
        poll_fn(|context| {
            self.0.with(|state| {
                if state.raised {
                    return Poll::Ready(());
                }
                state.last_key += 1;
                let key = *listing.key.get_or_insert(state.last_key);
                state.waiting.insert(key, context.waker().clone());
                Poll::Pending
            })
        })
        .await;
    }
}

impl Drop for Listing<'_> {
    fn drop(&mut self) {
        if let Some(key) = self.key {
            self.signal.0.with(|state| state.waiting.remove(&key));
        }
    }
}
