//! `warpcall run`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::num::{NonZeroU32, NonZeroU64};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{anyhow, bail};
use warpcall_launch::{Compiler, Ending, Hardware, Image, Plan, Request, Simulator};
use warpcall_wire::Permission;

use crate::console::{inert, shell_word};

pub(crate) const AFTER_HELP: &str = "\
Each --arg is for the next parameter:
  u32:7  i64:-1  u8:0xff  an integer, from u8 and i8 to u64 and i64
  f32:0.5  f64:1e-9       a float
  bytes:HEX               the bytes of a struct
  buf:BYTES               zeroed device memory, at most 1 GiB
  pinned:BYTES            zeroed host memory that the device can reach
  in:FILE                 device memory that holds the file
  out:FILE:BYTES          zeroed device memory, saved to the file once the kernel has ended
  str:TEXT                device memory that holds the text and a NUL
  ring  ports             a client of the server. These are filled in if they are left out

Examples:
  warpcall run scan.cu --block 256 --arg in:numbers.bin --arg out:sums.bin:1024
  warpcall run queue.ptx --kernel consume --grid 8 --block 64 --arg buf:4096 --seed 7
  warpcall run tool.cu --device cuda --allow sockets -- --port 7777

Standard output and the exit code are the program's. Otherwise the code is 1 for a race, a hang or a
fault, and 2 for bad usage, bad input, an unsupported instruction or a missing device.";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum DeviceName {
    /// The simulator, which looks for races, hangs and faults
    Sim,
    /// The first NVIDIA GPU
    Cuda,
}

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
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

/// What is launched, on any device.
#[derive(clap::Args)]
struct LaunchOptions {
    /// A .ptx file, or a .cu file if nvcc or NVRTC is installed
    image: PathBuf,
    /// The kernel's name, mangled or not, if the image has several
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// How many blocks there are [default: 1]
    #[arg(long, value_name = "X[,Y,Z]", value_parser = dimensions)]
    grid: Option<[u32; 3]>,
    /// How many threads a block has [default: 1, or what the kernel demands]
    #[arg(long, value_name = "X[,Y,Z]", value_parser = dimensions)]
    block: Option<[u32; 3]>,
    /// A block's dynamic shared memory [default: 49152 if the kernel has any]
    #[arg(long, value_name = "BYTES")]
    shared: Option<u32>,
    /// The next parameter's value, as below
    #[arg(long, value_name = "SPEC")]
    arg: Vec<OsString>,
    /// Lets the server use another folder, whose files are then named by their absolute paths
    #[arg(long, value_name = "PATH")]
    dir: Vec<PathBuf>,
    /// Lets the server use sockets, commands, libraries, host-calls or host-memory
    #[arg(long, value_name = "WHAT", value_delimiter = ',')]
    allow: Vec<Permission>,
    /// Defines a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]", help_heading = "For a .cu file")]
    define: Vec<OsString>,
    /// Looks for headers in a folder
    #[arg(short = 'I', value_name = "DIR", help_heading = "For a .cu file")]
    include: Vec<OsString>,
    /// Gives the compiler any other flag, such as -arch=compute_90
    #[arg(long, value_name = "FLAG", allow_hyphen_values = true, help_heading = "For a .cu file")]
    compiler_flag: Vec<OsString>,
    /// Given to the parameters that are left, as (int argc, char** argv)
    #[arg(last = true)]
    args: Vec<OsString>,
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

fn dimensions(text: &str) -> Result<[u32; 3], &'static str> {
    const FORM: &str =
        "it should be one to three numbers from 1 to 4294967295, with commas between";
    let mut dimensions = [1; 3];
    for (index, part) in text.split(',').enumerate() {
        let number: NonZeroU32 = part.trim().parse().map_err(|_| FORM)?;
        *dimensions.get_mut(index).ok_or(FORM)? = number.get();
    }
    Ok(dimensions)
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.trim().parse().ok().and_then(|it| Duration::try_from_secs_f64(it).ok());
    duration.filter(|it| !it.is_zero()).ok_or("it should be a number of seconds above 0")
}

impl LaunchOptions {
    fn plan(&self, words: &[OsString], capability: Option<(i32, i32)>) -> anyhow::Result<Plan> {
        let mut compiler = Compiler::default();
        compiler.capability = capability;
        for (flag, values) in
            [("-D", &self.define), ("-I", &self.include), ("", &self.compiler_flag)]
        {
            let joined = |value: &OsString| OsString::from_iter([flag.as_ref(), value.as_os_str()]);
            compiler.flags.extend(values.iter().map(joined));
        }
        let mut request = Request::default();
        request.kernel.clone_from(&self.kernel);
        (request.grid, request.block) = (self.grid, self.block);
        request.dynamic_shared_bytes = self.shared;
        request.arguments.clone_from(&self.arg);
        // clap does not tell a bare `--`, which asks for an argv too, from none.
        request.command_line = words.iter().any(|word| word == "--").then(|| self.args.clone());
        request.folders.clone_from(&self.dir);
        request.permissions.clone_from(&self.allow);
        Ok(Plan::new(Image::load(&self.image, &compiler)?, &request)?)
    }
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

fn launch(arguments: &Arguments, words: &[OsString]) -> anyhow::Result<Ending> {
    if arguments.device == DeviceName::Sim {
        if arguments.timeout.is_some() {
            bail!("--timeout is for --device cuda. The simulator's limit is --steps.");
        }
        return Ok(arguments.simulator.simulator().run(&arguments.launch.plan(words, None)?)?);
    }
    if let Some(flag) = arguments.simulator.first_given() {
        bail!("{flag} means nothing on a GPU. Leave out {flag} or --device.");
    }
    let mut hardware = Hardware::open()
        .map_err(|error| anyhow!("{error}. Leave out --device to run in the simulator."))?;
    hardware.timeout = arguments.timeout;
    let plan = arguments.launch.plan(words, Some(hardware.capability()?))?;
    Ok(hardware.run(&plan)?)
}

fn tell(text: &str) {
    _ = writeln!(io::stderr(), "{}", inert(text.trim_end()));
}

/// `words` is the whole command line after the program's name.
pub(crate) fn run(arguments: &Arguments, words: &[OsString], program: &str) -> ExitCode {
    let code = launch(arguments, words).and_then(|ending| match ending {
        Ending::Ended { exit_code, outputs } => Ok(outputs.save().map(|()| exit_code)?),
        Ending::Abandoned { exit_code } => {
            tell(
                "warpcall: some threads ran on after the program's exit, so no out: file is saved",
            );
            Ok(exit_code)
        }
        Ending::Finding { kind, message } => {
            let command: Vec<_> = words.iter().map(|word| shell_word(word)).collect();
            let message = message.strip_prefix(&format!("{kind} ")).unwrap_or(&message);
            let message = message.trim_end().replace('\n', "\n  ");
            tell(&format!("{kind}: {message}\nreplay: {program} {}", command.join(" ")));
            Ok(1)
        }
    });
    let code = code.unwrap_or_else(|error| {
        tell(&format!("error: {error}"));
        2
    });
    // As from C's `exit`, a process keeps the low byte.
    ExitCode::from(code as u8)
}
