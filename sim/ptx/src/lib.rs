//! Reads PTX, and runs it as agents of the simulator.

#![forbid(unsafe_code)]
#![allow(dead_code)]

mod api;
mod arithmetic;
mod error;
mod runtime;
mod syntax;
mod types;

pub use api::{Entry, Launch, Loaded, Machine, Module, Parameter};
pub use error::{LaunchError, PtxError};
