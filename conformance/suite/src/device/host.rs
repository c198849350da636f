//! A case on real threads: each runs one warp at a time on the Rust client.

use std::cell::RefCell;
use std::convert::Infallible;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::{io, thread};

use warpcall_wire::ports::{PortClient, Release};
use warpcall_world::{LaneMask, OsThreads, Round, SharedMemory, Threads, panic_message, run_warp};

use super::rig::Regions;
use super::service::{Finished, Provider};
use super::{Ending, Job, watchdog};
use crate::RunError;
use crate::case::{Plan, Protocol, WarpPlan};
use crate::finding::Rule;
use crate::script::Script;
use crate::script::improviser::{self, Talks};
use crate::script::interpreter::{self, Client};

const RESIDENT_WARPS: usize = 8;

/// Both words are relaxed: neither publishes anything, and joining a thread orders its results.
struct Launch<'a> {
    plan: &'a Plan,
    client: Client,
    next_warp: AtomicUsize,
    stop: AtomicBool,
}

/// Leaves the marks that a script would have, by which a hang is told.
fn mark_improvised((index, warp): (usize, &WarpPlan), talks: &Talks, memory: &mut [u8]) {
    for lane in 0..warp.width() {
        let is_open = |&step: &usize| {
            warp.steps[step].lanes.contains(lane) && !talks.contains_key(&(index, step, lane))
        };
        let steps_done = (0..warp.steps.len()).find(is_open).unwrap_or(warp.steps.len());
        Script::set_steps_done(memory, lane, steps_done);
    }
}

impl Launch<'_> {
    /// What generated port calls are made with, if those are what the plan has.
    fn improvising(&self) -> Option<(&PortClient, Release)> {
        match (&self.client, &self.plan.protocol) {
            (Client::Ports(client), Protocol::Ports(layout)) if self.plan.is_improvised() => {
                Some((client, layout.release()))
            }
            _ => None,
        }
    }

    /// Runs warps until none is left. Returns the memory and the improvised calls of each.
    fn run_warps(&self) -> Result<Vec<(usize, Vec<u8>, Talks)>, String> {
        let (parker, mut finished) = (OsThreads.parker(), Vec::new());
        while !self.stop.load(Ordering::Relaxed) {
            let index = self.next_warp.fetch_add(1, Ordering::Relaxed);
            let Some(warp) = self.plan.warps.get(index) else { break };
            let (memory, mut empty_rounds) = (RefCell::new(warp.script.memory.clone()), 0_u32);
            let (talks, improvising) = (RefCell::default(), self.improvising());
            let program = async |lane| match improvising {
                Some(ports) => Box::pin(improviser::run(&lane, ports, &warp.steps, &talks)).await,
                None => interpreter::run(&lane, &self.client, &warp.script.code, &memory).await,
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
            let (mut memory, talks) = (memory.into_inner(), talks.into_inner());
            if improvising.is_some() {
                mark_improvised((index, warp), &talks, &mut memory);
            }
            finished.push((index, memory, talks));
        }
        Ok(finished)
    }
}

pub(super) fn run(job: &Job, provider: &Provider) -> Result<Ending, RunError> {
    let plan = &*job.plan;
    let allocate = |(region, size)| {
        let memory = match provider.file(region) {
            Some(file) => SharedMemory::of_file(file, size)?,
            None => SharedMemory::zeroed(size),
        };
        Ok((region, Arc::new(memory) as _))
    };
    let regions = plan.protocol.regions().into_iter().map(allocate);
    let regions = Regions(regions.collect::<io::Result<_>>()?);
    let service = match provider.start(&regions)? {
        Ok(service) => service,
        Err(violation) => return Ok(Err(violation)),
    };

    let client = job.rust_client(&regions, None)?;
    let launch =
        Launch { plan, client, next_warp: AtomicUsize::new(0), stop: AtomicBool::new(false) };
    let (reason, ends) = thread::scope(|scope| {
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, || launch.run_warps());
        let threads: Result<Vec<_>, _> =
            (0..RESIDENT_WARPS.min(plan.warps.len())).map(spawn).collect();
        let have_ended =
            || Ok::<_, Infallible>(threads.iter().flatten().all(|thread| thread.is_finished()));
        let Ok(reason) = watchdog::await_clients(job, &*service, have_ended);
        launch.stop.store(true, Ordering::Relaxed);
        threads.map(|threads| {
            (reason, threads.into_iter().map(|thread| thread.join()).collect::<Vec<_>>())
        })
    })?;

    let collect = || {
        let mut finished = Vec::new();
        for end in ends {
            let end = end.unwrap_or_else(|panic| {
                Err(format!("a client panicked: {}", panic_message(&*panic)))
            });
            finished.extend(end.map_err(|fault| Rule::NoFaults.broken(fault))?);
        }
        finished.sort_unstable_by_key(|(index, ..)| *index);
        let (mut warp_memory, mut talks) = (Vec::new(), Talks::new());
        for (_, memory, own_talks) in finished {
            warp_memory.push(memory);
            talks.extend(own_talks);
        }
        watchdog::check_finished(plan, &warp_memory, reason)?;
        Ok(Finished { warp_memory, talks })
    };
    service.conclude(collect())
}
