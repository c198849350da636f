//! Running a command under a time limit.

use std::fs::File;
use std::io::{Read, Seek};
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use wait_timeout::ChildExt;

const TAIL_LINES: usize = 30;
const LINE_CHARACTERS_MAX: usize = 400;

pub trait Run {
    /// What it printed and how it ended. Only running out of time is an error.
    fn output_within(&mut self, seconds: u64) -> anyhow::Result<Output>;

    /// Its standard output. Any exit code but 0 is an error, which shows the end of what it printed.
    fn succeed_within(&mut self, seconds: u64) -> anyhow::Result<String>;
}

impl Run for Command {
    fn output_within(&mut self, seconds: u64) -> anyhow::Result<Output> {
        // Files, since a descendant that lives on would hold a pipe open.
        let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        self.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        let mut child = self.spawn().with_context(|| format!("cannot start {}", typed(self)))?;
        let in_time = child.wait_timeout(Duration::from_secs(seconds))?.is_some();
        if !in_time {
            child.kill()?;
        }
        let output = Output { status: child.wait()?, stdout: all(stdout)?, stderr: all(stderr)? };
        if !in_time {
            bail!("{} did not end within {seconds} s\n{}", typed(self), tail(&output));
        }
        Ok(output)
    }

    fn succeed_within(&mut self, seconds: u64) -> anyhow::Result<String> {
        let output = self.output_within(seconds)?;
        let status = output.status;
        ensure!(status.success(), "{} failed ({status})\n{}", typed(self), tail(&output));
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

fn all(mut file: File) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The command as a shell would take it.
pub fn typed(command: &Command) -> String {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let words: Vec<_> = words.map(|word| word.to_string_lossy()).collect();
    shlex::try_join(words.iter().map(AsRef::as_ref)).unwrap_or_else(|_| words.join(" "))
}

/// The last lines of each stream.
pub fn tail(output: &Output) -> String {
    let mut shown: Vec<String> = Vec::new();
    for stream in [&output.stdout, &output.stderr] {
        let text = String::from_utf8_lossy(stream);
        let lines = text.lines().skip(text.lines().count().saturating_sub(TAIL_LINES));
        shown.extend(lines.map(|line| line.chars().take(LINE_CHARACTERS_MAX).collect()));
    }
    shown.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(script: &str, seconds: u64) -> String {
        Command::new("sh").args(["-c", script]).succeed_within(seconds).unwrap_err().to_string()
    }

    #[test]
    fn a_failure_shows_the_end_of_the_output() {
        let message = failure("seq 100; echo why >&2; exit 3", 60);
        assert!(message.contains("exit status: 3)\n71\n") && message.ends_with("100\nwhy"));
    }

    #[test]
    fn a_command_that_hangs_is_ended() {
        assert!(failure("exec sleep 600", 0).contains("did not end within 0 s"));
    }
}
