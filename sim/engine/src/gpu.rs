//! Kernels: blocks that become resident in turn, and lanes that run independently.

use std::future::poll_fn;
use std::panic::Location;
use std::pin::Pin;
use std::rc::Rc;
use std::task::Poll;

use warpcall_world::{Collective, Lane, LaneMask, Rendezvous, WarpMisuse};

use crate::agent::{AgentId, Home, Site, Sleeper, Slot, Wait};
use crate::engine::{Engine, switch, with_engine};
use crate::model::{Clock, View};
use crate::simulation::Body;
use crate::slab::Slab;

pub(crate) type LaneFuture = Pin<Box<dyn Future<Output = ()>>>;
pub(crate) type Program = Rc<dyn Fn(SimLane) -> LaneFuture>;

/// The shape of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    pub(crate) warps: u32,
    pub(crate) lanes: u32,
    pub(crate) warps_per_block: u32,
}

impl Grid {
    /// `warps` warps of 1 to 64 `lanes`, each a block of its own.
    pub fn new(warps: u32, lanes: u32) -> Self {
        Self { warps, lanes, warps_per_block: 1 }
    }

    /// Groups the warps into blocks of this many. The last may have fewer.
    pub fn warps_per_block(self, warps_per_block: u32) -> Self {
        Self { warps_per_block, ..self }
    }

    fn blocks(self) -> u32 {
        self.warps.div_ceil(self.warps_per_block)
    }
}

struct Launch {
    grid: Grid,
    program: Option<Program>,
    first_lane: AgentId,
    first_block: u32,
    started_blocks: u32,
    unfinished_blocks: u32,
    /// What the launching thread had done, and what the ended lanes did.
    before: Clock,
    after: Clock,
    /// What the lanes' own fences have made visible to the whole system.
    fenced: Clock,
    waiter: Option<Sleeper>,
}

pub(crate) struct Warp {
    pub(crate) rendezvous: Rendezvous,
    /// How many lanes are neither blocked nor ended.
    pub(crate) runnable: u32,
    slots: Vec<Slot>,
    live_lanes: u32,
    block: usize,
    after: Clock,
}

struct Block {
    launch: usize,
    number: u32,
    live_warps: u32,
}

pub(crate) struct Gpu {
    pub(crate) warps: Slab<Warp>,
    pub(crate) ended_blocks: Vec<bool>,
    pub(crate) resident_max: u32,
    resident: u32,
    blocks: Slab<Block>,
    launches: Vec<Launch>,
}

