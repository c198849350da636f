//! A case in the simulator: the Rust client's lanes and the server's threads are all agents.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use warpcall_server::{Awaiting, Server};
use warpcall_sim::{
    FindingKind, Grid, Placement, SimHost, SimLane, SimMemory, SimThreads, Simulation, choose,
    launch, sleep,
};
use warpcall_wire::ports::Side;
use warpcall_world::{Host, Lane, Memory};

use super::rig::{Left, Regions, Rig, Stopwatch};
use super::{Faults, Job, Run};
use crate::RunError;
use crate::case::{FILLER, Plan, Region};
use crate::check::{Monitor, Peek};
use crate::finding::{Rule, Violation};
use crate::script::interpreter;

const RESIDENT_BLOCKS: u32 = 4;
/// The step limit is far above what a case takes, yet small cases reach it within seconds.
const STEPS_BASE: u64 = 10_000_000;
const STEPS_PER_SCRIPT_BYTE: u64 = 10;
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
}

pub(super) fn run(job: &Job) -> Result<Run, RunError> {
    let (rig, host) = Rig::new(job)?;
    let (rig, world) = (Rc::new(rig), Rc::new(OnceCell::new()));
    let script_bytes: usize = job.plan.warps.iter().map(|warp| warp.script.memory.len()).sum();
    let report = Simulation::seeded(job.seed)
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
    Ok(Run {
        ending: rig.conclude(monitor, left)?,
        trace_hash: Some(report.trace_hash),
        faults: host.faults(),
    })
}

/// A warp that stops for good once its lanes have taken a number of steps.
struct Stopper {
    warp: u32,
    steps_left: Cell<usize>,
    has_stopped: Cell<bool>,
}

impl Stopper {
    fn choose(plan: &Plan) -> Self {
        let (warp, steps) = (choose(plan.warps.len()) as u32, choose(8 << choose(9)));
        Self { warp, steps_left: Cell::new(steps), has_stopped: Cell::new(false) }
    }

    async fn run(&self, lane: &SimLane, script: impl Future<Output = ()>) {
        let mut script = pin!(script);
        let stops = poll_fn(|context| match self.steps_left.get().checked_sub(1) {
            None => Poll::Ready(true),
            Some(left) => {
                self.steps_left.set(left);
                script.as_mut().poll(context).map(|()| false)
            }
        });
        if stops.await {
            self.has_stopped.set(true);
            lane.halt().await;
        }
    }
}

/// Once nobody can move, the server may hold a request only for a peer or for buffers that the
/// stopped warp has, or behind one that waits for a peer.
fn check_owes_nothing(server: &Server) -> Result<(), Violation> {
    let survey = server.status();
    let held =
        || survey.occupants.iter().filter(|it| it.owner == Side::Server && it.opcode.is_some());
    let is_blocked = held().any(|it| matches!(it.awaiting, Some(Awaiting::Input | Awaiting::Peer)));
    let is_excused = |awaiting| match awaiting {
        Some(Awaiting::Input | Awaiting::Peer | Awaiting::Timer | Awaiting::Buffers) => true,
        Some(Awaiting::Turn) => is_blocked,
        _ => false,
    };
    Rule::Termination.require(held().all(|it| is_excused(it.awaiting)), || {
        format!("a warp stopped, and the server then left requests unserved\n{survey}")
    })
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

    let memories: Vec<_> =
        plan.warps.iter().map(|warp| RefCell::new(warp.script.memory.clone())).collect();
    let grid =
        Grid::new(plan.warps.len() as u32, plan.lanes).warps_per_block(Plan::WARPS_PER_BLOCK);
    let stopper = (faults == Faults::Stop).then(|| Stopper::choose(&plan));
    let shared = Rc::new((rig.client(&regions, Some(monitor))?, plan, memories, stopper));
    let for_lanes = shared.clone();
    let kernel = launch(grid, move |lane| {
        let shared = for_lanes.clone();
        async move {
            let ((client, plan, memories, stopper), warp) = (&*shared, lane.warp() as usize);
            let script =
                || interpreter::run(&lane, client, &plan.warps[warp].script.code, &memories[warp]);
            match stopper.as_ref().filter(|stopper| stopper.warp == lane.warp()) {
                // Boxed, or it would add to the size of every lane of a full GPU.
                Some(stopper) => Box::pin(stopper.run(&lane, script())).await,
                None => script().await,
            }
        }
    });
    let has_stopped = shared.3.as_ref().is_some_and(|stopper| {
        sleep(UNTIL_ALL_REST);
        stopper.has_stopped.get()
    });
    let served = if has_stopped { check_owes_nothing(&server) } else { Ok(()) };
    if !has_stopped {
        kernel.wait();
    }
    let summary = server.shutdown();
    let closed = Rule::NoLeaks.require(host.open_objects() == 0, || {
        format!(
            "{} files, sockets, pipes or libraries are open after the shutdown",
            host.open_objects()
        )
    });
    Ok(served.and(closed).map(|()| {
        (!has_stopped).then(|| Left {
            warp_memory: shared.2.iter().map(RefCell::take).collect(),
            regions: simulated.contents(),
            summary,
            time: stopwatch.read(),
            disturbed: host.faults().iter().any(|fault| fault.is_visible()),
        })
    }))
}
