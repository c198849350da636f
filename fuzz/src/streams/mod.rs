//! Descriptor lists and queue operations, in the simulator.

mod damage;
mod model;
mod operations;

use warpcall_sim::Simulation;

/// Far above what the longest input takes.
const STEPS_MAX: u64 = 5_000_000;

/// The target's body. The corpus selects parts by position, so a new one goes last.
pub fn check(input: &[u8]) {
    crate::check_one_of(&[operations::check, damage::check], input);
}

fn simulate(simulation: Simulation, main: impl FnOnce() + 'static) {
    if let Some(finding) = simulation.steps_max(STEPS_MAX).run(main).finding {
        panic!("{:?}: {}", finding.kind, finding.message);
    }
}
