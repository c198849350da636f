//! Making a case of a workload. One may come from a replay file, so nothing in it is trusted.

use std::sync::{Arc, LazyLock};

use warpcall_server::{Builder, Limits};
use warpcall_wire::Permission;
use warpcall_wire::ports::Release;
use warpcall_wire::ring::{Compression, Record, RingOpcode};

use super::fields::{ClientField, Shape, client_fields, field_of, makes};
use super::scripted;
use super::workload::{CALLS_MAX, Datum, LaneCall, Temper, WARPS_MAX, Wire, Workload};
use crate::case::{Fields, Generated, field};
use crate::{Answer, Case, Declaration, PortWarp, Request, Scenario, Suite, Value};

/// Newest first, which is also the simplest.
pub(crate) const RELEASES: [Release; 5] =
    [Release::Llvm23, Release::Llvm22, Release::Llvm21, Release::Llvm20, Release::Llvm19];
const NAME: &str = "generated";
const BASIS: &str = "the declarations";
const PLACES_MAX: u32 = 1024;
/// Each is above the 64 KiB at which the server changes its ways, but for the ports' files: a warp
/// takes thousands of steps to read one.
const RING_FILE_BYTES_MAX: u64 = 256 << 10;
const PORT_FILE_BYTES_MAX: u64 = 16 << 10;
const PRINTF_BYTES_MAX: usize = 80 << 10;

/// What each call of a warp binds its new handle or address to.
static MADE_BY: LazyLock<Vec<String>> =
    LazyLock::new(|| (1..=CALLS_MAX).map(|call| format!("call{call}")).collect());

/// A call whose opcode and fields have been found in the declarations.
#[derive(Clone)]
struct Resolved {
    opcode: Declaration,
    converged: bool,
    lanes: Vec<(u32, Fields)>,
}

fn resolve_lane(
    opcode: Declaration,
    lane: &LaneCall,
    earlier: &[Resolved],
) -> Result<(u32, Fields), String> {
    let fields = client_fields(opcode);
    let resolve = |(name, datum): &(String, Datum)| {
        let field = field_of(&fields, name, matches!(datum, Datum::Bytes(_)));
        let unfit = || format!("the client of {} sends no {name:?} of that kind", opcode.name());
        let field = field.ok_or_else(unfit)?;
        let value = match (datum, field.shape) {
            (Datum::Int(number), _) => Value::Int(*number),
            (Datum::Bytes(bytes), _) => bytes.as_slice().into(),
            (Datum::Held { held }, Shape::Names(resource)) => {
                let is_maker = |call: &Resolved| {
                    makes(call.opcode) == Some(resource)
                        && call.lanes.iter().any(|(own, _)| *own == lane.lane)
                };
                let makers = earlier.iter().zip(&*MADE_BY).filter(|(call, _)| is_maker(call)).rev();
                let maker = makers.take(held.saturating_add(1)).last();
                maker.map_or(Value::Int(0), |(_, name)| Value::Handle(name))
            }
            _ => return Err(unfit()),
        };
        Ok((field.name, value))
    };
    Ok((lane.lane, lane.values.iter().map(resolve).collect::<Result<_, _>>()?))
}

fn resolve(workload: &Workload, suite: &Suite) -> Result<Vec<Vec<Resolved>>, String> {
    let is_ring = matches!(workload.wire, Wire::Ring { .. });
    let (opcodes, mut warps) = (suite.opcodes(), Vec::new());
    for calls in &workload.warps {
        let mut resolved = Vec::new();
        for call in calls {
            let opcode = opcodes
                .iter()
                .find(|opcode| (opcode.is_ring(), opcode.name()) == (is_ring, &call.opcode));
            let &opcode =
                opcode.ok_or_else(|| format!("this program has no opcode {:?}", call.opcode))?;
            if !call.lanes.iter().map(|lane| lane.lane).chain([64]).is_sorted_by(|a, b| a < b) {
                return Err("a call's lanes must ascend, and be below 64".to_owned());
            }
            let lanes = call.lanes.iter().map(|lane| resolve_lane(opcode, lane, &resolved));
            let lanes = lanes.collect::<Result<_, _>>()?;
            resolved.push(Resolved { opcode, converged: call.converged, lanes });
        }
        warps.push(resolved);
    }
    Ok(warps)
}

