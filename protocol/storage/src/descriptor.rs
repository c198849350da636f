//! An open file, and transfers at any alignment on it.
//!
//! `O_DIRECT` takes only whole blocks. The edges of a transfer go through a second descriptor of
//! the same file, without that flag, so the kernel serialises writes that share a block, even with
//! those of other processes.

use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use rustix::fs::{FileType, Mode, OFlags};
use rustix::io::Errno;
use warpcall_world::{Direction, File, STAGING_ALIGNMENT, os_file};

use crate::Error;

/// The alignment of offset, length and address at which a transfer bypasses the page cache.
pub const BLOCK_BYTES: usize = STAGING_ALIGNMENT;

/// A program may have closed its standard streams, and mean to reuse their numbers.
const FIRST_OWN_NUMBER: i32 = 3;
const REFUSED_FLAGS: OFlags =
    OFlags::APPEND.union(OFlags::NONBLOCK).union(OFlags::NOFOLLOW).union(OFlags::PATH);

/// What a file was opened for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Access {
    Read,
    Write,
    ReadWrite,
}

/// A file to register.
pub struct Descriptor {
    pub(crate) number: i32,
    access: Access,
    buffered: Box<dyn File>,
    direct: Option<Box<dyn File>>,
}

fn duplicate(descriptor: impl AsFd) -> Result<Box<dyn File>, Error> {
    let own = rustix::io::fcntl_dupfd_cloexec(descriptor, FIRST_OWN_NUMBER)
        .map_err(|_| Error::NoDescriptor)?;
    Ok(os_file(own.into()))
}

impl Descriptor {
    /// A file of the operating system's. This keeps descriptors of its own, so `descriptor` may be
    /// closed at any time, and its flags and position never change.
    pub fn of(descriptor: BorrowedFd) -> Result<Self, Error> {
        let status = rustix::fs::fstat(descriptor).map_err(|_| Error::InvalidValue)?;
        let flags = rustix::fs::fcntl_getfl(descriptor).map_err(|_| Error::InvalidValue)?;
        let (FileType::RegularFile | FileType::BlockDevice | FileType::CharacterDevice) =
            FileType::from_raw_mode(status.st_mode)
        else {
            return Err(Error::FileType);
        };
        if flags.intersects(REFUSED_FLAGS) {
            return Err(Error::OpenFlags);
        }
        let access = match flags & OFlags::ACCMODE {
            OFlags::RDONLY => Access::Read,
            OFlags::WRONLY => Access::Write,
            _ => Access::ReadWrite,
        };
        let (number, own) = (descriptor.as_raw_fd(), duplicate(descriptor)?);
        if !flags.contains(OFlags::DIRECT) {
            return Ok(Self::new(number, access, own));
        }
        let kept = flags & (OFlags::ACCMODE | OFlags::SYNC) | OFlags::CLOEXEC;
        let twin = rustix::fs::open(format!("/proc/self/fd/{number}"), kept, Mode::empty());
        let twin = match twin.map_err(|_| Error::NoDescriptor)? {
            // Closing any descriptor of a file drops the process's locks on it.
            twin if twin.as_raw_fd() >= FIRST_OWN_NUMBER => os_file(twin.into()),
            twin => duplicate(twin)?,
        };
        Ok(Self::new(number, access, twin).with_direct(own))
    }

    /// Any [`File`], which takes transfers at every alignment. No two that are registered at once
    /// may have the same `number`.
    pub fn new(number: i32, access: Access, file: Box<dyn File>) -> Self {
        Self { number, access, buffered: file, direct: None }
    }

    /// Adds another way to the same file, which takes only whole, aligned [blocks](BLOCK_BYTES).
    #[must_use]
    pub fn with_direct(self, direct: Box<dyn File>) -> Self {
        Self { direct: Some(direct), ..self }
    }

    /// Puts a wrapper around each way to the file.
    #[must_use]
    pub fn wrapped(self, wrap: impl Fn(Box<dyn File>) -> Box<dyn File>) -> Self {
        Self { buffered: wrap(self.buffered), direct: self.direct.map(wrap), ..self }
    }

    /// Gives it another number.
    #[must_use]
    pub fn numbered(self, number: i32) -> Self {
        Self { number, ..self }
    }

    pub(crate) fn require_access(&self, direction: Direction) -> Result<(), Error> {
        match (self.access, direction) {
            (Access::Read, Direction::Write) | (Access::Write, Direction::Read) => {
                Err(Error::File(Errno::BADF.raw_os_error()))
            }
            _ => Ok(()),
        }
    }

    /// How many bytes to skip at `staged`, in an aligned buffer, for a transfer at `offset`.
    pub(crate) fn padding(&self, staged: usize, offset: u64) -> usize {
        if self.direct.is_some() { skew(offset.wrapping_sub(staged as u64)) } else { 0 }
    }

    /// Makes one call for the start of `length` bytes at `offset`. `call` is told how many to move.
    fn step(
        &self,
        (offset, length): (u64, usize),
        mut call: impl FnMut(&dyn File, usize) -> io::Result<usize>,
    ) -> io::Result<usize> {
        let Some(direct) = &self.direct else { return call(&*self.buffered, length) };
        let into_block = skew(offset);
        if into_block != 0 || length < BLOCK_BYTES {
            return call(&*self.buffered, length.min(BLOCK_BYTES - into_block));
        }
        match call(&**direct, length - length % BLOCK_BYTES) {
            // This file system wants a still larger alignment.
            Err(error) if error.kind() == ErrorKind::InvalidInput => call(&*self.buffered, length),
            result => result,
        }
    }

    /// Fills `into`, unless the file ends first. It must need no [padding](Self::padding).
    pub(crate) fn read_fully(&self, into: &mut [u8], offset: u64) -> io::Result<usize> {
        let mut done = 0;
        while done < into.len() {
            let (rest, at) = (&mut into[done..], offset + done as u64);
            match self.step((at, rest.len()), |file, length| file.read_at(&mut rest[..length], at))
            {
                Ok(0) => break,
                Ok(moved) => done += moved,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(done)
    }

    /// Writes all of `bytes`, whose address must be as [skewed](skew) as `offset`.
    pub(crate) fn write_fully(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let mut done = 0;
        while done < bytes.len() {
            let (rest, at) = (&bytes[done..], offset + done as u64);
            match self.step((at, rest.len()), |file, length| file.write_at(&rest[..length], at)) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(moved) => done += moved,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

/// How far into its block `offset` lies.
pub(crate) fn skew(offset: u64) -> usize {
    (offset % BLOCK_BYTES as u64) as usize
}
