//! The real [`Files`], confined to granted folders.

use std::ffi::OsString;
use std::os::unix::fs::{FileExt, MetadataExt as _};
use std::path::{self, Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fs, io};

use cap_std::fs::{Dir, DirBuilder, DirBuilderExt, MetadataExt, OpenOptions, OpenOptionsExt};
use rustix::fs::OFlags;
use rustix::io::Errno;

use super::lock_despite_poison;
use crate::{File, Files, Metadata, OpenMode, OutsideGrantedFolders};

/// Appends to one file exclude each other; a slow one should rarely hold up another file's.
type AppendLocks = [Mutex<()>; 64];

/// This machine's files, seen through granted folders.
///
/// A relative path starts in the working folder. An absolute one must start with a granted
/// folder. Neither `..` nor a symbolic link can lead out of the granted folder that a path starts in.
pub struct OsFiles {
    view: Mutex<View>,
    append_locks: Arc<AppendLocks>,
}

struct View {
    granted: Vec<Arc<Folder>>,
    working: Place,
}

struct Folder {
    /// What a device may call it. The first is what the device is told.
    names: Vec<PathBuf>,
    real: PathBuf,
    dir: Dir,
}

/// A path from a granted folder.
struct Place {
    folder: Arc<Folder>,
    inside: PathBuf,
}

impl Folder {
    fn open(folder: &Path, name: Option<&Path>) -> io::Result<Arc<Self>> {
        let open = || {
            let dir = Dir::open_ambient_dir(folder, cap_std::ambient_authority())?;
            let real = folder.canonicalize()?;
            let names = match name {
                Some(name) => vec![Path::new("/").join(name)],
                None => vec![real.clone(), path::absolute(folder)?],
            };
            Ok(Arc::new(Self { names, real, dir }))
        };
        open().map_err(|error: io::Error| {
            io::Error::new(error.kind(), format!("cannot grant the folder {folder:?}: {error}"))
        })
    }
}

impl View {
    fn of(folder: Arc<Folder>) -> Self {
        Self { granted: vec![folder.clone()], working: Place { folder, inside: PathBuf::new() } }
    }
}

impl Place {
    fn act<T>(&self, action: impl FnOnce(&Dir, &Path) -> io::Result<T>) -> io::Result<T> {
        action(&self.folder.dir, &self.inside).map_err(|error| {
            // cap-std reports an escape as a denial that no system call returned.
            let escaped =
                error.kind() == io::ErrorKind::PermissionDenied && error.raw_os_error().is_none();
            if escaped { OutsideGrantedFolders.into() } else { error }
        })
    }

    /// The same folder with no link, `.` or `..` in its path.
    fn settled(self) -> io::Result<Self> {
        let inside = self.act(|dir, inside| dir.open_dir(inside).and(dir.canonicalize(inside)))?;
        Ok(Self { inside: inside.iter().filter(|part| *part != ".").collect(), ..self })
    }

    fn below(&self, base: &Path) -> PathBuf {
        base.iter().chain(&self.inside).collect()
    }
}

impl OsFiles {
    /// Files with one granted folder, which is also the working folder.
    pub fn new(working_folder: impl AsRef<Path>) -> io::Result<Self> {
        Folder::open(working_folder.as_ref(), None).map(Self::of)
    }

    /// The same, but devices know the folder by `name`, an absolute path, and never by its own.
    pub fn named(working_folder: impl AsRef<Path>, name: impl AsRef<Path>) -> io::Result<Self> {
        Folder::open(working_folder.as_ref(), Some(name.as_ref())).map(Self::of)
    }

    fn of(folder: Arc<Folder>) -> Self {
        let append_locks = Arc::new([const { Mutex::new(()) }; _]);
        Self { view: Mutex::new(View::of(folder)), append_locks }
    }

    /// Grants one more folder, which devices name by its absolute path.
    pub fn grant(self, folder: impl AsRef<Path>) -> io::Result<Self> {
        let folder = Folder::open(folder.as_ref(), None)?;
        lock_despite_poison(&self.view).granted.push(folder);
        Ok(self)
    }

    fn place(&self, path: &Path) -> io::Result<Place> {
        if path.as_os_str().is_empty() {
            return Err(Errno::NOENT.into());
        }
        let view = lock_despite_poison(&self.view);
        if path.is_relative() {
            let Place { folder, inside } = &view.working;
            return Ok(Place { folder: folder.clone(), inside: inside.join(path) });
        }
        let grants = (view.granted.iter())
            .flat_map(|folder| folder.names.iter().map(move |name| (folder, name)))
            .filter_map(|(folder, name)| Some((folder, path.strip_prefix(name).ok()?)));
        let depth = |(_, inside): &(_, &Path)| inside.as_os_str().len();
        let innermost = grants.clone().min_by_key(depth).ok_or(OutsideGrantedFolders)?;
        // Of nested grants the outermost leaves the most room for `..`, unless a link lies between.
        let outer = grants
            .filter(|(folder, inside)| folder.real.join(inside).starts_with(&innermost.0.real));
        let (folder, inside) = outer.max_by_key(depth).unwrap_or(innermost);
        let mut inside =
            if inside.as_os_str().is_empty() { Path::new(".") } else { inside }.to_owned();
        // Either ending asks for a folder, and `strip_prefix` drops both.
        if let [.., b'/'] | [.., b'/', b'.'] = path.as_os_str().as_encoded_bytes() {
            inside.push("");
        }
        Ok(Place { folder: folder.clone(), inside })
    }

