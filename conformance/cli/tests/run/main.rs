//! The commands, as a user runs them, on a machine with no GPU and no CUDA toolkit.

mod arguments;
mod examples;
mod explore;
mod findings;
mod host;
mod hostile;
mod images;
mod interrupts;
mod llvm;
mod other_servers;
mod reports;
mod rig;
mod server;
mod shards;
mod terminal;
