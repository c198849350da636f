//! Who the agents are.

use std::collections::BTreeSet;
use std::fmt;
use std::rc::Rc;

use warpcall_world::Condition;

use crate::model::{Passages, View, Watch};
use crate::site::Sites;
use crate::spin::Spin;
use crate::{Exchange, Grid, Origin, Site};

/// An agent's identity. It is never reused, unlike its [`Slot`].
pub(crate) type AgentId = u32;
/// Where a live agent's state is kept.
pub(crate) type Slot = usize;

/// An agent, as a report names it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Party {
    /// A host thread, by name.
    Thread(String),
    /// A stream or a copy engine of the [`device`](crate::device), by name.
    Stream(String),
    /// A lane. `warp` counts through the whole launch.
    Lane { warp: u32, lane: u32 },
    /// A thread of a launch that was made [of blocks](Grid::of_blocks), and its kernel if that was
    /// [named](crate::Origin::Kernel).
    KernelThread { block: [u32; 3], thread: [u32; 3], kernel: Option<String> },
}

impl fmt::Display for Party {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Thread(name) => write!(f, "host thread `{name}`"),
            Self::Stream(name) => f.write_str(name),
            Self::Lane { warp, lane } => write!(f, "warp {warp} lane {lane}"),
            Self::KernelThread { block, thread, kernel } => {
                let show = |at: &[u32; 3]| match at {
                    [x, 0, 0] => x.to_string(),
                    [x, y, z] => format!("({x},{y},{z})"),
                };
                write!(f, "block {} thread {}", show(block), show(thread))?;
                kernel.iter().try_for_each(|kernel| write!(f, " of {kernel}"))
            }
        }
    }
}

/// Where an agent runs, which decides what its scopes cover.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Home {
    Host,
    /// A thread block, numbered through all launches.
    Block(u32),
}

/// What a blocked agent waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wait {
    /// A change to one of the flags that it polled. A host thread can be unparked too.
    Flags,
    /// The same, for a processor that only seems to spin, and so is also woken to see.
    Doze,
    Unpark,
    Lock,
    Join(AgentId),
    Kernel,
    /// An [`Event`](crate::Event), for the reason that the host's state has under this thread.
    Event,
    Collective(Site),
    Convergence,
    Barrier(u32),
    /// Its fence is being held back.
    Fence,
    /// Nothing: it has stopped for good.
    Halted,
}

// What every turn touches comes first, since thousands of agents compete for the cache.
#[repr(C, align(64))]
pub(crate) struct Agent {
    /// The warp's index in the engine and the lane's in the warp.
    pub(crate) seat: Option<(u32, u32)>,
    /// The index of a lane's block in the engine.
    pub(crate) block: u32,
    pub(crate) wait: Option<Wait>,
    /// Changes whenever the agent blocks, so that an old [`Sleeper`] wakes nobody.
    pub(crate) wait_number: u64,
    /// Where a processor stands.
    pub(crate) site: Option<Site>,
    /// What its last exchange came to, until it has looked.
    pub(crate) exchange: Option<Rc<Exchange>>,
    /// It is boxed since most threads of a kernel never poll.
    pub(crate) spin: Option<Box<Spin>>,
    pub(crate) view: View,
    pub(crate) watch: Watch,
    /// Where a piece of a stream's work was asked for.
    pub(crate) ordered_at: Option<Site>,
    /// What a stream that is in a wait asks of its word.
    pub(crate) awaits: Option<(Condition, u32)>,
    /// Teardown has begun to unwind this thread's stack.
    pub(crate) unwinding: bool,
    pub(crate) is_live: bool,
}

impl Agent {
    /// Its seat, if it is a lane.
    #[inline(always)]
    pub(crate) fn lane(&self) -> Option<(usize, u32)> {
        self.seat.map(|(warp, lane)| (warp as usize, lane))
    }

