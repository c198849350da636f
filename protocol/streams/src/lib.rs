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
//! let nic = Nic::start(device.clone(), Arc::new(OsThreads))?;
//! let (near, far) = nic.connected_pair(QueueOptions::default())?;
//! let buffer = Place::new(device.allocate(MemoryKind::Device, 128)?);
//! nic.register(&buffer)?;
//! far.post_receives(&[Receive::new(1, buffer.plus(64), 64)])?;
//!
//! let send = near.prepare_send(&[Message::new(2, buffer.clone(), 64)])?;
//! let arrival = far.receive_completions().prepare_wait()?;
//! let stream = device.stream()?;
//! stream.fill(&buffer, 64, 7)?;
//! Executor::stream(stream.clone()).post(&[Descriptor::send(&send), Descriptor::wait(&arrival)])?;
//! stream.synchronize()?;
//!
//! let mut received = [0; 64];
//! buffer.plus(64).read(&mut received)?;
//! assert_eq!(received, [7; 64]);
//! assert_eq!(far.receive_completions().poll().map(|it| it.status), Some(Status::Success));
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
