//! The checkers, which are the same for every device.
//!
//! They have two sources. A [`Monitor`] is shown accesses as they happen: the server's on every
//! device, and the client's too in the simulator. Afterwards [`judge`] goes through what the
//! clients logged and what was left in memory.

mod answered;
mod durability;
mod framing;
mod leaks;
mod monitor;
pub(crate) mod ownership;
mod progress;
mod properties;
mod ranges;
mod results;
mod status;
pub(crate) mod untapped;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use warpcall_server::{Event, Quarantine};
use warpcall_wire::ring::{Record, RingLayout, Status};

use self::leaks::HandleCount;
pub(crate) use self::monitor::{Monitor, Peek, Tally};
pub use self::properties::Exchanged;
pub(crate) use self::properties::Properties;
use self::results::Times;
use crate::case::{
    Entry, Fields, Holds, LanePlan, Plan, Protocol, Readout, Region, RingReadout, show_fields,
};
use crate::finding::{Rule, Violation};
use crate::script::improviser::{Talked, Talks};
use crate::script::{Frame, get_u32};
use crate::transcript::{self, Transcript};

/// What a run that ended left behind.
pub(crate) struct Observed {
    pub(crate) warp_memory: Vec<Vec<u8>>,
    pub(crate) talks: Talks,
    pub(crate) regions: BTreeMap<Region, Vec<u8>>,
    /// Nobody counts the stores of a server in another process.
    pub(crate) tally: Option<Tally>,
    pub(crate) files: BTreeMap<String, Entry>,
    pub(crate) outputs: [Vec<u8>; 2],
    pub(crate) events: Vec<Event>,
    /// The ports that the server was right to keep.
    pub(crate) ports_excused: Vec<u32>,
    pub(crate) exit_code: Option<i32>,
    /// How many the server had at the end, if it says.
    pub(crate) open_handles: Option<usize>,
    /// The host's clock at the start and the end, in microseconds since 1970.
    pub(crate) time: RangeInclusive<i64>,
    /// Whether the host had a fault that a device may notice.
    pub(crate) disturbed: bool,
    /// What a server in another process said, for a finding's message.
    pub(crate) remarks: String,
}

/// A request's answer: its client's copy, or else what was left in its slot.
fn answer_of(plan: &Plan, request: &RingReadout, memory: &[u8], observed: &Observed) -> Record {
    match &plan.protocol {
        Protocol::Ring { layout, .. } if !request.collected => {
            let slot = layout.slot_of(get_u32(memory, request.frame.0 + Frame::TICKET));
            Frame(RingLayout::slot_offset(slot)).record(&observed.regions[&Region::Ring])
        }
        _ => request.frame.record(memory),
    }
}

/// What one lane's request came to, once it has passed the checkers.
fn read_lane(
    plan: &Plan,
    lane: &LanePlan,
    (memory, talked): (&[u8], &Talked),
    observed: &Observed,
    times: &mut Times,
) -> Result<Fields, Violation> {
    let request = match &lane.readout {
        Readout::Ports(opcode, probes) => {
            let mut fields = results::port_fields(probes, &lane.expected, memory);
            if plan.generated.is_some() {
                properties::check_roles(&fields, probes.iter().map(|probe| probe.role))?;
                properties::check(plan, (*opcode).into(), [&lane.sent, &fields], observed)?;
            }
            if observed.tally.is_none() {
                untapped::accept_any_truth(opcode, &mut fields, &lane.expected);
            }
            return Ok(fields);
        }
        &Readout::Improvised { opcode, .. } => {
            if !talked.is_cut_short {
                properties::check_roles(&talked.got, talked.roles.iter().copied())?;
                properties::check(plan, opcode.into(), [&talked.sent, &talked.got], observed)?;
            }
            return Ok(talked.got.clone());
        }
        Readout::Ring(request) => request,
    };
    let answer = answer_of(plan, request, memory, observed);
    let samples = request.frame.samples(memory, request.samples_max);
    answered::check_answer(&answer, request.collected)?;
    status::check_samples(&samples, &answer)?;
    let results = ranges::results_of(request, &answer, &observed.regions[&Region::Down])?;
    if request.collected {
        progress::check_samples(request, &answer, &samples, results[0], memory)?;
    }
    if let Some(tally) = &observed.tally
        && !(observed.disturbed && answer.status == Status::ERROR)
    {
        progress::check_published(request, &answer, tally)?;
    }
    let fields = results::ring_fields(lane, request, &answer, results, times)?;
    if let Some(opcode) = request.opcode.filter(|_| plan.generated.is_some()) {
        let surprises = results::surprises(opcode, request, &answer);
        Rule::Property.require(surprises.is_empty(), || {
            format!("the server answered {}, against its declaration", show_fields(&surprises))
        })?;
        properties::check_ring_length(opcode, request, &answer, results[0])?;
        properties::check(plan, opcode.into(), [&lane.sent, &fields], observed)?;
    }
    Ok(fields)
}

