//! A transfer that has been checked, and moving its bytes through staging buffers.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use warpcall_world::{AlignedBytes, DeviceError, Direction, MemoryKind, Place, Staging};

use crate::descriptor::{BLOCK_BYTES, skew};
use crate::driver::Shared;
use crate::session::Account;
use crate::{Descriptor, Error, Request};

/// Half of a smaller read is over by the time that a worker has woken.
const SHARED_BYTES_MIN: usize = 512 << 10;

/// How a transfer was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Manner {
    Blocking,
    Batch,
    Stream,
}

/// Decides how much of each transfer is made, as it begins.
pub trait Pacer: Send + Sync {
    /// How many of its bytes it may move, or the error that it fails with.
    fn allowance(&self, transfer: &Transfer) -> io::Result<usize>;
}

/// The two ends of a transfer, as they were registered when it was asked for.
#[derive(Clone)]
pub(crate) struct Route {
    pub(crate) session: u64,
    pub(crate) file: Arc<Descriptor>,
    pub(crate) base: Place,
    pub(crate) registered_bytes: Option<usize>,
    pub(crate) piece_bytes: usize,
}

/// A request that is within its bounds.
#[derive(Clone)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Transfer {
    pub manner: Manner,
    pub direction: Direction,
    /// Its first byte in memory.
    pub memory: Place,
    pub size: usize,
    pub file_offset: u64,
    pub(crate) route: Route,
    /// A worker reads every other piece, so there are at least two.
    pub(crate) is_shared: bool,
}

/// The part of a transfer that one staging buffer holds.
pub(crate) struct Piece {
    /// It is as skewed as `file_offset`, so that whole blocks are aligned in memory too.
    pub(crate) staged: Range<usize>,
    pub(crate) memory: Place,
    file_offset: u64,
}

impl Route {
    pub(crate) fn staging_bytes(&self) -> usize {
        self.piece_bytes + BLOCK_BYTES
    }

    pub(crate) fn check(self, request: &Request, manner: Manner) -> Result<Transfer, Error> {
        let &Request { direction, size, .. } = request;
        let (Ok(file_offset), Ok(buffer_offset)) =
            (u64::try_from(request.file_offset), usize::try_from(request.buffer_offset))
        else {
            return Err(Error::InvalidValue);
        };
        if self.registered_bytes.is_some_and(|length| buffer_offset.saturating_add(size) > length) {
            return Err(Error::OutsideRegistration);
        }
        let memory = self.base.plus(buffer_offset);
        memory.require(size).map_err(|_| Error::OutsideAllocation)?;
        if request.file_offset.checked_add_unsigned(size as u64).is_none() {
            return Err(Error::InvalidValue);
        }
        Ok(Transfer { manner, direction, memory, size, file_offset, route: self, is_shared: false })
    }
}

impl Transfer {
    pub(crate) fn is_on_device(&self) -> bool {
        self.memory.allocation().kind() == MemoryKind::Device
    }

    /// Whether it could gain from a worker that reads every other piece.
    pub(crate) fn is_large_read(&self) -> bool {
        let is_large = self.size >= SHARED_BYTES_MIN || self.size > self.route.piece_bytes;
        let is_blocking_read = (self.manner, self.direction) == (Manner::Blocking, Direction::Read);
        is_large && is_blocking_read && self.is_on_device()
    }

    fn bounce_account(&self) -> Option<Account> {
        let bounces = self.route.registered_bytes.is_none() && self.size > 0;
        bounces.then(|| Account::of_device_memory(&self.memory))?
    }

    /// Every transfer that begins must [`end`](Self::end).
    pub(crate) fn begin(mut self, shared: &Shared) -> Result<Self, Error> {
        self.route.file.require_access(self.direction)?;
        if let Some(pacer) = &shared.pacer {
            self.size = pacer.allowance(&self)?.min(self.size);
        }
        let account = self.bounce_account();
        shared.state.with(|state| {
            let session = state.session_numbered(self.route.session).ok_or(Error::Closed)?;
            account.into_iter().for_each(|account| session.pins(account).begin_bounce());
            Ok::<_, Error>(())
        })?;
        Ok(self)
    }

    pub(crate) fn end(&self, shared: &Shared) {
        let Some(account) = self.bounce_account() else { return };
        shared.state.with(|state| {
            if let Some(session) = state.session_numbered(self.route.session) {
                session.pins(account).end_bounce();
            }
        });
    }

