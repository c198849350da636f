//! Where a function reads and writes each register, and where its jumps come from.

use std::collections::BTreeSet;

use crate::code::{Body, FIXED_REGISTERS, Piece, Register, Role, Step};

/// How many steps a register's life is followed over.
const LIFE_MAX: usize = 1024;

/// The steps that use a register, in order.
#[derive(Clone, Default)]
pub(super) struct Usage {
    pub(super) readers: Vec<usize>,
    pub(super) writers: Vec<usize>,
    /// It is also used where no step shows it.
    pub(super) is_open: bool,
}

impl Usage {
    /// The step that gives it its only value.
    pub(super) fn definition(&self) -> Option<usize> {
        self.writers.first().copied().filter(|_| self.writers.len() == 1 && !self.is_open)
    }

    pub(super) fn is_unread(&self) -> bool {
        self.readers.is_empty() && !self.is_open
    }
}

pub(super) struct Survey {
    registers: Vec<Usage>,
    /// For each step, those that jump to it.
    pub(super) jumps_to: Vec<Vec<usize>>,
}

impl Survey {
    /// Branches must hold indices into `steps`.
    pub(super) fn of(steps: &mut [Step], body: &mut Body) -> Self {
        let mut registers = vec![Usage::default(); body.registers as usize];
        let mut jumps_to = vec![Vec::new(); steps.len()];
        for (index, Step { operation, .. }) in steps.iter_mut().enumerate() {
            operation.targets().iter().for_each(|&to| jumps_to[to as usize].push(index));
            operation.visit_registers(|&mut register, role| match role {
                Role::Read => registers[register as usize].readers.push(index),
                Role::Written => registers[register as usize].writers.push(index),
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

    /// The steps from which its value may still be read. `None` stands for all.
    pub(super) fn life(&self, register: Register, steps: &[Step]) -> Option<BTreeSet<usize>> {
        let Usage { readers, writers, is_open } = self.usage(register);
        let (mut life, mut unexplored) = (BTreeSet::new(), Vec::<usize>::new());
        unexplored.extend(readers.iter().take(LIFE_MAX));
        while let Some(at) = unexplored.pop() {
            if life.insert(at) {
                let before = at.checked_sub(1).filter(|&it| steps[it].operation.may_go_on());
                let all = self.jumps_to[at].iter().copied().take(LIFE_MAX).chain(before);
                unexplored.extend(all.filter(|it| writers.binary_search(it).is_err()));
            }
            if life.len() + unexplored.len() >= LIFE_MAX {
                return None;
            }
        }
        (!is_open && readers.len() < LIFE_MAX).then_some(life)
    }
}
