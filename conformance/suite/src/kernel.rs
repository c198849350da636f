//! The script kernel's source, and the PTX that is committed so that no toolkit is needed.

use std::sync::LazyLock;

use warpcall_ptx::Module;
use xxhash_rust::xxh3::Xxh3;

/// The kernel's CUDA source.
pub const SOURCE: &str = include_str!("../kernel/script.cu");

/// The kernel as PTX. Its first line is its [`stamp`].
pub const PTX: &str = include_str!("../kernel/script.ptx");

/// What nvcc is given besides paths.
pub const NVCC_FLAGS: &[&str] = &["-ptx", "-arch=compute_75", "-std=c++17", "-O3", "-lineinfo"];

pub(crate) const ENTRY: &str = "run_scripts";

/// [`PTX`], as the simulator runs it.
pub(crate) static MODULE: LazyLock<Module> =
    LazyLock::new(|| Module::parse("script.ptx", PTX).expect("a test reads the committed PTX"));

/// `ptx` with only the names of its source files, since their folders differ from machine to machine.
pub fn without_folders(ptx: &str) -> String {
    let shorten = |line: &str| match (line.split_once('"'), line.rsplit_once('/')) {
        (Some((directive, _)), Some((_, name))) if directive.trim_start().starts_with(".file") => {
            format!("{directive}\"{name}")
        }
        _ => line.to_owned(),
    };
    ptx.split_inclusive('\n').map(shorten).collect()
}

/// The first line of PTX that `compiler`, a version, made from today's sources and flags.
pub fn stamp(compiler: &str) -> String {
    stamp_of(SOURCE, NVCC_FLAGS, compiler)
}

/// The same for any source that uses the headers.
pub fn stamp_of(source: &str, flags: &[&str], compiler: &str) -> String {
    let mut hash = Xxh3::new();
    let headers = warpcall_cuda::HEADERS.iter().flat_map(|&(name, text)| [name, text]);
    for input in headers.chain([source, compiler]).chain(flags.iter().copied()) {
        hash.update(input.as_bytes());
        hash.update(&[0]);
    }
    format!(
        "// Made by `cargo xtask kernels` from inputs {:016x} with nvcc {compiler}",
        hash.digest()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_committed_ptx_is_current() {
        let committed = PTX.lines().next().unwrap_or_default();
        let compiler = committed.rsplit(' ').next().unwrap_or_default();
        assert_eq!(committed, stamp(compiler), "the PTX is stale: run `cargo xtask kernels`");
        assert_eq!(MODULE.entries()[0].name, ENTRY);
        assert!(PTX.contains("\"ports.cuh\"") && without_folders(PTX) == PTX);
    }

    #[test]
    fn only_the_folders_of_source_files_are_dropped() {
        let ptx = "// \"a/b\"\n\t.file\t2 \"/tmp/./warpcall/ptx.cuh\"\n.file 3 \"plain.cu\"\n";
        assert_eq!(without_folders(ptx), ptx.replace("/tmp/./warpcall/", ""));
    }
}
