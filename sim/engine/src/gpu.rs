//! Kernels, and their blocks, which become resident in turn.

use std::rc::Rc;

use crate::agent::{AgentId, Home, Sleeper, Wait};
use crate::barrier::Barrier;
use crate::driver::Body;
use crate::engine::{Engine, switch, with_engine};
use crate::fence::HeldFence;
use crate::lane::LaneFuture;
use crate::model::{Clock, Message};
use crate::slab::Slab;
use crate::warp::Warp;
use crate::{Grid, Processor, SimLane, SimMemory, Site};

/// A launch of processors starts this many blocks, or this many warps if that is more. Further
/// blocks replace those that end, or join those that wait. A late start is as legal as any, and
/// keeps the running threads in the CPU's cache.
const EAGER_BLOCKS: u32 = 8;
const EAGER_WARPS: u32 = 64;

/// What makes the code of each of a launch's lanes.
#[derive(Clone)]
pub(crate) enum Program {
    Lanes(Rc<dyn Fn(SimLane) -> LaneFuture>),
    /// It is given the block's number, and the thread's within the block.
    Processors(Rc<dyn Fn(u32, u32) -> Box<dyn Processor>>),
}

/// Where a launch's threads run, and what reports call them.
#[derive(Clone, Debug)]
pub enum Origin {
    /// On the GPU. A name is worth giving if there are several kernels.
    Kernel(Option<String>),
    /// On the CPU, as the host thread of this name. It acts at system scope, takes up no room on the
    /// GPU, and cannot touch its memory.
    Host(String),
}

struct Launch {
    grid: Grid,
    is_on_host: bool,
    program: Option<Program>,
    first_lane: AgentId,
    first_block: u32,
    started_blocks: u32,
    ended_blocks: u32,
    /// How many of its blocks run at once, if the GPU has room.
    width: u32,
    /// What the launching thread had done, and what the ended lanes did.
    before: Rc<Clock>,
    after: Clock,
    /// What the lanes' own fences have made visible to the whole system.
    fenced: Clock,
    waiter: Option<Sleeper>,
}

impl Launch {
    fn room_for_a_block(&self) -> u32 {
        (!self.is_on_host).into()
    }
}

pub(crate) struct Block {
    launch: usize,
    number: u32,
    first_lane: AgentId,
    /// Those that have not ended.
    pub(crate) warps: Vec<usize>,
    pub(crate) warp_count: u32,
    pub(crate) ended_lanes: u32,
    /// What the ended warps did.
    pub(crate) after: Clock,
    pub(crate) barriers: Vec<Barrier>,
    /// Its shared variables, each once it has been touched.
    pub(crate) shared: Vec<Option<SimMemory>>,
}

#[derive(Default)]
pub(crate) struct Gpu {
    pub(crate) warps: Slab<Warp>,
    pub(crate) blocks: Slab<Block>,
    pub(crate) ended_blocks: Vec<bool>,
    pub(crate) resident_max: u32,
    /// What the sequentially consistent fences have released.
    pub(crate) total_fences: Message,
    pub(crate) held_fences: Vec<HeldFence>,
    resident: u32,
    launches: Vec<Launch>,
    /// The first this many have started all their blocks.
    started_launches: usize,
}

impl Gpu {
    pub(crate) fn new(resident_max: u32) -> Self {
        Self { resident_max, ..Self::default() }
    }

    pub(crate) fn unstarted_blocks(&self) -> u32 {
        self.launches.iter().map(|launch| launch.grid.blocks() - launch.started_blocks).sum()
    }

    /// Programs hold the user's values, whose destructors must not run inside the engine.
    pub(crate) fn take_programs(&mut self) -> Vec<Program> {
        self.launches.iter_mut().filter_map(|launch| launch.program.take()).collect()
    }
}

impl Engine {
    fn launch(&mut self, grid: Grid, program: Program, origin: &Origin) -> Option<usize> {
        let lanes_max = if matches!(program, Program::Lanes(_)) { 64 } else { 32 };
        let is_legal = (1..=lanes_max).contains(&grid.lanes) && grid.warps_per_block > 0;
        let first_block = self.gpu.ended_blocks.len() as u32;
        let first_lane = is_legal.then(|| self.roster.add_launch(grid, first_block, origin))??;
        self.gpu.ended_blocks.resize((first_block + grid.blocks()) as usize, false);
        let mut before = Clock::default();
        self.agent().view.publish_into(&mut before);
        // A stream's kernel was enqueued earlier, and sees only what its stream has flushed.
        if !self.agent().view.is_stream {
            self.flush_for_launch(&mut before);
        }
        let width = match program {
            Program::Lanes(_) => u32::MAX,
            Program::Processors(_) => EAGER_BLOCKS.max(EAGER_WARPS / grid.warps_per_block),
        };
        self.gpu.launches.push(Launch {
            grid,
            is_on_host: matches!(origin, Origin::Host(_)),
            program: Some(program),
            first_lane,
            first_block,
            started_blocks: 0,
            ended_blocks: 0,
            width,
            before: Rc::new(before),
            after: Clock::default(),
            fenced: Clock::default(),
            waiter: None,
        });
        self.fill_gpu();
        Some(self.gpu.launches.len() - 1)
    }

    fn fill_gpu(&mut self) {
        let Gpu { launches, started_launches: started, .. } = &mut self.gpu;
        while launches.get(*started).is_some_and(|it| it.started_blocks == it.grid.blocks()) {
            *started += 1;
        }
        for launch in *started..launches.len() {
            let room = self.gpu.launches[launch].room_for_a_block();
            while room <= self.gpu.resident_max - self.gpu.resident
                && self.start_block(launch).is_some()
            {
                self.gpu.resident += room;
            }
        }
    }

