//! A ring request as its handler sees it: validated against its declaration.

use std::cell::Cell;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::{fmt, io};

use warpcall_wire::ring::{
    CompressionError, Data, Piece, Record, Reply, RingMemory, RingOpcode, Scalar, ServedSlot,
    Target, TargetKind, heap_range,
};
use warpcall_world::{Lock, OpenMode, Threads};

use super::host_memory::HostMemory;
use super::in_flight::InFlight;
use crate::budget::{Budget, Reservation};
use crate::socket::Listeners;
use crate::{Awaiting, Context, Limits, Stream, trace};

/// Buffers this small never queue behind large ones. The slot count bounds their total.
const UNRESERVED_BYTES_MAX: usize = 4096;
/// The most that one request copies before its driver looks at the others again.
pub(super) const STEP_BYTES: usize = 64 << 10;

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
pub(crate) struct Commons {
    buffers: Budget,
    descriptors: Budget,
    pub(super) listeners: Lock<Listeners>,
    pub(super) host_memory: Lock<HostMemory>,
}

impl Commons {
    pub(crate) fn new(threads: &dyn Threads, limits: Limits) -> Self {
        Self {
            buffers: Budget::new(threads, limits.ring_buffer_bytes_max.max(1)),
            descriptors: Budget::new(threads, limits.ring_paths_max.max(1)),
            listeners: Lock::new(threads, Listeners::default()),
            host_memory: Lock::new(threads, HostMemory::new(limits)),
        }
    }
}

/// The ring as one driver's requests see it.
pub(super) struct Ring {
    pub(super) context: Context,
    pub(super) memory: RingMemory,
    pub(super) commons: Arc<Commons>,
    /// Whether a request has been answered or has made progress.
    pub(super) moved: Cell<bool>,
}

impl Ring {
    fn copy_up(&self, range: Range<usize>) -> Vec<u8> {
        let mut bytes = vec![0; range.len()];
        self.memory.up.read(range.start, &mut bytes);
        bytes
    }
}

enum Subject {
    None,
    Path(PathBuf),
    Handle(u32),
    Socket(u32),
    /// It may be long, so it stays in the up heap until it is needed.
    Text(Range<usize>),
}

/// One ring request. Every field that its declaration gives a role has been checked, and the
/// handler can reach the heaps only inside the ranges that the request named.
pub struct Request {
    pub(super) ring: Rc<Ring>,
    in_flight: Rc<InFlight>,
    opcode: &'static RingOpcode,
    record: Record,
    subject: Subject,
    payload: Range<usize>,
    room: Range<usize>,
    room2: Range<usize>,
    buffer: Option<Reservation>,
    descriptor: Option<Reservation>,
}

const OUTSIDE_HEAP: Failure = Failure::Invalid("a range lies outside its heap");

/// An empty range may lie anywhere, because upstream's client leaves it untranslated.
fn up_range(ring: &Ring, start: i64, length: i64) -> Result<Range<usize>, Failure> {
    if length == 0 {
        Ok(0..0)
    } else {
        heap_range(start, length, ring.memory.up.size()).ok_or(OUTSIDE_HEAP)
    }
}

