//! How a ring opcode is declared.

use crate::Permission;

/// What an opcode's `name` field may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TargetKind {
    /// The field is ignored.
    None,
    /// A path.
    Path,
    /// A file handle.
    Handle,
    /// Either.
    PathOrHandle,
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
    /// A length that the answer replaces with the length delivered: 0 on failure.
    LengthInOut,
    /// Where `count` bytes of payload start in the up heap.
    PayloadStart,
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

    /// How much of the down heap a request with this `count` offers, if it has a result at all.
    pub fn room(&self, count: i64) -> Option<i64> {
        match self.data {
            Data::None | Data::Payload => None,
            Data::Result | Data::StreamedResult => Some(count),
            Data::NewHandle => Some(4),
        }
    }
}
