//! The `ptx` client's part in `cargo xtask test` and `cargo xtask kernels`.

use std::ffi::OsStr;
use std::path::{self, Path};
use std::process::ExitCode;

use anyhow::ensure;
use warpcall_suite::{Case, builtin_cases, select};

use crate::{cargo, execute, warpcall};

/// Enough for every mix of faults.
const SEEDS: &str = "16";

pub(crate) fn test() -> anyhow::Result<()> {
    let cases = select(builtin_cases(), &["ports/", "ring/"])?;
    let (large, ordinary): (Vec<_>, Vec<_>) = cases.iter().partition(|case| case.is_large());
    for (cases, seeds) in [(ordinary, SEEDS), (large, "1")] {
        let options = ["conformance", "--client", "ptx", "--seeds", seeds];
        let code = warpcall(options.into_iter().chain(cases.into_iter().map(Case::name)));
        ensure!(code == ExitCode::SUCCESS, "the suite failed with the ptx client");
    }
    Ok(())
}

pub(crate) fn compile_mutants(nvcc: &OsStr, version: &str) -> anyhow::Result<()> {
    // It runs in other folders.
    let nvcc = if Path::new(nvcc).is_file() { path::absolute(nvcc)? } else { nvcc.into() };
    let mut command = cargo(&["run", "--quiet", "--package", "warpcall-mutants", "--"]);
    execute(command.arg("--compile-with").arg(nvcc).arg(version))
}
