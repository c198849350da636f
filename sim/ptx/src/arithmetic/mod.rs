//! Instructions whose result depends on their operands alone.
//!
//! A value is a `u64`. An instruction reads only as many low bits as the operand's type has, and
//! extends its result to 64 bits: by sign if the type is signed, or else with zeros. A predicate is
//! 0 or 1.

#![allow(clippy::unnecessary_cast, reason = "one body serves every integer type, `u64` too")]

mod approximate;
mod atomic;
mod bits;
mod carry;
mod compare;
mod convert;
mod float;
mod format;
mod integer;
mod modifiers;
mod narrow;
mod primitive;
mod segments;
mod sign;
mod special;
#[cfg(test)]
mod tests;
mod video;

use self::modifiers::Modifiers;
pub(crate) use self::primitive::{Primitive, Row};
use crate::error::Rejection;
use crate::types::Type;

/// A function of up to four operands. Those that it does not have are 0.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Formula {
    compute: fn(u32, u64, u64, u64, u64) -> u64,
    /// What is left of the modifiers once `compute` has been picked.
    mode: u32,
    primitive: Option<Primitive>,
}

impl Formula {
    /// Its first operand, with all 64 bits.
    pub(crate) const COPY: Self = Self::new(|_, a, _, _, _| a, 0);

    pub(crate) const fn new(compute: fn(u32, u64, u64, u64, u64) -> u64, mode: u32) -> Self {
        Self { compute, mode, primitive: None }
    }

    /// Marks it as giving what `primitive` does.
    pub(crate) const fn same_as(self, primitive: Option<Primitive>) -> Self {
        Self { primitive, ..self }
    }

    /// What gives the same without a call, and whether that is negated.
    pub(crate) fn primitive(self) -> Option<(Primitive, bool)> {
        Some((self.primitive?, compare::is_negation(self.mode)))
    }

    const fn plain(compute: fn(u32, u64, u64, u64, u64) -> u64) -> Self {
        Self::new(compute, 0)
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

impl Arithmetic {
    fn new(formula: Formula, result: Type, sources: &[Type]) -> Self {
        let sources = sources.to_vec();
        Self { formula, result, sources, reads_carry: false, carry: None, second: None }
    }

    /// A form whose operands all have the result's type.
    fn uniform(formula: Formula, element: Type, source_count: usize) -> Self {
        Self::new(formula, element, &[element; 4][..source_count])
    }
}

type Decoded = Result<Arithmetic, Rejection>;

/// No card that the machine is checked against has these.
const TOO_NEW: Rejection = Rejection::Unsupported("instructions that are newer than sm_90");

/// Decodes an instruction that has `source_count` operands after its result, or returns `None` if
/// `opcode` is none of these. `mov` and `cvta` are not.
pub(crate) fn decode(opcode: &str, modifiers: &[&str], source_count: usize) -> Option<Decoded> {
    let mut form = Modifiers::new(opcode, modifiers, source_count);
    let family: fn(&mut Modifiers) -> Decoded = match opcode {
        "add" | "sub" | "mad" if form.has("cc") => carry::decode,
        "addc" | "subc" | "madc" => carry::decode,
        "add" | "sub" | "mul" | "mad" | "div" if form.has_float() => float::decode,
        "abs" | "neg" if form.has_float() => sign::change,
        "min" | "max" if form.has_float() => sign::extremum,
        "add" | "sub" => integer::sum,
        "mul" | "mad" => integer::product,
        "mul24" | "mad24" => integer::product_24,
        "min" | "max" => integer::extremum,
        "abs" | "neg" | "div" | "rem" | "sad" => integer::plain,
        "dp2a" | "dp4a" => integer::dot_product,
        "and" | "or" | "xor" | "not" | "cnot" | "lop3" => bits::logic,
        "shl" | "shr" | "shf" => bits::shift,
        "popc" | "clz" | "bfind" | "brev" | "fns" => bits::search,
        "bfe" | "bfi" | "bmsk" | "szext" => bits::field,
        "prmt" => bits::permute,
        "set" | "setp" => compare::decode,
        "selp" | "slct" => compare::select,
        "testp" => compare::classify,
        "copysign" => sign::copy,
        "fma" | "rcp" | "sqrt" => float::decode,
        "rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh" => approximate::decode,
        "cvt" => convert::decode,
        "vadd" | "vsub" | "vabsdiff" | "vmin" | "vmax" | "vshl" | "vshr" | "vset" => video::scalar,
        "vadd2" | "vsub2" | "vavrg2" | "vabsdiff2" | "vmin2" | "vmax2" | "vset2" => video::packed,
        "vadd4" | "vsub4" | "vavrg4" | "vabsdiff4" | "vmin4" | "vmax4" | "vset4" => video::packed,
        "vmad" => video::multiply_add,
        _ => return None,
    };
    Some(family(&mut form).and_then(|decoded| form.finish(decoded)))
}

/// What `atom` and `red` store, from the old value and their one or two operands.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Combination {
    pub(crate) in_global: Formula,
    /// `add.f32` keeps subnormal numbers only here.
    pub(crate) in_shared: Formula,
}

/// `operation` is `add`, `cas` and so on. `element` has 64 bits at most.
pub(crate) fn combination(operation: &str, element: Type) -> Result<Combination, Rejection> {
    atomic::combination(operation, element).ok_or_else(|| {
        let element = element.name();
        Rejection::Malformed(format!("there is no atomic `.{operation}` of type `.{element}`"))
    })
}