    /// The piece that follows the first `done` bytes, unless those are all.
    pub(crate) fn piece_after(&self, done: usize) -> Option<Piece> {
        let most = match self.is_shared {
            true => self.route.piece_bytes.min(self.size.div_ceil(2).next_multiple_of(BLOCK_BYTES)),
            false => self.route.piece_bytes,
        };
        let length = (self.size - done).min(most);
        let file_offset = self.file_offset + done as u64;
        let staged = skew(file_offset)..skew(file_offset) + length;
        (length > 0).then(|| Piece { staged, memory: self.memory.plus(done), file_offset })
    }

    /// Reads `piece` from the file, and cuts it to what was there. Returns whether that was all of it.
    pub(crate) fn read_piece(&self, piece: &mut Piece, staging: &mut [u8]) -> Result<bool, Error> {
        let (wanted, into) = (piece.staged.len(), &mut staging[piece.staged.clone()]);
        piece.staged.end =
            piece.staged.start + self.route.file.read_fully(into, piece.file_offset)?;
        Ok(piece.staged.len() == wanted)
    }

    pub(crate) fn write_piece(&self, piece: &Piece, staging: &[u8]) -> Result<(), Error> {
        Ok(self.route.file.write_fully(&staging[piece.staged.clone()], piece.file_offset)?)
    }

    /// Makes the whole transfer on this thread.
    pub(crate) fn run(self, shared: &Shared) -> Result<usize, Error> {
        let transfer = self.begin(shared)?;
        let result = match transfer.direction {
            Direction::Read if transfer.is_large_read() => transfer.read_large(shared),
            Direction::Read => transfer.read_alone(),
            Direction::Write => transfer.staging().and_then(|mut it| transfer.write(&mut it)),
        };
        transfer.end(shared);
        result
    }

    pub(crate) fn buffer(&self) -> Result<Box<dyn Staging>, Error> {
        let Some(device) = self.memory.allocation().device() else {
            let size = self.route.staging_bytes().min(self.size.saturating_add(BLOCK_BYTES));
            return Ok(Box::new(HostStaging(AlignedBytes::zeroed(size))));
        };
        Ok(device.staging(self.route.staging_bytes())?)
    }

    /// A second buffer lets one piece's copy overlap the next one's call to the file.
    fn staging(&self) -> Result<Vec<Box<dyn Staging>>, Error> {
        let count = if self.is_on_device() && self.size > self.route.piece_bytes { 2 } else { 1 };
        (0..count).map(|_| self.buffer()).collect()
    }

    pub(crate) fn read_alone(&self) -> Result<usize, Error> {
        let mut staging = self.staging()?;
        let (mut done, mut has_more) = (0, true);
        while let Some(mut piece) = self.piece_after(done).filter(|_| has_more) {
            has_more = self.read_piece(&mut piece, staging[0].bytes()?)?;
            done += piece.staged.len();
            staging[0].upload(piece.staged, &piece.memory)?;
            staging.rotate_left(1);
        }
        for mut buffer in staging {
            buffer.bytes()?;
        }
        Ok(done)
    }

    fn write(&self, staging: &mut [Box<dyn Staging>]) -> Result<usize, Error> {
        let (mut fetched, mut done) = (0, 0);
        for buffer in &mut *staging {
            self.fetch_next(&mut fetched, &mut **buffer)?;
        }
        while let Some(piece) = self.piece_after(done) {
            self.write_piece(&piece, staging[0].bytes()?)?;
            done += piece.staged.len();
            self.fetch_next(&mut fetched, &mut *staging[0])?;
            staging.rotate_left(1);
        }
        Ok(done)
    }

    fn fetch_next(&self, fetched: &mut usize, buffer: &mut dyn Staging) -> Result<(), Error> {
        let Some(piece) = self.piece_after(*fetched) else { return Ok(()) };
        *fetched += piece.staged.len();
        Ok(buffer.download(piece.staged, &piece.memory)?)
    }
}

/// For memory that the host can reach, whose copies are over at once.
struct HostStaging(AlignedBytes);

impl Staging for HostStaging {
    fn bytes(&mut self) -> Result<&mut [u8], DeviceError> {
        Ok(&mut self.0)
    }

    fn upload(&mut self, staged: Range<usize>, to: &Place) -> Result<(), DeviceError> {
        to.write(&self.0[staged])
    }

    fn download(&mut self, staged: Range<usize>, from: &Place) -> Result<(), DeviceError> {
        from.read(&mut self.0[staged])
    }
}
