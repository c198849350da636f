//! Transfers in stream order.

use std::sync::Arc;

use warpcall_world::{Direction, Leg, MemoryKind, Stream};

use crate::driver::Shared;
use crate::transfer::{Piece, Route};
use crate::{Error, Manner, Request, Storage, Transfer};

/// What is promised of every transfer on a stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StreamFlags(u32);

impl StreamFlags {
    /// The buffer offset is the one at the time of the call.
    pub const FIXED_BUFFER_OFFSET: Self = Self(1);
    /// The file offset is.
    pub const FIXED_FILE_OFFSET: Self = Self(2);
    /// The size is.
    pub const FIXED_SIZE: Self = Self(4);
    /// All three are multiples of 4 KiB. Nothing relies on it.
    pub const PAGE_ALIGNED: Self = Self(8);

    /// The flags with these bits, unless one is unknown.
    pub fn from_bits(bits: u32) -> Option<Self> {
        (bits < 16).then_some(Self(bits))
    }

    fn has(self, flag: Self) -> bool {
        self.0 & flag.0 != 0
    }
}

impl std::ops::BitOr for StreamFlags {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// The far end of a stream-ordered transfer. It is called when the transfer runs, as a host function
/// is, and must not use the device. What it does not supply is taken from the request.
pub trait Operands: Send + 'static {
    /// The size, which must not exceed the request's.
    fn size(&self) -> Option<usize> {
        None
    }

    /// The offset in the file.
    fn file_offset(&self) -> Option<i64> {
        None
    }

    /// The offset from the base.
    fn buffer_offset(&self) -> Option<i64> {
        None
    }

    /// Takes the number of bytes moved, before any later work on the stream starts.
    fn finish(self: Box<Self>, result: Result<usize, Error>);
}

impl<F: FnOnce(Result<usize, Error>) + Send + 'static> Operands for F {
    fn finish(self: Box<Self>, result: Result<usize, Error>) {
        self(result);
    }
}

struct Enqueued {
    shared: Arc<Shared>,
    route: Route,
    request: Request,
    flags: StreamFlags,
    operands: Box<dyn Operands>,
}

impl Enqueued {
    fn settle(&self) -> Result<Transfer, Error> {
        let (mut request, operands) = (self.request.clone(), &self.operands);
        if !self.flags.has(StreamFlags::FIXED_SIZE) {
            request.size = operands.size().unwrap_or(request.size);
        }
        if !self.flags.has(StreamFlags::FIXED_FILE_OFFSET) {
            request.file_offset = operands.file_offset().unwrap_or(request.file_offset);
        }
        if !self.flags.has(StreamFlags::FIXED_BUFFER_OFFSET) {
            request.buffer_offset = operands.buffer_offset().unwrap_or(request.buffer_offset);
        }
        if request.size > self.request.size {
            return Err(Error::InvalidValue);
        }
        self.route.clone().check(&request, Manner::Stream)
    }

    fn run(self) {
        let result = self.settle().and_then(|transfer| transfer.run(&self.shared));
        self.operands.finish(result);
    }

    /// No transfer that fits its allocation needs more.
    fn legs(&self) -> usize {
        self.request.size.min(self.route.base.allocation().size()).div_ceil(self.route.piece_bytes)
    }
}

/// A transfer that a stream takes one piece at a time.
struct Relayed {
    transfer: Transfer,
    done: usize,
    has_more: bool,
    /// Of a write: the piece that the last leg has staged.
    fetched: Option<Piece>,
}

impl Relayed {
    /// The next copy, or `None` once the last is over.
    fn advance(&mut self, staging: &mut [u8]) -> Result<Option<Leg>, Error> {
        if let Some(piece) = self.fetched.take() {
            self.transfer.write_piece(&piece, staging)?;
            self.done += piece.staged.len();
        }
        let Some(mut piece) = self.transfer.piece_after(self.done).filter(|_| self.has_more) else {
            return Ok(None);
        };
        let at = piece.memory.offset();
        if self.transfer.direction == Direction::Write {
            return Ok(Some(Leg::Download {
                staged: self.fetched.insert(piece).staged.clone(),
                at,
            }));
        }
        self.has_more = self.transfer.read_piece(&mut piece, staging)?;
        self.done += piece.staged.len();
        Ok(Some(Leg::Upload { staged: piece.staged, at }))
    }
}

fn relay_steps(enqueued: Enqueued) -> impl FnMut(&mut [u8]) -> Option<Leg> + Send {
    let (mut unfinished, mut relayed) = (Some(enqueued), None);
    move |staging| {
        let enqueued = unfinished.as_ref()?;
        let begin = || {
            let transfer = enqueued.settle()?.begin(&enqueued.shared)?;
            Ok(Relayed { transfer, done: 0, has_more: true, fetched: None })
        };
        let result = match relayed.get_or_insert_with(begin) {
            Err(refusal) => Err(*refusal),
            Ok(relayed) => match relayed.advance(staging) {
                Ok(Some(leg)) => return Some(leg),
                ended => {
                    relayed.transfer.end(&enqueued.shared);
                    ended.map(|_| relayed.done)
                }
            },
        };
        // The file must not stay open for as long as the stream keeps this closure.
        relayed = None;
        unfinished.take()?.operands.finish(result);
        None
    }
}

impl Storage {
    /// Waits for a stream, and records its flags. It opens the driver if that is closed.
    pub fn register_stream(&self, stream: &dyn Stream, flags: StreamFlags) -> Result<(), Error> {
        stream.synchronize()?;
        self.opening(|session, _| {
            if session.streams.contains_key(&stream.id()) {
                return Err(Error::InvalidValue);
            }
            session.streams.insert(stream.id(), flags);
            Ok(())
        })
    }

    /// Waits for a stream, and forgets its flags.
    pub fn deregister_stream(&self, stream: &dyn Stream) -> Result<(), Error> {
        stream.synchronize()?;
        let forget =
            |state: &mut crate::driver::State| state.session.as_mut()?.streams.remove(&stream.id());
        self.shared.state.with(forget).map(drop).ok_or(Error::InvalidValue)
    }

    /// Enqueues a transfer on `stream`, which need not be registered. Its size and offsets are
    /// checked only when it runs. `operands` may be a closure that takes the result.
    pub fn enqueue(
        &self,
        stream: &dyn Stream,
        request: Request,
        operands: impl Operands,
    ) -> Result<(), Error> {
        let (route, flags) = self.shared.state.with(|state| {
            let session = state.open_session()?;
            let flags = session.streams.get(&stream.id()).copied().unwrap_or_default();
            Ok::<_, Error>((session.route(request.file, &request.base)?, flags))
        })?;
        let (memory, staging_bytes) = (request.base.allocation().clone(), route.staging_bytes());
        let (shared, operands) = (self.shared.clone(), Box::new(operands));
        let enqueued = Enqueued { shared, route, request, flags, operands };
        Ok(if memory.kind() == MemoryKind::Pageable {
            stream.call(Box::new(|| enqueued.run()))
        } else {
            stream.relay(&memory, staging_bytes, enqueued.legs(), Box::new(relay_steps(enqueued)))
        }?)
    }
}
