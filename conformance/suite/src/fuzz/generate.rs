//! Drawing a workload from the declarations. Nothing here knows an opcode.

use warpcall_wire::ports::{Packet, PortLayout, Release, Side};
use warpcall_wire::ring::{Compression, Record, RingLayout};
use warpcall_world::LaneMask;

use super::compile::RELEASES;
use super::fields::{ClientField, Resource, Shape, client_fields, makes, uses};
use super::workload::{CALLS_MAX, Call, Datum, LaneCall, Temper, WARPS_MAX, Wire, Workload};
use super::{Draw, Target};
use crate::case::Scribble;
use crate::{Declaration, Region, Suite, Value};

/// For all lanes of a call together. A port takes some hundred steps for what a ring copies in one.
const RING_BULK_BYTES: usize = 140_000;
const PORT_BULK_BYTES: usize = 8_000;
/// Lanes beyond this many repeat the values of the first.
const VARIANTS_MAX: usize = 3;

struct Generation<'a, 'b> {
    draw: &'a mut Draw<'b>,
    suite: &'a Suite,
    wire: Wire,
    /// The opcode that this workload is about.
    theme: Declaration,
    /// Every opcode that the wire has.
    opcodes: Vec<Declaration>,
}

/// `themes` are the opcodes to concentrate on, and there is at least one.
pub(super) fn workload(
    draw: &mut Draw,
    suite: &Suite,
    themes: &[Declaration],
    target: Target,
) -> Workload {
    let theme = draw.one_of(themes);
    let mut opcodes = suite.opcodes();
    opcodes.retain(|opcode| opcode.is_ring() == theme.is_ring());
    let wire = if theme.is_ring() {
        Wire::Ring {
            slots: draw.one_of(&[64, 1, 2, 4]),
            first_ticket: draw.one_of(&[0, u32::MAX - 2, i32::MAX as u32]),
        }
    } else {
        let number = |release, opcode: &Declaration| match opcode {
            Declaration::Port(opcode) => opcode.number.in_release(release),
            Declaration::Ring(_) => None,
        };
        let mut releases = RELEASES.to_vec();
        releases.retain(|&release| {
            let numbers: Vec<_> =
                opcodes.iter().filter_map(|opcode| number(release, opcode)).collect();
            let is_taken_twice =
                (1..numbers.len()).any(|index| numbers[..index].contains(&numbers[index]));
            let mut needed =
                suite.own_opcodes.iter().chain([&theme]).filter(|opcode| !opcode.is_ring());
            !is_taken_twice && needed.all(|opcode| number(release, opcode).is_some())
        });
        let release = if releases.is_empty() { RELEASES[0] } else { draw.one_of(&releases) };
        opcodes.retain(|opcode| number(release, opcode).is_some());
        Wire::Ports {
            llvm: release.version(),
            ports: draw.one_of(&[1, 2, 4]),
            lanes: draw.one_of(&[32, 32, 64]),
        }
    };
    let server = if draw.once_in(8) {
        draw.one_of(&[Temper::Cramped, Temper::Locked])
    } else {
        Temper::Generous
    };
    let mut generation = Generation { draw, suite, wire, theme, opcodes };
    let scribbles = if target == Target::Hostile { 1 + generation.draw.below(12) } else { 0 };
    let scribbles = (0..scribbles).map(|_| generation.scribble()).collect();
    let warps = (0..generation.draw.one_of(&[1, 1, 2, 2, 3, WARPS_MAX]))
        .map(|_| generation.warp())
        .collect();
    Workload { wire, server, warps, scribbles }
}

impl Generation<'_, '_> {
    fn lanes(&mut self) -> LaneMask {
        let width = if let Wire::Ports { lanes, .. } = self.wire { lanes } else { 8 };
        let lanes = match self.draw.below(16) {
            0..=8 => 1,
            9..=12 => self.draw.within(1..=15) as u64,
            13 => 1 << self.draw.below(width as usize),
            14 => 1 << (width - 1) | self.draw.number().cast_unsigned(),
            _ => u64::MAX,
        };
        LaneMask(lanes & LaneMask::first(width).0)
    }

