//! A host whose every call asks an [`Injector`] first.

use std::ffi::{OsStr, OsString};
use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Fault::{Busy, Interrupted, Io, NoSpace, Reset, Short, Slow, TooManyFiles, TornAppend};
use super::{
    Channel, Connection, Direction, Fault, File, Files, Host, Injector, Library, Listener,
    Metadata, Network, OpenMode, Output, Programs, Spawned, StandardStreams, Wait,
};

const OPENING: &[Fault] = &[Slow, Io, TooManyFiles];
const LOOKING: &[Fault] = &[Slow, Io];
const CHANGING: &[Fault] = &[Slow, Io, NoSpace];
const READING: &[Fault] = &[Slow, Short, Interrupted, Io];
const WRITING: &[Fault] = &[Slow, Short, Interrupted, Io, NoSpace];
const APPENDING: &[Fault] = &[Slow, Interrupted, TornAppend, Io, NoSpace];
const STREAMING: &[Fault] = &[Slow, Short, Interrupted, Busy, Io];
const CONNECTED: &[Fault] = &[Short, Interrupted, Reset];

pub(super) fn wrap(host: Host, injector: &Arc<dyn Injector>) -> Host {
    Host {
        files: Arc::new(Faulty::new(host.files, injector)),
        streams: Arc::new(Faulty::new(host.streams, injector)),
        network: Arc::new(Faulty::new(host.network, injector)),
        programs: Arc::new(Faulty::new(host.programs, injector)),
        clock: host.clock,
    }
}

/// Lets `injector` make any call to one open file go wrong.
pub fn faulty_file(file: Box<dyn File>, injector: Arc<dyn Injector>) -> Box<dyn File> {
    Faulty::opened(file, &injector)
}

struct Faulty<T> {
    inner: T,
    injector: Arc<dyn Injector>,
    counts_as_open: bool,
}

impl<T> Faulty<T> {
    fn new(inner: T, injector: &Arc<dyn Injector>) -> Self {
        Self { inner, injector: injector.clone(), counts_as_open: false }
    }

    fn opened(inner: T, injector: &Arc<dyn Injector>) -> Box<Self> {
        injector.count_open(1);
        Box::new(Self { inner, injector: injector.clone(), counts_as_open: true })
    }

    /// The wrapped object, unless the call is to fail.
    fn unless(&self, possible: &[Fault]) -> io::Result<&T> {
        self.allowance(possible, 0).map(|_| &self.inner)
    }

    /// How many of `length` bytes the call may move.
    fn allowance(&self, possible: &[Fault], length: usize) -> io::Result<usize> {
        match self.injector.inject(possible) {
            Some(Short | TornAppend) if length > 1 => {
                Ok(self.injector.portion(length).clamp(1, length))
            }
            fault => fault.and_then(Fault::error).map_or(Ok(length), Err),
        }
    }
}

impl<T> Drop for Faulty<T> {
    fn drop(&mut self) {
        if self.counts_as_open {
            self.injector.count_open(-1);
        }
    }
}

impl Files for Faulty<Arc<dyn Files>> {
    fn open(&self, path: &Path, mode: OpenMode) -> io::Result<Box<dyn File>> {
        Ok(Faulty::opened(self.unless(OPENING)?.open(path, mode)?, &self.injector))
    }

    fn metadata(&self, path: &Path, follow: bool) -> io::Result<Metadata> {
        self.unless(LOOKING)?.metadata(path, follow)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<OsString>> {
        self.unless(OPENING)?.list(path)
    }

    fn create_folder(&self, path: &Path) -> io::Result<()> {
        self.unless(CHANGING)?.create_folder(path)
    }

    fn remove_folder(&self, path: &Path) -> io::Result<()> {
        self.unless(LOOKING)?.remove_folder(path)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.unless(LOOKING)?.remove(path)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.unless(CHANGING)?.rename(from, to)
    }

    fn change_folder(&self, path: &Path) -> io::Result<()> {
        self.unless(LOOKING)?.change_folder(path)
    }

    fn change_root(&self, path: &Path) -> io::Result<()> {
        self.unless(OPENING)?.change_root(path)
    }

    fn working_folder(&self) -> PathBuf {
        self.inner.working_folder()
    }

    fn real_working_folder(&self) -> PathBuf {
        self.inner.real_working_folder()
    }

    fn open_files_max(&self) -> usize {
        self.inner.open_files_max()
    }
}

impl File for Faulty<Box<dyn File>> {
    fn read_at(&self, into: &mut [u8], offset: u64) -> io::Result<usize> {
        let length = self.allowance(READING, into.len())?;
        self.inner.read_at(&mut into[..length], offset)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize> {
        self.inner.write_at(&bytes[..self.allowance(WRITING, bytes.len())?], offset)
    }

    fn append(&self, bytes: &[u8], gap: u64) -> io::Result<usize> {
        self.inner.append(&bytes[..self.allowance(APPENDING, bytes.len())?], gap)
    }

    fn size(&self) -> io::Result<u64> {
        self.unless(LOOKING)?.size()
    }

    fn metadata(&self) -> io::Result<Metadata> {
        self.unless(LOOKING)?.metadata()
    }

    fn set_size(&self, size: u64) -> io::Result<()> {
        self.unless(CHANGING)?.set_size(size)
    }

    fn sync(&self) -> io::Result<()> {
        self.unless(CHANGING)?.sync()
    }
}

impl StandardStreams for Faulty<Arc<dyn StandardStreams>> {
    fn read_input(&self, into: &mut [u8]) -> io::Result<usize> {
        let length = self.allowance(STREAMING, into.len())?;
        self.inner.read_input(&mut into[..length])
    }

