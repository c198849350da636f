//! Merging steps that compilers emit for nearly every address into the one before.
//!
//! Both touch only registers, and the one that stays counts for both. So a turn ends where it would have.

use crate::arithmetic::Primitive;
use crate::code::{Body, FIXED_REGISTERS, Operation, Piece, Register, Role, Source, Step};
use crate::origin::Origin;

/// How a function uses a register.
#[derive(Clone, Copy, Default)]
struct Usage {
    reads: u32,
    writes: u32,
    /// It, or this one that it is a copy of, only ever holds an argument or a special register.
    constant: Option<Register>,
}

/// Branches must hold indices into `steps`.
pub(super) fn merge(steps: &mut Vec<Step>, origins: &mut Vec<Origin>, body: &mut Body) {
    let (mut usage, mut is_target) = (usage_of(steps, body), vec![false; steps.len()]);
    let targets = steps.iter_mut().flat_map(|step| step.operation.targets());
    targets.for_each(|&mut target| is_target[target as usize] = true);

    let mut indices = Vec::new();
    let all = std::mem::take(steps).into_iter().zip(std::mem::take(origins));
    for ((step, origin), is_target) in all.zip(is_target) {
        indices.push(steps.len() as u32);
        if let Operation::Argument { to, .. } | Operation::Special { to, .. } = step.operation
            && usage[to as usize].writes == 1
        {
            usage[to as usize].constant = Some(to);
        }
        if let Some(last) = steps.last_mut().filter(|_| !is_target)
            && absorb(&mut last.operation, &step.operation, &mut usage)
        {
            last.instructions += step.instructions;
        } else {
            steps.push(step);
            origins.push(origin);
        }
    }
    for Step { operation, .. } in steps {
        operation.targets().iter_mut().for_each(|target| *target = indices[*target as usize]);
        operation.visit_registers(|register, _| {
            *register = usage[*register as usize].constant.unwrap_or(*register)
        });
    }
}

fn usage_of(steps: &mut [Step], body: &mut Body) -> Vec<Usage> {
    let mut usage = vec![Usage::default(); body.registers as usize];
    for step in steps {
        step.operation.visit_registers(|&mut register, role| match role {
            Role::Read => usage[register as usize].reads += 1,
            Role::Written => usage[register as usize].writes += 1,
        });
    }
    // These are also used where no step shows it.
    let signature = body.parameters.iter_mut().chain(&mut body.returns).filter_map(Piece::register);
    for register in signature.map(|register| *register).chain(0..FIXED_REGISTERS) {
        usage[register as usize] = Usage { reads: u32::MAX, writes: u32::MAX, constant: None };
    }
    usage
}

/// Returns whether `last` now does for `next` too.
fn absorb(last: &mut Operation, next: &Operation, usage: &mut [Usage]) -> bool {
    use Operation::{Argument, Compute2, Compute4, Copy, Special};
    match (&*last, next) {
        (
            Argument { .. } | Special { .. } | Copy { .. } | Compute2 { .. } | Compute4 { .. },
            &Copy { to, from },
        ) => {
            let is_alias = from.flip == 0 && usage[to as usize].writes == 1;
            let original = usage[from.register as usize].constant.filter(|_| is_alias);
            usage[to as usize].constant = original;
            original.is_some()
        }
        (
            &Compute2 { formula, to: product, sources: [a, b] },
            &Compute2 { formula: sum, to, sources },
        ) => {
            let (
                Usage { reads: 1, writes: 1, .. },
                Some((Primitive::WideMultiplyAddU32 | Primitive::WideMultiplyAddS32, _)),
                Some((Primitive::Add64, _)),
            ) = (usage[product as usize], formula.primitive(), sum.primitive())
            else {
                return false;
            };
            let Some(index) = sources.iter().position(|&it| it == Source::of(product)) else {
                return false;
            };
            *last =
                Compute4 { formula, to, sources: [a, b, sources[1 - index], Source::default()] };
            true
        }
        _ => false,
    }
}
