//! A transfer as it is asked for.

use warpcall_world::{Direction, Place};

/// A registered file. No number is used twice, so a stale one is always refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileId(pub u64);

/// A read or a write. The offsets are signed, as in C, and a negative one is refused.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use]
pub struct Request {
    /// [`Direction::Read`] moves bytes from the file to memory.
    pub direction: Direction,
    /// The file.
    pub file: FileId,
    /// The base of a registered buffer, whose length then bounds the transfer, or any other memory.
    pub base: Place,
    /// How many bytes to move.
    pub size: usize,
    /// Where they are in the file.
    pub file_offset: i64,
    /// How far they are from `base`.
    pub buffer_offset: i64,
}

impl Request {
    /// A transfer with both offsets 0.
    pub fn new(direction: Direction, file: FileId, base: &Place, size: usize) -> Self {
        Self { direction, file, base: base.clone(), size, file_offset: 0, buffer_offset: 0 }
    }

    /// A read from the start of the file to `base`.
    pub fn read(file: FileId, base: &Place, size: usize) -> Self {
        Self::new(Direction::Read, file, base, size)
    }

    /// A write from `base` to the start of the file.
    pub fn write(file: FileId, base: &Place, size: usize) -> Self {
        Self::new(Direction::Write, file, base, size)
    }

    /// Sets the offset in the file.
    pub fn file_offset(self, file_offset: i64) -> Self {
        Self { file_offset, ..self }
    }

    /// Sets the offset from the base.
    pub fn buffer_offset(self, buffer_offset: i64) -> Self {
        Self { buffer_offset, ..self }
    }
}
