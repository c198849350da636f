//! The server of a case on real threads or a GPU, whether it is in this process or in another.

use std::io;
use std::sync::Arc;

use warpcall_server::Server;
use warpcall_world::OsThreads;

use super::foreign::{ForeignServer, Session, SharedFiles};
use super::rig::{Left, Regions, Rig, Stopwatch};
use super::{Ending, Job, watchdog};
use crate::RunError;
use crate::case::Region;
use crate::check::Monitor;
use crate::finding::Violation;
use crate::script::improviser::Talks;

/// What clients that have all ended leave.
pub(super) struct Finished {
    pub(super) warp_memory: Vec<Vec<u8>>,
    pub(super) talks: Talks,
}

/// A server that is ready for its clients.
pub(super) trait Service {
    /// Changes for as long as the server is at work.
    fn pulse(&self) -> u64;

    /// Whether the case is lost already.
    fn has_failed(&self) -> bool;

    /// Stops the server, once its clients have ended or been stopped.
    fn conclude(self: Box<Self>, clients: Result<Finished, Violation>) -> Result<Ending, RunError>;
}

/// Whose server a job gets, and so where its memory must lie.
pub(super) struct Provider<'a> {
    job: &'a Job,
    foreign: Option<(&'a ForeignServer, SharedFiles)>,
}

impl<'a> Provider<'a> {
    pub(super) fn new(job: &'a Job, foreign: Option<&'a ForeignServer>) -> io::Result<Self> {
        let with_files =
            |server| Ok::<_, io::Error>((server, SharedFiles::create(&job.plan.protocol)?));
        Ok(Self { job, foreign: foreign.map(with_files).transpose()? })
    }

    /// The file that `region` must be a mapping of, if another process shares it.
    pub(super) fn file(&self, region: Region) -> Option<std::os::fd::BorrowedFd<'_>> {
        self.foreign.as_ref()?.1.of(region)
    }

    pub(super) fn start(
        &self,
        regions: &Regions,
    ) -> Result<Result<Box<dyn Service + 'a>, Violation>, RunError> {
        regions.fill();
        Ok(match &self.foreign {
            None => Ok(Box::new(InProcess::start(self.job, regions.clone())?)),
            Some((server, files)) => {
                Session::start((server, files), self.job, regions)?.map(|it| Box::new(it) as _)
            }
        })
    }
}

struct InProcess {
    // The fields drop in this order, so that the server ends before its folder does.
    server: Server,
    rig: Rig,
    regions: Regions,
    monitor: Arc<Monitor>,
    stopwatch: Stopwatch,
}

impl InProcess {
    fn start(job: &Job, regions: Regions) -> Result<Self, RunError> {
        let (rig, host) = Rig::new(job)?;
        let monitor = Monitor::new(job.plan.clone(), regions.clone());
        let stopwatch = Stopwatch::start(host.clock.clone());
        let server = rig.serve((host, OsThreads), &regions, &monitor)?;
        Ok(Self { server, rig, regions, monitor, stopwatch })
    }
}

impl Service for InProcess {
    fn pulse(&self) -> u64 {
        self.monitor.writes()
    }

    fn has_failed(&self) -> bool {
        self.monitor.violation().is_some()
    }

    fn conclude(self: Box<Self>, clients: Result<Finished, Violation>) -> Result<Ending, RunError> {
        let Self { server, rig, regions, monitor, stopwatch } = *self;
        let shutdown = watchdog::shut_down(&rig.job, server)?;
        let left = clients.and_then(|Finished { warp_memory, talks }| {
            let (summary, time) = (shutdown?, stopwatch.read());
            let regions = regions.contents();
            Ok(Some(Left { warp_memory, talks, regions, summary, time, disturbed: false }))
        });
        rig.conclude(&monitor, left)
    }
}
