//! Describing a ring case, and compiling its requests.

mod heap;
mod request;

use std::collections::BTreeMap;

use warpcall_wire::ring::{
    Data, PROGRESS_BYTES_MAX, Record, RingLayout, RingOpcode, Scalar, TABLE_ENTRIES,
};
use warpcall_world::LaneMask;

use self::heap::{Heap, stage_into};
use self::request::Name;
pub use self::request::{Answer, Request};
use super::{FILLER, Heaps, LanePlan, Plan, Protocol, Readout, RingReadout, Scenario, WarpPlan};
use crate::script::{Cell, Frame, Instruction, Op, Sample, Span, put};

/// START, IN_PROGRESS and a final status.
const STATUS_SAMPLES: usize = 3;
const PROGRESS_SAMPLES_MAX: usize = 2 * TABLE_ENTRIES;

/// The ring of a [`Scenario`].
pub struct Ring {
    slots: u32,
    first_ticket: u32,
    up: Heap,
    up_image: Vec<u8>,
    down: Heap,
    opcodes: BTreeMap<u32, &'static RingOpcode>,
}

impl Default for Ring {
    fn default() -> Self {
        let (up, down) = (Heap::default(), Heap::default());
        Self {
            slots: 64,
            first_ticket: 0,
            up,
            up_image: Vec::new(),
            down,
            opcodes: BTreeMap::new(),
        }
    }
}

impl Scenario<Ring> {
    /// Sets the number of slots: 64 by default.
    pub fn slots(&mut self, slots: u32) {
        self.protocol.slots = slots;
    }

    /// Starts the ticket counter somewhere other than 0.
    pub fn first_ticket(&mut self, ticket: u32) {
        self.protocol.first_ticket = ticket;
    }

    /// Fixes the size of both heaps, which otherwise just fit the case. Call it before any warp.
    pub fn heap_bytes(&mut self, bytes: usize) {
        (self.protocol.up.fixed_bytes, self.protocol.down.fixed_bytes) = (Some(bytes), Some(bytes));
    }

    /// Adds a warp.
    pub fn warp(&mut self, describe: impl FnOnce(&mut RingWarp)) {
        let mut warp = RingWarp { ring: &mut self.protocol, plan: WarpPlan::new(), uncollected: 0 };
        describe(&mut warp);
        if warp.uncollected > 0 {
            warp.plan.note_mistake("a request was submitted and never collected".to_owned());
        }
        let plan = warp.plan;
        self.add_warp(plan);
    }

    /// Adds `count` warps. `describe` is told which of them it describes.
    pub fn warps(&mut self, count: u32, mut describe: impl FnMut(u32, &mut RingWarp)) {
        (0..count).for_each(|index| self.warp(|warp| describe(index, warp)));
    }

    pub(super) fn into_ring_plan(self) -> Result<Plan, String> {
        self.into_plan(|mut ring| {
            let layout = RingLayout::new(ring.slots).map_err(|error| error.to_string())?;
            ring.up_image.resize(ring.up.size()?, FILLER);
            let heaps = Heaps { up: ring.up_image, down_bytes: ring.down.size()? };
            Ok(Protocol::Ring {
                layout: layout.starting_at(ring.first_ticket),
                heaps,
                opcodes: ring.opcodes,
            })
        })
    }
}

/// Requests that have been published and not yet waited for.
#[must_use = "a request that is not collected keeps its slot"]
pub struct Pending {
    title: String,
    lanes: LaneMask,
    frames: Cell,
    streamed: bool,
    results: Vec<LanePlan>,
    /// The lanes that expect a handle, its name, and where it will be in the down heap.
    new_handles: Vec<(u32, &'static str, usize)>,
}

/// One warp of a ring case. Lanes go through the steps that include them, each at its own pace.
pub struct RingWarp<'a> {
    ring: &'a mut Ring,
    plan: WarpPlan,
    uncollected: usize,
}

