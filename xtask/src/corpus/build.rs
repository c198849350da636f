//! The ways in which a kernel of the corpus is compiled.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, bail};
use warpcall_cuda::Nvrtc;

use super::files::Kernel;
use crate::execute;

const STANDARD: &str = "-std=c++17";

/// A `build` may end in the gallery's `.right` or `.broken`.
pub(super) fn compile(kernel: &Kernel, sources: &Path, build: &str) -> anyhow::Result<String> {
    let (build, version) = build.split_once('.').unwrap_or((build, ""));
    let twin = (version == "broken").then_some("-DBROKEN");
    let (toolkit, flags) = match build {
        "nvcc12" => (12, "-arch=sm_70"),
        "nvcc12-lines" => (12, "-arch=sm_80 -lineinfo"),
        "nvcc13" => (13, "-arch=sm_75"),
        "nvcc13-sm90" => (13, "-arch=sm_90"),
        "nvcc13-lines" => (13, "-arch=sm_86 -lineinfo"),
        "nvcc13-debug" => (13, "-arch=sm_75 -G"),
        "nvrtc" => (13, "-arch=compute_80"),
        "clang" => (12, "--cuda-gpu-arch=sm_80 -O2"),
        "clang-debug" => (12, "--cuda-gpu-arch=sm_70 -O0 -g"),
        _ => bail!("there is no such build"),
    };
    let variable = format!("CUDA{toolkit}_HOME");
    let toolkit = env::var_os(&variable).with_context(|| format!("{variable} is not set"))?;
    let (toolkit, sources) = (std::path::absolute(toolkit)?, sources.canonicalize()?);
    let (name, flags) =
        (format!("{}.cu", kernel.name), flags.split(' ').chain([STANDARD]).chain(twin));
    let ptx = if build == "nvrtc" {
        let includes = [sources.clone(), toolkit.join("include"), toolkit.join("include/cccl")];
        let includes = includes.iter().map(|folder| joined("-I", folder));
        let options: Vec<_> = flags.map(OsString::from).chain(includes).collect();
        Nvrtc::load()?.compile(&name, &kernel.source, &options)?
    } else {
        let scratch = tempfile::tempdir()?;
        let (mut command, target) = (compiler(build, &toolkit), scratch.path().join("out.ptx"));
        execute(command.args(flags).arg(name).arg("-o").arg(&target).current_dir(&sources))?;
        fs::read_to_string(target)?
    };
    let folders = [toolkit.canonicalize()?, toolkit, sources];
    Ok(without_folders(&ptx, &folders))
}

fn compiler(build: &str, toolkit: &Path) -> Command {
    if !build.starts_with("clang") {
        let mut nvcc = Command::new(toolkit.join("bin/nvcc"));
        nvcc.arg("-ptx");
        return nvcc;
    }
    let mut clang = Command::new(env::var_os("CLANG").unwrap_or_else(|| "clang++-19".into()));
    clang.args(["-x", "cuda", "--cuda-device-only", "-S", "-w"]);
    clang.arg(joined("--cuda-path=", toolkit));
    clang
}

fn joined(flag: &str, folder: &Path) -> OsString {
    OsString::from_iter([flag.as_ref(), folder.as_os_str()])
}

/// Where things lay on the machine that compiled them is nobody's business.
fn without_folders(ptx: &str, folders: &[PathBuf]) -> String {
    let line = |line: &str| match line.split_once('"').zip(line.rsplit_once('/')) {
        Some(((start, _), (_, name))) if start.trim_start().starts_with(".file") => {
            format!("{start}\"{name}\n")
        }
        _ => format!("{line}\n"),
    };
    let ptx: String = ptx.lines().map(line).collect();
    // Assertions and debugging sections spell paths as lists of bytes, whose lengths must stay.
    let mut pieces: Vec<&str> = ptx.split_inclusive([' ', '\t', '\n', ',', '{', '}']).collect();
    let number = |piece: &str| piece.get(..piece.len() - 1)?.parse::<u8>().ok();
    let numbers = pieces.iter().enumerate().filter_map(|(at, piece)| Some((at, number(piece)?)));
    let (places, bytes): (Vec<usize>, Vec<u8>) = numbers.unzip();
    for folder in folders.iter().map(|folder| folder.as_os_str().as_bytes()) {
        let found = bytes.windows(folder.len()).zip(places.windows(folder.len()));
        for &at in found.filter(|(bytes, _)| *bytes == folder).flat_map(|(_, places)| places) {
            pieces[at] = match pieces[at].chars().next_back() {
                Some(',') => "95,",
                Some('}') => "95}",
                Some('\n') => "95\n",
                _ => "95 ",
            };
        }
    }
    pieces.concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_go_in_both_spellings() {
        let ptx = ".file 1 \"/a/b.cu\"\n.b8 s[4] = {47, 97, 47};\n.b8 47\n.b8 97,0\n";
        let expected = ".file 1 \"b.cu\"\n.b8 s[4] = {95, 95, 47};\n.b8 95\n.b8 95,0\n";
        assert_eq!(without_folders(ptx, &["/a".into()]), expected);
    }
}
