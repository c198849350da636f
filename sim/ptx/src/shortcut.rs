//! The commonest [steps](Step) again, in one small shape that is quick to run.
//!
//! A shortcut leaves the registers as its step would, so a thread can change between the two anywhere.

use std::sync::Arc;

use warpcall_sim::BARRIERS;

use crate::arithmetic::{Formula, Primitive};
use crate::code::{Address, Meeting, Operation, Register, SINK, Source, Special, Step, ZERO};
use crate::types::{Space, Type};

const LONG_STRETCH_STEPS: usize = 32;
/// No more ways through the branches are followed in search of one.
const WAYS_MAX: usize = 8;

/// What a shortcut does with its operands `a`, `b` and `c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Any other computation than a primitive. Its step says which.
    Compute,
    /// The same, for a special register or an argument.
    Ask,
    /// `%tid.x`, `%ntid.x` and `%ctaid.x`.
    Thread,
    BlockSize,
    Block,
    /// A kernel's argument of 32 or 64 bits, at the offset `c`.
    Argument4,
    Argument8,
    /// To step `c`, if `a` differs from the flipped bits. That moves the count of instructions by `b`.
    Branch,
    /// Weak accesses to `a` plus the flipped bits. A write stores `b`.
    ReadGlobal4,
    ReadGlobal8,
    ReadShared4,
    ReadShared8,
    WriteGlobal4,
    WriteGlobal8,
    WriteShared4,
    WriteShared8,
    /// A check of that address, which is done if its allocation has never been written.
    Unwritten,
    /// A wait for the whole block at barrier `c`, with no vote. `b` is 1 if it is aligned, and `a` if a
    /// [long stretch](is_long_stretch) follows.
    Barrier,
    Return,
    /// The step has to be run.
    None,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Shortcut {
    /// If it has one, its kind means nothing.
    pub(crate) primitive: Option<Primitive>,
    pub(crate) is_negated: bool,
    pub(crate) kind: Kind,
    /// As its step's, unless that touches only registers.
    pub(crate) instructions: u8,
    pub(crate) to: Register,
    pub(crate) a: Register,
    pub(crate) b: Register,
    pub(crate) c: Register,
    /// How many instructions lie before it in the module, so that only a jump has to count.
    pub(crate) instructions_before: u32,
    /// The bits of `b` that are flipped.
    pub(crate) flip: u64,
}

const NONE: Shortcut = Shortcut {
    kind: Kind::None,
    primitive: None,
    is_negated: false,
    instructions: 0,
    to: SINK,
    a: ZERO,
    b: ZERO,
    c: ZERO,
    instructions_before: 0,
    flip: 0,
};

/// One for each of a module's steps.
pub(crate) fn of(steps: &[Step]) -> Arc<[Shortcut]> {
    let mut counts = vec![0];
    steps
        .iter()
        .enumerate()
        .for_each(|(index, step)| counts.push(counts[index] + step.instructions));
    let shorten = |(index, step): (usize, &Step)| {
        let mut shortcut = Shortcut::of(&step.operation).unwrap_or(NONE);
        if shortcut.kind == Kind::Branch {
            shortcut.b = u32::wrapping_sub(counts[index + 1], counts[shortcut.c as usize]);
        }
        Shortcut {
            instructions_before: counts[index],
            instructions: step.instructions as u8,
            ..shortcut
        }
    };
    let mut shortcuts: Vec<_> = steps.iter().enumerate().map(shorten).collect();
    for index in 0..shortcuts.len() {
        if shortcuts[index].kind == Kind::Barrier {
            shortcuts[index].a = is_long_stretch(&shortcuts, index + 1).into();
        }
    }
    shortcuts.into()
}

/// Whether some way from step `start` does nothing but compute and read for a good while.
pub(crate) fn is_long_stretch(shortcuts: &[Shortcut], start: usize) -> bool {
    let mut places = vec![start];
    for _ in 0..LONG_STRETCH_STEPS {
        places =
            places.iter().flat_map(|&at| shortcuts[at].quiet_successors(at)).flatten().collect();
        places.sort_unstable();
        places.dedup();
        places.truncate(WAYS_MAX);
    }
    !places.is_empty()
}

