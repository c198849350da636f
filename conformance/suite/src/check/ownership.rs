//! Only the owner of a port or of a ring's slot touches it.
//!
//! The mailboxes say who that is. The other side's word cannot change while a side owns the port,
//! so looking at both is exact even beside a real GPU.

use warpcall_wire::ports::{Packet, Place, PortLayout, Side};
use warpcall_wire::ring::{Record, RingLayout, Status};
use warpcall_world::LaneMask;

use super::monitor::{Access, Peek};
use crate::case::Region;
use crate::finding::{Rule, Violation};

pub(crate) fn owner_of_slot(status: Status) -> Side {
    if [Status::START, Status::IN_PROGRESS].contains(&status) { Side::Server } else { Side::Client }
}

pub(crate) fn owner_of_port([one, other]: [u32; 2]) -> Side {
    if one == other { Side::Client } else { Side::Server }
}

/// Writes to a slot are the range checker's. This is for a server that reads one too early or late.
pub(super) fn check_ring_read(access: &Access, peek: &impl Peek) -> Result<(), Violation> {
    let slot = RingLayout::slot_at(access.at)
        .filter(|_| (access.side, access.region) == (Side::Server, Region::Ring));
    let Some((slot, _)) = slot else { return Ok(()) };
    let status = Status(peek.word(Region::Ring, RingLayout::slot_offset(slot) + Record::STATUS));
    Rule::Ownership.require(owner_of_slot(status) == Side::Server, || {
        format!("{} read slot {slot} while the client owned it, at {status}", access.party())
    })
}

pub(super) fn check_ports(
    layout: PortLayout,
    access: &Access,
    peek: &impl Peek,
) -> Result<(), Violation> {
    let mut at = access.at;
    while at < access.range().end {
        let place = layout.place(at);
        check_place(layout, access, place, peek)?;
        at = match place {
            Place::Slot { .. } if layout.is_packed() => (at + 1).next_multiple_of(8),
            Place::Slot { port, lane } => layout.slot(port, lane) + Packet::BYTES,
            _ => (at + 1).next_multiple_of(4),
        };
    }
    Ok(())
}

fn check_place(
    layout: PortLayout,
    access: &Access,
    place: Place,
    peek: &impl Peek,
) -> Result<(), Violation> {
    let did = || {
        format!("{} {} {place}", access.party(), if access.is_write() { "wrote" } else { "read" })
    };
    let (Place::Outbox { port, .. } | Place::Header { port } | Place::Slot { port, .. }) = place
    else {
        return Rule::Range.require(!access.is_write(), did);
    };
    let outbox = |side| peek.word(Region::Ports, layout.outbox(side, port));
    let owner = owner_of_port([Side::Client, Side::Server].map(outbox));
    Rule::Ownership
        .require(owner == access.side, || format!("{} while the {owner} owned the port", did()))?;
    match place {
        _ if !access.is_write() => Ok(()),
        Place::Outbox { side, .. } => {
            let flips = access.word_written(layout.outbox(side, port)) == Some(outbox(side) ^ 1);
            Rule::Ownership.require(side == access.side && flips, || {
                format!("{}, and not as its own flip", did())
            })
        }
        Place::Slot { lane, .. } => {
            let [low, high] = peek.words(Region::Ports, layout.header(port));
            let lanes = LaneMask(u64::from(high) << 32 | u64::from(low));
            Rule::Range.require(lanes.contains(lane), || {
                format!("{}, but the client's call is for {lanes}", did())
            })
        }
        _ => Rule::Range
            .require(access.side == Side::Client, || format!("{}, which is the client's", did())),
    }
}
