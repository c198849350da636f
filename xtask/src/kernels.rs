//! `cargo xtask kernels`.

use std::process::Command;
use std::{env, fs};

use anyhow::Context;
use warpcall_suite::kernel;

use crate::{execute, workspace};

pub(crate) fn regenerate() -> anyhow::Result<()> {
    let nvcc = env::var_os("NVCC").unwrap_or_else(|| "nvcc".into());
    let banner = Command::new(&nvcc).arg("--version").output();
    let banner = banner
        .with_context(|| format!("cannot start {nvcc:?}; install the CUDA toolkit, or set NVCC"))?;
    let banner = String::from_utf8_lossy(&banner.stdout);
    let version = banner
        .lines()
        .find_map(|line| line.split_once(", V"))
        .context("nvcc printed no version")?
        .1;

    // The compiler gets the very text that the stamp hashes, under names that hold no path.
    let folder = tempfile::tempdir()?;
    warpcall_cuda::write_headers(folder.path())?;
    fs::write(folder.path().join("script.cu"), kernel::SOURCE)?;
    let mut compile = Command::new(
        std::path::absolute(&nvcc).ok().filter(|path| path.is_file()).unwrap_or(nvcc.into()),
    );
    execute(
        compile
            .args(kernel::NVCC_FLAGS)
            .args(["-I.", "script.cu", "-o", "script.ptx"])
            .current_dir(&folder),
    )?;

    let ptx = fs::read_to_string(folder.path().join("script.ptx"))?;
    let target = workspace().join("conformance/suite/kernel/script.ptx");
    fs::write(&target, format!("{}\n{ptx}", kernel::stamp(version.trim())))?;
    println!("wrote {}", target.display());
    Ok(())
}
