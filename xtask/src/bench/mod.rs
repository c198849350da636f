//! `cargo xtask bench`.

mod criterion;
mod host;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use warpcall_benches::{GPU_GROUPS, GpuBench, Row};
use warpcall_cuda::Gpu;

use self::host::HOST_GROUPS;
use crate::interop::{peers, say};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Device {
    Host,
    Cuda,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// Without one, all of the device's. For host: cpu, engine, machine, idle. For cuda: ports, printf, ring, read, storage, scale.
    #[arg(value_name = "GROUP")]
    groups: Vec<String>,
    /// What the clients run on.
    #[arg(long, default_value = "host", ignore_case = true)]
    device: Device,
    /// Writes a row for each comparison.
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Draws the ports' latency and rate against warps and server threads, as SVG. It needs cuda.
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Takes the peers from this folder, instead of building them.
    #[arg(long, value_name = "DIR")]
    peers: Option<PathBuf>,
    /// Only builds the peers, into this folder, for a machine that has a GPU and no compilers.
    #[arg(long, value_name = "DIR", exclusive = true)]
    build_peers: Option<PathBuf>,
    /// Compares the PTX machine with this revision's, instead of with native loops.
    #[arg(long, value_name = "REV")]
    against: Option<String>,
}

impl Arguments {
    fn groups(&self) -> anyhow::Result<Vec<&'static str>> {
        let all = if self.device == Device::Cuda { &GPU_GROUPS[..] } else { &HOST_GROUPS[..] };
        for asked in &self.groups {
            let is_known = all.iter().any(|group| asked.eq_ignore_ascii_case(group));
            ensure!(is_known, "this device has no group {asked:?}; it has {}", all.join(", "));
        }
        let is_asked = |group: &&str| self.groups.iter().any(|it| it.eq_ignore_ascii_case(group));
        Ok(all.iter().copied().filter(|it| self.groups.is_empty() || is_asked(it)).collect())
    }

    /// The folder of peers, which is filled if `groups` need it.
    fn peers(&self, groups: &[&str]) -> anyhow::Result<PathBuf> {
        if let Some(folder) = &self.peers {
            ensure!(folder.is_dir(), "{folder:?} is no folder; --build-peers makes one");
            return Ok(std::path::absolute(folder)?);
        }
        let folder = crate::target_folder()?.join("bench/peers");
        if groups.iter().any(|group| ["cpu", "ports", "storage"].contains(group)) {
            peers::build(&folder, self.device == Device::Cuda)?;
        }
        Ok(folder)
    }
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    if let Some(folder) = &arguments.build_peers {
        return peers::build(folder, true).map(|()| ExitCode::SUCCESS);
    }
    let (groups, is_cuda) = (arguments.groups()?, arguments.device == Device::Cuda);
    ensure!(is_cuda || arguments.plot.is_none(), "--plot needs --device cuda");
    ensure!(!is_cuda || arguments.against.is_none(), "--against is for --device host");
    for path in [&arguments.json, &arguments.plot].into_iter().flatten() {
        warpcall::check_report(path)?;
    }
    let gpu = is_cuda.then(|| Gpu::open(0)).transpose()?;
    let bench = gpu.as_ref().map(GpuBench::new).transpose()?;
    if let Some((gpu, bench)) = gpu.as_ref().zip(bench.as_ref()) {
        say(&format!("{}, with {} server threads", gpu.name()?, bench.threads()));
    }
    // A peer that is not to be had costs only the groups that need it.
    let peers = arguments.peers(&groups).or_else(|error| {
        ensure!(arguments.peers.is_none(), error);
        say(&format!("the peers are incomplete: {error:#}"));
        Ok(crate::target_folder()?.join("bench/peers"))
    })?;

    say(&Row::heading());
    let (mut rows, mut have_all_run) = (Vec::new(), true);
    for group in groups {
        let report = &mut |row: Row| {
            say(&row.to_string());
            rows.push(row);
        };
        let outcome = match &bench {
            Some(bench) => bench.run(group, &peers, report),
            None => host::run(group, &peers, arguments.against.as_deref(), report),
        };
        if let Err(error) = outcome {
            say(&format!("FAIL {group}: {error:#}"));
            have_all_run = false;
        }
    }
    arguments.json.as_deref().map(|path| warpcall::write_report(path, &rows)).transpose()?;
    bench.zip(arguments.plot.as_deref()).map(|(bench, path)| bench.plot(path)).transpose()?;
    Ok(if have_all_run { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
