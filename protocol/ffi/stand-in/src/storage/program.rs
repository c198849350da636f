//! The stand-in's memory and streams, as storage sees them.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use warpcall_cufile_abi::Process;
use warpcall_cufile_abi::types::{Handle, Status, c_void};
use warpcall_storage::{Direction, FileId, Request};
use warpcall_world::{Allocation, DeviceError, Place, RelayStep, Stream, relay_on_this_thread};

use super::{Planned, peek};
use crate::copies::{self, INFERRED, Returns};
use crate::memory::{self, Kind};
use crate::schedule::{self, Claim, Holder, Job, Lane, Use, Work};
use crate::streams;

thread_local! {
    /// Those of the transfer that this thread is enqueuing, which reaches its stream as a closure.
    /// It has no destructor, so that it outlasts the program's own.
    static CLAIMS: ManuallyDrop<RefCell<Vec<Claim>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

fn swap_claims(claims: Vec<Claim>) -> Vec<Claim> {
    CLAIMS.with(|slot| slot.replace(claims))
}

/// The pointers of a stream-ordered call that say which memory it touches.
pub(super) struct Operands {
    pub(super) size: *const usize,
    pub(super) skip: *const i64,
    pub(super) result: *mut isize,
}

impl Planned {
    /// # Safety
    ///
    /// Each of `operands` must be null, misaligned or valid.
    pub(super) unsafe fn enqueuing(
        &self,
        (direction, file, base): (Direction, Handle, *mut c_void),
        operands: Operands,
        enqueue: impl FnOnce() -> Status,
    ) -> Status {
        // SAFETY: the caller vouches for them.
        let extent = unsafe { peek(operands.size).zip(peek(operands.skip)) };
        if let (Some((size, skip)), Ok(base)) = (extent, memory::place(base.addr() as u64)) {
            let request = Request::new(direction, FileId(file.addr() as u64), &base, size);
            let result = memory::lent(operands.result.addr() as u64);
            let transfer = self.storage.check(&request.buffer_offset(skip)).ok();
            swap_claims(vec![
                match transfer.filter(|_| are_settled(&operands)) {
                    Some(transfer) => Claim::of_transfer(Holder::Stream, &transfer),
                    None => Claim::of_stream(
                        Use::Unknown,
                        &base,
                        base.allocation().size() - base.offset(),
                    ),
                },
                Claim::of_stream(Use::Unknown, &result, size_of::<isize>()),
            ]);
        }
        let status = enqueue();
        swap_claims(Vec::new());
        status
    }
}

/// Whether no unfinished work can change them before they are read.
fn are_settled(operands: &Operands) -> bool {
    let state = schedule::state();
    let words = [operands.size.addr() as u64, operands.skip.addr() as u64];
    state.queue.tickets(|pending| pending.is_function()).is_empty()
        && !words.iter().any(|&word| state.claims.may_change(&(word..word + 8)))
}

pub(super) struct Program;

impl Process for Program {
    unsafe fn locate(&self, address: u64) -> Result<Option<Place>, DeviceError> {
        // A transfer may run on past the part of the program's own memory that it has registered.
        let is_own = memory::find(address).is_some_and(|block| block.kind == Kind::Registered);
        if is_own { Ok(None) } else { memory::locate(address) }
    }

    unsafe fn stream(&self, handle: Handle) -> Result<Option<Arc<dyn Stream>>, DeviceError> {
        Ok(Some(Arc::new(streams::lane(handle.addr() as u64)?)))
    }
}

impl Stream for Lane {
    fn id(&self) -> u64 {
        self.id
    }

    fn fill(&self, to: &Place, length: usize, byte: u8) -> Result<(), DeviceError> {
        Ok(copies::fill(to.address(), &[byte], length, *self, Returns::AtOnce)?)
    }

    fn copy(&self, to: &Place, from: &Place, length: usize) -> Result<(), DeviceError> {
        Ok(copies::copy((to.address(), from.address(), length), INFERRED, *self, Returns::AtOnce)?)
    }

    /// Only storage calls this, with functions that wait for nothing of the program's.
    fn call(&self, function: Job) -> Result<(), DeviceError> {
        schedule::enqueue(*self, Work::Seen(function), swap_claims(Vec::new()));
        Ok(())
    }

    fn relay(
        &self,
        memory: &Arc<dyn Allocation>,
        staging_bytes: usize,
        legs: usize,
        step: RelayStep,
    ) -> Result<(), DeviceError> {
        let memory = memory.clone();
        // A leg that fits cannot fail.
        self.call(Box::new(move || _ = relay_on_this_thread(&*memory, staging_bytes, legs, step)))
    }

    fn is_idle(&self) -> Result<bool, DeviceError> {
        Ok(schedule::poll(|queue| queue.ahead_of(*self)))
    }

    fn synchronize(&self) -> Result<(), DeviceError> {
        schedule::wait_for(|queue| queue.ahead_of(*self));
        Ok(())
    }
}
