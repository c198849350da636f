//! Where a function reads and writes each register, and where its jumps come from.

use std::ops::RangeInclusive;

use crate::code::{Body, FIXED_REGISTERS, Piece, Register, Role, Step};

/// From the first step that does something to the last.
pub(super) type Stretch = Option<RangeInclusive<usize>>;

fn widen(stretch: &mut Stretch, index: usize) {
    *stretch = Some(stretch.as_ref().map_or(index, |it| *it.start())..=index);
}

/// How a function uses a register.
#[derive(Clone, Default)]
pub(super) struct Usage {
    pub(super) reads: usize,
    pub(super) read_over: Stretch,
    pub(super) writers: Vec<usize>,
    /// It is also used where no step shows it.
    pub(super) is_open: bool,
}

impl Usage {
    /// The step that gives it its only value.
    pub(super) fn definition(&self) -> Option<usize> {
        self.writers.first().copied().filter(|_| self.writers.len() == 1 && !self.is_open)
    }
}

pub(super) struct Survey {
    registers: Vec<Usage>,
    /// For each step, those that jump to it.
    pub(super) jumps_to: Vec<Stretch>,
}

impl Survey {
    /// Branches must hold indices into `steps`.
    pub(super) fn of(steps: &mut [Step], body: &mut Body) -> Self {
        let mut registers = vec![Usage::default(); body.registers as usize];
        let mut jumps_to = vec![None; steps.len()];
        for (index, Step { operation, .. }) in steps.iter_mut().enumerate() {
            operation.targets().iter().for_each(|&to| widen(&mut jumps_to[to as usize], index));
            operation.visit_registers(|&mut register, role| {
                let usage = &mut registers[register as usize];
                match role {
                    Role::Read => {
                        usage.reads += 1;
                        widen(&mut usage.read_over, index);
                    }
                    Role::Written => usage.writers.push(index),
                }
            });
        }
        let signature =
            body.parameters.iter_mut().chain(&mut body.returns).filter_map(Piece::register);
        for register in signature.map(|register| *register).chain(0..FIXED_REGISTERS) {
            registers[register as usize].is_open = true;
        }
        Self { registers, jumps_to }
    }

    pub(super) fn usage(&self, register: Register) -> &Usage {
        &self.registers[register as usize]
    }
}
