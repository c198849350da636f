//! `cargo xtask corpus`.

mod build;
#[path = "../../../sim/ptx/tests/kernels/corpus.rs"]
mod files;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, ensure};
use files::OUT_BYTES;
pub(crate) use files::{Kernel, kernels};

use crate::workspace;

const COMPRESSION_LEVEL: i32 = 19;
const KERNEL_SECONDS_MAX: &str = "20";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    action: Action,
    /// Which kernels, such as `cub_scan`. Without any, all.
    kernels: Vec<String>,
    /// The corpus, if it is not in this workspace's sim/ptx/tests/kernels.
    #[arg(long, value_name = "DIR")]
    folder: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    /// Compiles with the toolkits in $CUDA12_HOME and $CUDA13_HOME, NVRTC, and $CLANG or clang++-19
    Build,
    /// Runs each build on a GPU, and keeps the result if they all agree
    Record,
}

pub(crate) fn run(arguments: &Arguments) -> anyhow::Result<()> {
    let own = workspace().join("sim/ptx/tests/kernels");
    let folder = arguments.folder.as_deref().unwrap_or(&own);
    let kernels = named(kernels(folder)?, |it| &it.name, &arguments.kernels, "corpus")?;
    kernels.iter().try_for_each(|kernel| match arguments.action {
        Action::Build => {
            kernel.setting("builds").iter().try_for_each(|build| rebuild(kernel, folder, build))
        }
        Action::Record => record(kernel),
    })
}

/// Those of a `collection` that have these names, or all if there are none.
pub(crate) fn named<T>(
    mut all: Vec<T>,
    name_of: fn(&T) -> &String,
    names: &[String],
    collection: &str,
) -> anyhow::Result<Vec<T>> {
    for name in names {
        ensure!(
            all.iter().any(|it| name_of(it) == name),
            "the {collection} has no kernel {name:?}"
        );
    }
    all.retain(|it| names.is_empty() || names.contains(name_of(it)));
    Ok(all)
}

pub(crate) fn rebuild(kernel: &Kernel, folder: &Path, build: &str) -> anyhow::Result<()> {
    let ptx = build::compile(kernel, &folder.join("sources"), build)
        .with_context(|| format!("cannot build {} with {build}", kernel.name))?;
    let stamped = kernel.stamp.clone() + &ptx;
    write(&kernel.ptx_path(build), &zstd::encode_all(stamped.as_bytes(), COMPRESSION_LEVEL)?)
}

fn record(kernel: &Kernel) -> anyhow::Result<()> {
    let mut agreed: Option<(&str, String)> = None;
    for build in kernel.setting("builds") {
        let transcript = run_on_gpu(kernel, build)
            .with_context(|| format!("cannot run {} from {build}", kernel.name))?;
        let (first, known) = agreed.get_or_insert_with(|| (build, transcript.clone()));
        ensure!(
            *known == transcript,
            "{}: {first} and {build} give different results",
            kernel.name
        );
    }
    let (_, transcript) = agreed.with_context(|| format!("{} names no build", kernel.name))?;
    write(&kernel.recording_path(), transcript.as_bytes())
}

/// In a process of its own, since the driver prints straight to standard output.
fn run_on_gpu(kernel: &Kernel, build: &str) -> anyhow::Result<String> {
    let scratch = tempfile::tempdir()?;
    fs::write(scratch.path().join("kernel.ptx"), kernel.ptx(build)?)?;
    let output = Command::new(env::current_exe()?)
        .args(["run", "kernel.ptx", "--device", "cuda", "--timeout", KERNEL_SECONDS_MAX])
        .args(kernel.setting("launch"))
        .args(["--arg", &format!("out:out:{OUT_BYTES}")])
        .current_dir(&scratch)
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(output.status.success(), "`warpcall run` failed ({})", output.status);
    Ok(kernel.transcript(&output.stdout, &fs::read(scratch.path().join("out"))?))
}

pub(crate) fn write(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    let written = folder.and_then(|()| fs::write(path, bytes));
    written.with_context(|| format!("cannot write {}", path.display()))?;
    println!("wrote {}", path.display());
    Ok(())
}
