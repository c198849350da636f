//! Running [shortcuts](crate::shortcut), where a thread spends most of its instructions.

use std::slice::Iter;

use warpcall_sim::{Core, SimMemory, Site};
use warpcall_world::Memory;

use super::stack::number;
use super::{Identity, QUANTUM, State};
use crate::address::{Use, WINDOWED};
use crate::code::{Operation, Register, Source, Special};
use crate::machine::Context;
use crate::shortcut::{Kind, Shortcut};

/// How an access went.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    Made,
    /// It is not a plain and legal one, and is left to its step.
    Unusual,
    Finding,
}

impl State {
    /// Runs shortcuts from step `at`, until one ends the turn or needs its step, or the turn is used up.
    /// Returns that one and its index, unless there was a finding.
    #[inline(always)]
    pub(super) fn sprint<'a>(
        &mut self,
        at: usize,
        context: &'a Context,
        core: &mut Core,
        instructions: &mut u32,
    ) -> Option<(&'a Shortcut, usize)> {
        let (registers, mut rest) = (self.stack.registers_mut(), context.shortcuts[at..].iter());
        // With a shortcut's `instructions_before`, this makes the turn's count.
        let mut base = instructions.wrapping_sub(context.shortcuts[at].instructions_before);
        let (this, access) = loop {
            let this = run_primitives(&context.shortcuts, &mut rest, registers, &mut base);
            let at = || context.shortcuts.len() - rest.len() - 1;
            let has_time = || base.wrapping_add(this.instructions_before) < QUANTUM;
            let argument = |bytes| number(&context.arguments[this.c as usize..][..bytes]);
            macro_rules! give {
                ($value:expr) => {{
                    registers[this.to as usize] = $value;
                    continue;
                }};
            }
            macro_rules! make {
                ($access:expr, $register:ident) => {{
                    let address = registers[this.a as usize].wrapping_add(this.flip);
                    let site = context.listing.site(at() as u32);
                    $access(context, core, site, address, &mut registers[this.$register as usize])
                }};
            }
            let access = match this.kind {
                Kind::Compute => {
                    let operation = &context.program.steps[at()].operation;
                    give!(compute(operation, |register| registers[register as usize]))
                }
                Kind::Ask => give!(ask(at(), &self.identity, context)),
                Kind::Thread => give!(self.identity.special(Special::Thread(0), context)),
                Kind::BlockSize => give!(self.identity.special(Special::BlockSize(0), context)),
                Kind::Block => give!(self.identity.special(Special::Block(0), context)),
                Kind::Argument4 => give!(argument(4)),
                Kind::Argument8 => give!(argument(8)),
                Kind::ReadGlobal4 if has_time() => make!(read::<4, false>, to),
                Kind::ReadGlobal8 if has_time() => make!(read::<8, false>, to),
                Kind::ReadShared4 if has_time() => make!(read::<4, true>, to),
                Kind::ReadShared8 if has_time() => make!(read::<8, true>, to),
                Kind::WriteGlobal4 if has_time() => make!(write::<4, false>, b),
                Kind::WriteGlobal8 if has_time() => make!(write::<8, false>, b),
                Kind::WriteShared4 if has_time() => make!(write::<4, true>, b),
                Kind::WriteShared8 if has_time() => make!(write::<8, true>, b),
                Kind::Unwritten => make!(pass_if_pristine, b),
                _ => Access::Unusual,
            };
            if access != Access::Made {
                break (this, access);
            }
        };
        let at = context.shortcuts.len() - rest.len() - 1;
        *instructions = base.wrapping_add(this.instructions_before);
        if access == Access::Finding {
            (*instructions, self.stack.next) =
                (*instructions + u32::from(this.instructions), at + 1);
            return None;
        }
        Some((this, at))
    }
}

