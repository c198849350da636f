//! What the examples share: their flags, and how they end.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use warpcall_cuda::cudarc::driver::LaunchConfig;
use warpcall_cuda::{Gpu, GpuServer, GpuServerBuilder, Host, OsFiles, Permission};

/// What the kernel may do besides using the files under the working folder.
#[derive(clap::Args)]
pub struct Grants {
    /// Grants another folder, whose files are then named by their absolute paths
    #[arg(long, value_name = "PATH")]
    dir: Vec<PathBuf>,
    /// Grants sockets, commands, libraries, host-calls or host-memory
    #[arg(long, value_name = "NAME")]
    allow: Vec<Permission>,
}

impl Grants {
    pub fn server(&self, gpu: &Gpu) -> anyhow::Result<GpuServerBuilder> {
        let mut files = OsFiles::new(".").context("cannot open the working folder")?;
        for folder in &self.dir {
            files = files.grant(folder).with_context(|| format!("cannot open --dir {folder:?}"))?;
        }
        let server = GpuServer::builder(gpu, Host::new(files));
        Ok(self.allow.iter().copied().fold(server, GpuServerBuilder::allow))
    }
}

pub fn shape(blocks: u32, threads: u32) -> LaunchConfig {
    LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (threads, 1, 1), shared_mem_bytes: 0 }
}

/// The kernel's own exit code, or 2 if it could not be run.
pub fn conclude(outcome: anyhow::Result<Option<i32>>) -> ExitCode {
    match outcome {
        Ok(code) => ExitCode::from(code.unwrap_or(0) as u8),
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}
