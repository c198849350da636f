//! cuFile's C calls as a trait, [`CuFile`].
//!
//! [`Interface`] answers them with a [`Storage`](warpcall_storage::Storage), and [`Loaded`] with any
//! shared library. This crate exports no symbol itself: [`export_cufile!`] does that for a library.

#![allow(unsafe_code)]

mod calls;
mod codes;
mod configuration;
mod export;
pub mod hipfile;
mod interface;
mod parameters;
mod pointers;
mod process;
pub mod types;

pub use calls::{CuFile, Loaded};
pub use codes::{Code, Refusal};
pub use configuration::{CONFIGURATION_VARIABLE, configuration, read_configuration};
pub use export::guarded;
pub use interface::Interface;
pub use process::{HostOnly, Process, host_memory};
