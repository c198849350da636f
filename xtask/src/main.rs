//! The workspace's chores: `cargo xtask --help` lists them.

#![forbid(unsafe_code)]

mod kernels;

use std::env;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, ensure};
use clap::Parser;

/// Chores for the warpcall workspace.
#[derive(Parser)]
#[command(name = "cargo xtask", bin_name = "cargo xtask")]
enum Task {
    /// Runs `warpcall conformance`, with all of its options.
    Conformance,
    /// Runs every test, then the conformance suite in the simulator and on threads.
    Test,
    /// Rewrites the golden files from cases that pass all their other checks.
    Bless,
    /// Compiles the script kernel to its committed PTX, with $NVCC or the nvcc on the path.
    Kernels,
}

fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies inside the workspace")
}

fn cargo(arguments: &[&str]) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.args(arguments).current_dir(workspace());
    command
}

fn execute(command: &mut Command) -> anyhow::Result<()> {
    let program = command.get_program().to_owned();
    let status = command.status().with_context(|| format!("cannot start {program:?}"))?;
    ensure!(status.success(), "{program:?} failed ({status})");
    Ok(())
}

/// In process, so that a built `xtask` works on a GPU machine that has no Rust.
fn warpcall(arguments: impl IntoIterator<Item = impl Into<std::ffi::OsString>>) -> ExitCode {
    let program = match env::var_os("CARGO") {
        Some(_) => "cargo xtask".to_owned(),
        None => env::args_os().next().unwrap_or_default().display().to_string(),
    };
    warpcall::run(arguments.into_iter().map(Into::into), &program)
}

fn test() -> anyhow::Result<()> {
    execute(cargo(&["test", "--workspace", "--locked"]).env("INSTA_UPDATE", "no"))?;
    for device in ["sim", "host"] {
        ensure!(
            warpcall(["conformance", "--device", device]) == ExitCode::SUCCESS,
            "the suite failed on {device}"
        );
    }
    Ok(())
}

fn main() -> ExitCode {
    if env::args_os().nth(1).is_some_and(|task| task == "conformance") {
        return warpcall(env::args_os().skip(1));
    }
    let outcome = match Task::try_parse() {
        Err(error) => return warpcall::report_usage(&error),
        Ok(Task::Conformance) => return warpcall(["conformance"]),
        Ok(Task::Test) => test(),
        Ok(Task::Bless) => execute(
            cargo(&["test", "--package", "warpcall-suite", "--test", "golden", "transcripts"])
                .env("INSTA_UPDATE", "always"),
        ),
        Ok(Task::Kernels) => kernels::regenerate(),
    };
    if let Err(error) = outcome {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
