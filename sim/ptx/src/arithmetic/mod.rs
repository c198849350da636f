//! Instructions whose result depends on their operands alone.
//!
//! A value is a `u64`. An instruction reads only as many low bits as the operand's type has, and
//! extends its result to 64 bits: by sign if the type is signed, or else with zeros. A predicate is
//! 0 or 1.

use crate::error::Rejection;
use crate::types::Type;

/// A function of up to four operands. Those that it does not have are 0.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Formula {
    compute: fn(u32, u64, u64, u64, u64) -> u64,
    /// What is left of the modifiers once `compute` has been picked.
    mode: u32,
}

impl Formula {
    /// Its first operand, with all 64 bits.
    pub(crate) const COPY: Self = Self::new(|_, a, _, _, _| a, 0);

    pub(crate) const fn new(compute: fn(u32, u64, u64, u64, u64) -> u64, mode: u32) -> Self {
        Self { compute, mode }
    }

    #[inline]
    pub(crate) fn apply(self, [a, b, c, d]: [u64; 4]) -> u64 {
        (self.compute)(self.mode, a, b, c, d)
    }
}

/// One form of an instruction: `opcode.modifiers result, sources...`.
pub(crate) struct Arithmetic {
    pub(crate) formula: Formula,
    pub(crate) result: Type,
    pub(crate) sources: Vec<Type>,
    /// The carry flag is one more operand, after the sources.
    pub(crate) reads_carry: bool,
    /// The new carry flag, from the same operands.
    pub(crate) carry: Option<Formula>,
    /// The predicate `q` of a result `p|q`, from the same operands.
    pub(crate) second: Option<Formula>,
}

/// Decodes an instruction that has `source_count` operands after its result, or returns `None` if
/// `opcode` is none of these. `mov` and `cvta` are not.
pub(crate) fn decode(
    _opcode: &str,
    _modifiers: &[&str],
    _source_count: usize,
) -> Option<Result<Arithmetic, Rejection>> {
    todo!()
}

/// What `atom` and `red` store, from the old value and their one or two operands.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Combination {
    pub(crate) in_global: Formula,
    /// `add.f32` keeps subnormal numbers only here.
    pub(crate) in_shared: Formula,
}

/// `operation` is `add`, `cas` and so on. `element` has 64 bits at most.
pub(crate) fn combination(_operation: &str, _element: Type) -> Result<Combination, Rejection> {
    todo!()
}
