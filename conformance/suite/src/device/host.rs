//! A case on real threads: each runs one warp at a time on the Rust client.

use std::cell::RefCell;
use std::convert::Infallible;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;

use warpcall_world::{LaneMask, OsThreads, Round, SharedMemory, Threads, panic_message, run_warp};

use super::rig::{Left, Regions, Rig, Stopwatch};
use super::{Ending, Job, watchdog};
use crate::RunError;
use crate::case::Plan;
use crate::check::Monitor;
use crate::finding::Rule;
use crate::script::interpreter::{self, Client};

const RESIDENT_WARPS: usize = 8;

/// Both words are relaxed: neither publishes anything, and joining a thread orders its results.
struct Launch<'a> {
    plan: &'a Plan,
    client: Client,
    next_warp: AtomicUsize,
    stop: AtomicBool,
}

impl Launch<'_> {
    /// Runs warps until none is left. Returns the memory of each.
    fn run_warps(&self) -> Result<Vec<(usize, Vec<u8>)>, String> {
        let (parker, mut finished) = (OsThreads.parker(), Vec::new());
        while !self.stop.load(Ordering::Relaxed) {
            let index = self.next_warp.fetch_add(1, Ordering::Relaxed);
            let Some(warp) = self.plan.warps.get(index) else { break };
            let (memory, mut empty_rounds) = (RefCell::new(warp.script.memory.clone()), 0_u32);
            let program = async |lane| {
                interpreter::run(&lane, &self.client, &warp.script.code, &memory).await
            };
            let between_rounds = |round| {
                empty_rounds =
                    if round == Round::Waiting { empty_rounds.saturating_add(1) } else { 0 };
                parker.idle(empty_rounds);
                if self.stop.load(Ordering::Relaxed) {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            };
            run_warp(index as u32, LaneMask::first(self.plan.lanes), program, between_rounds)
                .map_err(|misuse| format!("a lane of warp {index} {misuse}"))?;
            finished.push((index, memory.into_inner()));
        }
        Ok(finished)
    }
}

pub(super) fn run(job: &Job) -> Result<Ending, RunError> {
    let ((rig, host), plan) = (Rig::new(job)?, &*job.plan);
    let allocate = |(region, size)| (region, Arc::new(SharedMemory::zeroed(size)) as _);
    let regions = Regions(plan.protocol.regions().into_iter().map(allocate).collect());
    regions.fill();
    let monitor = Monitor::new(job.plan.clone(), regions.clone());
    let stopwatch = Stopwatch::start(&host);
    let server = rig.serve((host, OsThreads), &regions, &monitor)?;

    let client = rig.client(&regions, None)?;
    let launch =
        Launch { plan, client, next_warp: AtomicUsize::new(0), stop: AtomicBool::new(false) };
    let (reason, ends) = thread::scope(|scope| {
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, || launch.run_warps());
        let threads: Result<Vec<_>, _> =
            (0..RESIDENT_WARPS.min(plan.warps.len())).map(spawn).collect();
        let have_ended =
            || Ok::<_, Infallible>(threads.iter().flatten().all(|thread| thread.is_finished()));
        let Ok(reason) = watchdog::await_clients(job, &monitor, have_ended);
        launch.stop.store(true, Ordering::Relaxed);
        threads.map(|threads| {
            (reason, threads.into_iter().map(|thread| thread.join()).collect::<Vec<_>>())
        })
    })?;
    let shutdown = watchdog::shut_down(job, server)?;

    let collect = || {
        let mut finished = Vec::new();
        for end in ends {
            let end = end.unwrap_or_else(|panic| {
                Err(format!("a client panicked: {}", panic_message(&*panic)))
            });
            finished.extend(end.map_err(|fault| Rule::NoFaults.broken(fault))?);
        }
        finished.sort_unstable_by_key(|(index, _)| *index);
        let warp_memory: Vec<_> = finished.into_iter().map(|(_, memory)| memory).collect();
        let summary = watchdog::check_finished(plan, &warp_memory, reason).and(shutdown)?;
        Ok(Some(Left {
            talks: Default::default(),
            warp_memory,
            regions: regions.contents(),
            summary,
            time: stopwatch.read(),
            disturbed: false,
        }))
    };
    rig.conclude(&monitor, collect())
}
