//! Which side owned a slot or a port at each point of a run.

use std::collections::BTreeMap;

use warpcall_sim::{Deed, LogEntry, Touch};
use warpcall_wire::ports::{Place, Side};
use warpcall_wire::ring::{Record, RingLayout, Status};

use crate::case::{Protocol, Region};
use crate::check::ownership::{owner_of_port, owner_of_slot};

/// For each slot or port, the positions in the log of the stores that decide its owner.
pub(super) struct Owners(BTreeMap<u32, Vec<(usize, Side)>>);

impl Owners {
    pub(super) fn new(protocol: &Protocol, log: &[LogEntry]) -> Self {
        let (regions, mut history) = (protocol.regions(), BTreeMap::<_, Vec<_>>::new());
        let mut outboxes = BTreeMap::<u32, [u32; 2]>::new();
        for (position, entry) in log.iter().enumerate() {
            let Deed::Access { touch, allocation, at, .. } = entry.deed else { continue };
            let (Touch::Store { value, .. } | Touch::Update { new: value, .. }) = touch else {
                continue;
            };
            let (station, owner) = match (regions.get(allocation), protocol) {
                (Some((Region::Ring, _)), _)
                    if let Some((slot, Record::STATUS)) = RingLayout::slot_at(at) =>
                {
                    (slot, owner_of_slot(Status(value as u32)))
                }
                (Some((Region::Ports, _)), Protocol::Ports(layout))
                    if let Place::Outbox { side, port } = layout.place(at) =>
                {
                    let both = outboxes.entry(port).or_default();
                    both[usize::from(side == Side::Server)] = value as u32;
                    (port, owner_of_port(*both))
                }
                _ => continue,
            };
            history.entry(station).or_default().push((position, owner));
        }
        Self(history)
    }

    /// Who owns `station` just before the log's entry at `position`.
    pub(super) fn before(&self, position: usize, station: u32) -> Side {
        let history = self.0.get(&station).map_or(&[][..], Vec::as_slice);
        let past = &history[..history.partition_point(|&(at, _)| at < position)];
        past.last().map_or(Side::Client, |&(_, owner)| owner)
    }
}
