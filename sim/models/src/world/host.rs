//! A host that is the same in every execution, and reaches nothing but a temporary folder.

use std::ffi::OsStr;
use std::net::SocketAddr;
use std::path::{Component, Path};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{fs, io};

use tempfile::TempDir;
use warpcall_world::{
    CapturedStreams, Clock, Connection, Direction, Host, Library, Listener, Network, Programs,
    Spawned, Wait,
};

/// A temporary folder, and the files that each execution finds in it.
pub(crate) struct Sandbox {
    folder: TempDir,
    files: Vec<(String, Vec<u8>)>,
}

impl Sandbox {
    pub(crate) fn new(files: Vec<(String, Vec<u8>)>) -> io::Result<Self> {
        files.iter().try_for_each(|(name, _)| require_inside(name))?;
        Ok(Self { folder: tempfile::tempdir()?, files })
    }

    /// Undoes what the last execution did to the folder.
    pub(crate) fn fresh_host(&self) -> io::Result<Host> {
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            let remove =
                if entry.file_type()?.is_dir() { fs::remove_dir_all } else { fs::remove_file };
            remove(entry.path())?;
        }
        for (name, contents) in &self.files {
            let path = self.folder.path().join(name);
            if name.contains('/') {
                path.parent().map_or(Ok(()), fs::create_dir_all)?;
            }
            fs::write(path, contents)?;
        }
        let mut host = Host::os(&self.folder)?.with_streams(Arc::new(CapturedStreams::default()));
        host.clock = Arc::new(LeapingClock::default());
        (host.network, host.programs) = (Arc::new(Absent), Arc::new(Absent));
        Ok(host)
    }

    pub(crate) fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        require_inside(name)?;
        fs::read(self.folder.path().join(name))
    }
}

fn require_inside(name: &str) -> io::Result<()> {
    if Path::new(name).components().all(|part| matches!(part, Component::Normal(_))) {
        return Ok(());
    }
    Err(io::Error::other(format!("the file {name:?} is not inside the model's folder")))
}

/// Stands still, except that a sleep is over at once.
#[derive(Default)]
struct LeapingClock(Mutex<Duration>);

impl Clock for LeapingClock {
    fn wall(&self) -> Duration {
        self.monotonic()
    }

    fn monotonic(&self) -> Duration {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn sleep(&self, duration: Duration) -> Wait {
        let mut now = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *now = now.saturating_add(duration);
        Box::pin(async {})
    }
}

struct Absent;

fn absent<T>(what: &str) -> io::Result<T> {
    Err(io::Error::new(io::ErrorKind::Unsupported, format!("a model has no {what}")))
}

impl Network for Absent {
    fn listen(&self, _: SocketAddr) -> io::Result<Box<dyn Listener>> {
        absent("sockets")
    }

    fn connect(&self, _: SocketAddr) -> Wait<io::Result<Box<dyn Connection>>> {
        Box::pin(async { absent("sockets") })
    }
}

impl Programs for Absent {
    fn spawn(&self, _: &OsStr, _: &Path, _: Option<Direction>) -> io::Result<Spawned> {
        absent("commands")
    }

    fn load(&self, _: &Path) -> io::Result<Box<dyn Library>> {
        absent("libraries")
    }
}
