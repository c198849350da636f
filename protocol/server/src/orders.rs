//! What other threads ask of the drivers, apart from stopping.

use std::sync::Arc;

use warpcall_world::{Lock, Parker};

use crate::Occupant;
use crate::shared::Shared;
use crate::tasks::Doorbell;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    /// List what is in use.
    Survey,
    /// The same, and the last driver to answer raises the event.
    ReportStall,
    /// Look for requests once more.
    Sweep,
    /// Drain, and start afresh.
    Reset,
    /// Answer once a request has moved on since the last such order, or none is left to.
    AwaitMove,
}

/// Collects the drivers' answers to one order.
pub(crate) struct Answers {
    /// How many are missing, and what the others listed.
    state: Lock<(usize, Vec<Occupant>)>,
    parker: Arc<dyn Parker>,
}

impl Answers {
    pub(crate) fn ask(shared: &Shared, drivers: &[Arc<Doorbell>], order: Order) -> Arc<Self> {
        let state = Lock::new(&*shared.threads, (drivers.len(), Vec::new()));
        let answers = Arc::new(Self { state, parker: shared.threads.parker() });
        for driver in drivers {
            driver.ring(|mail| mail.orders.push((order, answers.clone())));
        }
        answers
    }

    /// Returns whether this was the last.
    pub(crate) fn add(&self, occupants: Vec<Occupant>) -> bool {
        let missing = self.state.with(|(missing, all)| {
            all.extend(occupants);
            *missing = missing.saturating_sub(1);
            *missing
        });
        self.parker.unpark();
        missing == 0
    }

    /// Answers for all the drivers.
    pub(crate) fn complete(&self) {
        self.state.with(|(missing, _)| *missing = 0);
        self.parker.unpark();
    }

    pub(crate) fn are_complete(&self) -> bool {
        self.state.with(|(missing, _)| *missing == 0)
    }

    pub(crate) fn wait(&self) -> Vec<Occupant> {
        loop {
            match self.state.with(|(missing, all)| (*missing == 0).then(|| std::mem::take(all))) {
                Some(all) => return all,
                None => self.parker.park(),
            }
        }
    }
}
