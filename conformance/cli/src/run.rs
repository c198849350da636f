//! `warpcall run`.

use std::ffi::OsString;
use std::num::{NonZeroU32, NonZeroU64};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{anyhow, bail};
use warpcall_launch::{Ending, Hardware, Simulator};

use crate::diagnostic::Diagnostic;
use crate::interrupt;
use crate::launch_options::{ARGUMENT_HELP, DeviceName, LaunchOptions};
use crate::shell::shell_command;
use crate::sources::Sources;
use crate::terminal::{Styled, print_error};

const EXAMPLES: &str = "\
Examples:
  warpcall run scan.cu --block 256 --arg in:numbers.bin --arg out:sums.bin:1024
  warpcall run queue.ptx --kernel consume --grid 8 --block 64 --arg buf:4096 --seed 7
  warpcall run tool.cu --device cuda --allow sockets -- --port 7777

Standard output and the exit code are the program's. Otherwise the code is 1 for a race, a hang or a
fault, and 2 for bad usage, bad input, an unsupported instruction or a missing device.";

#[derive(clap::Args)]
#[command(allow_negative_numbers = true, after_help = [ARGUMENT_HELP, EXAMPLES].join("\n\n"))]
pub(crate) struct Arguments {
    #[command(flatten)]
    launch: LaunchOptions,
    /// Where the kernel runs
    #[arg(long, value_enum, ignore_case = true, default_value = "sim")]
    device: DeviceName,
    #[command(flatten)]
    simulator: SimulatorOptions,
    /// Ends a kernel that is still running after this long, as a hang
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "On a GPU")]
    timeout: Option<Duration>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "In the simulator")]
struct SimulatorOptions {
    /// Lets this seed decide each switch and stale load, instead of running as a GPU most likely would
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How many blocks the GPU holds at once [default: as many as an H100 would]
    #[arg(long, value_name = "N")]
    resident_blocks: Option<NonZeroU32>,
    /// How many steps may pass with no thread ending, before that is a hang. A step is one
    /// synchronising operation or 16 other instructions [default: 100000000]
    #[arg(long, value_name = "N")]
    steps: Option<NonZeroU64>,
    /// Lets racing accesses take effect, and goes on
    #[arg(long)]
    ignore_races: bool,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.trim().parse().ok().and_then(|it| Duration::try_from_secs_f64(it).ok());
    duration.filter(|it| !it.is_zero()).ok_or("it should be a number of seconds above 0")
}

impl SimulatorOptions {
    fn first_given(&self) -> Option<&'static str> {
        let flags = [
            ("--seed", self.seed.is_some()),
            ("--resident-blocks", self.resident_blocks.is_some()),
            ("--steps", self.steps.is_some()),
            ("--ignore-races", self.ignore_races),
        ];
        flags.into_iter().find_map(|(flag, is_given)| is_given.then_some(flag))
    }

    fn simulator(&self) -> Simulator {
        let mut simulator = Simulator::default();
        simulator.seed = self.seed;
        simulator.resident_blocks = self.resident_blocks.map(NonZeroU32::get);
        simulator.steps_max = self.steps.map_or(Simulator::STEPS_MAX, NonZeroU64::get);
        simulator.tolerates_races = self.ignore_races;
        simulator
    }
}

fn launch(arguments: &Arguments, words: &[OsString]) -> anyhow::Result<(Ending, Sources)> {
    // The compiler has a temporary folder.
    let plan = |capability| interrupt::catching(|| arguments.launch.plan(words, capability));
    if arguments.device == DeviceName::Sim {
        if arguments.timeout.is_some() {
            bail!("--timeout is for --device cuda. The simulator's limit is --steps.");
        }
        let (plan, sources) = plan(None)?;
        return Ok((arguments.simulator.simulator().run(&plan)?, sources));
    }
    if !arguments.launch.host_kernel.is_empty() {
        bail!(
            "only the simulator can run a kernel as a CPU thread. Leave out --host-kernel or --device."
        );
    }
    if let Some(flag) =
        arguments.simulator.first_given().or(arguments.launch.strict.then_some("--strict"))
    {
        bail!("{flag} means nothing on a GPU. Leave out {flag} or --device.");
    }
    let mut hardware = Hardware::open()
        .map_err(|error| anyhow!("{error}. Leave out --device to run in the simulator."))?;
    hardware.timeout = arguments.timeout;
    let (plan, sources) = plan(Some(hardware.capability()?))?;
    Ok((hardware.run(&plan)?, sources))
}

/// `words` is the whole command line after the program's name.
pub(crate) fn run(arguments: &Arguments, words: &[OsString], program: &str) -> ExitCode {
    let code = launch(arguments, words).and_then(|(ending, sources)| match ending {
        Ending::Ended { exit_code, outputs } => Ok(outputs.save().map(|()| exit_code)?),
        Ending::Abandoned { exit_code } => {
            let text =
                "warpcall: some threads ran on after the program's exit, so no out: file is saved";
            Styled::default().then(text).print_to_stderr();
            Ok(exit_code)
        }
        Ending::Finding { kind, message } => {
            let excerpts = sources.excerpts(&message);
            let diagnostic = Diagnostic::new(kind, &message, &excerpts);
            diagnostic.note("replay", shell_command(program, words)).styled().print_to_stderr();
            Ok(1)
        }
        other => bail!("the run ended in an unknown way: {other:?}"),
    });
    let code = code.unwrap_or_else(|error| {
        print_error(&error.to_string());
        2
    });
    // As from C's `exit`, a process keeps the low byte.
    ExitCode::from(code as u8)
}
