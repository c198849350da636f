//! One lane's ring request, and the answer that it should get.

use std::ops::Range;
use std::sync::Arc;

use warpcall_wire::ring::{Codec, Compression, Data, Data2, RingOpcode, Scalar, TargetKind};

use crate::case::{Fields, Value};

#[derive(Clone)]
pub(super) enum Name {
    Raw([i32; 2]),
    Path(Arc<[u8]>),
    Handle(&'static str),
    Socket(&'static str),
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
    /// COMPLETE, with a new handle, socket, library or address, which gets this name.
    Handle(&'static str),
    /// COMPLETE, with this code. In place of a socket, it is -1.
    Code(i32),
    /// COMPLETE, with the time in `offset`, and in the result if that has room. It lies within the
    /// run, and at least this many microseconds after the last time that the lane was told.
    Time(u32),
}

impl Answer {
    /// A result that is not compressed.
    pub fn raw(bytes: impl AsRef<[u8]>) -> Self {
        Self::Result(Codec::Raw, bytes.as_ref().into())
    }

    /// The answer as a transcript has it. What the server's answer comes to is put in this form
    /// too, so that the two can be compared.
    pub(crate) fn fields(self, opcode: Option<&RingOpcode>, outputs: Outputs) -> Fields {
        let opcode_with_outputs = opcode.filter(|_| !matches!(self, Self::Error | Self::Time(_)));
        let complete = ("status", Value::Word("COMPLETE"));
        let mut fields = match self {
            Self::Complete => vec![complete],
            Self::Error => vec![("status", Value::Word("ERROR"))],
            Self::Written(bytes) => vec![complete, ("written", bytes.into())],
            Self::Code(code) => vec![complete, ("code", code.into())],
            Self::Time(later) => {
                vec![complete, ("time", Value::Word("now")), ("later_by", later.into())]
            }
            Self::Handle(name) => vec![complete, ("handle", Value::Handle(name))],
            Self::Result(codec, bytes)
                if opcode.is_some_and(|opcode| opcode.data == Data::StreamedResult) =>
            {
                vec![complete, ("encoding", Value::Word(codec.name())), ("bytes", bytes.into())]
            }
            Self::Result(_, bytes) => vec![complete, ("bytes", bytes.into())],
        };
        if let Some(opcode) = opcode_with_outputs {
            let shows_count = opcode.count.is_output() && opcode.data != Data::StreamedResult;
            fields.extend(opcode.offset.is_output().then_some(("offset", outputs.offset)));
            fields.extend(shows_count.then(|| ("count", outputs.count.into())));
            fields.extend((opcode.data2 != Data2::None).then_some(("bytes2", outputs.bytes2)));
        }
        fields
    }
}

/// What an answer has beside its result. The opcode's declaration says which of them count.
pub(crate) struct Outputs {
    pub(crate) offset: Value,
    pub(crate) count: i64,
    pub(crate) bytes2: Value,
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
    /// A named value that is added to `offset`.
    pub(super) base: Option<&'static str>,
    pub(super) progress: i32,
    pub(super) room2: Option<i32>,
    pub(super) answer: Answer,
    pub(super) offset_out: Value,
    count_out: Option<i64>,
    bytes2: Arc<[u8]>,
    pub(super) unfixed: Vec<Range<usize>>,
    shown: Option<Fields>,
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
            base: None,
            progress: 0,
            room2: None,
            answer,
            offset_out: Value::Int(0),
            count_out: None,
            bytes2: Arc::default(),
            unfixed: Vec::new(),
            shown: None,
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

    /// Names a socket that an earlier answer bound.
    pub fn socket(self, name: &'static str) -> Self {
        Self { name: Name::Socket(name), ..self }
    }

    /// Names a command, a symbol or an address.
    pub fn text(self, text: impl AsRef<[u8]>) -> Self {
        self.path(text)
    }

    /// Sets the `name` field as it is on the wire: `[1, 0]` is standard output.
    pub fn name(self, name: [i32; 2]) -> Self {
        Self { name: Name::Raw(name), ..self }
    }

    /// Sets `offset`.
    pub fn offset(self, offset: i64) -> Self {
        Self { offset, ..self }
    }

    /// Adds an address, a library or a port that an earlier answer bound to `offset`.
    pub fn base(self, name: &'static str) -> Self {
        Self { base: Some(name), ..self }
    }

    /// Sets `progress`, by which a SEND closes its socket.
    pub fn progress(self, progress: i32) -> Self {
        Self { progress, ..self }
    }

    /// Offers a range of this length in `data2`. It need not be valid.
    pub fn room2(self, bytes: i32) -> Self {
        Self { room2: Some(bytes), ..self }
    }

    /// Gives the answer's `offset`, which should otherwise be 0 where it is an output. A
    /// [`Value::Handle`] takes any positive number, and binds its name.
    pub fn expect_offset(self, offset: impl Into<Value>) -> Self {
        Self { offset_out: offset.into(), ..self }
    }

    /// Gives the answer's `count`, which should otherwise be the result's length where it is an output.
    pub fn expect_count(self, count: i64) -> Self {
        Self { count_out: Some(count), ..self }
    }

    /// Gives the second result, which should otherwise be empty.
    pub fn expect_second(self, bytes: impl AsRef<[u8]>) -> Self {
        Self { bytes2: bytes.as_ref().into(), ..self }
    }

    /// Takes these bytes for zeros, since the host chooses them. They are the second result's if the
    /// opcode has one, and otherwise the result's.
    pub fn ignoring(mut self, bytes: Range<usize>) -> Self {
        self.unfixed.push(bytes);
        self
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

    /// Has the request appear as `fields`, in reports and to properties.
    pub(crate) fn shown_as(self, fields: Fields) -> Self {
        Self { shown: Some(fields), ..self }
    }

    /// The answer as a transcript has it.
    pub(super) fn expected(&self, opcode: Option<&RingOpcode>) -> Fields {
        let length =
            if let Answer::Result(_, bytes) = &self.answer { bytes.len() as i64 } else { 0 };
        let outputs = Outputs {
            offset: self.offset_out.clone(),
            count: self.count_out.unwrap_or(length),
            bytes2: self.bytes2.clone().into(),
        };
        self.answer.clone().fields(opcode, outputs)
    }

    /// The request as a transcript has it: no offset that the suite chose appears.
    pub(super) fn fields(&self, opcode: Option<&RingOpcode>) -> Fields {
        if let Some(shown) = &self.shown {
            return shown.clone();
        }
        let mut fields = match &self.name {
            Name::Raw([0, 0]) if opcode.is_none_or(|opcode| opcode.target == TargetKind::None) => {
                vec![]
            }
            Name::Raw([x, y]) => vec![("name.x", (*x).into()), ("name.y", (*y).into())],
            Name::Path(text) if opcode.is_some_and(|opcode| opcode.target == TargetKind::Text) => {
                vec![("text", text.clone().into())]
            }
            Name::Path(path) => vec![("path", path.clone().into())],
            Name::Socket(name) => vec![("socket", Value::Handle(name))],
            Name::Handle(name) => vec![("handle", Value::Handle(name))],
        };
        let shows = |role: fn(&RingOpcode) -> Scalar, value: i64| {
            value != 0
                || opcode.is_some_and(|opcode| {
                    !matches!(role(opcode), Scalar::Unused | Scalar::PayloadStart | Scalar::Output)
                })
        };
        let implied_count =
            self.payload.as_ref().is_some_and(|bytes| bytes.len() as i64 == self.count);
        let optional = [
            ("base", self.base.map(Value::Handle)),
            ("offset", shows(|opcode| opcode.offset, self.offset).then(|| self.offset.into())),
            (
                "count",
                (shows(|opcode| opcode.count, self.count) && !implied_count)
                    .then(|| self.count.into()),
            ),
            ("payload", self.payload.clone().map(Value::Bytes)),
            ("compression", (self.compression.0 != 0).then_some(Value::Bits(self.compression.0))),
            ("progress", (self.progress != 0).then(|| self.progress.into())),
            ("room2", self.room2.map(Value::from)),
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
