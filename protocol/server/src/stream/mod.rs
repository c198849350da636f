//! Open files, pipes and standard streams.

mod backing;
mod batch;
mod transfer;
mod turn;

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use backing::Backing;
pub(crate) use batch::{BATCHED_BYTES_MAX, Batches};
pub(crate) use turn::{Turn, Until};
use warpcall_world::{Channel, Direction, File, Lock, OpenMode, Output, Threads};

use crate::budget::Budget;
use crate::command::Command;
use crate::signal::Signal;
use crate::{Awaiting, Context, Stdio};

/// C's two indicators.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Flags {
    pub(crate) ended: bool,
    pub(crate) failed: bool,
}

#[derive(Default)]
struct Cursor {
    /// Where a file goes on, once `ahead` is used up.
    position: u64,
    /// Bytes that were pushed back, or that came in behind the end of a line.
    ahead: VecDeque<u8>,
    flags: Flags,
}

struct Open {
    backing: Backing,
    turns: Budget,
    cursor: Lock<Cursor>,
    closed: Signal,
}

/// An open file, a pipe or a standard stream. Clones share one position.
#[derive(Clone)]
pub struct Stream(Arc<Open>);

/// Where in a file a transfer takes place. Other streams ignore it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum At {
    /// This far from the start. The stream's position stays where it is.
    Offset(u64),
    /// At the stream's position, which then moves on.
    Position,
    /// This far past the end.
    PastEnd(u64),
}

impl At {
    /// Where a transfer that started here goes on after `done` bytes.
    pub(crate) fn after(self, done: u64) -> Self {
        match self {
            Self::Offset(start) => Self::Offset(start.saturating_add(done)),
            Self::PastEnd(_) if done > 0 => Self::PastEnd(0),
            _ => self,
        }
    }
}

/// What a read or a write achieved, and the error that cut it short, if one did.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Transfer<T> {
    pub done: T,
    pub error: Option<io::Error>,
}

impl<T> Transfer<T> {
    /// All or nothing.
    pub fn whole(self) -> io::Result<T> {
        self.error.map_or(Ok(self.done), Err)
    }
}

impl Transfer<usize> {
    /// After some bytes have landed, the short length is a more useful answer than the error.
    pub fn some(self) -> io::Result<usize> {
        if self.done > 0 { Ok(self.done) } else { self.whole() }
    }
}

impl Stream {
    fn new(threads: &dyn Threads, backing: Backing) -> Self {
        Self(Arc::new(Open {
            backing,
            turns: Budget::new(threads, 1),
            cursor: Lock::new(threads, Cursor::default()),
            closed: Signal::new(threads),
        }))
    }

    pub(crate) fn input(threads: &dyn Threads) -> Self {
        Self::new(threads, Backing::Input)
    }

    /// A write that finds it full waits as `when_full`.
    pub(crate) fn output(threads: &dyn Threads, output: Output, when_full: Awaiting) -> Self {
        Self::new(threads, Backing::Output { output, when_full })
    }

    pub(crate) fn of_file(threads: &dyn Threads, file: Box<dyn File>, mode: OpenMode) -> Self {
        Self::new(threads, Backing::File { file, mode })
    }

    pub(crate) fn of_pipe(
        threads: &dyn Threads,
        pipe: Box<dyn Channel>,
        direction: Direction,
        command: Command,
    ) -> Self {
        let command = Lock::new(threads, Some(command));
        Self::new(threads, Backing::Pipe { pipe, direction, command })
    }

    pub(crate) fn of_stdio(threads: &dyn Threads, stdio: &Arc<dyn Stdio>, handle: u64) -> Self {
        Self::new(threads, Backing::Stdio { stdio: stdio.clone(), handle })
    }

    fn stdio(&self) -> Option<(&dyn Stdio, u64)> {
        match &self.0.backing {
            Backing::Stdio { stdio, handle } => Some((&**stdio, *handle)),
            _ => None,
        }
    }

    /// Whether it can have a position.
    pub(crate) fn may_seek(&self) -> bool {
        self.file().is_some() || self.stdio().is_some()
    }

    /// The file, if this is one. Its calls block, so make them in a job.
    pub fn file(&self) -> Option<&dyn File> {
        match &self.0.backing {
            Backing::File { file, .. } => Some(&**file),
            _ => None,
        }
    }

    /// A file's length. Other streams have none.
    pub(crate) async fn size(&self, context: &Context) -> io::Result<Option<u64>> {
        if self.file().is_none() {
            return Ok(None);
        }
        let stream = self.clone();
        context.blocking(move |_| stream.file().map(File::size).transpose()).await
    }

    /// Takes the command at the other end, if this is a pipe.
    pub(crate) fn take_command(&self) -> Option<Command> {
        match &self.0.backing {
            Backing::Pipe { command, .. } => command.with(Option::take),
            _ => None,
        }
    }

    pub(crate) fn flags<T>(&self, look: impl FnOnce(&mut Flags) -> T) -> T {
        let Some((stdio, handle)) = self.stdio() else {
            return self.0.cursor.with(|cursor| look(&mut cursor.flags));
        };
        let before = Flags { ended: stdio.has_ended(handle), failed: stdio.has_failed(handle) };
        let mut after = before;
        let seen = look(&mut after);
        // C can clear its indicators, but not set them.
        if after != before && after == Flags::default() {
            stdio.clear_flags(handle);
        }
        seen
    }

    pub(crate) async fn close(self, context: &Context) {
        self.0.closed.raise();
        context.blocking(|_| drop(self)).await;
    }

    /// Transfers that depend on the stream's state take turns. Positional ones run side by side.
    fn takes_turns(&self, at: At) -> bool {
        at == At::Position || self.file().is_none()
    }

    /// Reads until there are `length` bytes, or the stream ends or fails.
    pub async fn read(self, context: &Context, at: At, length: usize) -> Transfer<Vec<u8>> {
        if self.takes_turns(at) {
            return match self.turn(context).await {
                Ok(turn) => turn.read(length, Until::Full).await,
                Err(error) => Transfer { done: Vec::new(), error: Some(error) },
            };
        }
        transfer::read(context, self.into(), at, length, Until::Full).await
    }

    /// Writes all of `bytes`, unless the stream fails. Nothing else that this server writes to the
    /// stream's position comes between them, and they are not buffered.
    pub async fn write(self, context: &Context, at: At, bytes: Vec<u8>) -> Transfer<usize> {
        if self.takes_turns(at) {
            return match self.turn(context).await {
                Ok(turn) => turn.write(bytes).await,
                Err(error) => Transfer { done: 0, error: Some(error) },
            };
        }
        transfer::write(context, self.into(), at, bytes).await
    }
}
