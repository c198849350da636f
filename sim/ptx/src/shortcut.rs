//! The commonest [steps](Step) again, in one small shape that is quick to run.
//!
//! A shortcut leaves the registers as its step would, so a thread can change between the two anywhere.

use crate::arithmetic::{Formula, Primitive};
use crate::code::{Address, Operation, Register, SINK, Source, Special, Step, ZERO};
use crate::types::{Space, Type};

/// What a shortcut does with its operands `a`, `b` and `c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Primitive(Primitive),
    /// Any other that touches only registers. Its step says which.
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
    /// The step has to be run.
    None,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Shortcut {
    pub(crate) kind: Kind,
    /// `a` is the result of the shortcut before, which need not be fetched again.
    pub(crate) is_chained: bool,
    pub(crate) table: u8,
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
    is_chained: false,
    table: 0,
    to: SINK,
    a: ZERO,
    b: ZERO,
    c: ZERO,
    instructions_before: 0,
    flip: 0,
};

/// One for each of a module's steps.
pub(crate) fn of(steps: &mut [Step]) -> Vec<Shortcut> {
    let mut is_target = vec![false; steps.len()];
    let mut counts = vec![0];
    for (index, step) in steps.iter_mut().enumerate() {
        step.operation.targets().iter().for_each(|&target| is_target[target as usize] = true);
        counts.push(counts[index] + step.instructions);
    }
    let mut latest = None;
    let shorten = |(index, step): (usize, &Step)| {
        let at_hand = latest.filter(|_| !is_target[index]);
        let mut shortcut = Shortcut::of(&step.operation, at_hand).unwrap_or(NONE);
        if shortcut.kind == Kind::Branch {
            shortcut.b = counts[index + 1].wrapping_sub(counts[shortcut.c as usize]);
        }
        latest = Some(shortcut.to).filter(|&to| to != SINK);
        Shortcut {
            is_chained: at_hand == Some(shortcut.a),
            instructions_before: counts[index],
            ..shortcut
        }
    };
    steps.iter().enumerate().map(shorten).collect()
}

impl Shortcut {
    /// `at_hand` is the register that it could be chained on.
    fn of(operation: &Operation, at_hand: Option<Register>) -> Option<Self> {
        let giving = |kind, to| Self { kind, to, ..NONE };
        Some(match *operation {
            Operation::Copy { to, from } => Self {
                a: from.register,
                flip: from.flip,
                ..giving(Kind::Primitive(Primitive::Xor64), to)
            },
            Operation::Compute2 { formula, to, sources: [a, b] } => {
                Self::primitive(formula, to, [a, b, Source::default()], at_hand)
                    .unwrap_or(giving(Kind::Compute, to))
            }
            Operation::Compute4 { formula, to, sources: [a, b, c, _] } => {
                Self::primitive(formula, to, [a, b, c], at_hand)
                    .unwrap_or(giving(Kind::Compute, to))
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
            _ => return None,
        })
    }

    fn primitive(
        formula: Formula,
        to: Register,
        [mut a, mut b, c]: [Source; 3],
        at_hand: Option<Register>,
    ) -> Option<Self> {
        let (primitive, table) = formula.primitive()?;
        if primitive.commutes() && b.flip == 0 && (a.flip != 0 || at_hand == Some(b.register)) {
            (a, b) = (b, a);
        }
        let (kind, flip) = (Kind::Primitive(primitive), b.flip);
        (a.flip == 0 && c.flip == 0).then_some(Self {
            kind,
            table,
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
