//! The `warpcall` command line, as a library. [`main`] gives your own opcodes the same one:
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     warpcall::main(warpcall::suite::Suite::new().golden_folder("golden"))
//! }
//! ```

#![forbid(unsafe_code)]

mod bless;
mod carried;
mod completions;
mod conformance;
mod console;
mod diagnostic;
mod doctor;
mod explore;
mod fuzz;
mod interrupt;
mod launch_options;
mod libraries;
mod merge;
mod opcodes;
mod replay;
mod reports;
mod run;
mod shell;
mod sources;
mod storage;
mod terminal;

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use clap::error::ErrorKind;
use warpcall_suite::{Replay, Suite};

use crate::interrupt::SHORT_GRACE;
#[doc(hidden)]
pub use crate::reports::file::{check as check_report, write as write_report};
/// So that one dependency is enough.
pub use {
    warpcall_launch as launch, warpcall_server as server, warpcall_suite as suite,
    warpcall_wire as wire, warpcall_world as world,
};

const AFTER_HELP: &str = "\
Examples:
  warpcall conformance                       every case, with no GPU
  warpcall explore lock.cu --grid 4 --arg buf:64 --html lock.html
                                             races and hangs in your kernel
  warpcall conformance --server-cmd ./mine   the cases, on your server
  warpcall storage -- ./loader weights.bin   your cuFile program, with no GPU
  warpcall doctor                            what this machine can run";

const SERVE_HELP: &str = "\
Examples:
  warpcall conformance --server-cmd 'warpcall serve'";

/// A deterministic simulator and conformance suite for GPU-to-host I/O.
#[derive(Parser)]
#[command(name = "warpcall", version, after_help = AFTER_HELP)]
enum Command {
    /// Runs the conformance cases against the real server.
    #[command(after_help = conformance::AFTER_HELP)]
    Conformance(conformance::Arguments),
    /// Is warpcall's own server, for `conformance --server-cmd` to start.
    #[command(after_help = SERVE_HELP)]
    Serve,
    /// Launches a kernel from a .ptx or .cu file, in the simulator or on a GPU.
    Run(run::Arguments),
    /// Looks for races, hangs and faults in a kernel and its host thread, under many seeds.
    Explore(explore::Arguments),
    /// Sends the server requests that are generated from its opcodes' declarations.
    #[command(after_help = fuzz::AFTER_HELP)]
    Fuzz(fuzz::Arguments),
    /// Runs a saved failure again, and tells its story.
    #[command(after_help = replay::AFTER_HELP)]
    Replay(replay::Arguments),
    /// Writes the golden files of a program's own cases, if they pass every other check.
    #[command(after_help = bless::AFTER_HELP)]
    Bless(bless::Arguments),
    /// Tests a cuFile or hipFile program with no GPU, once for each seed.
    #[command(after_help = storage::AFTER_HELP)]
    Storage(storage::Arguments),
    /// Writes the headers and C libraries that kernels and programs are built with.
    #[command(after_help = libraries::AFTER_HELP)]
    Libraries(libraries::Arguments),
    /// Joins the reports of a run's shards, or puts several devices' on one page.
    #[command(after_help = merge::AFTER_HELP)]
    Merge(merge::Arguments),
    /// Says what is installed, what the GPU supports, and what each missing piece would allow.
    #[command(after_help = doctor::AFTER_HELP)]
    Doctor,
    /// Prints a script that completes warpcall's commands and options in a shell.
    #[command(after_help = completions::AFTER_HELP)]
    Completions(completions::Arguments),
}

#[derive(clap::Args)]
struct Shrinking {
    /// How many failures in the simulator are shrunk, at most
    #[arg(long, value_name = "N", default_value_t = 3, allow_negative_numbers = true)]
    shrink: usize,
    /// Where their replay files go
    #[arg(long, value_name = "DIR", default_value = Replay::FOLDER)]
    replays: PathBuf,
}

enum Outcome {
    Passed,
    Finding,
}

/// The whole command line, for a program that has a suite of its own.
pub fn main(suite: Suite) -> ExitCode {
    let mut arguments = env::args_os();
    let path = arguments.next().unwrap_or_default();
    let program = if env::var_os("CARGO").is_some() {
        "cargo run --".to_owned()
    } else {
        shell::shell_word(path)
    };
    run_suite(&suite, arguments, &program)
}

