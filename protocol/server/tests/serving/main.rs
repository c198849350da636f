//! The server against hosts and devices that no conformance case can be: slow, failing or mad.

// These tests play the world, so the ban on reaching it directly is not for them.
#![allow(clippy::disallowed_types, clippy::disallowed_methods)]

mod against_glibc;
mod against_std_fs;
mod batches;
mod blocking;
mod fixture;
mod following;
mod garbage;
mod lifecycle;
mod limits;
mod mood;
mod packed;
mod port_call;
mod setup;
mod waiting;
mod watching;
