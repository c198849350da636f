//! `cargo xtask mutants`: plants defects in a scratch copy of the workspace, and measures what
//! catches them. `docs/mutants.md` is the manual.

#![forbid(unsafe_code)]

mod cases;
mod catalogue;
mod device;
mod methods;
mod mutant;
mod orderings;
mod program;
mod report;
mod schemata;
mod scratch;
mod selector;
mod shrinking;
mod source;
mod table;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::Parser;
use rayon::prelude::*;

use crate::cases::Suite;
use crate::device::Hunter;
use crate::methods::Methods;
use crate::mutant::Mutant;
use crate::report::{Row, say};
use crate::scratch::Scratch;

const AFTER_HELP: &str = "\
Examples:
  cargo xtask mutants                 every mutant, against the conformance cases
  cargo xtask mutants ordering/ring   those with this in their names
  cargo xtask mutants device/         those of the CUDA headers, which need no build

The exit code is 0 if every mutant was caught, 1 if one survived, and 2 for bad usage or a run
that could not be made.";

/// Plants defects in a scratch copy of the workspace, and measures what catches them.
#[derive(Parser)]
#[command(name = "cargo xtask mutants", bin_name = "cargo xtask mutants", after_help = AFTER_HELP)]
struct Arguments {
    /// Parts of mutants' names [default: every mutant]
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// Also writes a row for each mutant to FILE, as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Prints the selected mutants and their defects, and builds nothing
    #[arg(long, conflicts_with = "json")]
    list: bool,
    /// How many mutants are tried at once, up to 1024 [default: the number of cores]
    #[arg(long, value_name = "N", allow_negative_numbers = true,
          value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// Also tries loom, shuttle and the fuzzer, and prints a table of what each catches
    #[arg(long, conflicts_with = "list")]
    methods: bool,
    /// Also shrinks each catch, and replays the file that this saves
    #[arg(long, conflicts_with = "list")]
    shrink: bool,
    /// For `cargo xtask kernels`: compiles the mutants of the headers, and runs nothing
    #[arg(long, num_args = 2, value_names = ["NVCC", "VERSION"], hide = true, exclusive = true)]
    compile_with: Vec<OsString>,
}

fn workspace() -> &'static Path {
    let manifest = Path::new(env!("CARGO_MANIFEST_DIR"));
    manifest.ancestors().nth(2).expect("the crate lies two folders below the workspace")
}

fn select<'a>(mutants: &'a [Mutant], filters: &[String]) -> anyhow::Result<Vec<&'a Mutant>> {
    let matches = |mutant: &Mutant, filter: &String| mutant.name.contains(&filter.to_lowercase());
    for filter in filters {
        let is_known = mutants.iter().any(|mutant| matches(mutant, filter));
        ensure!(is_known, "no mutant has {filter:?} in its name. --list shows them all");
    }
    let is_selected =
        |mutant: &&Mutant| filters.is_empty() || filters.iter().any(|it| matches(mutant, it));
    Ok(mutants.iter().filter(is_selected).collect())
}

/// Fails before a long run instead of after it, and leaves an earlier report as it is.
fn check_writable(path: &Path) -> std::io::Result<()> {
    match fs::metadata(path) {
        // Opening and closing a pipe would end its reader's input.
        Ok(found) if !found.is_file() && !found.is_dir() => Ok(()),
        Ok(_) => fs::OpenOptions::new().append(true).open(path).map(drop),
        Err(_) => fs::File::create_new(path).and_then(|_| fs::remove_file(path)),
    }
}

/// Tells each row as it comes.
fn rows(
    selected: &[&Mutant],
    row: impl Fn(&Mutant) -> anyhow::Result<Row> + Sync,
) -> anyhow::Result<Vec<Row>> {
    let numbered =
        |(index, mutant): (usize, &&Mutant)| Ok((index, row(mutant).inspect(|it| say(it))?));
    // The bridge hands them out one by one, so their lines come nearly in order.
    let rows: BTreeMap<_, _> =
        selected.iter().enumerate().par_bridge().map(numbered).collect::<anyhow::Result<_>>()?;
    Ok(rows.into_values().collect())
}

