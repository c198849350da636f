//! The script kernel's source, and the PTX that is committed so that no toolkit is needed.

use xxhash_rust::xxh3::Xxh3;

/// The kernel's CUDA source.
pub const SOURCE: &str = include_str!("../kernel/script.cu");

/// The kernel as PTX. Its first line is its [`stamp`].
pub const PTX: &str = include_str!("../kernel/script.ptx");

/// What nvcc is given besides paths.
pub const NVCC_FLAGS: &[&str] = &["-ptx", "-arch=compute_75", "-std=c++17", "-O3"];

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
        assert!(PTX.contains(".entry run_scripts("));
    }
}
