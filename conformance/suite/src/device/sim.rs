//! A case in the simulator: the Rust client's lanes and the server's threads are all agents.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use warpcall_sim::{
    FindingKind, Grid, Placement, SimHost, SimLane, SimMemory, SimThreads, Simulation, launch,
    note, sleep,
};
use warpcall_wire::ring::{header, program};
use warpcall_world::{Host, Lane, Memory, Order, Scope, Threads};

use super::rig::{Left, Regions, Rig, Stopwatch};
use super::stopper::{Stopper, check_owes_nothing};
use super::{Course, Faults, Job, Run};
use crate::case::{FILLER, Holds, Plan, Protocol, Region, Scribble};
use crate::check::{Monitor, Peek};
use crate::finding::{Rule, Violation};
use crate::script::improviser::{self, Talks};
use crate::script::interpreter::{self, Client};
use crate::{RunError, Value};

const RESIDENT_BLOCKS: u32 = 4;
/// The step limit is far above what a case takes, yet small cases reach it within seconds.
const STEPS_BASE: u64 = 10_000_000;
const STEPS_PER_SCRIPT_BYTE: u64 = 10;
pub(crate) const HOSTILE_DEVICE: &str = "hostile device";
const HOSTILE_LANE_STEPS_MAX: usize = 50_000;
/// How long a step takes in the simulator.
const STEP: Duration = Duration::from_nanos(100);
/// Simulated time gets this far only once nobody can move.
const UNTIL_ALL_REST: Duration = Duration::from_secs(1 << 24);

#[derive(Clone)]
struct SimRegions(BTreeMap<Region, SimMemory>);

impl Peek for SimRegions {
    fn word(&self, region: Region, at: usize) -> u32 {
        let mut word = [0; 4];
        self.0[&region].peek(at, &mut word);
        u32::from_le_bytes(word)
    }
}

impl SimRegions {
    fn allocate(plan: &Arc<Plan>) -> Self {
        let allocate = |(region, size)| {
            let (fill, placement) = match region {
                Region::ClientState => (0, Placement::Device),
                _ => (FILLER, Placement::Pinned),
            };
            let plan = plan.clone();
            (
                region,
                SimMemory::new(vec![fill; size], placement, move |at| {
                    plan.protocol.describe(region, at)
                }),
            )
        };
        Self(plan.protocol.regions().into_iter().map(allocate).collect())
    }

    fn contents(&self) -> BTreeMap<Region, Vec<u8>> {
        let copy = |(&region, memory): (&Region, &SimMemory)| {
            let mut bytes = vec![0; memory.size()];
            memory.peek(0, &mut bytes);
            (region, bytes)
        };
        self.0.iter().map(copy).collect()
    }

    fn scribble(&self, plan: &Plan) {
        for Scribble { delay, region, at, bytes } in plan.scribbles() {
            sleep(STEP * u32::from(*delay));
            if let Some(memory) = self.0.get(region).filter(|_| *region != Region::ClientState) {
                let at = at % memory.size();
                let bytes = &bytes[..bytes.len().min(memory.size() - at)];
                note(format_args!(
                    "writes {} at {}",
                    Value::from(bytes),
                    plan.protocol.describe(*region, at)
                ));
                memory.write(at, bytes);
            }
        }
    }
}

pub(crate) fn run(job: &Job, simulation: Simulation) -> Result<Run, RunError> {
    let (rig, host) = Rig::new(job)?;
    let (rig, world) = (Rc::new(rig), Rc::new(OnceCell::new()));
    let script_bytes: usize = job.plan.warps.iter().map(|warp| warp.script.memory.len()).sum();
    let simulation =
        if job.plan.scribbles().is_empty() { simulation } else { simulation.tolerating_races() };
    let report = simulation
        .resident_blocks(RESIDENT_BLOCKS)
        .steps_max(STEPS_BASE + STEPS_PER_SCRIPT_BYTE * script_bytes as u64)
        .run({
            let (rig, world) = (rig.clone(), world.clone());
            move || main_thread(&rig, host, &world)
        });
    let left = match (report.value, report.finding) {
        (Some(left), _) => left?,
        (None, finding) => Err(match finding {
            Some(finding) if finding.kind == FindingKind::Race => {
                Rule::Ordering.broken(finding.message)
            }
            Some(finding) if finding.kind == FindingKind::Hang => {
                Rule::Termination.broken(finding.message)
            }
            other => {
                Rule::NoFaults.broken(other.map(|finding| finding.message).unwrap_or_default())
            }
        }),
    };
    let (monitor, host) =
        world.get().expect("the main thread makes these before it can be switched");
    let course = Course {
        trace_hash: report.trace_hash,
        steps: report.steps,
        checkpoint: report.checkpoint,
        faults: host.faults(),
        departures: report.departures,
        log: report.log,
    };
    Ok(Run { ending: rig.conclude(monitor, left)?, course: Some(course) })
}

