//! The operating system's shell.

use std::ffi::OsStr;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::sync::Arc;

use async_io::Async;
use async_process::Command;

use super::Os;
use crate::{Channel, Child, Direction, Library, Programs, Spawned, Wait};

impl Programs for Os {
    fn spawn(
        &self,
        command: &OsStr,
        folder: &Path,
        pipe: Option<Direction>,
    ) -> io::Result<Spawned> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", "--"]).arg(command).current_dir(folder);
        let mut ours = None;
        if let Some(direction) = pipe {
            let (reader, writer) = io::pipe()?;
            let end = match direction {
                Direction::Read => (shell.stdout(writer), OwnedFd::from(reader)).1,
                Direction::Write => (shell.stdin(reader), OwnedFd::from(writer)).1,
            };
            ours = Some(Box::new(Pipe(Arc::new(Async::new(end)?))) as _);
        }
        Ok((Box::new(shell.spawn()?), ours))
    }

    fn load(&self, library: &Path) -> io::Result<Box<dyn Library>> {
        super::library::load(library)
    }
}

impl Child for async_process::Child {
    fn wait(&mut self) -> Wait<io::Result<i32>> {
        let status = self.status();
        Box::pin(async { Ok(status.await?.into_raw()) })
    }

    fn kill(&mut self) {
        // It fails only if the command has ended already.
        _ = Self::kill(self);
    }
}

struct Pipe(Arc<Async<OwnedFd>>);

impl Channel for Pipe {
    fn read(&self, into: &mut [u8]) -> io::Result<usize> {
        Ok(rustix::io::read(&self.0, into)?)
    }

    fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        Ok(rustix::io::write(&self.0, bytes)?)
    }

    fn ready(&self, direction: Direction) -> Wait {
        super::ready(&self.0, direction)
    }
}