impl RingWarp<'_> {
    /// Each of `lanes` makes a request and waits for its answer.
    pub fn request(
        &mut self,
        opcode: &'static RingOpcode,
        lanes: LaneMask,
        each: impl FnMut(u32) -> Request,
    ) {
        let pending = self.publish(Some(opcode), opcode.number, lanes, each);
        self.collect(pending);
    }

    /// Lane 0 makes a request and waits for its answer.
    pub fn request_one(&mut self, opcode: &'static RingOpcode, request: Request) {
        self.request(opcode, LaneMask::only(0), |_| request.clone());
    }

    /// Lane 0 makes a request with an opcode that has no declaration.
    pub fn request_undeclared(&mut self, number: u32, request: Request) {
        let pending = self.publish(None, number, LaneMask::only(0), |_| request.clone());
        self.collect(pending);
    }

    /// Each of `lanes` publishes a request and goes on. Too many at once for the ring's slots
    /// deadlock, since a slot is freed only when its request is collected.
    pub fn submit(
        &mut self,
        opcode: &'static RingOpcode,
        lanes: LaneMask,
        each: impl FnMut(u32) -> Request,
    ) -> Pending {
        let pending = self.publish(Some(opcode), opcode.number, lanes, each);
        self.plan.step(format!("submit {}", opcode.name), lanes, |_| Vec::new());
        pending
    }

    /// Waits for the answers to requests that this warp submitted, and frees their slots.
    pub fn collect(&mut self, pending: Pending) {
        let Pending { title, lanes, frames, streamed, results, new_handles } = pending;
        self.uncollected = self.uncollected.wrapping_sub(1);
        self.plan.step(title, lanes, |warp| {
            warp.script.emit(Instruction::new(Op::Await).cell(frames).immediate(streamed.into()));
            if !new_handles.is_empty() {
                let spans = warp.script.array(lanes, Span::BYTES);
                for (lane, name, at) in new_handles {
                    let span =
                        Span { at: warp.bind_handle(name).of(lane), length: 4, other: at as u64 };
                    span.store(&mut warp.script.memory, spans.of(lane));
                }
                warp.script.emit_on(Op::Fetch, spans);
            }
            warp.script.emit_on(Op::Release, frames);
            results
        });
    }

    /// Each of `lanes` takes a ticket and never publishes a request with it.
    pub fn stall(&mut self, lanes: LaneMask) {
        self.plan.step("take a ticket and never use it".to_owned(), lanes, |warp| {
            let frames = warp.script.array(lanes, Frame::BYTES);
            warp.script.emit_on(Op::Claim, frames);
            Vec::new()
        });
    }

    /// A barrier for `lanes`.
    pub fn sync(&mut self, lanes: LaneMask) {
        self.plan.sync(lanes);
    }

    /// Gives all of `lanes` the handle that the lowest of them holds under `name`.
    pub fn share(&mut self, name: &'static str, lanes: LaneMask) {
        self.plan.share(name, lanes);
    }

    fn publish(
        &mut self,
        opcode: Option<&'static RingOpcode>,
        number: u32,
        lanes: LaneMask,
        mut each: impl FnMut(u32) -> Request,
    ) -> Pending {
        self.uncollected += 1;
        self.ring.opcodes.extend(opcode.map(|opcode| (number, opcode)));
        let requests: Vec<_> = lanes.lanes().map(|lane| (lane, each(lane))).collect();
        let streamed = opcode.is_some_and(|opcode| opcode.data == Data::StreamedResult);
        let progress_samples =
            requests.iter().filter(|_| streamed).map(|(_, request)| progress_samples(request));
        let samples_max = STATUS_SAMPLES + progress_samples.max().unwrap_or(0);

        let script = &mut self.plan.script;
        let frames = script.array(lanes, Frame::BYTES + Sample::BYTES * samples_max);
        let mut spans_if = |needed: fn(&Request) -> bool| {
            requests
                .iter()
                .any(|(_, request)| needed(request))
                .then(|| script.array(lanes, Span::BYTES))
        };
        let spans = [
            spans_if(|request| matches!(request.name, Name::Path(_))),
            spans_if(|request| request.payload.is_some()),
        ];

        let mut results = Vec::with_capacity(requests.len());
        let (mut used_handles, mut new_handles) = (Vec::new(), Vec::new());
        for (lane, request) in requests {
            let (submitted, room) =
                self.place(opcode, number, &request, spans.map(|spans| Some(spans?.of(lane))));
            let (frame, memory) = (Frame(frames.of(lane)), &mut self.plan.script.memory);
            put(memory, frame.0, &submitted.encode());
            put(memory, frame.0 + Frame::ROOM, &(room.len() as u32).to_le_bytes());
            put(memory, frame.0 + Frame::SAMPLES_MAX, &(samples_max as u32).to_le_bytes());
            if let Name::Handle(name) = request.name {
                used_handles.push((lane, name));
            }
            if let (Answer::Handle(name), 4..) = (&request.answer, room.len()) {
                new_handles.push((lane, *name, room.start));
            }
            let (samples_max, progress_values_min) =
                (samples_max as u32, request.progress_values_min);
            let readout =
                RingReadout { frame, samples_max, opcode, submitted, room, progress_values_min };
            let (sent, expected) = (request.fields(opcode), request.answer.fields(opcode));
            results.push(LanePlan { lane, sent, expected, readout: Readout::Ring(readout) });
        }

        let skip = self.plan.script.skip_unless_in(lanes);
        self.plan.for_each_handle(used_handles, |warp, name| {
            let handle = warp.handle(name);
            warp.script.copy(handle, Op::StoreHalf, frames.plus(Record::NAME));
        });
        let script = &mut self.plan.script;
        spans.into_iter().flatten().for_each(|spans| script.emit_on(Op::Stage, spans));
        script.emit_on(Op::Claim, frames);
        script.emit_on(Op::Publish, frames);
        script.land(skip);
        let title =
            opcode.map_or_else(|| format!("opcode {number}"), |opcode| opcode.name.to_owned());
        Pending { title, lanes, frames, streamed, results, new_handles }
    }

    /// Arranges for `bytes` to be staged, if their range is valid. Returns where they start.
    fn stage(
        &mut self,
        span: Option<usize>,
        bytes: &[u8],
        at: Option<i32>,
        misalignment: usize,
    ) -> i32 {
        let (start, range) = self.ring.up.place(bytes.len() as i64, at, misalignment);
        if let Some(span) = span.filter(|_| !range.is_empty()) {
            self.plan.script.span_of(span, bytes, range.start as u64);
            stage_into(&mut self.ring.up_image, range.start, bytes);
        }
        start
    }

    /// The record for `request`, as upstream's client would translate it, and its result's room.
    fn place(
        &mut self,
        opcode: Option<&RingOpcode>,
        number: u32,
        request: &Request,
        [path_span, payload_span]: [Option<usize>; 2],
    ) -> (Record, std::ops::Range<usize>) {
        let Request { offset, count, data_at, misalignment, .. } = *request;
        if data_at.is_some() && self.ring.up.fixed_bytes.is_none() {
            self.plan.note_mistake("`data_at` needs `heap_bytes`".to_owned());
        }
        let name = match &request.name {
            Name::Raw(name) => *name,
            Name::Handle(_) => [0, 0],
            Name::Path(path) => {
                let start = self.stage(path_span, path, None, 0);
                [start, start.wrapping_add(path.len() as i32)]
            }
        };
        let (compression, data) =
            (request.compression.0, [data_at.unwrap_or(0), Record::NO_RESULT]);
        let mut record =
            Record { opcode: number, offset, count, name, data, compression, ..Record::default() };
        if let Some(payload) = &request.payload {
            if opcode.is_some_and(|opcode| opcode.offset == Scalar::PayloadStart) {
                record.offset = self.stage(payload_span, payload, None, misalignment).into();
            } else {
                record.data[0] = self.stage(payload_span, payload, data_at, misalignment);
            }
        }
        let mut room = 0..0;
        if let Some(length) = opcode.and_then(|opcode| opcode.room(count)) {
            (record.data[0], room) = self.ring.down.place(length, data_at, misalignment);
        } else if opcode.is_some_and(|opcode| opcode.data == Data::None) && data_at.is_none() {
            // Upstream's server would leave a -1 in place, so clients must not submit one.
            record.data = [0, 0];
        }
        (record, room)
    }
}

/// Enough samples for every progress value that a read is likely to publish.
fn progress_samples(request: &Request) -> usize {
    let step = if request.compression.has_table() {
        request.compression.block_bytes()
    } else {
        PROGRESS_BYTES_MAX
    };
    let pieces = usize::try_from(request.count).unwrap_or(0) / step.clamp(1, PROGRESS_BYTES_MAX);
    (pieces + 2).min(PROGRESS_SAMPLES_MAX)
}
