//! `warpcall run`, as a user runs it, on a machine with no GPU and no CUDA toolkit.

mod arguments;
mod examples;
mod findings;
mod images;
mod rig;
mod server;
