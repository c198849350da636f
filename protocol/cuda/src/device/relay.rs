//! Copies that are chosen in stream order.
//!
//! A host function may not call the driver, and one that waited for a copy on another stream could
//! deadlock, since streams share hardware queues. So each host function leaves an order in pinned
//! memory, and a kernel that follows it on the same stream carries the order out.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::{mem, ptr, slice};

use cudarc::driver::sys::{self, CUfunction, CUmodule};
use warpcall_world::{Allocation, DeviceError, Leg, Place, RelayStep, STAGING_ALIGNMENT, Stream};

use super::context::{Context, PinnedBytes};
use super::{CudaQueue, lock};

const PTX: &str = concat!(include_str!("relay.ptx"), "\0");
const BLOCKS: u32 = 32;
const BLOCK_THREADS: u32 = 256;
/// The order has the first page, and the staged bytes follow.
const STAGED_AT: usize = STAGING_ALIGNMENT;

/// Pinned bytes that one stream's relays use in turn.
struct Baton {
    bytes: PinnedBytes,
    /// Held while a relay is enqueued, so that no other comes between its legs.
    turn: Mutex<()>,
}

struct Lease {
    baton: Arc<Baton>,
    stream: u64,
    unfinished: usize,
}

struct Relay {
    step: RelayStep,
    memory: Arc<dyn Allocation>,
    baton: Arc<Baton>,
}

#[derive(Default)]
struct State {
    leases: Vec<Lease>,
    /// Dropping one may free memory, which a host function must not do.
    finished: Vec<Relay>,
}

pub(super) struct Relays {
    state: Arc<Mutex<State>>,
    context: Context,
    loaded: Mutex<Option<(CUmodule, CUfunction)>>,
}

// SAFETY: the driver lets any thread use a module, and several at once.
unsafe impl Send for Relays {}
// SAFETY: as for Send.
unsafe impl Sync for Relays {}

impl Relays {
    pub(super) fn new(context: &Context) -> Self {
        Self { state: Arc::default(), context: context.clone(), loaded: Mutex::default() }
    }

    /// The first call loads it, which may wait for running kernels.
    pub(super) fn kernel(&self) -> Result<CUfunction, DeviceError> {
        let mut loaded = lock(&self.loaded);
        if let Some((_, kernel)) = *loaded {
            return Ok(kernel);
        }
        let (mut module, mut kernel) = (ptr::null_mut(), ptr::null_mut());
        let (text, name) = (PTX.as_ptr().cast(), c"relay".as_ptr());
        // SAFETY: the text ends with a null, and the call writes to a local.
        self.context.run(|| unsafe { sys::cuModuleLoadData(&raw mut module, text) })?;
        // SAFETY: the module was just loaded.
        self.context.run(|| unsafe { sys::cuModuleGetFunction(&raw mut kernel, module, name) })?;
        Ok(loaded.insert((module, kernel)).1)
    }

    pub(super) fn bury_finished(&self) {
        let finished = mem::take(&mut lock(&self.state).finished);
        drop(finished);
    }

    /// The baton that `stream` has already, or else one that no stream is using.
    fn lease(&self, stream: u64, staging_bytes: usize) -> Result<Arc<Baton>, DeviceError> {
        let size = STAGED_AT + staging_bytes;
        let mut state = lock(&self.state);
        let suitable = state.leases.iter_mut().filter(|lease| lease.baton.bytes.size == size);
        let free = suitable.filter(|lease| lease.stream == stream || lease.unfinished == 0);
        if let Some(lease) = free.max_by_key(|lease| lease.unfinished) {
            (lease.stream, lease.unfinished) = (stream, lease.unfinished + 1);
            return Ok(lease.baton.clone());
        }
        // Host functions take this lock, and the driver may wait for them.
        drop(state);
        let bytes = PinnedBytes::zeroed(&self.context, size)?;
        let baton = Arc::new(Baton { bytes, turn: Mutex::default() });
        lock(&self.state).leases.push(Lease { baton: baton.clone(), stream, unfinished: 1 });
        Ok(baton)
    }