    /// Starts more of the blocks that there is room for. Returns whether there were any.
    pub(crate) fn widen_launches(&mut self) -> bool {
        let resident = self.gpu.resident;
        for launch in &mut self.gpu.launches {
            launch.width =
                launch.width.max((launch.started_blocks - launch.ended_blocks).saturating_mul(2));
        }
        self.fill_gpu();
        self.gpu.resident > resident
    }

    fn start_block(&mut self, launch: usize) -> Option<()> {
        let state = &mut self.gpu.launches[launch];
        let Launch { grid, first_lane, first_block, started_blocks: index, .. } = *state;
        let is_wanted = index < grid.blocks() && index - state.ended_blocks < state.width;
        let program = state.program.as_ref().filter(|_| is_wanted)?.clone();
        let (before, number) = (state.before.clone(), first_block + index);
        let home = if state.is_on_host { Home::Host } else { Home::Block(number) };
        state.started_blocks += 1;

        let first_warp = index * grid.warps_per_block;
        let warp_count = grid.warps_per_block.min(grid.warps - first_warp);
        let block = self.gpu.blocks.insert(Block {
            launch,
            number,
            first_lane: first_lane + first_warp * grid.lanes,
            warps: Vec::new(),
            warp_count,
            ended_lanes: 0,
            after: Clock::default(),
            barriers: Vec::new(),
            shared: Vec::new(),
        });
        for warp_number in first_warp..first_warp + warp_count {
            let lanes = grid.lanes_of(warp_number);
            let first_lane = first_lane + warp_number * grid.lanes;
            let warp = self.gpu.warps.insert(Warp::new(lanes, first_lane, block));
            self.gpu.blocks[block].warps.push(warp);
            let site = matches!(program, Program::Processors(_)).then_some(Site::UNSTARTED);
            let seat = |lane| {
                let slot = self.agents.insert(first_lane + lane, home, &before);
                let agent = &mut self.agents[slot];
                (agent.seat, agent.block, agent.site) =
                    (Some((warp as u32, lane)), block as u32, site);
                slot
            };
            let slots: Vec<_> = (0..lanes).map(seat).collect();
            self.scheduler.admit_all(&slots, first_lane, home == Home::Host);
            if let Program::Lanes(make) = &program {
                let body =
                    |index| Body::UnstartedLane(make.clone(), SimLane { warp_number, index });
                self.spawned.extend(slots.iter().copied().zip((0..lanes).map(body)));
            }
            self.gpu.warps[warp].slots = slots;
        }
        Some(())
    }

    /// The current agent's code, if it is a processor that has not had a turn.
    #[inline]
    pub(crate) fn make_processor(&self) -> Option<Box<dyn Processor>> {
        let agent =
            Some(&self.agents[self.current]).filter(|it| it.site == Some(Site::UNSTARTED))?;
        let block = &self.gpu.blocks[agent.block as usize];
        let launch = &self.gpu.launches[block.launch];
        let Some(Program::Processors(make)) = &launch.program else { return None };
        Some(make(block.number - launch.first_block, agent.view.id - block.first_lane))
    }

    /// The current lane is ending.
    #[inline]
    pub(crate) fn keep_fences_for_launch(&mut self, warp: usize) {
        if let Some(fenced) = self.agents[self.current].view.fenced() {
            let launch = self.gpu.blocks[self.gpu.warps[warp].block].launch;
            self.gpu.launches[launch].fenced.join(fenced);
        }
    }

    #[inline(never)]
    pub(crate) fn end_warp(&mut self, index: usize) {
        let warp = self.gpu.warps.remove(index);
        let (block_index, block) = (warp.block, &mut self.gpu.blocks[warp.block]);
        warp.end_in(&mut block.after);
        block.warps.retain(|&live| live != index);
        if block.warps.is_empty() {
            self.end_block(block_index);
        } else {
            self.stop_awaiting_warp(block_index);
        }
    }

    fn end_block(&mut self, block: usize) {
        let block = self.gpu.blocks.remove(block);
        let launch = &mut self.gpu.launches[block.launch];
        launch.after.join(&block.after);
        launch.ended_blocks += 1;
        let waiter = launch.waiter.filter(|_| launch.ended_blocks == launch.grid.blocks());
        self.gpu.resident -= launch.room_for_a_block();
        block.shared.into_iter().flatten().for_each(|memory| self.free(memory));
        self.gpu.ended_blocks[block.number as usize] = true;
        self.fill_gpu();
        if let Some(waiter) = waiter {
            self.wake(waiter);
        }
    }

    /// Whether the kernel has ended. If not, the caller is blocked until it has.
    fn try_await_kernel(&mut self, launch: usize) -> bool {
        let state = &self.gpu.launches[launch];
        if state.ended_blocks == state.grid.blocks() || self.tearing_down {
            self.agents[self.current].view.learn(&state.after);
            self.agents[self.current].view.pass_on(&state.fenced);
            return true;
        }
        self.gpu.launches[launch].waiter = Some(self.block(Wait::Kernel));
        false
    }
}

/// A kernel that has been launched.
#[must_use = "a kernel that is not waited for may never run"]
pub struct Kernel(Option<usize>);

pub(crate) fn start(grid: Grid, program: Program, origin: &Origin) -> Kernel {
    let launch = with_engine(|engine| engine.launch(grid, program.clone(), origin));
    if launch.is_none() {
        with_engine(|engine| engine.fault(&format!("launches the impossible {grid:?}"), None));
    }
    switch();
    Kernel(launch)
}

impl Kernel {
    /// Blocks the calling host thread until every lane has ended, which then happens before it.
    pub fn wait(self) {
        while self.0.is_some_and(|launch| !with_engine(|engine| engine.try_await_kernel(launch))) {
            switch();
        }
    }
}
