//! Integer arithmetic.

use super::Primitive::{self, *};
use super::{Arithmetic, Decoded, Formula, Modifiers};
use crate::types::Type::{self, *};

pub(super) const INTEGERS: [Type; 6] = [U16, U32, U64, S16, S32, S64];

/// Evaluates `$body` with `T` as the Rust type of `$element`, an integer of 16 bits or more, and
/// `Wide` as the type that is twice as wide.
macro_rules! with_integer {
    ($element:expr, $body:expr) => {
        match ($element.bits(), $element.is_signed()) {
            (16, false) => with_integer!(@ u16, u32, $body),
            (16, true) => with_integer!(@ i16, i32, $body),
            (32, false) => with_integer!(@ u32, u64, $body),
            (32, true) => with_integer!(@ i32, i64, $body),
            (_, false) => with_integer!(@ u64, u128, $body),
            (_, true) => with_integer!(@ i64, i128, $body),
        }
    };
    (@ $narrow:ty, $wide:ty, $body:expr) => {{
        type T = $narrow;
        #[allow(dead_code)]
        type Wide = $wide;
        $body
    }};
}

/// A formula of its own for each integer type, whose operands are all `T`s.
macro_rules! typed {
    ($element:expr, |$($operand:ident),+| $body:expr) => {
        with_integer!($element, Formula::plain(|_, a, b, c, _| {
            let [$($operand,)+ ..] = [a as T, b as T, c as T];
            ($body) as u64
        }))
    };
}

/// The same for both halves of a `u16x2` or an `s16x2`.
macro_rules! paired {
    ($half:ty, |$a:ident, $b:ident| $body:expr) => {
        Formula::plain(|_, a, b, _, _| {
            let half = |$a: $half, $b: $half| u64::from($body as u16);
            half(a as _, b as _) | half((a >> 16) as _, (b >> 16) as _) << 16
        })
    };
}

pub(super) use {typed, with_integer};

/// The low `bits` bits of `value`, from 1 to 64, as a signed or an unsigned number.
pub(super) fn extend(value: u64, bits: u32, is_signed: bool) -> i64 {
    let spare = 64 - bits;
    if is_signed { (value << spare) as i64 >> spare } else { (value << spare >> spare) as i64 }
}

/// The nearest value that an integer of `bits` bits can hold.
pub(super) fn saturate(value: i128, bits: u32, is_signed: bool) -> i128 {
    let lowest = if is_signed { -1 << (bits - 1) } else { 0 };
    value.clamp(lowest, lowest + (1 << bits) - 1)
}

pub(super) fn sum(form: &mut Modifiers) -> Decoded {
    let adds = form.opcode == "add";
    let allowed = [U16, U32, U64, S16, S32, S64, U16x2, S16x2];
    let element = form.require_type(if adds { &allowed } else { &INTEGERS })?;
    let formula = match (adds, element == S32 && form.take("sat")) {
        _ if matches!(element, U16x2 | S16x2) => paired!(u16, |a, b| a.wrapping_add(b)),
        (true, false) => typed!(element, |a, b| a.wrapping_add(b))
            .same_as(Primitive::by_type(element, [AddU32, AddS32, Add64, Add64])),
        (false, false) => typed!(element, |a, b| a.wrapping_sub(b)).same_as(Primitive::by_type(
            element,
            [SubtractU32, SubtractS32, Subtract64, Subtract64],
        )),
        (true, true) => Formula::plain(|_, a, b, _, _| (a as i32).saturating_add(b as i32) as u64),
        (false, true) => Formula::plain(|_, a, b, _, _| (a as i32).saturating_sub(b as i32) as u64),
    };
    Ok(Arithmetic::uniform(formula, element, 2))
}

/// `mul` is a `mad` whose missing operand is 0.
pub(super) fn product(form: &mut Modifiers) -> Decoded {
    let part = form.require_one(&["lo", "hi", "wide"])?;
    let element = form.require_type(if part == 2 { &[U16, U32, S16, S32] } else { &INTEGERS })?;
    let adds = form.opcode == "mad";
    let formula = match part {
        0 => typed!(element, |a, b, c| a.wrapping_mul(b).wrapping_add(c)),
        1 if adds && element == S32 && form.take("sat") => Formula::plain(|_, a, b, c, _| {
            let high = (i64::from(a as i32) * i64::from(b as i32)) >> 32;
            (high as i32).saturating_add(c as i32) as u64
        }),
        1 => typed!(element, |a, b, c| (((a as Wide * b as Wide) >> T::BITS) as T).wrapping_add(c)),
        _ => with_integer!(
            element,
            Formula::plain(|_, a, b, c, _| {
                (a as T as Wide * b as T as Wide).wrapping_add(c as Wide) as u64
            })
        ),
    };
    let formula = formula.same_as(match (part, element) {
        (0, _) => Primitive::by_type(
            element,
            [MultiplyAddU32, MultiplyAddS32, MultiplyAdd64, MultiplyAdd64],
        ),
        (2, U32) => Some(WideMultiplyAddU32),
        (2, S32) => Some(WideMultiplyAddS32),
        _ => None,
    });
    let result = match (part, element) {
        (2, U16) => U32,
        (2, S16) => S32,
        (2, U32) => U64,
        (2, S32) => S64,
        _ => element,
    };
    Ok(Arithmetic::new(formula, result, &[element, element, result][..2 + usize::from(adds)]))
}

