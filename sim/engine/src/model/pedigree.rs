//! Telling that one node of an [epoch tree](super::epoch_tree) holds all that another does, without
//! looking inside.
//!
//! A word that a whole GPU updates passes one tree along, a little larger each time. Without this, each
//! join with it would visit all that the others have added since.

use std::cell::Cell;

thread_local! {
    static LINEAGES: Cell<u64> = const { Cell::new(0) };
}

/// Names what a node holds. Within a lineage, each generation holds all that the earlier ones do.
#[derive(Clone, Copy, Default)]
struct Mark {
    lineage: u64,
    generation: u64,
}

impl Mark {
    fn founding() -> Self {
        LINEAGES.set(LINEAGES.get() + 1);
        Self { lineage: LINEAGES.get(), generation: 0 }
    }

    fn includes(self, other: Self) -> bool {
        self.lineage == other.lineage && self.generation >= other.generation
    }
}

pub(super) struct Pedigree {
    own: Mark,
    /// Something else that the node has been found to hold.
    found: Cell<Mark>,
    /// Only one node can be the next generation.
    has_heir: Cell<bool>,
}

impl Pedigree {
    pub(super) fn founding() -> Self {
        Self { own: Mark::founding(), found: Cell::default(), has_heir: Cell::new(false) }
    }

    /// That of a node which holds all that this one does. A node that changes must take it.
    pub(super) fn successor(&self) -> Self {
        if self.has_heir.replace(true) {
            return Self { found: Cell::new(self.own), ..Self::founding() };
        }
        let own = Mark { generation: self.own.generation + 1, ..self.own };
        Self { own, found: self.found.clone(), has_heir: Cell::new(false) }
    }

    /// That of a node which holds all that these two do. It goes on with the longer lineage.
    pub(super) fn of_union(one: &Self, other: &Self) -> Self {
        let promise = |it: &Self| (!it.has_heir.get(), it.own.generation);
        if promise(one) > promise(other) { one.successor() } else { other.successor() }
    }

    /// Whether its node is known to hold all that the other's does.
    pub(super) fn includes(&self, other: &Self) -> bool {
        self.own.includes(other.own) || self.found.get().includes(other.own)
    }

    /// Notes that it does.
    pub(super) fn note_inclusion(&self, other: &Self) {
        self.found.set(other.own);
    }
}
