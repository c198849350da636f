//! A ring request as its handler sees it: validated against its declaration.

use std::cell::{Cell, RefCell};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use warpcall_wire::ring::{
    CompressionError, Data, Piece, Record, RingMemory, RingOpcode, Scalar, ServedSlot, Status,
    Target, TargetKind, heap_range,
};
use warpcall_world::OpenMode;

use crate::budget::{Budget, Reservation};
use crate::{Context, Stream};

/// Buffers this small never queue behind large ones. The slot count bounds their total.
const UNRESERVED_BYTES_MAX: usize = 4096;
/// The most that one request copies before its driver looks at the others again.
const COPY_STEP_BYTES: usize = 64 << 10;

/// Why a request is answered with ERROR. The wire has no room for the reason.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Failure {
    /// The request makes no sense.
    #[error("{0}")]
    Invalid(&'static str),
    /// The host could not do it.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The reply cannot be encoded as asked.
    #[error(transparent)]
    Compression(#[from] CompressionError),
    /// The handler broke its declaration, which the embedder is told.
    #[error("the handler {0}")]
    HandlerFault(String),
}

/// What all requests of one ring share.
pub(super) struct Ring {
    pub(super) context: Context,
    pub(super) memory: RingMemory,
    pub(super) buffers: Budget,
    pub(super) paths: Budget,
    /// A standard stream can block for ever, so its requests take turns instead of sharing `buffers`.
    pub(super) standard_streams: [Budget; 3],
}

enum Subject {
    None,
    Path(PathBuf),
    Handle(u32),
}

/// A taken slot, and what will go into its answer.
pub(super) struct InFlight {
    pub(super) served: RefCell<ServedSlot>,
    pub(super) opcode: Option<&'static RingOpcode>,
    payload_used: Cell<usize>,
    count_out: Cell<Option<usize>>,
}

impl InFlight {
    pub(super) fn new(served: ServedSlot, opcode: Option<&'static RingOpcode>) -> Self {
        let served = RefCell::new(served);
        Self { served, opcode, payload_used: Cell::new(0), count_out: Cell::new(None) }
    }

    /// The answer. A failure looks like an empty result to a client that ignores the status.
    pub(super) fn answer(&self, succeeded: bool) -> Record {
        let served = self.served.borrow();
        let mut answer = *served.request();
        answer.status = if succeeded { Status::COMPLETE } else { Status::ERROR };
        let data = self.opcode.map_or(Data::None, |opcode| opcode.data);
        let length = match data {
            _ if !succeeded => 0,
            Data::Payload => self.payload_used.get(),
            _ => served.delivered(),
        };
        if !succeeded || data != Data::None || answer.data[1] == Record::NO_RESULT {
            // A non-zero length lies in a validated range, whose end fits.
            answer.data[1] = answer.data[0] + length as i32;
        }
        if answer.data[1] == Record::NO_RESULT {
            answer.data = [0, 0];
        }
        if self.opcode.is_some_and(|opcode| opcode.count == Scalar::LengthInOut) {
            answer.count = self.count_out.get().filter(|_| succeeded).unwrap_or(length) as i64;
        }
        answer
    }
}

/// One ring request. Every field that its declaration gives a role has been checked, and the
/// handler can reach the heaps only inside the ranges that the request named.
pub struct Request {
    ring: Rc<Ring>,
    in_flight: Rc<InFlight>,
    opcode: &'static RingOpcode,
    record: Record,
    subject: Subject,
    payload: Range<usize>,
    room: Range<usize>,
    reservation: Option<Reservation>,
}

/// An empty range may lie anywhere, because upstream's client leaves it untranslated.
fn checked_range(start: i64, length: i64, heap_bytes: usize) -> Result<Range<usize>, Failure> {
    let range = if length == 0 { Some(0..0) } else { heap_range(start, length, heap_bytes) };
    range.ok_or(Failure::Invalid("a range lies outside its heap"))
}

fn subject(ring: &Ring, kind: TargetKind, target: Target) -> Result<Subject, Failure> {
    match (kind, target) {
        (TargetKind::None, _) => Ok(Subject::None),
        (TargetKind::Handle | TargetKind::PathOrHandle, Target::Handle(handle)) => {
            Ok(Subject::Handle(handle.cast_unsigned()))
        }
        (TargetKind::Path | TargetKind::PathOrHandle, Target::Path { start, end }) => {
            let length = i64::from(end) - i64::from(start);
            let range = checked_range(start.into(), length, ring.memory.up.size())?;
            if range.is_empty() || range.len() > ring.context.limits().path_bytes_max {
                return Err(Failure::Invalid("the path is empty or too long"));
            }
            let mut bytes = vec![0; range.len()];
            ring.memory.up.read(range.start, &mut bytes);
            Ok(Subject::Path(ring.context.path(&bytes)?))
        }
        _ => Err(Failure::Invalid("the opcode does not take this kind of target")),
    }
}

impl Request {
    pub(super) fn validate(
        ring: Rc<Ring>,
        in_flight: Rc<InFlight>,
        opcode: &'static RingOpcode,
    ) -> Result<Self, Failure> {
        let record = *in_flight.served.borrow().request();
        let negative = |(role, value): (Scalar, i64)| {
            matches!(role, Scalar::Length | Scalar::LengthInOut) && value < 0
        };
        if [(opcode.offset, record.offset), (opcode.count, record.count)].into_iter().any(negative)
        {
            return Err(Failure::Invalid("a length or a position is negative"));
        }
        let (start, up_bytes) = (i64::from(record.data[0]), ring.memory.up.size());
        let mut payload = 0..0;
        if opcode.data == Data::Payload {
            payload = checked_range(start, record.count, up_bytes)?;
        }
        if opcode.offset == Scalar::PayloadStart {
            payload = checked_range(record.offset, record.count, up_bytes)?;
        }
        let room_bytes = opcode.room(record.count).unwrap_or(0);
        let room = checked_range(start, room_bytes, ring.memory.down.size())?;
        let subject = subject(&ring, opcode.target, record.target())?;
        Ok(Self { ring, in_flight, opcode, record, subject, payload, room, reservation: None })
    }

    /// The way to the host.
    pub fn context(&self) -> &Context {
        &self.ring.context
    }

    /// The request as it was submitted.
    pub fn record(&self) -> &Record {
        &self.record
    }

    /// Where in the down heap the result may go.
    pub fn room(&self) -> Range<usize> {
        self.room.clone()
    }

    /// The path that the request names.
    pub fn path(&self) -> Result<&Path, Failure> {
        match &self.subject {
            Subject::Path(path) => Ok(path),
            _ => Err(Failure::Invalid("the request names no path")),
        }
    }

    /// The handle that the request names, which may not be open.
    pub fn handle(&self) -> Result<u32, Failure> {
        match self.subject {
            Subject::Handle(handle) => Ok(handle),
            _ => Err(Failure::Invalid("the request names no handle")),
        }
    }

    /// The stream behind the request's handle, or else its path opened in `mode`.
    pub async fn stream(&self, mode: OpenMode) -> Result<Stream, Failure> {
        Ok(match self.subject {
            Subject::Handle(handle) => self.context().stream(handle)?,
            _ => self.context().open(self.path()?, mode).await?,
        })
    }

    /// Waits until this request may buffer `bytes`, instead of what it reserved before.
    pub async fn reserve(&mut self, bytes: usize) {
        self.reservation = None;
        let (budget, amount) = match self.subject {
            // Even a short read must not take bytes out of the middle of a long one.
            Subject::Handle(0) => (&self.ring.standard_streams[0], 1),
            _ if bytes <= UNRESERVED_BYTES_MAX => return,
            Subject::Handle(output @ 1..=2) => (&self.ring.standard_streams[output as usize], 1),
            _ => (&self.ring.buffers, bytes),
        };
        self.reservation = Some(budget.reserve(amount).await);
    }

    /// Reserves room for the payload and copies it out of the up heap.
    pub async fn payload(&mut self) -> Vec<u8> {
        self.reserve(self.payload.len()).await;
        let mut bytes = vec![0; self.payload.len()];
        for (index, step) in bytes.chunks_mut(COPY_STEP_BYTES).enumerate() {
            if index > 0 {
                self.context().yield_now().await;
            }
            self.ring.memory.up.read(self.payload.start + index * COPY_STEP_BYTES, step);
        }
        bytes
    }

    fn require(&self, kept: bool, fault: &str) -> Result<(), Failure> {
        if kept { Ok(()) } else { Err(Failure::HandlerFault(fault.to_owned())) }
    }

    /// Says how much of the payload was used. It is 0 until this is called.
    pub fn set_payload_used(&self, bytes: usize) -> Result<(), Failure> {
        let declared = self.opcode.data == Data::Payload && bytes <= self.payload.len();
        self.require(declared, "used more payload than there is")?;
        self.in_flight.payload_used.set(bytes);
        Ok(())
    }

    /// Sets the answer's `count`, which is otherwise the number of bytes delivered.
    pub fn set_count(&self, count: usize) -> Result<(), Failure> {
        self.require(
            self.opcode.count == Scalar::LengthInOut,
            "set a count that is not an output",
        )?;
        self.in_flight.count_out.set(Some(count));
        Ok(())
    }

    /// Appends `bytes` to the result.
    pub async fn deliver(&self, bytes: &[u8]) -> Result<(), Failure> {
        self.require(self.opcode.data != Data::StreamedResult, "must publish a streamed result")?;
        for (index, step) in bytes.chunks(COPY_STEP_BYTES).enumerate() {
            if index > 0 {
                self.context().yield_now().await;
            }
            let fitted =
                self.in_flight.served.borrow_mut().deliver(&self.ring.memory, &self.room, step);
            self.require(fitted, "delivered more than the request has room for")?;
        }
        Ok(())
    }

    /// Appends `piece` to a streamed result, and lets the client see it.
    pub fn publish(&self, piece: &Piece) -> Result<(), Failure> {
        self.require(self.opcode.data == Data::StreamedResult, "has no streamed result")?;
        let fitted =
            self.in_flight.served.borrow_mut().publish(&self.ring.memory, &self.room, piece);
        self.require(fitted, "published a piece out of order or beyond the request's room")
    }
}
