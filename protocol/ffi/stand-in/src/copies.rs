//! Fills and copies, as stream work.

use std::ffi::c_uint;
use std::sync::{Arc, OnceLock};

use warpcall_world::{DeviceError, MemoryKind, Place};

use crate::failure::{Failure, Outcome, require};
use crate::memory;
use crate::schedule::{self, Claim, Lane, Use, Work};

pub(crate) const TO_DEVICE: c_uint = 1;
pub(crate) const TO_HOST: c_uint = 2;
pub(crate) const ON_DEVICE: c_uint = 3;
pub(crate) const INFERRED: c_uint = 4;

const CHUNK_BYTES: usize = 256 << 10;
/// A larger copy from pageable memory waits, as it may on a GPU.
const STAGED_BYTES_MAX: usize = 64 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Returns {
    AtOnce,
    /// Once a copy's source has been read, which need not be in stream order.
    WhenRead,
    WhenDone,
}

fn is_pageable(place: &Place) -> bool {
    place.allocation().kind() == MemoryKind::Pageable
}

fn chunks(length: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..length).step_by(CHUNK_BYTES).map(move |at| (at, CHUNK_BYTES.min(length - at)))
}

/// Only pageable memory can make `job` fail, and the call waits for all work on that.
fn submit(
    (lane, returns): (Lane, Returns),
    (to, claims): (&Place, Vec<Claim>),
    job: impl FnOnce() -> Result<(), DeviceError> + Send + 'static,
) -> Outcome {
    let result = Arc::new(OnceLock::new());
    let slot = result.clone();
    let is_seen = returns != Returns::WhenDone && to.allocation().kind() != MemoryKind::Device;
    let work = if is_seen { Work::Seen } else { Work::Unseen };
    let ticket = schedule::enqueue(lane, work(Box::new(move || _ = slot.set(job()))), claims);
    if returns == Returns::WhenDone {
        schedule::wait_for(|_| vec![ticket]);
    }
    Ok(result.get().copied().unwrap_or(Ok(()))?)
}

/// Sets `count` elements to `element`.
pub(crate) fn fill(to: u64, element: &[u8], count: usize, lane: Lane, returns: Returns) -> Outcome {
    if count == 0 {
        return Ok(());
    }
    let length = count.checked_mul(element.len()).ok_or(Failure::INVALID_VALUE)?;
    let to = memory::place(to)?;
    require(!is_pageable(&to) && to.offset().is_multiple_of(element.len()))?;
    to.require(length)?;
    let (place, element) = (to.clone(), element.to_vec());
    submit((lane, returns), (&to, vec![Claim::of_stream(Use::Fill, &to, length)]), move || {
        let pattern = element.repeat(length.min(CHUNK_BYTES) / element.len());
        chunks(length).try_for_each(|(at, size)| place.plus(at).write(&pattern[..size]))
    })
}

/// A copy's destination and source, unless it is empty.
pub(crate) fn ends(
    (to, from, length): (u64, u64, usize),
    direction: c_uint,
) -> Outcome<Option<(Place, Place)>> {
    if direction > INFERRED {
        return Err(Failure::INVALID_DIRECTION);
    }
    if length == 0 {
        return Ok(None);
    }
    let (to, from) = (memory::place(to)?, memory::place(from)?);
    require(!(matches!(direction, TO_DEVICE | ON_DEVICE) && is_pageable(&to)))?;
    require(!(matches!(direction, TO_HOST | ON_DEVICE) && is_pageable(&from)))?;
    to.require(length).and(from.require(length))?;
    Ok(Some((to, from)))
}

/// Whether no unfinished work can change the bytes before new work on `lane` reads them. A host
/// function may write anything.
fn is_settled(source: &Place, length: usize, lane: Lane) -> bool {
    let (state, start) = (schedule::state(), source.address());
    !state.claims.may_change(&(start..start.saturating_add(length as u64)))
        && state.queue.gates(state.queue.ahead_of(lane)).is_empty()
}

pub(crate) fn copy(
    (to, from, length): (u64, u64, usize),
    direction: c_uint,
    lane: Lane,
    returns: Returns,
) -> Outcome {
    let Some((to, from)) = ends((to, from, length), direction)? else { return Ok(()) };
    let (place, mut claims) = (to.clone(), vec![Claim::of_stream(Use::CopyTo, &to, length)]);
    let has_device = [&to, &from].iter().any(|it| it.allocation().kind() == MemoryKind::Device);
    let may_defer = returns != Returns::WhenDone && !is_pageable(&to);
    // The program may reuse such a source as soon as the call returns.
    let is_fleeting = returns == Returns::WhenRead || is_pageable(&from);
    let may_stage =
        || returns == Returns::WhenRead || (has_device && is_settled(&from, length, lane));
    if may_defer && is_fleeting && length <= STAGED_BYTES_MAX && may_stage() {
        let mut staged = vec![0; length];
        from.read(&mut staged)?;
        return submit((lane, returns), (&to, claims), move || place.write(&staged));
    }
    let returns = if may_defer && !is_fleeting { returns } else { Returns::WhenDone };
    claims.push(Claim::of_stream(Use::CopyFrom, &from, length));
    submit((lane, returns), (&to, claims), move || {
        let mut buffer = vec![0; length.min(CHUNK_BYTES)];
        chunks(length).try_for_each(|(at, size)| {
            from.plus(at).read(&mut buffer[..size])?;
            place.plus(at).write(&buffer[..size])
        })
    })
}