impl Gpu {
    pub(crate) fn new(resident_max: u32) -> Self {
        let (warps, blocks) = (Slab::default(), Slab::default());
        Self {
            warps,
            ended_blocks: Vec::new(),
            resident_max,
            resident: 0,
            blocks,
            launches: Vec::new(),
        }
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
    fn launch(&mut self, grid: Grid, program: Program) -> Option<usize> {
        let is_legal = (1..=64).contains(&grid.lanes) && grid.warps_per_block > 0;
        let first_block = self.gpu.ended_blocks.len() as u32;
        let first_lane = is_legal.then(|| self.roster.add_launch(grid, first_block))??;
        self.gpu.ended_blocks.resize((first_block + grid.blocks()) as usize, false);
        let mut before = Clock::default();
        self.agent().view.publish_into(&mut before);
        // A stream's kernel was enqueued earlier, and sees only what its stream has flushed.
        if !self.agent().view.is_stream {
            self.flush_for_launch(&mut before);
        }
        self.gpu.launches.push(Launch {
            grid,
            program: Some(program),
            first_lane,
            first_block,
            started_blocks: 0,
            unfinished_blocks: grid.blocks(),
            before,
            after: Clock::default(),
            fenced: Clock::default(),
            waiter: None,
        });
        self.fill_gpu();
        Some(self.gpu.launches.len() - 1)
    }

    fn fill_gpu(&mut self) {
        for launch in 0..self.gpu.launches.len() {
            while self.gpu.resident < self.gpu.resident_max && self.start_block(launch).is_some() {
                self.gpu.resident += 1;
            }
        }
    }

    fn start_block(&mut self, launch: usize) -> Option<()> {
        let state = &mut self.gpu.launches[launch];
        let Launch { grid, first_lane, first_block, started_blocks: index, .. } = *state;
        let program = state.program.clone().filter(|_| index < grid.blocks())?;
        let before = state.before.clone();
        state.started_blocks += 1;

        let first_warp = index * grid.warps_per_block;
        let live_warps = grid.warps_per_block.min(grid.warps - first_warp);
        let number = first_block + index;
        let block = self.gpu.blocks.insert(Block { launch, number, live_warps });
        for warp_number in first_warp..first_warp + live_warps {
            let warp = self.gpu.warps.insert(Warp {
                rendezvous: Rendezvous::new(LaneMask::first(grid.lanes)),
                runnable: grid.lanes,
                slots: Vec::new(),
                live_lanes: grid.lanes,
                block,
                after: Clock::default(),
            });
            for index in 0..grid.lanes {
                let id = first_lane + warp_number * grid.lanes + index;
                let view = View::new(id, Home::Block(number), before.clone());
                let body =
                    Body::UnstartedLane(program.clone(), SimLane { warp, warp_number, index });
                let slot = self.spawn(view, Some((warp, index)), body);
                self.gpu.warps[warp].slots.push(slot);
            }
        }
        Some(())
    }

    /// Notes that a lane has blocked or ended. Lanes wait for convergence only while one can run.
    pub(crate) fn rest_lane(&mut self, warp: usize) {
        let warp = &mut self.gpu.warps[warp];
        warp.runnable -= 1;
        let gathering = warp.rendezvous.gathering();
        if warp.runnable == 0 && !gathering.is_empty() {
            let slot = warp.slots[gathering.leader() as usize];
            self.wake_slot(slot);
        }
    }

    /// Wakes the lanes that are asleep only to save steps, and that a sibling may be held up by:
    /// those that wait to converge, and those that a collective waits for. A lane whose own flag
    /// never changes can still leave its loop on a vote.
    pub(crate) fn nudge_lanes(&mut self) {
        let mut nudged = Vec::new();
        for (_, agent) in self.agents.iter() {
            let Some((warp, lane)) = agent.lane else { continue };
            let Warp { rendezvous, slots, .. } = &self.gpu.warps[warp];
            match agent.wait {
                Some(Wait::Convergence) => nudged.push(slots[lane as usize]),
                Some(Wait::Collective(_)) => {
                    let missing = rendezvous.missing(lane).lanes().map(|lane| slots[lane as usize]);
                    nudged.extend(
                        missing.filter(|&slot| self.agents[slot].wait == Some(Wait::Flags)),
                    );
                }
                _ => {}
            }
        }
        nudged.into_iter().for_each(|slot| self.wake_slot(slot));
    }

    pub(crate) fn end_lane(&mut self, warp: usize, lane: u32) {
        let state = &mut self.gpu.warps[warp];
        self.agents[self.current].view.publish_into(&mut state.after);
        if let Some(fenced) = self.agents[self.current].view.fenced() {
            self.gpu.launches[self.gpu.blocks[state.block].launch].fenced.join(fenced);
        }
        state.live_lanes -= 1;
        match state.rendezvous.exit(lane) {
            Ok(groups) => groups.into_iter().for_each(|group| self.release_group(warp, group)),
            Err(misuse) => self.fault(&format!("ends while another lane {misuse}"), None),
        }
        self.rest_lane(warp);
        if self.gpu.warps[warp].live_lanes == 0 {
            self.end_warp(warp);
        }
    }

    fn end_warp(&mut self, warp: usize) {
        let warp = self.gpu.warps.remove(warp);
        let block = &mut self.gpu.blocks[warp.block];
        let launch = &mut self.gpu.launches[block.launch];
        launch.after.join(&warp.after);
        block.live_warps -= 1;
        if block.live_warps > 0 {
            return;
        }
        launch.unfinished_blocks -= 1;
        let waiter = launch.waiter.filter(|_| launch.unfinished_blocks == 0);
        self.gpu.ended_blocks[self.gpu.blocks.remove(warp.block).number as usize] = true;
        self.gpu.resident -= 1;
        self.fill_gpu();
        if let Some(waiter) = waiter {
            self.wake(waiter);
        }
    }

    /// Whether the kernel has ended. If not, the caller is blocked until it has.
    fn try_await_kernel(&mut self, launch: usize) -> bool {
        let state = &self.gpu.launches[launch];
        if state.unfinished_blocks == 0 || self.tearing_down {
            self.agents[self.current].view.learn(&state.after);
            self.agents[self.current].view.pass_on(&state.fenced);
            return true;
        }
        self.gpu.launches[launch].waiter = Some(self.block(Wait::Kernel));
        false
    }

    fn arrive(
        &mut self,
        lane: &SimLane,
        mask: LaneMask,
        operation: Collective,
        site: Site,
    ) -> Result<(), WarpMisuse> {
        match self.gpu.warps[lane.warp].rendezvous.arrive(lane.index, mask, operation)? {
            LaneMask::EMPTY => _ = self.block(Wait::Collective(site)),
            group => self.release_group(lane.warp, group),
        }
        Ok(())
    }

    fn release_group(&mut self, warp: usize, group: LaneMask) {
        let state = &self.gpu.warps[warp];
        if group.count() > 1 && state.rendezvous.operation(group.leader()) == Collective::Sync {
            let slots = group.lanes().map(|lane| state.slots[lane as usize]);
            let mut clock = Clock::default();
            // Joins come first: they are nearly free while the lanes still share one tree.
            slots.clone().for_each(|slot| clock.join(self.agents[slot].view.clock()));
            slots.clone().for_each(|slot| self.agents[slot].view.end_epoch_in(&mut clock));
            slots.for_each(|slot| self.agents[slot].view.adopt(&clock));
        }
        self.wake_lanes(warp, group);
    }

    fn wake_lanes(&mut self, warp: usize, lanes: LaneMask) {
        for lane in lanes.lanes() {
            self.wake_slot(self.gpu.warps[warp].slots[lane as usize]);
        }
    }

    /// The lane's converged group. Unless it has been drawn into one, it forms one now.
    fn converge(&mut self, lane: &SimLane) -> LaneMask {
        let rendezvous = &mut self.gpu.warps[lane.warp].rendezvous;
        if let Some(group) = rendezvous.result(lane.index) {
            return LaneMask(group);
        }
        let mut among = rendezvous.gathering();
        if among.count() > 1 && !self.scheduler.awaits_convergence() {
            among = among.lanes().filter(|_| self.scheduler.choose(2) == 0).collect();
        }
        let group = rendezvous.form_group(lane.index, among);
        self.trace(group.0);
        self.wake_lanes(lane.warp, group);
        group
    }
}

/// A kernel that has been launched.
#[must_use = "a kernel that is not waited for may never run"]
pub struct Kernel(Option<usize>);

/// Launches `program` on every lane of `grid`. Blocks start in order, as there is room for them.
/// Everything that the calling thread has done happens before the kernel.
pub fn launch<F>(grid: Grid, program: impl Fn(SimLane) -> F + 'static) -> Kernel
where
    F: Future<Output = ()> + 'static,
{
    let program: Program = Rc::new(move |lane| Box::pin(program(lane)));
    let launch = with_engine(|engine| engine.launch(grid, program.clone()));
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

/// One lane of a simulated kernel.
#[derive(Clone, Debug)]
pub struct SimLane {
    warp: usize,
    warp_number: u32,
    index: u32,
}

/// Gives way to the scheduler once.
fn switch_lane() -> impl Future<Output = ()> {
    let mut resumed = false;
    poll_fn(
        move |_| {
            if std::mem::replace(&mut resumed, true) { Poll::Ready(()) } else { Poll::Pending }
        },
    )
}

impl SimLane {
    /// Stops this lane for good, wherever it is. It has not ended, so its kernel never does.
    pub async fn halt(&self) {
        with_engine(|engine| engine.block(Wait::Halted));
        std::future::pending().await
    }
}

impl Lane for SimLane {
    fn index(&self) -> u32 {
        self.index
    }

    fn warp(&self) -> u32 {
        self.warp_number
    }

    fn step(&self) -> impl Future<Output = ()> {
        switch_lane()
    }

    async fn pause(&self) {
        with_engine(Engine::pause);
        switch_lane().await;
    }

    async fn converged(&self, key: u128) -> LaneMask {
        with_engine(|engine| {
            engine.gpu.warps[self.warp].rendezvous.gather(self.index, key);
            if engine.scheduler.awaits_convergence() {
                engine.block(Wait::Convergence);
            }
        });
        switch_lane().await;
        with_engine(|engine| engine.converge(self))
    }

    fn collective(&self, mask: LaneMask, operation: Collective) -> impl Future<Output = u64> {
        let site = Location::caller();
        async move {
            with_engine(|engine| {
                if let Err(misuse) = engine.arrive(self, mask, operation, site) {
                    engine.fault(&misuse.to_string(), Some(site));
                }
            });
            switch_lane().await;
            with_engine(|engine| engine.gpu.warps[self.warp].rendezvous.result(self.index))
                .expect("a lane is resumed only once its collective is over")
        }
    }
}