/// Runs every check on a finished run, and returns its transcript. A run that was disturbed has
/// none, and is held only to what no fault excuses. Nor has one that is less than a whole case.
///
/// A broken protocol is reported before a wrong result, since it is the likelier cause.
pub(crate) fn judge(
    plan: &Plan,
    observed: &Observed,
    header: String,
) -> Result<Option<String>, Violation> {
    if plan.generated.is_some() {
        properties::check_confined(plan, observed)?;
    }
    if !plan.scribbles().is_empty() {
        return Ok(None);
    }
    let (mut transcript, mut handles) = (Transcript::new(header, plan), HandleCount::default());
    let (mut mismatch, only_reads, silent) =
        (None, durability::only_reads(plan), Talked::default());
    for (index, (warp, memory)) in plan.warps.iter().zip(&observed.warp_memory).enumerate() {
        transcript.begin_warp(index);
        let mut times = Times::new(observed.time.clone());
        for (number, step) in (1..).zip(&warp.steps) {
            let mut lines = Vec::with_capacity(step.results.len());
            for lane in &step.results {
                let locate = |mut violation: Violation| {
                    let request = format!("{} {}", step.title, show_fields(&lane.sent));
                    let (lane, request) = (lane.lane, request.trim_end());
                    violation.message +=
                        &format!("\nclient: warp {index} lane {lane}, step {number}: {request}");
                    violation
                };
                let talked = observed.talks.get(&(index, number - 1, lane.lane)).unwrap_or(&silent);
                let fields = read_lane(plan, lane, (memory, talked), observed, &mut times)
                    .map_err(locate)?;
                let excused = plan.holds == Holds::Rules
                    || (observed.disturbed
                        && !(only_reads && durability::claims_to_read(lane, &fields)));
                if mismatch.is_none() && fields != lane.expected && !excused {
                    let (got, expected) = (show_fields(&fields), show_fields(&lane.expected));
                    let message =
                        format!("the server answered {got}\nbut the case expects {expected}");
                    mismatch =
                        Some(locate(Rule::Expectation.broken(message).between(expected, got)));
                }
                if mismatch.is_none() && plan.scene.writes_last {
                    mismatch = durability::check_write(lane, &fields, &observed.files)
                        .map_err(locate)
                        .err();
                }
                handles.note(lane, &fields, talked);
                lines.push((lane, fields));
            }
            transcript.add_step(step, &lines);
        }
    }
    match &plan.protocol {
        Protocol::Ring { layout, heaps, .. } => {
            answered::check_count(plan, *layout, observed)?;
            ranges::check_heaps(plan, heaps, observed)?;
        }
        Protocol::Ports(layout) => answered::check_ports(*layout, observed)?,
    }
    mismatch.map_or(Ok(()), Err)?;
    observed.open_handles.map_or(Ok(()), |open| handles.check(open))?;
    check_no_handler_faulted(plan, &observed.events)?;
    if observed.disturbed || plan.holds < Holds::Everything {
        return Ok(None);
    }
    let effects = transcript::observed_effects(&plan.scene, observed);
    results::check_effects(&transcript::expected_effects(&plan.scene), &effects)?;
    Ok(Some(transcript.finish(&effects)))
}

/// No fault of the host's excuses a handler's own.
pub(crate) fn check_no_handler_faulted(plan: &Plan, events: &[Event]) -> Result<(), Violation> {
    let is_fault = |event: &&Event| {
        matches!(
            event,
            Event::HandlerFault { .. }
                | Event::Quarantined { reason: Quarantine::HandlerFault { .. }, .. }
        )
    };
    match events.iter().find(is_fault) {
        Some(fault) if !plan.scene.events.iter().any(|event| is_fault(&event)) => {
            Err(Rule::NoFaults.broken(fault.to_string()))
        }
        _ => Ok(()),
    }
}

/// Generated requests are well-formed, so a port that is lost to one is the server's fault.
pub(crate) fn check_generated_events(plan: &Plan, events: &[Event]) -> Result<(), Violation> {
    if plan.generated.is_none() {
        return Ok(());
    }
    check_no_handler_faulted(plan, events)?;
    match events.iter().find(|event| matches!(event, Event::Quarantined { .. })) {
        Some(event) if plan.scribbles().is_empty() => Err(Rule::NoFaults.broken(event.to_string())),
        _ => Ok(()),
    }
}