/// Runs primitives, and branches while the turn lasts. Returns the first shortcut that it has not run.
#[inline(always)]
fn run_primitives<'a>(
    all: &'a [Shortcut],
    rest: &mut Iter<'a, Shortcut>,
    registers: &mut [u64],
    base: &mut u32,
) -> &'a Shortcut {
    macro_rules! run_one {
        () => {
            let this = rest.next().expect("a function ends in a return");
            if let Some(primitive) = this.primitive {
                let (a, b) = (registers[this.a as usize], registers[this.b as usize] ^ this.flip);
                registers[this.to as usize] =
                    primitive.apply(&this.is_negated, a, b, || registers[this.c as usize]);
            } else if this.kind != Kind::Branch
                || base.wrapping_add(this.instructions_before) >= QUANTUM
            {
                return this;
            } else if registers[this.a as usize] != this.flip {
                (*rest, *base) = (all[this.c as usize..].iter(), base.wrapping_add(this.b));
                // Each turn of a loop then meets the same copies.
                continue;
            }
        };
    }
    // A CPU predicts each jump and each load by its address, so four copies are nearly twice as quick.
    loop {
        run_one!();
        run_one!();
        run_one!();
        run_one!();
    }
}

#[inline(always)]
pub(super) fn compute(operation: &Operation, register: impl Fn(Register) -> u64) -> u64 {
    let get = |source: Source| register(source.register) ^ source.flip;
    match *operation {
        Operation::Compute2 { formula, sources: [a, b], .. } => {
            formula.apply([get(a), get(b), 0, 0])
        }
        Operation::Compute4 { formula, sources: [a, b, c, d], .. } => {
            formula.apply([get(a), get(b), get(c), get(d)])
        }
        _ => unreachable!("a shortcut is of its step's kind"),
    }
}

#[inline(never)]
pub(super) fn ask(step: usize, identity: &Identity, context: &Context) -> u64 {
    match context.program.steps[step].operation {
        Operation::Special { special, .. } => identity.special(special, context),
        Operation::Argument { element, offset, .. } => context.argument(element, offset),
        _ => unreachable!("a shortcut is of its step's kind"),
    }
}

/// The memory and the offset of an access that is aligned, and lies within an ordinary variable.
#[inline(always)]
pub(super) fn find<const BYTES: usize, const IS_SHARED: bool>(
    context: &Context,
    core: &Core,
    address: u64,
) -> Option<(SimMemory, usize)> {
    let (memory, offset) = if IS_SHARED {
        let (index, offset) = WINDOWED.find(address & 0xFFFF_FFFF)?;
        (core.shared(index)?, offset)
    } else {
        let (allocation, offset) = context.device.allocations.borrow().find(address)?;
        matches!(allocation.used_as, Use::Global | Use::Heap)
            .then_some((allocation.memory, offset))?
    };
    let at = usize::try_from(offset).ok()?;
    (at.is_multiple_of(BYTES) && at + BYTES <= memory.size()).then_some((memory, at))
}

#[inline(never)]
fn read<const BYTES: usize, const IS_SHARED: bool>(
    context: &Context,
    core: &mut Core,
    site: Site,
    address: u64,
    to: &mut u64,
) -> Access {
    let Some((memory, at)) = find::<BYTES, IS_SHARED>(context, core, address) else {
        return Access::Unusual;
    };
    let Some(value) = core.read_number::<BYTES>(memory, at, site) else { return Access::Finding };
    *to = value;
    Access::Made
}

#[inline(never)]
fn pass_if_pristine(context: &Context, core: &mut Core, _: Site, address: u64, _: &u64) -> Access {
    match find::<1, false>(context, core, address) {
        Some((memory, _)) if core.is_pristine(memory) => Access::Made,
        _ => Access::Unusual,
    }
}

#[inline(never)]
fn write<const BYTES: usize, const IS_SHARED: bool>(
    context: &Context,
    core: &mut Core,
    site: Site,
    address: u64,
    value: &u64,
) -> Access {
    let Some((memory, at)) = find::<BYTES, IS_SHARED>(context, core, address) else {
        return Access::Unusual;
    };
    core.write(memory, at, &value.to_le_bytes()[..BYTES], site)
        .map_or(Access::Finding, |()| Access::Made)
}
