//! Memory that two sides share.

use std::io;
use std::ops::Range;

use crate::File;

/// How a flag operation or a fence orders the accesses around it, as in the PTX memory model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Order {
    /// Atomic, but orders nothing.
    Relaxed,
    /// Later accesses come after everything that the store it read from released.
    Acquire,
    /// Earlier accesses come before whatever follows an acquire that reads this store.
    Release,
    /// Both. A load keeps the acquiring half and a store the releasing half.
    AcqRel,
}

impl Order {
    /// Whether this order has an acquiring half.
    pub fn acquires(self) -> bool {
        matches!(self, Self::Acquire | Self::AcqRel)
    }

    /// Whether this order has a releasing half.
    pub fn releases(self) -> bool {
        matches!(self, Self::Release | Self::AcqRel)
    }
}

/// The threads for which an operation is atomic and ordered. A host thread always acts at
/// [`Scope::System`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// The caller's thread block.
    Block,
    /// Every thread of the GPU.
    Device,
    /// The GPU and the host.
    System,
}

/// An atomic read-modify-write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Update {
    /// Wrapping addition.
    Add(u32),
    /// Bitwise or.
    Or(u32),
    /// Bitwise and.
    And(u32),
    /// Compare and swap, which never fails spuriously: the second value replaces the first.
    Replace(u32, u32),
}

impl Update {
    /// The value that replaces `old`.
    pub fn apply(self, old: u32) -> u32 {
        match self {
            Self::Add(operand) => old.wrapping_add(operand),
            Self::Or(operand) => old | operand,
            Self::And(operand) => old & operand,
            Self::Replace(expected, new) => {
                if old == expected {
                    new
                } else {
                    old
                }
            }
        }
    }
}

/// One allocation that a device and its host share, addressed by byte offset.
///
/// *Flags* are aligned little-endian 32-bit words, accessed atomically. *Payload* is copied in and
/// out with no ordering of its own, and is never borrowed, because the other side can rewrite it.
///
/// # Panics
///
/// An access outside the allocation, or a misaligned flag, is the caller's bug and panics. Validate
/// every offset that a device supplied.
pub trait Memory: Send + Sync {
    /// The allocation's length in bytes.
    fn size(&self) -> usize;

    /// Loads a flag.
    #[track_caller]
    fn load(&self, at: usize, order: Order, scope: Scope) -> u32;

    /// Stores a flag.
    #[track_caller]
    fn store(&self, at: usize, value: u32, order: Order, scope: Scope);

    /// Updates a flag atomically and returns its old value. Over PCIe this is not atomic with the
    /// other side's updates of the same word.
    #[track_caller]
    fn update(&self, at: usize, update: Update, order: Order, scope: Scope) -> u32;

    /// Orders the calling thread's accesses, to every allocation.
    #[track_caller]
    fn fence(&self, order: Order, scope: Scope);

    /// Copies payload out.
    #[track_caller]
    fn read(&self, at: usize, into: &mut [u8]);

    /// Copies payload in.
    #[track_caller]
    fn write(&self, at: usize, bytes: &[u8]);

    /// Fills the start of `range` with one read of `file`, and returns how many bytes that gave.
    #[track_caller]
    fn read_file(&self, range: Range<usize>, file: &dyn File, offset: u64) -> io::Result<usize> {
        read_through_a_buffer(self, range, file, offset)
    }

    /// Says that these bytes will soon be used. It is no access, and they may lie anywhere.
    fn prefetch(&self, _range: Range<usize>) {}

    /// Compares the flags from `at` on with `known`, and appends the index of each that differs.
    ///
    /// The answer is a hint that orders nothing: load a flag again before acting on it.
    #[track_caller]
    fn scan(&self, at: usize, known: &[u32], changed: &mut Vec<usize>) {
        for (index, &value) in known.iter().enumerate() {
            // Relaxed: the caller acquires the flags that it goes on to use.
            if self.load(at + 4 * index, Order::Relaxed, Scope::System) != value {
                changed.push(index);
            }
        }
    }
}

#[track_caller]
pub(crate) fn read_through_a_buffer(
    memory: &(impl Memory + ?Sized),
    range: Range<usize>,
    file: &dyn File,
    offset: u64,
) -> io::Result<usize> {
    let mut buffer = vec![0; range.len()];
    let length = file.read_at(&mut buffer, offset)?;
    if length > 0 {
        memory.write(range.start, &buffer[..length]);
    }
    Ok(length)
}
