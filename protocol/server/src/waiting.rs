//! What handlers wait for, and how long a shutdown or a reset lets them.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;
use std::{fmt, io};

use futures_lite::future;
use warpcall_world::Threads;

use crate::Context;
use crate::refusal::Refusal;
use crate::signal::Signal;

/// What a handler waits for. It decides what a shutdown or a reset does with the wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Awaiting {
    /// A blocking job, which is always seen through.
    Job,
    /// Earlier requests that hold what this one needs. They are seen through, except on a pipe or
    /// standard input, where they have as long as a [peer](Self::Peer).
    Turn,
    /// Room in standard output or error, which is always waited for.
    Output,
    /// Room in a socket or a pipe, for up to [`drain_time_max`](crate::Limits::drain_time_max).
    Peer,
    /// A command's end, for as long.
    Command,
    /// Room in the buffers that port calls share, for as long, since a stopped client may hold it.
    Buffers,
    /// Bytes or a connection. They may never come, so the wait is cancelled.
    Input,
    /// A timer, which is cancelled.
    Timer,
}

impl fmt::Display for Awaiting {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Job => "a blocking job",
            Self::Turn => "its turn",
            Self::Output => "room in a standard stream",
            Self::Peer => "room in a socket or a pipe",
            Self::Command => "a command",
            Self::Buffers => "room in the port buffers",
            Self::Input => "input or a connection",
            Self::Timer => "a timer",
        })
    }
}

/// One driver's waits. Each ends by itself once a drain has begun, so the drain can wait for all.
pub(crate) struct Waits {
    count: Cell<usize>,
    latest: Cell<Option<Awaiting>>,
    drain_begun: RefCell<Rc<Signal>>,
    drain_deadline: Cell<Option<Duration>>,
}

/// Counts a wait for as long as it lasts, even if its handler is cancelled.
struct Counted<'a>(&'a Cell<usize>);

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.update(|count| count - 1);
    }
}

impl Waits {
    pub(crate) fn new(threads: &dyn Threads) -> Self {
        Self {
            count: Cell::new(0),
            latest: Cell::new(None),
            drain_begun: RefCell::new(Rc::new(Signal::new(threads))),
            drain_deadline: Cell::new(None),
        }
    }

    pub(crate) fn are_over(&self) -> bool {
        self.count.get() == 0
    }

    /// What the handler that ran last stopped for.
    pub(crate) fn take_latest(&self) -> Option<Awaiting> {
        self.latest.take()
    }
}

impl Context {
    /// Waits for `event`. It fails if a shutdown or a reset will wait no longer for `what`.
    pub async fn wait<T>(&self, what: Awaiting, event: impl Future<Output = T>) -> io::Result<T> {
        let given_up = async {
            if matches!(what, Awaiting::Job | Awaiting::Turn | Awaiting::Output) {
                return future::pending().await;
            }
            let begun = self.waits().drain_begun.borrow().clone();
            begun.raised().await;
            if let Awaiting::Peer | Awaiting::Command | Awaiting::Buffers = what
                && let Some(left) = self.drain_time_left()
            {
                self.host().clock.sleep(left).await;
            }
            Err(Refusal::Draining.into())
        };
        self.see_through(what, future::or(async { Ok(event.await) }, given_up)).await
    }

    /// The same, but it also fails once `closed` is raised.
    pub(crate) async fn wait_unless<T>(
        &self,
        closed: &Signal,
        what: Awaiting,
        event: impl Future<Output = T>,
    ) -> io::Result<T> {
        let closed = async {
            closed.raised().await;
            Err(Refusal::Closed.into())
        };
        future::or(closed, self.wait(what, event)).await
    }

    /// Waits for an event that is sure to come, and makes a drain wait too.
    pub(crate) async fn see_through<T>(&self, what: Awaiting, event: impl Future<Output = T>) -> T {
        self.waits().count.update(|count| count + 1);
        let _counted = Counted(&self.waits().count);
        self.labelled(what, event).await
    }

    /// Only says what the wait is for.
    pub(crate) async fn labelled<T>(&self, what: Awaiting, event: impl Future<Output = T>) -> T {
        let mut event = pin!(event);
        poll_fn(|context| {
            let poll = event.as_mut().poll(context);
            self.waits().latest.set(poll.is_pending().then_some(what));
            poll
        })
        .await
    }

    fn drain_time_left(&self) -> Option<Duration> {
        self.waits().drain_deadline.get().map(|deadline| deadline.saturating_sub(self.now()))
    }

    /// For work whose length no heap bounds.
    pub(crate) fn require_time(&self) -> io::Result<()> {
        match self.drain_time_left() {
            Some(Duration::ZERO) => Err(Refusal::Draining.into()),
            _ => Ok(()),
        }
    }

    pub(crate) fn begin_drain(&self) {
        let deadline = self.now().saturating_add(self.limits().drain_time_max);
        self.waits().drain_deadline.set(Some(deadline));
        self.waits().drain_begun.borrow().raise();
    }

    pub(crate) fn end_drain(&self) {
        self.waits().drain_deadline.set(None);
        self.waits().drain_begun.replace(Rc::new(Signal::new(self.threads())));
    }
}
