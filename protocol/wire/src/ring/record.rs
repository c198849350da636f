//! The 64-byte request record.

use std::fmt;
use std::ops::Range;

use crate::bytes_at;

/// A record's status word. A device can store anything there, so this is not an enum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Status(pub u32);

impl Status {
    /// The slot has never been used.
    pub const NONE: Self = Self(0);
    /// The client has published a request.
    pub const START: Self = Self(1);
    /// The server has taken the request.
    pub const IN_PROGRESS: Self = Self(3);
    /// The server has answered.
    pub const COMPLETE: Self = Self(4);
    /// The server has answered with a failure.
    pub const ERROR: Self = Self(5);
    /// The client has read the answer and freed the slot.
    pub const HANDLED: Self = Self(255);

    /// Whether a waiting client stops waiting, as it does for any signed value from 4 up.
    pub fn ends_wait(self) -> bool {
        self.0.cast_signed() >= Self::COMPLETE.0.cast_signed()
    }

    /// Whether this is one of the server's two answers.
    pub fn is_final(self) -> bool {
        self == Self::COMPLETE || self == Self::ERROR
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match *self {
            Self::NONE => "NONE",
            Self::START => "START",
            Self::IN_PROGRESS => "IN_PROGRESS",
            Self::COMPLETE => "COMPLETE",
            Self::ERROR => "ERROR",
            Self::HANDLED => "HANDLED",
            Self(other) => return write!(f, "status {other}"),
        })
    }
}

/// A private copy of a slot. Nothing in it is validated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Record {
    /// The opcode's number.
    pub opcode: u32,
    /// Who has the slot.
    pub status: Status,
    /// A file position or a scalar.
    pub offset: i64,
    /// A byte count.
    pub count: i64,
    /// What the request acts on: see [`Target`].
    pub name: [i32; 2],
    /// Where the payload or the result starts, and where it ends once there is an answer.
    pub data: [i32; 2],
    /// A [`Compression`](super::Compression) word.
    pub compression: u32,
    /// How many bytes of the result are final.
    pub progress: u32,
    /// A second range.
    pub data2: [i32; 2],
    /// Clients store zeros here, and ignore it afterwards.
    pub padding: [i32; 2],
}

#[allow(missing_docs)]
impl Record {
    pub const BYTES: usize = 64;
    pub const OPCODE: usize = 0;
    pub const STATUS: usize = 4;
    pub const OFFSET: usize = 8;
    pub const COUNT: usize = 16;
    pub const NAME: usize = 24;
    pub const DATA: usize = 32;
    pub const COMPRESSION: usize = 40;
    pub const PROGRESS: usize = 44;
    pub const DATA2: usize = 48;
    pub const PADDING: usize = 56;
    /// The word that upstream's client stores last, as 0. The server keeps it at 1 between requests.
    pub const GUARD: usize = 60;
    /// `name[1]`, or an answer's `data[1]`, beside a socket's handle.
    pub const SOCKET: i32 = -2;
    /// `data[1]` while there is no answer yet. Upstream's client waits until it is gone.
    pub const NO_RESULT: i32 = -1;
}

impl Record {
    /// Reads a record off the wire.
    pub fn decode(bytes: &[u8; Self::BYTES]) -> Self {
        let word = |at| u32::from_le_bytes(bytes_at(bytes, at));
        let pair = |at| [word(at).cast_signed(), word(at + 4).cast_signed()];
        Self {
            opcode: word(Self::OPCODE),
            status: Status(word(Self::STATUS)),
            offset: i64::from_le_bytes(bytes_at(bytes, Self::OFFSET)),
            count: i64::from_le_bytes(bytes_at(bytes, Self::COUNT)),
            name: pair(Self::NAME),
            data: pair(Self::DATA),
            compression: word(Self::COMPRESSION),
            progress: word(Self::PROGRESS),
            data2: pair(Self::DATA2),
            padding: pair(Self::PADDING),
        }
    }

    /// The record as it lies on the wire.
    pub fn encode(&self) -> [u8; Self::BYTES] {
        let mut bytes = [0; Self::BYTES];
        let mut put = |at: usize, field: &[u8]| bytes[at..][..field.len()].copy_from_slice(field);
        put(Self::OPCODE, &self.opcode.to_le_bytes());
        put(Self::STATUS, &self.status.0.to_le_bytes());
        put(Self::OFFSET, &self.offset.to_le_bytes());
        put(Self::COUNT, &self.count.to_le_bytes());
        put(Self::COMPRESSION, &self.compression.to_le_bytes());
        put(Self::PROGRESS, &self.progress.to_le_bytes());
        for (at, pair) in [
            (Self::NAME, self.name),
            (Self::DATA, self.data),
            (Self::DATA2, self.data2),
            (Self::PADDING, self.padding),
        ] {
            put(at, pair.map(i32::to_le_bytes).as_flattened());
        }
        bytes
    }

    /// What `name` refers to.
    pub fn target(&self) -> Target {
        match self.name {
            [handle, 0] => Target::Handle(handle),
            [handle, Self::SOCKET] => Target::Socket(handle),
            [start, end] => Target::Path { start, end },
        }
    }

    /// `data[1] - data[0]`: in an answer, the bytes delivered or written.
    pub fn data_length(&self) -> i64 {
        i64::from(self.data[1]) - i64::from(self.data[0])
    }
}

/// What a record's `name` refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// A file handle; 0, 1 and 2 are the standard streams.
    Handle(i32),
    /// A socket handle.
    Socket(i32),
    /// A string in the up heap, with no NUL.
    Path {
        /// Its first byte.
        start: i32,
        /// Its end, exclusive.
        end: i32,
    },
}

/// The range of `length` bytes from `start`, if it lies in a heap of `heap_bytes` and a record's
/// 32-bit fields can name its end.
pub fn heap_range(start: i64, length: i64, heap_bytes: usize) -> Option<Range<usize>> {
    let start = usize::try_from(start).ok()?;
    let end = start.checked_add(usize::try_from(length).ok()?)?;
    (end <= heap_bytes && i32::try_from(end).is_ok()).then_some(start..end)
}
