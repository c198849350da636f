//! A program in the simulator.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use warpcall_sim::{SimHost, SimThreads, Simulation};
use warpcall_world::Host;

use super::bench::{Record, World};
use super::{Bench, End, Program};
use crate::device::Course;
use crate::device::sim::violation_of;
use crate::{Device, Faults, Rule, RunError};

/// Far above what a case takes.
const STEPS_MAX: u64 = 20_000_000;

pub(crate) fn run(
    program: &Program,
    faults: Faults,
    simulation: Simulation,
) -> Result<(End, Course), RunError> {
    // A program opens its own files, and takes only the clock and the faults from this.
    let real = Host::os(std::env::temp_dir())?;
    let (record, shared_host) = (Arc::<Record>::default(), Rc::new(OnceCell::new()));
    let (program, for_run) = (program.clone(), (record.clone(), shared_host.clone()));
    let mut report = simulation.steps_max(STEPS_MAX).run(move || {
        let host = for_run.1.get_or_init(|| SimHost::new(real, faults.of_the_host()));
        let bench = Bench::new(World {
            venue: Device::Sim,
            device: host.device(),
            threads: Arc::new(SimThreads),
            clock: host.host().clock,
            simulated: Some(host.clone()),
            foreign: None,
            record: for_run.0,
        });
        bench.act(&*program);
        match host.open_objects() {
            0 => End::Finished((!host.is_disturbed()).then(|| bench.take_lines())),
            open => End::Failed(Rule::NoLeaks.broken(format!("{open} files are open at the end"))),
        }
    });
    let end = record.take_early_end().or(report.value.take()).unwrap_or_else(|| {
        let mut violation = violation_of(report.finding.as_ref());
        violation.message += &record.whereabouts();
        End::Failed(violation)
    });
    Ok((end, Course::new(report, shared_host.get().map(SimHost::faults).unwrap_or_default())))
}
