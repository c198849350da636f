//! One case with a server in another process.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use warpcall_server::Event;
use warpcall_wire::ports::Side;
use warpcall_wire::ring::program;
use warpcall_world::os_clock;
use xxhash_rust::xxh3::xxh3_64;

use super::ForeignServer;
use super::ending::{Remains, Reports, ended, obeys};
use super::handover::{self, SharedFiles};
use super::process::{Process, Start};
use crate::RunError;
use crate::case::{Plan, Protocol, Region};
use crate::check::{Observed, untapped};
use crate::device::folder::Folder;
use crate::device::rig::{Regions, Stopwatch};
use crate::device::service::{Finished, Service};
use crate::device::{Ending, Job};
use crate::finding::{Rule, Violation};

pub(crate) struct Session<'a> {
    // The fields drop in this order, so that nothing runs while the folder is removed.
    process: Process<'a>,
    stage: Stage<'a>,
}

struct Stage<'a> {
    job: &'a Job,
    regions: Regions,
    folder: Folder,
    stopwatch: Stopwatch,
    /// The memory when the server said that it was ready.
    at_first: BTreeMap<Region, Vec<u8>>,
}

/// The ports or the ring.
fn main_region(plan: &Plan) -> Region {
    if let Protocol::Ports(_) = plan.protocol { Region::Ports } else { Region::Ring }
}

impl<'a> Session<'a> {
    /// Starts a process, and waits until it is ready.
    pub(in crate::device) fn start(
        (server, files): (&'a ForeignServer, &SharedFiles),
        job: &'a Job,
        regions: &Regions,
    ) -> Result<Result<Self, Violation>, RunError> {
        let plan = &*job.plan;
        if !job.case.setup.is_memory_dirty {
            let memory = &*regions.0[&main_region(plan)];
            match plan.protocol {
                Protocol::Ports(layout) => layout.initialise(memory),
                Protocol::Ring { layout, .. } => layout.initialise(memory),
            }
            .map_err(|error| job.bad_case(error))?;
        }
        let folder = Folder::create_in(server.janitor.folder(), &plan.scene.before)?;
        let stopwatch = Stopwatch::start(os_clock());
        let variables = handover::describing(&plan.protocol, &job.case.setup, &folder.granted());
        let start = Start { variables, memory: files.all(), input: plan.scene.stdin.clone() };
        let process = Process::start(server, start)?;

        let reports = || Reports::parse(&process.said.whole_lines());
        let has_spoken = || !reports().is_ok_and(|reports| reports.ready_in.is_none());
        process.wait_for(job.patience, has_spoken);
        let (was_ready, at_first) = (has_spoken(), regions.contents());
        let stage = Stage { job, regions: regions.clone(), folder, stopwatch, at_first };
        let checked = reports().and_then(|reports| stage.check_ready(&reports));
        if was_ready && checked.is_ok() {
            return Ok(Ok(Self { process, stage }));
        }
        let remains = process.finish();
        let violation = match (remains.check_quiet().and(checked), remains.status) {
            (Err(violation), _) => violation,
            (Ok(()), Some(status)) => ended(status, "before it said that it was ready"),
            (Ok(()), None) => Rule::Termination
                .broken(format!("the server had not said `ready` after {:?}", job.patience)),
        };
        Ok(Err(remains.explaining(violation)))
    }
}

impl Service for Session<'_> {
    fn pulse(&self) -> u64 {
        let plan = &self.stage.job.plan;
        let memory = &self.stage.regions.0[&main_region(plan)];
        let mut flags = match plan.protocol {
            Protocol::Ports(layout) => vec![0; layout.header(0)],
            Protocol::Ring { .. } => vec![0; memory.size()],
        };
        memory.read(0, &mut flags);
        xxh3_64(&flags)
    }

    fn has_failed(&self) -> bool {
        let is_unasked = |status| self.stage.asked_ending(status).is_none();
        self.process.is_flooding()
            || self.process.status().is_some_and(is_unasked)
            || Reports::parse(&self.process.said.whole_lines()).is_err()
    }

