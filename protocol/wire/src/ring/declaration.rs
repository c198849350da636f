//! How a ring opcode is declared.

use std::ops::Range;

use super::{Record, heap_range};
use crate::Permission;

/// What an opcode's `name` field may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TargetKind {
    /// The field is ignored.
    None,
    /// A path.
    Path,
    /// The handle of a file, a pipe or a standard stream.
    Handle,
    /// Either.
    PathOrHandle,
    /// A socket. As upstream has it, only `name[0]` counts.
    Socket,
    /// A handle or a socket.
    HandleOrSocket,
    /// A string that is no path in the granted folders: a command, a symbol, an address.
    Text,
}

/// What an opcode's `offset` or `count` field holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scalar {
    /// The field is ignored.
    Unused,
    /// Any number.
    Value,
    /// A size or a position, which may not be negative.
    Length,
    /// A length that the answer replaces: with 0 on failure.
    LengthInOut,
    /// Where `count` bytes of payload start in the up heap.
    PayloadStart,
    /// Ignored, and replaced by the answer: with 0 on failure.
    Output,
    /// An address or a library, from an earlier answer with [`Data::NewAddress`].
    Address,
}

impl Scalar {
    /// Whether the answer replaces the field.
    pub fn is_output(self) -> bool {
        matches!(self, Self::LengthInOut | Self::Output)
    }
}

/// What starts at an opcode's `data[0]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Data {
    /// Nothing.
    None,
    /// `count` bytes in the up heap. The answer says how many were used.
    Payload,
    /// Room for `count` bytes in the down heap.
    Result,
    /// The same, delivered piece by piece under the record's progress and compression words.
    StreamedResult,
    /// Room for a new 4-byte handle in the down heap.
    NewHandle,
    /// Room for a new 8-byte address or library in the down heap.
    NewAddress,
    /// Room for this many bytes in the down heap, if `count` is at least that.
    Fixed(u32),
}

/// What an opcode's `data2` holds. Its answer ends where the bytes delivered there do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Data2 {
    /// Nothing.
    None,
    /// A range of the down heap.
    Range,
    /// The start of room for `count` bytes in the down heap.
    Counted,
}

/// What the `data` of an opcode's answer holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reply {
    /// The range of the result, or of the payload that was used.
    Range,
    /// Its start as it was, and an end of 0.
    Done,
    /// `(code, 0)`. The code is -1 with ERROR.
    Code,
    /// `(handle, -2)`. The handle is -1 with ERROR.
    Socket,
}

/// A ring opcode. The server validates each request against it before any handler runs, and the
/// conformance suite builds requests and transcripts from it.
///
/// ```
/// use warpcall_wire::ring::{Data, RingOpcode, Scalar};
///
/// /// Fills `count` bytes with the low byte of `offset`.
/// static FILL: RingOpcode =
///     RingOpcode::new("FILL", 1000).with_offset(Scalar::Value).with_data(Data::Result);
/// assert_eq!(FILL.count, Scalar::Length);
/// ```
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RingOpcode {
    /// Its name in reports.
    pub name: &'static str,
    /// Its number on the wire.
    pub number: u32,
    /// What the server must have granted.
    pub permission: Permission,
    /// The role of `name`.
    pub target: TargetKind,
    /// The role of `offset`.
    pub offset: Scalar,
    /// The role of `count`.
    pub count: Scalar,
    /// The role of `data`.
    pub data: Data,
    /// The role of `data2`.
    pub data2: Data2,
    /// What the answer's `data` means.
    pub reply: Reply,
}

impl RingOpcode {
    /// An opcode that uses no field.
    pub const fn new(name: &'static str, number: u32) -> Self {
        Self {
            name,
            number,
            permission: Permission::Basic,
            target: TargetKind::None,
            offset: Scalar::Unused,
            count: Scalar::Unused,
            data: Data::None,
            data2: Data2::None,
            reply: Reply::Range,
        }
    }

    /// Sets the permission that it needs.
    pub const fn needs(self, permission: Permission) -> Self {
        Self { permission, ..self }
    }

    /// Sets the role of `name`.
    pub const fn with_target(self, target: TargetKind) -> Self {
        Self { target, ..self }
    }

    /// Sets the role of `offset`.
    pub const fn with_offset(self, offset: Scalar) -> Self {
        Self { offset, ..self }
    }

    /// Sets the role of `count`.
    pub const fn with_count(self, count: Scalar) -> Self {
        Self { count, ..self }
    }

    /// Sets the role of `data`, and makes `count` its length if that has no role yet.
    pub const fn with_data(self, data: Data) -> Self {
        let count = match (data, self.count) {
            (Data::Payload | Data::Result, Scalar::Unused) => Scalar::Length,
            (Data::StreamedResult, Scalar::Unused) => Scalar::LengthInOut,
            (_, count) => count,
        };
        Self { data, count, ..self }
    }

    /// Sets the role of `data2`.
    pub const fn with_data2(self, data2: Data2) -> Self {
        Self { data2, ..self }
    }

    /// Sets what the answer's `data` means.
    pub const fn with_reply(self, reply: Reply) -> Self {
        Self { reply, ..self }
    }

    /// Whether a request brings `count` bytes in the up heap.
    pub fn has_payload(&self) -> bool {
        self.data == Data::Payload || self.offset == Scalar::PayloadStart
    }

    /// Whether `count` decides how much room a request offers, whatever its own role is.
    pub fn count_is_room(&self) -> bool {
        matches!(self.data, Data::Result | Data::StreamedResult | Data::Fixed(_))
            || self.data2 == Data2::Counted
    }

    /// How much of the down heap a request with this `count` offers, if it has a result at all.
    pub fn room(&self, count: i64) -> Option<i64> {
        match self.data {
            Data::None | Data::Payload => None,
            Data::Result | Data::StreamedResult => Some(count),
            Data::NewHandle => Some(4),
            Data::NewAddress => Some(8),
            Data::Fixed(bytes) => Some(if count >= bytes.into() { bytes.into() } else { 0 }),
        }
    }

    /// The ranges that `request` offers at `data` and at `data2`, each unless it is not inside a
    /// down heap of `heap_bytes`. An empty one may lie anywhere, because upstream's client leaves
    /// it untranslated.
    pub fn rooms(&self, request: &Record, heap_bytes: usize) -> [Option<Range<usize>>; 2] {
        let second = match self.data2 {
            Data2::None => 0,
            Data2::Range => i64::from(request.data2[1]) - i64::from(request.data2[0]),
            Data2::Counted => request.count,
        };
        [(request.data[0], self.room(request.count).unwrap_or(0)), (request.data2[0], second)].map(
            |(start, length)| match length {
                0 => Some(0..0),
                _ => heap_range(start.into(), length, heap_bytes),
            },
        )
    }
}
