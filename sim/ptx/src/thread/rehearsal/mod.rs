//! Working out a long stretch of arithmetic and reads for a whole warp at once.
//!
//! After a launch or a barrier, a warp's lanes stand at the same step. The first of them to have a turn
//! *rehearses* what follows for all. Each then makes only its reads, in its own turn, and takes its
//! registers from the *script*. If anything that was read has changed by then, it runs as usual.
//! So nobody can tell from a run whether it was rehearsed.

mod chorus;
mod script;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use warpcall_sim::Core;
use warpcall_world::LaneMask;

use self::chorus::Chorus;
use self::script::Act;
use super::{Identity, QUANTUM, State};
use crate::arithmetic::Row;
use crate::machine::Context;

/// Once this many warps of a launch have a stage at once, no more get one.
const STAGES_MAX: usize = 256;
/// A rehearsal takes as long for a few lanes as for all.
const LANES_MIN: u32 = 8;
/// A function with more is not rehearsed, which bounds a stage's memory.
const REGISTERS_MAX: usize = 512;
/// An act costs a lane about this many instructions, and another for every two registers.
const INSTRUCTIONS_SPENT: i64 = 16;
/// Rehearsing from a step ends for good when it has cost this many more than it has spared.
const LOSS_MAX: i64 = 256;

/// What the warps of a launch share.
#[derive(Default)]
pub(crate) struct Rehearsals {
    /// By block and warp.
    stages: BTreeMap<(u32, u32), Rc<RefCell<Stage>>>,
    is_crowded: bool,
    /// By the step that they start from, the instructions that they have spared less those spent.
    gains: BTreeMap<usize, i64>,
    /// The steps that have read something which then changed.
    restless_reads: BTreeSet<usize>,
}

/// What the lanes of a warp share.
#[derive(Default)]
pub(super) struct Stage {
    /// Those that wait for a rehearsal from step `start`, with their registers.
    offered: LaneMask,
    start: usize,
    registers: Vec<Row>,
    /// Those that it was built for, and that have not started yet.
    unstarted: LaneMask,
    /// Those that the script is for.
    cast: LaneMask,
    script: Vec<Act>,
}

impl Identity {
    fn warp(self) -> (u32, u32) {
        (self.block, self.thread / 32)
    }
}

impl Rehearsals {
    fn is_worthwhile(&self, start: usize, registers: usize) -> bool {
        registers <= REGISTERS_MAX && self.gains.get(&start).is_none_or(|&gain| gain > -LOSS_MAX)
    }

    fn build_stage(
        &mut self,
        identity: Identity,
        build: impl FnOnce() -> Stage,
    ) -> Option<Rc<RefCell<Stage>>> {
        self.is_crowded |= self.stages.len() == STAGES_MAX;
        (!self.is_crowded).then_some(())?;
        Some(self.stages.entry(identity.warp()).or_insert(Rc::new(build().into())).clone())
    }
}

impl Stage {
    fn rehearse(&mut self, identity: Identity, context: &Context, core: &Core) {
        let Rehearsals { gains, restless_reads, .. } = &mut *context.rehearsals.borrow_mut();
        let (lanes, gain) =
            (std::mem::take(&mut self.offered), gains.entry(self.start).or_default());
        let spent = INSTRUCTIONS_SPENT + self.registers.len() as i64 / 2;
        self.cast = if lanes.count() < LANES_MIN { LaneMask::EMPTY } else { lanes };
        if self.cast.is_empty() {
            *gain -= spent;
            return;
        }
        // The other lanes copy the leader, so that no step has to tell them apart.
        let (leader, first) = (lanes.leader(), identity.thread - identity.lane());
        let mut identities = [Identity { thread: first + leader, ..identity }; _];
        for (lane, identity) in (0..).zip(&mut identities) {
            if lanes.contains(lane) {
                identity.thread = first + lane;
            } else {
                self.registers.iter_mut().for_each(|it| it[lane as usize] = it[leader as usize]);
            }
        }
        let mut chorus =
            Chorus::new((&mut self.registers, identities), restless_reads, context, core);
        let mut next = Some(self.start);
        self.script.clear();
        while let Some(start) = next.filter(|_| script::has_room(&self.script)) {
            let act = chorus.act(start);
            *gain += i64::from(act.instructions) - spent;
            next = (act.instructions >= QUANTUM).then_some(act.end);
            self.script.push(act);
        }
    }
}

