//! The host's side of the header words by which a program asks to run again, or exits.
//!
//! They are used between launches, so waiting for the kernel orders them, and they are relaxed.

use warpcall_world::{Memory, Order, Scope};

use super::header;

/// Whether a program wants another launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rerun {
    /// It does not, or it has exited.
    No,
    /// At once.
    Now,
    /// Once a request has moved on.
    OnIo,
}

fn load(ring: &dyn Memory, at: usize) -> u32 {
    ring.load(at, Order::Relaxed, Scope::System)
}

/// Takes the program's wish, so that the next launch has to make it again.
pub fn take_rerun(ring: &dyn Memory) -> Rerun {
    let wish = load(ring, header::RERUN);
    ring.store(header::RERUN, 0, Order::Relaxed, Scope::System);
    match (wish, load(ring, header::EXITED)) {
        (0, _) | (_, 1..) => Rerun::No,
        (2, _) => Rerun::OnIo,
        _ => Rerun::Now,
    }
}

/// Counts a launch that has ended.
pub fn count_run(ring: &dyn Memory) {
    let runs = load(ring, header::RUNS).wrapping_add(1);
    ring.store(header::RUNS, runs, Order::Relaxed, Scope::System);
}

/// The exit code, if the program has set one or has exited.
pub fn exit_code(ring: &dyn Memory) -> Option<i32> {
    // Acquire, since the kernel may still be running: the flag publishes the code.
    let exited = ring.load(header::EXITED, Order::Acquire, Scope::System) != 0;
    Some(load(ring, header::EXIT_CODE).cast_signed()).filter(|&code| exited || code != 0)
}
