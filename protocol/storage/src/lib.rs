//! Moving bytes between files and GPU memory, as NVIDIA's cuFile and AMD's hipFile do.
//!
//! A [`Storage`] is what those libraries keep one of in a process. It works on any
//! [`Device`](warpcall_world::Device): a GPU, host threads or the simulator.
//!
//! ```
//! use std::io::Write;
//! use std::os::fd::AsFd;
//!
//! use warpcall_storage::{Descriptor, Entry, Outcome, Request, Storage};
//! use warpcall_world::{Device, MemoryKind, Place, SoftDevice};
//!
//! let mut input = tempfile::tempfile()?;
//! input.write_all(b"hello, device")?;
//! let memory = Place::new(SoftDevice::os().allocate(MemoryKind::Device, 4096)?);
//!
//! let storage = Storage::builder().build();
//! let file = storage.register_file(Descriptor::of(input.as_fd())?)?;
//! storage.register_buffer(&memory, 4096)?;
//! assert_eq!(storage.transfer(&Request::read(file, &memory, 4096))?, 13);
//!
//! let batch = storage.create_batch(8)?;
//! storage.submit(batch, &[Entry::new(Request::read(file, &memory, 6).file_offset(7), 42)])?;
//! let events = storage.collect(batch, 1, 8, None)?;
//! assert_eq!((events[0].cookie, events[0].outcome), (42, Outcome::Complete(6)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod batch;
mod descriptor;
mod driver;
mod error;
mod group;
mod lingering;
mod ordered;
mod pins;
mod properties;
mod read_ahead;
mod request;
mod session;
mod transfer;
mod workers;

pub use batch::{BatchId, Entry, Event, Outcome};
pub use descriptor::{Access, BLOCK_BYTES, Descriptor};
pub use driver::{Builder, Storage};
pub use error::Error;
pub use ordered::{Operands, StreamFlags};
pub use properties::{Properties, Property};
pub use request::{FileId, Request};
pub use transfer::{Manner, Pacer, Transfer};
pub use warpcall_world::Direction;
pub use workers::QueuedEntry;
