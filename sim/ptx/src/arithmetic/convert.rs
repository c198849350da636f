//! `cvt` between scalars.

use rustc_apfloat::{Float, Round};

use super::format::{FLUSH, Format, ROUNDINGS, SATURATE, Style, single, with_float};
use super::integer::{extend, saturate, with_integer};
use super::{Arithmetic, Decoded, Formula, Modifiers, Primitive, narrow};
use crate::error::Rejection;
use crate::types::Type::{self, *};

const TYPES: [Type; 12] = [U8, U16, U32, U64, S8, S16, S32, S64, F16, Bf16, F32, F64];
const INTEGER_ROUNDINGS: [&str; 4] = ["rni", "rzi", "rmi", "rpi"];

/// As `with_integer`, with bytes too, and the type under the name `$alias`.
macro_rules! with_any_integer {
    ($element:expr, $alias:ident, $body:expr) => {
        with_any_integer!(@ $element, $alias, $body, U8 u8, U16 u16, U32 u32, S8 i8, S16 i16, S32 i32, S64 i64)
    };
    (@ $element:expr, $alias:ident, $body:expr, $($variant:ident $integer:ty),+) => {
        match $element {
            $($variant => {
                type $alias = $integer;
                $body
            })+
            _ => {
                type $alias = u64;
                $body
            }
        }
    };
}

pub(super) fn decode(form: &mut Modifiers) -> Decoded {
    if let Some(decoded) = narrow::decode(form) {
        return decoded;
    }
    let (result, source) = (form.require_type(&TYPES)?, form.require_type(&TYPES)?);
    let formula = match (Format::of(result), Format::of(source)) {
        (None, None) => between_integers(form, result, source),
        (Some(_), None) => from_integer(form, result, source)?,
        (None, Some(_)) => to_integer(form, result, source)?,
        (Some(to), Some(from)) => between_floats(form, Style::new(result), to, from)?,
    };
    Ok(Arithmetic::new(formula, result, &[source]))
}

/// Describes an integer type in a formula's mode.
fn pack(integer: Type) -> u32 {
    integer.bits() << 1 | u32::from(integer.is_signed())
}

/// The width and the signedness that [`pack`] left in the low byte of `packed`.
fn unpack(packed: u32) -> (u32, bool) {
    (packed >> 1 & 0x7f, packed & 1 == 1)
}

fn integer_value(bits: u64, packed: u32) -> i128 {
    match unpack(packed) {
        (width, true) => extend(bits, width, true).into(),
        (width, false) => (extend(bits, width, false) as u64).into(),
    }
}

fn between_integers(form: &mut Modifiers, result: Type, source: Type) -> Formula {
    let can_overflow = match (result.is_signed(), source.is_signed()) {
        (false, true) => true,
        (true, false) => result.bits() <= source.bits(),
        _ => result.bits() < source.bits(),
    };
    if can_overflow && form.take("sat") {
        let compute = |mode: u32, a, _, _, _| {
            let (width, is_signed) = unpack(mode >> 8);
            saturate(integer_value(a, mode), width, is_signed) as u64
        };
        return Formula::new(compute, pack(result) << 8 | pack(source));
    }
    let formula = with_any_integer!(
        result,
        To,
        with_any_integer!(source, From, Formula::plain(|_, a, _, _, _| a as From as To as u64))
    );
    formula.same_as(match (result, source) {
        (U64 | S64, U32) | (U32, U64 | S64) => Some(Primitive::ExtendU32),
        (U64 | S64, S32) | (S32, U64 | S64) => Some(Primitive::ExtendS32),
        _ => None,
    })
}

fn from_integer(form: &mut Modifiers, result: Type, source: Type) -> Result<Formula, Rejection> {
    let style = Style::new(result).with_rounding(form.require_one(&ROUNDINGS)?);
    // No integer is subnormal.
    style.taking(form, FLUSH, result == F32);
    let style = style.taking(form, SATURATE, result != Bf16);
    let is_native = style.is_plain() && source.bits() > 8;
    Ok(match result {
        F32 if is_native => {
            with_integer!(source, Formula::plain(|_, a, _, _, _| (a as T as f32).to_bits().into()))
        }
        F64 if is_native => {
            with_integer!(source, Formula::plain(|_, a, _, _, _| (a as T as f64).to_bits()))
        }
        _ => {
            let compute = |mode, a, _, _, _| {
                let style = Style(mode);
                let (value, rounding) = (integer_value(a, style.detail()), style.rounding());
                let bits =
                    with_float!(style.format(), F::from_i128_r(value, rounding).value.to_bits());
                style.result(bits as u64)
            };
            Formula::new(compute, style.with_detail(pack(source)).0)
        }
    })
}

