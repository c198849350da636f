//! `warpcall explore`.

mod file;
mod report;

use std::ffi::OsString;
use std::num::{NonZeroU32, NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use anyhow::{anyhow, bail};
use warpcall_launch::{Discovery, Exploration, Explorer, Plan};
use warpcall_suite::{Runner, Waiver};

pub(crate) use self::file::replay;
use self::report::{Item, Report};
use crate::launch_options::{ARGUMENT_HELP, DeviceName, LaunchOptions};
use crate::reports::{Document, Reports};
use crate::sources::Sources;
use crate::terminal::{DOUBTFUL, Styled};
use crate::{Outcome, Shrinking, interrupt, terminal};

const EXAMPLES: &str = "\
Examples:
  warpcall explore lock.cu --grid 4 --block 32 --arg buf:64 --html lock.html
  warpcall explore mailbox.cu --host-kernel feed --arg pinned:256 --seeds 1000
  warpcall explore queue.cu --host-kernel drain --buffer head=pinned:4 --buffer slots=pinned:512 \\
           --arg struct:@head,@slots,u32:8 --keep-going --expect known.txt

The exit code is 0 if nothing was found but what --expect lists, 1 for a finding, and 2 for bad usage,
bad input or an unsupported instruction.";

const ONE_THREAD: &str =
    ": the launch has one thread, so nothing can race. Give its shape with --grid and --block.";

/// The options, each with a value, that a command for one finding has no use for.
const FOR_THE_SEARCH: [&str; 6] = ["--seed", "--seeds", "--jobs", "--json", "--junit", "--html"];

#[derive(clap::Args)]
#[command(allow_negative_numbers = true, after_help = [ARGUMENT_HELP, EXAMPLES].join("\n\n"))]
pub(crate) struct Arguments {
    #[command(flatten)]
    launch: LaunchOptions,
    #[arg(long, value_enum, ignore_case = true, default_value = "sim", hide = true)]
    device: DeviceName,
    #[command(flatten)]
    search: SearchOptions,
    #[command(flatten)]
    reports: Reports,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The search")]
struct SearchOptions {
    /// The first seed
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// How many seeds there are [default: 100]
    #[arg(long, value_name = "N")]
    seeds: Option<NonZeroU64>,
    /// How many run at once, up to 1024; with a server, one does [default: the number of cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=Runner::JOBS_MAX as i64))]
    jobs: Option<u16>,
    /// Goes on after a finding, and lists each distinct one
    #[arg(long)]
    keep_going: bool,
    /// Goes on after the findings that FILE lists: a name and a reason on each line
    #[arg(long, value_name = "FILE")]
    expect: Option<PathBuf>,
    /// How many blocks the GPU holds at once [default: as many as an H100 would]
    #[arg(long, value_name = "N")]
    resident_blocks: Option<NonZeroU32>,
    /// How many steps may pass with no thread ending, before that is a hang. A step is one
    /// synchronising operation or 16 other instructions [default: 20000000]
    #[arg(long, value_name = "N")]
    steps: Option<NonZeroU64>,
    /// Lets racing accesses take effect, and reports none
    #[arg(long)]
    ignore_races: bool,
    #[command(flatten)]
    shrinking: Shrinking,
}

impl SearchOptions {
    fn seeds(&self) -> u64 {
        self.seeds.map_or(Explorer::SEEDS, NonZeroU64::get)
    }

    fn explorer(&self) -> Explorer {
        let mut explorer = (Explorer::new().seed(self.seed).shrinking(self.shrinking.shrink))
            .seeds(self.seeds())
            .interrupted_by(interrupt::flag())
            .steps_max(self.steps.map_or(Explorer::STEPS_MAX, NonZeroU64::get));
        if let Some(jobs) = self.jobs.and_then(|jobs| NonZeroUsize::new(jobs.into())) {
            explorer = explorer.jobs(jobs);
        }
        if let Some(blocks) = self.resident_blocks {
            explorer = explorer.resident_blocks(blocks.get());
        }
        if self.keep_going {
            explorer = explorer.keep_going();
        }
        if self.ignore_races { explorer.ignoring_races() } else { explorer }
    }

    fn explore(&self, plan: &Plan, waivers: &[Waiver]) -> anyhow::Result<Exploration> {
        let (known, bar) = (waivers.to_vec(), terminal::progress_bar("schedules"));
        let reason =
            move |name: &str| Some(known.iter().find(|it| it.covers(name))?.reason.clone());
        terminal::show_progress(&bar, self.seeds());
        let counter = bar.clone();
        let exploration =
            self.explorer().waiving(reason).on_schedule(move || counter.inc(1)).explore(plan);
        bar.finish_and_clear();
        Ok(exploration?)
    }

    fn waivers(&self) -> anyhow::Result<Vec<Waiver>> {
        let Some(path) = &self.expect else { return Ok(Vec::new()) };
        Waiver::load_all(path)
            .map_err(|error| anyhow!("cannot use the expectations in {path:?}: {error}"))
    }
}

/// A command line that clap has accepted, without these `options` and their values.
fn without(words: &[OsString], options: &[&str]) -> Vec<OsString> {
    let (mut kept, mut words) = (Vec::new(), words.iter().cloned());
    while let Some(word) = words.next() {
        let text = word.to_string_lossy();
        let (option, value) =
            text.split_once('=').map_or((&*text, None), |(it, value)| (it, Some(value)));
        if options.contains(&option) {
            _ = value.is_none().then(|| words.next());
            continue;
        }
        let verbatim = match &*text {
            "--" => usize::MAX,
            "--compiler-flag" => 1,
            _ => 0,
        };
        kept.extend([word].into_iter().chain(words.by_ref().take(verbatim)));
    }
    kept
}

fn end_of_options(words: &[OsString]) -> usize {
    words.iter().position(|word| word == "--").unwrap_or(words.len())
}

/// The command that makes `discovery` again.
fn words_for(discovery: &Discovery, words: &[OsString]) -> Vec<OsString> {
    let mut words = without(words, &FOR_THE_SEARCH);
    let end = end_of_options(&words);
    words.splice(end..end, ["--seed", &discovery.seed.to_string(), "--seeds", "1"].map(Into::into));
    words
}

/// `words` is the whole command line after the program's name.
pub(crate) fn run(
    arguments: &Arguments,
    words: &[OsString],
    program: &str,
) -> anyhow::Result<Outcome> {
    let Arguments { launch, device, search, reports } = arguments;
    if *device != DeviceName::Sim {
        bail!("only the simulator can explore. Leave out --device, or use `run`.");
    }
    let waivers = search.waivers()?;
    reports.check(&Vec::from_iter([&*launch.image].into_iter().chain(search.expect.as_deref())))?;
    let (kernel, exploration, sources) = match launch.plan(words, None) {
        Ok((plan, sources)) => {
            reports.check(&Vec::from_iter(plan.inputs().iter().map(PathBuf::as_path)))?;
            if plan.is_solitary() && !launch.has_shape() {
                Styled::new(DOUBTFUL, "warning").then(ONE_THREAD).print_to_stderr();
            }
            (plan.kernel().to_owned(), search.explore(&plan, &waivers)?, sources)
        }
        // An earlier run's reports must not pass for this one's.
        Err(_) if interrupt::is_raised() => {
            let mut exploration = Exploration::default();
            exploration.interrupted = true;
            (launch.image.display().to_string(), exploration, Sources::none())
        }
        Err(error) => return Err(error),
    };

    let item = |discovery| Item {
        discovery,
        command: words_for(discovery, words),
        file: file::save(discovery, arguments, words),
    };
    let report = Report {
        kernel: &kernel,
        first_seed: search.seed,
        lists_all: search.keep_going,
        exploration: &exploration,
        items: exploration.findings.iter().map(item).collect(),
    };
    report.print(&waivers, program, &sources);
    reports.write(&[Document::of(&report.json(), &sources)?])?;
    Ok(if exploration.passed() { Outcome::Passed } else { Outcome::Finding })
}
