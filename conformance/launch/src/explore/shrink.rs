//! Cutting a finding's schedule down.
//!
//! The launch stays as it is: a kernel that is right may well fail in a smaller one.

use std::convert::Infallible;

use warpcall_sim::{Schedule, Simulation, Trial};

use super::subject::{Run, Subject};
use super::{Discovery, Explorer, Shrunk};

/// It is counted in steps, so the result is the same on any machine.
pub(super) const EFFORT_STEPS: u64 = 6_000_000;
/// Setting a run up costs about as much as this many steps.
const STEPS_PER_RUN: u64 = 500;

struct Shrinker<'a> {
    subject: &'a Subject<'a>,
    explorer: &'a Explorer,
    discovery: &'a Discovery,
    steps_left: u64,
}

/// `None` after an interrupt, or if the finding does not repeat, as may be when the kernel has
/// changed its own files.
pub(super) fn shrink(
    subject: &Subject,
    explorer: &Explorer,
    discovery: &Discovery,
) -> Option<Shrunk> {
    if discovery.too_long.is_some() {
        return discovery.too_long.clone();
    }
    let mut shrinker = Shrinker { subject, explorer, discovery, steps_left: EFFORT_STEPS };
    let schedule = shrinker.simplest();
    let run = shrinker.failing(&schedule, Simulation::logged)?;
    Shrunk::new(schedule, &run)
}

impl Shrinker<'_> {
    /// The run, if it ends in the same finding.
    fn failing(
        &mut self,
        schedule: &Schedule,
        adjust: fn(Simulation) -> Simulation,
    ) -> Option<Run> {
        let wanted = self.discovery.name.clone();
        let simulation =
            self.subject.simulation(&self.explorer.simulator, schedule, move |name| name != wanted);
        let simulation = simulation.cancelled_by(self.explorer.interrupt.clone());
        // Another schedule may lead to an instruction that is refused.
        let run = self.subject.run(adjust(simulation)).ok()?;
        self.steps_left = self.steps_left.saturating_sub(run.steps + STEPS_PER_RUN);
        run.ending().is_some_and(|it| it.name == self.discovery.name).then_some(run)
    }

    fn simplest(&mut self) -> Schedule {
        let seed = Schedule::Seed(self.discovery.seed);
        if self.failing(&Schedule::PLAIN, |it| it).is_some() {
            return Schedule::PLAIN;
        }
        if self.discovery.steps > Schedule::RECORDED_STEPS_MAX {
            return seed;
        }
        let Some(recorded) = self.failing(&seed, Simulation::recorded) else {
            return seed;
        };
        let Ok(shrunk) = Schedule::shrunk(recorded.departures, |schedule| {
            if self.steps_left == 0 || self.explorer.is_interrupted() {
                return Ok::<_, Infallible>(Trial::GivesUp);
            }
            let run = self.failing(&schedule, |it| it);
            Ok(run.map_or(Trial::Passes, |run| Trial::Fails(run.departures)))
        });
        shrunk.unwrap_or(seed)
    }
}
