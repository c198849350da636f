//! The symbols of CUDA's runtime, its driver and HIP. Calls that do the same share a body.

use std::cell::Cell;
use std::ffi::{c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::failure::{Failure, Outcome, require};
use crate::journal::plan;
use crate::schedule::Lane;

/// Exports each body under each of the names before it. A body is an [`Outcome`].
macro_rules! calls {
    ($([$($symbol:ident)+] $parameters:tt $body:block)*) => {
        $(const _: () = {
            #[allow(clippy::too_many_arguments)]
            fn body $parameters -> $crate::failure::Outcome $body
            $(calls!(@export $symbol $parameters);)+
        };)*
    };
    (@export $symbol:ident ($($name:ident: $type:ty),*)) => {
        #[unsafe(no_mangle)]
        extern "C" fn $symbol($($name: $type),*) -> std::ffi::c_int {
            $crate::calls::enter(stringify!($symbol), || body($($name),*))
        }
    };
}

mod copies;
mod devices;
mod errors;
mod memory;
mod properties;
mod refusals;
mod streams;

thread_local! {
    static SYMBOL: Cell<&'static str> = const { Cell::new("") };
    static LAST_ERROR: Cell<c_int> = const { Cell::new(0) };
}

fn is_runtime() -> bool {
    let symbol = SYMBOL.get().trim_start_matches('_');
    symbol.starts_with("cuda") || symbol.starts_with("hip")
}

fn enter(symbol: &'static str, body: impl FnOnce() -> Outcome) -> c_int {
    SYMBOL.set(symbol);
    let call = || {
        plan();
        if is_runtime() {
            crate::contexts::ensure_current();
        }
        body()
    };
    let Err(failure) = catch_unwind(AssertUnwindSafe(call)).unwrap_or(Err(Failure::UNKNOWN)) else {
        return 0;
    };
    if is_runtime() && failure != Failure::NOT_READY {
        LAST_ERROR.set(failure.0);
    }
    failure.0
}

/// Where a C caller wants a result. Only a call from C makes one.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Out<T>(*mut T);

impl<T> Out<T> {
    /// Checks the pointer first, so that a bad one changes nothing.
    fn set_to(self, make: impl FnOnce() -> Outcome<T>) -> Outcome {
        require(!self.0.is_null() && self.0.is_aligned())?;
        let value = make()?;
        // SAFETY: a pointer that is neither null nor misaligned is the C caller's to vouch for.
        unsafe { self.0.write(value) };
        Ok(())
    }

    fn set(self, value: T) -> Outcome {
        self.set_to(|| Ok(value))
    }

    fn set_if_wanted(self, value: T) -> Outcome {
        if self.0.is_null() { Ok(()) } else { self.set(value) }
    }

    fn cast<U>(self) -> Out<U> {
        Out(self.0.cast())
    }
}

impl Out<c_char> {
    /// Writes as much of `text` as fits in `room` bytes, and a terminator.
    fn set_text(self, room: c_int, text: &str) -> Outcome {
        require(room > 0)?;
        let mut bytes = text.bytes().take(room as usize - 1).chain([0]).enumerate();
        require(!self.0.is_null())?;
        bytes.try_for_each(|(at, byte)| Out(self.0.wrapping_add(at)).set(byte as c_char))
    }
}

/// An array of a C caller's. Only a call from C makes one.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct In<T>(*const T);

impl<T: Copy> In<T> {
    /// `index` must be below the length that the caller gave.
    fn get(self, index: usize) -> Outcome<T> {
        require(!self.0.is_null() && self.0.is_aligned())?;
        // SAFETY: an array that is neither null nor misaligned is the C caller's to vouch for.
        Ok(unsafe { self.0.wrapping_add(index).read() })
    }
}

#[derive(Clone, Copy)]
#[repr(transparent)]
struct StreamHandle(u64);

impl StreamHandle {
    const DEFAULT: Self = Self(0);

    /// In the per-thread variants of a call, null is the thread's own stream.
    fn lane(self) -> Outcome<Lane> {
        let is_per_thread = ["_ptsz", "_ptds", "_spt"].iter().any(|it| SYMBOL.get().ends_with(it));
        crate::streams::lane(if self.0 == 0 && is_per_thread {
            crate::streams::PER_THREAD
        } else {
            self.0
        })
    }
}
