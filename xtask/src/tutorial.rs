//! `cargo xtask tutorial`: does what `docs/tutorial.md` says, in a crate outside the workspace.
//!
//! A `rust` block must be in the tutorial's sources, and a `diff` block is applied to its library. In
//! a `console` block, each `$` line is run, and must print the lines after it, in order.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, ensure};

use crate::workspace;

const LIBRARY: &str = "src/lib.rs";
const SOURCES: [&str; 4] =
    [LIBRARY, "src/main.rs", "tests/count_byte.rs", "fuzz/fuzz_targets/requests.rs"];

pub(crate) fn follow() -> anyhow::Result<()> {
    let (original, copy) = (workspace().join("docs/tutorial"), tempfile::tempdir()?);
    let read = |name: &str| fs::read_to_string(original.join(name));
    let sources = SOURCES.map(read).into_iter().collect::<Result<Vec<_>, _>>()?;
    fs::create_dir(copy.path().join("src"))?;
    for (name, source) in SOURCES.iter().zip(&sources).filter(|(name, _)| name.starts_with("src/"))
    {
        fs::write(copy.path().join(name), source)?;
    }
    let manifest = read("Cargo.toml")?.replace("\"../..", &format!("\"{}", workspace().display()));
    fs::write(copy.path().join("Cargo.toml"), manifest)?;
    // So that it takes the versions that are here already.
    fs::copy(workspace().join("Cargo.lock"), copy.path().join("Cargo.lock"))?;

    for block in read("../tutorial.md")?.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap_or_default() {
            ("rust", code) => ensure!(
                sources.iter().any(|source| source.contains(code)),
                "the tutorial's crate lacks\n{code}"
            ),
            ("diff", diff) => apply(diff, &copy.path().join(LIBRARY))?,
            ("console", session) => {
                session.split("$ ").skip(1).try_for_each(|step| run(step, copy.path()))?
            }
            _ => {}
        }
    }
    Ok(())
}

fn apply(diff: &str, file: &Path) -> anyhow::Result<()> {
    let side = |sign| -> String {
        diff.split_inclusive('\n').filter_map(|line| line.strip_prefix([sign, ' '])).collect()
    };
    let (old, new, text) = (side('-'), side('+'), fs::read_to_string(file)?);
    ensure!(text.matches(&old).count() == 1, "this does not apply exactly once:\n{diff}");
    Ok(fs::write(file, text.replace(&old, &new))?)
}

fn run(step: &str, folder: &Path) -> anyhow::Result<()> {
    let (line, shown) = step.split_once('\n').unwrap_or_default();
    let code = line.split_once("# exits with ").map_or(Ok(0), |(_, code)| code.parse())?;
    let started = Instant::now();
    let output = Command::new("sh")
        .args(["-c", &format!("exec 2>&1; {line}")])
        .env("CARGO_TARGET_DIR", workspace().join("target/tutorial"))
        .current_dir(folder)
        .output()?;
    let printed = String::from_utf8_lossy(&output.stdout);
    ensure!(
        output.status.code() == Some(code),
        "`{line}` ended with {}:\n{printed}",
        output.status
    );
    let mut rest = &*printed;
    for expected in shown.lines().flat_map(|line| line.split("...")).map(str::trim) {
        rest = rest
            .split_once(expected)
            .with_context(|| format!("`{line}` did not print {expected:?}:\n{printed}"))?
            .1;
    }
    println!("{:5.1} s  {line}", started.elapsed().as_secs_f64());
    Ok(())
}
