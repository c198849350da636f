//! A kernel that prints and reads a file: `cargo run --example hello -- README.md`.

#![allow(unsafe_code)]

#[path = "../common/mod.rs"]
mod common;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use warpcall_cuda::Gpu;
use warpcall_cuda::cudarc::driver::PushKernelArg;

/// Greets from a few GPU threads, one of which then prints a text file with line numbers
#[derive(Parser)]
#[command(name = "hello")]
struct Options {
    file: PathBuf,
    #[command(flatten)]
    grants: common::Grants,
}

fn run(options: Options) -> anyhow::Result<Option<i32>> {
    let gpu = Gpu::open(0)?;
    let hello = gpu.compile(include_str!("kernel.cu"))?.load_function("hello")?;
    let path = [options.file.as_os_str().as_encoded_bytes(), b"\0"].concat();
    let path = gpu.stream().clone_htod(&path)?;

    let server = options.grants.server(&gpu)?.start()?;
    let mut launch = gpu.stream().launch_builder(&hello);
    launch.arg(server.ring()).arg(server.ports()).arg(&path);
    // SAFETY: these are the kernel's parameters, in order, and the path ends in a NUL.
    unsafe { launch.launch(common::shape(1, 4)) }?;
    Ok(server.finish()?.exit_code)
}

fn main() -> ExitCode {
    common::conclude(run(Options::parse()))
}