    /// Returns whether it was waiting for anything that can come.
    #[inline(always)]
    pub(crate) fn end_wait(&mut self) -> bool {
        match self.wait {
            None | Some(Wait::Halted) => return false,
            Some(Wait::Flags | Wait::Doze | Wait::Unpark) => self.watch.clear(),
            // Any other wait is in the middle of a turn, whose polls still count.
            Some(_) => {}
        }
        self.wait = None;
        true
    }
}

/// One particular wait of one agent.
#[derive(Clone, Copy)]
pub(crate) struct Sleeper {
    pub(crate) slot: Slot,
    pub(crate) wait_number: u64,
}

enum Entry {
    Thread(String),
    Queue(String),
    Launch { grid: Grid, first_block: u32, name: Option<String> },
}

/// Every agent there has been. A launch takes one entry, however many lanes it has.
#[derive(Default)]
pub(crate) struct Roster {
    entries: Vec<(AgentId, Entry)>,
    next: AgentId,
    pub(crate) passages: Passages,
    pub(crate) sites: Sites,
    /// The pairs of sites whose race has been collected, the lower first.
    pub(crate) known_races: BTreeSet<[Site; 2]>,
    /// Whether the host's and the device's updates of one word are atomic with each other.
    pub(crate) bus_is_coherent: bool,
}

impl Roster {
    pub(crate) fn add_thread(&mut self, name: &str) -> AgentId {
        self.add(Entry::Thread(name.to_owned()))
    }

    /// For a piece of work of the stream that is called `name`.
    pub(crate) fn add_queued(&mut self, name: &str) -> AgentId {
        self.add(Entry::Queue(name.to_owned()))
    }

    fn add(&mut self, entry: Entry) -> AgentId {
        self.entries.push((self.next, entry));
        self.next += 1;
        self.next - 1
    }

    /// From now on the thread `id` is a stream.
    pub(crate) fn make_stream(&mut self, id: AgentId) {
        let shadow = self.add_thread("shadow");
        self.passages.add_stream(id, shadow);
    }

    /// Returns the identity of the launch's first lane, unless there are too many lanes to number.
    pub(crate) fn add_launch(
        &mut self,
        grid: Grid,
        first_block: u32,
        origin: &Origin,
    ) -> Option<AgentId> {
        // Aligned, so that a warp's lanes share the leaves of a clock.
        let first = self.next.checked_next_multiple_of(32)?;
        self.next = first.checked_add(grid.warps.checked_mul(grid.lanes)?)?;
        let entry = match origin.clone() {
            Origin::Kernel(name) => Entry::Launch { grid, first_block, name },
            Origin::Host(name) => Entry::Thread(name),
        };
        self.entries.push((first, entry));
        Some(first)
    }

    fn entry(&self, id: AgentId) -> (u32, &Entry) {
        let (first, entry) = &self.entries[self.entries.partition_point(|entry| entry.0 <= id) - 1];
        (id - first, entry)
    }

    pub(crate) fn party(&self, id: AgentId) -> Party {
        match self.entry(id) {
            (_, Entry::Thread(name)) if self.passages.is_stream(id) => Party::Stream(name.clone()),
            (_, Entry::Thread(name)) => Party::Thread(name.clone()),
            (_, Entry::Queue(name)) => Party::Stream(name.clone()),
            (index, Entry::Launch { grid, name, .. }) => grid.party(index, name.clone()),
        }
    }

    pub(crate) fn are_in_one_block(&self, one: AgentId, other: AgentId) -> bool {
        self.home(one) != Home::Host && self.home(one) == self.home(other)
    }

    pub(crate) fn are_of_one_launch(&self, one: AgentId, other: AgentId) -> bool {
        one - self.entry(one).0 == other - self.entry(other).0
    }

    pub(crate) fn home(&self, id: AgentId) -> Home {
        match self.entry(id) {
            (_, Entry::Thread(_) | Entry::Queue(_)) => Home::Host,
            (index, Entry::Launch { grid, first_block, .. }) => {
                Home::Block(first_block + index / grid.lanes / grid.warps_per_block)
            }
        }
    }
}