fn subject(ring: &Ring, kind: TargetKind, record: &Record) -> Result<Subject, Failure> {
    use TargetKind::{Handle, HandleOrSocket, Path, PathOrHandle, Socket, Text};
    let string = |bytes_max: usize| {
        let [start, end] = record.name.map(i64::from);
        let fits = |range: &Range<usize>| (1..=bytes_max).contains(&range.len());
        Some(up_range(ring, start, end - start)?)
            .filter(fits)
            .ok_or(Failure::Invalid("the name is empty or too long"))
    };
    let (limits, handle) = (ring.context.limits(), record.name[0].cast_unsigned());
    Ok(match (kind, record.target()) {
        (TargetKind::None, _) => Subject::None,
        (Socket, _) | (HandleOrSocket, Target::Socket(_)) => Subject::Socket(handle),
        (Handle | PathOrHandle | HandleOrSocket, Target::Handle(_)) => Subject::Handle(handle),
        (Path | PathOrHandle, Target::Path { .. }) => {
            Subject::Path(ring.context.path(&ring.copy_up(string(limits.path_bytes_max)?))?)
        }
        (Text, Target::Path { .. }) => Subject::Text(string(limits.text_bytes_max)?),
        _ => return Err(Failure::Invalid("the opcode does not take this kind of target")),
    })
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
        let payload = match (opcode.offset, opcode.data) {
            (Scalar::PayloadStart, _) => up_range(&ring, record.offset, record.count)?,
            (_, Data::Payload) => up_range(&ring, record.data[0].into(), record.count)?,
            _ => 0..0,
        };
        let [Some(room), Some(room2)] = opcode.rooms(&record, ring.memory.down.size()) else {
            return Err(OUTSIDE_HEAP);
        };
        let subject = subject(&ring, opcode.target, &record)?;
        let (buffer, descriptor) = (None, None);
        Ok(Self {
            ring,
            in_flight,
            opcode,
            record,
            subject,
            payload,
            room,
            room2,
            buffer,
            descriptor,
        })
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

    /// Where in the down heap the second result may go.
    pub fn room2(&self) -> Range<usize> {
        self.room2.clone()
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

    pub(super) fn socket_handle(&self) -> Result<u32, Failure> {
        match self.subject {
            Subject::Socket(handle) => Ok(handle),
            _ => Err(Failure::Invalid("the request names no socket")),
        }
    }

    /// Copies out the string that the request names, if its target is [`TargetKind::Text`].
    pub fn text(&self) -> Vec<u8> {
        let Subject::Text(range) = &self.subject else { return Vec::new() };
        let text = self.ring.copy_up(range.clone());
        self.context().trace(
            self.in_flight.place(),
            self.opcode.name,
            format_args!("name={}", trace::bytes(&text)),
        );
        text
    }

    /// The stream behind the request's handle, or else its path opened in `mode`.
    pub async fn stream(&self, mode: OpenMode) -> Result<Stream, Failure> {
        Ok(match self.subject {
            Subject::Handle(handle) => self.context().stream(handle)?,
            _ => self.context().open(self.path()?, mode).await?,
        })
    }

    /// Waits until this request may open files. It comes before any buffer, so that the two budgets
    /// cannot deadlock.
    pub(super) async fn reserve_descriptor(&mut self) {
        if self.descriptor.is_none() {
            let descriptor = self
                .context()
                .see_through(Awaiting::Turn, self.ring.commons.descriptors.reserve(1));
            self.descriptor = Some(descriptor.await);
        }
    }

    /// Waits until this request may buffer `bytes`, instead of what it reserved before. Others wait
    /// for that room, so do not keep it through a wait that may never end.
    pub async fn reserve(&mut self, bytes: usize) {
        self.buffer = None;
        if bytes > UNRESERVED_BYTES_MAX {
            let buffer = self
                .context()
                .see_through(Awaiting::Turn, self.ring.commons.buffers.reserve(bytes));
            self.buffer = Some(buffer.await);
        }
    }

    /// The payload's length.
    pub fn payload_bytes(&self) -> usize {
        self.payload.len()
    }

    /// Copies up to 64 KiB of the payload, from `start` on. It needs no reservation.
    pub fn payload_step(&self, start: usize) -> Vec<u8> {
        let start = self.payload.start + start.min(self.payload.len());
        self.ring.copy_up(start..self.payload.end.min(start + STEP_BYTES))
    }

    /// Reserves room for the payload and copies it out of the up heap.
    pub async fn payload(&mut self) -> Vec<u8> {
        self.payload_and_room(0).await
    }

    /// The same, and `room` is reserved with it.
    pub(super) async fn payload_and_room(&mut self, room: usize) -> Vec<u8> {
        self.reserve(self.payload.len() + room).await;
        let mut bytes = vec![0; self.payload.len()];
        for (index, step) in bytes.chunks_mut(STEP_BYTES).enumerate() {
            if index > 0 {
                self.context().yield_now().await;
            }
            self.ring.memory.up.read(self.payload.start + index * STEP_BYTES, step);
        }
        bytes
    }

    /// The payload from `start` on, as a path.
    pub(super) fn payload_path(&self, start: usize) -> Result<PathBuf, Failure> {
        if !(1..=self.context().limits().path_bytes_max)
            .contains(&self.payload.len().saturating_sub(start))
        {
            return Err(Failure::Invalid("the second path is empty or too long"));
        }
        Ok(self.context().path(&self.ring.copy_up(self.payload.start + start..self.payload.end))?)
    }

    fn require(&self, kept: bool, fault: &str) -> Result<(), Failure> {
        if kept { Ok(()) } else { Err(Failure::HandlerFault(fault.to_owned())) }
    }

    /// Says how much of the payload was used. It is 0 until this is called.
    pub fn set_payload_used(&self, bytes: usize) -> Result<(), Failure> {
        let declared = self.opcode.data == Data::Payload && bytes <= self.payload.len();
        self.require(declared, "used more payload than there is")?;
        self.in_flight.outputs.payload_used.set(bytes);
        Ok(())
    }

    /// Sets the answer's `offset`, which is otherwise 0.
    pub fn set_offset(&self, offset: i64) -> Result<(), Failure> {
        self.require(self.opcode.offset.is_output(), "set an offset that is not an output")?;
        self.in_flight.outputs.offset.set(offset);
        Ok(())
    }

    /// Sets the answer's `count`, which is otherwise the number of bytes delivered.
    pub fn set_count(&self, count: usize) -> Result<(), Failure> {
        self.require(self.opcode.count.is_output(), "set a count that is not an output")?;
        self.in_flight.outputs.count.set(Some(count));
        Ok(())
    }

    /// Sets the answer's code, or its socket's handle. It is 0 until this is called.
    pub fn set_code(&self, code: i32) -> Result<(), Failure> {
        let declared = matches!(self.opcode.reply, Reply::Code | Reply::Socket);
        self.require(declared, "set a code that its answer does not have")?;
        self.in_flight.outputs.code.set(code);
        Ok(())
    }

    async fn deliver_in_steps(
        &self,
        bytes: &[u8],
        deliver: impl Fn(&mut ServedSlot, &[u8]) -> bool,
    ) -> Result<(), Failure> {
        for (index, step) in bytes.chunks(STEP_BYTES).enumerate() {
            if index > 0 {
                self.context().yield_now().await;
            }
            let fitted = deliver(&mut self.in_flight.served.borrow_mut(), step);
            self.require(fitted, "delivered more than the request has room for")?;
        }
        Ok(())
    }

    /// Appends `bytes` to the result.
    pub async fn deliver(&self, bytes: &[u8]) -> Result<(), Failure> {
        self.require(self.opcode.data != Data::StreamedResult, "must publish a streamed result")?;
        self.deliver_in_steps(bytes, |served, step| {
            served.deliver(&self.ring.memory, &self.room, step)
        })
        .await
    }

    /// Appends `bytes` to the second result, at `data2`.
    pub async fn deliver2(&self, bytes: &[u8]) -> Result<(), Failure> {
        self.deliver_in_steps(bytes, |served, step| {
            served.deliver2(&self.ring.memory, &self.room2, step)
        })
        .await
    }

    /// Appends `piece` to a streamed result, and lets the client see it.
    pub fn publish(&self, piece: &Piece) -> Result<(), Failure> {
        self.require(self.opcode.data == Data::StreamedResult, "has no streamed result")?;
        let fitted =
            self.in_flight.served.borrow_mut().publish(&self.ring.memory, &self.room, piece);
        self.ring.moved.set(true);
        self.require(fitted, "published a piece out of order or beyond the request's room")
    }

    /// Publishes the next `length` bytes of a raw result, which lie in its room already.
    pub(super) fn publish_in_place(&self, length: usize) {
        self.in_flight.served.borrow_mut().publish_in_place(&self.ring.memory, length);
        self.ring.moved.set(true);
    }

    /// For the trace. A text is traced when it is copied.
    pub(super) fn describe(&self) -> impl fmt::Display {
        fmt::from_fn(|f| {
            match &self.subject {
                Subject::None | Subject::Text(_) => f.write_str("starts"),
                Subject::Path(path) => {
                    write!(f, "path={}", trace::bytes(path.as_os_str().as_bytes()))
                }
                Subject::Handle(handle) => write!(f, "handle={handle}"),
                Subject::Socket(handle) => write!(f, "socket={handle}"),
            }?;
            write!(f, "{}", trace::request(self.opcode, &self.record))
        })
    }
}
