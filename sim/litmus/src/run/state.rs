//! A thread's own state, and what it does without memory.

use std::collections::BTreeSet;

use crate::program::{Change, Instruction, Operand, Thread};

/// How many instructions ahead a spin is looked for.
const FORESIGHT_MAX: usize = 256;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct State {
    pub(super) next: usize,
    pub(super) registers: Vec<i64>,
}

impl State {
    pub(super) fn value(&self, operand: Operand) -> i64 {
        match operand {
            Operand::Number(number) => number,
            Operand::Register(register) => self.registers[register],
        }
    }

    /// What an update makes of `old`. `None` is a division by zero.
    pub(super) fn changed(&self, change: Change, old: i64) -> Option<i64> {
        match change {
            Change::Combine(operation, operand) => operation.apply(old, self.value(operand)),
            Change::CompareAndSwap { expected, new } => {
                Some(if old == self.value(expected) { self.value(new) } else { old })
            }
        }
    }

    /// Goes past `instruction`, which has `read` this if it reads. `None` is a division by zero.
    pub(super) fn retire(
        &mut self,
        instruction: Instruction,
        read: i64,
        thread: &Thread,
    ) -> Option<()> {
        self.next += 1;
        match instruction {
            Instruction::Compute { to, operation, operands: [left, right] } => {
                self.registers[to] = operation.apply(self.value(left), self.value(right))?;
            }
            Instruction::Branch { comparison, operands: [left, right], label }
                if comparison(self.value(left).cmp(&self.value(right))) =>
            {
                self.next = thread.labels[label];
            }
            Instruction::Load { to, .. } | Instruction::Update { to: Some(to), .. } => {
                self.registers[to] = read;
            }
            _ => {}
        }
        Some(())
    }

    /// Whether it would go round for ever and change nothing, if `memory` stayed as it is.
    pub(super) fn spins(mut self, thread: &Thread, memory: impl Fn(usize) -> i64) -> bool {
        let mut visited = BTreeSet::new();
        while visited.insert(self.clone()) {
            let Some(&(_, instruction)) = thread.code.get(self.next) else { return false };
            let (read, is_idle) = match instruction {
                Instruction::Load { location, .. } => (memory(location), true),
                Instruction::Store { location, value, .. } => {
                    (0, memory(location) == self.value(value))
                }
                Instruction::Update { location, change, .. } => {
                    let old = memory(location);
                    (old, self.changed(change, old) == Some(old))
                }
                Instruction::Barrier(_) => (0, false),
                _ => (0, true),
            };
            let goes_on = is_idle && self.retire(instruction, read, thread).is_some();
            if !goes_on || visited.len() > FORESIGHT_MAX {
                return false;
            }
        }
        true
    }
}
