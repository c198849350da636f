//! A program on real threads, with a software device or a GPU.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use warpcall_world::{OsThreads, os_clock};

use super::bench::{Record, World};
use super::{Bench, End, Foreign, Program};
use crate::interrupt::Interrupt;
use crate::{Device, Rule, RunError};

/// Once a case has failed, its other threads get this long to end.
const GRACE: Duration = Duration::from_secs(2);

/// Also returns whether the program's threads had to be left behind.
pub(crate) fn run(
    program: &Program,
    (venue, device): (Device, Arc<dyn warpcall_world::Device>),
    foreign: Option<Foreign>,
    time_limit: Duration,
    interrupt: &Interrupt,
) -> Result<(End, bool), RunError> {
    let record = Arc::<Record>::default();
    let has_transcript = foreign.is_none();
    let bench = Bench::new(World {
        venue,
        device,
        threads: Arc::new(OsThreads),
        clock: os_clock(),
        simulated: None,
        foreign,

        record: record.clone(),
    });
    let ((done, is_done), program) = (mpsc::channel(), program.clone());
    thread::Builder::new().name("case".to_owned()).spawn(move || {
        bench.act(&*program);
        let lines = bench.take_lines();
        drop(bench);
        done.send(lines)
    })?;
    let started = Instant::now();
    let lines = loop {
        let is_last_wait = record.has_ended_early() || interrupt.ends(started, time_limit);
        match interrupt.receive(&is_done, GRACE.min(time_limit)) {
            Err(RecvTimeoutError::Timeout) if !is_last_wait => {}
            result => break result.ok(),
        }
    };
    let is_stuck = lines.is_none();
    record.remove_folder();
    let end = record.take_early_end().unwrap_or_else(|| match lines {
        Some(lines) => End::Finished(has_transcript.then_some(lines)),
        None => End::Failed(Rule::Termination.broken(format!(
            "the case has not ended after {time_limit:?}{}",
            record.whereabouts()
        ))),
    });
    Ok((end, is_stuck))
}
