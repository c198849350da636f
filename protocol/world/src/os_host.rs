//! The real [`Host`]: files confined to granted folders, and the process's standard streams.

use std::os::fd::BorrowedFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{self, Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fs, io};

use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::{FileType, OFlags};

use crate::os_threads::lock_despite_poison;
use crate::{File, Host, OpenMode, Output, OutsideGrantedFolders, StandardStreams};

/// Appends to one file exclude each other; a slow one should rarely hold up another file's.
type AppendLocks = [Mutex<()>; 64];

/// The machine that this process runs on, seen through granted folders.
///
/// A relative path starts in the working folder. An absolute one must start with a granted
/// folder. Neither `..` nor a symbolic link can lead out of the folder that a path starts in.
pub struct OsHost {
    /// The working folder comes first.
    folders: Vec<Folder>,
    streams: Arc<dyn StandardStreams>,
    append_locks: Arc<AppendLocks>,
}

struct Folder {
    /// As it was granted, and with links resolved: a device may use either.
    names: [PathBuf; 2],
    dir: Dir,
}

impl OsHost {
    /// A host that reaches `working_folder` and this process's standard streams.
    pub fn new(working_folder: impl AsRef<Path>) -> io::Result<Self> {
        let append_locks = Arc::new([const { Mutex::new(()) }; _]);
        Self { folders: Vec::new(), streams: Arc::new(ProcessStreams), append_locks }
            .grant(working_folder)
    }

    /// Grants one more folder, which devices name by its absolute path.
    pub fn grant(mut self, folder: impl AsRef<Path>) -> io::Result<Self> {
        let folder = folder.as_ref();
        let open = || {
            let dir = Dir::open_ambient_dir(folder, cap_std::ambient_authority())?;
            Ok(Folder { names: [path::absolute(folder)?, folder.canonicalize()?], dir })
        };
        self.folders.push(open().map_err(|error: io::Error| {
            io::Error::new(error.kind(), format!("cannot grant the folder {folder:?}: {error}"))
        })?);
        Ok(self)
    }

    /// Replaces the standard streams.
    pub fn with_streams(self, streams: Arc<dyn StandardStreams>) -> Self {
        Self { streams, ..self }
    }

    fn confined<T>(
        &self,
        path: &Path,
        action: impl FnOnce(&Dir, &Path) -> io::Result<T>,
    ) -> io::Result<T> {
        let (folder, inside) = if path.is_relative() {
            (&self.folders[0], path)
        } else {
            self.folders
                .iter()
                .flat_map(|folder| folder.names.iter().map(move |name| (folder, name)))
                .filter_map(|(folder, name)| Some((folder, path.strip_prefix(name).ok()?)))
                // Of nested grants, the outermost leaves the most room for `..`.
                .max_by_key(|(_, inside)| inside.as_os_str().len())
                .ok_or(OutsideGrantedFolders)?
        };
        action(&folder.dir, inside).map_err(|error| {
            // cap-std reports an escape as a denial that no system call returned.
            let escaped =
                error.kind() == io::ErrorKind::PermissionDenied && error.raw_os_error().is_none();
            if escaped { OutsideGrantedFolders.into() } else { error }
        })
    }
}

impl StandardStreams for OsHost {
    fn read_input(&self, into: &mut [u8]) -> io::Result<usize> {
        self.streams.read_input(into)
    }

    fn write_output(&self, output: Output, bytes: &[u8]) -> io::Result<usize> {
        self.streams.write_output(output, bytes)
    }
}

impl Host for OsHost {
    fn open(&self, path: &Path, mode: OpenMode) -> io::Result<Box<dyn File>> {
        let mut options = OpenOptions::new();
        options.read(mode.read).write(mode.write).append(mode.append);
        options.create(mode.create).create_new(mode.create_new).truncate(mode.truncate);
        // Otherwise opening a FIFO would hold a worker until its other end turned up.
        options.custom_flags(OFlags::NONBLOCK.bits().cast_signed());
        let file = self.confined(path, |dir, inside| dir.open_with(inside, &options))?.into_std();
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "not a regular file"));
        }
        let append_lock = metadata.ino() as usize % self.append_locks.len();
        Ok(Box::new(OsFile { file, append_locks: self.append_locks.clone(), append_lock }))
    }

    fn open_files_max(&self) -> usize {
        let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
        limit.and_then(|limit| usize::try_from(limit / 2).ok()).unwrap_or(usize::MAX)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.confined(path, |dir, inside| {
            if dir.symlink_metadata(inside)?.is_dir() {
                dir.remove_dir(inside)
            } else {
                dir.remove_file(inside)
            }
        })
    }
}

struct OsFile {
    file: fs::File,
    append_locks: Arc<AppendLocks>,
    append_lock: usize,
}

impl File for OsFile {
    fn read_at(&self, into: &mut [u8], offset: u64) -> io::Result<usize> {
        self.file.read_at(into, offset)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize> {
        self.file.write_at(bytes, offset)
    }

    fn append(&self, bytes: &[u8], gap: u64) -> io::Result<usize> {
        let _exclusive = lock_despite_poison(&self.append_locks[self.append_lock]);
        self.write_at(bytes, self.size()?.checked_add(gap).ok_or(io::ErrorKind::FileTooLarge)?)
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    fn set_size(&self, size: u64) -> io::Result<()> {
        self.file.set_len(size)
    }
}

/// This process's descriptors 0, 1 and 2.
#[derive(Clone, Copy, Debug, Default)]
pub struct ProcessStreams;

/// What a pipe that polls as writable takes without blocking (Linux's `PIPE_BUF`).
const PIPE_WRITE_BYTES_MAX: usize = 4096;

fn await_ready(descriptor: BorrowedFd, readiness: PollFlags) -> io::Result<()> {
    // Short, because other jobs may be queued behind this worker.
    let patience = Timespec { tv_sec: 0, tv_nsec: 1_000_000 };
    match rustix::event::poll(&mut [PollFd::new(&descriptor, readiness)], Some(&patience))? {
        0 => Err(io::ErrorKind::WouldBlock.into()),
        _ => Ok(()),
    }
}

impl StandardStreams for ProcessStreams {
    fn read_input(&self, into: &mut [u8]) -> io::Result<usize> {
        await_ready(rustix::stdio::stdin(), PollFlags::IN)?;
        Ok(rustix::io::read(rustix::stdio::stdin(), into)?)
    }

    fn write_output(&self, output: Output, mut bytes: &[u8]) -> io::Result<usize> {
        let descriptor = match output {
            Output::Stdout => rustix::stdio::stdout(),
            Output::Stderr => rustix::stdio::stderr(),
        };
        await_ready(descriptor, PollFlags::OUT)?;
        if bytes.len() > PIPE_WRITE_BYTES_MAX
            && !FileType::from_raw_mode(rustix::fs::fstat(descriptor)?.st_mode).is_file()
        {
            bytes = &bytes[..PIPE_WRITE_BYTES_MAX];
        }
        Ok(rustix::io::write(descriptor, bytes)?)
    }
}
