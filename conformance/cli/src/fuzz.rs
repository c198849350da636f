//! `warpcall fuzz`.

use std::num::NonZeroU64;
use std::time::Duration;

use warpcall_suite::{Effort, Fuzzer, Suite, Target};

use crate::console::{print, told};
use crate::{Outcome, Shrinking};

pub(crate) const AFTER_HELP: &str = "\
Examples:
  warpcall fuzz                            both targets, for 10 seconds each
  warpcall fuzz requests --opcode fseek    calls of one opcode, among others
  warpcall fuzz --runs 5000 --seed 7       other inputs than the default seed's

The seed alone decides the inputs. cargo-fuzz can steer the same targets by coverage.
The exit code is 0 if nothing was found, 1 for a finding, and 2 for bad usage.";

const SECONDS_MAX: u64 = 366 * 24 * 3600;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum TargetName {
    /// Well-formed requests, their schedule and the host's faults
    Requests,
    /// A device that also writes anything anywhere at any time
    Hostile,
}

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// What the generated devices do [default: each in turn]
    #[arg(value_enum, ignore_case = true)]
    target: Option<TargetName>,
    /// An opcode to concentrate on [default: the program's own, or else all]
    #[arg(long = "opcode", value_name = "NAME")]
    opcodes: Vec<String>,
    /// How long each target runs
    #[arg(long, value_name = "SECS", default_value_t = 10, allow_negative_numbers = true,
          value_parser = clap::value_parser!(u64).range(1..=SECONDS_MAX))]
    time: u64,
    /// How many inputs each target gets, instead of a time
    #[arg(long, value_name = "N", conflicts_with = "time", allow_negative_numbers = true)]
    runs: Option<NonZeroU64>,
    /// Decides the inputs
    #[arg(long, value_name = "N", default_value_t = 0, allow_negative_numbers = true)]
    seed: u64,
    #[command(flatten)]
    shrinking: Shrinking,
}

pub(crate) fn run(arguments: &Arguments, suite: &Suite, program: &str) -> anyhow::Result<Outcome> {
    let time = Effort::Time(Duration::from_secs(arguments.time));
    let effort = arguments.runs.map_or(time, |runs| Effort::Runs(runs.get()));
    let targets = [
        (TargetName::Requests, Target::Requests, "requests"),
        (TargetName::Hostile, Target::Hostile, "hostile"),
    ];
    for (_, target, name) in
        targets.into_iter().filter(|(name, ..)| arguments.target.is_none_or(|asked| asked == *name))
    {
        let fuzzer = Fuzzer::new(suite.clone(), target).replay_folder(&arguments.shrinking.replays);
        let fuzzer =
            if arguments.shrinking.shrink == 0 { fuzzer.without_shrinking() } else { fuzzer };
        let searched = fuzzer.only_opcodes(&arguments.opcodes)?.search(arguments.seed, effort)?;
        if let Some(failure) = searched.failure {
            print(&format!(
                "FAIL  {name}  at input {}\n\n{}",
                searched.runs,
                told(&failure, program)
            ));
            return Ok(Outcome::Finding);
        }
        print(&format!("pass  {name}  {} inputs", searched.runs));
    }
    Ok(Outcome::Passed)
}
