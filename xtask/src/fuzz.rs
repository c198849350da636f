//! `cargo xtask fuzz`.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::SystemTime;

use anyhow::{Context, bail, ensure};
use clap::ValueEnum;
use warpcall_suite::{Fuzzer, Suite};

use crate::{cargo, workspace};

const SECONDS_MAX: i64 = 7 * 24 * 3600;
/// An input that takes longer than this is reported as a hang.
const INPUT_SECONDS_MAX: u32 = 120;
/// How the targets that generate requests learn of `--opcode`.
const OPCODE_VARIABLE: &str = "WARPCALL_FUZZ_OPCODE";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// What to fuzz. Without it, each target in turn.
    #[arg(ignore_case = true)]
    target: Option<Target>,
    /// Concentrates the generated requests on this opcode, such as `fseek` or `ring/read`.
    #[arg(long, value_name = "NAME")]
    opcode: Option<String>,
    /// How long to fuzz each target.
    #[arg(long, value_name = "SECS", default_value_t = 20, allow_negative_numbers = true,
          value_parser = clap::value_parser!(u32).range(1..=SECONDS_MAX))]
    time: u32,
    /// Runs the target on this one input, such as a saved finding, and does not fuzz.
    #[arg(long, value_name = "FILE", requires = "target", conflicts_with = "time")]
    input: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Target {
    /// Well-formed requests, and their schedule
    Requests,
    /// A device that writes anything anywhere at any time
    Hostile,
    /// Storage calls, against a plain model
    Storage,
    /// printf, against glibc
    Printf,
    /// Compressed replies and port streams, against other decoders
    Decoders,
    /// Files, names, records and declarations
    Parsers,
    /// Descriptor lists and queue operations, against a model
    Streams,
    /// Text as PTX, which is read and then run
    Ptx,
}

impl Target {
    fn name(self) -> String {
        self.to_possible_value().expect("no target is hidden").get_name().to_owned()
    }

    fn has_opcodes(self) -> bool {
        matches!(self, Self::Requests | Self::Hostile)
    }
}

/// The code is 0 if every target ran clean, and 1 after a finding.
pub(crate) fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    _ = Fuzzer::new(Suite::new(), warpcall_suite::Target::Requests)
        .only_opcodes(arguments.opcode.as_slice())?;
    let targets = arguments.targets()?;
    if let Some(input) = &arguments.input {
        ensure!(input.is_file(), "{input:?} is not a file");
    }
    require_cargo_fuzz()?;
    let mut code = ExitCode::SUCCESS;
    for target in targets {
        let name = target.name();
        ensure!(
            cargo_fuzz("build", &name).status()?.success(),
            "cannot build the target {name}, which takes a C++ compiler too"
        );
        let is_clean = match &arguments.input {
            Some(input) => arguments.rerun(&name, input)?,
            None => arguments.fuzz(&name)?,
        };
        if !is_clean {
            code = ExitCode::FAILURE;
        }
    }
    Ok(code)
}

impl Arguments {
    fn targets(&self) -> anyhow::Result<Vec<Target>> {
        let suits = |target: &Target| self.opcode.is_none() || target.has_opcodes();
        match self.target {
            None => Ok(Target::value_variants().iter().copied().filter(suits).collect()),
            Some(target) if suits(&target) => Ok(vec![target]),
            Some(target) => {
                bail!("{} has no opcodes; --opcode is for requests and hostile", target.name())
            }
        }
    }

    /// In one spelling, however it was typed.
    fn opcode(&self) -> Option<String> {
        self.opcode.as_ref().map(|typed| typed.trim().to_uppercase().replace('-', "_"))
    }

    fn command(&self, target: &str) -> Command {
        let mut command = cargo_fuzz("run", target);
        command.env_remove(OPCODE_VARIABLE).envs(self.opcode().map(|name| (OPCODE_VARIABLE, name)));
        command
    }

    fn rerun(&self, target: &str, input: &Path) -> anyhow::Result<bool> {
        let mut command = self.command(target);
        command.arg(std::path::absolute(input)?);
        let passed = command.args(["--", &timeout_flag()]).status()?.success();
        _ = writeln!(
            io::stdout(),
            "{target}: {input:?} {}",
            if passed { "passes" } else { "fails" }
        );
        Ok(passed)
    }

    fn fuzz(&self, target: &str) -> anyhow::Result<bool> {
        // The same bytes make other requests under another opcode, so each has its own corpus.
        let suffix = self.opcode().map(|name| format!("/{name}").replace('/', "-"));
        let corpus = fuzz_folder("corpus").join(target.to_owned() + &suffix.unwrap_or_default());
        fs::create_dir_all(&corpus).with_context(|| format!("cannot create {corpus:?}"))?;
        let mut command = self.command(target);
        // libFuzzer reads every folder, and adds to the first alone.
        command.arg(corpus).arg(fuzz_folder("seeds").join(target)).arg("--");
        command.arg(format!("-max_total_time={}", self.time));
        command.args([&timeout_flag(), "-max_len=4096", "-print_final_stats=1"]);
        // Otherwise the few inputs that take milliseconds would get most of the time.
        command.arg("-entropic_scale_per_exec_time=1");
        // At a few hundred inputs a second, libFuzzer would take hours to allow several warps' worth.
        command.arg("-len_control=0");

        let started = SystemTime::now();
        let status = command.status()?;
        if status.success() {
            _ = writeln!(io::stdout(), "{target}: no finding in {} s", self.time);
            return Ok(true);
        }
        let artifact = finding_since(started, &fuzz_folder("artifacts").join(target))
            .with_context(|| format!("fuzzing {target} stopped with no finding ({status})"))?;
        let artifact = shlex::try_quote(&artifact.to_string_lossy())?.into_owned();
        let opcode = self.opcode().map(|name| format!(" --opcode {name}")).unwrap_or_default();
        _ = writeln!(io::stdout(), "{target}: FAILED on the input {artifact}");
        _ = writeln!(io::stdout(), "  rerun: cargo xtask fuzz {target}{opcode} --input {artifact}");
        Ok(false)
    }
}

fn timeout_flag() -> String {
    format!("-timeout={INPUT_SECONDS_MAX}")
}

fn fuzz_folder(name: &str) -> PathBuf {
    workspace().join("fuzz").join(name)
}

fn require_cargo_fuzz() -> anyhow::Result<()> {
    let mut version = cargo(&["fuzz", "--version"]);
    let status = version.stdout(Stdio::null()).stderr(Stdio::null()).status();
    ensure!(
        status.context("cannot start cargo")?.success(),
        "cargo-fuzz is missing; install it with `cargo install --locked cargo-fuzz`"
    );
    Ok(())
}

/// Sanitizers need nightly Rust. Debug assertions bring overflow checks with them.
fn cargo_fuzz(action: &str, target: &str) -> Command {
    let mut command = cargo(&["fuzz", action, "--sanitizer", "none", "--debug-assertions"]);
    command.args(["--features", "cxx", "--fuzz-dir"]).arg(workspace().join("fuzz")).arg(target);
    command
}

/// libFuzzer also saves inputs that were merely slow, and goes on after those.
fn finding_since(started: SystemTime, artifacts: &Path) -> Option<PathBuf> {
    let saved = fs::read_dir(artifacts).ok()?.flatten();
    let findings = saved.filter(|file| !file.file_name().to_string_lossy().starts_with("slow-"));
    let dated =
        findings.filter_map(|file| Some((file.metadata().ok()?.modified().ok()?, file.path())));
    dated.max().filter(|(modified, _)| *modified >= started).map(|(_, path)| path)
}
