//! What every device sets up in the same way: the host, the checkers, the server and the client.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, PoisonError};

use warpcall_server::{Event, Server, SetupError, Summary};
use warpcall_wire::ports::{PortClient, Side};
use warpcall_wire::ring::{RingClient, RingMemory};
use warpcall_world::{
    CapturedStreams, Clock, Host, Memory, Order, OsFiles, Output, Scope, Threads,
};

use super::folder::Folder;
use super::sandbox::{self, Cap};
use super::{Ending, Job, doorbell};
use crate::RunError;
use crate::case::{FILLER, GRANTED, Protocol, Region};
use crate::check::{Monitor, Observed, Peek, check_generated_events, check_no_handler_faulted};
use crate::finding::Violation;
use crate::script::improviser::Talks;
use crate::script::interpreter::Client;

/// Enough for requests to overtake each other, and for a port's driver to depend on its number.
const WORKERS: usize = 2;
const PORT_DRIVERS: u32 = 2;

/// A case's allocations. On a GPU the client's own state is not among them.
#[derive(Clone)]
pub(super) struct Regions(pub(super) BTreeMap<Region, Arc<dyn Memory>>);

impl Peek for Regions {
    fn word(&self, region: Region, at: usize) -> u32 {
        // Relaxed: a checker must not add an ordering that the server lacks.
        self.0[&region].load(at, Order::Relaxed, Scope::System)
    }
}

impl Regions {
    fn shared(&self) -> impl Iterator<Item = (Region, &Arc<dyn Memory>)> {
        self.0
            .iter()
            .map(|(&region, memory)| (region, memory))
            .filter(|(region, _)| *region != Region::ClientState)
    }

    pub(super) fn fill(&self) {
        self.shared().for_each(|(_, memory)| memory.write(0, &vec![FILLER; memory.size()]));
    }

    /// Call it only once both sides have ended.
    pub(super) fn contents(&self) -> BTreeMap<Region, Vec<u8>> {
        let copy = |(region, memory): (Region, &Arc<dyn Memory>)| {
            let mut bytes = vec![0; memory.size()];
            memory.read(0, &mut bytes);
            (region, bytes)
        };
        self.shared().map(copy).collect()
    }
}

fn ring_memory(mut memory: impl FnMut(Region) -> Arc<dyn Memory>) -> RingMemory {
    RingMemory { ring: memory(Region::Ring), up: memory(Region::Up), down: memory(Region::Down) }
}

fn quarantined_port(event: &Event) -> Option<u32> {
    if let Event::Quarantined { port, .. } = event { Some(*port) } else { None }
}

pub(super) struct Rig {
    pub(super) job: Job,
    folder: Folder,
    cap: Option<Arc<Cap>>,
    streams: Arc<CapturedStreams>,
    events: Arc<Mutex<Vec<Event>>>,
}

impl Rig {
    pub(super) fn new(job: &Job) -> io::Result<(Self, Host)> {
        let folder = Folder::create(&job.plan.scene.before)?;
        let streams = Arc::new(CapturedStreams::with_input(job.plan.scene.stdin.clone()));
        let host =
            Host::new(OsFiles::named(folder.granted(), GRANTED)?).with_streams(streams.clone());
        let cap = job.plan.generated.as_ref().map(|generated| Cap::new(generated.file_bytes_max));
        let host = cap.iter().cloned().fold(host, sandbox::confine);
        Ok((Self { job: job.clone(), folder, cap, streams, events: Arc::default() }, host))
    }

    pub(super) fn bad_case(&self, error: impl ToString) -> RunError {
        self.job.bad_case(error)
    }

