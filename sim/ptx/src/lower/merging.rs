//! Merging steps that compilers emit for nearly every address into the one before.
//!
//! Both touch only registers, and the one that stays counts for both. So a turn ends where it would have.

use super::insertions::retarget;
use super::usage::Survey;
use crate::arithmetic::Primitive;
use crate::code::{Body, Operation, Register, Source, Step};
use crate::origin::Origin;

/// Branches must hold indices into `steps`.
pub(super) fn merge(steps: &mut Vec<Step>, origins: &mut Vec<Origin>, body: &mut Body) {
    let survey = Survey::of(steps, body);
    // For a register that only ever holds an argument or a special register: the one that it copies, or itself.
    let mut constants = vec![None; body.registers as usize];
    let mut indices = Vec::new();
    let all = std::mem::take(steps).into_iter().zip(std::mem::take(origins));
    for ((step, origin), jumps) in all.zip(&survey.jumps_to) {
        indices.push(steps.len() as u32);
        if let Operation::Argument { to, .. } | Operation::Special { to, .. } = step.operation
            && survey.usage(to).definition().is_some()
        {
            constants[to as usize] = Some(to);
        }
        if let Some(last) = steps.last_mut().filter(|_| jumps.is_empty())
            && absorb(&mut last.operation, &step.operation, &survey, &mut constants)
        {
            last.instructions += step.instructions;
        } else {
            steps.push(step);
            origins.push(origin);
        }
    }
    retarget(steps, |target| indices[target]);
    for Step { operation, .. } in steps {
        operation.visit_registers(|register, _| {
            *register = constants[*register as usize].unwrap_or(*register)
        });
    }
}

/// Returns whether `last` now does for `next` too.
fn absorb(
    last: &mut Operation,
    next: &Operation,
    survey: &Survey,
    constants: &mut [Option<Register>],
) -> bool {
    use Operation::{Argument, Compute2, Compute4, Copy, Special};
    match (&*last, next) {
        (
            Argument { .. } | Special { .. } | Copy { .. } | Compute2 { .. } | Compute4 { .. },
            &Copy { to, from },
        ) => {
            let is_alias = from.flip == 0 && survey.usage(to).definition().is_some();
            let original = constants[from.register as usize].filter(|_| is_alias);
            constants[to as usize] = original;
            original.is_some()
        }
        (
            &Compute2 { formula, to: product, sources: [a, b] },
            &Compute2 { formula: sum, to, sources },
        ) => {
            let usage = survey.usage(product);
            let (
                (1, Some(_)),
                Some((Primitive::WideMultiplyAddU32 | Primitive::WideMultiplyAddS32, _)),
                Some((Primitive::Add64, _)),
            ) = ((usage.readers.len(), usage.definition()), formula.primitive(), sum.primitive())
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