    /// A change of root may have taken `folder` away meanwhile, and this must not bring it back.
    fn change_view(&self, folder: &Arc<Folder>, change: impl FnOnce(&mut View)) -> io::Result<()> {
        let mut view = lock_despite_poison(&self.view);
        if !view.granted.iter().any(|granted| Arc::ptr_eq(granted, folder)) {
            return Err(OutsideGrantedFolders.into());
        }
        change(&mut view);
        Ok(())
    }
}

fn describe(found: &cap_std::fs::Metadata) -> Metadata {
    Metadata {
        accessed: (found.atime(), found.atime_nsec()),
        modified: (found.mtime(), found.mtime_nsec()),
        changed: (found.ctime(), found.ctime_nsec()),
        inode: found.ino(),
        size: found.size(),
        blocks: found.blocks(),
        device: found.dev(),
        mode: found.mode(),
        links: found.nlink(),
        user: found.uid(),
        group: found.gid(),
        special_device: found.rdev(),
        block_size: found.blksize(),
    }
}

impl Files for OsFiles {
    fn open(&self, path: &Path, mode: OpenMode) -> io::Result<Box<dyn File>> {
        let mut options = OpenOptions::new();
        options.read(mode.read).write(mode.write).append(mode.append);
        options
            .create(mode.create)
            .create_new(mode.create_new)
            .truncate(mode.truncate)
            .mode(mode.permissions);
        // Otherwise opening a FIFO would hold a worker until its other end turned up.
        options.custom_flags(OFlags::NONBLOCK.bits().cast_signed());
        let file = self.place(path)?.act(|dir, inside| dir.open_with(inside, &options))?.into_std();
        let metadata = file.metadata()?;
        if metadata.is_dir() {
            return Err(Errno::ISDIR.into());
        } else if !metadata.is_file() {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "not a regular file"));
        }
        let append_lock = metadata.ino() as usize % self.append_locks.len();
        Ok(Box::new(OsFile { file, append_locks: self.append_locks.clone(), append_lock }))
    }

    fn metadata(&self, path: &Path, follow: bool) -> io::Result<Metadata> {
        let found = self.place(path)?.act(|dir, inside| match follow {
            true => dir.metadata(inside),
            false => dir.symlink_metadata(inside),
        })?;
        Ok(describe(&found))
    }

    fn list(&self, path: &Path) -> io::Result<Vec<OsString>> {
        let entries = self.place(path)?.act(|dir, inside| dir.read_dir(inside))?;
        entries.map(|entry| Ok(entry?.file_name())).collect()
    }

    fn create_folder(&self, path: &Path) -> io::Result<()> {
        self.place(path)?
            .act(|dir, inside| dir.create_dir_with(inside, DirBuilder::new().mode(0o755)))
    }

    fn remove_folder(&self, path: &Path) -> io::Result<()> {
        self.place(path)?.act(|dir, inside| dir.remove_dir(inside))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.place(path)?.act(|dir, inside| match dir.symlink_metadata(inside)?.is_dir() {
            true => dir.remove_dir(inside),
            false => dir.remove_file(inside),
        })
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let (from, to) = (self.place(from)?, self.place(to)?);
        from.act(|dir, inside| dir.rename(inside, &to.folder.dir, &to.inside))
    }

    fn change_folder(&self, path: &Path) -> io::Result<()> {
        let place = self.place(path)?.settled()?;
        self.change_view(&place.folder.clone(), |view| view.working = place)
    }

    fn change_root(&self, path: &Path) -> io::Result<()> {
        let place = self.place(path)?;
        let dir = place.act(|dir, inside| dir.open_dir(inside))?;
        let place = place.settled()?;
        let root = Folder { names: vec!["/".into()], real: place.below(&place.folder.real), dir };
        self.change_view(&place.folder, |view| *view = View::of(Arc::new(root)))
    }

    fn working_folder(&self) -> PathBuf {
        let working = &lock_despite_poison(&self.view).working;
        working.below(&working.folder.names[0])
    }

    fn real_working_folder(&self) -> PathBuf {
        let working = &lock_despite_poison(&self.view).working;
        working.below(&working.folder.real)
    }

    fn open_files_max(&self) -> usize {
        let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
        limit.and_then(|limit| usize::try_from(limit / 2).ok()).unwrap_or(usize::MAX)
    }
}

struct OsFile {
    file: fs::File,
    append_locks: Arc<AppendLocks>,
    append_lock: usize,
}

/// A file that is open already.
pub fn os_file(file: fs::File) -> Box<dyn File> {
    let append_locks = Arc::new([const { Mutex::new(()) }; _]);
    Box::new(OsFile { file, append_locks, append_lock: 0 })
}

impl File for OsFile {
    fn read_at(&self, into: &mut [u8], offset: u64) -> io::Result<usize> {
        self.file.read_at(into, offset)
    }

    fn descriptor(&self) -> Option<std::os::fd::BorrowedFd<'_>> {
        Some(std::os::fd::AsFd::as_fd(&self.file))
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

    fn metadata(&self) -> io::Result<Metadata> {
        Ok(describe(&cap_std::fs::Metadata::from_file(&self.file)?))
    }

    fn set_size(&self, size: u64) -> io::Result<()> {
        self.file.set_len(size)
    }

    fn sync(&self) -> io::Result<()> {
        self.file.sync_all()
    }
}
