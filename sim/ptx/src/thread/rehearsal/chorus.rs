//! Running [shortcuts](crate::shortcut) in all lanes at once, for as long as they go the same way
//! and change nothing but their registers.

use std::array::from_fn;
use std::collections::BTreeSet;
use std::mem::take;
use std::rc::Rc;

use warpcall_sim::{Core, WarpReads};
use warpcall_world::Memory;

use super::script::{Act, Cue, Source};
use crate::arithmetic::Row;
use crate::code::{Register, ZERO};
use crate::machine::Context;
use crate::shortcut::{Kind, Shortcut};
use crate::thread::sprint::{ask, compute, find};
use crate::thread::stack::number;
use crate::thread::{Identity, QUANTUM};

/// An act reads no more allocations than this, since each lane checks them all.
const SOURCES_MAX: usize = 16;

/// The lanes of a warp, and what they have read in the act that is under way.
pub(super) struct Chorus<'a> {
    registers: &'a mut [Row],
    identities: Row<Identity>,
    /// The steps to stop at.
    restless_reads: &'a BTreeSet<usize>,
    context: &'a Context,
    core: &'a Core<'a>,
    sources: Vec<Source>,
    series: Vec<WarpReads>,
    cues: Vec<Cue>,
}

impl<'a> Chorus<'a> {
    pub(super) fn new(
        (registers, identities): (&'a mut [Row], Row<Identity>),
        restless_reads: &'a BTreeSet<usize>,
        context: &'a Context,
        core: &'a Core<'a>,
    ) -> Self {
        let (sources, series, cues) = Default::default();
        Self { registers, identities, restless_reads, context, core, sources, series, cues }
    }

    /// Runs from step `start`, and no further than a lane's own turn would.
    pub(super) fn act(&mut self, start: usize) -> Act {
        let shortcuts = &self.context.shortcuts[..];
        let (mut at, mut base) = (start, shortcuts[start].instructions_before.wrapping_neg());
        let instructions = loop {
            let this = &shortcuts[at];
            let instructions = base.wrapping_add(this.instructions_before);
            match self.run(this, at, instructions) {
                Some(false) => at += 1,
                Some(true) => (at, base) = (this.c as usize, base.wrapping_add(this.b)),
                None => break instructions,
            }
        };
        Act {
            start,
            end: at,
            instructions,
            sources: take(&mut self.sources),
            series: self.series.drain(..).map(Rc::new).collect(),
            cues: take(&mut self.cues),
            registers: self.registers.to_vec(),
        }
    }

    /// Returns whether it jumps, unless it is left to each lane.
    #[inline(always)]
    fn run(&mut self, this: &Shortcut, at: usize, instructions: u32) -> Option<bool> {
        let (registers, context) = (&*self.registers, self.context);
        let row = |register: Register| &registers[register as usize];
        self.registers[this.to as usize] = match (this.primitive, this.kind) {
            // An immediate is worth loops of its own: a shift vectorises only by one amount.
            (Some(primitive), _) if this.b == ZERO => {
                primitive.apply_to_rows(this.is_negated, row(this.a), |_| this.flip, row(this.c))
            }
            (Some(primitive), _) => {
                let b = row(this.b);
                primitive.apply_to_rows(
                    this.is_negated,
                    row(this.a),
                    |lane| b[lane] ^ this.flip,
                    row(this.c),
                )
            }
            (_, Kind::Compute) => {
                let operation = &context.program.steps[at].operation;
                from_fn(|lane| compute(operation, |register| registers[register as usize][lane]))
            }
            (_, Kind::Ask | Kind::Thread) => {
                from_fn(|lane| ask(at, &self.identities[lane], context))
            }
            (_, Kind::BlockSize | Kind::Block | Kind::Argument4 | Kind::Argument8) => {
                [ask(at, &self.identities[0], context); _]
            }
            (_, Kind::Unwritten) => {
                let (source, _) = self.locate::<1, false>(this, at)?;
                let source = &mut self.sources[source];
                self.core.is_pristine(source.memory).then_some(())?;
                source.must_be_pristine = true;
                return Some(false);
            }
            _ if instructions >= QUANTUM => return None,
            (_, Kind::Branch) => {
                let conditions = row(this.a);
                let differences = conditions.iter().fold(0, |any, it| any | it ^ conditions[0]);
                return (differences == 0).then_some(conditions[0] != this.flip);
            }
            (_, Kind::ReadGlobal4) => self.read::<4, false>(this, at, instructions)?,
            (_, Kind::ReadGlobal8) => self.read::<8, false>(this, at, instructions)?,
            (_, Kind::ReadShared4) => self.read::<4, true>(this, at, instructions)?,
            (_, Kind::ReadShared8) => self.read::<8, true>(this, at, instructions)?,
            _ => return None,
        };
        Some(false)
    }

    /// The source and the offsets of legal accesses that all go to one allocation.
    #[inline(always)]
    fn locate<const BYTES: usize, const IS_SHARED: bool>(
        &mut self,
        this: &Shortcut,
        step: usize,
    ) -> Option<(usize, Row<u32>)> {
        if self.sources.len() == SOURCES_MAX || self.restless_reads.contains(&step) {
            return None;
        }
        let (bases, sources) = (&self.registers[this.a as usize], &mut self.sources);
        let first = bases[0].wrapping_add(this.flip);
        let (memory, offset) = find::<BYTES, IS_SHARED>(self.context, self.core, first)?;
        let address = first.wrapping_sub(offset as u64);
        // What the host has freed has no bytes any more.
        let size = memory.size().min(self.core.peek(memory).len());
        let last = u64::from(u32::try_from(size.checked_sub(BYTES)?).ok()?);
        let offset_of = |base: u64| base.wrapping_add(this.flip.wrapping_sub(address));
        // One that lies before the start or after the last sets a high bit here.
        let misfit =
            |offset: u64| ((offset | last.wrapping_sub(offset)) >> 32) | (offset % BYTES as u64);
        (bases.iter().fold(0, |any, &base| any | misfit(offset_of(base))) == 0).then_some(())?;
        let source = sources.iter().position(|it| it.memory == memory && it.address == address);
        let source = source.unwrap_or_else(|| {
            sources.push(Source {
                memory,
                address,
                is_shared: IS_SHARED,
                version: self.core.version(memory),
                must_be_pristine: false,
                first_step: step,
            });
            sources.len() - 1
        });
        Some((source, from_fn(|lane| offset_of(bases[lane]) as u32)))
    }

    #[inline(always)]
    fn read<const BYTES: usize, const IS_SHARED: bool>(
        &mut self,
        this: &Shortcut,
        step: usize,
        instructions: u32,
    ) -> Option<Row> {
        let (source, offsets) = self.locate::<BYTES, IS_SHARED>(this, step)?;
        let memory = self.sources[source].memory;
        let series = self.series.iter().position(|it| it.memory() == memory).unwrap_or_else(|| {
            self.series.push(WarpReads::new(memory));
            self.series.len() - 1
        });
        self.series[series].push::<BYTES>(&offsets, self.context.listing.site(step as u32));
        let instructions = instructions as u16 + u16::from(this.instructions);
        self.cues.push(Cue { series: series as u8, instructions });
        let words = self.core.peek(memory).as_chunks::<BYTES>().0;
        Some(from_fn(|lane| number(&words[offsets[lane] as usize / BYTES])))
    }
}
