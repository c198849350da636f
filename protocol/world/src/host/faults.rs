//! What can go wrong in a call to a host.

use std::{fmt, io};

use rustix::io::Errno;

/// One thing that can go wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Fault {
    /// A call that may block takes long, so that later ones overtake it.
    Slow,
    /// A transfer moves only some of its bytes.
    Short,
    /// `EINTR`.
    Interrupted,
    /// `EAGAIN`, from a standard stream or a pipe.
    Busy,
    /// An append moves only some of its bytes, so that another can land in the middle of it.
    TornAppend,
    /// `EIO`.
    Io,
    /// `ENOSPC`.
    NoSpace,
    /// `EMFILE`.
    TooManyFiles,
    /// The peer resets the connection.
    Reset,
}

impl Fault {
    /// Whether a device may notice. A server must hide the others.
    pub fn is_visible(self) -> bool {
        !matches!(self, Self::Slow | Self::Short | Self::Interrupted | Self::Busy)
    }

    pub(super) fn error(self) -> Option<io::Error> {
        let errno = match self {
            Self::Slow | Self::Short | Self::TornAppend => return None,
            Self::Interrupted => Errno::INTR,
            Self::Busy => Errno::AGAIN,
            Self::Io => Errno::IO,
            Self::NoSpace => Errno::NOSPC,
            Self::TooManyFiles => Errno::MFILE,
            Self::Reset => Errno::CONNRESET,
        };
        Some(errno.into())
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Slow => "a slow call",
            Self::Short => "a short transfer",
            Self::Interrupted => "EINTR",
            Self::Busy => "EAGAIN",
            Self::TornAppend => "an append cut short",
            Self::Io => "EIO",
            Self::NoSpace => "ENOSPC",
            Self::TooManyFiles => "EMFILE",
            Self::Reset => "a connection reset",
        })
    }
}

/// Decides what goes wrong in a host made by [`Host::with_faults`](super::Host::with_faults).
pub trait Injector: Send + Sync {
    /// Picks one of the faults that are `possible` for the next call, or none. For
    /// [`Fault::Slow`] it takes the time itself.
    fn inject(&self, possible: &[Fault]) -> Option<Fault>;

    /// How much of `length` bytes, which is at least 2, a short transfer moves: from 1 up.
    fn portion(&self, length: usize) -> usize {
        length / 2
    }

    /// Is told of each file, socket, pipe and library that is opened (1) or closed (-1).
    fn count_open(&self, _change: isize) {}
}
