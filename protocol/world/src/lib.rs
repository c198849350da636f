//! What warpcall's protocol code is handed: shared [`Memory`], a [`Host`], [`Threads`], a [`Device`]
//! and, on the client's side, a [`Lane`] of a warp.
//!
//! The wire and the server reach the outside through these traits alone, so one body of code runs
//! on real threads, in the simulator and under loom. This crate also holds the real implementations.
//!
//! Code that is written against them runs on real memory, as here, or in the simulator:
//!
//! ```
//! use warpcall_world::{Memory, Order, Scope, SharedMemory};
//!
//! fn post(mailbox: &dyn Memory, message: &[u8]) {
//!     mailbox.write(4, message);
//!     mailbox.store(0, 1, Order::Release, Scope::System);
//! }
//!
//! let mailbox = SharedMemory::zeroed(8);
//! post(&mailbox, b"ping");
//! assert_eq!(mailbox.load(0, Order::Acquire, Scope::System), 1);
//! ```

mod device;
mod host;
mod lane;
mod memory;
mod os;
mod rendezvous;
mod shared_memory;
mod threads;
mod warp;

pub use device::{
    AlignedBytes, Allocation, Device, DeviceError, Leg, MemoryKind, Place, RelayStep,
    STAGING_ALIGNMENT, SoftDevice, SoftStream, Staging, Stream, relay_on_this_thread,
};
pub use device::{Bus, Capabilities, Condition, Dma, Feature, HostDma, MemoryOp, StreamWork};
pub use host::{
    CapturedStreams, Channel, Child, Clock, Connection, Direction, Fault, File, Files, Host,
    Injector, Library, Listener, Metadata, Network, OpenMode, Output, OutsideGrantedFolders,
    Programs, Spawned, StandardStreams, Wait, faulty_file,
};
pub use lane::{Collective, Lane, LaneMask};
pub use memory::{Memory, Order, Scope, Update};
pub use os::{OsFiles, OsThreads, ProcessStreams, os_clock, os_file};
pub use rendezvous::{Rendezvous, WarpMisuse};
pub use shared_memory::SharedMemory;
pub use threads::{AnyLock, Joiner, Lock, Parker, Threads, Watch, panic_message};
pub use warp::{Round, WarpLane, run_warp};
