//! The host's files and standard streams. Any of these calls may block.

use std::io;
use std::path::Path;

/// How to open a file. The fields mean what they do in [`std::fs::OpenOptions`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct OpenMode {
    pub read: bool,
    pub write: bool,
    pub append: bool,
    pub create: bool,
    pub create_new: bool,
    pub truncate: bool,
}

impl OpenMode {
    /// Reads an existing file, as C's `"r"`.
    pub const READ: Self = Self {
        read: true,
        write: false,
        append: false,
        create: false,
        create_new: false,
        truncate: false,
    };
    /// Reads and writes an existing file, as C's `"r+"`.
    pub const READ_WRITE: Self = Self { write: true, ..Self::READ };
    /// Writes an existing file.
    pub const WRITE_EXISTING: Self = Self { read: false, ..Self::READ_WRITE };
    /// Writes a file, creating it if need be and keeping what it holds.
    pub const WRITE: Self = Self { create: true, ..Self::WRITE_EXISTING };
    /// Creates or empties a file, as C's `"w"`.
    pub const REPLACE: Self = Self { truncate: true, ..Self::WRITE };
    /// Writes only at the end, creating the file if need be, as C's `"a"`.
    pub const APPEND: Self = Self { append: true, ..Self::WRITE };
}

/// A standard output stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

/// The payload of the error with which a [`Host`] refuses a path.
#[derive(Debug, thiserror::Error)]
#[error("the path leads outside the granted folders")]
pub struct OutsideGrantedFolders;

impl OutsideGrantedFolders {
    /// Whether `error` is this refusal, and not the operating system's.
    pub fn caused(error: &io::Error) -> bool {
        error.get_ref().is_some_and(|payload| payload.is::<Self>())
    }
}

impl From<OutsideGrantedFolders> for io::Error {
    fn from(refusal: OutsideGrantedFolders) -> Self {
        Self::new(io::ErrorKind::PermissionDenied, refusal)
    }
}

/// Standard input, output and error. Transfers may be short.
pub trait StandardStreams: Send + Sync {
    /// Reads standard input; 0 is its end. Instead of blocking for long it fails with
    /// [`io::ErrorKind::WouldBlock`], so that a server can shut down while nobody is typing.
    fn read_input(&self, into: &mut [u8]) -> io::Result<usize>;

    /// Writes to an output, unbuffered. It gives up as [`read_input`](Self::read_input) does.
    fn write_output(&self, output: Output, bytes: &[u8]) -> io::Result<usize>;
}

/// What a server may do to its machine. Operations that later versions add to this trait, and to
/// [`File`], come with a default.
pub trait Host: StandardStreams {
    /// Opens a regular file inside the granted folders.
    fn open(&self, path: &Path, mode: OpenMode) -> io::Result<Box<dyn File>>;

    /// Removes a file or an empty directory inside the granted folders.
    fn remove(&self, path: &Path) -> io::Result<()>;

    /// How many files devices may keep open without starving the rest of the process.
    fn open_files_max(&self) -> usize {
        usize::MAX
    }
}

/// An open file. It has no position, so that concurrent requests cannot disturb each other.
/// Transfers may be short.
pub trait File: Send + Sync {
    /// Reads at `offset`; 0 is the end of the file.
    fn read_at(&self, into: &mut [u8], offset: u64) -> io::Result<usize>;

    /// Writes at `offset`, or at the end of a file that was opened for appending.
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize>;

    /// Writes `gap` bytes past the end, atomically with respect to this host's other appends.
    fn append(&self, bytes: &[u8], gap: u64) -> io::Result<usize>;

    /// The file's length.
    fn size(&self) -> io::Result<u64>;

    /// Cuts the file, or extends it with zeros.
    fn set_size(&self, size: u64) -> io::Result<()>;
}
