//! The checkers, which are the same for every device.
//!
//! They have two sources. A [`Monitor`] is shown accesses as they happen: the server's on every
//! device, and the client's too in the simulator. Afterwards [`judge`] goes through what the
//! clients logged and what was left in memory.

mod answered;
mod framing;
mod monitor;
mod ownership;
mod progress;
mod ranges;
mod results;
mod status;

use std::collections::BTreeMap;

use warpcall_server::Event;

pub(crate) use self::monitor::{Monitor, Peek, Tally};
use crate::case::{Entry, Fields, LanePlan, Plan, Protocol, Readout, Region, show_fields};
use crate::finding::{Rule, Violation};
use crate::transcript::{self, Transcript};

/// What a run that ended left behind.
pub(crate) struct Observed {
    pub(crate) warp_memory: Vec<Vec<u8>>,
    pub(crate) regions: BTreeMap<Region, Vec<u8>>,
    pub(crate) tally: Tally,
    pub(crate) files: BTreeMap<String, Entry>,
    pub(crate) outputs: [Vec<u8>; 2],
    pub(crate) events: Vec<Event>,
}

/// What one lane's request came to, once it has passed the checkers.
fn read_lane(lane: &LanePlan, memory: &[u8], observed: &Observed) -> Result<Fields, Violation> {
    match &lane.readout {
        Readout::Ports(probes) => Ok(results::port_fields(probes, &lane.expected, memory)),
        Readout::Ring(request) => {
            let (answer, samples) =
                (request.frame.record(memory), request.frame.samples(memory, request.samples_max));
            status::check_samples(&samples, &answer)?;
            answered::check_answer(&answer)?;
            let result = ranges::result_of(request, &answer, &observed.regions[&Region::Down])?;
            progress::check_samples(request, &answer, &samples, result, memory)?;
            progress::check_published(request, &answer, &observed.tally)?;
            results::ring_fields(request, &answer, result, &lane.expected)
        }
    }
}

/// Runs every check on a finished run, and returns its transcript.
///
/// A broken protocol is reported before a wrong result, since it is the likelier cause.
pub(crate) fn judge(plan: &Plan, observed: &Observed, header: String) -> Result<String, Violation> {
    let mut transcript = Transcript::new(header, plan);
    let mut mismatch = None;
    for (index, (warp, memory)) in plan.warps.iter().zip(&observed.warp_memory).enumerate() {
        transcript.begin_warp(index);
        for (number, step) in (1..).zip(&warp.steps) {
            let mut lines = Vec::with_capacity(step.results.len());
            for lane in &step.results {
                let locate = |message: String| {
                    let request = format!("{} {}", step.title, show_fields(&lane.sent));
                    let (lane, request) = (lane.lane, request.trim_end());
                    format!("{message}\nclient: warp {index} lane {lane}, step {number}: {request}")
                };
                let fields = read_lane(lane, memory, observed)
                    .map_err(|violation| violation.rule.broken(locate(violation.message)))?;
                if fields != lane.expected && mismatch.is_none() {
                    let (got, expected) = (show_fields(&fields), show_fields(&lane.expected));
                    mismatch = Some(locate(format!(
                        "the server answered {got}\nbut the case expects {expected}"
                    )));
                }
                lines.push((lane, fields));
            }
            transcript.add_step(step, &lines);
        }
    }
    match &plan.protocol {
        Protocol::Ring { heaps, .. } => {
            answered::check_count(plan, &observed.tally)?;
            ranges::check_heaps(plan, heaps, observed)?;
        }
        Protocol::Ports(layout) => answered::check_ports(*layout, observed)?,
    }
    if let Some(mismatch) = mismatch {
        return Err(Rule::Expectation.broken(mismatch));
    }
    let effects = transcript::observed_effects(&plan.scene, observed);
    results::check_effects(&transcript::expected_effects(&plan.scene), &effects)?;
    Ok(transcript.finish(&effects))
}
