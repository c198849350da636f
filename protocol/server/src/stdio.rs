//! Streams that the embedder's C library keeps, in place of the server's own.

use std::ffi::CStr;
use std::io::SeekFrom;

use crate::Transfer;

/// C's stdio, for [`Builder::stdio`](crate::Builder::stdio). It owns buffers, positions and flags,
/// so a device shares them with the embedder.
///
/// A handle is whatever the device sent: a result of [`open`](Self::open), a stream of the
/// embedder's, 0, or a standard stream's [tag](warpcall_wire::ports::opcodes::tag). Nothing has
/// validated it. Any call may block, and holds up its driver meanwhile.
pub trait Stdio: Send + Sync {
    /// `fopen`. A handle is a non-zero multiple of 4.
    fn open(&self, path: &CStr, mode: &CStr) -> Option<u64>;

    /// `fclose`. Returns whether it succeeded.
    fn close(&self, handle: u64) -> bool;

    /// `fread`.
    fn read(&self, handle: u64, length: usize) -> Transfer<Vec<u8>>;

    /// The same, but it also ends behind a newline.
    fn read_line(&self, handle: u64, length: usize) -> Transfer<Vec<u8>>;

    /// `fwrite`.
    fn write(&self, handle: u64, bytes: &[u8]) -> Transfer<usize>;

    /// `fseek`. Returns whether it succeeded.
    fn seek(&self, handle: u64, to: SeekFrom) -> bool;

    /// `ftell`.
    fn tell(&self, handle: u64) -> Option<u64>;

    /// `ungetc`. Returns whether it succeeded.
    fn push_back(&self, handle: u64, byte: u8) -> bool;

    /// `fflush`, of every stream for 0. Returns whether it succeeded.
    fn flush(&self, handle: u64) -> bool;

    /// `feof`.
    fn has_ended(&self, handle: u64) -> bool;

    /// `ferror`.
    fn has_failed(&self, handle: u64) -> bool;

    /// `clearerr`.
    fn clear_flags(&self, handle: u64);
}