fn whole(value: f64, rounding: Round) -> f64 {
    match rounding {
        Round::TowardZero => value.trunc(),
        Round::TowardNegative => value.floor(),
        Round::TowardPositive => value.ceil(),
        _ => value.round_ties_even(),
    }
}

fn to_integer(form: &mut Modifiers, result: Type, source: Type) -> Result<Formula, Rejection> {
    let style = Style::new(source).with_rounding(form.require_one(&INTEGER_ROUNDINGS)?);
    let style = style.taking(form, FLUSH, source == F32);
    // It saturates in any case, as Rust's casts do.
    style.taking(form, SATURATE, source != Bf16);
    let truncates = style.rounding() == Round::TowardZero;
    let compute: fn(_, _, _, _, _) -> _ = with_any_integer!(result, T, {
        #[inline(always)]
        fn cast(value: f64, format: Format) -> u64 {
            let marks_nan = format == Format::Double || T::BITS == 64;
            (if marks_nan && value.is_nan() { 1 << (T::BITS - 1) } else { value as T }) as u64
        }
        match source {
            F32 if truncates => |_, a, _, _, _| cast(single(a).into(), Format::Single),
            F64 if truncates => |_, a, _, _, _| cast(f64::from_bits(a), Format::Double),
            _ => |mode, a, _, _, _| {
                let (style, format) = (Style(mode), Style(mode).format());
                cast(whole(format.value(style.operand(a)), style.rounding()), format)
            },
        }
    });
    Ok(Formula::new(compute, style.0))
}

/// In the detail of a conversion between floats, beside the source's format.
const FLUSHES_SOURCE: u32 = 4;
const MAKES_WHOLE: u32 = 8;

fn between_floats(
    form: &mut Modifiers,
    style: Style,
    to: Format,
    from: Format,
) -> Result<Formula, Rejection> {
    let mut detail = from as u32;
    let rounding = if to == from {
        form.take_one(&INTEGER_ROUNDINGS).inspect(|_| detail |= MAKES_WHOLE)
    } else if to.bits() < from.bits() {
        Some(form.require_one(&ROUNDINGS)?)
    } else if to.bits() == from.bits() || from == Format::Brain {
        form.take_one(&ROUNDINGS)
    } else {
        None
    };
    // Only singles are flushed, and not on their way to a half.
    let flushes = [to, from].contains(&Format::Single) && form.take("ftz");
    detail |=
        if flushes && from == Format::Single && to != Format::Half { FLUSHES_SOURCE } else { 0 };
    let style =
        style.with_rounding(rounding.unwrap_or(0)).with(FLUSH, flushes && to == Format::Single);
    let style = style.taking(form, SATURATE, ![to, from].contains(&Format::Brain));
    let is_native = style.is_plain() && !flushes;
    let compute = match (to, from) {
        // These only move bits, so they keep a NaN as it is.
        _ if to == from && to.bits() > 16 && is_native && rounding.is_none() => {
            |mode, a, _, _, _| Style(mode).operand(a)
        }
        (Format::Single, Format::Brain) if !flushes => |_, a, _, _, _| u64::from((a as u32) << 16),
        (Format::Double, Format::Single) if is_native => |mode, a, _, _, _| match single(a) {
            value if value.is_nan() => convert_float(mode, a, 0, 0, 0),
            value => f64::from(value).to_bits(),
        },
        (Format::Single, Format::Double) if is_native => |mode, a, _, _, _| match f64::from_bits(a)
        {
            value if value.is_nan() => convert_float(mode, a, 0, 0, 0),
            value => (value as f32).to_bits().into(),
        },
        _ => convert_float,
    };
    Ok(Formula::new(compute, style.with_detail(detail).0))
}

fn convert_float(mode: u32, a: u64, _: u64, _: u64, _: u64) -> u64 {
    let (style, detail) = (Style(mode), Style(mode).detail());
    let (to, from) = (style.format(), Format::ALL[detail as usize % 4]);
    let a = from.truncate(a);
    let a =
        if detail & FLUSHES_SOURCE == 0 { a } else { Style::new(F32).with(FLUSH, true).result(a) };
    if from.is_nan(a) && !style.has(SATURATE) && [to, from].contains(&Format::Double) {
        let fraction = a << (64 - from.fraction_bits()) >> (64 - to.fraction_bits());
        let sign = if a & from.sign() == 0 { 0 } else { to.sign() };
        return sign | to.infinity() | to.quiet() | fraction;
    }
    let value = from.value(a);
    let value = if detail & MAKES_WHOLE == 0 { value } else { whole(value, style.rounding()) };
    let round = |value| to.round(value, style.rounding());
    style.result(style.flush_if_tiny(round(value), || round(2.0 * value)))
}