    fn write_output(&self, output: Output, bytes: &[u8]) -> io::Result<usize> {
        self.inner.write_output(output, &bytes[..self.allowance(STREAMING, bytes.len())?])
    }

    fn ready(&self, output: Option<Output>) -> Wait {
        self.inner.ready(output)
    }
}

impl Programs for Faulty<Arc<dyn Programs>> {
    fn spawn(
        &self,
        command: &OsStr,
        folder: &Path,
        pipe: Option<Direction>,
    ) -> io::Result<Spawned> {
        let (child, pipe) = self.unless(&[Slow, TooManyFiles])?.spawn(command, folder, pipe)?;
        Ok((child, pipe.map(|pipe| Faulty::opened(pipe, &self.injector) as _)))
    }

    fn load(&self, library: &Path) -> io::Result<Box<dyn Library>> {
        Ok(Faulty::opened(self.unless(OPENING)?.load(library)?, &self.injector))
    }
}

impl Library for Faulty<Box<dyn Library>> {
    fn call(&self, symbol: &[u8], input: &mut [u8], output: &mut [u8]) -> io::Result<()> {
        self.unless(&[Slow])?.call(symbol, input, output)
    }
}

impl Channel for Faulty<Box<dyn Channel>> {
    fn read(&self, into: &mut [u8]) -> io::Result<usize> {
        let length = self.allowance(STREAMING, into.len())?;
        self.inner.read(&mut into[..length])
    }

    fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        self.inner.write(&bytes[..self.allowance(STREAMING, bytes.len())?])
    }

    fn ready(&self, direction: Direction) -> Wait {
        self.inner.ready(direction)
    }
}

impl Network for Faulty<Arc<dyn Network>> {
    fn listen(&self, address: SocketAddr) -> io::Result<Box<dyn Listener>> {
        Ok(Faulty::opened(self.unless(&[TooManyFiles])?.listen(address)?, &self.injector))
    }

    fn connect(&self, address: SocketAddr) -> Wait<io::Result<Box<dyn Connection>>> {
        let connecting = self.unless(&[TooManyFiles, Reset]).map(|inner| inner.connect(address));
        let injector = self.injector.clone();
        Box::pin(async move { Ok(Faulty::opened(connecting?.await?, &injector) as _) })
    }
}

impl Listener for Faulty<Box<dyn Listener>> {
    fn port(&self) -> u16 {
        self.inner.port()
    }

    fn accept(&self) -> io::Result<Box<dyn Connection>> {
        Ok(Faulty::opened(self.unless(&[Interrupted, TooManyFiles])?.accept()?, &self.injector))
    }

    fn ready(&self) -> Wait {
        self.inner.ready()
    }
}

impl Faulty<Box<dyn Connection>> {
    fn connected_allowance(&self, length: usize) -> io::Result<usize> {
        self.allowance(CONNECTED, length).inspect_err(|error| {
            if error.kind() == io::ErrorKind::ConnectionReset {
                self.inner.abort();
            }
        })
    }
}

impl Channel for Faulty<Box<dyn Connection>> {
    fn read(&self, into: &mut [u8]) -> io::Result<usize> {
        let length = self.connected_allowance(into.len())?;
        self.inner.read(&mut into[..length])
    }

    fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        self.inner.write(&bytes[..self.connected_allowance(bytes.len())?])
    }

    fn ready(&self, direction: Direction) -> Wait {
        self.inner.ready(direction)
    }
}

impl Connection for Faulty<Box<dyn Connection>> {
    fn peek(&self, into: &mut [u8]) -> io::Result<usize> {
        self.connected_allowance(0).and_then(|_| self.inner.peek(into))
    }

    fn peer(&self) -> SocketAddr {
        self.inner.peer()
    }

    fn abort(&self) {
        self.inner.abort();
    }
}
