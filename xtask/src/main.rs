//! The workspace's chores: `cargo xtask --help` lists them.

#![forbid(unsafe_code)]

mod bench;
mod corpus;
mod dist;
mod fuzz;
mod gallery;
mod interop;
mod kernels;
mod litmus;
mod ptx_client;
mod tables;
mod tutorial;

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, anyhow, ensure};
use clap::Parser;

/// Chores for the warpcall workspace.
#[derive(Parser)]
#[command(name = "cargo xtask", bin_name = "cargo xtask")]
enum Task {
    /// Runs `warpcall conformance`, with all of its options.
    Conformance,
    /// Runs `warpcall serve`.
    Serve,
    /// Runs `warpcall run`, with all of its options.
    Run,
    /// Runs `warpcall explore`, with all of its options.
    Explore,
    /// Runs `warpcall replay`, with all of its options.
    Replay,
    /// Runs `warpcall storage`, with all of its options.
    Storage,
    /// Runs `warpcall libraries`, with all of its options.
    Libraries,
    /// Runs `warpcall merge`, with all of its options.
    Merge,
    /// Runs `warpcall doctor`.
    Doctor,
    /// Runs every test, then the conformance suite in the simulator, with each client, and on threads.
    Test,
    /// Rewrites the golden files from cases that pass all their other checks.
    Bless,
    /// Compiles the script kernel, the examples and the headers' mutants to their committed PTX, with $NVCC or the nvcc on the path.
    Kernels,
    /// Rebuilds the whole kernels that the PTX machine is tested on, or records them on a GPU.
    Corpus(corpus::Arguments),
    /// Rebuilds the kernels and broken twins that `explore` is tested on, or records them on a GPU.
    Gallery(gallery::Arguments),
    /// Follows the tutorial in a crate outside the workspace, and checks what each command prints.
    Tutorial,
    /// Rewrites the manual's tables of opcodes from their declarations.
    Tables,
    /// Makes an archive of the command, the C libraries, the headers and the manual.
    Dist(dist::Arguments),
    /// Explores every execution of small models of the ring and the ports, with loom.
    Loom,
    /// Runs the threaded server under shuttle's random and priority-based schedulers.
    Shuttle,
    /// Plants defects in a scratch copy, one at a time, and reports what catches each.
    Mutants,
    /// Runs a folder of PTX litmus tests through the simulator's memory model.
    Litmus(litmus::Arguments),
    /// Fuzzes with cargo-fuzz, on stable Rust. With `--opcodes FILE` it runs `warpcall fuzz` instead.
    Fuzz(fuzz::Arguments),
    /// Runs warpcall against LLVM's real clients and servers, and the lz4 and zstd programs.
    Interop(interop::Arguments),
    /// Measures warpcall beside its peers, and checks the data that both moved.
    Bench(bench::Arguments),
}

fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies inside the workspace")
}

fn target_folder() -> io::Result<PathBuf> {
    let chosen = env::var_os("CARGO_TARGET_DIR").filter(|folder| !folder.is_empty());
    std::path::absolute(chosen.map_or_else(|| workspace().join("target"), PathBuf::from))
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
fn warpcall(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> ExitCode {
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
    ptx_client::test()
}

/// Runs a package of the workspace in the caller's folder, and ends with its exit code.
fn run_package(package: &str, arguments: impl Iterator<Item = OsString>) -> ExitCode {
    let mut command = cargo(&["run", "--quiet", "--release", "--package", package]);
    command.arg("--manifest-path").arg(workspace().join("Cargo.toml")).arg("--").args(arguments);
    // It returns only if cargo did not start.
    let error = command.current_dir(".").exec();
    refuse(&anyhow::Error::new(error).context("cannot start cargo"))
}

/// The tasks that parse their own arguments, `--help` included.
fn hand_over(task: &str) -> Option<ExitCode> {
    let from_the_task = env::args_os().skip(1);
    Some(match task {
        "conformance" | "serve" | "run" | "explore" | "replay" | "storage" | "libraries"
        | "merge" | "doctor" => warpcall(from_the_task),
        // Coverage in another process cannot steer cargo-fuzz.
        "fuzz" if env::args_os().any(|it| it.as_encoded_bytes().starts_with(b"--opcodes")) => {
            warpcall(from_the_task)
        }
        "loom" | "shuttle" => run_package("warpcall-models", from_the_task),
        "mutants" => run_package("warpcall-mutants", from_the_task.skip(1)),
        _ => return None,
    })
}

/// For bad usage or a missing tool.
fn refuse(error: &anyhow::Error) -> ExitCode {
    _ = writeln!(io::stderr(), "error: {error:#}");
    ExitCode::from(2)
}

fn main() -> ExitCode {
    if let Some(code) = env::args_os().nth(1).and_then(|task| hand_over(task.to_str()?)) {
        return code;
    }
    let outcome = match Task::try_parse() {
        Err(error) => return warpcall::report_usage(&error),
        Ok(
            Task::Conformance
            | Task::Serve
            | Task::Run
            | Task::Explore
            | Task::Replay
            | Task::Storage
            | Task::Libraries
            | Task::Merge
            | Task::Doctor
            | Task::Loom
            | Task::Shuttle
            | Task::Mutants,
        ) => {
            return refuse(&anyhow!("the task's name must be the first argument"));
        }
        Ok(Task::Fuzz(arguments)) => {
            return fuzz::run(&arguments).unwrap_or_else(|error| refuse(&error));
        }
        Ok(Task::Litmus(arguments)) => {
            return litmus::run(&arguments).unwrap_or_else(|error| refuse(&error));
        }
        Ok(Task::Interop(arguments)) => {
            return interop::run(&arguments).unwrap_or_else(|error| refuse(&error));
        }
        Ok(Task::Bench(arguments)) => {
            return bench::run(&arguments).unwrap_or_else(|error| refuse(&error));
        }
        Ok(Task::Test) => test(),
        Ok(Task::Bless) => execute(
            cargo(&["test", "--package", "warpcall-suite", "--test", "golden", "transcripts"])
                .env("INSTA_UPDATE", "always"),
        ),
        Ok(Task::Kernels) => kernels::regenerate(),
        Ok(Task::Corpus(arguments)) => corpus::run(&arguments),
        Ok(Task::Gallery(arguments)) => gallery::run(&arguments),
        Ok(Task::Tutorial) => tutorial::follow(),
        Ok(Task::Tables) => tables::rewrite(),
        Ok(Task::Dist(arguments)) => dist::run(&arguments),
    };
    if let Err(error) = outcome {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
