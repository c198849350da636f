//! Runs warpcall against code that others wrote: LLVM's clients and servers, `lz4` and `zstd`.
//!
//! Each module of checks adds its `checks()` to [`all_checks`].

mod apt;
mod c_interface;
mod cache;
mod compression;
mod context;
mod dispatch;
mod gpu;
mod opcodes;
pub mod peers;
mod process;
mod programs;
mod servers;
mod sources;

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::ensure;
use serde::Serialize;

use self::context::Context;

#[derive(clap::Args, Default)]
pub struct Arguments {
    /// A check's name, a prefix or a glob. Without one, every check runs.
    #[arg(value_name = "QUERY")]
    queries: Vec<String>,
    /// Runs only the checks that take seconds and need no LLVM sources.
    #[arg(long)]
    quick: bool,
    /// Prints the selected names, one a line.
    #[arg(long, conflicts_with = "json")]
    list: bool,
    /// A checkout of llvm-project, used in place of Debian's sources of its release. May be repeated.
    #[arg(long, value_name = "DIR")]
    llvm_src: Vec<PathBuf>,
    /// Fetches Debian's LLVM, lz4 and zstd even where they are installed.
    #[arg(long)]
    ignore_installed: bool,
    /// Writes a row for each check.
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

fn all_checks() -> Vec<Check> {
    let modules: &[fn() -> Vec<Check>] = &[
        // One line for each module.
        c_interface::checks,
        dispatch::checks,
        compression::checks,
        gpu::checks,
        opcodes::checks,
        servers::checks,
    ];
    modules.iter().flat_map(|checks| checks()).collect()
}

type Body = dyn Fn(&Context) -> anyhow::Result<()>;

struct Check {
    name: String,
    quick: bool,
    body: Box<Body>,
}

impl Check {
    /// `name` starts with the peer, as in `llvm23/`. An error fails the check.
    fn new(
        name: impl Into<String>,
        body: impl Fn(&Context) -> anyhow::Result<()> + 'static,
    ) -> Self {
        Self { name: name.into(), quick: false, body: Box::new(body) }
    }

    /// Marks it as taking seconds, and needing no source tree.
    fn quick(self) -> Self {
        Self { quick: true, ..self }
    }
}

/// A compiler, package or source tree is not to be had, so a check could not be judged.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
struct Missing(String);

#[derive(Serialize)]
struct Row {
    name: String,
    passed: bool,
}

/// A reader that has gone away, such as `head`, is no error.
pub fn say(text: &str) {
    let inert = |character: char| character.is_control() && !matches!(character, '\n' | '\t');
    _ = writeln!(io::stdout(), "{}", text.replace(inert, "\u{FFFD}"));
}

fn selected(arguments: &Arguments) -> anyhow::Result<Vec<Check>> {
    let mut checks = warpcall_suite::select_by(all_checks(), |it| &it.name, &arguments.queries)?;
    checks.retain(|check| check.quick || !arguments.quick);
    ensure!(!checks.is_empty(), "none of the selected checks is quick: leave out --quick");
    checks.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(checks)
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let checks = selected(arguments)?;
    let context = Context::new(arguments)?;
    if arguments.list {
        checks.iter().for_each(|check| say(&check.name));
        return Ok(ExitCode::SUCCESS);
    }
    arguments.json.as_deref().map(warpcall::check_report).transpose()?;
    let (mut rows, mut failed, mut missing) = (Vec::new(), 0, BTreeSet::new());
    for Check { name, body, .. } in checks {
        let start = Instant::now();
        let outcome = body(&context);
        match outcome.as_ref().map_err(|error| (error, error.downcast_ref::<Missing>())) {
            Ok(()) => say(&format!("pass     {name} ({:.1} s)", start.elapsed().as_secs_f64())),
            Err((_, Some(Missing(what)))) => {
                say(&format!("not run  {name}"));
                missing.insert(what.clone());
            }
            Err((error, None)) => {
                say(&format!("FAIL     {name}\n{error:#}").replace('\n', "\n    "));
                failed += 1;
            }
        }
        rows.push(Row { name, passed: outcome.is_ok() });
    }
    let passed = rows.iter().filter(|row| row.passed).count();
    say(&format!("{passed} passed, {failed} failed, {} not run", rows.len() - passed - failed));
    arguments.json.as_deref().map(|path| warpcall::write_report(path, &rows)).transpose()?;
    ensure!(missing.is_empty(), "{}", Vec::from_iter(missing).join("\nerror: "));
    Ok(ExitCode::from(u8::from(failed > 0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_unique_and_start_with_a_peer() {
        let mut seen = BTreeSet::new();
        for Check { name, .. } in all_checks() {
            let peer = name.split_once('/').unwrap().0;
            assert!(["llvm19", "llvm22", "llvm23", "lz4", "zstd"].contains(&peer), "{name}");
            assert!(seen.insert(name.to_lowercase()), "{name}");
        }
    }
}
