//! Running a case whose requests the seed decides, and looking for fewer that fail too.

use std::time::{Duration, Instant};

use super::{RunError, Runner};
use crate::device::Backend;
use crate::finding::Violation;
use crate::fuzz::workload::{Datum, LaneCall, Workload};
use crate::prepared::{Outcome, Prepared};
use crate::replay::Subject;
use crate::{Case, Finding, Goldens, Rule, Value};

/// While a hang is shrunk, each run has this share of the patience.
const HANGS_PER_PATIENCE: u32 = 20;
const LANES_LISTED_MAX: usize = 8;

fn listing(workload: &Workload) -> String {
    let mut lines = Vec::new();
    for (warp, calls) in workload.warps.iter().enumerate() {
        for (step, call) in (1..).zip(calls) {
            for LaneCall { lane, values } in &call.lanes {
                let values = values.iter().map(|(name, datum)| match datum {
                    Datum::Int(number) => format!(" {name}={number}"),
                    Datum::Bytes(bytes) => format!(" {name}={}", Value::from(&bytes[..])),
                    Datum::Held { .. } => format!(" {name}=(an earlier answer)"),
                });
                let (opcode, values) = (&call.opcode, values.collect::<String>());
                lines.push(format!("\n  warp {warp} lane {lane}, step {step}: {opcode}{values}"));
            }
        }
    }
    if let Some(more @ 1..) = lines.len().checked_sub(LANES_LISTED_MAX) {
        lines.splice(LANES_LISTED_MAX.., [format!("\n  and {more} more")]);
    }
    lines.concat()
}

impl Runner {
    pub(super) fn run_workload(
        &self,
        (case, workload): (&Case, &Workload),
        seed: u64,
        backend: &Backend,
        patience: Duration,
    ) -> Result<Outcome, RunError> {
        let prepared = case.making(workload);
        let prepared =
            prepared.and_then(|it| Prepared::new(&it, None, self.client, &Goldens::None));
        let bad_case = |mistake| RunError::BadCase { case: case.name().to_owned(), mistake };
        prepared.map_err(bad_case)?.run(backend, (seed, self.faults.at(seed)), patience)
    }

    /// Adds to `finding` the simplest requests that break its rule too. On real threads only
    /// time can bound the search, so it goes on for one patience.
    pub(super) fn shrink_workload(
        &self,
        case: &Case,
        finding: &mut Finding,
        backend: &Backend,
    ) -> Result<(), RunError> {
        let Some(drawn) = case.drawn().filter(|drawn| !drawn.is_example()) else { return Ok(()) };
        let (started, mut best, mut problem) = (Instant::now(), drawn.workload(finding.seed), None);
        let is_hang = finding.rule == Rule::Termination;
        let patience = self.patience / if is_hang { HANGS_PER_PATIENCE } else { 1 };
        loop {
            let (before, mut next) = (best.clone(), 0);
            while started.elapsed() < self.patience
                && !self.interrupt.is_raised()
                && let Some(Subject::Generated(simpler)) =
                    Subject::Generated(best.clone()).simpler(next).next()
            {
                let is_new = simpler != best && simpler.wire == best.wire && drawn.admits(&simpler);
                let run = || self.run_workload((case, &simpler), finding.seed, backend, patience);
                match is_new.then(run) {
                    Some(Ok(Outcome::Ran {
                        result: Err(Violation { rule, message, .. }), ..
                    })) if rule == finding.rule && !self.interrupt.is_raised() => {
                        (best, problem) = (simpler, Some(message));
                    }
                    Some(Err(error)) if !matches!(error, RunError::BadCase { .. }) => {
                        return Err(error);
                    }
                    _ => next += 1,
                }
            }
            if best == before {
                break;
            }
        }
        if let Some(problem) = problem {
            finding.message += &format!(
                "\nthe simplest requests found, in which other values are 0 or empty:{}\nwith those, {}",
                listing(&best),
                problem.lines().next().unwrap_or_default()
            );
        }
        Ok(())
    }
}
