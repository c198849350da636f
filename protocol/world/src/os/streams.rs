//! This process's standard streams.

use std::io;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::Duration;

use async_io::{Async, Timer};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::FileType;

use crate::{Direction, Output, StandardStreams, Wait};

/// What a pipe that polls as writable takes without blocking (Linux's `PIPE_BUF`).
const PIPE_WRITE_BYTES_MAX: usize = 4096;
/// How often a stream is tried while there is no descriptor to watch it with.
const RETRY_INTERVAL: Duration = Duration::from_millis(10);

/// This process's descriptors 0, 1 and 2. They stay in blocking mode, since other processes share it.
#[derive(Clone, Copy, Debug, Default)]
pub struct ProcessStreams;

fn descriptor(output: Option<Output>) -> BorrowedFd<'static> {
    match output {
        None => rustix::stdio::stdin(),
        Some(Output::Stdout) => rustix::stdio::stdout(),
        Some(Output::Stderr) => rustix::stdio::stderr(),
    }
}

fn require_ready(descriptor: BorrowedFd, readiness: PollFlags) -> io::Result<()> {
    let at_once = Timespec::default();
    match rustix::event::poll(&mut [PollFd::new(&descriptor, readiness)], Some(&at_once))? {
        0 => Err(io::ErrorKind::WouldBlock.into()),
        _ => Ok(()),
    }
}

impl StandardStreams for ProcessStreams {
    fn read_input(&self, into: &mut [u8]) -> io::Result<usize> {
        require_ready(descriptor(None), PollFlags::IN)?;
        Ok(rustix::io::read(descriptor(None), into)?)
    }

    fn write_output(&self, output: Output, mut bytes: &[u8]) -> io::Result<usize> {
        let descriptor = descriptor(Some(output));
        require_ready(descriptor, PollFlags::OUT)?;
        if bytes.len() > PIPE_WRITE_BYTES_MAX
            && !FileType::from_raw_mode(rustix::fs::fstat(descriptor)?.st_mode).is_file()
        {
            bytes = &bytes[..PIPE_WRITE_BYTES_MAX];
        }
        Ok(rustix::io::write(descriptor, bytes)?)
    }

    fn ready(&self, output: Option<Output>) -> Wait {
        let direction = output.map_or(Direction::Read, |_| Direction::Write);
        // A copy, because a poller takes each descriptor once, and several servers may wait.
        match descriptor(output).try_clone_to_owned().and_then(Async::new_nonblocking) {
            Ok(copy) => super::ready(&Arc::new(copy), direction),
            Err(_) => Box::pin(async { _ = Timer::after(RETRY_INTERVAL).await }),
        }
    }
}