/// A value for each field, so that a property finds the same names however far shrinking goes.
fn completed(opcode: &'static RingOpcode, given: &Fields) -> Fields {
    let (targets, others): (Vec<_>, Vec<_>) =
        client_fields(opcode.into()).into_iter().partition(|field| field.is_target);
    let target =
        targets.iter().find(|target| field(given, target.name).is_some()).or(targets.first());
    let complete = |known: &ClientField| match (field(given, known.name), known.shape) {
        (None | Some(Value::Int(0)), Shape::Misalignment) => None,
        (Some(value), _) => Some((known.name, value.clone())),
        (None, shape) => Some((known.name, if shape.takes_bytes() { "".into() } else { 0.into() })),
    };
    let mut values: Fields = target.into_iter().chain(&others).filter_map(complete).collect();
    if let Some(Value::Bytes(payload)) = field(&values, "payload") {
        values.push(("count", payload.len().into()));
    }
    values
}

fn ring_request(opcode: &'static RingOpcode, given: &Fields, made_by: &'static str) -> Request {
    // The answer is never compared, and serves only to bind a name.
    let answer =
        if makes(opcode.into()).is_some() { Answer::Handle(made_by) } else { Answer::Complete };
    let values = completed(opcode, given);
    values.iter().fold(
        Request::expecting(answer).shown_as(values.clone()),
        |request, (name, value)| match (*name, value) {
            ("payload", Value::Bytes(bytes)) => request.payload(bytes),
            (_, Value::Bytes(text)) => request.path(text),
            ("handle", Value::Handle(name)) => request.handle(name),
            ("socket", Value::Handle(name)) => request.socket(name),
            ("offset", Value::Handle(name)) => request.base(name),
            ("handle", &Value::Int(handle)) => request.name([handle as i32, 0]),
            ("socket", &Value::Int(handle)) => request.name([handle as i32, Record::SOCKET]),
            ("offset", &Value::Int(offset)) => request.offset(offset),
            ("count", &Value::Int(count)) => request.count(count),
            ("compression", &Value::Int(word)) => request.compression(Compression(word as u32)),
            ("progress", &Value::Int(progress)) => request.progress(progress as i32),
            ("room2", &Value::Int(bytes)) => request.room2(bytes.clamp(-1, 1 << 30) as i32),
            ("misaligned_by", &Value::Int(bytes)) => request.misaligned_by(bytes as usize % 8),
            _ => request,
        },
    )
}

/// [`Draw::path`](super::Draw::path) names these.
fn furnish<P>(scenario: &mut Scenario<P>, generated: &Generated) {
    static LINES: LazyLock<String> = LazyLock::new(|| {
        (0..RING_FILE_BYTES_MAX / 32).map(|line| format!("line {line:04}\n")).collect()
    });
    scenario.file("text", "first line\nsecond line\n\nlast line, with no end");
    scenario.file("long", &LINES[..generated.file_bytes_max as usize / 32 * 9]);
    scenario.file("empty", "");
    scenario.folder("folder");
    scenario.file("folder/inner", "inner");
    scenario.link("link", "text");
    scenario.link("escape", "../outside");
    scenario.file("../outside", "not the device's");
    scenario.stdin("typed\nand more");
    scenario.generated = Some(generated.clone());
}

