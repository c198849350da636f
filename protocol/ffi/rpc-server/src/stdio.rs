//! The program's own stdio. A handle is a `FILE *`, or a standard stream's tag.

use std::ffi::{CStr, c_int};
use std::io::{self, ErrorKind, SeekFrom};
use std::ptr;

use libc::FILE;
use warpcall_server::{Stdio, Transfer};
use warpcall_wire::ports::opcodes::tag;

/// A read grows its buffer by this much at a time, so a huge request costs only what is there.
const READ_STEP_BYTES: usize = 256 << 10;

unsafe extern "C" {
    static mut stdin: *mut FILE;
    static mut stdout: *mut FILE;
    static mut stderr: *mut FILE;

    fn flockfile(file: *mut FILE);
    fn funlockfile(file: *mut FILE);
    fn getc_unlocked(file: *mut FILE) -> c_int;
}

/// Every block below rests on the header's rule that a device names only streams that are open.
pub(crate) struct ProgramStdio;

/// The standard streams are looked up each time, since a program may assign to them.
fn file(handle: u64) -> *mut FILE {
    // SAFETY: the C library defines these, and only their values are read.
    unsafe {
        match handle {
            tag::STDIN => stdin,
            tag::STDOUT => stdout,
            tag::STDERR => stderr,
            address => ptr::with_exposed_provenance_mut(address as usize),
        }
    }
}

/// Gathers one read under the stream's lock. `fill` returns whether it got all that it wanted.
fn gather(handle: u64, fill: impl FnOnce(*mut FILE, &mut Vec<u8>) -> bool) -> Transfer<Vec<u8>> {
    let (file, mut done) = (file(handle), Vec::new());
    // SAFETY: the stream is open, and this thread unlocks what it locked.
    let error = unsafe {
        flockfile(file);
        let error =
            (!fill(file, &mut done) && libc::feof(file) == 0).then(io::Error::last_os_error);
        funlockfile(file);
        error
    };
    // As `fgets` does, this keeps the part of a line that a non-blocking stream had ready.
    Transfer { done, error: error.filter(|error| error.kind() != ErrorKind::WouldBlock) }
}

impl Stdio for ProgramStdio {
    fn open(&self, path: &CStr, mode: &CStr) -> Option<u64> {
        // SAFETY: both end in a NUL.
        let file = unsafe { libc::fopen(path.as_ptr(), mode.as_ptr()) };
        (!file.is_null()).then(|| file.expose_provenance() as u64)
    }

    fn close(&self, handle: u64) -> bool {
        // SAFETY: the stream is open.
        handle != 0 && unsafe { libc::fclose(file(handle)) } == 0
    }

    fn read(&self, handle: u64, length: usize) -> Transfer<Vec<u8>> {
        gather(handle, |file, bytes| {
            while bytes.len() < length {
                let (start, step) = (bytes.len(), READ_STEP_BYTES.min(length - bytes.len()));
                bytes.resize(start + step, 0);
                // SAFETY: the stream is open, and there is room for the step.
                let got = unsafe { libc::fread(bytes[start..].as_mut_ptr().cast(), 1, step, file) };
                bytes.truncate(start + got);
                if got < step {
                    return false;
                }
            }
            true
        })
    }

    fn read_line(&self, handle: u64, length: usize) -> Transfer<Vec<u8>> {
        gather(handle, |file, line| {
            while line.len() < length && line.last() != Some(&b'\n') {
                // SAFETY: the stream is open, and this thread holds its lock.
                let Ok(byte) = u8::try_from(unsafe { getc_unlocked(file) }) else { return false };
                line.push(byte);
            }
            true
        })
    }

    fn write(&self, handle: u64, bytes: &[u8]) -> Transfer<usize> {
        // SAFETY: the stream is open, and the length is that of the bytes.
        let done = unsafe { libc::fwrite(bytes.as_ptr().cast(), 1, bytes.len(), file(handle)) };
        Transfer { done, error: (done < bytes.len()).then(io::Error::last_os_error) }
    }

    fn seek(&self, handle: u64, to: SeekFrom) -> bool {
        let (offset, whence) = match to {
            SeekFrom::Start(offset) => (offset.cast_signed(), libc::SEEK_SET),
            SeekFrom::Current(offset) => (offset, libc::SEEK_CUR),
            SeekFrom::End(offset) => (offset, libc::SEEK_END),
        };
        // SAFETY: the stream is open.
        unsafe { libc::fseek(file(handle), offset, whence) == 0 }
    }

    fn tell(&self, handle: u64) -> Option<u64> {
        // SAFETY: the stream is open.
        unsafe { libc::ftell(file(handle)) }.try_into().ok()
    }

    fn push_back(&self, handle: u64, byte: u8) -> bool {
        // SAFETY: the stream is open.
        unsafe { libc::ungetc(byte.into(), file(handle)) != libc::EOF }
    }

    fn flush(&self, handle: u64) -> bool {
        // SAFETY: the stream is open, or null for all of them.
        unsafe { libc::fflush(file(handle)) == 0 }
    }

    fn has_ended(&self, handle: u64) -> bool {
        // SAFETY: the stream is open.
        unsafe { libc::feof(file(handle)) != 0 }
    }

    fn has_failed(&self, handle: u64) -> bool {
        // SAFETY: the stream is open.
        unsafe { libc::ferror(file(handle)) != 0 }
    }

    fn clear_flags(&self, handle: u64) {
        // SAFETY: the stream is open.
        unsafe { libc::clearerr(file(handle)) }
    }
}
