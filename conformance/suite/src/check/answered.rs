//! Every request is answered exactly once.

use warpcall_wire::ports::{PortLayout, Side};
use warpcall_wire::ring::{Record, RingLayout, Status, header};

use super::Observed;
use super::monitor::Access;
use crate::case::{Plan, Region};
use crate::finding::{Rule, Violation};
use crate::script::{Op, get_u32};

pub(super) fn check_status(
    access: &Access,
    slot: u32,
    new: Option<Status>,
    is_served: bool,
) -> Result<(), Violation> {
    Rule::AnsweredOnce.require(is_served || !new.is_some_and(Status::is_final), || {
        format!("{} answered in slot {slot}, where it had no request in progress", access.party())
    })
}

pub(super) fn check_answer(answer: &Record, collected: bool) -> Result<(), Violation> {
    Rule::AnsweredOnce.require(collected || answer.status.is_final(), || {
        format!("the server shut down, and left a request at {}", answer.status)
    })?;
    Rule::AnsweredOnce.require(answer.data[1] != Record::NO_RESULT, || {
        "the server left data.y at -1, which upstream's client takes for no answer yet".to_owned()
    })
}

pub(super) fn check_count(
    plan: &Plan,
    layout: RingLayout,
    observed: &Observed,
) -> Result<(), Violation> {
    let Some(tally) = &observed.tally else { return Ok(()) };
    let mut requests: usize =
        plan.warps.iter().flat_map(|warp| &warp.steps).map(|step| step.results.len()).sum();
    if plan.runs(Op::StartPassing) {
        // Each ticket that passed a slot was spent on a NOP.
        let tickets = get_u32(&observed.regions[&Region::Ring], header::TICKETS);
        requests = requests.max(tickets.wrapping_sub(layout.first_ticket()) as usize);
    }
    Rule::AnsweredOnce.require(tally.answers == requests, || {
        format!(
            "the clients made {requests} requests, and the server gave {} answers",
            tally.answers
        )
    })
}

/// A server cannot flip twice without breaking ownership, so what is left to check is that it
/// answered each port's last flip. A call that ends on a send has no client to notice.
pub(super) fn check_ports(layout: PortLayout, observed: &Observed) -> Result<(), Violation> {
    let region = &observed.regions[&Region::Ports];
    for port in 0..layout.ports() {
        let [client, server] =
            [Side::Client, Side::Server].map(|side| get_u32(region, layout.outbox(side, port)));
        Rule::AnsweredOnce.require(
            client == server || observed.ports_excused.contains(&port),
            || {
                format!(
                    "the server shut down without answering the client's last flip of port {port}"
                )
            },
        )?;
    }
    Ok(())
}
