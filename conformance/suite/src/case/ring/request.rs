//! One lane's ring request, and the answer that it should get.

use std::sync::Arc;

use warpcall_wire::ring::{Codec, Compression, Data, RingOpcode, Scalar, TargetKind};

use crate::case::{Fields, Value};

#[derive(Clone)]
pub(super) enum Name {
    Raw([i32; 2]),
    Path(Arc<[u8]>),
    Handle(&'static str),
}

/// The answer that a request should get.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Answer {
    /// COMPLETE, from an opcode that has no data.
    Complete,
    /// ERROR, with an empty result.
    Error,
    /// COMPLETE, having used this much of the payload.
    Written(usize),
    /// COMPLETE, with a result that is these bytes once decoded.
    Result(Codec, Arc<[u8]>),
    /// COMPLETE, with a new handle, which gets this name.
    Handle(&'static str),
}

impl Answer {
    /// A result that is not compressed.
    pub fn raw(bytes: impl AsRef<[u8]>) -> Self {
        Self::Result(Codec::Raw, bytes.as_ref().into())
    }

    /// The answer as a transcript has it. What the server's answer comes to is put in this form
    /// too, so that the two can be compared.
    pub(crate) fn fields(self, opcode: Option<&RingOpcode>) -> Fields {
        let complete = ("status", Value::Word("COMPLETE"));
        match self {
            Self::Complete => vec![complete],
            Self::Error => vec![("status", Value::Word("ERROR"))],
            Self::Written(bytes) => vec![complete, ("written", bytes.into())],
            Self::Handle(name) => vec![complete, ("handle", Value::Handle(name))],
            Self::Result(codec, bytes)
                if opcode.is_some_and(|opcode| opcode.data == Data::StreamedResult) =>
            {
                vec![complete, ("encoding", Value::Word(codec.name())), ("bytes", bytes.into())]
            }
            Self::Result(_, bytes) => vec![complete, ("bytes", bytes.into())],
        }
    }
}

/// One lane's request. The suite finds room for its path, payload and result in the heaps.
#[derive(Clone)]
#[must_use]
pub struct Request {
    pub(super) name: Name,
    pub(super) offset: i64,
    pub(super) count: i64,
    pub(super) payload: Option<Arc<[u8]>>,
    pub(super) compression: Compression,
    pub(super) data_at: Option<i32>,
    pub(super) misalignment: usize,
    pub(super) progress_values_min: usize,
    pub(super) answer: Answer,
}

impl Request {
    /// A request with every field zero, which should get `answer`.
    pub fn expecting(answer: Answer) -> Self {
        Self {
            name: Name::Raw([0, 0]),
            offset: 0,
            count: 0,
            payload: None,
            compression: Compression::RAW,
            data_at: None,
            misalignment: 0,
            progress_values_min: 0,
            answer,
        }
    }

    /// Names a path.
    pub fn path(self, path: impl AsRef<[u8]>) -> Self {
        Self { name: Name::Path(path.as_ref().into()), ..self }
    }

    /// Names a handle that an earlier answer bound.
    pub fn handle(self, name: &'static str) -> Self {
        Self { name: Name::Handle(name), ..self }
    }

    /// Sets the `name` field as it is on the wire: `[1, 0]` is standard output.
    pub fn name(self, name: [i32; 2]) -> Self {
        Self { name: Name::Raw(name), ..self }
    }

    /// Sets `offset`.
    pub fn offset(self, offset: i64) -> Self {
        Self { offset, ..self }
    }

    /// Sets `count`.
    pub fn count(self, count: i64) -> Self {
        Self { count, ..self }
    }

    /// Stages a payload, and sets `count` to its length.
    pub fn payload(self, bytes: impl AsRef<[u8]>) -> Self {
        let bytes = bytes.as_ref();
        Self { count: bytes.len() as i64, payload: Some(bytes.into()), ..self }
    }

    /// Sets the compression word.
    pub fn compression(self, compression: Compression) -> Self {
        Self { compression, ..self }
    }

    /// Sets `data[0]`, in a case that has fixed the size of its heaps. It need not be valid.
    pub fn data_at(self, at: i32) -> Self {
        Self { data_at: Some(at), ..self }
    }

    /// Starts the payload and the result this far past an aligned address.
    pub fn misaligned_by(self, misalignment: usize) -> Self {
        Self { misalignment, ..self }
    }

    /// Requires the server to publish at least this many progress values short of the end.
    pub fn progress_values(self, progress_values_min: usize) -> Self {
        Self { progress_values_min, ..self }
    }

    /// The request as a transcript has it: no offset that the suite chose appears.
    pub(super) fn fields(&self, opcode: Option<&RingOpcode>) -> Fields {
        let mut fields = match &self.name {
            Name::Raw([0, 0]) if opcode.is_none_or(|opcode| opcode.target == TargetKind::None) => {
                vec![]
            }
            Name::Raw([x, y]) => vec![("name.x", (*x).into()), ("name.y", (*y).into())],
            Name::Path(path) => vec![("path", path.clone().into())],
            Name::Handle(name) => vec![("handle", Value::Handle(name))],
        };
        let shows = |role: fn(&RingOpcode) -> Scalar, value: i64| {
            value != 0
                || opcode.is_some_and(|opcode| {
                    !matches!(role(opcode), Scalar::Unused | Scalar::PayloadStart)
                })
        };
        let implied_count =
            self.payload.as_ref().is_some_and(|bytes| bytes.len() as i64 == self.count);
        let optional = [
            ("offset", shows(|opcode| opcode.offset, self.offset).then(|| self.offset.into())),
            (
                "count",
                (shows(|opcode| opcode.count, self.count) && !implied_count)
                    .then(|| self.count.into()),
            ),
            ("payload", self.payload.clone().map(Value::Bytes)),
            ("compression", (self.compression.0 != 0).then_some(Value::Bits(self.compression.0))),
            ("data_at", self.data_at.map(Value::from)),
            ("misaligned_by", (self.misalignment > 0).then(|| self.misalignment.into())),
            (
                "progress_values",
                (self.progress_values_min > 0).then(|| self.progress_values_min.into()),
            ),
        ];
        fields.extend(optional.into_iter().filter_map(|(name, value)| Some((name, value?))));
        fields.shrink_to_fit();
        fields
    }
}
