//! Increments over the ports, beside LLVM's own clients and servers.

use std::fs;
use std::path::Path;

use anyhow::Context;
use warpcall_cuda::{GpuModule, Release};

use crate::llvm::{LLVM_PORTS, LlvmServer};
use crate::rig::{LANES, Rig, arguments};
use crate::{Figure, Report, Row, Unit, alternate};

const ROUND_TRIPS: u32 = 10_000;
const FULL_GPU_CALLS: u32 = 2_000_000;
/// LLVM's server is slower, and gets this much less to do.
const PEER_SHARE: u32 = 10;

#[derive(Clone, Copy)]
pub(crate) struct Load {
    pub(crate) warps: u32,
    pub(crate) calls: u32,
}

impl Load {
    fn rate(self, rig: &Rig, module: &GpuModule, client: &[u8]) -> anyhow::Result<f64> {
        let rounds = self.calls.div_ceil(self.warps);
        let ran = rig.run_of(module, "increments", self.warps, client, &arguments![rounds])?;
        ran.rate((self.warps * rounds).into(), |thread| thread + u64::from(rounds))
    }
}

/// Warp calls a second, on a new server.
pub(crate) fn ours(rig: &Rig, load: Load, drivers: u32, is_packed: bool) -> anyhow::Result<f64> {
    // The drivers' shares are ranges of ports, so a port for each warp keeps them all at work.
    let ports = if load.warps == 1 { LLVM_PORTS } else { load.warps };
    let server =
        rig.server()?.ring_heaps(0, 0).port_count(ports).configure(|it| it.port_drivers(drivers));
    let server = if is_packed { server.packed_lanes() } else { server }.start()?;
    load.rate(rig, &rig.module, &server.ports().to_bytes())
}

struct Peer {
    release: Release,
    server: LlvmServer,
    client: GpuModule,
}

impl Peer {
    fn load(rig: &Rig, peers: &Path, release: Release) -> anyhow::Result<Self> {
        let path = peers.join(format!("llvm{}.ptx", release.version()));
        let ptx = fs::read_to_string(&path).with_context(|| format!("cannot read {path:?}"))?;
        let client = GpuModule::from_ptx(&rig.gpu, &ptx)?;
        Ok(Self { release, server: LlvmServer::load(peers, release)?, client })
    }

    fn rate(&self, rig: &Rig, load: Load) -> anyhow::Result<f64> {
        let layout = self.server.layout(LANES)?;
        let region = rig.gpu.pinned(layout.region_bytes())?;
        let object =
            rig.gpu.stream().clone_htod(&layout.llvm_client_object(region.device_address()))?;
        let address = rig.address(&object).to_le_bytes();
        self.server.serving(layout, region.shared(), || load.rate(rig, &self.client, &address))?
    }
}

/// Compares both of our layouts with whichever release, under whichever of `peer_loads`, does best.
fn against_the_best(
    rig: &Rig,
    (name, unit): (&str, Unit),
    (load, drivers): (Load, u32),
    (peers, peer_loads): (&[Peer], &[Load]),
    report: Report,
) -> anyhow::Result<()> {
    let trials = peers.iter().flat_map(|peer| peer_loads.iter().map(move |&load| (peer, load)));
    let (peer, peer_load) = crate::fastest(trials, |&(peer, load)| peer.rate(rig, load))?;
    let [plain, packed, theirs]: [Figure; 3] = alternate([
        &mut || ours(rig, load, drivers, false),
        &mut || ours(rig, load, drivers, true),
        &mut || peer.rate(rig, peer_load),
    ])?;
    let peer = format!("{}, warps: {}", peer.release, peer_load.warps);
    report(Row::new(name, unit, plain, (&peer, theirs)));
    report(Row::new(&format!("{name}_packed"), unit, packed, (&peer, theirs)));
    Ok(())
}

pub(crate) fn compare(rig: &Rig, peers: &Path, report: Report) -> anyhow::Result<()> {
    let peers =
        [Release::Llvm19, Release::Llvm22, Release::Llvm23].map(|it| Peer::load(rig, peers, it));
    let peers = peers.into_iter().collect::<anyhow::Result<Vec<_>>>()?;
    let one = Load { warps: 1, calls: ROUND_TRIPS };
    against_the_best(
        rig,
        ("ports/round_trip", Unit::RoundTrips),
        (one, 1),
        (&peers, &[one]),
        report,
    )?;
    let full = Load { warps: rig.full_warps(), calls: FULL_GPU_CALLS };
    let peer_loads = [1, 8, 32]
        .map(|each| Load { warps: each * rig.multiprocessors, calls: full.calls / PEER_SHARE });
    against_the_best(
        rig,
        ("ports/full_gpu", Unit::Calls),
        (full, rig.threads),
        (&peers, &peer_loads),
        report,
    )
}

/// Ten times the work beside the usual, so that a ratio of 1 is linear time.
pub(crate) fn scale(rig: &Rig, report: Report) -> anyhow::Result<()> {
    let tenfold = Load { warps: rig.full_warps(), calls: FULL_GPU_CALLS };
    let fewer_calls = Load { calls: tenfold.calls / 10, ..tenfold };
    let fewer_warps = Load { warps: tenfold.warps / 10, ..fewer_calls };
    let rate = |load| move || ours(rig, load, rig.threads, true);
    let [all, calls, warps] =
        alternate([&mut rate(tenfold), &mut rate(fewer_calls), &mut rate(fewer_warps)])?;
    report(Row::new("scale/warps", Unit::Calls, all, ("a tenth of the warps", warps)));
    report(Row::new("scale/requests", Unit::Calls, all, ("a tenth of the calls", calls)));
    Ok(())
}