fn measure_headers(
    arguments: &Arguments,
    all: &[Mutant],
    selected: &[&Mutant],
) -> anyhow::Result<Vec<Row>> {
    let hunter = Hunter::new(all)?;
    rows(selected, |mutant| {
        let hunt = hunter.hunt(&mutant.name, mutant.patch().context("it is not in a header")?)?;
        let catch = hunt.catch.as_ref().filter(|_| arguments.shrink);
        let shrunk = catch.map(|catch| hunter.shrink(&mutant.name, catch)).transpose()?;
        Ok(Row::new(mutant, hunt, None, shrunk.flatten()))
    })
}

fn measure_rust(
    arguments: &Arguments,
    all: &[Mutant],
    selected: &[&Mutant],
) -> anyhow::Result<Vec<Row>> {
    // All are built in whatever is selected, so that another filter needs no new build.
    let scratch = Scratch::prepare(workspace(), &schemata::edited_files(workspace(), all)?)?;
    let warpcall = scratch.build("warpcall")?;
    let models = arguments.methods.then(|| scratch.build("warpcall-models")).transpose()?;
    let suite = Suite::survey(&warpcall)?;
    let methods = models.as_ref().map(|models| Methods::survey(&warpcall, models)).transpose()?;
    rows(selected, |mutant| {
        let mut hunt = suite.hunt(&mutant.name)?;
        let verdicts = methods.as_ref().map(|methods| methods.hunt(mutant, &mut hunt.mishaps));
        let shrunk = hunt.catch.as_ref().filter(|_| arguments.shrink).and_then(|catch| {
            let shrunk = shrinking::shrink(&warpcall, &mutant.name, catch);
            shrunk.map_err(|mishap| hunt.mishaps.push(format!("{mishap:#}"))).ok()
        });
        Ok(Row::new(mutant, hunt, verdicts, shrunk))
    })
}

fn measure(
    arguments: &Arguments,
    all: &[Mutant],
    selected: &[&Mutant],
) -> anyhow::Result<Vec<Row>> {
    let (headers, rust): (Vec<_>, Vec<_>) = selected.iter().partition(|it| it.patch().is_some());
    let mut rows = Vec::new();
    if !rust.is_empty() {
        rows.extend(measure_rust(arguments, all, &rust)?);
    }
    if !headers.is_empty() {
        rows.extend(measure_headers(arguments, all, &headers)?);
    }
    Ok(rows)
}

/// Returns whether every mutant was caught.
fn run(arguments: &Arguments) -> anyhow::Result<bool> {
    if let [nvcc, version] = &arguments.compile_with[..] {
        return device::compile(nvcc, &version.to_string_lossy()).map(|()| true);
    }
    let all = mutant::all(workspace())?;
    let selected = select(&all, &arguments.filters)?;
    if arguments.list {
        selected.iter().for_each(|mutant| say(format_args!("{}  {}", mutant.name, mutant.defect)));
        return Ok(true);
    }
    let cannot_write = |path| format!("cannot write the report to {path:?}");
    if let Some(path) = &arguments.json {
        check_writable(path).with_context(|| cannot_write(path))?;
    }
    let (unchanged, selected): (Vec<_>, Vec<_>) =
        selected.into_iter().partition(|mutant| mutant.excuse().is_some());
    ensure!(!selected.is_empty(), "only mutants that change nothing are selected");

    let jobs = rayon::ThreadPoolBuilder::new().num_threads(arguments.jobs.map_or(0, usize::from));
    let rows = jobs.build()?.install(|| measure(arguments, &all, &selected))?;
    report::summarise(&rows, &unchanged);
    if arguments.shrink {
        report::summarise_shrinking(&rows);
    }
    if arguments.methods {
        say(format_args!("\n{}", table::markdown(&rows).trim_end()));
    }
    if let Some(path) = &arguments.json {
        fs::write(path, serde_json::to_string_pretty(&rows)? + "\n")
            .with_context(|| cannot_write(path))?;
    }
    Ok(rows.iter().all(|row| row.caught))
}

fn main() -> ExitCode {
    match run(&Arguments::parse()) {
        Ok(all_caught) => ExitCode::from(u8::from(!all_caught)),
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}
