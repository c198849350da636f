//! What became of one model and its twins, for the console and for JSON.

use std::fmt;

use serde::Serialize;

use crate::catalogue::{Method, Scenario};

#[derive(Serialize)]
pub(crate) struct Row {
    name: String,
    /// The model passed, and each twin that ran was rejected for the intended reason.
    pub(crate) passed: bool,
    pub(crate) executions: u64,
    bounds: String,
    failure: Option<String>,
    /// A command that fails in the same way.
    replay: Option<String>,
    twins: Vec<TwinRow>,
}

#[derive(Serialize)]
struct TwinRow {
    defect: &'static str,
    rejected: bool,
    #[serde(skip)]
    summary: String,
    message: String,
}

impl Row {
    /// Runs `scenario`. The twins of a model that fails would show nothing, and are left out.
    pub(crate) fn of(scenario: &Scenario, with_twins: bool) -> Self {
        let (name, bounds) = (scenario.name.clone(), scenario.bounds());
        let (executions, failure) = match scenario.explore() {
            Ok(explored) => (explored.executions, None),
            Err(rejected) => (rejected.executions, Some(rejected.to_string())),
        };
        let replay = failure.is_some().then(|| match scenario.method {
            Method::Loom(_) => format!("cargo xtask loom {name}"),
            Method::Shuttle { seed, .. } => {
                format!(
                    "cargo xtask shuttle {name} --seed {seed} --iterations {}",
                    executions.max(1)
                )
            }
        });
        let twins = scenario.twins.iter().filter(|_| with_twins && failure.is_none());
        let twins: Vec<_> = twins
            .map(|twin| match scenario.reject(twin) {
                Ok(rejected) => TwinRow {
                    defect: twin.what,
                    rejected: true,
                    summary: format!("{} in execution {}", rejected.reason, rejected.executions),
                    message: rejected.message,
                },
                Err(message) => TwinRow {
                    defect: twin.what,
                    rejected: false,
                    summary: message.clone(),
                    message,
                },
            })
            .collect();
        let passed = failure.is_none() && twins.iter().all(|twin| twin.rejected);
        Self { name, passed, executions, bounds, failure, replay, twins }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { name, executions, bounds, .. } = self;
        let verdict = if self.passed { "pass" } else { "FAIL" };
        write!(f, "{verdict} {name}: {executions} executions\n     {bounds}")?;
        if let (Some(failure), Some(replay)) = (&self.failure, &self.replay) {
            write!(f, "\n     {failure}\n     replay: {replay}")?;
        }
        self.twins.iter().try_for_each(|TwinRow { defect, rejected, summary, .. }| {
            let verdict = if *rejected { "rejected" } else { "NOT REJECTED as intended" };
            write!(f, "\n     twin {verdict}: {defect} ({summary})")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalogue::{loom, shuttle};

    #[test]
    fn a_failure_is_a_row_whose_replay_fails_in_the_same_way() {
        let broken = |iterations| {
            let mut scenarios = shuttle(5, iterations).into_iter();
            let pool = scenarios.find(|scenario| scenario.name == "server/worker_pool/pct");
            Row::of(&pool.unwrap().into_twin(), true)
        };
        let row = broken(20_000);
        assert!(!row.passed && row.failure.as_ref().unwrap().starts_with("hang"), "{row}");
        let command =
            format!("shuttle server/worker_pool/pct --seed 5 --iterations {}", row.executions);
        assert!(row.to_string().ends_with(&format!("replay: cargo xtask {command}")), "{row}");
        assert_eq!(broken(row.executions as usize).failure, row.failure);
    }

    #[test]
    fn a_twin_that_is_not_rejected_fails_its_model() {
        let scenarios = loom();
        let named = |name| scenarios.iter().find(|scenario| scenario.name == name).unwrap().clone();
        let mut send = named("ports/send");
        send.twins = named("ring/wrap").twins;
        let row = Row::of(&send, true);
        assert!(!row.passed && row.to_string().contains("NOT REJECTED"), "{row}");
        assert!(Row::of(&send, false).passed);
    }
}
