//! A case in the simulator: the client's lanes and the server's threads are all agents.

mod program;
mod regions;
mod script_kernel;
mod stopper;

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use warpcall_sim::{Finding, FindingKind, SimHost, SimThreads, Simulation, sleep};
use warpcall_wire::ring::header;
use warpcall_wire::ring::program::exit_code;
use warpcall_world::{Host, Memory, Order, Scope, Threads};

use self::program::Program;
use self::regions::SimRegions;
use self::script_kernel::ScriptKernel;
use self::stopper::{Stopper, check_owes_nothing};
use super::rig::{Left, Regions, Rig, Stopwatch};
use super::{Client, Course, Ending, Faults, Job, doorbell};
use crate::RunError;
use crate::case::{Holds, Region};
use crate::check::Monitor;
use crate::finding::{Rule, Violation};
use crate::script::improviser::Talks;

const RESIDENT_BLOCKS: u32 = 4;
/// The step limit is far above what a case takes, yet small cases reach it within seconds.
const STEPS_BASE: u64 = 10_000_000;
const STEPS_PER_SCRIPT_BYTE: u64 = 10;
pub(crate) const HOSTILE_DEVICE: &str = "hostile device";
const HOSTILE_LANE_STEPS_MAX: usize = 20_000;
/// Simulated time gets this far only once nobody can move.
const UNTIL_ALL_REST: Duration = Duration::from_secs(1 << 24);

/// A case's lanes, once they have been launched.
trait Clients {
    fn has_ended(&self) -> bool;

    /// Each warp's memory, and the improvised calls. There are none while lanes could still use them.
    fn take_results(&self) -> (Vec<Vec<u8>>, Talks);
}

pub(crate) fn run(job: &Job, simulation: Simulation) -> Result<(Ending, Course), RunError> {
    let (rig, host) = Rig::new(job)?;
    let (rig, world) = (Rc::new(rig), Rc::new(OnceCell::new()));
    let script_bytes: usize = job.plan.warps.iter().map(|warp| warp.script.memory.len()).sum();
    let simulation =
        if job.plan.scribbles().is_empty() { simulation } else { simulation.tolerating_races() };
    let simulation =
        if job.plan.scene.doorbell.is_some() { simulation.on_coherent_bus() } else { simulation };
    let mut report = simulation
        .resident_blocks(RESIDENT_BLOCKS)
        .steps_max(STEPS_BASE + STEPS_PER_SCRIPT_BYTE * script_bytes as u64)
        .run({
            let (rig, world) = (rig.clone(), world.clone());
            move || main_thread(&rig, host, &world)
        });
    if let Some(refusal) = report.finding.take_if(|it| it.kind == FindingKind::Refusal) {
        return Err(rig.bad_case(refusal.message));
    }
    let left =
        report.value.take().unwrap_or_else(|| Ok(Err(violation_of(report.finding.as_ref()))))?;
    let (monitor, host) =
        world.get().expect("the main thread makes these before it can be switched");
    Ok((rig.conclude(monitor, left)?, Course::new(report, host.faults())))
}

/// What ended a run whose main thread did not return.
pub(crate) fn violation_of(finding: Option<&Finding>) -> Violation {
    let rule = match finding.map(|finding| finding.kind) {
        Some(FindingKind::Race) => Rule::Ordering,
        Some(FindingKind::Hang) => Rule::Termination,
        _ => Rule::NoFaults,
    };
    rule.broken(finding.map_or("", |finding| &finding.message))
}

fn await_exit_flag(ring: &dyn Memory) {
    // A host may ask for the code at any time, and then no flag orders its load.
    if exit_code(ring).is_some() {
        return;
    }
    let parker = SimThreads.parker();
    // Relaxed: the host must not add an ordering that the server lacks.
    while ring.load(header::EXITED, Order::Relaxed, Scope::System) == 0 {
        parker.idle(0);
    }
}

fn main_thread(
    rig: &Rig,
    host: Host,
    world: &OnceCell<(Arc<Monitor>, SimHost)>,
) -> Result<Result<Option<Left>, Violation>, RunError> {
    let (plan, faults) = (rig.job.plan.clone(), rig.job.faults);
    let simulated = SimRegions::allocate(&plan);
    let (monitor, host) = world.get_or_init(|| {
        (Monitor::new(plan.clone(), simulated.clone()), SimHost::new(host, faults.of_the_host()))
    });
    let regions = Regions(
        simulated.0.iter().map(|(&region, &memory)| (region, Arc::new(memory) as _)).collect(),
    );
    let stopwatch = Stopwatch::start(host.host().clock);
    let server = rig.serve((host.host(), SimThreads), &regions, monitor)?;

    if plan.holds < Holds::Everything {
        // The peer that a request waits for may have been cut out, or never generated.
        host.fail_network_at_rest();
    }
    let is_hostile = !plan.scribbles().is_empty();
    let may_wait = plan.generated.as_ref().is_some_and(|generated| generated.may_wait);
    let stopper = match faults {
        _ if is_hostile => Some(Stopper::of_every_warp(HOSTILE_LANE_STEPS_MAX)),
        Faults::Stop => Some(Stopper::of_any_warp(&plan, doorbell::trap(&rig.job, &regions))),
        _ => None,
    };
    let stopper = stopper.map(Rc::new);
    let (program, kernel): (Rc<dyn Clients>, _) = match rig.job.client {
        Client::Model => {
            let client = rig.job.rust_client(&regions, Some(monitor))?;
            let program = Program::new(client, plan.clone(), stopper.clone());
            (program.clone(), program.launch())
        }
        Client::Ptx => {
            let program = ScriptKernel::load(&rig.job, &simulated, stopper.clone());
            let program = program.map_err(|error| rig.bad_case(error))?;
            (program.clone(), program.launch(monitor.clone()))
        }
    };
    if is_hostile {
        let (simulated, plan) = (simulated.clone(), plan.clone());
        SimThreads.spawn(HOSTILE_DEVICE, Box::new(move || simulated.scribble(&plan)))?();
    }
    if stopper.is_some() || may_wait {
        sleep(UNTIL_ALL_REST);
    }
    let is_waiting = may_wait && !program.has_ended();
    let has_stopped =
        !is_hostile && (is_waiting || stopper.as_deref().is_some_and(Stopper::settle));
    let served = if has_stopped && !is_waiting { check_owes_nothing(&server) } else { Ok(()) };
    let end_of_kernel = || {
        if !has_stopped && !is_hostile {
            kernel.wait();
        }
    };
    let summary = if plan.scene.ends_at_exit_flag && !has_stopped {
        await_exit_flag(&simulated.0[&Region::Ring]);
        let summary = server.shutdown();
        end_of_kernel();
        summary
    } else {
        end_of_kernel();
        server.shutdown()
    };
    let closed = Rule::NoLeaks.require(host.open_objects() == 0, || {
        format!(
            "{} files, sockets, pipes or libraries are open after the shutdown",
            host.open_objects()
        )
    });
    let (warp_memory, talks) = program.take_results();
    Ok(served.and(closed).map(|()| {
        (!has_stopped).then(|| Left {
            warp_memory,
            talks,
            regions: simulated.contents(),
            summary,
            time: stopwatch.read(),
            disturbed: host.is_disturbed(),
        })
    }))
}
