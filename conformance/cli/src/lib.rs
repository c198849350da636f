//! The `warpcall` command line, as a library so that `cargo xtask` can call it in process.

#![forbid(unsafe_code)]

mod conformance;
mod console;

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;
use clap::error::ErrorKind;

/// A deterministic simulator and conformance suite for GPU-to-host I/O.
#[derive(Parser)]
#[command(name = "warpcall", version)]
enum Command {
    /// Runs the conformance cases against the real server.
    #[command(after_help = conformance::AFTER_HELP)]
    Conformance(conformance::Arguments),
}

/// Runs the command in `arguments`, which do not include the program's name. `program` is how the
/// user started it, for the commands that it prints.
///
/// The code is 0 if all passed, 1 for a finding, and 2 for bad usage or a missing device.
pub fn run(arguments: impl IntoIterator<Item = OsString>, program: &str) -> ExitCode {
    let outcome = match Command::try_parse_from([program.into()].into_iter().chain(arguments)) {
        Ok(Command::Conformance(arguments)) => conformance::run(&arguments, program),
        Err(error) => return report_usage(&error),
    };
    match outcome {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => report_error(&error.to_string()),
    }
}

/// Prints an error that ends the program, and returns the code for it.
fn report_error(message: &str) -> ExitCode {
    _ = writeln!(io::stderr(), "error: {}", message.replace(char::is_control, " "));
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