impl Shortcut {
    /// The steps that can follow it, at index `at`, if it changes nothing but a register.
    fn quiet_successors(&self, at: usize) -> [Option<usize>; 2] {
        use Kind::*;
        match self.kind {
            _ if self.primitive.is_some() => [Some(at + 1), Option::None],
            Branch => [(self.a != ZERO).then_some(at + 1), Some(self.c as usize)],
            WriteGlobal4 | WriteGlobal8 | WriteShared4 | WriteShared8 | Barrier | Return | None => {
                [Option::None; 2]
            }
            _ => [Some(at + 1), Option::None],
        }
    }

    fn of(operation: &Operation) -> Option<Self> {
        let giving = |kind, to| Self { kind, to, ..NONE };
        Some(match *operation {
            Operation::Copy { to, from } => Self {
                a: from.register,
                flip: from.flip,
                primitive: Some(Primitive::Xor64),
                to,
                ..NONE
            },
            Operation::Compute2 { formula, to, sources: [a, b] } => {
                Self::primitive(formula, to, [a, b, Source::default()])
                    .unwrap_or(giving(Kind::Compute, to))
            }
            Operation::Compute4 { formula, to, sources: [a, b, c, _] } => {
                Self::primitive(formula, to, [a, b, c]).unwrap_or(giving(Kind::Compute, to))
            }
            Operation::Special { to, special: Special::Thread(0) } => giving(Kind::Thread, to),
            Operation::Special { to, special: Special::BlockSize(0) } => {
                giving(Kind::BlockSize, to)
            }
            Operation::Special { to, special: Special::Block(0) } => giving(Kind::Block, to),
            Operation::Special { to, .. } => giving(Kind::Ask, to),
            Operation::Argument { to, element, offset } => Self {
                c: offset,
                ..giving(
                    by_width(element, [Kind::Argument4, Kind::Argument8]).unwrap_or(Kind::Ask),
                    to,
                )
            },
            Operation::Branch { when, to } => {
                Self { kind: Kind::Branch, a: when.register, c: to, flip: when.flip, ..NONE }
            }
            Operation::Read { to, element, address } => {
                let kinds = [
                    [Kind::ReadGlobal4, Kind::ReadGlobal8],
                    [Kind::ReadShared4, Kind::ReadShared8],
                ];
                Self { to, ..Self::access(address, element, kinds)? }
            }
            Operation::Write { from: Source { register, flip: 0 }, element, address } => {
                let kinds = [
                    [Kind::WriteGlobal4, Kind::WriteGlobal8],
                    [Kind::WriteShared4, Kind::WriteShared8],
                ];
                Self { b: register, ..Self::access(address, element, kinds)? }
            }
            Operation::RequireUnwritten {
                address: Address::Computed { base, offset, .. }, ..
            } => Self { kind: Kind::Unwritten, a: base, flip: offset as u64, ..NONE },
            Operation::Collective(ref collective) => {
                match (collective.meeting, collective.sources[1]) {
                    (
                        Meeting::Barrier { waits: true, is_counted: false, is_aligned, vote: None },
                        Source { register: ZERO, flip },
                    ) if flip < BARRIERS.into() => {
                        Self { kind: Kind::Barrier, b: is_aligned.into(), c: flip as u32, ..NONE }
                    }
                    _ => return None,
                }
            }
            Operation::Return => Self { kind: Kind::Return, ..NONE },
            _ => return None,
        })
    }

    fn primitive(formula: Formula, to: Register, [mut a, mut b, c]: [Source; 3]) -> Option<Self> {
        let (primitive, is_negated) = formula.primitive()?;
        if primitive.commutes() && b.flip == 0 && a.flip != 0 {
            (a, b) = (b, a);
        }
        let (primitive, flip) = (Some(primitive), b.flip);
        (a.flip == 0 && c.flip == 0).then_some(Self {
            primitive,
            is_negated,
            to,
            a: a.register,
            b: b.register,
            c: c.register,
            flip,
            ..NONE
        })
    }

    /// A generic address is taken for a global one until it turns out not to be.
    fn access(address: Address, element: Type, [global, shared]: [[Kind; 2]; 2]) -> Option<Self> {
        let Address::Computed { base, offset, space } = address else { return None };
        let kinds = match space {
            None | Some(Space::Global) => global,
            Some(Space::Shared) => shared,
            Some(_) => return None,
        };
        Some(Self { kind: by_width(element, kinds)?, a: base, flip: offset as u64, ..NONE })
    }
}

/// The kind for 4 bytes that need no sign extension, or the one for 8.
fn by_width(element: Type, [four, eight]: [Kind; 2]) -> Option<Kind> {
    match element.bytes() {
        4 if !element.is_signed() => Some(four),
        8 => Some(eight),
        _ => None,
    }
}
