//! The mutants' PTX. It is committed, as one compressed file, so that running them needs no toolkit.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::process::Command;

use anyhow::{Context, ensure};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use warpcall_cuda::HEADERS;
use warpcall_ptx::Module;
use warpcall_suite::kernel;

use super::{Patch, fences, patches};
use crate::mutant::Mutant;
use crate::workspace;

const FILE: &str = "conformance/mutants/device/builds.json.zst";
const TRIALS_SOURCE: &str = include_str!("../../device/trials.cu");
/// Its window of 8 MiB holds many earlier builds, which are nearly the same.
const COMPRESSION_LEVEL: i32 = 19;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Kernel {
    Script,
    Trials,
}

impl Kernel {
    fn name_and_source(self) -> (&'static str, &'static str) {
        match self {
            Self::Script => ("script", kernel::SOURCE),
            Self::Trials => ("trials", TRIALS_SOURCE),
        }
    }

    fn compile(self, nvcc: &OsStr, patch: Option<&Patch>) -> anyhow::Result<String> {
        let (folder, (name, source)) = (tempfile::tempdir()?, self.name_and_source());
        let (path, file) = (folder.path(), format!("{name}.cu"));
        warpcall_cuda::write_headers(path)?;
        let accessors = path.join(fences::ACCESSORS);
        fs::write(&accessors, fences::with_weaker_accessors(&fs::read_to_string(&accessors)?))?;
        if let Some(patch) = patch {
            fs::write(path.join(patch.header), patch.apply())?;
        }
        fs::write(path.join(&file), source)?;
        let mut command = Command::new(nvcc);
        command.args(kernel::NVCC_FLAGS).args(["-I.", "-o", "out.ptx", &file]).current_dir(path);
        let output = command.output().with_context(|| format!("cannot start {nvcc:?}"))?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(kernel::without_folders(&fs::read_to_string(path.join("out.ptx"))?))
    }
}

/// The PTX of the kernels that have a mutant's code in them.
#[derive(Serialize, Deserialize)]
pub(super) struct Build(BTreeMap<Kernel, String>);

impl Build {
    pub(super) fn module(&self, kernel: Kernel) -> anyhow::Result<Option<Module>> {
        let file = format!("{}.ptx", kernel.name_and_source().0);
        Ok(self.0.get(&kernel).map(|ptx| Module::parse(&file, ptx)).transpose()?)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Builds {
    compiler: String,
    stamp: String,
    /// Made in the same way, with no mutation.
    pub(super) control: Build,
    pub(super) mutants: BTreeMap<String, Build>,
}

/// It covers the headers, both kernels, the flags, the compiler and every edit.
fn stamp(mutants: &[Mutant], compiler: &str) -> String {
    let mut inputs = [kernel::SOURCE, TRIALS_SOURCE].concat();
    inputs.extend(HEADERS.iter().map(|(_, text)| fences::with_weaker_accessors(text)));
    inputs.extend(patches(mutants).map(|(name, it)| format!("{name}{}{}", it.header, it.apply())));
    kernel::stamp_of(&inputs, kernel::NVCC_FLAGS, compiler)
}

impl Builds {
    pub(super) fn load(mutants: &[Mutant]) -> anyhow::Result<Self> {
        let read = || {
            let json = zstd::decode_all(fs::File::open(workspace().join(FILE))?)?;
            anyhow::Ok(serde_json::from_slice::<Self>(&json)?)
        };
        let builds = read().with_context(|| format!("cannot read {FILE}"))?;
        let is_current = builds.stamp == stamp(mutants, &builds.compiler);
        ensure!(is_current, "{FILE} is stale: run `cargo xtask kernels`");
        Ok(builds)
    }
}

/// Whether the line information of `ptx` has a line that `patch` edits.
fn has_code_of(ptx: &str, patch: &Patch) -> bool {
    let quoted = format!("\"{}\"", patch.file());
    let directives = || ptx.lines().map(|line| Vec::from_iter(line.split_whitespace().take(3)));
    let file = directives().find(|words| matches!(words[..], [".file", _, name] if name == quoted));
    file.is_some_and(|file| {
        let wanted: Vec<_> = patch.lines().map(|line| line.to_string()).collect();
        directives().any(|words| {
            matches!(words[..], [".loc", number, line] if number == file[1] && wanted.iter().any(|it| it == line))
        })
    })
}

/// Rewrites the file with `nvcc`, whose version is `compiler`, unless it is current.
pub fn compile(nvcc: &OsStr, compiler: &str) -> anyhow::Result<()> {
    let mutants = super::all()?;
    if Builds::load(&mutants).is_ok_and(|builds| builds.compiler == compiler) {
        return Ok(());
    }
    let control = [Kernel::Script, Kernel::Trials].map(|it| Ok((it, it.compile(nvcc, None)?)));
    let control = Build(control.into_iter().collect::<anyhow::Result<_>>()?);
    let build = |(name, patch): (&str, &Patch)| {
        let kernels = control.0.iter().filter(|(_, ptx)| has_code_of(ptx, patch));
        let built = kernels.map(|(&it, _)| Ok((it, it.compile(nvcc, Some(patch))?)));
        let built = built.collect::<anyhow::Result<_>>();
        Ok((name.to_owned(), Build(built.with_context(|| format!("{name} does not compile"))?)))
    };
    let patches = Vec::from_iter(patches(&mutants));
    eprintln!("compiling {} mutants of the headers", patches.len());
    let built = patches.into_par_iter().map(build).collect::<anyhow::Result<_>>()?;
    let stamp = stamp(&mutants, compiler);
    let builds = Builds { compiler: compiler.to_owned(), stamp, control, mutants: built };
    let path = workspace().join(FILE);
    fs::write(&path, zstd::bulk::compress(&serde_json::to_vec(&builds)?, COMPRESSION_LEVEL)?)?;
    println!("wrote {}", path.display());
    Ok(())
}
