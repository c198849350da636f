//! `warpcall run` and `explore`, as a user runs them, on a machine with no GPU and no CUDA toolkit.

mod arguments;
mod examples;
mod explore;
mod findings;
mod host;
mod images;
mod llvm;
mod other_servers;
mod rig;
mod server;