    /// Starts the server, and then the checkers.
    pub(super) fn serve(
        &self,
        (host, threads): (Host, impl Threads + 'static),
        regions: &Regions,
        monitor: &Arc<Monitor>,
    ) -> Result<Server, RunError> {
        let memory = |region| {
            let tapped = monitor.tap(Side::Server, region, regions.0[&region].clone());
            self.job.case.intercept(Side::Server, region, tapped)
        };
        let events = self.events.clone();
        let threads = Arc::new(threads);
        let builder = Server::builder(host, threads.clone())
            .workers(WORKERS)
            .port_drivers(PORT_DRIVERS)
            .on_trace(|line| warpcall_sim::note(line))
            .on_event(move |event| match event {
                // The user asked for it, and it says nothing about the case.
                Event::Stalled { .. } => _ = writeln!(io::stderr(), "warpcall: {event}"),
                _ => {
                    warpcall_sim::note(&event);
                    events.lock().unwrap_or_else(PoisonError::into_inner).push(event);
                }
            });
        let builder = match self.job.plan.protocol {
            Protocol::Ring { layout, .. } => builder.ring(layout, ring_memory(memory)),
            Protocol::Ports(layout) => builder.ports(layout, memory(Region::Ports)),
        };
        let builder = doorbell::attach(builder, (&self.job, regions), &*threads);
        let server = self.job.case.configure(builder).start().map_err(|error| match error {
            SetupError::Environment { .. } | SetupError::Spawn(_) => RunError::Server(error),
            _ => self.bad_case(error),
        })?;
        // The checkers take the client's word for who owns what.
        if self.job.plan.scribbles().is_empty() {
            monitor.arm();
        }
        Ok(server)
    }

    /// What the monitor saw comes first, since whatever ended the run may have followed from it.
    pub(super) fn conclude(
        &self,
        monitor: &Monitor,
        left: Result<Option<Left>, Violation>,
    ) -> Result<Ending, RunError> {
        let events =
            std::mem::take(&mut *self.events.lock().unwrap_or_else(PoisonError::into_inner));
        let count = |left: &Left| doorbell::check_count(&self.job.plan, left);
        let left = left.and_then(|left| left.iter().try_for_each(count).map(|()| left));
        let violation = monitor.violation();
        if violation.is_none()
            && let Err(violation) = check_generated_events(&self.job.plan, &events)
        {
            return Ok(Err(violation));
        }
        let Left { warp_memory, talks, regions, summary, time, disturbed } = match violation
            .map_or(left, Err)
        {
            Ok(Some(left)) => left,
            Ok(None) => return Ok(check_no_handler_faulted(&self.job.plan, &events).map(|()| None)),
            Err(mut violation) => {
                // A quarantine is often the reason for a hang.
                let raised =
                    events.iter().take(4).map(|event| format!("\nthe server said: {event}"));
                violation.message.extend(raised);
                return Ok(Err(violation));
            }
        };
        let outputs = [Output::Stdout, Output::Stderr].map(|output| self.streams.written(output));
        let files = self.folder.contents()?;
        Ok(Ok(Some(Observed {
            remarks: String::new(),
            warp_memory,
            talks,
            regions,
            tally: Some(monitor.take_tally()),
            files,
            outputs,
            ports_excused: events.iter().filter_map(quarantined_port).collect(),
            events,
            exit_code: summary.exit_code,
            open_handles: Some(summary.open_handles),
            time,
            disturbed: disturbed || self.cap.as_ref().is_some_and(|cap| cap.has_refused()),
        })))
    }
}

impl Job {
    /// The Rust client. Only in the simulator can a `monitor` watch it without ordering it.
    pub(super) fn rust_client(
        &self,
        regions: &Regions,
        monitor: Option<&Arc<Monitor>>,
    ) -> Result<Client, RunError> {
        let memory = |region| {
            let mut memory = regions.0[&region].clone();
            if let Some(monitor) = monitor.filter(|_| region != Region::ClientState) {
                memory = monitor.tap(Side::Client, region, memory);
            }
            self.case.intercept(Side::Client, region, memory)
        };
        let state = memory(Region::ClientState);
        match self.plan.protocol {
            Protocol::Ring { layout, .. } => {
                RingClient::new(layout, ring_memory(memory), state).map(Client::Ring)
            }
            Protocol::Ports(layout) => PortClient::new(layout, memory(Region::Ports), state)
                .map(|client| Client::Ports(doorbell::ringing(client, (self, regions)))),
        }
        .map_err(|error| self.bad_case(error))
    }
}

/// Times a run on its host's clock.
pub(super) struct Stopwatch {
    clock: Arc<dyn Clock>,
    started: i64,
}

impl Stopwatch {
    pub(super) fn start(clock: Arc<dyn Clock>) -> Self {
        Self { started: clock.wall().as_micros() as i64, clock }
    }

    pub(super) fn read(&self) -> RangeInclusive<i64> {
        self.started..=self.clock.wall().as_micros() as i64
    }
}

/// What is left of a run in which both sides ended.
pub(super) struct Left {
    pub(super) warp_memory: Vec<Vec<u8>>,
    pub(super) talks: Talks,
    pub(super) regions: BTreeMap<Region, Vec<u8>>,
    pub(super) summary: Summary,
    pub(super) time: RangeInclusive<i64>,
    pub(super) disturbed: bool,
}
