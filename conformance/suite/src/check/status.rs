//! A slot's status changes only as the protocol allows, and by the side that owns it.

use warpcall_wire::ports::Side;
use warpcall_wire::ring::{Record, RingLayout, Status};

use super::monitor::{Access, Peek};
use crate::case::Region;
use crate::finding::{Rule, Violation};
use crate::script::Sample;

/// The side that may make this change, if either may.
fn owner_of_change(from: Status, to: Status) -> Option<Side> {
    match (from, to) {
        (Status::NONE | Status::HANDLED, Status::START)
        | (Status::COMPLETE | Status::ERROR, Status::HANDLED) => Some(Side::Client),
        (Status::START, Status::IN_PROGRESS)
        | (Status::IN_PROGRESS, Status::COMPLETE | Status::ERROR) => Some(Side::Server),
        _ => None,
    }
}

pub(super) fn check_store(
    access: &Access,
    slot: u32,
    to: Status,
    peek: &impl Peek,
) -> Result<(), Violation> {
    let from = Status(peek.word(Region::Ring, RingLayout::slot_offset(slot) + Record::STATUS));
    let owner = owner_of_change(from, to);
    Rule::Status.require(owner == Some(access.side), || {
        let owner = owner.map_or("nobody".to_owned(), |side| format!("only the {side}"));
        format!("{} moved slot {slot} from {from} to {to}, which {owner} may do", access.party())
    })
}

/// A client may miss a status, but never sees one go back, or change once it is final.
pub(super) fn check_samples(samples: &[Sample], answer: &Record) -> Result<(), Violation> {
    let mut before = Status::START;
    for status in samples.iter().map(|sample| sample.status).chain([answer.status]) {
        let follows = status == before
            || owner_of_change(before, status) == Some(Side::Server)
            || (before == Status::START && status.is_final());
        Rule::Status.require(follows, || {
            format!("the server let its client see {status} after {before}")
        })?;
        before = status;
    }
    Rule::Status
        .require(before.is_final(), || format!("the client took {before} for the server's answer"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(statuses: &[u32]) -> bool {
        let samples: Vec<_> = statuses
            .iter()
            .map(|&status| Sample { status: Status(status), ..Sample::default() })
            .collect();
        check_samples(
            &samples,
            &Record { status: samples[samples.len() - 1].status, ..Record::default() },
        )
        .is_ok()
    }

    #[test]
    fn a_client_may_miss_statuses_but_not_see_them_out_of_order() {
        for seen in [&[1, 3, 4][..], &[1, 5], &[3, 3, 4], &[4]] {
            assert!(passes(seen), "{seen:?}");
        }
        for seen in [&[3, 1, 4][..], &[1, 2, 4], &[4, 5], &[3, 255], &[0, 4], &[1, 3]] {
            assert!(!passes(seen), "{seen:?}");
        }
    }
}
