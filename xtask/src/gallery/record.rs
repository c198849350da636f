//! Runs the gallery on a GPU.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::Context;

use super::exhibit::{Exhibit, PLAINLY, TOOLS, Version};
use super::in_parallel;
use crate::{corpus, execute};

const PLAIN_OPTIONS: [&str; 4] = ["--rounds", "1000", "--patience-ms", "100"];
/// The tools are slow, and several share the GPU.
const TOOL_OPTIONS: [&str; 4] = ["--rounds", "3", "--patience-ms", "2000"];
const TIME_LIMIT: [&str; 2] = ["--kill-after=2", "40"];

/// A source in its harness.
struct Program<'a> {
    exhibit: &'a Exhibit,
    version: Version,
    path: PathBuf,
}

pub(super) fn record(exhibits: &[Exhibit], folder: &Path) -> anyhow::Result<()> {
    name_the_tools()?;
    let scratch = tempfile::tempdir()?;
    let programs_of = |exhibit| Version::BOTH.map(|it| Program::new(exhibit, it, scratch.path()));
    let pairs: Vec<_> = exhibits.iter().map(programs_of).collect();
    in_parallel(pairs.as_flattened(), |program| program.compile(folder))?;
    // One at a time, since sharing the GPU would change their timing.
    for program in pairs.as_flattened() {
        fs::write(program.path.with_extension(PLAINLY), program.run(PLAINLY)?)?;
    }
    in_parallel(&pairs, |pair| {
        let exhibit = pair[0].exhibit;
        let (name, mut text) = (&exhibit.kernel.name, exhibit.recording_stamp());
        for program in pair {
            text += &fs::read_to_string(program.path.with_extension(PLAINLY))?;
            for tool in TOOLS {
                text += &program.run(tool)?;
            }
        }
        corpus::write(&exhibit.kernel.recording_path(), text.as_bytes())?;
        let recording = exhibit.recording()?;
        recording.check().with_context(|| name.clone())?;
        println!("| `{name}` | {} | {} |", exhibit.text("mistake"), recording.cells());
        Ok(())
    })
}

fn nvcc() -> Command {
    Command::new(env::var_os("NVCC").unwrap_or_else(|| "nvcc".into()))
}

/// It also keeps a machine that lacks one from overwriting the recordings.
fn name_the_tools() -> anyhow::Result<()> {
    execute(Command::new("nvidia-smi").args(["--query-gpu=name,driver_version", "--format=csv"]))?;
    execute(nvcc().arg("--version"))?;
    execute(Command::new("compute-sanitizer").arg("--version"))
}

impl<'a> Program<'a> {
    fn new(exhibit: &'a Exhibit, version: Version, folder: &Path) -> Self {
        let path = folder.join(format!("{}-{}", exhibit.kernel.name, version.name()));
        Self { exhibit, version, path }
    }

    fn compile(&self, folder: &Path) -> anyhow::Result<()> {
        let name = &self.exhibit.kernel.name;
        let mut nvcc = nvcc();
        nvcc.args(["-std=c++17", "-O2", "-arch=native", "-lineinfo", "-DON_GPU"]);
        nvcc.args((self.version == Version::Broken).then_some("-DBROKEN"));
        nvcc.args(["-include", &format!("sources/{name}.cu"), "harness/main.cu", "-o"]);
        execute(nvcc.arg(&self.path).current_dir(folder))
            .with_context(|| format!("cannot build {name}"))
    }

    /// A line of the recording. All that the run said goes to standard error.
    fn run(&self, method: &str) -> anyhow::Result<String> {
        let mut command = Command::new("timeout");
        command.args(TIME_LIMIT);
        if method == PLAINLY {
            command.arg(&self.path).args(PLAIN_OPTIONS);
        } else {
            command.args(["compute-sanitizer", "--tool", method, "--print-limit", "2"]);
            command.args(["--show-backtrace", "no"]).arg(&self.path).args(TOOL_OPTIONS);
        }
        let output = command.args(self.exhibit.launch_on_gpu()).output();
        let output = output.context("cannot start `timeout`")?;
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let version = self.version.name();
        eprint!("{} {version} {method} ({}):\n{said}", self.exhibit.kernel.name, output.status);
        Ok(format!("{version} {method} {}\n", counts(&said, method != PLAINLY).unwrap_or_default()))
    }
}

/// The harness's counts, and a tool's errors and warnings. A run that was cut short has none.
fn counts(said: &str, has_tool: bool) -> Option<String> {
    let counts = said.lines().find(|line| line.starts_with("rounds="))?;
    if !has_tool {
        return Some(counts.to_owned());
    }
    let (_, summary) = said.lines().find_map(|line| line.split_once(" SUMMARY: "))?;
    let reports: u64 = summary.split(' ').next()?.parse().ok()?;
    Some(format!("{counts} reports={reports}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_that_did_not_finish_is_no_clean_run() {
        let (counted, summary) =
            ("rounds=3 wrong=1\n", "== RACECHECK SUMMARY: 2 hazards displayed");
        let whole = counts(&format!("{counted}{summary}"), true);
        assert_eq!(whole.as_deref(), Some("rounds=3 wrong=1 reports=2"));
        assert_eq!((counts(counted, true), counts(summary, true)), (None, None));
    }
}