impl State {
    /// The thread has just started, before a long stretch.
    #[inline(never)]
    pub(super) fn join_rehearsal(&mut self, context: &Context) {
        let (rehearsals, start) = (&mut *context.rehearsals.borrow_mut(), self.stack.next);
        self.stage = rehearsals.stages.get(&self.identity.warp()).cloned().or_else(|| {
            let threads: u32 = context.launch.block.iter().product();
            let lanes =
                LaneMask::first(threads.saturating_sub(self.identity.thread / 32 * 32).min(32));
            let count = self.stack.registers_mut().len();
            (lanes.count() >= LANES_MIN && rehearsals.is_worthwhile(start, count)).then_some(())?;
            rehearsals.build_stage(self.identity, || {
                let registers = vec![[0; _]; count];
                Stage { offered: lanes, unstarted: lanes, start, registers, ..Stage::default() }
            })
        });
        // A stage that was built at a barrier has nothing for a thread that starts.
        let lane = LaneMask::only(self.identity.lane());
        if let Some(mut stage) = self.stage.as_ref().map(|stage| stage.borrow_mut())
            && stage.unstarted.0 & lane.0 != 0
        {
            stage.unstarted.0 &= !lane.0;
            self.next_act = Some(0);
        }
    }

    /// The thread has come to a barrier, after which a long stretch starts at step `start`.
    #[inline(never)]
    pub(super) fn offer_for_rehearsal(&mut self, start: usize, context: &Context) -> Option<()> {
        let (rehearsals, registers) =
            (&mut *context.rehearsals.borrow_mut(), self.stack.registers_mut());
        if self.stage.is_none() {
            rehearsals.is_worthwhile(start, registers.len()).then_some(())?;
            let known = rehearsals.stages.get(&self.identity.warp()).cloned();
            self.stage = known.or_else(|| rehearsals.build_stage(self.identity, Stage::default));
        }
        let (stage, lane) = (&mut *self.stage.as_ref()?.borrow_mut(), self.identity.lane());
        if stage.offered.is_empty() {
            rehearsals.is_worthwhile(start, registers.len()).then_some(())?;
            stage.start = start;
            stage.registers.resize(registers.len(), [0; _]);
        }
        (stage.start == start).then_some(())?;
        stage.registers.iter_mut().zip(registers).for_each(|(row, it)| row[lane as usize] = *it);
        stage.offered.0 |= LaneMask::only(lane).0;
        self.next_act = Some(0);
        Some(())
    }

    /// Begins a turn at step `next` with an act of the script, if that still holds. Returns the step
    /// to go on from, unless there was a finding.
    #[inline(never)]
    pub(super) fn perform(
        &mut self,
        (act, next): (u8, usize),
        context: &Context,
        core: &mut Core,
        instructions: &mut u32,
    ) -> Option<usize> {
        let Some(mut stage) = self.stage.as_ref().map(|it| it.borrow_mut()) else {
            return Some(next);
        };
        let lane = self.identity.lane();
        if stage.offered.contains(lane) {
            stage.rehearse(self.identity, context, core);
        }
        let Stage { script, cast, .. } = &*stage;
        let is_due = |it: &&Act| cast.contains(lane) && it.start == next;
        let Some(due) = script.get(usize::from(act)).filter(is_due) else { return Some(next) };
        if let Some(source) = due.outdated(context, core) {
            context.rehearsals.borrow_mut().restless_reads.insert(source.first_step);
            return Some(next);
        }
        let performed = due.perform(lane, self.stack.registers_mut(), core);
        *instructions = performed.err().unwrap_or(due.instructions);
        self.next_act = Some(act + 1).filter(|&act| usize::from(act) < script.len());
        performed.ok().map(|()| due.end)
    }

    /// The thread has ended. The last lane to leave a stage takes it down.
    #[inline]
    pub(super) fn leave_stage(&mut self, context: &Context) {
        if let Some(stage) = self.stage.take()
            && Rc::strong_count(&stage) == 2
            && stage.borrow().unstarted.is_empty()
        {
            context.rehearsals.borrow_mut().stages.remove(&self.identity.warp());
        }
    }
}
