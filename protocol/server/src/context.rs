//! What a handler can reach: blocking jobs, files, handles and the embedder.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::future::poll_fn;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::task::Poll;

use warpcall_wire::Permission;
use warpcall_world::{Host, Lock, OpenMode, OutsideGrantedFolders, Threads};

use crate::handles::Handles;
use crate::log::{self, Log};
use crate::pool::{Job, Pool, Strand};
use crate::tasks::Doorbell;
use crate::{Event, Limits, Stream};

/// What all of a server's threads share.
pub(crate) struct Shared {
    pub(crate) host: Arc<dyn Host>,
    pub(crate) threads: Arc<dyn Threads>,
    pub(crate) pool: Pool,
    pub(crate) handles: Lock<Handles>,
    pub(crate) limits: Limits,
    pub(crate) granted: BTreeSet<Permission>,
    pub(crate) port_bytes_free: Lock<usize>,
    pub(crate) on_event: Option<Box<dyn Fn(Event) + Send + Sync>>,
    pub(crate) log: Lock<Log>,
}

struct Local {
    shared: Arc<Shared>,
    doorbell: Arc<Doorbell>,
    jobs: Cell<usize>,
}

/// A handler's way to the host.
#[derive(Clone)]
pub struct Context(Rc<Local>);

/// Counts a job for as long as a handler waits for it, even if that handler is cancelled.
struct Awaited<'a>(&'a Cell<usize>);

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        self.0.update(|jobs| jobs - 1);
    }
}

impl Context {
    pub(crate) fn new(shared: Arc<Shared>, doorbell: Arc<Doorbell>) -> Self {
        Self(Rc::new(Local { shared, doorbell, jobs: Cell::new(0) }))
    }

    pub(crate) fn shared(&self) -> &Arc<Shared> {
        &self.0.shared
    }

    pub(crate) fn doorbell(&self) -> &Arc<Doorbell> {
        &self.0.doorbell
    }

    pub(crate) fn has_jobs(&self) -> bool {
        self.0.jobs.get() > 0
    }

    /// The server's limits.
    pub fn limits(&self) -> &Limits {
        &self.shared().limits
    }

    /// Tells the embedder.
    pub fn raise(&self, event: Event) {
        match &self.shared().on_event {
            // The panic hook has reported it, and a device must not be able to end a driver.
            Some(on_event) => drop(catch_unwind(AssertUnwindSafe(|| on_event(event)))),
            None => log::print(self.shared(), self.doorbell(), &event),
        }
    }

    /// Lets the driver serve other requests, in the middle of long work that has to stay on it.
    pub async fn yield_now(&self) {
        let mut resumed = false;
        poll_fn(|context| {
            if std::mem::replace(&mut resumed, true) {
                return Poll::Ready(());
            }
            context.waker().wake_by_ref();
            Poll::Pending
        })
        .await;
    }

    /// Whether `permission` was granted. If not, the embedder is told that `opcode` was refused.
    pub(crate) fn permits(&self, opcode: &'static str, permission: Permission) -> bool {
        let granted = self.shared().granted.contains(&permission);
        if !granted {
            self.raise(Event::OpcodeRefused { opcode, permission });
        }
        granted
    }

    /// Runs `work` on a worker. Anything that can block, or takes long, belongs there.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn Host) -> T + Send + 'static,
    ) -> T {
        let mut work = Some(work);
        self.job(None, move |host| work.take().map_or(Poll::Pending, |work| work(host).into()))
            .await
    }

    pub(crate) async fn job<T: Send + 'static>(
        &self,
        strand: Option<Strand>,
        mut attempt: impl FnMut(&dyn Host) -> Poll<T> + Send + 'static,
    ) -> T {
        let shared = self.shared();
        let result = Arc::new(Lock::new(&*shared.threads, None));
        let waker = poll_fn(|context| Poll::Ready(context.waker().clone())).await;
        let (host, outlet) = (shared.host.clone(), result.clone());
        let attempt = Box::new(move || {
            // A job's panic becomes its handler's, so that the worker lives on.
            let outcome = match catch_unwind(AssertUnwindSafe(|| attempt(&*host))) {
                Ok(Poll::Pending) => return Poll::Pending,
                Ok(Poll::Ready(value)) => Ok(value),
                Err(panic) => Err(panic),
            };
            outlet.with(|result| *result = Some(outcome));
            waker.wake_by_ref();
            Poll::Ready(())
        });
        self.0.jobs.update(|jobs| jobs + 1);
        let _awaited = Awaited(&self.0.jobs);
        shared.pool.submit(Job { strand, attempt });
        let outcome =
            poll_fn(|_| result.with(Option::take).map_or(Poll::Pending, Poll::Ready)).await;
        outcome.unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// A device's bytes as a path, unless they are too long for one.
    pub fn path(&self, bytes: &[u8]) -> io::Result<PathBuf> {
        if bytes.len() > self.limits().path_bytes_max {
            return Err(io::ErrorKind::InvalidFilename.into());
        }
        Ok(OsStr::from_bytes(bytes).into())
    }

    /// Runs `work` on a worker, and tells the embedder if the host refuses `path`.
    pub async fn with_path<T: Send + 'static>(
        &self,
        path: &Path,
        work: impl FnOnce(&dyn Host, &Path) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let owned = path.to_owned();
        let outcome = self.blocking(move |host| work(host, &owned)).await;
        if outcome.as_ref().is_err_and(OutsideGrantedFolders::caused) {
            self.raise(Event::PathRefused { path: path.to_owned() });
        }
        outcome
    }

    /// Opens a file in the granted folders.
    pub async fn open(&self, path: &Path, mode: OpenMode) -> io::Result<Stream> {
        let file = self.with_path(path, move |host, path| host.open(path, mode)).await?;
        Ok(Stream::of_file(&*self.shared().threads, file, mode))
    }

    /// Gives `stream` a handle: a non-zero multiple of 4, valid on the ring and on the ports.
    pub fn register(&self, stream: Stream) -> io::Result<u32> {
        let handle = self.shared().handles.with(|handles| handles.insert(stream));
        handle.ok_or_else(|| io::Error::other("too many handles are open"))
    }

    /// The stream that `handle` names. 0, 1 and 2 are the standard streams.
    pub fn stream(&self, handle: u32) -> io::Result<Stream> {
        self.shared().handles.with(|handles| handles.get(handle)).ok_or_else(unknown_handle)
    }

    /// Ends a handle. Transfers under way finish first. Closing a standard stream affects this
    /// server's devices, never the process.
    pub async fn close(&self, handle: u32) -> io::Result<()> {
        let stream = self.shared().handles.with(|handles| handles.remove(handle));
        let stream = stream.ok_or_else(unknown_handle)?;
        self.blocking(|_| drop(stream)).await;
        Ok(())
    }
}

fn unknown_handle() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, "the handle is not open")
}
