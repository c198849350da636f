//! NOPs over the ring, beside a loop that makes the same traffic and does nothing else.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use warpcall_cuda::GpuRing;
use warpcall_wire::ring::{Record, RingLayout, Status};
use warpcall_world::{Memory, Order, Scope};

use crate::rig::{LANES, Rig, arguments};
use crate::{Report, Row, Unit, alternate};

const WARP_REQUESTS: u32 = 80_000;
/// The bare loop has no guard against a lap, so no more lanes than this may be in it.
const BARE_SLOTS: u32 = 1 << 16;

pub(crate) fn ours(rig: &Rig, warps: u32, threads: u32) -> anyhow::Result<f64> {
    let rounds = WARP_REQUESTS / warps;
    let server = rig.server()?.ring_heaps(0, 0).ring_slots((2 * warps * LANES).next_power_of_two());
    let server = server.configure(|it| it.ring_drivers(threads)).start()?;
    let ran = rig.run("nops", warps, &server.ring().to_bytes(), &arguments![rounds])?;
    ran.rate((warps * rounds * LANES).into(), |_| rounds.into())
}

fn answer_bare(
    ring: &dyn Memory,
    layout: RingLayout,
    warp_requests: impl Iterator<Item = u32>,
    has_ended: &AtomicBool,
) {
    for ticket in warp_requests.flat_map(|first| first * LANES..(first + 1) * LANES) {
        let slot = RingLayout::slot_offset(layout.slot_of(ticket));
        let (status, data) = (slot + Record::STATUS, slot + Record::DATA);
        // Acquire: START publishes the record. Relaxed: the flag only ends a loop that would not.
        while ring.load(status, Order::Acquire, Scope::System) != Status::START.0 {
            if has_ended.load(Ordering::Relaxed) {
                return;
            }
        }
        // Relaxed: only the last store, a release, publishes anything.
        ring.store(status, Status::IN_PROGRESS.0, Order::Relaxed, Scope::System);
        let value = ring.load(data, Order::Relaxed, Scope::System);
        ring.store(data, value + 1, Order::Relaxed, Scope::System);
        ring.store(status, Status::COMPLETE.0, Order::Release, Scope::System);
    }
}

pub(crate) fn bare(rig: &Rig, (warps, threads, pause_ns): (u32, u32, u32)) -> anyhow::Result<f64> {
    let (layout, rounds) = (RingLayout::new(BARE_SLOTS)?, WARP_REQUESTS / warps);
    let (ring, has_ended) = (GpuRing::new(&rig.gpu, layout, 0, 0)?, &AtomicBool::new(false));
    let memory = &*ring.memory().ring;
    let ran = thread::scope(|scope| {
        for thread in 0..threads {
            let own = (thread..warps * rounds).step_by(threads as usize);
            scope.spawn(move || answer_bare(memory, layout, own, has_ended));
        }
        let ran =
            rig.run("bare_nops", warps, &ring.client().to_bytes(), &arguments![rounds, pause_ns]);
        // Relaxed: it publishes nothing.
        has_ended.store(true, Ordering::Relaxed);
        ran
    })?;
    ran.rate((warps * rounds * LANES).into(), |_| rounds.into())
}

pub(crate) fn compare(rig: &Rig, report: Report) -> anyhow::Result<()> {
    let (one_each, [few, many]) = (rig.multiprocessors, [4, 8].map(|it| rig.threads.min(it)));
    let settings = [(one_each, few, 0), (one_each, many, 4000), (4 * one_each, many, 20_000)];
    let best = crate::fastest(settings, |&settings| bare(rig, settings))?;
    let [ours, peer] =
        alternate([&mut || ours(rig, rig.full_warps(), rig.threads), &mut || bare(rig, best)])?;
    report(Row::new(
        "ring/nops",
        Unit::Calls,
        ours,
        (&format!("a bare loop, warps: {}", best.0), peer),
    ));
    Ok(())
}
