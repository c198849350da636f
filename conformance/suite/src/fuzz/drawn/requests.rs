//! Drawing the requests of one seed.

use warpcall_wire::ports::opcodes::tag;
use warpcall_world::LaneMask;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Drawn, Manner};
use crate::fuzz::fields::{ClientField, Resource, Shape, client_fields, field_of, makes, uses};
use crate::fuzz::workload::{CALLS_MAX, Call, Datum, LaneCall, Temper, WARPS_MAX, Wire, Workload};
use crate::fuzz::{Draw, generate};
use crate::{Declaration, Suite};

const INPUT_WORDS: u64 = 64 << 10;
const MANY_WARPS: usize = 24;
/// For all lanes of a call together. Each lane of a port still gets three packets.
const RING_BULK_BYTES: usize = 70_000;
const PORT_BULK_BYTES: usize = 4_200;
const LANE_BULK_BYTES_MIN: usize = 200;
const RING_LANES: u32 = 8;

struct Drawing<'a> {
    drawn: &'a Drawn,
    draw: Draw<'a>,
    suite: Suite,
    width: u32,
    /// A write to an idle lane's slot shows only if no call at all has that lane.
    allowed: LaneMask,
}

impl Drawn {
    pub(crate) fn workload(&self, seed: u64) -> Workload {
        let word = |index: u64| xxh3_64_with_seed(&index.to_le_bytes(), seed).to_le_bytes();
        let input: Vec<_> = (0..INPUT_WORDS).flat_map(word).collect();
        let (mut draw, opcode) = (Draw::new(&input), self.entry().opcode);
        let (wire, width) = if opcode.is_ring() {
            let first_ticket = draw.one_of(&[0, u32::MAX - 2, i32::MAX as u32]);
            (Wire::Ring { slots: draw.one_of(&[64, 1, 4]), first_ticket }, RING_LANES)
        } else {
            let lanes = if self.manner == Manner::Wide { 64 } else { 32 };
            let llvm = self.file.releases_of(opcode)[0].version();
            (Wire::Ports { llvm, ports: draw.one_of(&[1, 2, 4]), lanes }, lanes)
        };
        let all = LaneMask::first(width).0;
        let idle = match seed % 4 {
            0 => 1 << draw.below(width as usize),
            1 => 0,
            2 => 1,
            _ => 1 << (width - 1) | 1 << draw.below(width as usize),
        };
        let allowed = LaneMask(all & !idle);
        let mut drawing = Drawing { drawn: self, draw, suite: Suite::new(), width, allowed };
        let (warps, rounds) = match self.manner {
            Manner::ManyWarps => (MANY_WARPS, 2),
            Manner::Example(_) => (WARPS_MAX, 1),
            _ => (WARPS_MAX, CALLS_MAX / 2),
        };
        let warps = (0..warps).map(|_| drawing.warp(rounds)).collect();
        Workload { wire, server: Temper::Generous, warps, scribbles: Vec::new() }
    }

    /// Whether this case could have drawn `workload`, so that failing it is the handler's fault.
    pub(crate) fn admits(&self, workload: &Workload) -> bool {
        let cast = self.cast();
        let is_ordinary = |calls: &Vec<Call>| {
            let mut fresh = Vec::new();
            calls.iter().all(|call| {
                let Some(&opcode) = cast.iter().find(|it| it.name() == call.opcode) else {
                    return false;
                };
                let suits = |lane: &LaneCall, field: &ClientField| {
                    let mut given = lane.values.iter().filter(|(name, _)| name == field.name);
                    match field.shape {
                        Shape::Length => given.all(|(_, it)| !matches!(it, Datum::Int(..0))),
                        Shape::Names(resource) if !field.is_target || given.clone().count() > 0 => {
                            given.next().is_some_and(|(_, it)| *it == self.usual(resource))
                                && (self.maker(resource).is_none()
                                    || fresh.contains(&(resource, lane.lane)))
                        }
                        _ => true,
                    }
                };
                let fields = client_fields(opcode);
                let is_ordinary = call.lanes.iter().all(|it| fields.iter().all(|of| suits(it, of)));
                fresh.retain(|(resource, _)| !uses(opcode).contains(resource));
                fresh.extend(call.lanes.iter().filter_map(|it| Some((makes(opcode)?, it.lane))));
                is_ordinary
            })
        };
        let stays_inside = |call: &Call| {
            let opcodes = cast.iter().filter(|it| it.name() == call.opcode);
            let mut fields = opcodes.flat_map(|&opcode| client_fields(opcode));
            fields.all(|field| {
                let mut values = call.lanes.iter().flat_map(|lane| &lane.values);
                !values.any(|(name, datum)| {
                    matches!((field.shape, datum), (Shape::Path, Datum::Bytes(path))
                        if name == field.name && leaves_the_folder(path))
                })
            })
        };
        // Cutting a harmless path short can leave an absolute one, and nothing confines the handler.
        workload.warps.iter().flatten().all(stays_inside)
            && (self.manner == Manner::Hostile || workload.warps.iter().all(is_ordinary))
    }

