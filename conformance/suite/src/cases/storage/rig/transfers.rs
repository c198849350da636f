//! Blocking transfers, and holding any count to the bytes that it claims.

use std::{fmt, io};

use warpcall_cufile_abi::Code;
use warpcall_cufile_abi::types::IoVector;
use warpcall_world::Direction;

use super::{Buffer, File, Rig};
use crate::Rule;

/// A transfer. Unless its buffer is registered, it must stay inside it.
#[derive(Clone)]
#[must_use]
pub(crate) struct Io {
    pub(crate) direction: Direction,
    pub(crate) file: File,
    pub(crate) buffer: Buffer,
    pub(crate) size: usize,
    pub(crate) file_offset: i64,
    pub(crate) buffer_offset: i64,
}

impl File {
    pub(crate) fn io(&self, direction: Direction, buffer: &Buffer, size: usize) -> Io {
        let (file, buffer) = (self.clone(), buffer.clone());
        Io { direction, file, buffer, size, file_offset: 0, buffer_offset: 0 }
    }

    pub(crate) fn read(&self, buffer: &Buffer, size: usize) -> Io {
        self.io(Direction::Read, buffer, size)
    }

    pub(crate) fn write(&self, buffer: &Buffer, size: usize) -> Io {
        self.io(Direction::Write, buffer, size)
    }
}

impl Io {
    pub(crate) fn at(self, file_offset: i64) -> Self {
        Self { file_offset, ..self }
    }

    pub(crate) fn skipping(self, buffer_offset: i64) -> Self {
        Self { buffer_offset, ..self }
    }

    pub(crate) fn after(&self, done: usize) -> Self {
        let rest = Self { size: self.size - done, ..self.clone() };
        rest.at(self.file_offset + done as i64).skipping(self.buffer_offset + done as i64)
    }
}

impl fmt::Display for Io {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let verb = if self.direction == Direction::Read { "read" } else { "write" };
        let Self { size, file_offset, buffer_offset, file, .. } = self;
        write!(f, "{verb} {size} at {file_offset} of {}, buffer offset {buffer_offset}", file.name)
    }
}

impl Rig {
    /// The result, and `errno` if that is negative.
    pub(crate) fn attempt(&self, io: &Io) -> (isize, i32) {
        let (file, base) = (io.file.pointer(), io.buffer.pointer());
        // SAFETY: the table keeps the buffer, and an `Io` stays inside it or is refused.
        let result = unsafe {
            match io.direction {
                Direction::Read => {
                    self.library.read(file, base, io.size, io.file_offset, io.buffer_offset)
                }
                Direction::Write => {
                    self.library.write(file, base, io.size, io.file_offset, io.buffer_offset)
                }
            }
        };
        let errno = io::Error::last_os_error().raw_os_error().filter(|_| result < 0);
        (result, errno.unwrap_or(0))
    }

    pub(crate) fn attempt_vectored(
        &self,
        direction: Direction,
        (file, offset): (&File, i64),
        buffers: &[Buffer],
    ) -> isize {
        let vector = |buffer: &Buffer| IoVector { base: buffer.pointer(), length: buffer.size };
        let vectors: Vec<_> = buffers.iter().map(vector).collect();
        let (file, first, count) = (file.pointer(), vectors.as_ptr(), vectors.len());
        // SAFETY: each vector is a whole buffer that the table keeps.
        unsafe {
            match direction {
                Direction::Read => self.library.read_vectors(file, first, count, offset, 0),
                Direction::Write => self.library.write_vectors(file, first, count, offset, 0),
            }
        }
    }

    /// Requires that `io`, which ended with `result`, has moved `expected` bytes. Whatever count it
    /// claims, memory and file must agree on that many, even after a fault.
    #[track_caller]
    pub(super) fn verify(&self, io: &Io, result: isize, expected: usize) {
        let Ok(count) = usize::try_from(result) else {
            if expected == 0 && !self.is_ours() {
                return;
            }
            self.fail(Rule::Expectation, format_args!("{io} fails with {result}"));
        };
        let may_be_short = !self.is_ours() && (1..expected).contains(&count);
        if count != expected && !may_be_short {
            let message = format!("{io} reports {count} bytes, not {expected}");
            self.fail_with(Rule::Durability.broken(message).between(expected, count));
        }
        let in_memory = self.contents(&io.buffer.part(io.buffer_offset as usize, count));
        let in_file = io.file.range(io.file_offset as u64, count);
        let (moved, source) = if io.direction == Direction::Read {
            (in_memory, in_file)
        } else {
            (in_file, in_memory)
        };
        self.compare(Rule::Durability, format_args!("what `{io}` moved"), &moved, &source);
        if count < expected {
            self.quietly(&io.after(count), expected - count);
        } else if io.direction == Direction::Read {
            self.forgive(&io.buffer.part(io.buffer_offset as usize + count, io.size - count));
        }
    }

    /// Makes a transfer that must move `expected` bytes, with no line for it.
    #[track_caller]
    pub(crate) fn quietly(&self, io: &Io, expected: usize) {
        self.verify(io, self.attempt(io).0, expected);
    }

    #[track_caller]
    pub(crate) fn transfer(&self, io: &Io, expected: usize) {
        self.quietly(io, expected);
        self.say(format_args!("{io} -> {expected}"));
    }

    /// Makes a transfer that any library must fail, and ours with this result and `errno`.
    #[track_caller]
    pub(crate) fn fails(&self, io: &Io, ours: (isize, i32)) {
        let outcome = self.attempt(io);
        if outcome.0 >= 0 {
            self.fail(Rule::Expectation, format_args!("{io} gives {}, and must fail", outcome.0));
        }
        self.open_to_choice(format_args!("{io}, as result and errno"), outcome, ours);
    }

    /// The same, where ours must also leave memory and file as they were.
    #[track_caller]
    pub(crate) fn fails_cleanly(&self, io: &Io, ours: (isize, i32)) {
        let before = (self.contents(&io.buffer), io.file.contents());
        self.fails(io, ours);
        if self.is_ours() {
            self.compare(
                Rule::Range,
                "the buffer of a refused call",
                &self.contents(&io.buffer),
                &before.0,
            );
            self.compare(Rule::Range, "the file of a refused call", &io.file.contents(), &before.1);
        }
    }

    #[track_caller]
    pub(crate) fn refuses(&self, io: &Io, ours: Code) {
        self.fails_cleanly(io, (-ours.0 as isize, ours.0));
    }
}
