//! Judging the ports of a server in another process, whose accesses nobody sees.

use warpcall_server::Event;
use warpcall_wire::ports::opcodes::{FEOF, FERROR};
use warpcall_wire::ports::{Place, PortLayout, PortOpcode, Side};
use warpcall_world::LaneMask;

use crate::case::{Fields, Plan, Value};
use crate::finding::{Rule, Violation};
use crate::script::get_u32;

/// A server that is ready has given every port to the client.
pub(crate) fn check_idle(layout: PortLayout, region: &[u8]) -> Result<(), Violation> {
    let mut mailboxes = (layout.outbox(Side::Server, 0)..layout.header(0)).step_by(4);
    let Some(at) = mailboxes.find(|&at| get_u32(region, at) != 0) else { return Ok(()) };
    Err(Rule::Ownership.broken(format!(
        "the server is ready, and {} holds {:#x} instead of 0, so what the memory held can pass for a call",
        layout.place(at),
        get_u32(region, at)
    )))
}

/// The server has written to nothing that no call gave it, and only flips to its outboxes.
pub(crate) fn check_untouched(
    plan: &Plan,
    layout: PortLayout,
    at_first: &[u8],
    at_last: &[u8],
) -> Result<(), Violation> {
    let steps = plan.warps.iter().flat_map(|warp| &warp.steps);
    let active = LaneMask(steps.fold(0, |lanes, step| lanes | step.lanes.0));
    for at in (0..at_last.len()).step_by(4) {
        let word = get_u32(at_last, at);
        if word == get_u32(at_first, at) {
            continue;
        }
        let place = layout.place(at);
        let (rule, is_allowed, problem) = match place {
            Place::Outbox { .. } => (Rule::Ownership, word <= 1, "and not as a flip"),
            Place::Slot { lane, .. } => (Rule::Range, active.contains(lane), "which is in no call"),
            _ => (Rule::Range, place != Place::Doorbell, "which is off"),
        };
        rule.require(is_allowed, || format!("the server wrote {place}, {problem}"))?;
    }
    Ok(())
}

/// Where warpcall's server promises 1, C allows anything but 0.
pub(super) fn accept_any_truth(opcode: &PortOpcode, fields: &mut Fields, expected: &Fields) {
    if let ([(_, got)], [(_, Value::Int(1))]) = (&mut fields[..], &expected[..])
        && [&FEOF, &FERROR].contains(&opcode)
        && *got != Value::Int(0)
    {
        *got = Value::Int(1);
    }
}

/// The ports that `side` owns.
pub(crate) fn ports_of(side: Side, layout: PortLayout, region: &[u8]) -> Vec<u32> {
    let outbox = |side, port| get_u32(region, layout.outbox(side, port));
    let is_clients = |port| outbox(Side::Client, port) == outbox(Side::Server, port);
    (0..layout.ports()).filter(|&port| is_clients(port) == (side == Side::Client)).collect()
}

/// The server has kept the port of each call that it cannot serve. Returns those of `kept` that are
/// so accounted for, and one more if it `has_exited` in a call.
pub(crate) fn check_kept(
    plan: &Plan,
    kept: &[u32],
    has_exited: bool,
) -> Result<Vec<u32>, Violation> {
    let is_quarantine = |event: &&Event| matches!(event, Event::Quarantined { .. });
    let unservable = plan.scene.events.iter().filter(is_quarantine).count();
    Rule::AnsweredOnce.require(kept.len() >= unservable, || {
        format!(
            "the server gave back the ports of {} calls that it cannot serve, which a client takes for answers",
            unservable - kept.len()
        )
    })?;
    Ok(kept.iter().copied().take(unservable + usize::from(has_exited)).collect())
}