/// What the lanes share.
struct Program {
    client: Client,
    plan: Arc<Plan>,
    memories: Vec<RefCell<Vec<u8>>>,
    talks: RefCell<Talks>,
    stopper: Option<Stopper>,
}

impl Program {
    async fn play(&self, lane: &SimLane) {
        let (warp, memory) =
            (&self.plan.warps[lane.warp() as usize], &self.memories[lane.warp() as usize]);
        match (&self.client, &self.plan.protocol) {
            (Client::Ports(client), Protocol::Ports(layout)) if self.plan.generated.is_some() => {
                Box::pin(improviser::run(
                    lane,
                    (client, layout.release()),
                    &warp.steps,
                    &self.talks,
                ))
                .await;
            }
            _ => interpreter::run(lane, &self.client, &warp.script.code, memory).await,
        }
    }

    /// What few lanes need is boxed, or it would add to the size of every lane of a full GPU.
    async fn run(self: Rc<Self>, lane: SimLane) {
        match self.stopper.as_ref().filter(|stopper| stopper.stops(lane.warp())) {
            Some(stopper) => Box::pin(stopper.run(&lane, self.play(&lane))).await,
            None => self.play(&lane).await,
        }
    }
}

fn await_exit_flag(ring: &dyn Memory) {
    // A host may ask for the code at any time, and then no flag orders its load.
    if program::exit_code(ring).is_some() {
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
    let stopwatch = Stopwatch::start(&host.host());
    let server = rig.serve((host.host(), SimThreads), &regions, monitor)?;

    if plan.holds < Holds::Everything {
        // The peer that a request waits for may have been cut out, or never generated.
        host.fail_network_at_rest();
    }
    let is_hostile = !plan.scribbles().is_empty();
    let program = Rc::new(Program {
        stopper: match faults {
            _ if is_hostile => Some(Stopper::of_every_warp(HOSTILE_LANE_STEPS_MAX)),
            Faults::Stop => Some(Stopper::of_any_warp(&plan)),
            _ => None,
        },
        client: rig.client(&regions, Some(monitor))?,
        memories: plan.warps.iter().map(|warp| RefCell::new(warp.script.memory.clone())).collect(),
        talks: RefCell::default(),
        plan: plan.clone(),
    });
    let grid =
        Grid::new(plan.warps.len() as u32, plan.lanes).warps_per_block(Plan::WARPS_PER_BLOCK);
    let for_lanes = program.clone();
    let kernel = launch(grid, move |lane| for_lanes.clone().run(lane));
    if is_hostile {
        let simulated = simulated.clone();
        SimThreads.spawn(HOSTILE_DEVICE, Box::new(move || simulated.scribble(&plan)))?();
    }
    if program.stopper.is_some() {
        sleep(UNTIL_ALL_REST);
    }
    let has_stopped = !is_hostile && program.stopper.as_ref().is_some_and(Stopper::settle);
    let served = if has_stopped { check_owes_nothing(&server) } else { Ok(()) };
    let end_of_kernel = || {
        if !has_stopped && !is_hostile {
            kernel.wait();
        }
    };
    let summary = if program.plan.scene.ends_at_exit_flag && !has_stopped {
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
    Ok(served.and(closed).map(|()| {
        (!has_stopped).then(|| Left {
            // A hostile device's lanes may still be running, and are not judged.
            warp_memory: program
                .memories
                .iter()
                .filter(|_| !is_hostile)
                .map(RefCell::take)
                .collect(),
            talks: program.talks.take(),
            regions: simulated.contents(),
            summary,
            time: stopwatch.read(),
            disturbed: host.is_disturbed(),
        })
    }))
}