    fn launch(&self, queue: &CudaQueue, mut order: u64) -> Result<(), DeviceError> {
        let (kernel, mut arguments) = (self.kernel()?, [(&raw mut order).cast()]);
        let (arguments, extra) = (arguments.as_mut_ptr(), ptr::null_mut());
        // SAFETY: that is the kernel's one parameter, and `Relay::advance` leaves only orders that
        // stay inside live allocations.
        queue.run(|stream| unsafe {
            sys::cuLaunchKernel(
                kernel,
                BLOCKS,
                1,
                1,
                BLOCK_THREADS,
                1,
                1,
                0,
                stream,
                arguments,
                extra,
            )
        })
    }
}

impl Drop for Relays {
    fn drop(&mut self) {
        let Some((module, _)) = *lock(&self.loaded) else { return };
        // SAFETY: the kernel's launches end first, and it is unloaded once.
        _ = self.context.run(|| unsafe {
            sys::cuCtxSynchronize();
            sys::cuModuleUnload(module)
        });
    }
}

impl Relay {
    /// Runs as a host function.
    fn advance(&mut self) {
        let bytes = &self.baton.bytes;
        let (staged_bytes, staged_address) =
            (bytes.size - STAGED_AT, bytes.address + STAGED_AT as u64);
        // SAFETY: the baton is leased to this stream, whose earlier work has ended and whose later
        // work has not begun.
        let staged =
            unsafe { slice::from_raw_parts_mut(bytes.host.as_ptr().add(STAGED_AT), staged_bytes) };
        // After a panic the kernel must still find an order, and not the previous one.
        let leg = catch_unwind(AssertUnwindSafe(|| (self.step)(staged))).unwrap_or(None);
        let ends = |start: usize, at: usize| {
            (staged_address + start as u64, self.memory.address() + at as u64)
        };
        let order = match leg.filter(|leg| leg.fits(staged_bytes, &*self.memory)) {
            Some(Leg::Upload { staged, at }) => {
                let (from, to) = ends(staged.start, at);
                [to, from, staged.len() as u64]
            }
            Some(Leg::Download { staged, at }) => {
                let (to, from) = ends(staged.start, at);
                [to, from, staged.len() as u64]
            }
            None => [0; 3],
        };
        // SAFETY: as above, and the first page is aligned and large enough.
        unsafe { bytes.host.cast::<[u64; 3]>().write_volatile(order) };
    }
}

pub(super) fn enqueue(
    queue: &CudaQueue,
    memory: &Arc<dyn Allocation>,
    staging_bytes: usize,
    legs: usize,
    step: RelayStep,
) -> Result<(), DeviceError> {
    queue.device.address_of(&Place::new(memory.clone()), 0)?;
    let relays = &queue.device.0.relays;
    relays.bury_finished();
    let baton = relays.lease(queue.id(), staging_bytes)?;
    let _turn = lock(&baton.turn);
    let relay = Relay { step, memory: memory.clone(), baton: baton.clone() };
    let relay = Arc::new(Mutex::new(Some(relay)));
    // A failure from here on leaves the baton leased, since some legs may yet run.
    for _ in 0..legs {
        let relay = relay.clone();
        queue.call(Box::new(move || lock(&relay).iter_mut().for_each(Relay::advance)))?;
        relays.launch(queue, baton.bytes.address)?;
    }
    let state = relays.state.clone();
    queue.call(Box::new(move || {
        let Some(mut relay) = lock(&relay).take() else { return };
        relay.advance();
        let mut state = lock(&state);
        let own = state.leases.iter_mut().filter(|lease| Arc::ptr_eq(&lease.baton, &relay.baton));
        own.for_each(|lease| lease.unfinished -= 1);
        state.finished.push(relay);
    }))
}
