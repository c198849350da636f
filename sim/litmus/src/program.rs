//! A test that has been read. Locations, registers and labels are numbers.

use std::cmp::Ordering;
use std::rc::Rc;

use warpcall_world::{Order, Scope};

/// A litmus test: threads, their first state, and a clause about their last.
#[derive(Clone)]
pub struct Test(pub(crate) Rc<Program>);

#[derive(Default)]
pub(crate) struct Program {
    pub(crate) file: String,
    pub(crate) lines: u32,
    pub(crate) locations: Variables,
    pub(crate) threads: Vec<Thread>,
    /// Runs in which this is false do not count.
    pub(crate) filter: Option<Condition>,
    pub(crate) clause: Option<(Quantifier, Condition)>,
}

/// Names, and their first values.
#[derive(Default)]
pub(crate) struct Variables {
    pub(crate) names: Vec<String>,
    pub(crate) values: Vec<i64>,
}

impl Variables {
    pub(crate) fn find(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|known| known == name)
    }

    /// One that has not been declared starts at 0.
    pub(crate) fn find_or_add(&mut self, name: &str) -> usize {
        self.find(name).unwrap_or_else(|| {
            self.names.push(name.to_owned());
            self.values.push(0);
            self.names.len() - 1
        })
    }
}

#[derive(Default)]
pub(crate) struct Thread {
    pub(crate) number: i64,
    pub(crate) gpu: i64,
    pub(crate) block: i64,
    pub(crate) registers: Variables,
    /// Each instruction, after its line.
    pub(crate) code: Vec<(u32, Instruction)>,
    /// Where each label stands in the code.
    pub(crate) labels: Vec<usize>,
}

impl Thread {
    pub(crate) fn shares_block_with(&self, other: &Self) -> bool {
        (self.gpu, self.block) == (other.gpu, other.block)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Operand {
    Number(i64),
    Register(usize),
}

/// What a strong access has, and a weak one lacks.
pub(crate) type Strength = (Order, Scope);

#[derive(Clone, Copy)]
pub(crate) enum Instruction {
    Compute { to: usize, operation: Operation, operands: [Operand; 2] },
    Branch { comparison: Comparison, operands: [Operand; 2], label: usize },
    Load { to: usize, location: usize, strength: Option<Strength> },
    Store { location: usize, value: Operand, strength: Option<Strength> },
    Update { to: Option<usize>, location: usize, change: Change, strength: Strength },
    Fence(Order, Scope),
    TotalFence(Scope),
    Barrier(Barrier),
}

#[derive(Clone, Copy)]
pub(crate) struct Barrier {
    pub(crate) instance: i64,
    pub(crate) id: Operand,
    pub(crate) quorum: Option<Operand>,
    pub(crate) waits: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Change {
    Combine(Operation, Operand),
    CompareAndSwap { expected: Operand, new: Operand },
}

#[derive(Clone, Copy)]
pub(crate) enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
    And,
    Or,
    Xor,
    Replace,
}

impl Operation {
    /// `None` is a division by zero.
    pub(crate) fn apply(self, left: i64, right: i64) -> Option<i64> {
        Some(match self {
            Self::Add => left.wrapping_add(right),
            Self::Subtract => left.wrapping_sub(right),
            Self::Multiply => left.wrapping_mul(right),
            Self::Divide => (right != 0).then(|| left.wrapping_div(right))?,
            Self::And => left & right,
            Self::Or => left | right,
            Self::Xor => left ^ right,
            Self::Replace => right,
        })
    }
}

/// Whether it holds, given how the left side compares with the right.
pub(crate) type Comparison = fn(Ordering) -> bool;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Quantifier {
    Exists,
    NotExists,
    ForAll,
}

pub(crate) enum Condition {
    Compare(Comparison, [Term; 2]),
    Not(Box<Self>),
    All(Vec<Self>),
    Any(Vec<Self>),
}

#[derive(Clone, Copy)]
pub(crate) enum Term {
    Number(i64),
    Location(usize),
    Register { thread: usize, register: usize },
}

impl Condition {
    pub(crate) fn holds(&self, value: &impl Fn(Term) -> i64) -> bool {
        match self {
            Self::Compare(holds, [left, right]) => holds(value(*left).cmp(&value(*right))),
            Self::Not(inner) => !inner.holds(value),
            Self::All(parts) => parts.iter().all(|part| part.holds(value)),
            Self::Any(parts) => parts.iter().any(|part| part.holds(value)),
        }
    }
}
