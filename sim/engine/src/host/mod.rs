//! The simulated [`Host`]. Files, commands and libraries are real. The clock and the network are
//! not, and the seed decides what goes wrong.

mod injector;
mod network;
mod programs;
mod time;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use injector::FaultMix;
pub(crate) use time::{Timeline, unpark_after};
pub use time::{elapsed, sleep};
use warpcall_world::{Device, Fault, File, Host, faulty_file};

use self::injector::SeededInjector;
use self::network::SimNetwork;
use self::programs::SimPrograms;
use self::time::SimClock;
use crate::device::device_on;
use crate::stream::SimBus;

/// Agents take turns on one thread, so these locks are never contended. None is held across a switch.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A host in which every call is a switch point, and may meet a fault.
#[derive(Clone)]
pub struct SimHost {
    host: Host,
    injector: Arc<SeededInjector>,
}

impl SimHost {
    /// Simulates a machine with the files, streams and programs of `real`. For runs to repeat, that
    /// needs a folder of its own and captured standard streams. Call it inside a run.
    pub fn new(real: Host, faults: FaultMix) -> Self {
        let network = SimNetwork::default();
        let injector = Arc::new(SeededInjector::new(faults, network.clone()));
        let mut host = real;
        host.clock = Arc::new(SimClock);
        host.network = Arc::new(network);
        host.programs = Arc::new(SimPrograms(host.programs));
        Self { host: host.with_faults(injector.clone()), injector }
    }

    /// What a server is given.
    pub fn host(&self) -> Host {
        self.host.clone()
    }

    /// Makes the calls to a file that was opened elsewhere meet this host's faults too.
    pub fn adopt(&self, file: Box<dyn File>) -> Box<dyn File> {
        faulty_file(file, self.injector.clone())
    }

    /// A [`device`](crate::device()) whose streams and remote writes may be slow, among this host's faults.
    pub fn device(&self) -> Arc<dyn Device> {
        device_on(SimBus(Some(self.injector.clone())))
    }

    /// The faults so far, in order.
    pub fn faults(&self) -> Vec<Fault> {
        self.injector.faults()
    }

    /// Makes the network fail once nobody can move, as it does after a visible fault. It is for
    /// clients that may wait for a peer who never comes.
    pub fn fail_network_at_rest(&self) {
        self.injector.schedule_outage();
    }

    /// Whether anything has gone wrong that a device may notice.
    pub fn is_disturbed(&self) -> bool {
        self.injector.is_disturbed()
    }

    /// How many files, sockets, pipes and libraries are open.
    pub fn open_objects(&self) -> isize {
        self.injector.open_objects()
    }
}
