//! A host for requests that nobody has read: no command runs, no library loads, and no file grows
//! large. The simulator supplies the clock and the network.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use warpcall_world::{
    Channel, Child, Direction, File, Files, Host, Library, Metadata, OpenMode, Programs, Spawned,
    Wait,
};

/// The length beyond which no file may grow.
pub(super) struct Cap {
    bytes: u64,
    was_met: AtomicBool,
}

impl Cap {
    pub(super) fn new(bytes: u64) -> Arc<Self> {
        Arc::new(Self { bytes, was_met: AtomicBool::new(false) })
    }

    pub(super) fn has_refused(&self) -> bool {
        // Relaxed, as below: a simulated run has one real thread.
        self.was_met.load(Ordering::Relaxed)
    }

    fn require_room(&self, start: u64, bytes: usize) -> io::Result<()> {
        let fits = start.saturating_add(bytes as u64) <= self.bytes;
        self.was_met.fetch_or(!fits, Ordering::Relaxed);
        if fits { Ok(()) } else { Err(ErrorKind::FileTooLarge.into()) }
    }
}

pub(super) fn confine(mut host: Host, cap: Arc<Cap>) -> Host {
    host.programs = Arc::new(Pretence);
    host.files = Arc::new(Capped(host.files, cap));
    host
}

/// Every command prints its own text and succeeds. Every name that ends in `.so` is a library, whose
/// one function is `copy`.
struct Pretence;

struct Printed(Mutex<VecDeque<u8>>);

impl Programs for Pretence {
    fn spawn(&self, command: &OsStr, _: &Path, pipe: Option<Direction>) -> io::Result<Spawned> {
        let printed = Printed(Mutex::new(command.as_encoded_bytes().to_vec().into()));
        Ok((Box::new(Self), pipe.map(|_| Box::new(printed) as _)))
    }

    fn load(&self, library: &Path) -> io::Result<Box<dyn Library>> {
        match library.extension() {
            Some(extension) if extension == "so" => Ok(Box::new(Self)),
            _ => Err(ErrorKind::NotFound.into()),
        }
    }
}

impl Child for Pretence {
    fn wait(&mut self) -> Wait<io::Result<i32>> {
        Box::pin(async { Ok(0) })
    }

    fn kill(&mut self) {}
}

impl Library for Pretence {
    fn call(&self, symbol: &[u8], input: &mut [u8], output: &mut [u8]) -> io::Result<()> {
        match symbol {
            b"copy" => (&*input).read(output).map(drop),
            _ => Err(ErrorKind::NotFound.into()),
        }
    }
}

impl Channel for Printed {
    fn read(&self, into: &mut [u8]) -> io::Result<usize> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).read(into)
    }

    fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        Ok(bytes.len())
    }

    fn ready(&self, _: Direction) -> Wait {
        Box::pin(async {})
    }
}

/// Files, or one file.
struct Capped<T>(T, Arc<Cap>);

impl Files for Capped<Arc<dyn Files>> {
    fn open(&self, path: &Path, mode: OpenMode) -> io::Result<Box<dyn File>> {
        Ok(Box::new(Capped(self.0.open(path, mode)?, self.1.clone())))
    }

    fn metadata(&self, path: &Path, follow: bool) -> io::Result<Metadata> {
        self.0.metadata(path, follow)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<OsString>> {
        self.0.list(path)
    }

    fn create_folder(&self, path: &Path) -> io::Result<()> {
        self.0.create_folder(path)
    }

    fn remove_folder(&self, path: &Path) -> io::Result<()> {
        self.0.remove_folder(path)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.0.remove(path)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.0.rename(from, to)
    }

    fn change_folder(&self, path: &Path) -> io::Result<()> {
        self.0.change_folder(path)
    }

    fn change_root(&self, path: &Path) -> io::Result<()> {
        self.0.change_root(path)
    }

    fn working_folder(&self) -> PathBuf {
        self.0.working_folder()
    }

    fn real_working_folder(&self) -> PathBuf {
        self.0.real_working_folder()
    }

    fn open_files_max(&self) -> usize {
        self.0.open_files_max()
    }
}

impl File for Capped<Box<dyn File>> {
    fn read_at(&self, into: &mut [u8], offset: u64) -> io::Result<usize> {
        self.0.read_at(into, offset)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize> {
        self.1.require_room(offset, bytes.len())?;
        self.0.write_at(bytes, offset)
    }

    fn append(&self, bytes: &[u8], gap: u64) -> io::Result<usize> {
        self.1.require_room(self.size()?.saturating_add(gap), bytes.len())?;
        self.0.append(bytes, gap)
    }

    fn size(&self) -> io::Result<u64> {
        self.0.size()
    }

    fn metadata(&self) -> io::Result<Metadata> {
        self.0.metadata()
    }

    fn set_size(&self, size: u64) -> io::Result<()> {
        self.1.require_room(size, 0)?;
        self.0.set_size(size)
    }

    fn sync(&self) -> io::Result<()> {
        // Nothing here outlives the run, and a disk would set the fuzzer's pace.
        Ok(())
    }
}
