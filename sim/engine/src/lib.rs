//! A deterministic software GPU and its host.
//!
//! Host threads and the lanes of a kernel are *agents*. One runs at a time, any shared access can
//! be followed by a switch, and a seed decides every switch and every stale load. The simulator
//! implements [`warpcall_world`]'s traits, so the code under test is the code that ships.
//!
//! ```
//! use warpcall_sim::{FindingKind, Grid, Placement, SimMemory, Simulation, launch};
//! use warpcall_world::{Lane, Memory, Order, Scope};
//!
//! // The flag is released to the GPU only, but the reader is the host.
//! let report = Simulation::seeded(1).run(|| {
//!     let mailbox = SimMemory::zeroed("mailbox", 8, Placement::Pinned);
//!     let kernel = launch(Grid::new(1, 1), move |lane| async move {
//!         mailbox.write(4, b"ping");
//!         lane.step().await;
//!         mailbox.store(0, 1, Order::Release, Scope::Device);
//!         lane.step().await;
//!     });
//!     mailbox.load(0, Order::Acquire, Scope::System);
//!     kernel.wait();
//! });
//! assert_eq!(report.finding.unwrap().kind, FindingKind::Race);
//! ```

mod accesses;
mod aftermath;
mod agent;
mod agents;
mod barrier;
mod departure;
mod device;
mod driver;
mod engine;
mod event;
mod explain;
mod fence;
mod finding;
mod gpu;
mod grid;
mod hang;
mod host;
mod host_word;
mod interleaving;
mod lane;
mod log;
mod memory;
mod model;
mod observer;
mod panics;
mod processor;
mod race;
mod racing;
mod read_only;
mod rendezvous;
mod schedule;
mod scheduler;
mod simulation;
mod site;
mod slab;
mod small_accesses;
mod spin;
mod stacks;
mod stream;
mod threads;
mod waits;
mod warp;

pub use agent::Party;
pub use barrier::{Arrival, BARRIERS, Tally};
pub use departure::Departure;
pub use device::device;
pub use engine::{choose, current_party, raise};
pub use event::{Event, blame, spawn_queued, spawn_thread};
pub use finding::{Finding, FindingKind};
pub use gpu::{Kernel, Origin};
pub use grid::{Grid, coordinates};
pub use host::{FaultMix, SimHost, elapsed, sleep};
pub use host_word::{HostWord, host_fence};
pub use interleaving::{Arrow, ArrowKind, Interleaving, Moment};
pub use lane::{SimLane, launch};
pub use log::{Deed, LogEntry, Touch, last_race, mark, note};
pub use memory::SimMemory;
pub use model::{Placement, WarpReads};
pub use observer::{Sighting, observe_processors};
pub use panics::hushed;
pub use processor::{
    AtomicAccess, Core, INSTRUCTIONS_PER_STEP, Outlook, Processor, Stop, Turn, launch_processors,
    launch_processors_as,
};
pub use rendezvous::{Parked, Past};
pub use schedule::{Schedule, Trial, removals};
pub use scheduler::Strategy;
pub use simulation::{Checkpoint, Report, Simulation};
pub use site::{Listing, Site, Whereabouts};
pub use threads::SimThreads;
pub use warp::Exchange;
