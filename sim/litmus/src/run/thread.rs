//! A test's thread, as a processor of the engine.

use std::cell::RefCell;
use std::rc::Rc;

use warpcall_sim::{AtomicAccess, Core, Listing, Outlook, Processor, SimMemory, Site, Stop, Turn};
use warpcall_world::{LaneMask, Scope};

use super::WORD_BYTES;
use super::barriers::{Barriers, Ticket};
use super::state::State;
use crate::program::{Barrier, Instruction, Program, Strength, Thread};

/// A turn that synchronises with nobody ends after this many instructions.
const TURN_MAX: u32 = 64;

/// What the threads of one run have in common.
pub(super) struct Shared {
    pub(super) program: Rc<Program>,
    pub(super) memory: SimMemory,
    pub(super) listing: Listing,
    pub(super) barriers: RefCell<Barriers>,
    /// Each thread's, once it has ended.
    pub(super) last_registers: RefCell<Vec<Vec<i64>>>,
}

pub(super) struct Runner {
    shared: Rc<Shared>,
    index: usize,
    state: State,
    /// The narrowest of the engine's scopes that covers the thread's GPU.
    gpu_scope: Scope,
    awaited: Option<Ticket>,
    site: Site,
}

impl Runner {
    pub(super) fn new(shared: Rc<Shared>, index: usize) -> Self {
        let (threads, site) = (&shared.program.threads, shared.listing.site(0));
        let own = &threads[index];
        // The engine has one GPU. Beside others, one that runs a single block is just that block.
        let is_apart = threads.iter().any(|it| it.gpu != own.gpu)
            && threads.iter().all(|it| it.gpu != own.gpu || it.block == own.block);
        let gpu_scope = if is_apart { Scope::Block } else { Scope::Device };
        let state = State { next: 0, registers: own.registers.values.clone() };
        Self { shared, index, state, gpu_scope, awaited: None, site }
    }

    fn thread(&self) -> &Thread {
        &self.shared.program.threads[self.index]
    }

    fn scope(&self, scope: Scope) -> Scope {
        if scope == Scope::Device { self.gpu_scope } else { scope }
    }

    fn atomic(&self, location: usize, (order, scope): Strength) -> AtomicAccess {
        let (memory, at, scope) = (self.shared.memory, location * WORD_BYTES, self.scope(scope));
        AtomicAccess { memory, at, bytes: WORD_BYTES, order, scope, site: self.site }
    }

    fn divide_by_zero<T>(&self, core: &mut Core) -> Option<T> {
        core.fault("divides by zero", self.site);
        None
    }

    /// Does what `instruction` asks of the engine, and returns what it has read.
    fn perform(&mut self, instruction: Instruction, core: &mut Core) -> Option<i64> {
        let (memory, site) = (self.shared.memory, self.site);
        let mut read = 0;
        match instruction {
            Instruction::Compute { .. } | Instruction::Branch { .. } => {}
            Instruction::Load { location, strength, .. } => {
                read = match strength {
                    Some(strength) => core.load(self.atomic(location, strength), true)?,
                    None => core.read_word(memory, location * WORD_BYTES, site)?,
                };
            }
            Instruction::Store { location, value, strength } => {
                let value = self.state.value(value) as u64;
                match strength {
                    Some(strength) => core.store(self.atomic(location, strength), value, true)?,
                    None => core.write_word(memory, location * WORD_BYTES, value, site)?,
                }
            }
            Instruction::Update { location, change, strength, .. } => {
                let new = |old: u64| self.state.changed(change, old as i64).map(|new| new as u64);
                let access = self.atomic(location, strength);
                read = core.update_with(access, |old| new(old).unwrap_or(old))?;
                new(read).or_else(|| self.divide_by_zero(core))?;
            }
            Instruction::Fence(order, scope) => core.fence(order, self.scope(scope), site),
            Instruction::TotalFence(scope) => core.total_fence(self.scope(scope), site),
            Instruction::Barrier(barrier) => self.arrive(barrier, core)?,
        }
        Some(read as i64)
    }

    fn arrive(&mut self, barrier: Barrier, core: &mut Core) -> Option<()> {
        let (id, quorum) = (self.state.value(barrier.id), barrier.quorum);
        let quorum = quorum.map(|quorum| self.state.value(quorum));
        if quorum.is_some_and(|quorum| quorum < 1) {
            core.fault("gives a barrier a quorum below 1", self.site);
            return None;
        }
        let (mut barriers, threads) =
            (self.shared.barriers.borrow_mut(), &self.shared.program.threads);
        let ticket = barriers.arrive(threads, self.index, (barrier.instance, id, quorum), core);
        self.awaited = barrier.waits.then_some(ticket);
        Some(())
    }

    /// Whether it is past its last barrier. If not, it has been parked.
    fn try_leave_barrier(&mut self, core: &mut Core) -> bool {
        let (mut barriers, threads) =
            (self.shared.barriers.borrow_mut(), &self.shared.program.threads);
        self.awaited.take_if(|ticket| barriers.try_leave(threads, *ticket, core));
        self.awaited.is_none()
    }

    /// Runs one instruction. Returns why the turn ends there, if it does.
    fn step(&mut self, core: &mut Core) -> Option<Stop> {
        let Some(&(line, instruction)) = self.thread().code.get(self.state.next) else {
            self.shared.last_registers.borrow_mut()[self.index] = self.state.registers.clone();
            return Some(Stop::Ended);
        };
        self.site = self.shared.listing.site(line);
        let Some(read) = self.perform(instruction, core) else { return Some(Stop::Ended) };
        let retired =
            self.state.retire(instruction, read, &self.shared.program.threads[self.index]);
        if retired.or_else(|| self.divide_by_zero(core)).is_none() {
            return Some(Stop::Ended);
        }
        let is_private = matches!(
            instruction,
            Instruction::Compute { .. } | Instruction::Branch { .. } | Instruction::Fence(..)
        );
        (!is_private).then_some(Stop::Switch)
    }
}

impl Processor for Runner {
    fn run(&mut self, core: &mut Core) -> Turn {
        if !self.try_leave_barrier(core) {
            return Turn { stop: Stop::Switch, instructions: 1, site: self.site };
        }
        let ending = (1..=TURN_MAX).find_map(|count| Some((self.step(core)?, count)));
        let (stop, instructions) = ending.unwrap_or((Stop::Preempted, TURN_MAX));
        Turn { stop, instructions, site: self.site }
    }

    fn outlook(&self, core: &Core) -> Outlook {
        let words = core.peek(self.shared.memory).as_chunks::<WORD_BYTES>().0;
        if self.state.clone().spins(self.thread(), |at| i64::from_le_bytes(words[at])) {
            Outlook::Stuck { meets_lanes: LaneMask::EMPTY, meets_block: false }
        } else {
            Outlook::Open
        }
    }
}

/// Fills up a block that has fewer threads than the largest.
pub(super) struct Vacancy;

impl Processor for Vacancy {
    fn run(&mut self, _: &mut Core) -> Turn {
        Turn { stop: Stop::Ended, instructions: 1, site: Site::default() }
    }

    fn outlook(&self, _: &Core) -> Outlook {
        Outlook::Open
    }
}
