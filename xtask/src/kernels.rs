//! `cargo xtask kernels`.

use std::ffi::OsString;
use std::process::Command;
use std::{env, fs};

use anyhow::Context;
use warpcall_suite::kernel;

use crate::{execute, workspace};

/// The examples' PTX is committed so that `warpcall run` is tested on them with no toolkit.
const EXAMPLES: [&str; 3] = ["echo", "grep", "hello"];
/// Full optimisation unrolls loops, and makes those files half as long again.
const EXAMPLE_FLAGS: &[&str] = &["-ptx", "-arch=compute_75", "-std=c++17", "-Xcicc", "-O2"];
const MANUAL_FLAGS: &[&str] = &["-ptx", "-arch=compute_75", "-lineinfo"];

/// A source, whose PTX lies beside it.
struct Kernel {
    /// From the workspace's root, with no extension.
    path: String,
    flags: &'static [&'static str],
}

fn kernels() -> impl Iterator<Item = Kernel> {
    let script =
        Kernel { path: "conformance/suite/kernel/script".to_owned(), flags: kernel::NVCC_FLAGS };
    let example = |name| Kernel {
        path: format!("protocol/cuda/examples/{name}/kernel"),
        flags: EXAMPLE_FLAGS,
    };
    let benchmarks =
        Kernel { path: "benches/benches/machine/kernels".to_owned(), flags: EXAMPLE_FLAGS };
    let manual = |name| Kernel { path: format!("docs/examples/{name}"), flags: MANUAL_FLAGS };
    [script, benchmarks, manual("mailbox"), manual("serve")]
        .into_iter()
        .chain(EXAMPLES.map(example))
}

impl Kernel {
    fn read(&self, extension: &str) -> anyhow::Result<String> {
        let path = workspace().join(&self.path).with_extension(extension);
        fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))
    }

    fn regenerate(&self, nvcc: &OsString, version: &str) -> anyhow::Result<()> {
        let target = workspace().join(&self.path).with_extension("ptx");
        let name = target.with_extension("cu").file_name().unwrap_or_default().to_owned();
        let source = self.read("cu")?;
        let stamp = kernel::stamp_of(&source, self.flags, version);
        // Two builds of one source differ in their generated names, which would only clutter a diff.
        if self.read("ptx").is_ok_and(|ptx| ptx.lines().next() == Some(&stamp)) {
            return Ok(());
        }
        // The compiler gets the very text that the stamp hashes, under names that hold no path.
        let folder = tempfile::tempdir()?;
        warpcall_cuda::write_headers(folder.path())?;
        fs::write(folder.path().join(&name), &source)?;
        let mut compile = Command::new(
            std::path::absolute(nvcc).ok().filter(|path| path.is_file()).unwrap_or(nvcc.into()),
        );
        execute(
            compile.args(self.flags).args(["-I.", "-o", "out.ptx"]).arg(name).current_dir(&folder),
        )?;

        let ptx = kernel::without_folders(&fs::read_to_string(folder.path().join("out.ptx"))?);
        fs::write(&target, format!("{stamp}\n{ptx}"))?;
        println!("wrote {}", target.display());
        Ok(())
    }
}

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
    kernels().try_for_each(|kernel| kernel.regenerate(&nvcc, version.trim()))?;
    crate::ptx_client::compile_mutants(&nvcc, version.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_committed_ptx_is_current() {
        for it in kernels() {
            let ptx = it.read("ptx").unwrap();
            let committed = ptx.lines().next().unwrap_or_default();
            let compiler = committed.rsplit(' ').next().unwrap_or_default();
            let current = kernel::stamp_of(&it.read("cu").unwrap(), it.flags, compiler);
            assert_eq!(committed, current, "{}.ptx is stale: run `cargo xtask kernels`", it.path);
        }
    }
}
