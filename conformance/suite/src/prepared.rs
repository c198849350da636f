//! A case that is ready to run, and the verdict on one run of it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use warpcall_sim::Simulation;

use crate::case::{Body, Plan, WarpCut};
use crate::device::{Backend, Course, Ending, Fit, Job, sim};
use crate::finding::Violation;
use crate::interrupt::Interrupt;
use crate::program::{self, End};
use crate::{Case, Client, Faults, Goldens, RunError, check, golden, transcript};

/// What all runs of a case share.
pub(crate) struct Prepared {
    case: Case,
    body: Body,
    client: Client,
    golden: Option<Result<String, Violation>>,
}

pub(crate) enum Outcome {
    /// A run that was disturbed, or is not the whole case, has no transcript.
    Ran {
        result: Result<Option<String>, Violation>,
        course: Option<Course>,
        has_stopped: bool,
    },
    Skipped(String),
}

impl Prepared {
    pub(crate) fn new(
        case: &Case,
        cut: Option<&[WarpCut]>,
        client: Client,
        goldens: &Goldens,
    ) -> Result<Self, String> {
        let (body, golden) = (case.body(cut)?, goldens.load(case.name()));
        Ok(Self { case: case.clone(), body, client, golden })
    }

    /// The warps' scripts, unless the case is a program.
    pub(crate) fn plan(&self) -> Option<&Plan> {
        if let Body::Scripts(plan) = &self.body { Some(plan) } else { None }
    }

    /// Why its client cannot run it, if that is so.
    pub(crate) fn cannot_run(&self) -> Option<String> {
        self.client.cannot_run(self.plan())
    }

    fn job(&self, plan: &Arc<Plan>, seed: u64, faults: Faults, patience: Duration) -> Job {
        Job {
            case: self.case.clone(),
            plan: plan.clone(),
            seed,
            client: self.client,
            faults,
            patience,
            interrupt: Interrupt::default(),
        }
    }

    fn header(&self) -> String {
        transcript::header(self.case.name(), self.case.basis())
    }

    fn judge_scripts(&self, plan: &Plan, ending: Ending, course: Option<Course>) -> Outcome {
        let has_stopped = matches!(ending, Ok(None));
        let judge = |observed: check::Observed| {
            check::judge(plan, &observed, self.header()).map_err(|mut violation| {
                violation.message += &observed.remarks;
                violation
            })
        };
        self.conclude(ending.and_then(|it| it.map_or(Ok(None), judge)), course, has_stopped)
    }

    fn judge_program(&self, end: End, course: Option<Course>) -> Outcome {
        let result = match end {
            End::Finished(lines) => Ok(lines.map(|lines| self.header() + &lines)),
            End::Failed(violation) => Err(violation),
            End::Skipped(reason) => return Outcome::Skipped(reason),
        };
        self.conclude(result, course, false)
    }

    fn conclude(
        &self,
        result: Result<Option<String>, Violation>,
        course: Option<Course>,
        has_stopped: bool,
    ) -> Outcome {
        let mut result = result.and_then(|transcript| {
            if let Some((golden, transcript)) = self.golden.as_ref().zip(transcript.as_ref()) {
                golden::compare(golden.as_ref().map_err(Violation::clone)?, transcript)?;
            }
            Ok(transcript)
        });
        let faults = course.as_ref().map_or(&[][..], |course| &course.faults);
        if let (Err(violation), [_, ..]) = (&mut result, faults) {
            let kinds: BTreeSet<_> = faults.iter().collect();
            violation.message +=
                &format!("\nthe host had {} faults, of the kinds {kinds:?}", faults.len());
        }
        Outcome::Ran { result, course, has_stopped }
    }

    fn run_simulation(&self, faults: Faults, simulation: Simulation) -> Result<Outcome, RunError> {
        Ok(match &self.body {
            Body::Scripts(plan) => {
                // The seed and the patience are for other devices.
                let job = self.job(plan, 0, faults, Duration::ZERO);
                let (ending, course) = sim::run(&job, simulation)?;
                self.judge_scripts(plan, ending, Some(course))
            }
            Body::Program(body) => {
                let (end, course) = program::simulate(body, faults, simulation)?;
                self.judge_program(end, Some(course))
            }
        })
    }

    /// One run on any device.
    pub(crate) fn run(
        &self,
        backend: &Backend,
        (seed, faults): (u64, Faults),
        patience: Duration,
    ) -> Result<Outcome, RunError> {
        if let Some(reason) = self.cannot_run() {
            return Ok(Outcome::Skipped(reason));
        }
        let machine = match backend {
            Backend::Real(machine) => machine,
            Backend::Sim(Interrupt(flag)) => {
                let simulation = Simulation::seeded(seed).cancelled_by(flag.clone());
                return self.run_simulation(faults, simulation);
            }
        };
        Ok(match &self.body {
            Body::Scripts(plan) => match machine.fit(&self.case, plan, patience)? {
                Fit::Runs(plan) => {
                    let job = self.job(&plan, seed, faults, patience);
                    let ending =
                        machine.run(&Job { interrupt: machine.interrupt.clone(), ..job })?;
                    self.judge_scripts(&plan, ending, None)
                }
                Fit::Skipped(reason) => Outcome::Skipped(reason),
                Fit::Failed(violation) => self.judge_scripts(plan, Err(violation), None),
            },
            Body::Program(body) => {
                self.judge_program(machine.run_program(&self.case, body, patience)?, None)
            }
        })
    }

    /// One run in the simulator, with no panic printed.
    pub(crate) fn simulate(
        &self,
        faults: Faults,
        simulation: Simulation,
    ) -> Result<(Option<Violation>, Course), RunError> {
        Ok(match warpcall_sim::hushed(|| self.run_simulation(faults, simulation))? {
            Outcome::Ran { result, course, .. } => (result.err(), course.unwrap_or_default()),
            Outcome::Skipped(_) => Default::default(),
        })
    }
}
