//! The handles of streams and events.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{c_int, c_uint};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use crate::contexts::{current_device, primary};
use crate::failure::{Failure, Outcome, require};
use crate::lock;
use crate::schedule::{self, Lane, Order, Ticket, Work};

pub(crate) const LEGACY: u64 = 1;
pub(crate) const PER_THREAD: u64 = 2;
const NON_BLOCKING: c_uint = 1;
const EVENT_FLAGS: c_uint = 7;
const EVENT_WITHOUT_TIMING: c_uint = 2;

struct Event {
    is_timed: bool,
    /// Its latest record, and when its stream got there.
    record: Option<(Ticket, Arc<OnceLock<Instant>>)>,
}

/// With their priorities, which are only reported.
static STREAMS: Mutex<BTreeMap<u64, (Lane, c_int)>> = Mutex::new(BTreeMap::new());
static EVENTS: Mutex<BTreeMap<u64, Event>> = Mutex::new(BTreeMap::new());

/// None is used twice, so a stale one is always refused. The low byte is free for a device's number.
pub(crate) fn new_handle() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0x5753_0000_0000);
    // Relaxed: only uniqueness matters.
    NEXT.fetch_add(256, Ordering::Relaxed)
}

pub(crate) fn this_thread() -> u64 {
    thread_local!(static NUMBER: Cell<Option<u64>> = const { Cell::new(None) });
    let number = NUMBER.get().unwrap_or_else(new_handle);
    NUMBER.set(Some(number));
    number
}

pub(crate) fn unordered(device: u32) -> Lane {
    Lane { id: new_handle(), device, order: Order::NonBlocking }
}

pub(crate) fn create(flags: c_uint, priority: c_int) -> Outcome<u64> {
    require(flags <= NON_BLOCKING)?;
    let order = if flags == NON_BLOCKING { Order::NonBlocking } else { Order::Blocking };
    let lane = Lane { order, ..unordered(current_device()) };
    lock(&STREAMS).insert(lane.id, (lane, priority));
    Ok(lane.id)
}

pub(crate) fn destroy(handle: u64) -> Outcome {
    lock(&STREAMS).remove(&handle).map(drop).ok_or(Failure::INVALID_HANDLE)
}

pub(crate) fn destroy_all(device: u32) {
    lock(&STREAMS).retain(|_, (lane, _)| lane.device != device);
}

pub(crate) fn lane(handle: u64) -> Outcome<Lane> {
    let device = current_device();
    match handle {
        0 | LEGACY => Ok(Lane { id: primary(device), device, order: Order::Legacy }),
        PER_THREAD => {
            Ok(Lane { id: this_thread() + u64::from(device), device, order: Order::Blocking })
        }
        _ => lock(&STREAMS).get(&handle).map(|&(lane, _)| lane).ok_or(Failure::INVALID_HANDLE),
    }
}

pub(crate) fn priority(lane: Lane) -> c_int {
    lock(&STREAMS).get(&lane.id).map_or(0, |&(_, priority)| priority)
}

pub(crate) fn synchronize_device(device: u32) {
    schedule::wait_for(|queue| queue.tickets(|pending| pending.lane.device == device));
}

pub(crate) fn create_event(flags: c_uint) -> Outcome<u64> {
    require(flags & !EVENT_FLAGS == 0)?;
    let handle = new_handle();
    lock(&EVENTS)
        .insert(handle, Event { is_timed: flags & EVENT_WITHOUT_TIMING == 0, record: None });
    Ok(handle)
}

pub(crate) fn destroy_event(handle: u64) -> Outcome {
    lock(&EVENTS).remove(&handle).map(drop).ok_or(Failure::INVALID_HANDLE)
}

fn with_event<R>(handle: u64, act: impl FnOnce(&mut Event) -> R) -> Outcome<R> {
    lock(&EVENTS).get_mut(&handle).map(act).ok_or(Failure::INVALID_HANDLE)
}

pub(crate) fn record(event: u64, lane: Lane) -> Outcome {
    with_event(event, |event| {
        let reached = Arc::new(OnceLock::new());
        let stamp = reached.clone();
        let work = Work::Unseen(Box::new(move || _ = stamp.set(Instant::now())));
        event.record = Some((schedule::enqueue(lane, work, Vec::new()), reached));
    })
}

/// What an event stands for: nothing, if it has never been recorded.
pub(crate) fn recorded(event: u64) -> Outcome<Option<Ticket>> {
    with_event(event, |event| event.record.as_ref().map(|&(ticket, _)| ticket))
}

pub(crate) fn milliseconds_between(start: u64, end: u64) -> Outcome<f32> {
    let time = |event| {
        let record = with_event(event, |it| it.record.clone().filter(|_| it.is_timed))?;
        let (ticket, reached) = record.ok_or(Failure::INVALID_HANDLE)?;
        schedule::poll(|_| vec![ticket]);
        reached.get().copied().ok_or(Failure::NOT_READY)
    };
    let (start, end) = (time(start)?, time(end)?);
    Ok(1000.0 * ((end - start).as_secs_f32() - (start - end).as_secs_f32()))
}
