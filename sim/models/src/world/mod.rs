//! `Memory`, `Threads`, `Lane` and `Host` on top of a checker, which is loom or shuttle.
//!
//! Both checkers run a model's threads as coroutines of one OS thread, so an execution's state is
//! a thread-local, and what the wire and the server are handed only points into it.

mod checker;
pub(crate) mod execution;
mod exploring;
mod flag;
mod host;
mod lane;
mod memory;
mod races;
mod spares;
#[cfg(test)]
mod tests;
mod threads;
mod waiting;

pub(crate) use checker::Checker;
pub(crate) use exploring::{explore_no_further, set_exploring};
pub(crate) use host::Sandbox;
pub(crate) use lane::{ModelLane, run_lanes};
pub(crate) use memory::{Allocation, ModelMemory};
pub(crate) use spares::Stock;
pub(crate) use threads::{ModelThreads, spawn};