fn limits(temper: Temper) -> Limits {
    let mut limits = Limits::default();
    limits.printf_bytes_max = PRINTF_BYTES_MAX;
    if temper == Temper::Cramped {
        (limits.handles_max, limits.allocations_max, limits.ring_paths_max) = (2, 2, 1);
        (limits.path_bytes_max, limits.text_bytes_max, limits.printf_bytes_max) = (12, 12, 12);
        (limits.ring_buffer_bytes_max, limits.host_memory_bytes_max) = (8192, 8192);
    }
    limits
}

fn set_up(server: Builder, temper: Temper) -> Builder {
    let granted = Permission::GRANTABLE.iter().filter(|_| temper != Temper::Locked);
    granted
        .fold(server, |server, &permission| server.allow(permission))
        .limits(limits(temper))
        .device_heap(1 << 32, 1 << 20)
        .host_function(1, |arguments| arguments.len() as u64)
}

/// A case with nothing set up in its server. Port calls are improvised unless it `is_scripted`.
pub(super) fn requests(
    workload: &Workload,
    suite: &Suite,
    is_scripted: bool,
) -> Result<Case, String> {
    let (warps, temper) = (resolve(workload, suite)?, workload.server);
    let may_wait = warps.iter().flatten().any(|call| suite.waiting.contains(&call.opcode));
    let generated = |file_bytes_max| Generated {
        may_wait,
        properties: if temper == Temper::Cramped { Vec::new() } else { suite.properties.clone() },
        scribbles: workload.scribbles.clone(),
        file_bytes_max,
    };
    Ok(match workload.wire {
        Wire::Ring { slots, first_ticket } => {
            let generated = generated(RING_FILE_BYTES_MAX);
            Case::ring(NAME, BASIS, move |case| {
                furnish(case, &generated);
                case.slots(slots);
                case.first_ticket(first_ticket);
                case.warps(warps.len() as u32, |index, warp| {
                    for (call, made_by) in warps[index as usize].iter().zip(&*MADE_BY) {
                        let Declaration::Ring(opcode) = call.opcode else { continue };
                        let mut requests = call
                            .lanes
                            .iter()
                            .map(|(_, values)| ring_request(opcode, values, made_by));
                        let lanes = call.lanes.iter().map(|(lane, _)| *lane).collect();
                        warp.request(opcode, lanes, |_| {
                            requests.next().expect("each lane has one, in order")
                        });
                    }
                });
            })
        }
        Wire::Ports { llvm, ports, lanes } => {
            let release = Release::from_version(llvm);
            let release = release.ok_or_else(|| format!("LLVM {llvm} is not a known release"))?;
            let generated = generated(PORT_FILE_BYTES_MAX);
            Case::ports(NAME, BASIS, move |case| {
                furnish(case, &generated);
                case.layout(release, ports, lanes);
                case.warps(warps.len() as u32, |index, warp| {
                    for (call, made_by) in warps[index as usize].iter().zip(&*MADE_BY) {
                        let Declaration::Port(opcode) = call.opcode else { continue };
                        let make = if is_scripted { scripted::call } else { PortWarp::improvise };
                        make(warp, opcode, call.converged, made_by, call.lanes.clone());
                    }
                });
            })
        }
    })
}

pub(crate) fn case(workload: &Workload, suite: &Suite) -> Result<Case, String> {
    let places = match workload.wire {
        Wire::Ring { slots, .. } => slots,
        Wire::Ports { ports, .. } => ports,
    };
    if places > PLACES_MAX
        || workload.warps.len() > WARPS_MAX
        || workload.warps.iter().any(|calls| calls.len() > CALLS_MAX)
    {
        return Err(format!(
            "it may have {PLACES_MAX} ports or slots, and {WARPS_MAX} warps of {CALLS_MAX} calls"
        ));
    }
    let (case, temper) = (requests(workload, suite, false)?, workload.server);
    let case =
        suite.serving(case).after_configuring(&[Arc::new(move |server| set_up(server, temper))]);
    // The suite's own limits stand, except where tight ones are the point.
    Ok(match temper {
        Temper::Cramped => case.with_server(move |server| server.limits(limits(temper))),
        _ => case,
    })
}
