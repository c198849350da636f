//! What a cuFile, hipFile or LLVM RPC program is built and tested with.
//!
//! [`Libraries`] lays out the headers and the libraries. A [`Plan`] tells the stand-in what
//! to do to a program, and the stand-in answers with [`Record`]s.

#![forbid(unsafe_code)]

mod libraries;
mod packages;
mod plan;
mod rpc_server;

pub use libraries::{LIBRARIES_VARIABLE, Libraries, STAND_IN};
pub use packages::write_package_files;
pub use plan::{DEVICES_MAX, Plan, Record};
pub use rpc_server::RpcServerKit;