    fn warp(&mut self) -> Vec<Call> {
        let (mut calls, mut made, usual_lanes) = (Vec::new(), Vec::new(), self.lanes());
        for _ in 0..=self.draw.below(CALLS_MAX / 2) {
            let opcode = self.opcode();
            let lanes = if self.draw.once_in(6) { self.lanes() } else { usual_lanes };
            for resource in uses(opcode) {
                if !made.contains(&resource)
                    && !self.draw.once_in(8)
                    && let Some(maker) = self.any(|opcode| makes(opcode) == Some(resource))
                {
                    made.push(resource);
                    calls.push(self.call(maker, lanes));
                }
            }
            made.extend(makes(opcode));
            calls.push(self.call(opcode, lanes));
        }
        calls
    }

    fn any(&mut self, suits: impl Fn(Declaration) -> bool) -> Option<Declaration> {
        let suitable: Vec<_> =
            self.opcodes.iter().copied().filter(|&opcode| suits(opcode)).collect();
        (!suitable.is_empty()).then(|| self.draw.one_of(&suitable))
    }

    /// The theme, an opcode that works on the same kind of thing, or any.
    fn opcode(&mut self) -> Declaration {
        let resources = |opcode| uses(opcode).into_iter().chain(makes(opcode));
        let themes: Vec<Resource> = resources(self.theme).collect();
        let other = match self.draw.below(8) {
            0..=3 => None,
            4..=6 => {
                self.any(|opcode| resources(opcode).any(|resource| themes.contains(&resource)))
            }
            _ => self.any(|_| true),
        };
        other.unwrap_or(self.theme)
    }

    fn call(&mut self, opcode: Declaration, lanes: LaneMask) -> Call {
        let bulk = if opcode.is_ring() { RING_BULK_BYTES } else { PORT_BULK_BYTES };
        self.draw.bulk_max = bulk / lanes.count() as usize;
        let variants = (lanes.count() as usize).min(VARIANTS_MAX);
        let variants: Vec<_> =
            (0..variants).map(|_| values(self.draw, self.suite, opcode)).collect();
        let lanes = lanes.lanes().zip(variants.iter().cycle());
        Call {
            opcode: opcode.name().to_owned(),
            lanes: lanes.map(|(lane, values)| LaneCall { lane, values: values.clone() }).collect(),
            converged: !opcode.is_ring() && self.draw.once_in(3),
        }
    }

    /// Most land on a word that means something, with a value that nearly does.
    fn scribble(&mut self) -> Scribble {
        let draw = &mut *self.draw;
        draw.bulk_max = 2 * Packet::BYTES;
        let (region, at) = match self.wire {
            Wire::Ring { slots, first_ticket } => {
                let slot = first_ticket.wrapping_add(draw.below(4) as u32) % slots;
                match draw.below(8) {
                    0..=3 => (
                        Region::Ring,
                        RingLayout::slot_offset(slot) + 4 * draw.below(Record::BYTES / 4),
                    ),
                    4 => (Region::Ring, RingLayout::slot_offset(slot) + Record::STATUS),
                    5 => (Region::Ring, 4 * draw.below(6)),
                    _ => (draw.one_of(&[Region::Up, Region::Down, Region::Ring]), draw.below(512)),
                }
            }
            Wire::Ports { llvm, ports, lanes } => {
                let release = Release::from_version(llvm);
                let layout = PortLayout::new(release.unwrap_or(Release::Llvm23), ports, lanes)
                    .expect("the drawn layouts are valid");
                let port = draw.below(ports as usize) as u32;
                let at = match draw.below(8) {
                    0..=2 => layout
                        .outbox(draw.one_of(&[Side::Client, Side::Client, Side::Server]), port),
                    3 | 4 => layout.header(port) + 4 * draw.below(4),
                    5 | 6 => layout.slot(port, draw.below(2) as u32) + 8 * draw.below(4),
                    _ => draw.below(layout.region_bytes()),
                };
                (Region::Ports, at)
            }
        };
        let bytes = match draw.below(8) {
            0..=2 => draw.one_of(&[1_u32, 0, 1, 3, 4]).to_le_bytes().into(),
            3 => vec![draw.below(256) as u8],
            4 | 5 => draw.number().to_le_bytes()[..4].into(),
            6 => draw.number().to_le_bytes().into(),
            _ => draw.bytes(),
        };
        let longest = draw.one_of(&[8, 30, 250]);
        Scribble { delay: draw.below(longest) as u16, region, at, bytes }
    }
}