    fn conclude(self: Box<Self>, clients: Result<Finished, Violation>) -> Result<Ending, RunError> {
        let Self { mut process, stage } = *self;
        let ended_early = process.status().is_some();
        // A server that has left its clients hanging would only be waited for once more.
        if clients.is_ok() {
            process.tell_to_stop();
            process.await_end(stage.job.patience);
        }
        let remains = process.finish();
        let observed = stage.observe(&remains, clients, ended_early);
        Ok(observed.map(Some).map_err(|violation| remains.explaining(violation)))
    }
}

impl Stage<'_> {
    /// No client may start before this has passed: a relative path would lead somewhere else.
    fn check_ready(&self, reports: &Reports) -> Result<(), Violation> {
        let Some(folder) = &reports.ready_in else { return Ok(()) };
        let is_granted = Path::new(folder).is_absolute()
            && fs::canonicalize(folder).is_ok_and(|it| it == self.folder.granted());
        Rule::HandOver.require(is_granted, || {
            format!(
                "the server is ready in {:?}, and should have moved to $WARPCALL_FOLDER",
                format!("{folder:.200}")
            )
        })?;
        match self.job.plan.protocol {
            Protocol::Ports(layout) => untapped::check_idle(layout, &self.at_first[&Region::Ports]),
            Protocol::Ring { .. } => Ok(()),
        }
    }

    /// The case's EXIT or ABORT, if a process that ended so has obeyed it.
    fn asked_ending(&self, status: std::process::ExitStatus) -> Option<&Event> {
        let first = self.job.plan.scene.events.iter().find(|event| event.exit_code().is_some());
        first.filter(|ending| obeys(status, ending))
    }

    fn observe(
        &self,
        remains: &Remains,
        clients: Result<Finished, Violation>,
        ended_early: bool,
    ) -> Result<Observed, Violation> {
        let plan = &*self.job.plan;
        remains.check_quiet()?;
        let Reports { endings: mut events, open_handles, .. } = Reports::parse(&remains.said)?;
        let obeyed = remains.status.and_then(|status| self.asked_ending(status));
        if let Some(status) = remains.status.filter(|_| ended_early && obeyed.is_none()) {
            let mut violation = ended(status, "before it was told to stop");
            let stuck =
                clients.as_ref().err().into_iter().flat_map(|it| it.message.lines().skip(1));
            violation.message.extend(stuck.map(|line| format!("\n{line}")));
            return Err(violation);
        }
        let Finished { warp_memory, talks } = clients?;
        match obeyed {
            Some(ending) if events.is_empty() => events.push(ending.clone()),
            Some(_) => {}
            None => remains.check_success("once it was told to stop", self.job.patience)?,
        }

        let regions = self.regions.contents();
        let mut exit_code = events.iter().find_map(Event::exit_code);
        let mut unanswered = Vec::new();
        match plan.protocol {
            Protocol::Ring { .. } => {
                exit_code = exit_code.or(program::exit_code(&*self.regions.0[&Region::Ring]));
            }
            Protocol::Ports(layout) => {
                let [at_first, at_last] = [&self.at_first, &regions].map(|it| &it[&Region::Ports]);
                untapped::check_untouched(plan, layout, at_first, at_last)?;
                unanswered = untapped::ports_of(Side::Server, layout, at_last);
            }
        }
        // A process that obeys an EXIT does not live to give the port back.
        let ports_excused = untapped::check_kept(plan, &unanswered, obeyed.is_some())?;
        // The other events are for an embedder, so they are taken on trust.
        events.extend(plan.scene.events.iter().filter(|it| it.exit_code().is_none()).cloned());
        let files = self.folder.contents().map_err(|error| {
            Rule::Expectation
                .broken(format!("the server left a folder that is unreadable: {error}"))
        })?;
        Ok(Observed {
            warp_memory,
            talks,
            regions,
            tally: None,
            files,
            outputs: remains.own_outputs(),
            events,
            ports_excused,
            exit_code,
            open_handles,
            time: self.stopwatch.read(),
            disturbed: false,
            remarks: remains.remarks(),
        })
    }
}
