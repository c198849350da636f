//! What all of a server's threads share.

use std::collections::BTreeMap;
use std::sync::Arc;

use warpcall_world::{Host, Lock, Output, Threads};

use crate::budget::Budget;
use crate::builder::Settings;
use crate::device_heap::DeviceHeap;
use crate::handles::Handles;
use crate::pool::Pool;
use crate::tasks::Doorbell;
use crate::{Awaiting, Event, Stream};

/// How many long printf texts may exist at once. Standard output and error, which can block for
/// ever, hold one each at most.
const LONG_TEXTS_MAX: usize = 8;

pub(crate) type Listener = Box<dyn Fn(Event) + Send + Sync>;
pub(crate) type HostFunction = Arc<dyn Fn(&[u8]) -> u64 + Send + Sync>;
pub(crate) type HostFunctions = BTreeMap<u64, HostFunction>;
pub(crate) type Resolver = Box<dyn Fn(u64) -> Option<HostFunction> + Send + Sync>;

pub(crate) struct Shared {
    pub(crate) host: Host,
    pub(crate) threads: Arc<dyn Threads>,
    pub(crate) settings: Settings,
    /// One for each driver, the ring's first.
    pub(crate) doorbells: Vec<Arc<Doorbell>>,
    pub(crate) pool: Pool,
    pub(crate) handles: Handles,
    pub(crate) commands: Budget,
    pub(crate) long_texts: Budget,
    pub(crate) port_buffers: Budget,
    pub(crate) port_overdraft: Budget,
    pub(crate) device_heap: Option<Lock<DeviceHeap>>,
    /// The bits of the permissions that the device has not given up.
    pub(crate) kept_permissions: Lock<i64>,
    pub(crate) exit_code: Lock<Option<i32>>,
    /// Standard error once more, since a device can close its own or leave it blocked.
    pub(crate) log: Stream,
}

impl Shared {
    pub(crate) fn new(
        host: Host,
        threads: Arc<dyn Threads>,
        settings: Settings,
        doorbells: Vec<Arc<Doorbell>>,
    ) -> Self {
        let (locks, limits) = (&*threads, settings.limits);
        let heap = settings.device_heap.clone();
        Self {
            pool: Pool::new(locks),
            handles: Handles::new(locks, limits.handles_max.min(host.files.open_files_max())),
            commands: Budget::new(locks, limits.commands_max.max(1)),
            long_texts: Budget::new(locks, LONG_TEXTS_MAX),
            port_buffers: Budget::new(locks, limits.port_buffer_bytes_max),
            port_overdraft: Budget::new(locks, 1),
            device_heap: heap
                .map(|heap| Lock::new(locks, DeviceHeap::new(heap, limits.allocations_max))),
            kept_permissions: Lock::new(locks, -1),
            exit_code: Lock::new(locks, None),
            log: Stream::output(locks, Output::Stderr, Awaiting::Peer),
            host,
            threads,
            settings,
            doorbells,
        }
    }
}
