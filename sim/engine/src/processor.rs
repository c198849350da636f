//! Lanes that interpret some other instruction set, and what they can ask of the engine.
//!
//! A payload access is no switch point here. One whose outcome depended on the schedule would be a
//! race, which is found in any order.

use std::rc::Rc;

use warpcall_world::{Collective, LaneMask, Order, Scope};

use crate::accesses::Atomic;
use crate::agent::{Home, Wait};
use crate::engine::Engine;
use crate::gpu::{Program, start};
use crate::model::Word;
use crate::{
    Arrival, Exchange, FindingKind, Grid, Kernel, Origin, Placement, SimMemory, Site, Tally,
};

/// This many instructions that synchronise with nobody count as one step.
pub const INSTRUCTIONS_PER_STEP: u32 = 16;

/// One thread of a kernel. It need not say where it spins, as the engine notices that. Its destructor
/// must not use anything simulated.
pub trait Processor {
    /// Runs up to and including its next synchronising operation, or for a bounded while.
    fn run(&mut self, core: &mut Core) -> Turn;

    /// What it would do if no memory changed any more.
    fn outlook(&self, core: &Core) -> Outlook;

    /// Takes the place of its destructor once it has ended, so that it can be kept for another thread.
    fn retire(self: Box<Self>) {}
}

/// How one [`Processor::run`] went.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Turn {
    pub stop: Stop,
    pub instructions: u32,
    /// Where the thread stands now.
    pub site: Site,
}

/// Why a turn ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// It synchronised, and may be blocked. In the plain schedule others now go first, so a warp
    /// keeps in step as it tends to on hardware.
    Switch,
    /// It has run for long enough.
    Preempted,
    /// The thread has ended, or caused a finding.
    Ended,
}

/// What a thread would do if no memory changed any more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outlook {
    /// It might end, or change memory.
    Open,
    /// It certainly would not, provided that the same holds for those whom it keeps meeting.
    #[allow(missing_docs)]
    Stuck { meets_lanes: LaneMask, meets_block: bool },
}

/// Where an atomic access goes, and how it is ordered.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct AtomicAccess {
    pub memory: SimMemory,
    pub at: usize,
    /// 1, 2, 4 or 8. Values have no more bits than that.
    pub bytes: usize,
    pub order: Order,
    pub scope: Scope,
    pub site: Site,
}

impl From<AtomicAccess> for Atomic {
    fn from(AtomicAccess { memory, at, bytes, order, scope, site }: AtomicAccess) -> Self {
        Self {
            region: memory.region,
            word: Word { at, bytes },
            order,
            scope,
            site,
            may_be_late: false,
        }
    }
}

/// Launches a processor for each thread of `grid`, whose warps have 32 lanes at most. `make` is given
/// the block's number and the thread's within it, and must not use anything simulated.
pub fn launch_processors(
    grid: Grid,
    make: impl Fn(u32, u32) -> Box<dyn Processor> + 'static,
) -> Kernel {
    launch_processors_as(&Origin::Kernel(None), grid, make)
}

/// The same under a name, or on the host.
pub fn launch_processors_as(
    origin: &Origin,
    grid: Grid,
    make: impl Fn(u32, u32) -> Box<dyn Processor> + 'static,
) -> Kernel {
    start(grid, Program::Processors(Rc::new(make)), origin)
}

/// The engine, for the length of one thread's turn. Nothing else that is simulated may be used
/// meanwhile. A call that yields `None` has ended the run with a finding.
pub struct Core<'a> {
    pub(crate) engine: &'a mut Engine,
    block: usize,
    /// The run is known to be [quiet](Engine::is_quiet).
    pub(crate) is_quiet: bool,
}

impl<'a> Core<'a> {
    /// That of the engine's current agent.
    #[inline(always)]
    pub(crate) fn new(engine: &'a mut Engine, is_quiet: bool) -> Self {
        Self { block: engine.agent().block as usize, is_quiet, engine }
    }

    /// The newest bytes, unseen by the model, up to the end of the last 32-bit word.
    #[inline(always)]
    pub fn peek(&self, memory: SimMemory) -> &[u8] {
        &self.engine.regions[memory.region].bytes
    }

    /// A number that changes whenever those bytes may have.
    #[inline(always)]
    pub fn version(&self, memory: SimMemory) -> u64 {
        self.engine.regions[memory.region].bytes.version()
    }

    /// Whether the run is logged or observed.
    #[inline(always)]
    pub fn is_watched(&self) -> bool {
        self.engine.is_watched()
    }

    /// What reports call the byte at `at`.
    pub fn name(&self, memory: SimMemory, at: usize) -> String {
        self.engine.name(memory.region, at)
    }

    /// An atomic load. The turn must end after it, as after a store or an update. Several in one turn
    /// that may not be stale act as one wide load.
    pub fn load(&mut self, access: AtomicAccess, may_be_stale: bool) -> Option<u64> {
        self.show_atomic(access, None);
        self.engine.load_and_poll(access.into(), may_be_stale)
    }

    /// An atomic store. Several in one turn that may not be late act as one wide store.
    pub fn store(&mut self, access: AtomicAccess, value: u64, may_be_late: bool) -> Option<()> {
        self.show_atomic(access, Some(value));
        self.engine.store_with_effect(Atomic { may_be_late, ..access.into() }, value)
    }