    /// The newest that the lane was given, or with no maker standard output or 0.
    fn usual(&self, resource: Resource) -> Datum {
        match (self.maker(resource), resource) {
            (Some(_), _) => Datum::Held { held: 0 },
            (None, Resource::File) if self.entry().opcode.is_ring() => Datum::Int(1),
            (None, Resource::File) => Datum::Int(tag::STDOUT as i64),
            (None, _) => Datum::Int(0),
        }
    }
}

fn leaves_the_folder(path: &[u8]) -> bool {
    let mut parts = path.split(|byte| b"/\0".contains(byte));
    path.starts_with(b"/") || parts.any(|part| part == b".." || part == b"escape")
}

impl Drawing<'_> {
    fn lanes(&mut self) -> LaneMask {
        let lane = self.draw.below(self.width as usize) as u32;
        let lanes = match self.draw.below(8) {
            0 => 1,
            1 | 2 => 1 << lane,
            3 => LaneMask::first(lane + 1).0,
            4 | 5 => self.draw.within(i64::MIN..=i64::MAX).cast_unsigned(),
            _ => u64::MAX,
        };
        let lanes = LaneMask(lanes & self.allowed.0);
        if lanes.is_empty() { LaneMask::only(self.allowed.leader()) } else { lanes }
    }

    fn warp(&mut self, rounds: usize) -> Vec<Call> {
        let (cast, is_hostile) = (self.drawn.cast(), self.drawn.manner == Manner::Hostile);
        let (mut calls, mut lanes) = (Vec::new(), self.lanes());
        for _ in 0..rounds {
            let is_guest = is_hostile && self.draw.once_in(2);
            let opcode = if is_guest { self.draw.one_of(&cast) } else { cast[0] };
            // Hostile lanes mostly stay together, so that they hold handles to misuse.
            if !is_hostile || self.draw.once_in(3) {
                lanes = self.lanes();
            }
            // Nothing says which opcode ends a handle's life, so an ordinary call gets a new one.
            let mut makers: Vec<_> =
                uses(opcode).iter().flat_map(|&it| self.drawn.maker(it)).collect();
            makers.sort_by_key(|maker| maker.name());
            makers.dedup();
            makers.retain(|_| !is_hostile || self.draw.once_in(2));
            if calls.len() + makers.len() < CALLS_MAX {
                calls.extend(makers.into_iter().chain([opcode]).map(|it| self.call(it, lanes)));
            }
        }
        calls
    }

    fn call(&mut self, opcode: Declaration, lanes: LaneMask) -> Call {
        let is_large = opcode.is_ring() && self.drawn.manner != Manner::ManyWarps;
        let bulk = if is_large { RING_BULK_BYTES } else { PORT_BULK_BYTES };
        self.draw.bulk_max = LANE_BULK_BYTES_MIN.max(bulk / lanes.count() as usize);
        let example = match self.drawn.manner {
            Manner::Example(index) if opcode == self.drawn.entry().opcode => {
                Some(&self.drawn.entry().examples[index].sent)
            }
            _ => None,
        };
        let (fields, mut clear) = (client_fields(opcode), Vec::new());
        let conditions = fields.iter().filter(|field| match opcode {
            Declaration::Port(opcode) => opcode.branches_on(field.name),
            Declaration::Ring(_) => false,
        });
        let has_conditions = conditions.clone().count() > 0;
        // One lane is enough to set a condition, so it would hardly ever be clear by chance.
        clear.extend(conditions.filter(|_| self.draw.once_in(2)).map(|field| field.name));
        let is_kept = |field: ClientField| match example {
            Some(given) => {
                let stands_for_it =
                    |it: &ClientField| it.name == field.name || (it.is_target && field.is_target);
                let mut names = fields.iter().filter(|it| stands_for_it(it)).map(|it| it.name);
                let is_given = names.any(|name| given.iter().any(|(known, _)| *known == name));
                matches!(field.shape, Shape::Names(_)) && !is_given
            }
            None => matches!(field.shape, Shape::Names(_)) || !clear.contains(&field.name),
        };
        let lane_call = |lane| {
            let mut values = generate::values(&mut self.draw, &self.suite, opcode);
            values.retain_mut(|(name, datum)| {
                let field = field_of(&fields, name, matches!(datum, Datum::Bytes(_)));
                field.inspect(|field| self.restrain(field.shape, datum)).is_some_and(is_kept)
            });
            values.extend(example.into_iter().flatten().cloned().filter_map(generate::datum_of));
            LaneCall { lane, values }
        };
        let lanes = lanes.lanes().map(lane_call).collect();
        // A script must know each lane's group in order to know the path that the group takes.
        let converged = !opcode.is_ring() && !has_conditions && self.draw.once_in(4);
        Call { opcode: opcode.name().to_owned(), converged, lanes }
    }

    fn restrain(&self, shape: Shape, datum: &mut Datum) {
        match (shape, &mut *datum) {
            (Shape::Path, Datum::Bytes(path)) if leaves_the_folder(path) => *path = b"text".into(),
            _ if self.drawn.manner == Manner::Hostile => {}
            (Shape::Length, Datum::Int(length)) => {
                *length = length.rem_euclid(self.draw.bulk_max as i64 + 1);
            }
            (Shape::Names(resource), _) => *datum = self.drawn.usual(resource),
            _ => {}
        }
    }
}
