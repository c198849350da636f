//! A case in the simulator: the Rust client's lanes and the server's threads are all agents.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use warpcall_sim::{
    FindingKind, Grid, Placement, SimHost, SimMemory, SimThreads, Simulation, launch,
};
use warpcall_world::{Lane, Memory, OsHost};

use super::rig::{Left, Regions, Rig};
use super::{Ending, Job};
use crate::RunError;
use crate::case::{FILLER, Plan, Region};
use crate::check::{Monitor, Peek};
use crate::finding::Rule;
use crate::script::interpreter;

const RESIDENT_BLOCKS: u32 = 4;
/// The step limit is far above what a case takes, yet small cases reach it within seconds.
const STEPS_BASE: u64 = 10_000_000;
const STEPS_PER_SCRIPT_BYTE: u64 = 10;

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

pub(super) fn run(job: &Job) -> Result<(Ending, u64), RunError> {
    let (rig, host) = Rig::new(job)?;
    let (rig, monitor) = (Rc::new(rig), Rc::new(OnceCell::new()));
    let script_bytes: usize = job.plan.warps.iter().map(|warp| warp.script.memory.len()).sum();
    let report = Simulation::seeded(job.seed)
        .resident_blocks(RESIDENT_BLOCKS)
        .steps_max(STEPS_BASE + STEPS_PER_SCRIPT_BYTE * script_bytes as u64)
        .run({
            let (rig, monitor) = (rig.clone(), monitor.clone());
            move || main_thread(&rig, host, &monitor)
        });
    let left = match (report.value, report.finding) {
        (Some(left), _) => Ok(left?),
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
    let monitor =
        monitor.get().expect("the main thread makes the monitor before it can be switched");
    Ok((rig.conclude(monitor, left)?, report.trace_hash))
}

fn main_thread(
    rig: &Rig,
    host: OsHost,
    monitor: &OnceCell<Arc<Monitor>>,
) -> Result<Left, RunError> {
    let plan = rig.job.plan.clone();
    let simulated = SimRegions::allocate(&plan);
    let monitor = monitor.get_or_init(|| Monitor::new(plan.clone(), simulated.clone()));
    let regions = Regions(
        simulated.0.iter().map(|(&region, &memory)| (region, Arc::new(memory) as _)).collect(),
    );
    let server = rig.serve((SimHost(host), SimThreads), &regions, monitor)?;

    let memories: Vec<_> =
        plan.warps.iter().map(|warp| RefCell::new(warp.script.memory.clone())).collect();
    let grid =
        Grid::new(plan.warps.len() as u32, plan.lanes).warps_per_block(Plan::WARPS_PER_BLOCK);
    let shared = Rc::new((rig.client(&regions, Some(monitor))?, plan, memories));
    let for_lanes = shared.clone();
    let kernel = launch(grid, move |lane| {
        let shared = for_lanes.clone();
        async move {
            let ((client, plan, memories), warp) = (&*shared, lane.warp() as usize);
            interpreter::run(&lane, client, &plan.warps[warp].script.code, &memories[warp]).await;
        }
    });
    kernel.wait();
    server.shutdown();
    Ok(Left {
        warp_memory: shared.2.iter().map(RefCell::take).collect(),
        regions: simulated.contents(),
    })
}
