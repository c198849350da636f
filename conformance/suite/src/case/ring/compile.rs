//! Turning requests into a script, and into the ranges that they use.

use std::ops::Range;

use warpcall_wire::ring::{
    Data, Data2, PROGRESS_BYTES_MAX, Record, Reply, RingOpcode, Scalar, TABLE_ENTRIES,
};
use warpcall_world::LaneMask;

use super::heap::stage_into;
use super::request::Name;
use super::{Answer, Pending, Published, Request, RingWarp};
use crate::case::cut::Acting;
use crate::case::{LanePlan, Readout, RingReadout, Value, WarpPlan};
use crate::script::{Cell, Frame, Instruction, Op, Sample, Span, put};

/// START, IN_PROGRESS and a final status.
const STATUS_SAMPLES: usize = 3;
const PROGRESS_SAMPLES_MAX: usize = 2 * TABLE_ENTRIES;

/// Where a lane finds a value that its answer binds to a name.
#[derive(Clone, Copy)]
pub(super) enum Source {
    /// At this offset in the record.
    Record(usize),
    Down {
        at: usize,
        length: usize,
    },
}

pub(super) type Bindings = Vec<(u32, &'static str, Source)>;

/// Emits the code that keeps what the answers in `frames` bind.
pub(super) fn bind(warp: &mut WarpPlan, lanes: LaneMask, frames: Cell, bindings: &Bindings) {
    let mut spans = None;
    for &(lane, name, source) in bindings {
        if let Source::Down { at, length } = source {
            let spans = *spans.get_or_insert_with(|| warp.script.array(lanes, Span::BYTES));
            let span = Span { at: warp.bind_handle(name).of(lane), length, other: at as u64 };
            span.store(&mut warp.script.memory, spans.of(lane));
        }
    }
    spans.into_iter().for_each(|spans| warp.script.emit_on(Op::Fetch, spans));
    for field in [Record::OFFSET, Record::DATA] {
        let from_field = bindings
            .iter()
            .filter(|binding| matches!(binding.2, Source::Record(at) if at == field));
        warp.for_each_handle(from_field.map(|&(lane, name, _)| (lane, name)), |warp, name| {
            let cell = warp.bind_handle(name);
            warp.script.copy(frames.plus(field), Op::Store, cell);
        });
    }
}

impl RingWarp<'_> {
    pub(super) fn publish(
        &mut self,
        opcode: Option<&'static RingOpcode>,
        number: u32,
        lanes: LaneMask,
        each: &mut dyn FnMut(u32) -> Request,
    ) -> Pending {
        let Some(lanes) = self.plan.sieve.admit(lanes, Acting::Alone) else { return Pending(None) };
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
        let (mut used_handles, mut bases, mut bindings) = (Vec::new(), Vec::new(), Bindings::new());
        for (lane, request) in requests {
            let (submitted, [room, room2]) =
                self.place(opcode, number, &request, spans.map(|spans| Some(spans?.of(lane))));
            let (frame, memory) = (Frame(frames.of(lane)), &mut self.plan.script.memory);
            put(memory, frame.0, &submitted.encode());
            put(memory, frame.0 + Frame::ROOM, &(room.len() as u32).to_le_bytes());
            put(memory, frame.0 + Frame::SAMPLES_MAX, &(samples_max as u32).to_le_bytes());
            if let Name::Handle(name) | Name::Socket(name) = request.name {
                used_handles.push((lane, name));
            }
            bases.extend(request.base.map(|name| (lane, name, request.offset)));
            if let Answer::Handle(name) = request.answer {
                let source = match opcode {
                    Some(opcode) if opcode.reply == Reply::Socket => Source::Record(Record::DATA),
                    _ => Source::Down { at: room.start, length: room.len().min(8) },
                };
                bindings.push((lane, name, source));
            }
            if let Value::Handle(name) = request.offset_out {
                bindings.push((lane, name, Source::Record(Record::OFFSET)));
            }
            let (sent, expected) = (request.fields(opcode), request.expected(opcode));
            let readout = RingReadout {
                frame,
                samples_max: samples_max as u32,
                opcode,
                submitted,
                room,
                room2,
                progress_values_min: request.progress_values_min,
                unfixed: request.unfixed.into(),
                has_base: request.base.is_some(),
                collected: true,
            };
            results.push(LanePlan { lane, sent, expected, readout: Readout::Ring(readout) });
        }

        let skip = self.plan.script.skip_unless_in(lanes);
        self.plan.for_each_handle(used_handles, |warp, name| {
            let handle = warp.handle(name);
            warp.script.copy(handle, Op::StoreHalf, frames.plus(Record::NAME));
        });
        for (lane, name, offset) in bases {
            self.plan.for_each_handle([(lane, name)], |warp, name| {
                let base = warp.handle(name);
                warp.script.emit_on(Op::Load, base);
                warp.script.emit(Instruction::new(Op::Add).immediate(offset.cast_unsigned()));
                warp.script.emit_on(Op::Store, frames.plus(Record::OFFSET));
            });
        }
        let script = &mut self.plan.script;
        spans.into_iter().flatten().for_each(|spans| script.emit_on(Op::Stage, spans));
        let passing = self.ring.tickets_pass;
        script.emit(Instruction::new(Op::Claim).cell(frames).immediate(passing.into()));
        match self.start_first {
            None => script.emit_on(Op::Publish, frames),
            Some(order) => script.emit(
                Instruction::new(Op::PublishStartFirst)
                    .cell(frames)
                    .immediate(order.releases().into()),
            ),
        }
        if passing {
            script.emit_on(Op::StartPassing, frames);
        }
        script.land(skip);
        let title =
            opcode.map_or_else(|| format!("opcode {number}"), |opcode| opcode.name.to_owned());
        Pending(Some(Published { title, lanes, frames, streamed, results, bindings }))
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

    /// The record for `request`, as upstream's client would translate it, and its results' rooms.
    fn place(
        &mut self,
        opcode: Option<&RingOpcode>,
        number: u32,
        request: &Request,
        [path_span, payload_span]: [Option<usize>; 2],
    ) -> (Record, [Range<usize>; 2]) {
        let Request { offset, count, data_at, misalignment, .. } = *request;
        if data_at.is_some() && self.ring.up.fixed_bytes.is_none() {
            self.plan.note_mistake("`data_at` needs `heap_bytes`".to_owned());
        }
        let name = match &request.name {
            Name::Raw(name) => *name,
            Name::Handle(_) => [0, 0],
            Name::Socket(_) => [0, Record::SOCKET],
            Name::Path(path) => {
                let start = self.stage(path_span, path, None, 0);
                [start, start.wrapping_add(path.len() as i32)]
            }
        };
        let (compression, data) =
            (request.compression.0, [data_at.unwrap_or(0), Record::NO_RESULT]);
        let mut record =
            Record { opcode: number, offset, count, name, data, compression, ..Record::default() };
        record.progress = request.progress.cast_unsigned();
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
        let mut room2 = 0..0;
        let counted = opcode.is_some_and(|opcode| opcode.data2 == Data2::Counted).then_some(count);
        if let Some(length) = counted.or(request.room2.map(i64::from)) {
            (record.data2[0], room2) = self.ring.down.place(length, None, misalignment);
            record.data2[1] = record.data2[0].wrapping_add(length as i32);
        }
        (record, [room, room2])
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
