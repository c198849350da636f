//! The counted driver, registration and blocking transfers.

use std::collections::BTreeMap;
use std::sync::Arc;

use warpcall_world::{Clock, Lock, OsThreads, Place, Threads, os_clock};

use crate::batch::Batch;
use crate::session::{Account, Session};
use crate::workers::Workers;
use crate::{
    BatchId, Descriptor, Error, FileId, Manner, Outcome, Pacer, Properties, Property, Request,
    Transfer,
};

/// In C these numbers pass for pointers, so they are aligned, and unlike any small mistake.
const FIRST_NUMBER: u64 = 0x5743_0000_0000;
const NUMBER_STEP: u64 = 16;

type Configuration = dyn Fn() -> Result<Properties, Error> + Send + Sync;

#[derive(Default)]
pub(crate) struct State {
    staged: Properties,
    pub(crate) session: Option<Session>,
    /// They outlive a session, so that their last events can be collected.
    pub(crate) batches: BTreeMap<BatchId, Batch>,
    pub(crate) workers: Workers,
    numbers_used: u64,
}

impl State {
    pub(crate) fn new_number(&mut self) -> u64 {
        self.numbers_used += 1;
        FIRST_NUMBER + NUMBER_STEP * self.numbers_used
    }

    pub(crate) fn open_session(&mut self) -> Result<&mut Session, Error> {
        self.session.as_mut().ok_or(Error::NotOpen)
    }

    pub(crate) fn session_numbered(&mut self, number: u64) -> Option<&mut Session> {
        self.session.as_mut().filter(|session| session.number == number)
    }
}

pub(crate) struct Shared {
    /// Nothing that can block is done or dropped under it.
    pub(crate) state: Lock<State>,
    pub(crate) threads: Arc<dyn Threads>,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) pacer: Option<Arc<dyn Pacer>>,
    pub(crate) workers_max: usize,
    pub(crate) cores: usize,
    configuration: Box<Configuration>,
    counts_host_memory: Box<dyn Fn() -> bool + Send + Sync>,
}

/// The settings of a [`Storage`].
#[must_use]
pub struct Builder {
    threads: Arc<dyn Threads>,
    clock: Arc<dyn Clock>,
    pacer: Option<Arc<dyn Pacer>>,
    workers_max: usize,
    cores: usize,
    configuration: Box<Configuration>,
    counts_host_memory: Box<dyn Fn() -> bool + Send + Sync>,
}

impl Builder {
    /// Replaces the operating system's threads and clock, with the simulator's, say. So that a run
    /// repeats on any machine, it lifts the limit on [cores](Self::cores).
    pub fn world(self, threads: Arc<dyn Threads>, clock: Arc<dyn Clock>) -> Self {
        Self { threads, clock, cores: usize::MAX, ..self }
    }

    /// Sets the most threads that run batches and read ahead: 8 by default. With none, an entry runs
    /// only in [`Storage::run_entry`], or in a [`Storage::collect`] that would otherwise wait.
    pub fn workers(self, workers_max: usize) -> Self {
        Self { workers_max, ..self }
    }

    /// Sets how many threads can run at once: the process's cores by default. Workers read ahead
    /// only while there are four for each large read.
    pub fn cores(self, cores: usize) -> Self {
        Self { cores, ..self }
    }

    /// Lets `pacer` shorten or fail transfers.
    pub fn pacer(self, pacer: Arc<dyn Pacer>) -> Self {
        Self { pacer: Some(pacer), ..self }
    }

    /// Has each first open start from what `read` gives, and fail if that fails. What
    /// [`Storage::set`] has staged takes precedence.
    pub fn configuration(
        self,
        read: impl Fn() -> Result<Properties, Error> + Send + Sync + 'static,
    ) -> Self {
        Self { configuration: Box::new(read), ..self }
    }

    /// Has a host buffer count against a cap too, if `does` says so when it is registered.
    pub fn counting_host_memory(self, does: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { counts_host_memory: Box::new(does), ..self }
    }

    /// Makes it, closed. It starts no thread until a batch is made, or a large read.
    pub fn build(self) -> Storage {
        let Self { threads, clock, pacer, workers_max, cores, configuration, counts_host_memory } =
            self;
        let state = Lock::new(&*threads, State::default());
        let shared = Shared {
            state,
            threads,
            clock,
            pacer,
            workers_max,
            cores,
            configuration,
            counts_host_memory,
        };
        Storage { shared: Arc::new(shared) }
    }
}

/// A driver, and everything that is registered with it. Any thread may make any call. Dropping it
/// closes it, and waits for the entries that are running.
pub struct Storage {
    pub(crate) shared: Arc<Shared>,
}

impl Storage {
    /// Settings for real threads.
    pub fn builder() -> Builder {
        Builder {
            threads: Arc::new(OsThreads),
            clock: os_clock(),
            pacer: None,
            workers_max: 8,
            cores: std::thread::available_parallelism().map_or(1, usize::from),
            configuration: Box::new(|| Ok(Properties::default())),
            counts_host_memory: Box::new(|| false),
        }
    }

    /// Runs `act` on the session, and tells it whether that is new. A session that was opened for
    /// it does not outlast its failure.
    pub(crate) fn opening<R>(
        &self,
        mut act: impl FnMut(&mut Session, bool) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let open = self.shared.state.with(|state| Some(act(state.session.as_mut()?, false)));
        if let Some(result) = open {
            return result;
        }
        let configured = (self.shared.configuration)()?;
        self.shared.state.with(|state| {
            if let Some(session) = &mut state.session {
                return act(session, false);
            }
            let mut session =
                Session::new(state.new_number(), configured.overridden_by(&state.staged));
            let result = act(&mut session, true)?;
            state.session = Some(session);
            Ok(result)
        })
    }

