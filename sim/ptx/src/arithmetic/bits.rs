//! Logic, shifts and bit fields.

use super::Primitive::*;
use super::integer::{extend, typed, with_integer};
use super::{Arithmetic, Decoded, Formula, Modifiers};
use crate::error::Rejection;
use crate::types::Type::*;

const NOT_FOUND: u32 = u32::MAX;

/// A mask of the low `count` bits, or of all 64.
fn ones(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

/// Takes `.wrap` or `.clamp`, and returns a mode for [`limit`].
pub(super) fn require_limit(form: &mut Modifiers) -> Result<u32, Rejection> {
    Ok(form.require_one(&["wrap", "clamp"])? as u32)
}

/// Brings a number of bits down to 32 at most.
pub(super) fn limit(mode: u32, count: u64) -> u32 {
    if mode == 0 { count as u32 % 32 } else { (count as u32).min(32) }
}

pub(super) fn logic(form: &mut Modifiers) -> Decoded {
    let element = form.require_type(match form.opcode {
        "lop3" => &[B32],
        "cnot" => &[B16, B32, B64],
        _ => &[Pred, B16, B32, B64],
    })?;
    let (formula, source_count) = match (form.opcode, element) {
        ("and", Pred) => (Formula::plain(|_, a, b, _, _| a & b & 1), 2),
        ("or", Pred) => (Formula::plain(|_, a, b, _, _| (a | b) & 1), 2),
        ("xor", Pred) => (Formula::plain(|_, a, b, _, _| (a ^ b) & 1), 2),
        ("not", Pred) => (Formula::plain(|_, a, _, _, _| !a & 1), 1),
        ("and", _) => (typed!(element, |a, b| a & b), 2),
        ("or", _) => (typed!(element, |a, b| a | b), 2),
        ("xor", _) => (typed!(element, |a, b| a ^ b), 2),
        ("not", _) => (typed!(element, |a| !a), 1),
        ("cnot", _) => (typed!(element, |a| a == 0), 1),
        _ if form.take_one(&["and", "or"]).is_some() => {
            return Err(Rejection::Unsupported("the forms of `lop3` that set a predicate"));
        }
        _ => (Formula::plain(look_up), 4),
    };
    let primitive = match (form.opcode, element) {
        ("and", B32) => Some(And32),
        ("and", B64) => Some(And64),
        ("or", B32) => Some(Or32),
        ("or", B64) => Some(Or64),
        ("xor", B32) => Some(Xor32),
        ("xor", B64) => Some(Xor64),
        _ => None,
    };
    Ok(Arithmetic::uniform(formula.same_as(primitive), element, source_count))
}

fn look_up(_: u32, a: u64, b: u64, c: u64, table: u64) -> u64 {
    let choose = |by: u64, clear: u64, set: u64| clear & !by | set & by;
    let row = |index: u32| (table >> index & 1).wrapping_neg();
    let by_c = |index| choose(c, row(index), row(index + 1));
    choose(a, choose(b, by_c(0), by_c(2)), choose(b, by_c(4), by_c(6))) & ones(32)
}

pub(super) fn shift(form: &mut Modifiers) -> Decoded {
    if form.opcode == "shf" {
        let compute = match form.require_one(&["l", "r"])? {
            0 => |mode, a, b, c, _| (b << 32 | a & ones(32)) << limit(mode, c) >> 32,
            _ => |mode, a: u64, b: u64, c, _| (b << 32 | a & ones(32)) >> limit(mode, c) & ones(32),
        };
        let formula = Formula::new(compute, require_limit(form)?);
        return Ok(Arithmetic::new(formula, form.require_type(&[B32])?, &[B32, B32, U32]));
    }
    let allowed = [B16, B32, B64, U16, U32, U64, S16, S32, S64];
    let is_left = form.opcode == "shl";
    let element = form.require_type(if is_left { &allowed[..3] } else { &allowed })?;
    let formula = with_integer!(
        element,
        match is_left {
            true => Formula::plain(|_, a, b, _, _| (a as T).unbounded_shl(b as u32) as u64),
            false => Formula::plain(|_, a, b, _, _| (a as T).unbounded_shr(b as u32) as u64),
        }
    );
    let primitive = match (is_left, element) {
        (true, B32) => Some(ShiftLeft32),
        (true, B64) => Some(ShiftLeft64),
        (false, B32 | U32) => Some(ShiftRightU32),
        (false, S32) => Some(ShiftRightS32),
        (false, B64 | U64) => Some(ShiftRightU64),
        _ => None,
    };
    Ok(Arithmetic::new(formula.same_as(primitive), element, &[element, U32]))
}

pub(super) fn search(form: &mut Modifiers) -> Decoded {
    let element = form.require_type(match form.opcode {
        "fns" => &[B32],
        "bfind" => &[U32, U64, S32, S64],
        _ => &[B32, B64],
    })?;
    let gives_shift = form.opcode == "bfind" && form.take("shiftamt");
    let formula = match form.opcode {
        "fns" => return Ok(Arithmetic::new(Formula::plain(find_nth), B32, &[B32, U32, S32])),
        "brev" => {
            return Ok(Arithmetic::uniform(typed!(element, |a| a.reverse_bits()), element, 1));
        }
        "popc" => typed!(element, |a| a.count_ones()),
        "clz" => typed!(element, |a| a.leading_zeros()),
        _ if gives_shift => {
            typed!(element, |a| highest_bit(a.into()).map_or(NOT_FOUND, |bit| T::BITS - 1 - bit))
        }
        _ => typed!(element, |a| highest_bit(a.into()).unwrap_or(NOT_FOUND)),
    };
    Ok(Arithmetic::new(formula, U32, &[element]))
}

/// The highest bit that differs from the sign.
fn highest_bit(value: i128) -> Option<u32> {
    value.max(!value).checked_ilog2()
}

fn find_nth(_: u32, mask: u64, base: u64, offset: u64, _: u64) -> u64 {
    let (base, offset) = (base as u32, offset as i32);
    let is_set = |bit: &u32| mask >> bit & 1 == 1;
    let skipped = offset.unsigned_abs().saturating_sub(1) as usize;
    let found = match offset {
        _ if base > 31 => None,
        0 => Some(base).filter(is_set),
        1.. => (base..32).filter(is_set).nth(skipped),
        _ => (0..=base).rev().filter(is_set).nth(skipped),
    };
    found.unwrap_or(NOT_FOUND).into()
}

/// PTX wants a field's start and length below 256. The hardware drops the rest only for 32 bits.
fn position(bits: u32, operand: u64) -> u32 {
    if bits == 32 { (operand as u8).into() } else { operand as u32 }
}

pub(super) fn field(form: &mut Modifiers) -> Decoded {
    Ok(match form.opcode {
        "bfe" => {
            let element = form.require_type(&[U32, U64, S32, S64])?;
            let compute: fn(_, _, _, _, _) -> _ =
                with_integer!(element, |_, a, start, length, _| {
                    let shifted = (a as T).unbounded_shr(position(T::BITS, start));
                    let spare = T::BITS.saturating_sub(position(T::BITS, length));
                    shifted.unbounded_shl(spare).unbounded_shr(spare) as u64
                });
            Arithmetic::new(Formula::plain(compute), element, &[element, U32, U32])
        }
        "bfi" => {
            let element = form.require_type(&[B32, B64])?;
            let compute = |bits, a: u64, b: u64, start, length| {
                let start = position(bits, start);
                let mask = ones(position(bits, length)).unbounded_shl(start);
                (a.unbounded_shl(start) & mask | b & !mask) & ones(bits)
            };
            let formula = Formula::new(compute, element.bits());
            Arithmetic::new(formula, element, &[element, element, U32, U32])
        }
        "bmsk" => {
            let compute = |mode, start, width, _, _| {
                ones(limit(mode, width)) << limit(mode, start) & ones(32)
            };
            let formula = Formula::new(compute, require_limit(form)?);
            Arithmetic::uniform(formula, form.require_type(&[B32])?, 2)
        }
        _ => {
            let element = form.require_type(&[U32, S32])?;
            let compute = match element {
                U32 => |mode, a, width, _, _| a & ones(limit(mode, width)),
                _ => |mode, a: u64, width, _, _| match limit(mode, width) {
                    0 => 0,
                    width => extend(a, width, true) as u64,
                },
            };
            Arithmetic::new(Formula::new(compute, require_limit(form)?), element, &[element, U32])
        }
    })
}

/// For each named mode of `prmt`, the general selectors that its two-bit selector stands for.
const SELECTORS: [[u16; 4]; 6] = [
    [0x3210, 0x4321, 0x5432, 0x6543],
    [0x5670, 0x6701, 0x7012, 0x0123],
    [0x0000, 0x1111, 0x2222, 0x3333],
    [0x3210, 0x3211, 0x3222, 0x3333],
    [0x0000, 0x1110, 0x2210, 0x3210],
    [0x1010, 0x3232, 0x1010, 0x3232],
];

pub(super) fn permute(form: &mut Modifiers) -> Decoded {
    fn pick(a: u64, b: u64, selectors: u16) -> u64 {
        let bytes = (b << 32 | a & ones(32)).to_le_bytes();
        let picked = [0, 4, 8, 12].map(|shift| {
            let selector = usize::from(selectors >> shift);
            let byte = bytes[selector & 7];
            if selector & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }
        });
        u32::from_le_bytes(picked).into()
    }
    let formula = match form.take_one(&["f4e", "b4e", "rc8", "ecl", "ecr", "rc16"]) {
        None => Formula::plain(|_, a, b, c, _| pick(a, b, c as u16)),
        Some(index) => Formula::new(
            |index, a, b, c, _| pick(a, b, SELECTORS[index as usize][c as usize % 4]),
            index as u32,
        ),
    };
    Ok(Arithmetic::uniform(formula, form.require_type(&[B32])?, 3))
}
