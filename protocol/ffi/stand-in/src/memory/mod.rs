//! The program's allocations, by address.

mod block;

use std::collections::{BTreeMap, VecDeque};
use std::ffi::c_uint;
use std::ptr;
use std::sync::{Arc, Mutex};

use warpcall_cufile_abi::host_memory;
use warpcall_cufile_kit::DEVICES_MAX;
use warpcall_world::{Allocation, DeviceError, Place};

pub(crate) use self::block::{Block, DEVICE_BYTES, Kind};
use crate::contexts::current_device;
use crate::failure::{Failure, Outcome, require};
use crate::lock;
use crate::schedule::{self, Lane, State, Work};

/// So many freed allocations keep their addresses, so that a stale pointer is refused.
const QUARANTINE: usize = 256;

struct Table {
    live: BTreeMap<u64, Arc<Block>>,
    freed: VecDeque<Arc<Block>>,
    used_bytes: [usize; DEVICES_MAX as usize],
}

static TABLE: Mutex<Table> = Mutex::new(Table {
    live: BTreeMap::new(),
    freed: VecDeque::new(),
    used_bytes: [0; DEVICES_MAX as usize],
});

fn charge(block: &Block) -> usize {
    if block.kind == Kind::Device { block.size() } else { 0 }
}

pub(crate) fn free_bytes() -> usize {
    DEVICE_BYTES - lock(&TABLE).used_bytes[current_device() as usize]
}

pub(crate) fn allocate(kind: Kind, size: usize, flags: c_uint) -> Outcome<u64> {
    if size == 0 {
        return Ok(0);
    }
    let block = Block::mapped(kind, current_device(), size, flags)?;
    let (address, mut table) = (block.address(), lock(&TABLE));
    let used = &mut table.used_bytes[block.device as usize];
    if size > DEVICE_BYTES || *used + charge(&block) > DEVICE_BYTES {
        return Err(Failure::OUT_OF_MEMORY);
    }
    *used += charge(&block);
    table.live.insert(address, Arc::new(block));
    Ok(address)
}

/// The allocation that `address` lies in.
pub(crate) fn find(address: u64) -> Option<Arc<Block>> {
    let table = lock(&TABLE);
    let (_, block) = table.live.range(..=address).next_back()?;
    block.bytes().contains(&address).then(|| block.clone())
}

/// The memory at `address`, or `None` for ordinary host memory.
pub(crate) fn locate(address: u64) -> Result<Option<Place>, DeviceError> {
    if let Some(block) = find(address) {
        let offset = (address - block.address()) as usize;
        return Ok(Some(Place::new(block).plus(offset)));
    }
    let is_stale = lock(&TABLE).freed.iter().any(|block| block.bytes().contains(&address));
    if is_stale || address == 0 { Err(DeviceError::BadAddress) } else { Ok(None) }
}

/// Whatever the program has at `address`, which it must have handed over in a call.
pub(crate) fn lent(address: u64) -> Place {
    // SAFETY: by handing a range over, a C caller lends it until the work on it is done.
    unsafe { host_memory(ptr::with_exposed_provenance(address as usize)) }
}

pub(crate) fn place(address: u64) -> Outcome<Place> {
    Ok(locate(address)?.unwrap_or_else(|| lent(address)))
}

pub(crate) fn register(start: u64, size: usize, flags: c_uint) -> Outcome {
    require(size > 0)?;
    let first = lent(start);
    first.read(&mut [0])?;
    first.plus(size - 1).read(&mut [0])?;
    let mut table = lock(&TABLE);
    let last_before_end = table.live.range(..start + size as u64).next_back();
    if last_before_end.is_some_and(|(_, block)| block.bytes().end > start) {
        return Err(Failure::ALREADY_REGISTERED);
    }
    // SAFETY: the call's contract is that the range lasts until it is unregistered.
    table
        .live
        .insert(start, Arc::new(unsafe { Block::lent(start, size, current_device(), flags) }));
    Ok(())
}

fn starting_at(address: u64, kinds: &[Kind]) -> Outcome<Arc<Block>> {
    let found = find(address).filter(|it| it.address() == address && kinds.contains(&it.kind));
    found.ok_or(Failure::INVALID_VALUE)
}

fn retire(state: &State, block: &Arc<Block>) -> Outcome {
    let mut table = lock(&TABLE);
    table.live.remove(&block.address()).ok_or(Failure::INVALID_VALUE)?;
    table.used_bytes[block.device as usize] -= charge(block);
    if block.kind != Kind::Registered {
        state.claims.check_free(&block.bytes(), |_| true);
        block.discard();
        table.freed.push_front(block.clone());
        table.freed.truncate(QUARANTINE);
    }
    Ok(())
}

/// Frees or unregisters an allocation of one of `kinds`. As on a GPU, that waits for every stream,
/// and for no batch.
pub(crate) fn free(address: u64, kinds: &[Kind]) -> Outcome {
    if address == 0 {
        return Ok(());
    }
    let block = starting_at(address, kinds)?;
    schedule::wait_for(|queue| queue.tickets(|_| true));
    retire(&schedule::state(), &block)
}

pub(crate) fn free_in_order(address: u64, lane: Lane) -> Outcome {
    if address == 0 {
        return Ok(());
    }
    let block = starting_at(address, &[Kind::Device, Kind::Managed])?;
    // It may run at once, whenever it does run here.
    schedule::check_free_in_order(&block.bytes(), lane);
    schedule::enqueue(
        lane,
        Work::Free(Box::new(move |state| _ = retire(state, &block))),
        Vec::new(),
    );
    Ok(())
}

/// Frees all that was allocated with `device` current.
pub(crate) fn reset(device: u32) {
    schedule::wait_for(|queue| queue.tickets(|_| true));
    let blocks: Vec<_> =
        lock(&TABLE).live.values().filter(|it| it.device == device).cloned().collect();
    let state = schedule::state();
    blocks.iter().for_each(|block| _ = retire(&state, block));
}
