//! The ordinary load that starts a compare-and-swap loop.
//!
//! `old = *p; do { ... old = atomicCAS(p, old, new); } while (...)` races by the letter of PTX. Yet the
//! programming guide teaches it and the toolkit's headers use it, since the swap checks the guess. So
//! that load is a relaxed one here.

use std::collections::BTreeSet;

use warpcall_world::Order;

use super::usage::Survey;
use crate::code::{Address, Operation, Ordering, Register, Source, Special, Step, Transfer, ZERO};

/// How many copies a value or an address is followed through.
const COPIES_MAX: usize = 16;

#[derive(PartialEq)]
enum Base {
    Register(Register),
    Variable(u32),
}

/// What an address comes to, with the copies of its base left out.
fn root(address: Address, steps: &[Step], survey: &Survey) -> Option<(Base, i64)> {
    let Address::Computed { mut base, mut offset, .. } = address else { return None };
    for _ in 0..COPIES_MAX {
        match survey.usage(base).definition().map(|at| &steps[at].operation) {
            Some(&Operation::Copy { from, .. }) if from.flip == 0 || from.register == ZERO => {
                (base, offset) = (from.register, offset.wrapping_add_unsigned(from.flip));
            }
            Some(&Operation::Special { special: Special::Variable(index), .. }) => {
                return Some((Base::Variable(index), offset));
            }
            _ => break,
        }
    }
    Some((Base::Register(base), offset))
}

/// The steps whose results can reach `guess` by copies.
fn makers_of(guess: Source, steps: &[Step], survey: &Survey) -> BTreeSet<usize> {
    let (mut makers, mut registers) = (BTreeSet::new(), vec![guess.register]);
    while let Some(register) = registers.pop().filter(|_| makers.len() < COPIES_MAX) {
        for &at in survey.usage(register).writers.iter().take(COPIES_MAX) {
            if let (true, Operation::Copy { from, .. }) = (makers.insert(at), &steps[at].operation)
            {
                registers.push(from.register);
            }
        }
    }
    makers
}

/// `swaps` are the indices of the compare-and-swaps.
pub(super) fn relax_first_loads(swaps: &[usize], steps: &mut [Step], survey: &Survey) {
    for &at in swaps {
        let Operation::Update(swap, _) = steps[at].operation.clone() else { continue };
        let makers = makers_of(swap.sources[0], steps, survey);
        for &maker in makers.iter().filter(|_| makers.contains(&at)) {
            if let Operation::Read { to, element, address } = steps[maker].operation
                && element.bytes() as usize == swap.bytes()
                && root(address, steps, survey) == root(swap.address, steps, survey)
            {
                let ordering = swap.ordering.map(|it| Ordering { order: Order::Relaxed, ..it });
                let (results, sources) = (vec![to], Vec::new());
                let load = Transfer { address, element, ordering, results, sources };
                steps[maker].operation = Operation::Load(Box::new(load));
            }
        }
    }
}
