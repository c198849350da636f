//! A grep whose kernel lists a folder and decodes compressed reads of its files:
//! `cargo run --release --example grep -- unsafe protocol`.

#![allow(unsafe_code)]

#[path = "../common/mod.rs"]
mod common;

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use clap::Parser;
use warpcall_cuda::Gpu;
use warpcall_cuda::cudarc::driver::PushKernelArg;

const WARPS: usize = 64;
/// Each warp has room in the ring for one read and one write, and a window in the device heap.
const DOWN_BYTES: usize = WARPS << 20;
const UP_BYTES: usize = WARPS << 15;
const DEVICE_HEAP_BYTES: usize = 512 << 20;

/// Prints what `LC_ALL=C grep -rFnaH PATTERN PATH` does, with the files in breadth-first order
#[derive(Parser)]
#[command(name = "grep")]
struct Options {
    /// The bytes to look for
    pattern: OsString,
    /// A folder, or one file
    path: PathBuf,
    #[command(flatten)]
    grants: common::Grants,
}

fn run(options: Options) -> anyhow::Result<Option<i32>> {
    let pattern = options.pattern.as_encoded_bytes();
    ensure!(!pattern.contains(&b'\n'), "the pattern must be one line");
    let gpu = Gpu::open(0)?;
    let grep = gpu.compile(include_str!("kernel.cu"))?.load_function("grep")?;
    let upload = |text: &[u8]| gpu.stream().clone_htod(&[text, b"\0"].concat());
    let (root, pattern) = (upload(options.path.as_os_str().as_encoded_bytes())?, upload(pattern)?);

    let server = options.grants.server(&gpu)?;
    let server = server.ring_heaps(UP_BYTES, DOWN_BYTES).device_heap(DEVICE_HEAP_BYTES).start()?;
    let output = File::from(io::stdout().as_fd().try_clone_to_owned()?).metadata()?;
    let (device, inode) = (output.dev(), output.ino());
    server.rerun(|| {
        let mut launch = gpu.stream().launch_builder(&grep);
        launch.arg(server.ring()).arg(server.ports());
        launch.arg(&pattern).arg(&root).arg(&device).arg(&inode);
        // SAFETY: these are the kernel's parameters, in order, and each text ends in a NUL.
        unsafe { launch.launch(common::shape(WARPS as u32, 32)) }
    })?;
    Ok(server.finish()?.exit_code)
}

fn main() -> ExitCode {
    common::conclude(run(Options::parse()))
}
