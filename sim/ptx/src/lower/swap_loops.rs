//! The ordinary load that starts a compare-and-swap loop.
//!
//! `old = *p; do { ... old = atomicCAS(p, old, new); } while (...)` races by the letter of PTX. Yet the
//! programming guide teaches it and the toolkit's headers use it, since the swap checks the guess. So
//! that load is a relaxed one here.

use std::collections::BTreeSet;

use warpcall_world::Order;

use super::usage::Survey;
use crate::arithmetic::Primitive::{Add64, AddS32, AddU32};
use crate::code::{Address, Operation, Ordering, Register, Source, Special, Step, Transfer, ZERO};

/// How many copies a value or an address is followed through.
const COPIES_MAX: usize = 16;
/// How many steps may lie between the load and the swap.
const LOOP_MAX: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
enum Base {
    Register(Register),
    Variable(u32),
}

/// The register and the constant that an operation adds up, if that is all it does.
fn sum_of(operation: &Operation) -> Option<(Register, u64)> {
    match *operation {
        Operation::Copy { from, .. } if from.flip == 0 || from.register == ZERO => {
            Some((from.register, from.flip))
        }
        Operation::Compute2 { formula, sources: [Source { register, flip: 0 }, term], .. } => {
            let adds = matches!(formula.primitive(), Some((Add64 | AddU32 | AddS32, _)));
            (adds && term.register == ZERO).then_some((register, term.flip))
        }
        _ => None,
    }
}

/// What an address comes to, past the copies of its base and the constants added to that.
fn root(address: Address, steps: &[Step], survey: &Survey) -> Option<(Base, i64)> {
    let Address::Computed { mut base, mut offset, .. } = address else { return None };
    for _ in 0..COPIES_MAX {
        let operation = survey.usage(base).definition().map(|at| &steps[at].operation);
        if let Some(&Operation::Special { special: Special::Variable(index), .. }) = operation {
            return Some((Base::Variable(index), offset));
        }
        let Some((from, term)) = operation.and_then(sum_of) else { break };
        (base, offset) = (from, offset.wrapping_add_unsigned(term));
    }
    Some((Base::Register(base), offset))
}

/// The steps whose results can reach `guess`, by copies or as the guess of a swap that was peeled off.
fn makers_of(guess: Source, swaps: &[usize], steps: &[Step], survey: &Survey) -> BTreeSet<usize> {
    let (mut makers, mut registers) = (BTreeSet::new(), vec![guess.register]);
    while let Some(register) = registers.pop().filter(|_| makers.len() < COPIES_MAX) {
        let writers = survey.usage(register).writers.iter().take(COPIES_MAX);
        for at in writers.filter(|&&at| makers.insert(at)) {
            match &steps[*at].operation {
                Operation::Copy { from, .. } => registers.push(from.register),
                Operation::Update(swap, _) if swaps.binary_search(at).is_ok() => {
                    registers.push(swap.sources[0].register)
                }
                _ => {}
            }
        }
    }
    makers
}

/// Whether the load at `load` leads into a loop around `swap`, and only that takes its value.
fn leads_into_loop(
    [load, swap]: [usize; 2],
    loaded: Register,
    base: Base,
    survey: &Survey,
) -> bool {
    let (between, value) = (load + 1..=swap, survey.usage(loaded));
    let is_loop_head = |at: usize| survey.jumps_to[at].last().is_some_and(|&from| from > swap);
    let moves = |it| survey.usage(it).writers.iter().any(|at| between.contains(at));
    load < swap
        && swap - load <= LOOP_MAX
        && between.clone().any(is_loop_head)
        && !matches!(base, Base::Register(it) if moves(it))
        && (value.definition().is_none() || value.readers.last().is_some_and(|&at| at <= swap))
}

/// `swaps` are the indices of the compare-and-swaps, in order.
pub(super) fn relax_first_loads(swaps: &[usize], steps: &mut [Step], survey: &Survey) {
    for &at in swaps {
        let Operation::Update(swap, _) = steps[at].operation.clone() else { continue };
        let makers = makers_of(swap.sources[0], swaps, steps, survey);
        let (true, Some(place)) = (makers.contains(&at), root(swap.address, steps, survey)) else {
            continue;
        };
        for maker in makers {
            if let Operation::Read { to, element, address } = steps[maker].operation
                && element.bytes() as usize == swap.bytes()
                && root(address, steps, survey) == Some(place)
                && leads_into_loop([maker, at], to, place.0, survey)
            {
                let ordering = swap.ordering.map(|it| Ordering { order: Order::Relaxed, ..it });
                let (results, sources) = (vec![to], Vec::new());
                let load = Transfer { address, element, ordering, results, sources };
                steps[maker].operation = Operation::Load(Box::new(load));
            }
        }
    }
}
