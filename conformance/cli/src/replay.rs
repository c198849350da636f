//! `warpcall replay`.

use std::path::PathBuf;

use anyhow::anyhow;
use warpcall_suite::{Replay, ReplayError, Replayed, Suite};

use crate::console::tell;
use crate::terminal::print;
use crate::{Outcome, explore};

pub(crate) const AFTER_HELP: &str = "\
Examples:
  warpcall replay warpcall-replays/race-lock-cu-9-lock-cu-9-5f0c3e1a.json

The exit code is 1 if the run fails, and 0 only if it takes the recorded steps and passes.
It is 2 for a file that cannot be used, or whose schedule no longer fits the code.";

pub(crate) const REPRODUCED: &str =
    "reproduced: the run took the recorded steps to the same finding";
pub(crate) const FIXED: &str =
    "passed: the run took the recorded steps, and nothing went wrong this time";
pub(crate) const STALE: &str = "the recorded schedule no longer fits the code";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A file that `conformance`, `fuzz` or `explore` saved
    file: PathBuf,
}

pub(crate) fn run(arguments: &Arguments, suite: &Suite, program: &str) -> anyhow::Result<Outcome> {
    let file = &arguments.file;
    let refuse = |error| match error {
        ReplayError::Unfit { .. } => {
            anyhow!(
                "cannot replay {file:?}: {error}. If another program saved it, run that one's `replay`."
            )
        }
        _ => anyhow!("cannot replay {file:?}: {error}."),
    };
    let replay = match Replay::load(file) {
        Err(ReplayError::Foreign) if let Some(outcome) = explore::replay(file) => return outcome,
        loaded => loaded.map_err(refuse)?,
    };
    let (failure, verdict) = match suite.replay(&replay).map_err(refuse)? {
        Replayed::Reproduced(failure) => (failure, REPRODUCED.to_owned()),
        Replayed::Changed(failure) => (
            failure,
            format!(
                "changed: the run took the recorded steps, but the rule that broke then was that {}",
                replay.rule()
            ),
        ),
        Replayed::Fixed => {
            print(FIXED);
            return Ok(Outcome::Passed);
        }
        Replayed::Stale { failure: Some(failure), .. } => {
            (failure, format!("stale: {STALE}, but the same requests still fail, as above"))
        }
        Replayed::Stale { schedules, .. } => {
            return Err(anyhow!(
                "{STALE}, so {file:?} proves nothing. Schedules under which its requests pass: {schedules}."
            ));
        }
        other => return Err(anyhow!("the replay ended in an unknown way: {other:?}")),
    };
    tell(&failure, program);
    print(&format!("\n{verdict}"));
    Ok(Outcome::Finding)
}
