//! cuFile's calls: the same [`Interface`] as libcufile's, on the stand-in's memory and streams.

mod batches;
mod overrides;
mod pacer;
mod program;

use std::sync::{Arc, LazyLock};

use warpcall_cufile_abi::types::*;
use warpcall_cufile_abi::{CuFile, Interface, configuration};
use warpcall_storage::{Direction, Storage};

use self::overrides::{Overridden, Overrides};
use self::pacer::{Mischief, blocking};
use self::program::{Operands, Program};
use crate::journal::plan;

pub(crate) fn library() -> &'static dyn CuFile {
    static LIBRARY: LazyLock<Box<dyn CuFile>> = LazyLock::new(|| {
        let builder = Storage::builder().configuration(configuration);
        let interface = |storage| Interface::new(storage, Arc::new(Program));
        let Some(plan) = plan() else { return Box::new(interface(Arc::new(builder.build()))) };
        let storage = Arc::new(builder.workers(0).pacer(Arc::new(Mischief(plan))).build());
        Box::new(Overridden(Planned { interface: interface(storage.clone()), storage }))
    });
    &**LIBRARY
}

/// The library under a plan. Its storage has no workers, so entries run only where this says.
struct Planned {
    interface: Interface,
    storage: Arc<Storage>,
}

// Every unsafe operation here passes on arguments under the contract that they came with.
#[allow(unsafe_op_in_unsafe_fn)]
impl Overrides for Planned {
    fn inner(&self) -> &dyn CuFile {
        &self.interface
    }

    unsafe fn driver_close(&self) -> Status {
        self.withdrawing(None, || self.interface.driver_close())
    }

    unsafe fn read(
        &self,
        file: Handle,
        base: *mut c_void,
        size: usize,
        at: i64,
        skip: i64,
    ) -> isize {
        blocking(|| self.interface.read(file, base, size, at, skip))
    }

    unsafe fn write(
        &self,
        file: Handle,
        base: *const c_void,
        size: usize,
        at: i64,
        skip: i64,
    ) -> isize {
        blocking(|| self.interface.write(file, base, size, at, skip))
    }

    unsafe fn read_vectors(
        &self,
        file: Handle,
        vectors: *const IoVector,
        count: usize,
        at: i64,
        flags: c_uint,
    ) -> isize {
        blocking(|| self.interface.read_vectors(file, vectors, count, at, flags))
    }

    unsafe fn write_vectors(
        &self,
        file: Handle,
        vectors: *const IoVector,
        count: usize,
        at: i64,
        flags: c_uint,
    ) -> isize {
        blocking(|| self.interface.write_vectors(file, vectors, count, at, flags))
    }

    unsafe fn submit(
        &self,
        batch: Handle,
        count: c_uint,
        entries: *const IoParameters,
        flags: c_uint,
    ) -> Status {
        self.submitting(|| self.interface.submit(batch, count, entries, flags))
    }

    unsafe fn collect(
        &self,
        batch: Handle,
        at_least: c_uint,
        count: *mut c_uint,
        events: *mut IoEvent,
        timeout: *const timespec,
    ) -> Status {
        self.collect_some(batch, at_least, (count, events), timeout)
    }

    unsafe fn cancel(&self, batch: Handle) -> Status {
        self.withdrawing(Some(batch), || self.interface.cancel(batch))
    }

    unsafe fn destroy_batch(&self, batch: Handle) {
        self.withdrawing(Some(batch), || self.interface.destroy_batch(batch));
    }

    unsafe fn enqueue_read(
        &self,
        file: Handle,
        base: *mut c_void,
        size: *const usize,
        at: *const i64,
        skip: *const i64,
        result: *mut isize,
        stream: Handle,
    ) -> Status {
        self.enqueuing((Direction::Read, file, base), Operands { size, skip, result }, || {
            self.interface.enqueue_read(file, base, size, at, skip, result, stream)
        })
    }

    unsafe fn enqueue_write(
        &self,
        file: Handle,
        base: *mut c_void,
        size: *const usize,
        at: *const i64,
        skip: *const i64,
        result: *mut isize,
        stream: Handle,
    ) -> Status {
        self.enqueuing((Direction::Write, file, base), Operands { size, skip, result }, || {
            self.interface.enqueue_write(file, base, size, at, skip, result, stream)
        })
    }
}

/// # Safety
///
/// `pointer` must be null, misaligned or readable.
unsafe fn peek<T: Copy>(pointer: *const T) -> Option<T> {
    // SAFETY: it is neither null nor misaligned.
    (!pointer.is_null() && pointer.is_aligned()).then(|| unsafe { pointer.read_volatile() })
}
