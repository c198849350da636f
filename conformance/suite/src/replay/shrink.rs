//! Cutting a failing run down: first its requests, then its faults, then its schedule.
//!
//! A change is kept if the same rule still breaks. It moves every later step, so other schedules are
//! tried with it too. The effort is counted in steps, not seconds, so the result is the same on any
//! machine.

use warpcall_sim::{Simulation, Trial};

use super::{Attempt, Schedule, Subject};
use crate::case::{Holds, Plan, WarpCut, WarpPlan};
use crate::device::Course;
use crate::interrupt::Interrupt;
use crate::prepared::Prepared;
use crate::{Faults, Rule, RunError, Suite};

/// For the requests, and as much again for the schedule.
const EFFORT_STEPS: u64 = 20_000_000;
/// Setting a run up costs about as much as this many steps.
const STEPS_PER_RUN: u64 = 5_000;
/// How many seeds are tried with each change, while the plain schedule fails too and while it does not.
const SEEDS_WHEN_EASY: u64 = 2;
const SEEDS_WHEN_HARD: u64 = 40;

struct Shrinker<'a> {
    suite: &'a Suite,
    rule: Rule,
    best: Attempt,
    steps_left: u64,
    interrupt: Interrupt,
}

/// `attempt` must break `rule`. After an interrupt, the result is the best so far.
pub(crate) fn shrink(
    suite: &Suite,
    attempt: Attempt,
    rule: Rule,
    interrupt: &Interrupt,
) -> Result<Attempt, RunError> {
    let interrupt = interrupt.clone();
    let mut shrinker = Shrinker { suite, rule, best: attempt, steps_left: EFFORT_STEPS, interrupt };
    shrinker.spell_out_cut()?;
    shrinker.shrink_requests()?;
    shrinker.steps_left = EFFORT_STEPS;
    shrinker.shrink_schedule()?;
    Ok(shrinker.best)
}

/// Whether breaking `rule` in `plan` would be the server's doing. A case with requests taken from its
/// middle may hang on a right server too.
fn is_telling(rule: Rule, plan: Option<&Plan>) -> bool {
    rule != Rule::Termination
        || plan.is_none_or(|plan| plan.generated.is_some() || plan.holds >= Holds::Results)
}