    /// An atomic read-modify-write, whose `new` value was worked out from a [`peek`](Self::peek) in
    /// this turn.
    pub fn update(&mut self, access: AtomicAccess, old: u64, new: u64) -> Option<()> {
        self.show_atomic(access, (new != old).then_some(new));
        self.engine.update_or_poll(access.into(), new)
    }

    /// A fence that acquires, releases or both.
    pub fn fence(&mut self, order: Order, scope: Scope, site: Site) {
        self.engine.fence(order, scope, site);
    }

    /// A sequentially consistent fence. The turn must end after it.
    pub fn total_fence(&mut self, scope: Scope, site: Site) {
        self.engine.reach_total_fence(scope, site);
    }

    /// The block's shared variable number `index`, if it has been [made](Self::make_shared).
    #[inline(always)]
    pub fn shared(&self, index: usize) -> Option<SimMemory> {
        *self.engine.gpu.blocks[self.block].shared.get(index)?
    }

    /// Makes it, zeroed. It lasts as long as the block.
    pub fn make_shared(
        &mut self,
        index: usize,
        size: usize,
        describe: Rc<dyn Fn(usize) -> String>,
    ) -> SimMemory {
        let (block, memory) =
            (self.block, self.engine.allocate(vec![0; size], Placement::Shared, describe));
        let shared = &mut self.engine.gpu.blocks[block].shared;
        shared.resize(shared.len().max(index + 1), None);
        *shared[index].insert(memory)
    }

    /// Allocates zeroed device memory, or pinned memory for a host thread.
    pub fn allocate(&mut self, size: usize, describe: Rc<dyn Fn(usize) -> String>) -> SimMemory {
        self.engine.note_effect();
        let is_host = self.engine.agent().view.home == Home::Host;
        let placement = if is_host { Placement::Pinned } else { Placement::Device };
        self.engine.allocate(vec![0; size], placement, describe)
    }

    /// Frees that, which races like a write to all of it. The handle must not be used again.
    pub fn free(&mut self, memory: SimMemory, site: Site) -> Option<()> {
        self.engine.check_freeing(memory.region, site)?;
        self.engine.free(memory);
        self.engine.note_effect();
        Some(())
    }

    /// Enters a barrier of the lanes of `mask`. The turn must end, and the next begins after it.
    pub fn sync_warp(&mut self, mask: LaneMask, site: Site) {
        self.engine.arrive(mask, Collective::Sync, site);
    }

    /// Offers `value` to the lanes of `mask` that make the same `kind` of exchange. The turn must
    /// end, and the next can take the result.
    #[inline]
    pub fn offer(&mut self, mask: LaneMask, kind: u32, value: u64, site: Site) {
        self.engine.arrive(mask, Collective::Exchange { kind, value }, site);
    }

    /// Makes this warp's exchanges order memory from now on, as its barriers do.
    pub fn order_exchanges(&mut self) {
        let (warp, _) = self.engine.seat();
        self.engine.gpu.warps[warp].orders_exchanges = true;
    }

    /// What the exchange that ended the last turn came to.
    #[inline]
    pub fn take_exchange(&mut self) -> Option<Rc<Exchange>> {
        self.engine.agent().exchange.take()
    }

    /// Enters a barrier of the block. The turn must end, and the next begins after it.
    #[inline(always)]
    pub fn reach_barrier(&mut self, arrival: Arrival) {
        self.engine.reach_barrier(arrival);
    }

    /// How many of the block's threads have ended.
    #[inline]
    pub fn ended_threads(&self) -> u32 {
        self.engine.gpu.blocks[self.block].ended_lanes
    }

    /// How the barrier that ended the last turn voted.
    pub fn tally(&self) -> Tally {
        self.engine.gpu.warps[self.engine.seat().0].arrivals.tally
    }

    /// Offers this lane for a converged group of those with the same `key`. When a warp stands at
    /// several keys, the lowest goes first. The turn must end, and the next must ask who it is with.
    pub fn gather(&mut self, key: u128) {
        self.engine.gather(key);
    }

    /// The group that [`gather`](Self::gather) led to.
    pub fn converged(&mut self) -> LaneMask {
        self.engine.converge()
    }

    /// The GPU's clock. The turn must end after it, as this may be a spin.
    pub fn nanoseconds(&mut self, site: Site) -> u64 {
        self.engine.read_device_clock(site)
    }

    /// Lets this much pass on the thread's clock.
    pub fn sleep(&mut self, nanoseconds: u64) {
        self.engine.sleep_on_device(nanoseconds);
    }

    /// Counts work that takes longer than an instruction towards the step limit.
    pub fn spend(&mut self, steps: usize) {
        self.engine.spent_steps += steps as u64;
    }

    /// Stops this thread for good once its turn ends. It has not ended, so its kernel never does.
    pub fn halt(&mut self) {
        self.engine.block(Wait::Halted);
    }

    /// Ends the run with a fault. `did` follows the thread's name.
    pub fn fault(&mut self, did: &str, site: Site) {
        // A whole launch can fault alike. Only the first is told, so the rest search no journal.
        let is_first = self.engine.suspended.is_none();
        let lines = if is_first { self.engine.describe_stale_loads() } else { Vec::new() };
        self.engine.suspend_for(did, site, &lines);
    }

    /// Ends the run because the thread has come to something that cannot be simulated.
    pub fn refuse(&mut self, did: &str, site: Site) {
        self.engine.blame(FindingKind::Refusal, did, Some(site));
    }
}
