//! The host's files. Any of these calls may block.

use std::ffi::OsString;
use std::io;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};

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
    /// Those of a file that this creates, before the umask.
    pub permissions: u32,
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
        permissions: 0o666,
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

/// What `stat` says of a file. Times are seconds and nanoseconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Metadata {
    pub accessed: (i64, i64),
    pub modified: (i64, i64),
    pub changed: (i64, i64),
    pub inode: u64,
    pub size: u64,
    pub blocks: u64,
    pub device: u64,
    pub mode: u32,
    pub links: u64,
    pub user: u32,
    pub group: u32,
    pub special_device: u64,
    pub block_size: u64,
}

/// The payload of the error with which [`Files`] refuse a path.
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

/// A view of a file system. Every path is confined to its granted folders.
pub trait Files: Send + Sync {
    /// Opens a regular file.
    fn open(&self, path: &Path, mode: OpenMode) -> io::Result<Box<dyn File>>;

    /// Describes a file, or with `follow` clear a link itself.
    fn metadata(&self, path: &Path, follow: bool) -> io::Result<Metadata>;

    /// The names in a folder, in any order, without `.` and `..`.
    fn list(&self, path: &Path) -> io::Result<Vec<OsString>>;

    /// Makes one folder, with mode 0755.
    fn create_folder(&self, path: &Path) -> io::Result<()>;

    /// Removes an empty folder.
    fn remove_folder(&self, path: &Path) -> io::Result<()>;

    /// Removes a file, a link or an empty folder.
    fn remove(&self, path: &Path) -> io::Result<()>;

    /// Moves a file or a folder, as `rename` does.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Moves this view's working folder.
    fn change_folder(&self, path: &Path) -> io::Result<()>;

    /// Makes `path` this view's root, its working folder and its only granted folder.
    fn change_root(&self, path: &Path) -> io::Result<()>;

    /// The working folder, as this view names it. It does not block.
    fn working_folder(&self) -> PathBuf;

    /// The working folder, as a command or the dynamic loader names it. It does not block.
    fn real_working_folder(&self) -> PathBuf;

    /// How many files and sockets devices may keep open without starving the rest of the process.
    fn open_files_max(&self) -> usize {
        usize::MAX
    }
}

/// An open file. It has no position, so that concurrent requests cannot disturb each other.
/// Transfers may be short.
pub trait File: Send + Sync {
    /// Reads at `offset`; 0 is the end of the file.
    fn read_at(&self, into: &mut [u8], offset: u64) -> io::Result<usize>;

    /// A descriptor that reads as [`read_at`](Self::read_at) does, so that a copy can be saved.
    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    /// Writes at `offset`, or at the end of a file that was opened for appending.
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize>;

    /// Writes `gap` bytes past the end, atomically with respect to this host's other appends. It
    /// is short only if the disk is failing.
    fn append(&self, bytes: &[u8], gap: u64) -> io::Result<usize>;

    /// The file's length.
    fn size(&self) -> io::Result<u64>;

    /// Describes the file.
    fn metadata(&self) -> io::Result<Metadata>;

    /// Cuts the file, or extends it with zeros.
    fn set_size(&self, size: u64) -> io::Result<()>;

    /// Waits until the file is on its disk.
    fn sync(&self) -> io::Result<()>;
}
