//! What PTX is lowered to: operations on numbered registers, with every name looked up.

use warpcall_world::{Order, Scope};

use crate::arithmetic::{Combination, Formula};
use crate::runtime::Builtin;
use crate::types::{Space, Type};

/// An index into a frame's registers, each of which has 64 bits.
pub(crate) type Register = u32;

/// Never written.
pub(crate) const ZERO: Register = 0;
/// Never read.
pub(crate) const SINK: Register = 1;
pub(crate) const CARRY: Register = 2;
pub(crate) const FIXED_REGISTERS: u32 = 3;

/// A register with some bits flipped. That covers immediates and `!p` without a branch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Source {
    pub(crate) register: Register,
    pub(crate) flip: u64,
}

impl Source {
    pub(crate) const fn of(register: Register) -> Self {
        Self { register, flip: 0 }
    }

    pub(crate) const fn constant(value: u64) -> Self {
        Self { register: ZERO, flip: value }
    }

    pub(crate) const fn negated(self) -> Self {
        Self { flip: self.flip ^ 1, ..self }
    }

    #[inline]
    pub(crate) fn get(self, registers: &[u64]) -> u64 {
        registers[self.register as usize] ^ self.flip
    }
}

/// Where an access goes.
#[derive(Clone, Copy, Debug)]
#[repr(u8)]
pub(crate) enum Address {
    /// `space` is `None` for a generic address.
    Computed {
        base: Register,
        offset: i64,
        space: Option<Space>,
    },
    /// An offset in the frame, or in the kernel's arguments, that is known to be legal.
    Frame(u32),
    Argument(u32),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Ordering {
    pub(crate) order: Order,
    pub(crate) scope: Scope,
}

/// A load, a store or an update of some elements that lie side by side.
#[derive(Clone, Debug)]
pub(crate) struct Transfer {
    pub(crate) address: Address,
    /// 64 bits at most. A wider value is two elements.
    pub(crate) element: Type,
    /// `None` for a weak access.
    pub(crate) ordering: Option<Ordering>,
    pub(crate) results: Vec<Register>,
    /// What is stored, or an update's first operands and then any second ones.
    pub(crate) sources: Vec<Source>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Change {
    Elementwise(Combination),
    /// A compare and swap of 128 bits.
    WideSwap,
}

/// What a thread can ask for besides its registers.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Special {
    Thread(usize),
    BlockSize(usize),
    Block(usize),
    GridSize(usize),
    Lane,
    Warp,
    Multiprocessor,
    GridNumber,
    DynamicSharedBytes,
    TotalSharedBytes,
    /// The address of the words that a cooperative launch synchronises on.
    Workspace,
    /// The address of a global or constant variable, by its index in the module.
    Variable(u32),
}

/// What the lanes of a mask do together.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Meeting {
    Sync,
    Shuffle(Shuffle),
    Vote(Vote),
    MatchAny(Type),
    MatchAll(Type),
    /// The number keeps different reductions from meeting.
    Reduce(Formula, u32),
    Elect,
    /// The block's barrier: whether the lane waits, and what it makes of the votes.
    Barrier {
        waits: bool,
        is_counted: bool,
        is_aligned: bool,
        vote: Option<Vote>,
    },
    /// The lanes that happen to be here together.
    Converge,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Vote {
    All,
    Any,
    Uniform,
    Ballot,
    Count,
}

#[derive(Clone, Debug)]
pub(crate) struct Collective {
    pub(crate) meeting: Meeting,
    /// The value, the mask, and a shuffle's lane and bounds. A barrier has its number for a mask,
    /// and then its count of threads.
    pub(crate) sources: [Source; 4],
    /// The value, and a predicate.
    pub(crate) results: [Register; 2],
}

/// A parameter or a return value, on either side of a call.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Piece {
    Frame(Extent),
    Register(Source),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Extent {
    pub(crate) start: u32,
    pub(crate) bytes: u32,
}

impl Extent {
    pub(crate) fn range(self, base: usize) -> std::ops::Range<usize> {
        base + self.start as usize..base + (self.start + self.bytes) as usize
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Call {
    /// The function's address.
    pub(crate) target: Source,
    pub(crate) arguments: Vec<Piece>,
    pub(crate) results: Vec<Piece>,
}

// A tag of its own is quicker to dispatch on than one that is folded into a field.
#[derive(Clone, Debug)]
#[repr(u8)]
pub(crate) enum Operation {
    Copy {
        to: Register,
        from: Source,
    },
    Compute2 {
        formula: Formula,
        to: Register,
        sources: [Source; 2],
    },
    Compute4 {
        formula: Formula,
        to: Register,
        sources: [Source; 4],
    },
    Special {
        to: Register,
        special: Special,
    },
    /// Reads the kernel's arguments, at an offset that is known to be legal.
    Argument {
        to: Register,
        element: Type,
        offset: u32,
    },
    /// The address of one of the frame's addressable variables.
    LocalAddress {
        to: Register,
        index: u32,
    },
    SaveStack {
        to: Register,
    },
    /// It is taken if `when` is not 0.
    Branch {
        when: Source,
        to: u32,
    },
    Switch {
        index: Source,
        targets: Vec<u32>,
    },
    /// The commonest accesses: weak, and of one element.
    Read {
        to: Register,
        element: Type,
        address: Address,
    },
    /// A read that the race detector does not see. It does see an [`OwnUp`](Self::OwnUp).
    Glance {
        to: Register,
        element: Type,
        address: Address,
    },
    /// If any of these bits of `marks` is set, clears them all and shows the race detector a read.
    OwnUp {
        marks: Register,
        among: u32,
        element: Type,
        address: Address,
    },
    /// The next step reads these bytes through the read-only cache.
    RequireUnwritten {
        address: Address,
        bytes: u32,
    },
    Write {
        from: Source,
        element: Type,
        address: Address,
    },
    Load(Box<Transfer>),
    Store(Box<Transfer>),
    Update(Box<Transfer>, Change),
    /// From here on the warp's shuffles and votes order memory.
    OrderExchanges,
    Fence(Ordering),
    TotalFence(Scope),
    Collective(Box<Collective>),
    Call(Box<Call>),
    Return,
    Exit,
    Nanoseconds {
        to: Register,
    },
    Sleep {
        nanoseconds: Source,
    },
    IsInSpace {
        to: Register,
        address: Source,
        space: Space,
    },
    Allocate {
        to: Register,
        bytes: Source,
    },
    RestoreStack {
        mark: Source,
    },
    /// What the thread is said to do.
    Fault(&'static str),
    Refuse(String),
}

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub(crate) operation: Operation,
    /// 1 for the first operation of an instruction, and 0 for the rest.
    pub(crate) instructions: u32,
}

/// A function that has a body.
#[derive(Clone, Debug, Default)]
pub(crate) struct Body {
    pub(crate) start: u32,
    pub(crate) registers: u32,
    pub(crate) frame_bytes: u32,
    /// The local variables and parameters whose addresses are taken.
    pub(crate) addressable: Vec<Extent>,
    pub(crate) parameters: Vec<Piece>,
    pub(crate) returns: Vec<Piece>,
    /// Its last parameter is an array of whatever size the caller passes, or is left out.
    pub(crate) is_variadic: bool,
}

impl Body {
    pub(crate) fn add_register(&mut self) -> Register {
        self.registers += 1;
        self.registers - 1
    }

    pub(crate) fn fits(&self, call: &Call) -> bool {
        let left_out = self.parameters.len().checked_sub(call.arguments.len());
        left_out.is_some_and(|count| count <= self.is_variadic.into())
            && self.returns.len() == call.results.len()
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Callee {
    Defined(Body),
    Kernel(Body),
    Builtin(Builtin),
    /// It is only declared, under this name.
    Missing(String),
}

/// Whether an operation reads a register or writes it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Read,
    Written,
}

impl Transfer {
    pub(crate) fn bytes(&self) -> usize {
        let count = if self.results.is_empty() { self.sources.len() } else { self.results.len() };
        count * self.element.bytes() as usize
    }
}

impl Address {
    fn base(&mut self) -> Option<&mut Register> {
        match self {
            Self::Computed { base, .. } => Some(base),
            Self::Frame(_) | Self::Argument(_) => None,
        }
    }
}

impl Piece {
    pub(crate) fn register(&mut self) -> Option<&mut Register> {
        match self {
            Self::Register(source) => Some(&mut source.register),
            Self::Frame(_) => None,
        }
    }
}

impl Operation {
    /// Shows `visit` each register that this reads, and then each that it writes.
    pub(crate) fn visit_registers(&mut self, mut visit: impl FnMut(&mut Register, Role)) {
        use std::slice::from_mut as one;
        let (sources, base, results): (&mut [Source], _, &mut [Register]) = match self {
            Self::Copy { to, from: source }
            | Self::IsInSpace { to, address: source, .. }
            | Self::Allocate { to, bytes: source } => (one(source), None, one(to)),
            Self::Compute2 { to, sources, .. } => (sources, None, one(to)),
            Self::Compute4 { to, sources, .. } => (sources, None, one(to)),
            Self::Special { to, .. }
            | Self::Argument { to, .. }
            | Self::LocalAddress { to, .. }
            | Self::SaveStack { to }
            | Self::Nanoseconds { to } => (&mut [], None, one(to)),
            Self::Branch { when: source, .. }
            | Self::Switch { index: source, .. }
            | Self::Sleep { nanoseconds: source }
            | Self::RestoreStack { mark: source } => (one(source), None, &mut []),
            Self::Read { to, address, .. } | Self::Glance { to, address, .. } => {
                (&mut [], address.base(), one(to))
            }
            Self::RequireUnwritten { address, .. } => (&mut [], address.base(), &mut []),
            Self::Write { from, address, .. } => (one(from), address.base(), &mut []),
            Self::Load(transfer) | Self::Store(transfer) | Self::Update(transfer, _) => {
                (&mut transfer.sources, transfer.address.base(), &mut transfer.results)
            }
            Self::Collective(collective) => {
                (&mut collective.sources, None, &mut collective.results)
            }
            Self::OwnUp { marks, address, .. } => {
                visit(marks, Role::Read);
                (&mut [], address.base(), &mut [])
            }
            Self::Call(call) => {
                visit(&mut call.target.register, Role::Read);
                call.arguments
                    .iter_mut()
                    .filter_map(Piece::register)
                    .for_each(|it| visit(it, Role::Read));
                call.results
                    .iter_mut()
                    .filter_map(Piece::register)
                    .for_each(|it| visit(it, Role::Written));
                return;
            }
            Self::OrderExchanges
            | Self::Fence(_)
            | Self::TotalFence(_)
            | Self::Return
            | Self::Exit
            | Self::Fault(_)
            | Self::Refuse(_) => return,
        };
        sources
            .iter_mut()
            .map(|it| &mut it.register)
            .chain(base)
            .for_each(|it| visit(it, Role::Read));
        results.iter_mut().for_each(|it| visit(it, Role::Written));
    }

    /// Whether the next step can follow it.
    pub(crate) fn may_go_on(&self) -> bool {
        match self {
            Self::Branch { when, .. } => when.register != ZERO || when.flip == 0,
            Self::Switch { .. } | Self::Return | Self::Exit | Self::Fault(_) | Self::Refuse(_) => {
                false
            }
            _ => true,
        }
    }

    /// Where it can jump to.
    pub(crate) fn targets(&mut self) -> &mut [u32] {
        match self {
            Self::Branch { to, .. } => std::slice::from_mut(to),
            Self::Switch { targets, .. } => targets,
            _ => &mut [],
        }
    }
}
