//! Byte streams that have no position, and whose other end sets the pace.

use std::io;

use super::Wait;

/// Which way bytes go, as the server sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Direction {
    Read,
    Write,
}

/// A pipe or a connection. Transfers may be short, and never wait for the other end.
pub trait Channel: Send + Sync {
    /// Reads what is there; 0 is the end.
    fn read(&self, into: &mut [u8]) -> io::Result<usize>;

    /// Writes what there is room for.
    fn write(&self, bytes: &[u8]) -> io::Result<usize>;

    /// Ends when a transfer that would have blocked is worth another try.
    fn ready(&self, direction: Direction) -> Wait;
}

/// A standard output stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

/// Standard input, output and error. They behave as a [`Channel`] does, except that one which is a
/// file may block.
pub trait StandardStreams: Send + Sync {
    /// Reads standard input; 0 is its end.
    fn read_input(&self, into: &mut [u8]) -> io::Result<usize>;

    /// Writes to an output, unbuffered.
    fn write_output(&self, output: Output, bytes: &[u8]) -> io::Result<usize>;

    /// Ends when `output`, or standard input if that is `None`, is worth another try.
    fn ready(&self, output: Option<Output>) -> Wait;
}