pub(super) fn datum_of((name, value): (&str, Value)) -> Option<(String, Datum)> {
    match value {
        Value::Int(number) => Some((name.to_owned(), Datum::Int(number))),
        Value::Bits(bits) => Some((name.to_owned(), Datum::Int(bits.into()))),
        Value::Bytes(bytes) => Some((name.to_owned(), Datum::Bytes(bytes.to_vec()))),
        _ => None,
    }
}

pub(super) fn values(draw: &mut Draw, suite: &Suite, opcode: Declaration) -> Vec<(String, Datum)> {
    let generator = suite.generators.iter().find(|(known, _)| *known == opcode);
    let given = generator.map(|(_, generator)| generator(draw).sent).unwrap_or_default();
    let mut values: Vec<_> = given.into_iter().filter_map(datum_of).collect();
    let mut fields = client_fields(opcode);
    let is_given = |field: &ClientField| values.iter().any(|(name, _)| name == field.name);
    let targets: Vec<_> = fields.iter().copied().filter(|field| field.is_target).collect();
    let target =
        (!targets.is_empty() && !targets.iter().any(is_given)).then(|| draw.one_of(&targets).name);
    fields.retain(|field| !is_given(field) && (!field.is_target || Some(field.name) == target));

    let rounds = 1 + draw.below(3);
    for field in fields {
        for _ in 0..if field.repeats { rounds } else { 1 } {
            values.push((field.name.to_owned(), datum(draw, field.shape)));
        }
    }
    values
}

fn datum(draw: &mut Draw, shape: Shape) -> Datum {
    match shape {
        Shape::Number => Datum::Int(draw.number()),
        Shape::Length => Datum::Int(draw.length()),
        Shape::Flag => Datum::Int(draw.once_in(4).into()),
        Shape::Misalignment => Datum::Int(if draw.once_in(4) { draw.within(1..=7) } else { 0 }),
        Shape::Compression => Datum::Int(compression(draw).0.into()),
        Shape::Bytes => Datum::Bytes(draw.bytes()),
        Shape::Text => Datum::Bytes(draw.text()),
        Shape::Path => Datum::Bytes(draw.path()),
        Shape::Names(_) => match draw.below(8) {
            0..=4 => Datum::Held { held: draw.one_of(&[0, 0, 1, 2]) },
            // The standard streams, and the first handles that anyone is given.
            5 | 6 => Datum::Int(draw.one_of(&[0, 1, 2, 3, 4, 8, 12])),
            _ => Datum::Int(draw.number()),
        },
    }
}

fn compression(draw: &mut Draw) -> Compression {
    let codec = match draw.below(8) {
        0 | 1 => return Compression::RAW,
        2 => Compression::LZ4_FRAME,
        3 => Compression::LZ4_BLOCK,
        4 => Compression::ZSTD,
        5 | 6 => Compression::lz4_block_stream(draw.length() as u32),
        _ => return Compression(draw.within(0..=u32::MAX.into()) as u32),
    };
    if draw.once_in(3) { codec } else { codec.at_speed(draw.below(12) as u32) }
}
