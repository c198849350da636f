//! The memory model: PTX's scoped release and acquire, run forwards.
//!
//! Vector clocks track which accesses *happen before* which. A flag keeps its recent stores, and a
//! load may return any that coherence still allows. Payload keeps no old values, because a read
//! that could see one is a race and is reported as such. A weak access that should outlive its race
//! uses a flag's history too.

mod access;
mod channels;
mod clock;
mod coherence;
mod contents;
mod epoch_tree;
mod flag;
mod line;
mod lines;
mod message;
mod observation;
mod passage;
mod payload;
mod pedigree;
mod read_log;
mod region;
mod view;
mod warp_reads;
mod watch;

pub(crate) use access::{Access, Cause, Kind, Race, covers};
pub(crate) use clock::Clock;
pub(crate) use flag::Store;
pub(crate) use message::Message;
pub(crate) use passage::{Passage, Passages};
pub use region::Placement;
pub(crate) use region::{Namer, Region, Word};
pub(crate) use view::View;
pub use warp_reads::WarpReads;
pub(crate) use watch::{Polled, Watch};
