//! The CUDA and HIP calls that cuFile and hipFile programs make, on host memory, and those two
//! libraries' own calls on top of them.
//!
//! On its own it does all work as early as it can. Under a [`Plan`](warpcall_cufile_kit::Plan) it
//! does all work as late as it may, in an order that the seed picks, and reports the program's
//! mistakes. Its state is never dropped, so calls from destructors work.

#![allow(unsafe_code)]

mod calls;
mod contexts;
mod copies;
mod dice;
mod failure;
mod journal;
mod memory;
mod schedule;
mod storage;
mod streams;

use std::sync::{Mutex, MutexGuard, PoisonError};

use self::storage::library;

warpcall_cufile_abi::export_cufile!(library);

/// A panic has been answered with an error code, and must not fail every later call too.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
