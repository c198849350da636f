//! Running a shrunk finding again, perhaps after its kernel has been changed.

use serde::{Deserialize, Serialize};
use warpcall_sim::{Checkpoint, Schedule};

use super::subject::{Run, Subject};
use super::{Discovery, Explorer, Shrunk};
use crate::{Error, Plan};

/// One failing run. Replay files hold its serialised form.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recording {
    name: String,
    /// The races that came before it.
    passes_over: Vec<String>,
    pub(super) schedule: Schedule,
    last_step: u64,
    /// In hexadecimal, since JSON readers lose the low bits of a 64-bit number.
    trace_hash: String,
}

impl Recording {
    pub(super) fn new(schedule: Schedule, run: &Run) -> Option<Self> {
        let mut passes_over: Vec<_> = run.findings.iter().map(|it| it.name.clone()).collect();
        let Checkpoint { step, trace_hash } = run.checkpoint;
        let (name, trace_hash) = (passes_over.pop()?, format!("{trace_hash:016x}"));
        Some(Self { name, passes_over, schedule, last_step: step, trace_hash })
    }

    /// Its finding's [name](Discovery::name).
    pub fn name(&self) -> &str {
        &self.name
    }

    fn fits(&self, run: &Run) -> bool {
        let has_met_all = match &self.schedule {
            Schedule::Seed(_) => true,
            Schedule::Departures(departures) => run.departures == *departures,
        };
        let Checkpoint { step, trace_hash } = run.checkpoint;
        has_met_all
            && step == self.last_step
            && u64::from_str_radix(&self.trace_hash, 16) == Ok(trace_hash)
    }
}

/// How a replay went.
#[derive(Debug)]
#[non_exhaustive]
pub enum Replayed {
    /// The run took the recorded steps to the same finding.
    Reproduced(Shrunk),
    /// It took them, and has another.
    Changed(Shrunk),
    /// It took them, and has none.
    Fixed,
    /// The kernel takes other steps now. This is what that schedule or else the seeds found.
    Stale(Option<Shrunk>),
}

impl Explorer {
    /// Runs `recording` on `plan`. If it no longer fits, this explores the seeds instead.
    pub fn replay(&self, plan: &Plan, recording: &Recording) -> Result<Replayed, Error> {
        let (subject, known) = (Subject::Plan(plan), recording.passes_over.clone());
        let passes_over = move |name: &str| known.iter().any(|it| it == name);
        let simulation =
            subject.simulation(&self.simulator, &recording.schedule, passes_over.clone());
        let run = subject.run(
            simulation
                .checkpoint_at(recording.last_step)
                .logged()
                .cancelled_by(self.interrupt.clone()),
        )?;
        Ok(match (recording.fits(&run), Shrunk::new(recording.schedule.clone(), &run)) {
            (true, Some(it)) if it.recording.name == recording.name => Replayed::Reproduced(it),
            (true, Some(it)) => Replayed::Changed(it),
            (true, None) => Replayed::Fixed,
            (false, Some(it)) => Replayed::Stale(Some(it)),
            (false, None) => {
                let explorer = self
                    .clone()
                    .shrinking(1)
                    .waiving(move |name| passes_over(name).then(String::new));
                let exploration = explorer.explore(plan)?;
                Replayed::Stale(exploration.failures().find_map(|it: &Discovery| it.shrunk.clone()))
            }
        })
    }
}
