//! What a server may do to its machine.
//!
//! A call either may block, and belongs on a worker, or never does: then it fails with
//! [`std::io::ErrorKind::WouldBlock`], and a [`Wait`] says when to try again. Methods that later
//! versions add to these traits come with a default.

mod captured;
mod faults;
mod faulty;
mod files;
mod network;
mod programs;
mod streams;

use std::io;
use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

pub use captured::CapturedStreams;
pub use faults::{Fault, Injector};
pub use faulty::faulty_file;
pub use files::{File, Files, Metadata, OpenMode, OutsideGrantedFolders};
pub use network::{Connection, Listener, Network};
pub use programs::{Child, Library, Programs, Spawned};
pub use streams::{Channel, Direction, Output, StandardStreams};

use crate::os::{Os, OsFiles, ProcessStreams};

/// Something that the host will wake a task for. It holds no thread, and dropping it cancels it.
pub type Wait<T = ()> = Pin<Box<dyn Future<Output = T> + Send>>;

/// Time. None of these calls blocks.
pub trait Clock: Send + Sync {
    /// The time since 1970.
    fn wall(&self) -> Duration;

    /// The time since some fixed moment. It never goes back.
    fn monotonic(&self) -> Duration;

    /// Ends once `duration` has passed.
    fn sleep(&self, duration: Duration) -> Wait;
}

/// A machine, in parts that can be replaced one by one. Its working folder is part of it, so give
/// each server a host of its own.
#[derive(Clone)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Host {
    pub files: Arc<dyn Files>,
    pub streams: Arc<dyn StandardStreams>,
    pub clock: Arc<dyn Clock>,
    pub network: Arc<dyn Network>,
    pub programs: Arc<dyn Programs>,
}

impl Host {
    /// The machine that this process runs on, with `working_folder` as its only granted folder.
    pub fn os(working_folder: impl AsRef<Path>) -> io::Result<Self> {
        OsFiles::new(working_folder).map(Self::new)
    }

    /// The machine that this process runs on, with these files.
    pub fn new(files: impl Files + 'static) -> Self {
        let (files, streams, os) = (Arc::new(files), Arc::new(ProcessStreams), Arc::new(Os::new()));
        Self { files, streams, clock: os.clone(), network: os.clone(), programs: os }
    }

    /// Replaces the standard streams.
    pub fn with_streams(self, streams: Arc<dyn StandardStreams>) -> Self {
        Self { streams, ..self }
    }

    /// Lets `injector` make any call to the files, the streams, the network or a command go wrong.
    pub fn with_faults(self, injector: Arc<dyn Injector>) -> Self {
        faulty::wrap(self, &injector)
    }
}
