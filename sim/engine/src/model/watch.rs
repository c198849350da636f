//! What an agent has polled since it last paused. While none of that changes, another turn of its
//! loop would do the same again, so it need not be run.

use super::{Region, Word};

/// From this length up, the list is rid of repeats before it grows.
const TIDY_FROM: usize = 256;
const LATEST_MAX: usize = 3;
const POLLS_AT_FIRST: usize = 8;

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

/// It is boxed since most threads of a kernel never poll.
#[derive(Default)]
pub(crate) struct Watch(Option<Box<Polls>>);

struct Polls {
    polled: Vec<Polled>,
    /// Something changed that is no longer in the list.
    outdated: bool,
    latest: [Polled; LATEST_MAX],
    latest_count: usize,
}

impl Watch {
    pub(crate) fn polled(&self) -> &[Polled] {
        self.0.as_ref().map_or(&[], |polls| &polls.polled)
    }

    /// The last few different places polled, newest first. They outlast a turn, for hang reports.
    pub(crate) fn latest(&self) -> &[Polled] {
        self.0.as_ref().map_or(&[], |polls| &polls.latest[..polls.latest_count])
    }

    #[inline]
    pub(crate) fn note(&mut self, polled: Polled, regions: &[Region]) {
        let polls = self.0.get_or_insert_with(|| {
            let list = Vec::with_capacity(POLLS_AT_FIRST);
            Box::new(Polls { polled: list, outdated: false, latest: [polled; _], latest_count: 1 })
        });
        polls.bring_forward(polled);
        if polls.outdated {
            return;
        }
        if polls.polled.len() >= TIDY_FROM && polls.polled.len() == polls.polled.capacity() {
            polls.tidy(regions);
        }
        polls.polled.push(polled);
    }

    pub(crate) fn is_outdated(&self, regions: &[Region]) -> bool {
        self.0.as_ref().is_some_and(|polls| polls.is_outdated(regions))
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        if let Some(polls) = &mut self.0 {
            polls.polled.clear();
            polls.outdated = false;
        }
    }
}

impl Polls {
    #[inline]
    fn bring_forward(&mut self, polled: Polled) {
        let mut moved = polled;
        for latest in &mut self.latest[..self.latest_count] {
            moved = std::mem::replace(latest, moved);
            if moved.place() == polled.place() {
                return;
            }
        }
        if let Some(unused) = self.latest.get_mut(self.latest_count) {
            (*unused, self.latest_count) = (moved, self.latest_count + 1);
        }
    }

    fn is_outdated(&self, regions: &[Region]) -> bool {
        self.outdated || self.polled.iter().any(|polled| polled.is_outdated(regions))
    }

    #[cold]
    fn tidy(&mut self, regions: &[Region]) {
        self.outdated = self.is_outdated(regions);
        self.polled.sort_unstable();
        self.polled.dedup();
        self.polled.reserve(self.polled.len());
    }
}
