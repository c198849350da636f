//! Noticing a hang on real threads and real hardware, where only time can tell.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use warpcall_server::{Server, Summary};
use warpcall_world::LaneMask;

use super::Job;
use super::service::Service;
use crate::RunError;
use crate::case::Plan;
use crate::finding::{Rule, Violation};
use crate::script::Script;

/// A case may take this many times its patience, however busy the server is.
pub(super) const PATIENCES_IN_ALL: u32 = 12;
const LOOK_INTERVAL: Duration = Duration::from_micros(200);
/// Another process's pulse takes a copy of its memory.
const PULSE_INTERVAL: Duration = Duration::from_millis(10);
const LISTED_GROUPS_MAX: usize = 6;

/// Waits for `has_ended`. Gives the reason for giving up instead, if there is one.
pub(super) fn await_clients<E>(
    job: &Job,
    service: &dyn Service,
    mut has_ended: impl FnMut() -> Result<bool, E>,
) -> Result<Option<String>, E> {
    let started = Instant::now();
    let (mut pulse, mut last_write, mut last_look) = (service.pulse(), started, started);
    while !has_ended()? {
        if last_look.elapsed() < PULSE_INTERVAL {
            thread::sleep(LOOK_INTERVAL);
            continue;
        }
        last_look = Instant::now();
        let now = service.pulse();
        if pulse != now {
            (pulse, last_write) = (now, last_look);
        }
        if last_write.elapsed() > job.patience {
            return Ok(Some(format!("the server has written nothing for {:?}", job.patience)));
        }
        if started.elapsed() / PATIENCES_IN_ALL > job.patience
            || service.has_failed()
            || job.interrupt.is_raised()
        {
            return Ok(Some(format!("the case was stopped after {:.1?}", started.elapsed())));
        }
    }
    Ok(None)
}

/// Says which lanes were in which step when the clients were stopped, if any had not finished.
pub(super) fn check_finished(
    plan: &Plan,
    warp_memory: &[Vec<u8>],
    reason: Option<String>,
) -> Result<(), Violation> {
    let mut stuck = Vec::new();
    for (index, (warp, memory)) in plan.warps.iter().zip(warp_memory).enumerate() {
        for (done, step) in warp.steps.iter().enumerate() {
            let lanes: LaneMask = step
                .lanes
                .lanes()
                .filter(|&lane| Script::steps_done(memory, lane) == done)
                .collect();
            stuck.extend((!lanes.is_empty()).then_some((index, lanes, done + 1, &step.title)));
        }
    }
    Rule::Termination.require(stuck.is_empty() && reason.is_none(), || {
        let mut message = reason.unwrap_or_else(|| "the kernel ended early".to_owned());
        for (warp, lanes, number, title) in stuck.iter().take(LISTED_GROUPS_MAX) {
            message += &format!("\nclient: warp {warp} {lanes}, still in step {number}: {title}");
        }
        if stuck.len() > LISTED_GROUPS_MAX {
            message += &format!("\nand {} more groups of lanes", stuck.len() - LISTED_GROUPS_MAX);
        }
        message
    })
}

/// Shuts the server down. One whose handler never returns is left behind, so that the run goes on.
pub(super) fn shut_down(job: &Job, server: Server) -> Result<Result<Summary, Violation>, RunError> {
    let (done, is_done) = mpsc::channel();
    thread::Builder::new().spawn(move || done.send(server.shutdown()))?;
    Ok(job.interrupt.receive(&is_done, job.patience).map_err(|_| {
        Rule::Termination.broken(format!("the server has not shut down after {:?}", job.patience))
    }))
}
