//! Scores the simulator's memory model on a folder of PTX litmus tests.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use warpcall_litmus::Folder;

#[derive(clap::Args)]
pub struct Arguments {
    /// A folder of tests in Dat3M's dialect, with their verdicts in expected.tsv.
    dir: PathBuf,
    /// How many schedules each test runs under.
    #[arg(long, value_name = "N", default_value_t = 10_000, allow_negative_numbers = true)]
    #[arg(value_parser = clap::value_parser!(i64).range(1..=1_000_000_000))]
    seeds: i64,
    /// Writes a row for each test.
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

pub fn run(Arguments { dir, seeds, json }: &Arguments) -> anyhow::Result<ExitCode> {
    let folder = Folder::open(dir)?;
    json.as_deref().map(warpcall::check_report).transpose()?;
    let mut rows = Vec::new();
    for row in folder.score(seeds.unsigned_abs()) {
        if let Some(reason) = &row.reason {
            let verdict = if row.unsound { "unsound" } else { "does not agree" };
            // A reader that has gone away, such as `head`, is no error.
            _ = writeln!(io::stdout(), "{}: {verdict}: {reason}", row.file);
        }
        rows.push(row);
    }
    let (total, agreeing) = (rows.len(), rows.iter().filter(|row| row.agrees).count());
    let unsound = rows.iter().filter(|row| row.unsound).count();
    let not_run = rows.iter().filter(|row| row.seen.is_none()).count();
    _ = writeln!(
        io::stdout(),
        "{agreeing} of {total} agree, {unsound} unsound, {not_run} not run (seeds: {seeds})"
    );
    json.as_deref().map(|path| warpcall::write_report(path, &rows)).transpose()?;
    Ok(ExitCode::from(u8::from(unsound > 0)))
}
