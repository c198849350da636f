//! `warpcall storage`.

mod child;
mod stage;
mod story;

use std::ffi::OsString;
use std::num::NonZeroU64;
use std::time::Duration;

use anyhow::{anyhow, bail};
use warpcall_cufile_kit::DEVICES_MAX;

use self::stage::Stage;
use self::story::Story;
use crate::shell::shell_word;
use crate::terminal::{counted, print};
use crate::{Outcome, interrupt};

pub(crate) const AFTER_HELP: &str = "\
The program must be linked dynamically, against NVIDIA's or AMD's libraries or those of
`warpcall libraries`. It passes if it exits with 0 and nothing is found.

Examples:
  warpcall storage -- ./loader weights.bin
  warpcall storage --seeds 500 --errors -- sh -c './write out && ./check out'

The exit code is 0 if every seed passed, 1 for a finding, and 2 for bad usage or a program that
cannot run on the stand-in.";

const TIMEOUT_SECONDS: u32 = 60;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The first seed
    #[arg(long, value_name = "N", default_value_t = 0, allow_negative_numbers = true)]
    seed: u64,
    /// How many seeds to try
    #[arg(long, value_name = "N", default_value = "20", allow_negative_numbers = true)]
    seeds: NonZeroU64,
    /// Also makes some transfers fail, with EIO or ENOSPC
    #[arg(long)]
    errors: bool,
    /// Cuts no transfer short
    #[arg(long)]
    no_short: bool,
    /// How many devices the program finds
    #[arg(long, value_name = "N", default_value_t = 1, allow_negative_numbers = true,
          value_parser = clap::value_parser!(u8).range(1..=i64::from(DEVICES_MAX)))]
    devices: u8,
    /// How long one run may take before it is killed
    #[arg(long, value_name = "SECONDS", default_value_t = TIMEOUT_SECONDS,
          allow_negative_numbers = true, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// The program and its arguments
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Arguments {
    /// The command that runs `seed` alone.
    fn replay(&self, program: &str, seed: u64) -> String {
        let options = [
            self.errors.then(|| "--errors".to_owned()),
            self.no_short.then(|| "--no-short".to_owned()),
            (self.devices != 1).then(|| format!("--devices {}", self.devices)),
            (self.timeout != TIMEOUT_SECONDS).then(|| format!("--timeout {}", self.timeout)),
            Some("--".to_owned()),
        ];
        let command = self.command.iter().map(shell_word);
        let words: Vec<_> = options.into_iter().flatten().chain(command).collect();
        format!("{program} storage --seed {seed} --seeds 1 {}", words.join(" "))
    }
}

pub(crate) fn run(arguments: &Arguments, program: &str) -> anyhow::Result<Outcome> {
    let (first, count) = (arguments.seed, arguments.seeds.get());
    let Some(last) = first.checked_add(count - 1) else {
        bail!("{count} seeds from {first} go past the last, {}", u64::MAX);
    };
    let (stage, mut has_transferred) = (Stage::new()?, false);
    for seed in first..=last {
        let (command, plan) = stage.prepare(arguments, seed)?;
        let run = child::run(command, Duration::from_secs(arguments.timeout.into()))?;
        if interrupt::is_raised() {
            print(&format!(
                "{} passed, and then it was interrupted",
                counted(seed - first, "seed")
            ));
            return Ok(Outcome::Finding);
        }
        let records = plan.records().map_err(|error| anyhow!("the journal is lost: {error}"))?;
        let story = Story::new(run, records);
        if let Some(obstacle) = story.obstacle() {
            story.output().inspect(|output| print(output));
            bail!("{obstacle}");
        }
        if let Some(failure) = story.failure() {
            print(&format!(
                "seed {seed} failed: {failure}\nreplay: {}",
                arguments.replay(program, seed)
            ));
            return Ok(Outcome::Finding);
        }
        if count == 1 {
            [story.output(), story.deeds()].iter().flatten().for_each(|part| print(part));
        }
        has_transferred |= story.has_transferred();
    }
    let seeds = if count == 1 {
        format!("seed {first}")
    } else {
        format!("{count} seeds, {first} to {last},")
    };
    let caveat = if has_transferred {
        ""
    } else {
        ", but no file was read or written through cuFile or hipFile"
    };
    print(&format!("{seeds} passed{caveat}"));
    Ok(Outcome::Passed)
}
