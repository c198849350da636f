//! The `warpcall-models` command, which `cargo xtask loom` and `cargo xtask shuttle` run.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, bail};
use clap::{Args, Parser};

use crate::catalogue::{self, Scenario};
use crate::report::Row;

/// Model-checks warpcall's protocols and its server.
///
/// Exits with 0 if all passed, 1 after a failure, and 2 for bad usage.
#[derive(Parser)]
#[command(name = "warpcall-models", bin_name = "cargo xtask", version)]
enum Command {
    /// Explore small models of the ports and the ring exhaustively, with weak memory
    Loom(Selection),
    /// Run the threaded server under random and PCT schedules
    Shuttle {
        #[command(flatten)]
        selection: Selection,
        /// How many schedules each scenario gets
        #[arg(long, value_name = "N", default_value = "1000")]
        iterations: NonZeroUsize,
        /// Which schedules those are
        #[arg(long, value_name = "N", default_value_t = 0)]
        seed: u64,
    },
}

#[derive(Args)]
struct Selection {
    /// Run only the models whose names contain one of these
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// Write a row for each model to FILE
    #[arg(long, value_name = "FILE", conflicts_with = "list")]
    json: Option<PathBuf>,
    /// Leave out the broken twins, which show that each model can fail
    #[arg(long)]
    no_twins: bool,
    /// Print the names, and run nothing
    #[arg(long)]
    list: bool,
}

/// Runs a command line, of which the first word is the program's name.
pub fn run(arguments: impl IntoIterator<Item: Into<OsString> + Clone>) -> ExitCode {
    let (scenarios, selection) = match Command::try_parse_from(arguments) {
        Ok(Command::Loom(selection)) => (catalogue::loom(), selection),
        Ok(Command::Shuttle { selection, iterations, seed }) => {
            (catalogue::shuttle(seed, iterations.get()), selection)
        }
        Err(usage) => {
            _ = usage.print();
            return ExitCode::from(if usage.use_stderr() { 2 } else { 0 });
        }
    };
    match run_selected(scenarios, &selection) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(1),
        Err(error) => {
            _ = writeln!(io::stderr(), "error: {error:#}");
            ExitCode::from(2)
        }
    }
}

/// A reader that has gone, such as `head`, changes neither the verdict nor the JSON.
fn say(text: impl std::fmt::Display) {
    _ = writeln!(io::stdout(), "{text}");
}

/// Returns whether all passed.
fn run_selected(mut scenarios: Vec<Scenario>, selection: &Selection) -> anyhow::Result<bool> {
    if std::env::var_os("SHUTTLE_RANDOM_SEED").is_some() {
        bail!(
            "SHUTTLE_RANDOM_SEED would override the seeds that are printed; unset it, and use --seed"
        );
    }
    let matches =
        |scenario: &Scenario, filter: &str| scenario.name.contains(&filter.trim().to_lowercase());
    for filter in &selection.filters {
        if !scenarios.iter().any(|scenario| matches(scenario, filter)) {
            bail!("no model matches {filter:?}; --list prints their names");
        }
    }
    if !selection.filters.is_empty() {
        scenarios
            .retain(|scenario| selection.filters.iter().any(|filter| matches(scenario, filter)));
    }
    if selection.list {
        scenarios.iter().for_each(|scenario| say(&scenario.name));
        return Ok(true);
    }
    let cannot_write = |path: &PathBuf| format!("cannot write {}", path.display());
    let json = selection.json.as_ref().map(|path| {
        // An earlier report stays until this one is ready.
        File::options()
            .append(true)
            .create(true)
            .open(path)
            .map(|_| path)
            .with_context(|| cannot_write(path))
    });
    let json = json.transpose()?;

    let run = |scenario| Row::of(scenario, !selection.no_twins);
    let rows: Vec<_> = scenarios.iter().map(run).inspect(|row| say(row)).collect();
    let failed = rows.iter().filter(|row| !row.passed).count();
    let executions: u64 = rows.iter().map(|row| row.executions).sum();
    say(format_args!("\n{} passed, {failed} failed, {executions} executions", rows.len() - failed));
    if let Some(path) = json {
        fs::write(path, serde_json::to_string_pretty(&rows)? + "\n")
            .with_context(|| cannot_write(path))?;
    }
    Ok(failed == 0)
}
