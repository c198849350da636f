//! Both ends of the two protocols by which GPU code calls its host.
//!
//! - [`ring`] is GLSLScript's request ring: 64-byte records with a status and a progress word.
//! - [`ports`] is LLVM libc's RPC: mailboxes that a warp and a host thread pass back and forth.
//!
//! This crate knows layouts, opcodes and memory orderings. It knows no file, thread or clock.
//!
//! ```
//! use warpcall_wire::ports::{PortLayout, Release, Side, opcodes};
//!
//! let layout = PortLayout::new(Release::Llvm22, 4, 32)?;
//! // The server's four outboxes come first.
//! assert_eq!(layout.outbox(Side::Client, 0), 16);
//! assert_eq!(opcodes::EXIT.number.in_release(layout.release()), Some(0x6300_0001));
//! # Ok::<(), warpcall_wire::LayoutError>(())
//! ```

#![forbid(unsafe_code)]

mod permission;
pub mod ports;
pub mod ring;

pub use permission::{Permission, UnknownPermission};
use warpcall_world::Memory;

/// A layout that the protocol does not allow, or memory that does not fit one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum LayoutError {
    #[error("a ring has a power of two of slots, up to {max}, not {slots}")]
    SlotCount { slots: u32, max: u32 },
    #[error("{release} has from 1 to {} ports, not {ports}", release.ports_max())]
    PortCount { release: ports::Release, ports: u32 },
    #[error("a port has 1, 32 or 64 lanes, not {lanes}")]
    LaneCount { lanes: u32 },
    #[error("{release} has no doorbell")]
    NoDoorbell { release: ports::Release },
    #[error(
        "a doorbell's counter and mailbox are two words, aligned to 8 bytes and not at address 0"
    )]
    DoorbellWords,
    #[error("the {name} needs {needed} bytes, but its memory has {size}")]
    MemoryTooSmall { name: &'static str, needed: usize, size: usize },
}

fn require_size(name: &'static str, memory: &dyn Memory, needed: usize) -> Result<(), LayoutError> {
    match memory.size() {
        size if size < needed => Err(LayoutError::MemoryTooSmall { name, needed, size }),
        _ => Ok(()),
    }
}

/// The `N` bytes at `at`, ready for `from_le_bytes`.
fn bytes_at<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    std::array::from_fn(|index| bytes[at + index])
}
