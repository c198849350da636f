//! What an agent has polled since it last paused. While none of that changes, another turn of its
//! loop would do the same again, so it need not be run.

use super::{Region, Word};

/// From this length up, the list is rid of repeats before it grows.
const TIDY_FROM: usize = 256;
const LATEST_MAX: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Polled {
    Flag { region: usize, word: Word, value: u64 },
    Scan { region: usize, index: usize, version: u64 },
}

impl Polled {
    pub(crate) fn place(self) -> (usize, usize, bool) {
        match self {
            Self::Flag { region, word, .. } => (region, word.at, false),
            Self::Scan { region, index, .. } => (region, index, true),
        }
    }

    fn is_outdated(&self, regions: &[Region]) -> bool {
        match *self {
            // The allocation may have been freed since.
            Self::Flag { region, word, value } => {
                !regions[region].holds(word) || regions[region].value(word) != value
            }
            Self::Scan { region, index, version } => {
                regions[region].scanned[index].version != version
            }
        }
    }
}

#[derive(Default)]
pub(crate) struct Watch {
    pub(crate) polled: Vec<Polled>,
    /// Something changed that is no longer in the list.
    outdated: bool,
    /// The last few different places polled, newest first. They outlast a turn, for hang reports.
    pub(crate) latest: Vec<Polled>,
}

impl Watch {
    pub(crate) fn note(&mut self, polled: Polled, regions: &[Region]) {
        let known = self.latest.iter().position(|latest| latest.place() == polled.place());
        if known.is_none() && self.latest.len() < LATEST_MAX {
            self.latest.push(polled);
        }
        let end = known.unwrap_or(self.latest.len() - 1);
        self.latest[..=end].rotate_right(1);
        self.latest[0] = polled;
        if self.outdated {
            return;
        }
        if self.polled.len() >= TIDY_FROM && self.polled.len() == self.polled.capacity() {
            self.outdated = self.is_outdated(regions);
            self.polled.sort_unstable();
            self.polled.dedup();
            self.polled.reserve(self.polled.len());
        }
        self.polled.push(polled);
    }

    pub(crate) fn is_outdated(&self, regions: &[Region]) -> bool {
        self.outdated || self.polled.iter().any(|polled| polled.is_outdated(regions))
    }

    pub(crate) fn clear(&mut self) {
        self.polled.clear();
        self.outdated = false;
    }
}
