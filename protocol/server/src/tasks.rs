//! The executor that runs one driver's handlers.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, Wake, Waker};

use warpcall_world::{Lock, Parker, Threads, Watch, panic_message};

use crate::orders::{Answers, Order};

pub(crate) type Task<T> = Pin<Box<dyn Future<Output = T>>>;

/// How a task ended: with its output, or with what it did wrong.
pub(crate) type Ended<T> = Result<T, String>;

pub(crate) fn panicked(panic: &(dyn Any + Send)) -> String {
    format!("panicked: {}", panic_message(panic))
}

/// Makes a handler's task. If that panics, so does the task, where it is caught like any other.
pub(crate) fn started<T: 'static>(start: impl FnOnce() -> Task<T>) -> Task<T> {
    catch_unwind(AssertUnwindSafe(start))
        .unwrap_or_else(|panic| Box::pin(async { resume_unwind(panic) }))
}

/// What other threads leave for a driver.
#[derive(Default)]
pub(crate) struct Mail {
    pub(crate) woken: Vec<usize>,
    pub(crate) orders: Vec<(Order, Arc<Answers>)>,
    pub(crate) stop: bool,
}

/// How other threads reach a driver.
pub(crate) struct Doorbell {
    mail: Lock<Mail>,
    parker: Arc<dyn Parker>,
}

impl Doorbell {
    pub(crate) fn new(threads: &dyn Threads, parker: Arc<dyn Parker>) -> Self {
        Self { mail: Lock::new(threads, Mail::default()), parker }
    }

    pub(crate) fn ring(&self, leave: impl FnOnce(&mut Mail)) {
        self.mail.with(leave);
        self.parker.unpark();
    }

    pub(crate) fn collect(&self) -> Mail {
        self.mail.with(|mail| std::mem::replace(mail, Mail { stop: mail.stop, ..Mail::default() }))
    }

    /// Waking it leaves `index` in the mail.
    pub(crate) fn waker(self: &Arc<Self>, index: usize) -> Waker {
        Arc::new(TaskWaker { doorbell: self.clone(), index }).into()
    }

    pub(crate) fn idle(&self, empty_polls: u32, watch: &dyn Fn() -> Option<Watch>) {
        self.parker.idle_watching(empty_polls, watch);
    }

    /// Unlike idling, this ends only with a ring.
    pub(crate) fn sleep(&self) {
        self.parker.park();
    }
}

struct TaskWaker {
    doorbell: Arc<Doorbell>,
    index: usize,
}

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        self.doorbell.ring(|mail| mail.woken.push(self.index));
    }
}

/// At most one task for each slot or port.
pub(crate) struct Tasks<T> {
    doorbell: Arc<Doorbell>,
    running: Vec<Option<Task<T>>>,
    /// Each is made for its place's first task, and kept for the later ones.
    wakers: Vec<Option<Waker>>,
}

impl<T> Tasks<T> {
    pub(crate) fn new(doorbell: Arc<Doorbell>, count: usize) -> Self {
        Self { doorbell, running: (0..count).map(|_| None).collect(), wakers: vec![None; count] }
    }

    /// Adds a task, which first runs at the next [`resume`](Self::resume).
    pub(crate) fn insert(&mut self, index: usize, task: Task<T>) {
        self.running[index] = Some(task);
    }

    pub(crate) fn has(&self, index: usize) -> bool {
        self.running[index].is_some()
    }

    pub(crate) fn cancel(&mut self, index: usize) {
        self.running[index] = None;
    }

    /// Runs a task until it waits or ends. A stale wake-up finds none, and does no harm.
    pub(crate) fn resume(&mut self, index: usize) -> Option<Ended<T>> {
        let task = self.running[index].as_mut()?;
        let waker = self.wakers[index].get_or_insert_with(|| self.doorbell.waker(index));
        let poll = AssertUnwindSafe(|| task.as_mut().poll(&mut task::Context::from_waker(waker)));
        let ended = match catch_unwind(poll) {
            Ok(Poll::Pending) => return None,
            Ok(Poll::Ready(output)) => Ok(output),
            Err(panic) => Err(panicked(&*panic)),
        };
        self.cancel(index);
        Some(ended)
    }
}
