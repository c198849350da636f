//! Running [shortcuts](crate::shortcut), where a thread spends most of its instructions.

use warpcall_sim::{Core, SimMemory};
use warpcall_world::Memory;

use super::stack::number;
use super::{Identity, QUANTUM, State};
use crate::address::{Use, WINDOWED};
use crate::code::{Operation, Special};
use crate::machine::Context;
use crate::shortcut::Kind;

/// Why an access gave no value.
enum Halt {
    /// It is not a plain and legal one, and is left to its step.
    Unusual,
    Finding,
}

impl State {
    /// Runs shortcuts until there is none or the turn is used up. Returns the first step that it has
    /// not run, unless there was a finding.
    #[inline(always)]
    pub(super) fn sprint(
        &mut self,
        context: &Context,
        core: &mut Core,
        instructions: &mut u32,
    ) -> Option<usize> {
        let (shortcuts, mut at) = (&context.program.shortcuts[..], self.stack.next);
        let registers = self.stack.registers_mut();
        let mut this = &shortcuts[at];
        // With a shortcut's `instructions_before`, this makes the turn's count.
        let mut base = instructions.wrapping_sub(this.instructions_before);
        let mut a = registers[this.a as usize];
        let halt = loop {
            let outcome = if let Kind::Primitive(primitive) = this.kind {
                let b = registers[this.b as usize] ^ this.flip;
                Ok(primitive.apply(this.table, a, b, || registers[this.c as usize]))
            } else {
                let has_time = base.wrapping_add(this.instructions_before) < QUANTUM;
                let address = a.wrapping_add(this.flip);
                let argument = |bytes| number(&context.arguments[this.c as usize..][..bytes]);
                let stored = || registers[this.b as usize];
                match this.kind {
                    Kind::Compute => Ok(compute(&context.program.steps[at].operation, registers)),
                    Kind::Ask => {
                        Ok(ask(&context.program.steps[at].operation, self.identity, context))
                    }
                    Kind::Thread => Ok(self.identity.special(Special::Thread(0), context)),
                    Kind::BlockSize => Ok(self.identity.special(Special::BlockSize(0), context)),
                    Kind::Block => Ok(self.identity.special(Special::Block(0), context)),
                    Kind::Argument4 => Ok(argument(4)),
                    Kind::Argument8 => Ok(argument(8)),
                    Kind::Branch if has_time => {
                        if a == this.flip {
                            at += 1;
                        } else {
                            (at, base) = (this.c as usize, base.wrapping_add(this.b));
                        }
                        this = &shortcuts[at];
                        a = registers[this.a as usize];
                        continue;
                    }
                    Kind::ReadGlobal4 if has_time => read::<4, false>(context, core, at, address),
                    Kind::ReadGlobal8 if has_time => read::<8, false>(context, core, at, address),
                    Kind::ReadShared4 if has_time => read::<4, true>(context, core, at, address),
                    Kind::ReadShared8 if has_time => read::<8, true>(context, core, at, address),
                    Kind::WriteGlobal4 if has_time => {
                        write::<4, false>(context, core, at, address, stored())
                    }
                    Kind::WriteGlobal8 if has_time => {
                        write::<8, false>(context, core, at, address, stored())
                    }
                    Kind::WriteShared4 if has_time => {
                        write::<4, true>(context, core, at, address, stored())
                    }
                    Kind::WriteShared8 if has_time => {
                        write::<8, true>(context, core, at, address, stored())
                    }
                    _ => Err(Halt::Unusual),
                }
            };
            a = match outcome {
                Ok(value) => value,
                Err(halt) => break halt,
            };
            registers[this.to as usize] = a;
            at += 1;
            this = &shortcuts[at];
            if !this.is_chained {
                a = registers[this.a as usize];
            }
        };
        *instructions = base.wrapping_add(this.instructions_before);
        if let Halt::Finding = halt {
            *instructions += context.program.steps[at].instructions;
            self.stack.next = at + 1;
            return None;
        }
        Some(at)
    }
}

#[inline(always)]
fn compute(operation: &Operation, registers: &[u64]) -> u64 {
    match *operation {
        Operation::Compute2 { formula, sources: [a, b], .. } => {
            formula.apply([a.get(registers), b.get(registers), 0, 0])
        }
        Operation::Compute4 { formula, sources: [a, b, c, d], .. } => {
            formula.apply([a.get(registers), b.get(registers), c.get(registers), d.get(registers)])
        }
        _ => unreachable!("a shortcut is of its step's kind"),
    }
}

#[inline(never)]
fn ask(operation: &Operation, identity: Identity, context: &Context) -> u64 {
    match *operation {
        Operation::Special { special, .. } => identity.special(special, context),
        Operation::Argument { element, offset, .. } => context.argument(element, offset),
        _ => unreachable!("a shortcut is of its step's kind"),
    }
}

/// The memory and the offset of an access that is aligned, and lies within an ordinary variable.
#[inline(always)]
fn find<const BYTES: usize, const IS_SHARED: bool>(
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
    step: usize,
    address: u64,
) -> Result<u64, Halt> {
    let (memory, at) = find::<BYTES, IS_SHARED>(context, core, address).ok_or(Halt::Unusual)?;
    let mut bytes = [0; BYTES];
    core.read(memory, at, &mut bytes, context.listing.site(step as u32)).ok_or(Halt::Finding)?;
    Ok(number(&bytes))
}

/// Its value goes to the sink.
#[inline(never)]
fn write<const BYTES: usize, const IS_SHARED: bool>(
    context: &Context,
    core: &mut Core,
    step: usize,
    address: u64,
    value: u64,
) -> Result<u64, Halt> {
    let (memory, at) = find::<BYTES, IS_SHARED>(context, core, address).ok_or(Halt::Unusual)?;
    let site = context.listing.site(step as u32);
    core.write(memory, at, &value.to_le_bytes()[..BYTES], site).ok_or(Halt::Finding)?;
    Ok(0)
}
