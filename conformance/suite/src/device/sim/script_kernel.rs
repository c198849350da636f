//! The kernel that `cuda` runs, with each of its threads as a simulated lane.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use warpcall_cuda::{
    PortAddresses, PortClientArgument, RingAddresses, RingClientArgument, STOP_BYTES,
};
use warpcall_ptx::{Launch, LaunchError, Machine, Prepared};
use warpcall_sim::{
    Core, Kernel, Outlook, Placement, Processor, Sighting, SimMemory, Site, Stop, Turn,
    launch_processors, observe_processors,
};
use warpcall_world::Memory;

use super::Clients;
use super::regions::SimRegions;
use super::stopper::Stopper;
use crate::case::{Plan, Protocol, Region};
use crate::check::{Monitor, Peek};
use crate::device::Job;
use crate::device::launch::{self, Packed, WARP_LANES};
use crate::kernel;
use crate::script::improviser::Talks;
use crate::script::{Script, get_u32};

pub(super) struct ScriptKernel {
    plan: Arc<Plan>,
    regions: SimRegions,
    prepared: Prepared,
    /// Every warp's, and where each one's starts.
    memory: SimMemory,
    memory_starts: Rc<[usize]>,
    lanes_left: Cell<usize>,
    stopper: Option<Rc<Stopper>>,
}

/// The ring's and the ports' client. The one that the case does not use is null.
fn client_arguments(
    plan: &Plan,
    regions: &SimRegions,
    machine: &Machine,
) -> Result<[Vec<u8>; 2], LaunchError> {
    let map = |region| machine.map(regions.0[&region]);
    let state = map(Region::ClientState)?;
    let stop = machine.map(SimMemory::zeroed("the stop word", STOP_BYTES, Placement::Pinned))?;
    let (ring, ports) = match &plan.protocol {
        Protocol::Ring { layout, heaps, .. } => {
            let (ring, up, down) = (map(Region::Ring)?, map(Region::Up)?, map(Region::Down)?);
            let at = RingAddresses { ring, up, down, laps: state, stop };
            let ring = RingClientArgument::new(*layout, at, heaps.up.len(), heaps.down_bytes);
            (ring, Default::default())
        }
        Protocol::Ports(layout) => {
            let at = PortAddresses { region: map(Region::Ports)?, locks: state, stop };
            (Default::default(), PortClientArgument::new(*layout, at))
        }
    };
    Ok([ring.to_bytes(), ports.to_bytes()])
}

/// The warp that an offset in the packed memory belongs to, and the offset in that warp's part.
fn locate(memory_starts: &[usize], at: usize) -> (usize, usize) {
    let warp = memory_starts.partition_point(|&start| start <= at) - 1;
    (warp, at - memory_starts[warp])
}

impl ScriptKernel {
    pub(super) fn load(
        job: &Job,
        regions: &SimRegions,
        stopper: Option<Rc<Stopper>>,
    ) -> Result<Rc<Self>, LaunchError> {
        let (plan, machine) = (job.plan.clone(), Machine::new(|_| ()));
        let packed = Packed::new(&plan);
        let memory_starts: Rc<[usize]> = packed.memory_starts().into();
        let upload = |words: &[u64], name: &'static str| {
            let bytes = words.iter().flat_map(|word| word.to_le_bytes()).collect();
            let describe = move |at| format!("byte {at} of {name}");
            machine.map(SimMemory::new(bytes, Placement::Device, describe))
        };
        let starts = upload(&packed.starts, "the table of warps")?;
        let code = upload(&packed.code, "the scripts")?;
        let memory = SimMemory::new(packed.memory, Placement::Device, {
            let memory_starts = memory_starts.clone();
            move |at| {
                let (warp, at) = locate(&memory_starts, at);
                format!("byte {at} of warp {warp}'s memory")
            }
        });

        let [grid, block] = launch::shape(&plan);
        let mut launch = Launch::new(grid, block);
        let (arguments, warps) = (&mut launch.arguments, plan.warps.len());
        arguments.extend(client_arguments(&plan, regions, &machine)?);
        arguments.extend([starts, code, machine.map(memory)?].map(|at| at.to_le_bytes().into()));
        arguments.extend([warps as u32, plan.lanes].map(|count| count.to_le_bytes().into()));
        arguments.push(job.seed.to_le_bytes().into());
        Ok(Rc::new(Self {
            prepared: machine.load(job.case.kernel())?.prepare(kernel::ENTRY, &launch)?,
            lanes_left: Cell::new(warps * plan.lanes as usize),
            plan,
            regions: regions.clone(),
            memory,
            memory_starts,
            stopper,
        }))
    }

    pub(super) fn launch(self: Rc<Self>, monitor: Arc<Monitor>) -> Kernel {
        let watched = self.clone();
        observe_processors(move |core, sighting| watched.observe(&monitor, core, sighting));
        launch_processors(self.prepared.grid.named_by_warp(), move |block, index| {
            let thread = self.prepared.thread(block, index);
            let warp = block * Plan::WARPS_PER_BLOCK + index / WARP_LANES;
            // The other threads only fill their block, and end at once.
            if warp as usize >= self.plan.warps.len() || index % WARP_LANES >= self.plan.lanes {
                return thread;
            }
            Box::new(Lane { kernel: self.clone(), warp, thread, site: Site::default() })
        })
    }

    fn observe(&self, monitor: &Monitor, core: &mut Core, sighting: Sighting) {
        if sighting.memory == self.memory {
            if let Some(&[a, b, c, d]) = sighting.written
                && Script::is_mark(locate(&self.memory_starts, sighting.at).1)
            {
                core.mark(u32::from_le_bytes([a, b, c, d]).into());
            }
        } else if let Some(region) = self.regions.shared_region_of(sighting.memory)
            && let Some(message) =
                monitor.observe_kernel((core.party(), region), sighting, &(&*core, &self.regions))
        {
            core.raise(message);
        }
    }
}

impl Peek for (&Core<'_>, &SimRegions) {
    fn word(&self, region: Region, at: usize) -> u32 {
        let (core, regions) = self;
        get_u32(core.peek(regions.0[&region]), at)
    }
}

impl Clients for ScriptKernel {
    fn has_ended(&self) -> bool {
        self.lanes_left.get() == 0
    }

    fn take_results(&self) -> (Vec<Vec<u8>>, Talks) {
        if !self.has_ended() {
            return Default::default();
        }
        let mut memory = vec![0; self.memory.size()];
        self.memory.peek(0, &mut memory);
        (launch::unpack(&self.plan, &memory), Talks::default())
    }
}

/// A thread that has a script.
struct Lane {
    kernel: Rc<ScriptKernel>,
    warp: u32,
    thread: Box<dyn Processor>,
    /// Where its last turn ended.
    site: Site,
}

impl Processor for Lane {
    fn run(&mut self, core: &mut Core) -> Turn {
        let stopper = self.kernel.stopper.as_ref().filter(|stopper| stopper.stops(self.warp));
        if stopper.is_some_and(|stopper| stopper.halts(core)) {
            return Turn { stop: Stop::Switch, instructions: 0, site: self.site };
        }
        let turn = self.thread.run(core);
        self.site = turn.site;
        if turn.stop == Stop::Ended {
            self.kernel.lanes_left.update(|left| left - 1);
        }
        turn
    }

    fn outlook(&self, core: &Core) -> Outlook {
        self.thread.outlook(core)
    }
}
