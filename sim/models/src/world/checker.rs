//! The few things that are asked of loom and of shuttle alike.

use std::future::poll_fn;
use std::task::{Poll, Waker};
use std::time::Duration;

use warpcall_world::Joiner;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Checker {
    Loom,
    Shuttle,
}

/// Makes a blocked thread runnable, and does not switch to it.
pub(super) enum Alarm {
    Loom(loom::thread::Thread),
    Shuttle(Waker),
}

impl Alarm {
    pub(super) fn ring(self) {
        match self {
            Self::Loom(thread) => thread.unpark(),
            Self::Shuttle(waker) => waker.wake(),
        }
    }
}

impl Checker {
    /// Enough for the server, a compression library and a panic.
    pub(crate) const STACK_BYTES: usize = 1 << 20;

    pub(super) fn spawn(self, body: impl FnOnce() + Send + 'static) -> Joiner {
        match self {
            Self::Loom => {
                // loom's stack size is in words.
                let builder = loom::thread::Builder::new().stack_size(Self::STACK_BYTES / 8);
                let thread = builder.spawn(body).expect("loom's spawn never fails");
                Box::new(|| _ = thread.join())
            }
            Self::Shuttle => {
                let thread = shuttle::thread::spawn(body);
                Box::new(|| _ = thread.join())
            }
        }
    }

    /// Blocks until the alarm rings, or less long.
    pub(super) fn block(self, set_alarm: impl FnOnce(Alarm)) {
        match self {
            Self::Loom => {
                set_alarm(Alarm::Loom(loom::thread::current()));
                loom::thread::park();
            }
            // shuttle would go on scheduling a thread in its `park`, to try spurious wake-ups.
            Self::Shuttle => {
                let mut set_alarm = Some(set_alarm);
                shuttle::future::block_on(poll_fn(|context| {
                    let Some(set_alarm) = set_alarm.take() else { return Poll::Ready(()) };
                    set_alarm(Alarm::Shuttle(context.waker().clone()));
                    Poll::Pending
                }));
            }
        }
    }

    /// Prefers another thread. Under loom, the values loaded so far also stop being offered.
    pub(super) fn yield_now(self) {
        match self {
            Self::Loom => {
                loom::thread::yield_now();
                // A thread with nobody to yield to stays marked, and would switch in `unexplored`.
                loom::thread::current().unpark();
            }
            Self::Shuttle => shuttle::thread::yield_now(),
        }
    }

    /// Lets shuttle switch. loom finds its own switch points, at its atomics and locks.
    pub(super) fn offer_switch(self) {
        if self == Self::Shuttle {
            shuttle::thread::sleep(Duration::ZERO);
        }
    }
}