/// Runs the command in `arguments`, which do not include the program's name, on the built-in suite.
/// `program` is how the user started it, for the commands that it prints.
///
/// The code is 0 if all passed, 1 for a finding, and 2 for bad usage or a missing device. After
/// SIGINT, SIGTERM or SIGHUP it reports what has run, cleans up, and ends the process with that signal.
pub fn run(arguments: impl IntoIterator<Item = OsString>, program: &str) -> ExitCode {
    run_suite(&Suite::builtin(), arguments, program)
}

/// The same on any suite.
pub fn run_suite(
    suite: &Suite,
    arguments: impl IntoIterator<Item = OsString>,
    program: &str,
) -> ExitCode {
    let words: Vec<_> = arguments.into_iter().collect();
    let command = match Command::try_parse_from([&program.into()].into_iter().chain(&words)) {
        Ok(command) => command,
        Err(error) => return report_usage(&error),
    };
    let interruptible = |work: &dyn Fn() -> _| interrupt::catching(|| exit_code(work()));
    match command {
        // These two leave nothing behind, so a signal may end them at once.
        Command::Run(arguments) => run::run(&arguments, &words, program),
        Command::Serve => {
            exit_code(warpcall_suite::serve(suite).map(|()| Outcome::Passed).map_err(Into::into))
        }
        Command::Explore(arguments) => interruptible(&|| explore::run(&arguments, &words, program)),
        Command::Conformance(arguments) => {
            interruptible(&|| conformance::run(&arguments, suite, program))
        }
        Command::Fuzz(arguments) => interruptible(&|| fuzz::run(&arguments, suite, program)),
        Command::Replay(arguments) => interrupt::catching_with_grace(SHORT_GRACE, || {
            exit_code(replay::run(&arguments, suite, program))
        }),
        Command::Bless(arguments) => interruptible(&|| bless::run(&arguments, suite)),
        Command::Storage(arguments) => interruptible(&|| storage::run(&arguments, program)),
        Command::Libraries(arguments) => interruptible(&|| libraries::run(&arguments)),
        Command::Merge(arguments) => interruptible(&|| merge::run(&arguments, program)),
        Command::Doctor => interruptible(&|| Ok(doctor::run())),
        Command::Completions(arguments) => exit_code(Ok(completions::run(&arguments))),
    }
}

fn exit_code(outcome: anyhow::Result<Outcome>) -> ExitCode {
    match outcome {
        Ok(Outcome::Passed) => ExitCode::SUCCESS,
        Ok(Outcome::Finding) => ExitCode::FAILURE,
        // Whatever went wrong then is not the user's to mend.
        Err(_) if interrupt::is_raised() => report_error("it was interrupted."),
        // These have lists of kernels and parameters, and a compiler's output.
        Err(error) if error.is::<warpcall_launch::Error>() => {
            terminal::print_error(&error.to_string());
            ExitCode::from(2)
        }
        Err(error) => report_error(&error.to_string()),
    }
}

/// Prints an error that ends the program, and returns the code for it.
fn report_error(message: &str) -> ExitCode {
    terminal::print_error(&message.replace(char::is_control, " "));
    ExitCode::from(2)
}

/// Prints help if that is what clap's `error` is, or else the mistake and any tip on one line.
pub fn report_usage(error: &clap::Error) -> ExitCode {
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        _ = error.print();
        return ExitCode::from(if error.use_stderr() { 2 } else { 0 });
    }
    let text = error.render().to_string();
    let mut paragraphs =
        text.split("\n\n").map(|part| part.split_whitespace().collect::<Vec<_>>().join(" "));
    let mistake = paragraphs.next().unwrap_or_default();
    let advice = paragraphs.find_map(|part| {
        Some(part.strip_prefix("tip: a similar")?.split(" tip:").next()?.to_owned())
    });
    let advice = advice.map_or("Try --help".to_owned(), |rest| format!("A similar{rest}"));
    report_error(&format!("{}. {advice}.", mistake.trim_start_matches("error: ")))
}
