//! Devices, and which one each thread has chosen. A context is only a name for its device.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::sync::Mutex;

use warpcall_cufile_kit::DEVICES_MAX;

use crate::failure::{Failure, Outcome};
use crate::journal::plan;
use crate::{lock, streams};

const FIRST_PRIMARY: u64 = 0x5750_0000_0000;

/// The contexts that the program has made, and their devices.
static CREATED: Mutex<BTreeMap<u64, u32>> = Mutex::new(BTreeMap::new());

thread_local! {
    /// It has no destructor, so that it outlasts the program's own.
    static STACK: ManuallyDrop<RefCell<Vec<u64>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

fn with_stack<R>(act: impl FnOnce(&mut Vec<u64>) -> R) -> R {
    STACK.with(|stack| act(&mut stack.borrow_mut()))
}

pub(crate) fn device_count() -> u32 {
    plan().map_or(1, |plan| plan.devices.clamp(1, DEVICES_MAX)).into()
}

pub(crate) fn device(number: c_int) -> Outcome<u32> {
    u32::try_from(number).ok().filter(|&it| it < device_count()).ok_or(Failure::INVALID_DEVICE)
}

pub(crate) fn primary(device: u32) -> u64 {
    FIRST_PRIMARY + 16 * u64::from(device)
}

pub(crate) fn device_of(context: u64) -> Outcome<u32> {
    let of_primary = (0..device_count()).find(|&device| primary(device) == context);
    of_primary.or_else(|| lock(&CREATED).get(&context).copied()).ok_or(Failure::INVALID_CONTEXT)
}

pub(crate) fn current() -> Option<u64> {
    with_stack(|stack| stack.last().copied())
}

pub(crate) fn current_device() -> u32 {
    current().and_then(|context| device_of(context).ok()).unwrap_or(0)
}

/// What the runtime does on a thread's first call.
pub(crate) fn ensure_current() {
    with_stack(|stack| stack.extend(stack.is_empty().then(|| primary(0))));
}

pub(crate) fn push(context: u64) -> Outcome {
    device_of(context).map(|_| with_stack(|stack| stack.push(context)))
}

pub(crate) fn pop() -> Outcome<u64> {
    with_stack(Vec::pop).ok_or(Failure::INVALID_CONTEXT)
}

/// Replaces the current context, or with null removes it.
pub(crate) fn set_current(context: u64) -> Outcome {
    let context = (context != 0).then(|| device_of(context).map(|_| context)).transpose()?;
    with_stack(|stack| {
        stack.pop();
        stack.extend(context);
    });
    Ok(())
}

pub(crate) fn create(device: u32) -> Outcome<u64> {
    let context = streams::new_handle();
    lock(&CREATED).insert(context, device);
    push(context).map(|()| context)
}

pub(crate) fn destroy(context: u64) -> Outcome {
    let device = lock(&CREATED).remove(&context).ok_or(Failure::INVALID_CONTEXT)?;
    streams::synchronize_device(device);
    with_stack(|stack| stack.retain(|&it| it != context));
    Ok(())
}
