//! How far loom goes.

use std::fmt;

/// The bounds on one execution. loom tries every execution within them, and `None` is no bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Depth {
    /// How often a thread may poll and find nothing to do.
    pub empty_polls: Option<u8>,
    /// How many loads may return an older value than the newest.
    pub stale_loads: Option<u8>,
    /// How often a thread that could go on may be interrupted.
    pub preemptions: Option<u8>,
}

impl Depth {
    /// Every execution there is. It suits an exchange of two or three messages without jobs.
    pub const UNBOUNDED: Self = Self { empty_polls: None, stale_loads: None, preemptions: None };

    /// Every order of the steps that do something, with up to `count` empty polls among them.
    pub const fn empty_polls(count: u8) -> Self {
        Self { empty_polls: Some(count), ..Self::UNBOUNDED }
    }

    /// Up to `count` preemptions and one stale load. It suits three or more busy threads.
    pub const fn preemptions(count: u8) -> Self {
        Self { preemptions: Some(count), stale_loads: Some(1), ..Self::UNBOUNDED }
    }
}

impl fmt::Display for Depth {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [polls, loads, preemptions] = [self.empty_polls, self.stale_loads, self.preemptions]
            .map(|bound| bound.map_or("none".to_owned(), |bound| bound.to_string()));
        write!(
            f,
            "empty-poll bound {polls}, stale-load bound {loads}, preemption bound {preemptions}"
        )
    }
}
