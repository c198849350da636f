//! Threads that really block, so that a hang is seen as one and names who waits for what.
//!
//! A spinning thread sleeps until a flag that it loaded is stored to. loom's wake-up orders memory,
//! which a spin does not. That hides no race, because loom also runs the execution in which the
//! store comes first and nobody sleeps, though that may take one of its preemptions.

use super::Checker;
use super::checker::Alarm;
use super::execution::{Execution, Stop, switching, with};
use super::memory::Word;
use crate::Reason;

/// A lock or a parker, by its address.
pub(super) type Object = usize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wait {
    /// For one of the flags that it polled, or else for its parker.
    Flags(Option<Object>),
    Parker(Object),
    Lock(Object),
    Thread(usize),
}

pub(super) struct Thread {
    pub(super) name: String,
    pub(super) has_ended: bool,
    /// Each flag that it loaded since it last stored or waited, and the version that it got.
    pub(super) polled: Vec<(Word, usize)>,
    pub(super) wait: Option<Wait>,
    alarm: Option<Alarm>,
}

impl Thread {
    pub(super) fn new(name: &str) -> Self {
        let name = name.to_owned();
        Self { name, has_ended: false, polled: Vec::new(), wait: None, alarm: None }
    }

    pub(super) fn waits_on(&self, flag: Word) -> bool {
        matches!(self.wait, Some(Wait::Flags(_))) && self.polled.iter().any(|seen| seen.0 == flag)
    }
}

impl Execution {
    pub(super) fn wake(&mut self, wanted: impl Fn(&Thread) -> bool) {
        for thread in self.threads.iter_mut().filter(|thread| wanted(thread)) {
            thread.wait = None;
            thread.alarm.take().into_iter().for_each(Alarm::ring);
        }
    }

    pub(super) fn look_for_hang(&mut self) {
        let mut left = self.threads.iter().filter(|thread| !thread.has_ended).peekable();
        if left.peek().is_some() && left.clone().all(|thread| thread.wait.is_some()) {
            let waits: Vec<_> = left.filter_map(|thread| self.wait_in_words(thread)).collect();
            self.stop(Stop::Failed(Reason::Hang, waits.join("; ")));
        }
    }

    fn wait_in_words(&self, thread: &Thread) -> Option<String> {
        let flags = thread.polled.iter().map(|&(flag, _)| self.describe(flag));
        let what = match thread.wait? {
            Wait::Flags(parker) => {
                flags.chain(parker.map(|_| "a wake-up".to_owned())).collect::<Vec<_>>().join(" or ")
            }
            Wait::Parker(_) => "a wake-up".to_owned(),
            Wait::Lock(_) => "a lock".to_owned(),
            Wait::Thread(other) => format!("the end of {}", self.threads[other].name),
        };
        Some(format!("{} waits for {what}", thread.name))
    }
}

/// Returns when the thread is woken, which a stop does too.
pub(super) fn block(wait: Wait) {
    with(|execution| {
        execution.threads[execution.running].wait = Some(wait);
        execution.look_for_hang();
    });
    while with(|execution| execution.threads[execution.running].wait.is_some()) {
        switching(|checker| {
            checker.block(|alarm| {
                with(|execution| execution.threads[execution.running].alarm = Some(alarm));
            });
        });
    }
}

/// Waits until another turn of a spin could go differently, or `parker` is unparked.
pub(super) fn await_polled_flags(parker: Option<Object>) {
    let may_sleep = with(|execution| {
        let polled = &execution.threads[execution.running].polled;
        (parker.is_some() || !polled.is_empty())
            && polled.iter().all(|&(flag, version)| execution.newest_version(flag) == version)
    });
    if may_sleep {
        block(Wait::Flags(parker));
    } else {
        switching(Checker::yield_now);
    }
    with(|execution| execution.threads[execution.running].polled.clear());
}