impl Shrinker<'_> {
    /// A whole case becomes the cut that keeps everything.
    fn spell_out_cut(&mut self) -> Result<(), RunError> {
        let prepared = self.best.prepare(self.suite)?;
        if let (Subject::Case { cut: cut @ None, .. }, Some(plan)) =
            (&mut self.best.subject, prepared.plan())
        {
            let whole = |(warp, plan): (usize, &WarpPlan)| WarpCut {
                warp,
                lanes: plan.width(),
                actions: (0..plan.sieve.offered).collect(),
            };
            *cut = Some(plan.warps.iter().enumerate().map(whole).collect());
        }
        Ok(())
    }

    /// How the run went, if it breaks the rule.
    fn fails(
        &mut self,
        prepared: &Prepared,
        faults: Faults,
        simulation: Simulation,
    ) -> Result<Option<Course>, RunError> {
        if self.steps_left == 0 || self.interrupt.is_raised() {
            self.steps_left = 0;
            return Ok(None);
        }
        let (violation, course) = prepared.simulate(faults, simulation)?;
        self.steps_left = self.steps_left.saturating_sub(course.steps + STEPS_PER_RUN);
        Ok(violation.is_some_and(|violation| violation.rule == self.rule).then_some(course))
    }

    /// Takes the change if it fails under some schedule.
    fn try_change(&mut self, subject: Subject, faults: Faults) -> Result<bool, RunError> {
        // An edit can leave a case that makes no sense, such as one that uses a handle unopened.
        let Ok(prepared) = subject.prepare(self.suite, self.best.client) else { return Ok(false) };
        if !is_telling(self.rule, prepared.plan()) {
            return Ok(false);
        }
        let (current, is_easy) =
            (self.best.schedule.clone(), self.best.schedule == Schedule::PLAIN);
        let seeds =
            (0..if is_easy { SEEDS_WHEN_EASY } else { SEEDS_WHEN_HARD }).map(Schedule::Seed);
        for schedule in
            [Schedule::PLAIN].into_iter().chain((!is_easy).then_some(current)).chain(seeds)
        {
            if self.fails(&prepared, faults, schedule.simulation())?.is_some() {
                self.best = Attempt { subject, client: self.best.client, faults, schedule };
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn shed_faults(&mut self) -> Result<(), RunError> {
        let current = self.best.faults;
        for faults in [Faults::None, Faults::Hidden, Faults::Visible]
            .into_iter()
            .take_while(|&faults| faults != current)
        {
            if self.try_change(self.best.subject.clone(), faults)? {
                break;
            }
        }
        Ok(())
    }

    fn shrink_requests(&mut self) -> Result<(), RunError> {
        loop {
            let (before, mut next) = (self.best.subject.clone(), 0);
            let mut candidates = before.simpler(0);
            while let Some(candidate) = candidates.next().filter(|_| self.steps_left > 0) {
                if candidate != self.best.subject && self.try_change(candidate, self.best.faults)? {
                    // The edits before this one have just failed, and get their turn in the next round.
                    candidates = self.best.subject.simpler(next);
                } else {
                    next += 1;
                }
            }
            self.shed_faults()?;
            if self.best.subject == before {
                return Ok(());
            }
        }
    }

    fn shrink_schedule(&mut self) -> Result<(), RunError> {
        let (prepared, faults) = (self.best.prepare(self.suite)?, self.best.faults);
        let course = self.fails(&prepared, faults, self.best.schedule.simulation())?;
        if course.is_none_or(|course| course.steps > Schedule::RECORDED_STEPS_MAX) {
            return Ok(());
        }
        let Some(recorded) =
            self.fails(&prepared, faults, self.best.schedule.simulation().recorded())?
        else {
            return Ok(());
        };
        let shrunk = Schedule::shrunk(recorded.departures, |schedule| {
            if self.steps_left == 0 {
                return Ok::<_, RunError>(Trial::GivesUp);
            }
            let course = self.fails(&prepared, faults, schedule.simulation())?;
            Ok(course.map_or(Trial::Passes, |course| Trial::Fails(course.departures)))
        })?;
        if let Some(schedule) = shrunk {
            self.best.schedule = schedule;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Client;
    use crate::finding::Violation;

    /// Otherwise a shrunk failure could be the cut's doing, and outlive the fix.
    #[test]
    fn the_right_server_passes_every_cut_that_shrinking_accepts() {
        let (suite, mut runs) = (Suite::builtin(), 0);
        for case in suite.cases().iter().filter(|case| !case.is_large()) {
            let subject = Subject::Case { name: case.name().to_owned(), cut: None };
            let best = Attempt {
                subject,
                client: Client::Model,
                faults: Faults::None,
                schedule: Schedule::PLAIN,
            };
            let mut whole = Shrinker {
                suite: &suite,
                rule: Rule::Golden,
                best,
                steps_left: 0,
                interrupt: Interrupt::default(),
            };
            whole.spell_out_cut().unwrap();
            let cuts: Vec<_> = whole.best.subject.simpler(0).take(200).collect();
            let sample = cuts.iter().step_by(1 + cuts.len() / 8).chain([&whole.best.subject]);
            for (seed, cut) in (0..).zip(sample) {
                let Ok(prepared) = cut.prepare(&suite, Client::Model) else { continue };
                let schedule =
                    if cut == &whole.best.subject { Schedule::PLAIN } else { Schedule::Seed(seed) };
                let (violation, _) =
                    prepared.simulate(Faults::None, schedule.simulation()).unwrap();
                let counts = |violation: &Violation| is_telling(violation.rule, prepared.plan());
                assert!(!violation.as_ref().is_some_and(counts), "{cut:?}: {violation:?}");
                runs += 1;
            }
        }
        assert!(runs > 1500, "{runs}");
    }
}
