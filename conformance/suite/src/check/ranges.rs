//! On the ring, nothing outside a result's range is written.

use std::ops::Range;

use warpcall_wire::ports::Side;
use warpcall_wire::ring::{Data, Data2, Record, Reply, RingLayout, Status, header, opcodes};

use super::monitor::{Access, Action, Peek, Served};
use super::{Observed, answer_of};
use crate::case::{FILLER, Heaps, Plan, Readout, Region, RingReadout};
use crate::finding::{Rule, Violation};

/// Checks a write to a heap or to the header. Of the rooms of the requests in progress, the one that
/// starts last at or before it ends at `room_end`.
pub(super) fn check_heap_write(access: &Access, room_end: Option<usize>) -> Result<(), Violation> {
    let range = access.range();
    let (allowed, place) = match (access.side, access.region) {
        (Side::Server, Region::Down) => (
            room_end.is_some_and(|end| range.end <= end),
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

/// The bytes that `answer` says are its two results.
pub(super) fn results_of<'a>(
    request: &RingReadout,
    answer: &Record,
    down: &'a [u8],
) -> Result<[&'a [u8]; 2], Violation> {
    let result = |is_there: bool, [start, end]: [i32; 2], room: &Range<usize>| {
        let length = if is_there { i64::from(end) - i64::from(start) } else { 0 };
        let starts_right = length == 0 || start as usize == room.start;
        let result =
            usize::try_from(length).ok().and_then(|length| down[room.clone()].get(..length));
        result.filter(|_| starts_right).ok_or_else(|| {
            Rule::Range.broken(format!(
                "the server's result is {start}..{end}, and the client's room {room:?}"
            ))
        })
    };
    let has_result = request.opcode.is_some_and(|opcode| match opcode.data {
        Data::Fixed(_) => !request.room.is_empty(),
        _ => opcode.reply == Reply::Range && opcode.room(0).is_some(),
    });
    let has_second = request.opcode.is_some_and(|opcode| opcode.data2 != Data2::None);
    Ok([
        result(has_result, answer.data, &request.room)?,
        result(has_second, answer.data2, &request.room2)?,
    ])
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
                let answer = answer_of(plan, request, memory, observed);
                // A user's opcode may use its rooms as it likes, where its answer names no result.
                let is_users = request.opcode.filter(|opcode| !opcodes::ALL.contains(opcode));
                let lengths = match answer.status {
                    status
                        if is_users.is_some_and(|opcode| {
                            status == Status::ERROR || opcode.reply != Reply::Range
                        }) =>
                    {
                        [request.room.len(), request.room2.len()]
                    }
                    // A read that fails half-way cannot unwrite what it had published.
                    Status::ERROR => [request.room.len().min(answer.progress as usize), 0],
                    _ => results_of(request, &answer, &down)?.map(<[u8]>::len),
                };
                for (room, length) in [&request.room, &request.room2].into_iter().zip(lengths) {
                    down[room.start..][..length].fill(FILLER);
                }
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
