//! A TCP echo server in a kernel: `cargo run --example echo -- --allow sockets --port 7777`.

#![allow(unsafe_code)]

#[path = "../common/mod.rs"]
mod common;

use std::num::NonZero;
use std::process::ExitCode;

use clap::Parser;
use warpcall_cuda::Gpu;
use warpcall_cuda::cudarc::driver::PushKernelArg;

const CONNECTIONS_AT_ONCE: u32 = 64;

/// Echoes TCP connections on loopback, from GPU threads. It needs --allow sockets
#[derive(Parser)]
#[command(name = "echo")]
struct Options {
    /// The port to listen on, or 0 for any
    #[arg(long, default_value_t = 0)]
    port: u16,
    /// Exits once this many connections have ended
    #[arg(long, value_name = "N")]
    connections: Option<NonZero<u32>>,
    #[command(flatten)]
    grants: common::Grants,
}

fn run(options: Options) -> anyhow::Result<Option<i32>> {
    let gpu = Gpu::open(0)?;
    let echo = gpu.compile(include_str!("kernel.cu"))?.load_function("echo")?;
    let (port, connections) =
        (u32::from(options.port), options.connections.map_or(0, NonZero::get));

    let server = options.grants.server(&gpu)?.start()?;
    let mut launch = gpu.stream().launch_builder(&echo);
    launch.arg(server.ring()).arg(server.ports()).arg(&port).arg(&connections);
    // SAFETY: these are the kernel's parameters, in order.
    unsafe { launch.launch(common::shape(1, CONNECTIONS_AT_ONCE)) }?;
    Ok(server.finish()?.exit_code)
}

fn main() -> ExitCode {
    common::conclude(run(Options::parse()))
}
