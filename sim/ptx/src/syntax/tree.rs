//! A PTX file as it is written. No name has been looked up yet.

use std::collections::BTreeMap;

use crate::types::{Space, Type};

#[derive(Debug, Default, PartialEq)]
pub(crate) struct File<'a> {
    /// What `.file` directives call each number.
    pub(crate) sources: BTreeMap<u32, String>,
    pub(crate) variables: Vec<Variable<'a>>,
    /// Declarations and definitions, so one name can come several times.
    pub(crate) functions: Vec<Function<'a>>,
    pub(crate) aliases: Vec<Alias<'a>>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Alias<'a> {
    pub(crate) line: u32,
    pub(crate) name: &'a str,
    pub(crate) function: &'a str,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Variable<'a> {
    pub(crate) line: u32,
    pub(crate) name: &'a str,
    pub(crate) space: Space,
    pub(crate) is_extern: bool,
    pub(crate) is_managed: bool,
    /// A power of two. That of what a `.ptr` parameter points to is not kept.
    pub(crate) alignment: Option<u32>,
    /// An opaque handle, such as a `.texref`, is a `B64`.
    pub(crate) element: Type,
    /// 1, or what `.v2`, `.v4` or `.v8` says.
    pub(crate) vector: u32,
    /// The product of the dimensions, if it is an array. A first one that is left out is taken from
    /// the initialiser, and is 0 without one.
    pub(crate) length: Option<u64>,
    /// `%r<5>` declares `%r0` to `%r4`.
    pub(crate) numbered: Option<u32>,
    /// Each value with its index among the scalars, which is within the variable. The rest are zero.
    pub(crate) initialiser: Vec<(u64, Initial<'a>)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Initial<'a> {
    Number(Number),
    /// `name+4`, `generic(name)+4`, or one byte of either: `0xFF00(name+4)` is byte 1.
    Address {
        name: &'a str,
        offset: i64,
        byte: Option<u32>,
    },
}

/// The value of a constant expression.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    Integer(u64),
    /// The bits of a `0f` literal.
    Single(u32),
    /// The bits of a `0d` or a decimal literal.
    Double(u64),
}

#[derive(Debug, PartialEq)]
pub(crate) struct Function<'a> {
    pub(crate) line: u32,
    pub(crate) name: &'a str,
    pub(crate) is_entry: bool,
    pub(crate) returns: Vec<Variable<'a>>,
    pub(crate) parameters: Vec<Variable<'a>>,
    /// `.maxntid` and `.reqntid`, filled up with ones.
    pub(crate) block_max: Option<[u32; 3]>,
    pub(crate) block_required: Option<[u32; 3]>,
    /// What lies between the outermost braces. Scopes within it are balanced.
    pub(crate) body: Option<Vec<Statement<'a>>>,
}

impl Function<'_> {
    pub(crate) fn is_variadic(&self) -> bool {
        self.parameters.last().is_some_and(|last| last.length == Some(0))
    }
}

/// Pragmas, call prototypes and `.calltargets` change no result, and are dropped with their labels.
#[derive(Debug, PartialEq)]
pub(crate) enum Statement<'a> {
    OpenScope,
    CloseScope,
    Variable(Variable<'a>),
    Label {
        line: u32,
        name: &'a str,
    },
    /// `name: .branchtargets a, b;`
    BranchTargets {
        line: u32,
        name: &'a str,
        labels: Vec<&'a str>,
    },
    /// A `.loc`.
    Position {
        at: Position,
        inlined_at: Option<Position>,
    },
    Instruction(Instruction<'a>),
}

/// A place in the source that the PTX was compiled from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    pub(crate) file: u32,
    pub(crate) line: u32,
    pub(crate) column: u32,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Instruction<'a> {
    pub(crate) line: u32,
    /// A `Name` or a `Not`.
    pub(crate) guard: Option<Operand<'a>>,
    pub(crate) opcode: &'a str,
    /// Without their dots: `global`, `L1::no_allocate`, `u32`.
    pub(crate) modifiers: Vec<&'a str>,
    pub(crate) operands: Vec<Operand<'a>>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Operand<'a> {
    /// A register, a variable, a function or a label. A component is part of the name: `%tid.x`.
    Name(&'a str),
    /// `name+4`, outside brackets.
    Displaced(&'a str, i64),
    /// `name[2]` or `name[register+2]`, which count in elements.
    Element {
        array: &'a str,
        register: Option<&'a str>,
        index: i64,
    },
    /// `!p`.
    Not(&'a str),
    /// `-name`, which only video instructions have.
    Negated(&'a str),
    /// `_`.
    Sink,
    Number(Number),
    /// `a|p`.
    Pair(Box<[Operand<'a>; 2]>),
    /// `{a, b}`.
    Vector(Vec<Operand<'a>>),
    /// `(a, b)`, in a call.
    List(Vec<Operand<'a>>),
    /// `[name+4]` or `[4]`.
    Address {
        base: Option<&'a str>,
        offset: i64,
    },
    /// `[texture, {x, y}]`.
    Coordinates(Vec<Operand<'a>>),
}
