//! What lies behind a stream, and single calls to it.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use warpcall_world::{Channel, Direction, File, Host, Lock, OpenMode, Output, Wait};

use crate::command::Command;
use crate::{At, Awaiting, Stdio};

pub(super) enum Backing {
    Input,
    Output {
        output: Output,
        when_full: Awaiting,
    },
    File {
        file: Box<dyn File>,
        mode: OpenMode,
    },
    Pipe {
        pipe: Box<dyn Channel>,
        direction: Direction,
        command: Lock<Option<Command>>,
    },
    /// It keeps its own cursor, so a turn hands whole operations to it.
    Stdio {
        stdio: Arc<dyn Stdio>,
        handle: u64,
    },
}

impl Backing {
    pub(super) fn is_readable(&self) -> bool {
        match self {
            Self::Input | Self::Stdio { .. } => true,
            Self::Output { .. } => false,
            Self::File { mode, .. } => mode.read,
            Self::Pipe { direction, .. } => *direction == Direction::Read,
        }
    }

    pub(super) fn read(&self, host: &Host, at: At, into: &mut [u8]) -> io::Result<usize> {
        match (self, at) {
            (Self::Input, _) => host.streams.read_input(into),
            (Self::Pipe { pipe, direction: Direction::Read, .. }, _) => pipe.read(into),
            (Self::File { file, .. }, At::Offset(offset)) => file.read_at(into, offset),
            (Self::File { .. }, _) => Ok(0),
            _ => Err(ErrorKind::Unsupported.into()),
        }
    }

    pub(super) fn write(&self, host: &Host, at: At, bytes: &[u8]) -> io::Result<usize> {
        match (self, at) {
            (Self::Output { output, .. }, _) => host.streams.write_output(*output, bytes),
            (Self::Pipe { pipe, direction: Direction::Write, .. }, _) => pipe.write(bytes),
            (Self::File { file, .. }, At::Offset(offset)) => file.write_at(bytes, offset),
            (Self::File { file, .. }, At::PastEnd(gap)) => file.append(bytes, gap),
            _ => Err(ErrorKind::Unsupported.into()),
        }
    }

    /// What to wait for after a call that would have blocked. A file has nothing.
    pub(super) fn ready(&self, host: &Host) -> Option<(Awaiting, Wait)> {
        Some(match self {
            Self::Input => (Awaiting::Input, host.streams.ready(None)),
            Self::Output { output, when_full } => (*when_full, host.streams.ready(Some(*output))),
            Self::Pipe { pipe, direction: Direction::Read, .. } => {
                (Awaiting::Input, pipe.ready(Direction::Read))
            }
            Self::Pipe { pipe, .. } => (Awaiting::Peer, pipe.ready(Direction::Write)),
            Self::File { .. } | Self::Stdio { .. } => return None,
        })
    }
}
