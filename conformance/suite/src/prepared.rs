//! A case that is ready to run, and the verdict on one run of it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use warpcall_sim::Simulation;

use crate::case::{Plan, WarpCut};
use crate::device::{Course, Job, Run, sim};
use crate::finding::Violation;
use crate::{Case, Faults, Goldens, RunError, check, golden, panics, transcript};

/// What all runs of a case share.
pub(crate) struct Prepared {
    case: Case,
    pub(crate) plan: Arc<Plan>,
    golden: Option<Result<String, Violation>>,
}

impl Prepared {
    pub(crate) fn new(
        case: &Case,
        cut: Option<&[WarpCut]>,
        goldens: &Goldens,
    ) -> Result<Self, String> {
        let plan = Arc::new(case.plan(cut)?);
        Ok(Self { case: case.clone(), plan, golden: goldens.load(case.name()) })
    }

    pub(crate) fn job(&self, seed: u64, faults: Faults, patience: Duration) -> Job {
        Job { case: self.case.clone(), plan: self.plan.clone(), seed, faults, patience }
    }

    /// Returns the transcript, unless the run was disturbed or is not the whole case.
    pub(crate) fn judge(&self, run: Run) -> (Result<Option<String>, Violation>, Option<Course>) {
        let mut result = run.ending.and_then(|observed| {
            let Some(observed) = observed else { return Ok(None) };
            let header = transcript::header(self.case.name(), self.case.basis());
            let transcript = check::judge(&self.plan, &observed, header)?;
            if let Some((golden, transcript)) = self.golden.as_ref().zip(transcript.as_ref()) {
                golden::compare(golden.as_ref().map_err(Violation::clone)?, transcript)?;
            }
            Ok(transcript)
        });
        let faults = run.course.as_ref().map_or(&[][..], |course| &course.faults);
        if let (Err(violation), [_, ..]) = (&mut result, faults) {
            let kinds: BTreeSet<_> = faults.iter().collect();
            violation.message +=
                &format!("\nthe host had {} faults, of the kinds {kinds:?}", faults.len());
        }
        (result, run.course)
    }

    /// One run in the simulator, with no panic printed.
    pub(crate) fn simulate(
        &self,
        faults: Faults,
        simulation: Simulation,
    ) -> Result<(Option<Violation>, Course), RunError> {
        // The seed and the patience are for other devices.
        let job = self.job(0, faults, Duration::ZERO);
        let (result, course) = self.judge(panics::hushed(|| sim::run(&job, simulation))?);
        Ok((result.err(), course.unwrap_or_default()))
    }
}
