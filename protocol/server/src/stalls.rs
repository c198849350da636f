//! Notices a port or a slot that has stopped moving.

use std::time::Duration;

use crate::driver::Endpoint;
use crate::{Awaiting, Context};

/// A survey looks at every slot, so it is made only this many times in each period.
const SURVEYS_A_PERIOD: u32 = 4;

pub(crate) struct StallWatch {
    pub(crate) period: Duration,
    last_survey: Duration,
}

impl StallWatch {
    pub(crate) fn new(context: &Context) -> Option<Self> {
        let period = context.shared().settings.stall_period?;
        Some(Self { period, last_survey: context.now() })
    }

    /// Whether something has reached the period's age since the last survey, so that each stall is
    /// reported once. A timer is meant to take long.
    pub(crate) fn found_one(&mut self, now: Duration, endpoint: &dyn Endpoint) -> bool {
        let elapsed = now.saturating_sub(self.last_survey);
        if elapsed <= self.period / SURVEYS_A_PERIOD {
            return false;
        }
        self.last_survey = now;
        endpoint.survey(now).iter().any(|occupant| {
            let overdue = occupant.age.checked_sub(self.period);
            overdue.is_some_and(|by| by < elapsed) && occupant.awaiting != Some(Awaiting::Timer)
        })
    }
}
