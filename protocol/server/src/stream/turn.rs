//! Everything that uses or moves a stream's position, which one request at a time may do.

use std::io::{self, ErrorKind, SeekFrom};
use std::sync::Arc;

use super::transfer::{self, Hold};
use super::{At, Backing, Cursor, Stream, Transfer};
use crate::refusal::Refusal;
use crate::{Awaiting, Context};

/// Room for 4,096 pushed-back characters and more, beside what came in behind a line.
const AHEAD_BYTES_MAX: usize = 16 << 10;

/// What ends a read, apart from its length and the stream's end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Until {
    Full,
    /// A newline, which is part of the result.
    Newline,
}

impl Until {
    pub(super) fn end_in(self, bytes: &[u8]) -> Option<usize> {
        match self {
            Self::Full => None,
            Self::Newline => bytes.iter().position(|&byte| byte == b'\n').map(|at| at + 1),
        }
    }
}

/// The sole use of a stream. Never keep one while waiting for a client, which may have stopped.
pub(crate) struct Turn {
    context: Context,
    hold: Hold,
}

impl Cursor {
    /// Each pushed-back byte is a step back, and before the start there is no position.
    fn tell(&self) -> Option<u64> {
        self.position.checked_sub(self.ahead.len() as u64)
    }

    fn move_to(&mut self, position: u64) {
        self.position = position;
        self.ahead.clear();
    }
}

impl Stream {
    /// What a wait for its turn is, to a drain.
    pub(super) fn patience(&self) -> Awaiting {
        match self.0.backing {
            Backing::File { .. } | Backing::Stdio { .. } => Awaiting::Turn,
            Backing::Output { when_full, .. } => when_full,
            // A reset drains only the ring, and a port call may keep this turn for ever.
            Backing::Input | Backing::Pipe { .. } => Awaiting::Peer,
        }
    }

    /// Only a drain makes this fail.
    pub(crate) async fn turn(&self, context: &Context) -> io::Result<Turn> {
        let turn = context.wait(self.patience(), self.0.turns.reserve(1));
        let turn = context.labelled(Awaiting::Turn, turn);
        let hold = Hold { stream: self.clone(), _turn: Some(Arc::new(turn.await?)) };
        Ok(Turn { context: context.clone(), hold })
    }
}

impl Turn {
    pub(crate) fn stream(&self) -> &Stream {
        &self.hold.stream
    }

    fn cursor<T>(&self, work: impl FnOnce(&mut Cursor) -> T) -> T {
        self.stream().0.cursor.with(work)
    }

    /// Reads at the position. It sets the flags, but does not heed them.
    pub(crate) async fn read(&self, length: usize, until: Until) -> Transfer<Vec<u8>> {
        match (self.stream().stdio(), until) {
            (Some((stdio, handle)), Until::Full) => return stdio.read(handle, length),
            (Some((stdio, handle)), Until::Newline) => return stdio.read_line(handle, length),
            (None, _) => {}
        }
        let (mut bytes, position) = self.cursor(|cursor| {
            let ahead = &cursor.ahead.make_contiguous()[..];
            let ahead = &ahead[..length.min(ahead.len())];
            let taken = until.end_in(ahead).unwrap_or(ahead.len());
            (cursor.ahead.drain(..taken).collect::<Vec<u8>>(), cursor.position)
        });
        if bytes.len() == length || until.end_in(&bytes).is_some() {
            return Transfer { done: bytes, error: None };
        }
        let (at, wanted) = (At::Offset(position), length - bytes.len());
        let Transfer { done: mut fresh, error } =
            transfer::read(&self.context, self.hold.clone(), at, wanted, until).await;
        if error.as_ref().is_some_and(Refusal::caused) {
            // A reset keeps the stream, so the next read must find these bytes.
            self.cursor(|cursor| cursor.ahead.extend(bytes.into_iter().chain(fresh)));
            return Transfer { done: Vec::new(), error };
        }
        let line_end = until.end_in(&fresh);
        let surplus = fresh.split_off(line_end.unwrap_or(fresh.len()));
        self.cursor(|cursor| {
            cursor.position = position.saturating_add(fresh.len() as u64);
            // A file can be read again, and may have changed by then.
            if self.stream().file().is_none() {
                cursor.ahead.extend(surplus);
            }
            cursor.flags.failed |= error.is_some();
            cursor.flags.ended |= error.is_none() && line_end.is_none() && fresh.len() < wanted;
        });
        if bytes.is_empty() {
            bytes = fresh
        } else {
            bytes.extend(fresh)
        }
        Transfer { done: bytes, error }
    }

    /// Writes at the position, or at the end of a file that was opened for appending.
    pub(crate) async fn write(&self, bytes: Vec<u8>) -> Transfer<usize> {
        if let Some((stdio, handle)) = self.stream().stdio() {
            return stdio.write(handle, &bytes);
        }
        let appends = matches!(self.stream().0.backing, Backing::File { mode, .. } if mode.append);
        let start = self.tell().unwrap_or(0);
        let at = if appends { At::PastEnd(0) } else { At::Offset(start) };
        let transfer = transfer::write(&self.context, self.hold.clone(), at, bytes).await;
        if transfer.error.is_some() {
            self.stream().flags(|flags| flags.failed = true);
        }
        if transfer.done > 0 && self.stream().file().is_some() {
            let end =
                if appends { self.stream().size(&self.context).await.ok().flatten() } else { None };
            self.cursor(|cursor| cursor.move_to(end.unwrap_or(start + transfer.done as u64)));
        }
        transfer
    }

    /// A file's position.
    pub(crate) fn tell(&self) -> Option<u64> {
        if let Some((stdio, handle)) = self.stream().stdio() {
            return stdio.tell(handle);
        }
        self.stream().file().and_then(|_| self.cursor(|cursor| cursor.tell()))
    }

    pub(crate) async fn seek(&self, to: SeekFrom) -> io::Result<()> {
        if let Some((stdio, handle)) = self.stream().stdio() {
            return stdio.seek(handle, to).then_some(()).ok_or(ErrorKind::InvalidInput.into());
        }
        self.stream().file().ok_or(ErrorKind::NotSeekable)?;
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(step) => self.tell().and_then(|here| here.checked_add_signed(step)),
            SeekFrom::End(step) => self
                .stream()
                .size(&self.context)
                .await?
                .and_then(|end| end.checked_add_signed(step)),
        };
        let position =
            position.filter(|&at| i64::try_from(at).is_ok()).ok_or(ErrorKind::InvalidInput)?;
        self.cursor(|cursor| {
            cursor.move_to(position);
            cursor.flags.ended = false;
        });
        Ok(())
    }

    /// Makes `byte` the next to be read, if there is room for it.
    pub(crate) fn push_back(&self, byte: u8) -> bool {
        if let Some((stdio, handle)) = self.stream().stdio() {
            return stdio.push_back(handle, byte);
        }
        self.cursor(|cursor| {
            let fits =
                self.stream().0.backing.is_readable() && cursor.ahead.len() < AHEAD_BYTES_MAX;
            if fits {
                cursor.ahead.push_front(byte);
                cursor.flags.ended = false;
            }
            fits
        })
    }

    /// Forgets what was pushed back into a file, and leaves its position as it is told.
    pub(crate) fn flush(&self) {
        if self.stream().file().is_some() {
            self.cursor(|cursor| cursor.move_to(cursor.tell().unwrap_or(0)));
        }
    }
}
