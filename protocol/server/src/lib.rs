//! A host server for request rings and lockstep ports.
//!
//! *Drivers* poll the shared memory and run a handler, an `async fn`, for each request. A handler
//! that waits, for its client or for a blocking job, delays nothing else. Everything that a device
//! wrote is copied once and validated before it is used.
//!
//! ```
//! use std::sync::Arc;
//! use warpcall_server::{Call, Quarantine, Server};
//! use warpcall_wire::Permission;
//! use warpcall_wire::ports::{Field, Message, Number, Packet, PortLayout, PortOpcode, Release, Role, Step};
//! use warpcall_world::{Host, OsThreads, SharedMemory};
//!
//! static DOUBLE: PortOpcode = PortOpcode::new("DOUBLE", Number::Fixed(0x9000), &[
//!     Step::Client(Message::Packet(&[Field::new("x", 0, Role::Value)])),
//!     Step::Server(Message::Packet(&[Field::new("twice", 0, Role::Value)])),
//! ]);
//!
//! async fn double(mut call: Call) -> Result<(), Quarantine> {
//!     let packets = call.recv().await?;
//!     call.send(packets.iter().map(|packet| Packet::of(packet.word(0).wrapping_mul(2)))).await
//! }
//!
//! let layout = PortLayout::new(Release::Llvm23, 64, 32)?;
//! let region = Arc::new(SharedMemory::zeroed(layout.region_bytes()));
//! let server = Server::builder(Host::os(".")?, Arc::new(OsThreads))
//!     .ports(layout, region)
//!     .allow(Permission::Commands)
//!     .port_opcode(&DOUBLE, double)
//!     .start()?;
//! // Run the clients, and wait for them.
//! let exit_code = server.shutdown().exit_code;
//! assert_eq!(exit_code, None);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod budget;
mod builder;
mod by_number;
mod chores;
mod command;
mod context;
mod device_heap;
mod driver;
mod environment;
mod event;
mod handles;
mod interrupts;
mod limits;
mod log;
mod meter;
mod orders;
mod paths;
mod pool;
mod ports;
mod refusal;
mod ring;
mod running;
mod shared;
mod signal;
mod socket;
mod stalls;
mod stdio;
mod stream;
mod survey;
mod tasks;
mod trace;
mod waiting;

pub use builder::{Builder, SetupError};
pub use context::Context;
pub use event::{Event, Quarantine};
pub use interrupts::Interrupts;
pub use limits::Limits;
pub use ports::{BlockingServer, Call, HeldPort, Packets};
pub use ring::{Failure, Request};
pub use running::{ManualServer, Server, Summary};
pub use stdio::Stdio;
pub use stream::{At, Stream, Transfer};
pub use survey::{Occupant, Place, Survey};
pub use waiting::Awaiting;
