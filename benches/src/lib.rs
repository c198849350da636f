//! warpcall beside its peers, for `cargo xtask bench`. What needs no GPU is in `benches`, under criterion.

mod cpu_client;
mod idle;
mod llvm;
mod plot;
mod ports;
mod printf;
mod reads;
mod rig;
mod ring;
mod row;
mod storage;

use std::path::Path;

use anyhow::Context;
pub use cpu_client::CpuClient;
pub use idle::Idle;
pub use llvm::{LLVM_PORTS, LlvmServer};
pub use row::{Figure, Row, Side, Unit, alternate};
use warpcall_cuda::Gpu;

/// Takes each row as soon as it is measured.
pub type Report<'a> = &'a mut dyn FnMut(Row);

/// The groups of benchmarks that need a GPU. Each is the start of its rows' names.
pub const GPU_GROUPS: [&str; 6] = ["ports", "printf", "ring", "read", "storage", "scale"];

/// The benchmarks on one GPU.
pub struct GpuBench(rig::Rig);

impl GpuBench {
    /// Compiles the kernels, which takes NVRTC.
    pub fn new(gpu: &Gpu) -> anyhow::Result<Self> {
        rig::Rig::new(gpu).map(Self)
    }

    /// How many threads the server is given.
    pub fn threads(&self) -> u32 {
        self.0.threads
    }

    /// Runs one of [`GPU_GROUPS`]. `peers` holds what others wrote.
    pub fn run(&self, group: &str, peers: &Path, report: Report) -> anyhow::Result<()> {
        match group {
            "ports" => ports::compare(&self.0, peers, report),
            "printf" => printf::compare(&self.0, report),
            "ring" => ring::compare(&self.0, report),
            "read" => reads::compare(&self.0, report),
            // libcufile refuses most other file systems on a machine with no udev data.
            "storage" => storage::compare(
                &self.0.gpu,
                &peers.join("libcufile.so.0"),
                "/dev/shm".as_ref(),
                report,
            ),
            "scale" => ports::scale(&self.0, report),
            _ => anyhow::bail!("there is no group {group:?}"),
        }
    }

    /// Measures the ports at many counts of warps and server threads, and draws that as SVG.
    pub fn plot(&self, path: &Path) -> anyhow::Result<()> {
        plot::write(&self.0, path)
    }
}

/// The settings with which one trial has the highest rate, so that a peer is measured at its best.
fn fastest<T>(
    settings: impl IntoIterator<Item = T>,
    rate: impl Fn(&T) -> anyhow::Result<f64>,
) -> anyhow::Result<T> {
    let trials =
        settings.into_iter().map(|it| Ok((rate(&it)?, it))).collect::<anyhow::Result<Vec<_>>>()?;
    Ok(trials.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).context("there is no peer")?.1)
}
