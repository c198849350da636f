//! On the ring, nothing outside a result's range is written.

use warpcall_wire::ports::Side;
use warpcall_wire::ring::{Record, RingLayout, Status, header};

use super::Observed;
use super::monitor::{Access, Action, Peek, Served};
use crate::case::{FILLER, Heaps, Plan, Readout, Region, RingReadout};
use crate::finding::{Rule, Violation};

/// Checks a write to a heap or to the header. `nearest` is the request in progress whose room
/// starts last at or before it.
pub(super) fn check_heap_write(access: &Access, nearest: Option<&Served>) -> Result<(), Violation> {
    let range = access.range();
    let (allowed, place) = match (access.side, access.region) {
        (Side::Server, Region::Down) => (
            nearest.is_some_and(|served| range.end <= served.room.end),
            "the down heap, outside the room of every request in progress",
        ),
        (side, Region::Up) => (side == Side::Client, "the up heap, which is the client's"),
        (side, Region::Ring) => (
            side == Side::Client && range.end <= header::BYTES,
            "the ring's header, which is the client's",
        ),
        _ => (false, "the down heap, which is the server's"),
    };
    Rule::Range.require(allowed, || format!("{} wrote bytes {range:?} of {place}", access.party()))
}

/// Checks a server's write to a slot. One to the status alone is the status checker's.
pub(super) fn check_record_write(
    access: &Access,
    slot: u32,
    served: Option<&Served>,
    peek: &impl Peek,
) -> Result<(), Violation> {
    let (start, range) = (RingLayout::slot_offset(slot), access.range());
    let wrote = |at, problem: &str| {
        format!("{} wrote {} {problem}", access.party(), RingLayout::describe(at))
    };
    let Some(served) = served.filter(|_| range.end <= start + Record::BYTES) else {
        let is_status = range == (start + Record::STATUS..start + Record::OFFSET);
        return Rule::Range
            .require(is_status, || wrote(range.start, "outside a request in progress"));
    };
    let Action::Write(bytes) = access.action else { return Ok(()) };
    for (at, byte) in range.zip(bytes) {
        let is_input = match at - start {
            ..Record::STATUS | Record::NAME..Record::DATA => true,
            Record::COMPRESSION..Record::DATA2 => !served.is_streamed,
            _ => false,
        };
        let changes = || peek.word(Region::Ring, at / 4 * 4).to_le_bytes()[at % 4] != *byte;
        Rule::Range.require(!(is_input && changes()), || {
            wrote(at, "and changed it, though it is the client's input")
        })?;
    }
    Ok(())
}

/// The bytes that `answer` says are its result.
pub(super) fn result_of<'a>(
    request: &RingReadout,
    answer: &Record,
    down: &'a [u8],
) -> Result<&'a [u8], Violation> {
    let has_result = request.opcode.is_some_and(|opcode| opcode.room(0).is_some());
    let length = if has_result { answer.data_length() } else { 0 };
    let starts_right = length == 0 || answer.data[0] == request.submitted.data[0];
    let result =
        usize::try_from(length).ok().and_then(|length| down[request.room.clone()].get(..length));
    result.filter(|_| starts_right).ok_or_else(|| {
        let [start, end] = answer.data;
        Rule::Range.broken(format!(
            "the server's result is {start}..{end}, and the client's room {:?}",
            request.room
        ))
    })
}

/// The up heap holds what was staged, and the down heap nothing but results.
pub(super) fn check_heaps(
    plan: &Plan,
    heaps: &Heaps,
    observed: &Observed,
) -> Result<(), Violation> {
    let mut down = observed.regions[&Region::Down].clone();
    for (warp, memory) in plan.warps.iter().zip(&observed.warp_memory) {
        for lane in warp.steps.iter().flat_map(|step| &step.results) {
            if let Readout::Ring(request) = &lane.readout {
                let answer = request.frame.record(memory);
                let length = match answer.status {
                    // A read that fails half-way cannot unwrite what it had published.
                    Status::ERROR => request.room.len().min(answer.progress as usize),
                    _ => result_of(request, &answer, &down)?.len(),
                };
                down[request.room.start..][..length].fill(FILLER);
            }
        }
    }
    if let Some(at) = down.iter().position(|&byte| byte != FILLER) {
        return Err(Rule::Range.broken(format!(
            "the server changed byte {at} of the down heap, which is in no client's result"
        )));
    }
    match observed.regions[&Region::Up]
        .iter()
        .zip(&heaps.up)
        .position(|(found, staged)| found != staged)
    {
        Some(at) => {
            Err(Rule::Range
                .broken(format!("byte {at} of the up heap is not what the client staged")))
        }
        None => Ok(()),
    }
}