    /// Adds one to the use count.
    pub fn open(&self) -> Result<(), Error> {
        self.opening(|session, is_new| {
            session.opens += u64::from(!is_new);
            Ok(())
        })
    }

    /// Takes one from it. The last close drops every registration, fails the transfers that have
    /// not begun with [`Error::Closed`], and waits for the batch entries that have.
    pub fn close(&self) -> Result<(), Error> {
        let (_session, withdrawals) = self.shared.state.with(|state| {
            state.open_session()?.opens -= 1;
            let session = state.session.take_if(|session| session.opens == 0);
            let batches: Vec<_> =
                state.batches.keys().copied().filter(|_| session.is_some()).collect();
            let withdraw = |batch| state.withdraw(batch, Outcome::Failed(Error::Closed));
            Ok::<_, Error>((session, batches.into_iter().flat_map(withdraw).collect()))
        })?;
        self.complete(withdrawals);
        Ok(())
    }

    /// How many opens have not been closed. A registration that opened the driver counts as one.
    pub fn use_count(&self) -> u64 {
        self.shared.state.with(|state| state.session.as_ref().map_or(0, |session| session.opens))
    }

    /// The properties in force, or else those that an open would bring into force.
    pub fn properties(&self) -> Result<Properties, Error> {
        let (current, staged) = self.shared.state.with(|state| {
            (state.session.as_ref().map(|session| session.properties.clone()), state.staged.clone())
        });
        current.map_or_else(|| Ok((self.shared.configuration)()?.overridden_by(&staged)), Ok)
    }

    /// Stages a value for every later first open. The driver must be closed.
    pub fn set(&self, property: Property, value: u64) -> Result<(), Error> {
        property.check(value)?;
        self.shared.state.with(|state| match state.session {
            Some(_) => Err(Error::AlreadyOpen),
            None => state.staged.set(property, value),
        })
    }

    /// What registered buffers and bounce caches hold, over all devices.
    pub fn pinned_bytes(&self) -> u64 {
        self.shared.state.with(|state| state.session.as_ref().map_or(0, Session::pinned_bytes))
    }

    /// Registers a file, and opens the driver if it is closed.
    pub fn register_file(&self, file: Descriptor) -> Result<FileId, Error> {
        let (id, file) = (FileId(self.shared.state.with(State::new_number)), Arc::new(file));
        self.opening(|session, _| session.add_file(id, &file)).map(|()| id)
    }

    /// Whether a file with this descriptor number is registered.
    pub fn has_descriptor(&self, number: i32) -> bool {
        self.shared
            .state
            .with(|state| state.session.as_ref().is_some_and(|it| it.has_descriptor(number)))
    }

    /// Forgets a file. Transfers that were asked for earlier go ahead.
    pub fn deregister_file(&self, file: FileId) -> Result<(), Error> {
        let removed = self.shared.state.with(|state| {
            state.open_session()?.files.remove(&file).ok_or(Error::FileNotRegistered)
        });
        removed.map(drop)
    }

    /// Registers `length` bytes from `base`, and opens the driver if it is closed. Registrations may
    /// overlap, and each counts against the cap in whole pages of 4 KiB.
    pub fn register_buffer(&self, base: &Place, length: usize) -> Result<(), Error> {
        if length == 0 {
            return Err(Error::InvalidValue);
        }
        base.require(length).map_err(|_| Error::OutsideAllocation)?;
        let host = || (self.shared.counts_host_memory)().then_some(Account::HOST);
        let account = Account::of_device_memory(base).or_else(host);
        self.opening(|session, _| session.add_buffer((base, length), account))
    }

    /// Forgets the buffer whose base has this [address](Place::address). Transfers that were asked
    /// for earlier go ahead.
    pub fn deregister_buffer(&self, address: u64) -> Result<(), Error> {
        self.shared.state.with(|state| state.open_session()?.remove_buffer(address)).map(drop)
    }

    /// Makes a transfer, and returns how many bytes it moved. Only the end of the file or a
    /// [`Pacer`] makes that short. It is not ordered against any stream.
    pub fn transfer(&self, request: &Request) -> Result<usize, Error> {
        self.transfer_all(std::slice::from_ref(request))
    }

    /// What [`transfer`](Self::transfer) would make of `request`, or why it would refuse it.
    pub fn check(&self, request: &Request) -> Result<Transfer, Error> {
        self.shared.state.with(|state| {
            let route = state.open_session()?.route(request.file, &request.base)?;
            route.check(request, Manner::Blocking)
        })
    }

    /// Makes each transfer in turn, up to the first that is short, and returns the bytes moved.
    /// All are checked before any is made.
    pub fn transfer_all(&self, requests: &[Request]) -> Result<usize, Error> {
        let transfers = self.shared.state.with(|state| {
            let session = state.open_session()?;
            let check =
                |it: &Request| session.route(it.file, &it.base)?.check(it, Manner::Blocking);
            requests.iter().map(check).collect::<Result<Vec<_>, _>>()
        })?;
        let mut total = 0;
        for transfer in transfers {
            if transfer.is_large_read() {
                // With no worker it is only slower.
                _ = self.hire_workers(usize::MAX);
            }
            let (size, moved) = (transfer.size, transfer.run(&self.shared)?);
            total += moved;
            if moved < size {
                break;
            }
        }
        Ok(total)
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        drop(self.shared.state.with(|state| state.session.take()));
        self.stop_workers();
    }
}
