//! One failing run: cutting it down, storing it, telling it and running it again.

mod counterexample;
mod edits;
mod file;
mod shrink;
mod story;

use serde::{Deserialize, Serialize};
pub(crate) use warpcall_sim::Schedule;

pub use self::counterexample::Counterexample;
pub use self::file::{Replay, ReplayError};
pub(crate) use self::shrink::shrink;
use crate::case::WarpCut;
use crate::finding::Violation;
use crate::fuzz::compile;
use crate::fuzz::workload::Workload;
use crate::prepared::Prepared;
use crate::{Client, Faults, Goldens, RunError, Suite};

/// How many schedules are tried in all when the recorded one no longer fits, unless they are long.
const FALLBACK_SCHEDULES: u64 = 100;
const FALLBACK_STEPS: u64 = 5_000_000;

/// What the devices do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) enum Subject {
    /// A case, or with a `cut` only part of it.
    Case {
        name: String,
        cut: Option<Vec<WarpCut>>,
    },
    Generated(Workload),
}

impl Subject {
    fn name(&self) -> &str {
        match self {
            Self::Case { name, .. } => name,
            Self::Generated(_) => "generated requests",
        }
    }

    fn prepare(&self, suite: &Suite, client: Client) -> Result<Prepared, RunError> {
        let prepared = match self {
            Self::Case { name, cut } => (suite.find_case(name))
                .ok_or_else(|| "this program has no such case".to_owned())
                .and_then(|case| Prepared::new(&case, cut.as_deref(), client, &suite.goldens)),
            Self::Generated(workload) => compile::case(workload, suite)
                .and_then(|case| Prepared::new(&case, None, client, &Goldens::None)),
        };
        let prepared = prepared.and_then(|it| it.cannot_run().map_or(Ok(it), Err));
        prepared.map_err(|mistake| RunError::BadCase { case: self.name().to_owned(), mistake })
    }
}

/// Everything that decides a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Attempt {
    pub(crate) subject: Subject,
    pub(crate) client: Client,
    pub(crate) faults: Faults,
    pub(crate) schedule: Schedule,
}

impl Attempt {
    fn prepare(&self, suite: &Suite) -> Result<Prepared, RunError> {
        self.subject.prepare(suite, self.client)
    }

    pub(crate) fn violation(&self, suite: &Suite) -> Result<Option<Violation>, RunError> {
        Ok(self.prepare(suite)?.simulate(self.faults, self.schedule.simulation())?.0)
    }

    /// Runs it with a log, and tells how it fails, if it does.
    pub(crate) fn tell(self, suite: &Suite) -> Result<Option<Counterexample>, RunError> {
        let prepared = self.prepare(suite)?;
        let (violation, course) =
            prepared.simulate(self.faults, self.schedule.simulation().logged())?;
        Ok(violation
            .map(|violation| Counterexample::new(self, violation, prepared.plan(), &course)))
    }
}

/// How a replay went.
#[derive(Debug)]
#[non_exhaustive]
pub enum Replayed {
    /// The run went as recorded, and broke the same rule.
    Reproduced(Counterexample),
    /// It went as recorded, and broke another.
    Changed(Counterexample),
    /// It went as recorded, up to the step that had failed, and then broke none.
    Fixed,
    /// The code no longer takes the recorded steps, so the file proves nothing either way.
    Stale {
        /// How many schedules of the same requests were tried instead.
        schedules: u64,
        /// What the last of those found.
        failure: Option<Counterexample>,
    },
}

impl Suite {
    /// Runs a replay file again, in the simulator.
    pub fn replay(&self, replay: &Replay) -> Result<Replayed, ReplayError> {
        let Replay { attempt, checkpoint, rule, .. } = replay;
        let prepared = attempt.prepare(self)?;
        let simulation = attempt.schedule.simulation().checkpoint_at(checkpoint.step).logged();
        let (violation, course) = prepared.simulate(attempt.faults, simulation)?;
        let failure = violation.map(|violation| {
            Counterexample::new(attempt.clone(), violation, prepared.plan(), &course)
        });
        let met_every_departure = match &attempt.schedule {
            Schedule::Seed(_) => true,
            Schedule::Departures(departures) => course.departures == *departures,
        };
        if course.checkpoint == *checkpoint && met_every_departure {
            return Ok(match failure {
                Some(failure) if failure.rule == *rule => Replayed::Reproduced(failure),
                Some(failure) => Replayed::Changed(failure),
                None => Replayed::Fixed,
            });
        }
        let (mut failure, mut schedules) = (failure, 1);
        let schedules_max = FALLBACK_SCHEDULES.min(FALLBACK_STEPS / course.steps.max(1));
        while failure.is_none() && schedules < schedules_max {
            let schedule = Schedule::Seed(schedules);
            if prepared.simulate(attempt.faults, schedule.simulation())?.0.is_some() {
                failure = Attempt { schedule, ..attempt.clone() }.tell(self)?;
            }
            schedules += 1;
        }
        Ok(Replayed::Stale { schedules, failure })
    }
}