pub(super) fn product_24(form: &mut Modifiers) -> Decoded {
    fn product(a: u64, b: u64, is_signed: bool) -> i64 {
        extend(a, 24, is_signed) * extend(b, 24, is_signed)
    }
    let shift = 16 * form.require_one(&["lo", "hi"])? as u32;
    let element = form.require_type(&[U32, S32])?;
    let adds = form.opcode == "mad24";
    let compute = match element {
        S32 if adds && shift > 0 && form.take("sat") => |shift, a, b, c, _| {
            ((product(a, b, true) >> shift) as i32).saturating_add(c as i32) as u64
        },
        S32 => |shift, a, b, c, _| {
            ((product(a, b, true) >> shift) as i32).wrapping_add(c as i32) as u64
        },
        _ => |shift: u32, a, b, c, _| {
            u64::from(((product(a, b, false) >> shift) as u32).wrapping_add(c as u32))
        },
    };
    Ok(Arithmetic::uniform(Formula::new(compute, shift), element, 2 + usize::from(adds)))
}

pub(super) fn extremum(form: &mut Modifiers) -> Decoded {
    let element = form.require_type(&[U16, U32, U64, S16, S32, S64, U16x2, S16x2])?;
    let clamps = matches!(element, S32 | S16x2) && form.take("relu");
    let formula = match (form.opcode == "min", element, clamps) {
        (true, U16x2, _) => paired!(u16, |a, b| a.min(b)),
        (false, U16x2, _) => paired!(u16, |a, b| a.max(b)),
        (true, S16x2, false) => paired!(i16, |a, b| a.min(b)),
        (false, S16x2, false) => paired!(i16, |a, b| a.max(b)),
        (true, S16x2, true) => paired!(i16, |a, b| a.min(b).max(0)),
        (false, S16x2, true) => paired!(i16, |a, b| a.max(b).max(0)),
        (true, _, true) => Formula::plain(|_, a, b, _, _| (a as i32).min(b as i32).max(0) as u64),
        (false, _, true) => Formula::plain(|_, a, b, _, _| (a as i32).max(b as i32).max(0) as u64),
        (true, _, false) => typed!(element, |a, b| a.min(b)),
        (false, _, false) => typed!(element, |a, b| a.max(b)),
    };
    Ok(Arithmetic::uniform(formula, element, 2))
}

/// The instructions that have no modifier but their type.
pub(super) fn plain(form: &mut Modifiers) -> Decoded {
    let needs_sign = matches!(form.opcode, "abs" | "neg");
    let element = form.require_type(if needs_sign { &[S16, S32, S64] } else { &INTEGERS })?;
    let (formula, source_count) = match form.opcode {
        "abs" => (typed!(element, |a| a.abs_diff(0) as T), 1),
        "neg" => (typed!(element, |a| a.wrapping_neg()), 1),
        "sad" => (typed!(element, |a, b, c| c.wrapping_add(a.abs_diff(b) as T)), 3),
        // PTX leaves division by zero open. The hardware sets every bit.
        "div" => (typed!(element, |a, b| if b == 0 { !0 } else { a.wrapping_div(b) }), 2),
        _ => (typed!(element, |a, b| if b == 0 { !0 } else { a.wrapping_rem(b) }), 2),
    };
    Ok(Arithmetic::uniform(formula, element, source_count))
}

pub(super) fn dot_product(form: &mut Modifiers) -> Decoded {
    const A_SIGNED: u32 = 1;
    const B_SIGNED: u32 = 2;
    const HIGH_HALF: u32 = 4;
    fn compute<const A_BITS: u32>(mode: u32, a: u64, b: u64, c: u64, _: u64) -> u64 {
        let b = if mode & HIGH_HALF == 0 { b } else { b >> 16 };
        let products = (0..32 / A_BITS).map(|index| {
            extend(a >> (A_BITS * index), A_BITS, mode & A_SIGNED != 0)
                * extend(b >> (8 * index), 8, mode & B_SIGNED != 0)
        });
        let sum = c.wrapping_add_signed(products.sum());
        extend(sum, 32, mode & (A_SIGNED | B_SIGNED) != 0) as u64
    }
    let (compute, half): (fn(_, _, _, _, _) -> _, _) = match form.opcode {
        "dp2a" => (compute::<16>, form.require_one(&["lo", "hi"])? as u32),
        _ => (compute::<8>, 0),
    };
    let (a, b) = (form.require_type(&[U32, S32])?, form.require_type(&[U32, S32])?);
    let mode = u32::from(a == S32) * A_SIGNED + u32::from(b == S32) * B_SIGNED + half * HIGH_HALF;
    let result = if (a, b) == (U32, U32) { U32 } else { S32 };
    Ok(Arithmetic::new(Formula::new(compute, mode), result, &[a, b, result]))
}
