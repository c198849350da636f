//! The last error, and errors' names.

use std::ffi::{CStr, c_char, c_int};
use std::ptr;

use super::{LAST_ERROR, Out};
use crate::failure::{Failure, Outcome, Wording, wording};
use crate::journal::plan;

fn text(code: c_int, pick: fn(Wording) -> &'static CStr) -> *const c_char {
    plan();
    wording(code).map_or(c"unrecognized error code", pick).as_ptr()
}

fn driver_text(
    code: c_int,
    into: Out<*const c_char>,
    pick: fn(Wording) -> &'static CStr,
) -> Outcome {
    let text = wording(code).map(pick);
    into.set(text.map_or(ptr::null(), CStr::as_ptr))?;
    text.map(drop).ok_or(Failure::INVALID_VALUE)
}

/// These return something other than their own outcome, and cannot panic.
macro_rules! answers {
    ($($symbol:ident($($name:ident: $type:ty)?) -> $result:ty = $answer:expr;)*) => {
        $(
            #[unsafe(no_mangle)]
            extern "C" fn $symbol($($name: $type)?) -> $result {
                $answer
            }
        )*
    };
}

answers! {
    cudaGetLastError() -> c_int = LAST_ERROR.take();
    hipGetLastError() -> c_int = LAST_ERROR.take();
    cudaPeekAtLastError() -> c_int = LAST_ERROR.get();
    hipPeekAtLastError() -> c_int = LAST_ERROR.get();
    cudaGetErrorName(code: c_int) -> *const c_char = text(code, |it| it.runtime);
    hipGetErrorName(code: c_int) -> *const c_char = text(code, |it| it.hip);
    cudaGetErrorString(code: c_int) -> *const c_char = text(code, |it| it.meaning);
    hipGetErrorString(code: c_int) -> *const c_char = text(code, |it| it.meaning);
}

calls! {
    [cuGetErrorName] (code: c_int, into: Out<*const c_char>) {
        driver_text(code, into, |it| it.driver)
    }
    [hipDrvGetErrorName] (code: c_int, into: Out<*const c_char>) {
        driver_text(code, into, |it| it.hip)
    }
    [cuGetErrorString hipDrvGetErrorString] (code: c_int, into: Out<*const c_char>) {
        driver_text(code, into, |it| it.meaning)
    }
}
