//! Open files and standard streams, and whole transfers to and from them.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::task::Poll;

use warpcall_world::{File, Host, Lock, OpenMode, Output, Threads};

use crate::context::Context;
use crate::meter::Meter;
use crate::pool::Strand;

/// A read grows its buffer by this much at a time, so a huge request costs only what is there.
const READ_STEP_BYTES: usize = 256 << 10;

enum Backing {
    Input,
    Output(Output),
    File { file: Box<dyn File>, appends: bool },
}

struct Open {
    backing: Backing,
    position: Lock<u64>,
}

/// An open file or a standard stream. Clones share one position.
#[derive(Clone)]
pub struct Stream(Arc<Open>);

/// Where in a file a transfer takes place. The standard streams ignore it.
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

impl Stream {
    fn new(threads: &dyn Threads, backing: Backing) -> Self {
        Self(Arc::new(Open { backing, position: Lock::new(threads, 0) }))
    }

    /// Standard input if `output` is `None`.
    pub(crate) fn standard(threads: &dyn Threads, output: Option<Output>) -> Self {
        Self::new(threads, output.map_or(Backing::Input, Backing::Output))
    }

    pub(crate) fn of_file(threads: &dyn Threads, file: Box<dyn File>, mode: OpenMode) -> Self {
        Self::new(threads, Backing::File { file, appends: mode.append })
    }

    /// The file, unless this is a standard stream. Its calls block, so make them in a job.
    pub fn file(&self) -> Option<&dyn File> {
        match &self.0.backing {
            Backing::File { file, .. } => Some(&**file),
            _ => None,
        }
    }

    /// Transfers that depend on the stream's state take turns. Positional ones run side by side.
    fn strand(&self, at: At) -> Option<Strand> {
        (at == At::Position || self.file().is_none()).then(|| Arc::as_ptr(&self.0).addr())
    }

    /// Runs `transfer` at the offset that `at` has reached after `done` bytes.
    fn at_offset(
        &self,
        at: At,
        done: usize,
        transfer: impl FnOnce(u64) -> io::Result<usize>,
    ) -> io::Result<usize> {
        match at {
            At::Offset(start) => transfer(start.saturating_add(done as u64)),
            At::PastEnd(_) => Ok(0),
            // The strand keeps others away, so the lock need not be held while the call blocks.
            At::Position => transfer(self.0.position.with(|position| *position))
                .inspect(|&moved| self.0.position.with(|position| *position += moved as u64)),
        }
    }

    fn read_once(
        &self,
        host: &dyn Host,
        at: At,
        done: usize,
        into: &mut [u8],
    ) -> io::Result<usize> {
        match &self.0.backing {
            Backing::Input => host.read_input(into),
            Backing::Output(_) => Err(ErrorKind::Unsupported.into()),
            Backing::File { file, .. } => {
                self.at_offset(at, done, |offset| file.read_at(into, offset))
            }
        }
    }

    fn write_once(&self, host: &dyn Host, at: At, done: usize, bytes: &[u8]) -> io::Result<usize> {
        match (&self.0.backing, at) {
            (Backing::Input, _) => Err(ErrorKind::Unsupported.into()),
            (Backing::Output(output), _) => host.write_output(*output, bytes),
            (Backing::File { file, .. }, At::PastEnd(gap)) => {
                file.append(bytes, if done == 0 { gap } else { 0 })
            }
            (Backing::File { file, appends: true }, At::Position) => {
                let written = file.append(bytes, 0)?;
                let end = file.size()?;
                self.0.position.with(|position| *position = end);
                Ok(written)
            }
            (Backing::File { file, .. }, _) => {
                self.at_offset(at, done, |offset| file.write_at(bytes, offset))
            }
        }
    }

    /// Reads until there are `length` bytes, or the stream ends or fails.
    pub async fn read(self, context: &Context, at: At, length: usize) -> Transfer<Vec<u8>> {
        self.read_metered(context, at, length, None).await.0
    }

    /// The same, but it also ends when `meter` can take no more.
    pub(crate) async fn read_metered(
        self,
        context: &Context,
        at: At,
        length: usize,
        mut meter: Option<Meter>,
    ) -> (Transfer<Vec<u8>>, Option<Meter>) {
        let (doorbell, mut bytes) = (context.doorbell().clone(), Vec::new());
        let job = context.job(self.strand(at), move |host| {
            let error = loop {
                let done = bytes.len();
                let step = READ_STEP_BYTES.min(length - done);
                let step = meter.as_mut().map_or(step, |meter| meter.take(step));
                if step == 0 {
                    break None;
                }
                bytes.resize(done + step, 0);
                let outcome = self.read_once(host, at, done, &mut bytes[done..]);
                bytes.truncate(done + outcome.as_ref().unwrap_or(&0));
                if let Some(meter) = &mut meter {
                    meter.give_back(done + step - bytes.len());
                }
                match outcome {
                    Ok(0) => break None,
                    Ok(_) => {}
                    Err(error) if error.kind() == ErrorKind::Interrupted => {}
                    // Input may never come, so shutdown does not wait for it.
                    Err(error)
                        if error.kind() == ErrorKind::WouldBlock && !doorbell.is_stopping() =>
                    {
                        return Poll::Pending;
                    }
                    Err(error) => break Some(error),
                }
            };
            bytes.shrink_to_fit();
            Poll::Ready((Transfer { done: std::mem::take(&mut bytes), error }, meter.take()))
        });
        job.await
    }

    /// Writes all of `bytes`, unless the stream fails. Nothing else that this server writes to the
    /// stream's position comes between them, and they are not buffered.
    pub async fn write(self, context: &Context, at: At, bytes: Vec<u8>) -> Transfer<usize> {
        let mut done = 0;
        let job = context.job(self.strand(at), move |host| {
            let error = loop {
                if done == bytes.len() {
                    break None;
                }
                match self.write_once(host, at, done, &bytes[done..]) {
                    Ok(0) => break Some(ErrorKind::WriteZero.into()),
                    Ok(written) => done += written,
                    Err(error) if error.kind() == ErrorKind::Interrupted => {}
                    Err(error) if error.kind() == ErrorKind::WouldBlock => return Poll::Pending,
                    Err(error) => break Some(error),
                }
            };
            Poll::Ready(Transfer { done, error })
        });
        job.await
    }
}
