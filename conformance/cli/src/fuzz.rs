//! `warpcall fuzz`.

use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use warpcall_suite::{Device, Effort, Fuzzer, Runner, Status, Suite, Target, select};

use crate::console::{Console, tell};
use crate::reports::Document;
use crate::sources::Sources;
use crate::terminal::{BAD, DOUBTFUL, GOOD, Styled, print};
use crate::{Outcome, Shrinking, interrupt, opcodes};

pub(crate) const AFTER_HELP: &str = "\
Examples:
  warpcall fuzz                            both targets, for 10 seconds each
  warpcall fuzz requests --opcode fseek    calls of one opcode, among others
  warpcall fuzz --runs 5000 --seed 7       other inputs than the default seed's
  warpcall fuzz --opcodes mine.txt --server-cmd ./server
                                           a file's opcodes, on another server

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
    /// Fuzzes the opcodes that FILE declares, on threads, against the server of --server-cmd
    #[arg(long = "opcodes", value_name = "FILE")]
    opcode_file: Option<PathBuf>,
    /// Starts the server that has their handlers
    #[arg(long, value_name = "CMD", requires = "opcode_file")]
    server_cmd: Option<String>,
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

fn print_pass(name: &str, inputs: u64) {
    let (style, verdict) =
        if interrupt::is_raised() { (DOUBTFUL, "interrupted") } else { (GOOD, "pass") };
    Styled::new(style, verdict).then(&format!("  {name}  {inputs} inputs")).print();
}

/// Runs the file's generated cases at ever more seeds.
fn run_declared(
    arguments: &Arguments,
    (file, program): (&Path, &str),
    (target, name): (Target, &str),
) -> anyhow::Result<Outcome> {
    const SEEDS_AT_ONCE: u64 = 2;
    let topics = arguments.opcodes.iter().map(|opcode| match opcode.contains('/') {
        true => format!("{}/*", opcode.trim()),
        false => format!("*/{}/*", opcode.trim()),
    });
    let mut cases = select(opcodes::cases(file)?, &topics.collect::<Vec<_>>())?;
    cases.retain(|case| match case.name().rsplit_once("/generated") {
        Some((_, kind)) if !kind.contains('/') => {
            (kind == "_hostile") == (target == Target::Hostile)
        }
        _ => false,
    });
    let runner = Runner::new()
        .device(Device::Host)
        .interrupted_by(interrupt::flag())
        .server_command(arguments.server_cmd.as_deref().context(opcodes::NO_HANDLER)?)
        .command(opcodes::conformance_command(program, Some(file)))
        .shrinking(arguments.shrinking.shrink, &arguments.shrinking.replays);
    let (started, mut seeds, mut inputs) = (Instant::now(), 0, 0);
    let seeds_left = |seeds: u64| match arguments.runs {
        Some(runs) => runs.get() - seeds,
        None => u64::from(started.elapsed().as_secs() < arguments.time) * SEEDS_AT_ONCE,
    };
    while let Some(count) = NonZeroU64::new(seeds_left(seeds).min(SEEDS_AT_ONCE)) {
        let runner = runner.clone().seed(arguments.seed.wrapping_add(seeds)).seeds(count);
        let report = runner.run(&cases).map_err(|error| anyhow!("{error}."))?;
        if report.interrupted && report.count(Status::Fail) == 0 {
            break;
        }
        if report.count(Status::Fail) > 0 {
            Styled::new(BAD, "FAIL").then(&format!("  {name}")).print();
            Console::new(&cases, program, Sources::none()).finish(&report)?;
            return Ok(Outcome::Finding);
        }
        let mut document = Document::of(&report, &Sources::none())?;
        document.declared = cases.iter().map(|case| case.name().to_owned()).collect();
        document.require_judged()?;
        for case in report.cases.iter().filter(|_| seeds == 0) {
            case.skip_reason.iter().for_each(|why| print(&format!("skip  {}  {why}", case.name)));
        }
        seeds += count.get();
        inputs += report.cases.iter().map(|case| case.schedules).sum::<u64>();
    }
    print_pass(name, inputs);
    Ok(Outcome::Passed)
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
        if interrupt::is_raised() {
            break;
        }
        if let Some(file) = &arguments.opcode_file {
            match run_declared(arguments, (file, program), (target, name))? {
                Outcome::Passed => continue,
                finding => return Ok(finding),
            }
        }
        let fuzzer = Fuzzer::new(suite.clone(), target)
            .replay_folder(&arguments.shrinking.replays)
            .interrupted_by(interrupt::flag());
        let fuzzer =
            if arguments.shrinking.shrink == 0 { fuzzer.without_shrinking() } else { fuzzer };
        let searched = fuzzer.only_opcodes(&arguments.opcodes)?.search(arguments.seed, effort)?;
        if let Some(failure) = searched.failure {
            Styled::new(BAD, "FAIL")
                .then(&format!("  {name}  at input {}\n", searched.runs))
                .print();
            tell(&failure, program);
            return Ok(Outcome::Finding);
        }
        print_pass(name, searched.runs);
    }
    Ok(Outcome::Passed)
}
