//! The request ring.
//!
//! A client takes a ticket, fills the slot that it names and releases [`Status::START`]. The server
//! answers in the same record and releases a final status. The client reads the answer and frees
//! the slot. Paths and payloads travel in the *up* heap, results in the *down* heap.

mod client;
mod compression;
mod declaration;
mod encoder;
mod layout;
pub mod opcodes;
pub mod program;
mod record;
mod server;
mod stat;

pub use client::{RingClient, Ticket};
pub use compression::{Codec, Compression, CompressionError, TABLE_BYTES, TABLE_ENTRIES};
pub use declaration::{Data, Data2, Reply, RingOpcode, Scalar, TargetKind};
pub use encoder::{PROGRESS_BYTES_MAX, Piece, ReplyEncoder};
pub use layout::{RingLayout, RingMemory, header};
pub use record::{Record, Status, Target, heap_range};
pub use server::{ServedSlot, ServerEnd};
pub use stat::{STAT_BYTES, encode_stat};
