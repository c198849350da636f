//! A server on both protocols, with a client that never waits, and a host that can misbehave.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use warpcall_server::{Builder, Event, Limits, ManualServer, Server};
use warpcall_wire::ports::{Header, PortLayout, PortOpcode, Release, Side};
use warpcall_wire::ring::{Record, RingLayout, RingMemory, RingOpcode, Status, header};
use warpcall_world::{Host, LaneMask, Memory, Order, OsThreads, Scope, SharedMemory, Update};

use crate::mood::Mood;

pub const SLOTS: u32 = 2048;
/// Each slot has this much of each heap.
pub const SHARE: usize = 512;

pub fn limits(change: impl FnOnce(&mut Limits)) -> Limits {
    let mut limits = Limits::default();
    change(&mut limits);
    limits
}

pub fn port_layout() -> PortLayout {
    PortLayout::new(Release::Llvm22, 4, 32).unwrap()
}

pub struct Fixture {
    pub folder: tempfile::TempDir,
    pub mood: Arc<Mood>,
    pub events: Arc<Mutex<Vec<Event>>>,
    pub ring: RingMemory,
    pub ports: Arc<dyn Memory>,
}

impl Fixture {
    pub fn new() -> (Self, Builder) {
        let (fixture, builder) = Self::without_event_handler();
        let events = fixture.events.clone();
        (fixture, builder.on_event(move |event| events.lock().unwrap().push(event)))
    }

    pub fn without_event_handler() -> (Self, Builder) {
        let (folder, layout) = (tempfile::tempdir().unwrap(), RingLayout::new(SLOTS).unwrap());
        let memory = |size| Arc::new(SharedMemory::zeroed(size));
        let heap = || memory(SHARE * SLOTS as usize);
        let ring = RingMemory { ring: memory(layout.ring_bytes()), up: heap(), down: heap() };
        let ports = memory(port_layout().region_bytes());
        let fixture = Self { folder, mood: Arc::default(), events: Arc::default(), ring, ports };
        let host = Host::os(&fixture.folder).unwrap().with_streams(fixture.mood.clone());
        let builder = Server::builder(host.with_faults(fixture.mood.clone()), Arc::new(OsThreads))
            .ring(layout, fixture.ring.clone())
            .ports(port_layout(), fixture.ports.clone());
        (fixture, builder)
    }

    /// Publishes a request in the next slot. `target` is a path, or a digit for a standard stream.
    pub fn submit(&self, opcode: &RingOpcode, target: &str, offset: i64, payload: &[u8]) -> u32 {
        let slot = self.take_slot();
        let start = SHARE * slot as usize;
        self.ring.up.write(start, &[payload, target.as_bytes()].concat());
        let path = [payload.len(), payload.len() + target.len()].map(|end| (start + end) as i32);
        let (name, count) =
            (target.parse().map_or(path, |handle| [handle, 0]), payload.len() as i64);
        let data = [start as i32, -1];
        self.publish(
            slot,
            Record { opcode: opcode.number, offset, count, name, data, ..Record::default() },
        );
        slot
    }

    /// The same for `count` bytes at `start` in a heap, which may be beyond the slot's share.
    pub fn submit_large(&self, opcode: &RingOpcode, name: [i32; 2], start: i32, count: i64) -> u32 {
        let slot = self.take_slot();
        self.publish(
            slot,
            Record { opcode: opcode.number, count, name, data: [start, -1], ..Record::default() },
        );
        slot
    }

    /// Publishes `record`, with the slot's share of each heap as its data, and `payload` in that.
    pub fn submit_record(&self, opcode: &RingOpcode, record: Record, payload: &[u8]) -> u32 {
        let slot = self.take_slot();
        let start = SHARE * slot as usize;
        self.ring.up.write(start, payload);
        self.publish(slot, Record { opcode: opcode.number, data: [start as i32, -1], ..record });
        slot
    }

    /// Waits for a server that has threads of its own.
    pub fn wait(&self, slot: u32) -> Record {
        until(|| self.record(slot).status.is_final());
        self.record(slot)
    }

    /// Frees a slot that has been answered.
    pub fn release(&self, slot: u32) {
        let status = RingLayout::slot_offset(slot) + Record::STATUS;
        self.ring.ring.store(status, Status::HANDLED.0, Order::Release, Scope::System);
    }

    pub fn take_slot(&self) -> u32 {
        self.ring.ring.update(header::TICKETS, Update::Add(1), Order::Relaxed, Scope::System)
            % SLOTS
    }

    pub fn publish(&self, slot: u32, record: Record) {
        self.ring.ring.write(RingLayout::slot_offset(slot), &record.encode());
        self.ring.ring.store(
            RingLayout::slot_offset(slot) + Record::STATUS,
            Status::START.0,
            Order::Release,
            Scope::System,
        );
    }

    pub fn record(&self, slot: u32) -> Record {
        let (at, mut bytes) = (RingLayout::slot_offset(slot), [0; Record::BYTES]);
        let status =
            Status(self.ring.ring.load(at + Record::STATUS, Order::Acquire, Scope::System));
        self.ring.ring.read(at, &mut bytes);
        Record { status, ..Record::decode(&bytes) }
    }

    /// A slot's status, and how many bytes its answer says were moved.
    pub fn answer(&self, slot: u32) -> (Status, i64) {
        let record = self.record(slot);
        (record.status, if record.status.is_final() { record.data_length() } else { 0 })
    }

    pub fn result(&self, slot: u32) -> Vec<u8> {
        let mut bytes = vec![0; self.answer(slot).1 as usize];
        self.ring.down.read(SHARE * slot as usize, &mut bytes);
        bytes
    }
}

/// The deadline only turns a hang into a failure.
#[track_caller]
pub fn until(mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::yield_now();
    }
}

/// Enough turns for anything that can finish to do so, with jobs run as one worker would run them.
pub fn settle(server: &mut ManualServer) {
    for _ in 0..5000 {
        server.poll();
        server.run_job();
    }
}

pub fn post(fixture: &Fixture, port: u32, header: Header, mailbox: u32) {
    let layout = port_layout();
    fixture.ports.write(layout.header(port), &header.encode(layout.release()));
    fixture.ports.store(layout.outbox(Side::Client, port), mailbox, Order::Release, Scope::System);
}

pub fn server_outbox(fixture: &Fixture, port: u32) -> u32 {
    fixture.ports.load(port_layout().outbox(Side::Server, port), Order::Acquire, Scope::System)
}

pub fn header(opcode: &PortOpcode, lanes: u64) -> Header {
    Header {
        lanes: LaneMask(lanes),
        opcode: opcode.number.in_release(port_layout().release()).unwrap(),
    }
}

/// Does all that the server can do without waiting.
pub fn run_dry(server: &mut ManualServer) {
    while server.poll() || server.run_job() {}
}
