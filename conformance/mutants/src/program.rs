//! Running a binary of the scratch copy, within limits, since a mutant may do anything.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, bail};
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde::de::DeserializeOwned;
use wait_timeout::ChildExt;

use crate::selector::{MUTANT_VARIABLE, VISITS_VARIABLE};

const TIME_MAX: Duration = Duration::from_secs(300);
const MEMORY_BYTES_MAX: u64 = 4 << 30;

/// As an argument, it names the file that [`Ran::report`] reads.
pub const REPORT: &str = "report.json";

pub struct Program(PathBuf);

/// What is switched on.
#[derive(Clone, Copy)]
pub enum Switch<'a> {
    Nothing,
    /// No mutant, but the visits to each one's code are counted.
    Counting,
    Mutant(&'a str),
}

/// A run that ended by itself, with 0 or 1.
pub struct Ran {
    pub passed: bool,
    pub output: String,
    /// Its working folder, which holds its temporary files too.
    pub folder: tempfile::TempDir,
}

/// How often each mutant's code was reached, rounded down to a power of two.
pub type Visits = BTreeMap<String, u64>;

impl Ran {
    pub fn report<T: DeserializeOwned>(&self) -> anyhow::Result<T> {
        let bytes = fs::read(self.folder.path().join(REPORT)).context("it wrote no report")?;
        serde_json::from_slice(&bytes).context("its report cannot be read")
    }

    pub fn visits(&self) -> anyhow::Result<Visits> {
        let lines = fs::read_to_string(self.folder.path().join("visits"))?;
        let lines = lines.lines().filter_map(|line| line.split_once(' '));
        lines.map(|(name, count)| Ok((name.to_owned(), count.parse()?))).collect()
    }
}

impl Program {
    pub fn new(path: PathBuf) -> Self {
        Self(path)
    }

    /// A crash, a refusal and a timeout are errors, so none is ever taken for a finding.
    pub fn run(&self, switch: Switch, arguments: &[impl AsRef<OsStr>]) -> anyhow::Result<Ran> {
        let folder = tempfile::TempDir::with_prefix("mutant-")?;
        let [output, visits] = ["output", "visits"].map(|name| folder.path().join(name));
        let sink = fs::File::create(&output)?;
        let mut command = Command::new(&self.0);
        command.args(arguments).current_dir(folder.path()).env("TMPDIR", folder.path());
        command.stdin(std::process::Stdio::null()).stdout(sink.try_clone()?).stderr(sink);
        // Mutants panic often, and a backtrace takes longer than a case.
        command.env("RUST_BACKTRACE", "0").env_remove(MUTANT_VARIABLE).env_remove(VISITS_VARIABLE);
        match switch {
            Switch::Nothing => {}
            Switch::Counting => {
                fs::File::create(&visits)?;
                command.env(VISITS_VARIABLE, visits);
            }
            Switch::Mutant(name) => _ = command.env(MUTANT_VARIABLE, name),
        }

        let mut child = command.spawn().with_context(|| format!("cannot start {:?}", self.0))?;
        let limit = Rlimit { current: Some(MEMORY_BYTES_MAX), maximum: Some(MEMORY_BYTES_MAX) };
        // It fails only if the child has ended already, or has a lower limit.
        _ = prlimit(Some(Pid::from_child(&child)), Resource::Data, limit);
        let shown: Vec<_> = arguments.iter().map(|it| it.as_ref().to_string_lossy()).collect();
        let shown = shown.join(" ");
        let Some(status) = child.wait_timeout(TIME_MAX)? else {
            child.kill()?;
            child.wait()?;
            bail!("`{shown}` was stopped after {TIME_MAX:?}");
        };
        let output = String::from_utf8_lossy(&fs::read(output)?).into_owned();
        match status.code() {
            Some(code @ (0 | 1)) => Ok(Ran { passed: code == 0, output, folder }),
            _ => {
                let last_words = output.lines().next_back().unwrap_or_default();
                bail!("`{shown}` ended with {status}: {last_words}")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_exit_codes_0_and_1_are_results() {
        let shell = Program::new("/bin/sh".into());
        let run = |script| shell.run(Switch::Mutant("m"), &["-c", script]).map(|ran| ran.passed);
        assert!(run("test $WARPCALL_MUTANT = m").unwrap());
        assert!(!run("exit 1").unwrap());
        assert!(run("exit 2").is_err() && run("kill -9 $$").is_err());
    }
}
