//! Real commands, each run from start to end within one step, so that their timing decides nothing.
//! One whose input is a pipe runs when that is closed.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::future::poll_fn;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};
use std::time::Duration;

use futures_lite::future::block_on;
use warpcall_world::{Channel, Child, Clock, Direction, Library, Programs, Spawned, Wait};

use super::lock;
use super::time::SimClock;

/// A command that writes more finds its pipe closed, and one that is given more refuses it.
const PIPED_BYTES_MAX: usize = 16 << 20;
/// How long a command seems to take, so that other requests overtake it.
const RUNNING_TIME: Duration = Duration::from_micros(20);

pub(super) struct SimPrograms(pub(super) Arc<dyn Programs>);

struct Run {
    real: Arc<dyn Programs>,
    command: OsString,
    folder: PathBuf,
    pipe: Option<Direction>,
    piped: VecDeque<u8>,
    status: Option<Result<i32, ErrorKind>>,
    waiter: Option<Waker>,
}

impl Run {
    fn carry_out(&mut self) -> io::Result<i32> {
        let (mut child, pipe) = self.real.spawn(&self.command, &self.folder, self.pipe)?;
        if let Some((pipe, direction)) = pipe.zip(self.pipe) {
            let mut step = vec![0; 64 << 10];
            loop {
                let moved = match direction {
                    Direction::Read if self.piped.len() >= PIPED_BYTES_MAX => break,
                    Direction::Read => {
                        pipe.read(&mut step).inspect(|&length| self.piped.extend(&step[..length]))
                    }
                    Direction::Write => pipe
                        .write(self.piped.as_slices().0)
                        .inspect(|&length| drop(self.piped.drain(..length))),
                };
                match moved.map_err(|error| error.kind()) {
                    Ok(1..) | Err(ErrorKind::Interrupted) => {}
                    Err(ErrorKind::WouldBlock) => block_on(pipe.ready(direction)),
                    _ => break,
                }
            }
        }
        block_on(child.wait())
    }
}

impl Programs for SimPrograms {
    fn spawn(
        &self,
        command: &OsStr,
        folder: &Path,
        pipe: Option<Direction>,
    ) -> io::Result<Spawned> {
        let (real, command, folder) = (self.0.clone(), command.into(), folder.into());
        let mut run =
            Run { real, command, folder, pipe, piped: VecDeque::new(), status: None, waiter: None };
        if pipe != Some(Direction::Write) {
            run.status = Some(Ok(run.carry_out()?));
        }
        let run = Arc::new(Mutex::new(run));
        Ok((Box::new(SimChild(run.clone())), pipe.map(|_| Box::new(SimPipe(run)) as _)))
    }

    fn load(&self, library: &Path) -> io::Result<Box<dyn Library>> {
        self.0.load(library)
    }
}

struct SimChild(Arc<Mutex<Run>>);

impl Child for SimChild {
    fn wait(&mut self) -> Wait<io::Result<i32>> {
        let run = self.0.clone();
        Box::pin(async move {
            SimClock.sleep(RUNNING_TIME).await;
            let status = poll_fn(|context| {
                let mut run = lock(&run);
                run.waiter = Some(context.waker().clone());
                run.status.map_or(Poll::Pending, Poll::Ready)
            });
            Ok(status.await?)
        })
    }

    fn kill(&mut self) {
        const KILLED: i32 = 9;
        lock(&self.0).status.get_or_insert(Ok(KILLED));
    }
}

struct SimPipe(Arc<Mutex<Run>>);

impl Channel for SimPipe {
    fn read(&self, into: &mut [u8]) -> io::Result<usize> {
        lock(&self.0).piped.read(into)
    }

    fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        let piped = &mut lock(&self.0).piped;
        if piped.len() >= PIPED_BYTES_MAX {
            return Err(ErrorKind::BrokenPipe.into());
        }
        piped.extend(bytes);
        Ok(bytes.len())
    }

    fn ready(&self, _: Direction) -> Wait {
        Box::pin(async {})
    }
}

impl Drop for SimPipe {
    fn drop(&mut self) {
        let mut run = lock(&self.0);
        if run.status.is_none() {
            run.status = Some(run.carry_out().map_err(|error| error.kind()));
            let waiter = run.waiter.take();
            drop(run);
            waiter.into_iter().for_each(Waker::wake);
        }
    }
}
