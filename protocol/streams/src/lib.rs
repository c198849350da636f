//! Network I/O in stream order, after libgdsync: the CPU prepares sends and completion waits, and a
//! GPU stream triggers them later, with nothing but stores and polls.
//!
//! The card is a software [`Nic`]. No InfiniBand hardware is driven, and the interface is Rust only.
//!
//! ```
//! use std::sync::Arc;
//!
//! use warpcall_streams::{Descriptor, Executor, Message, Nic, QueueOptions, Receive, Status};
//! use warpcall_world::{Device, MemoryKind, OsThreads, Place, SoftDevice};
//!
//! let device = Arc::new(SoftDevice::os());
//! let (stream, threads) = (device.stream()?, Arc::new(OsThreads));
//! let outbox = Place::new(device.allocate(MemoryKind::Device, 1024)?);
//! let inbox = Place::new(device.allocate(MemoryKind::Device, 1024)?);
//!
//! let nic = Nic::start(device.clone(), threads)?;
//! let (near, far) = nic.connected_pair(QueueOptions::default())?;
//! nic.register(&outbox)?;
//! nic.register(&inbox)?;
//! far.post_receives(&[Receive::new(1, inbox.clone(), 1024)])?;
//!
//! let send = near.prepare_send(&[Message::new(2, outbox.clone(), 1024)])?;
//! let arrival = far.receive_completions().prepare_wait()?;
//! stream.fill(&outbox, 1024, 7)?;
//! Executor::stream(stream.clone()).post(&[Descriptor::send(&send), Descriptor::wait(&arrival)])?;
//! stream.synchronize()?;
//! let completion = far.receive_completions().poll();
//!
//! let mut received = [0; 1024];
//! inbox.read(&mut received)?;
//! assert_eq!((completion.map(|it| it.status), received), (Some(Status::Success), [7; 1024]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod completion_queue;
mod descriptor;
mod error;
mod executor;
mod flags;
mod nic;
mod queue_pair;
mod rings;
mod send_queue;
mod work;

pub use completion_queue::{APPENDS_MAX, CompletionQueue, WaitRequest};
pub use descriptor::{Descriptor, WRITE_MEMORY_BYTES_MAX};
pub use error::{Error, Refused};
pub use executor::Executor;
pub use flags::Flags;
pub use nic::Nic;
pub use queue_pair::{DEPTH_MAX, QueueOptions, QueuePair};
pub use send_queue::SendRequest;
pub use warpcall_world::Condition;
pub use work::{Completion, INLINE_BYTES_MAX, MESSAGE_BYTES_MAX, Message, Receive, Status};
