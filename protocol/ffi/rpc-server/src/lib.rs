//! `libllvmlibc_rpc_server`: the C interface of LLVM 19's RPC server, on warpcall's server.
//!
//! `llvmlibc_rpc_server.h` has each function's contract. This is the one place where the server
//! trusts its device: see `embedding.rs`.
//!
//! A C++ exception may pass from a callback to its program, so callbacks are called outside
//! `guarded`, and all of the server's work inside it.

#![allow(unsafe_code)]

mod device;
mod embedding;
mod files;
mod port;
mod stdio;
mod types;

use std::fmt::Display;
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Keeps a panic, which its hook has reported, from reaching C.
fn guarded<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

/// A status code cannot say why. The line is written in one piece.
fn complain(problem: impl Display) {
    _ = io::stderr().write_all(format!("warpcall: {problem}\n").as_bytes());
}
