//! Host threads as coroutines, so that ordinary blocking code can be switched at any access.

#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::io;
use std::ptr::NonNull;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};

const STACK_BYTES: usize = 1 << 20;

thread_local! {
    /// Mapping a guarded stack costs more than a small run does.
    static SPARE_STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
    /// The yielder of the coroutine that is running, and `None` whenever none is.
    static RUNNING: Cell<Option<NonNull<Yielder<(), ()>>>> = const { Cell::new(None) };
}

pub(crate) struct Fiber(Coroutine<(), (), (), DefaultStack>);

/// Clears `RUNNING` however the coroutine stops, unwinding included.
struct Leaving;

impl Drop for Leaving {
    fn drop(&mut self) {
        RUNNING.set(None);
    }
}

impl Fiber {
    pub(crate) fn new(body: impl FnOnce() + 'static) -> io::Result<Self> {
        let stack = SPARE_STACKS.with_borrow_mut(Vec::pop);
        let stack = stack.map_or_else(|| DefaultStack::new(STACK_BYTES), Ok)?;
        Ok(Self(Coroutine::with_stack(stack, |yielder, ()| {
            RUNNING.set(Some(NonNull::from(yielder)));
            body();
        })))
    }

    /// Runs until the next [`suspend`]. Returns whether the body has ended.
    pub(crate) fn resume(&mut self) -> bool {
        let _leaving = Leaving;
        self.0.resume(()) == CoroutineResult::Return(())
    }

    pub(crate) fn is_suspended(&self) -> bool {
        self.0.started() && !self.0.done()
    }

    /// Keeps the stack for another fiber. A suspended one is leaked, since it cannot be unwound.
    pub(crate) fn recycle(mut self) {
        if self.is_suspended() {
            return std::mem::forget(self);
        }
        // This only drops the body of a fiber that never started.
        self.0.force_unwind();
        SPARE_STACKS.with_borrow_mut(|stacks| stacks.push(self.0.into_stack()));
    }
}

pub(crate) fn is_inside_fiber() -> bool {
    RUNNING.get().is_some()
}

/// Returns to [`Fiber::resume`]'s caller. Outside a fiber it does nothing.
pub(crate) fn suspend() {
    if let Some(yielder) = RUNNING.take() {
        // SAFETY: `RUNNING` is set only while its coroutine runs, so this code is on that
        // coroutine's stack, below the frame that borrows the yielder.
        unsafe { yielder.as_ref() }.suspend(());
        RUNNING.set(Some(yielder));
    }
}
