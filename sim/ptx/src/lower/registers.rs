//! Packing a function's registers. A compiler's PTX names thousands and needs a few dozen at once,
//! and each is paid for in every thread.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::code::{Body, FIXED_REGISTERS, Piece, Register, Role, Step};

/// The steps from a register's first mention to its last.
#[derive(Clone, Copy)]
struct Life {
    first: usize,
    last: usize,
    starts_written: bool,
}

/// Renumbers the registers, so that those whose lives do not overlap share a number. Branches must
/// hold indices into `steps`.
pub(super) fn pack(steps: &mut [Step], body: &mut Body) {
    let mut lives: Vec<Option<Life>> = vec![None; body.registers as usize];
    for (index, step) in steps.iter_mut().enumerate() {
        step.operation.visit_registers(|register, role| {
            let new = Life { first: index, last: index, starts_written: role == Role::Written };
            lives[*register as usize].get_or_insert(new).last = index;
        });
    }
    let whole = Life { first: 0, last: steps.len(), starts_written: false };
    let mut signature: Vec<_> =
        body.parameters.iter_mut().chain(&mut body.returns).filter_map(Piece::register).collect();
    signature.iter().for_each(|register| lives[**register as usize] = Some(whole));

    let (joins, loops) = control_flow(steps);
    let mut order = Vec::new();
    for (register, life) in lives.iter().enumerate().skip(FIXED_REGISTERS as usize) {
        let Some(Life { mut first, mut last, starts_written }) = *life else { continue };
        // Unless every path to its uses passes its first write, a value may go round a loop.
        let next_join = joins.get(joins.partition_point(|&join| join <= first));
        if !starts_written || next_join.is_some_and(|&join| join <= last) {
            let around =
                |step| loops.get(loops.partition_point(|it| it.1 < step)).filter(|it| it.0 <= step);
            (first, last) =
                (around(first).map_or(first, |it| it.0), around(last).map_or(last, |it| it.1));
        }
        order.push((first, last, register));
    }
    order.sort_unstable();

    let mut numbers: Vec<Register> = (0..body.registers).collect();
    let (mut taken, mut count) = (BinaryHeap::new(), FIXED_REGISTERS);
    for (first, last, register) in order {
        let is_free = taken.peek().is_some_and(|&Reverse((until, _))| until < first);
        numbers[register] = match is_free.then(|| taken.pop()).flatten() {
            Some(Reverse((_, number))) => number,
            None => {
                count += 1;
                count - 1
            }
        };
        taken.push(Reverse((last, numbers[register])));
    }
    let renumber = |register: &mut Register| *register = numbers[*register as usize];
    steps
        .iter_mut()
        .for_each(|step| step.operation.visit_registers(|register, _| renumber(register)));
    signature.iter_mut().for_each(|register| renumber(register));
    body.registers = count;
}

/// The steps that are jumped to, and the stretches that backward jumps span, both in order. Stretches
/// that overlap are merged.
fn control_flow(steps: &mut [Step]) -> (Vec<usize>, Vec<(usize, usize)>) {
    let (mut joins, mut loops) = (Vec::new(), Vec::<(usize, usize)>::new());
    for (index, step) in steps.iter_mut().enumerate() {
        for &mut target in step.operation.targets() {
            let mut start = target as usize;
            joins.push(start);
            if start <= index {
                while let Some(inner) = loops.pop_if(|earlier| earlier.1 >= start) {
                    start = start.min(inner.0);
                }
                loops.push((start, index));
            }
        }
    }
    joins.sort_unstable();
    (joins, loops)
}
