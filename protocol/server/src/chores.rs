//! A driver's tasks that belong to no request, and so are not cancelled with any.

use std::collections::BTreeMap;
use std::task::{self, Waker};

use crate::Context;
use crate::tasks::Task;

/// Chores are woken by numbers from here on. No slot or port has such an index.
pub(crate) const FIRST_CHORE: usize = usize::MAX / 2;

#[derive(Default)]
pub(crate) struct Chores {
    started: usize,
    running: BTreeMap<usize, (Task<()>, Waker)>,
}

impl Chores {
    /// Runs those that were woken, and then those that are new. Returns whether any was new.
    pub(crate) fn run(&mut self, context: &Context, woken: &[usize]) -> bool {
        woken.iter().filter(|&&number| number >= FIRST_CHORE).for_each(|&it| self.resume(it));
        let started_before = self.started;
        for task in context.take_new_chores() {
            let number = FIRST_CHORE + self.started;
            self.started += 1;
            self.running.insert(number, (task, context.doorbell().waker(number)));
            self.resume(number);
        }
        self.started != started_before
    }

    fn resume(&mut self, number: usize) {
        if let Some((task, waker)) = self.running.get_mut(&number)
            && task.as_mut().poll(&mut task::Context::from_waker(waker)).is_ready()
        {
            self.running.remove(&number);
        }
    }
}
