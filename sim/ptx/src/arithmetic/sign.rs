//! Floating-point instructions that need no rounding: signs, minima and maxima.

use std::cmp::Ordering;

use super::format::{FLOATS, Format, KEEP_NAN, Style, XOR_SIGN, single, single_result};
use super::{Arithmetic, Decoded, Formula, Modifiers, TOO_NEW};
use crate::types::Type::{F32, F64};

/// `abs` and `neg`.
pub(super) fn change(form: &mut Modifiers) -> Decoded {
    let element = form.require_type(&FLOATS)?;
    let style = Style::new(element).taking_flush(form);
    let negates = form.opcode == "neg";
    let formula = match element {
        F32 if style.is_plain() && negates => {
            Formula::plain(|_, a, _, _, _| single_result(-single(a)))
        }
        F32 if style.is_plain() => Formula::plain(|_, a, _, _, _| single_result(single(a).abs())),
        _ => Formula::new(change_sign, style.with_detail(negates.into()).0),
    };
    Ok(Arithmetic::uniform(formula, element, 1))
}

/// The hardware adds zero to do this, so a NaN comes out as it would from an addition.
fn change_sign(mode: u32, a: u64, _: u64, _: u64, _: u64) -> u64 {
    let (style, format) = (Style(mode), Style(mode).format());
    style.each([a], |[a]| match format.is_nan(a) {
        true if format == Format::Double => a | format.quiet(),
        true => format.nan(),
        false if style.detail() == 1 => a ^ format.sign(),
        false => format.magnitude(a),
    })
}

/// `copysign`, which takes the sign from its *first* operand.
pub(super) fn copy(form: &mut Modifiers) -> Decoded {
    let element = form.require_type(&[F32, F64])?;
    let formula = match element {
        F32 => Formula::plain(|_, a, b, _, _| a & 1 << 31 | b & i32::MAX as u64),
        _ => Formula::plain(|_, a, b, _, _| a & 1 << 63 | b & i64::MAX as u64),
    };
    Ok(Arithmetic::uniform(formula, element, 2))
}

pub(super) fn extremum(form: &mut Modifiers) -> Decoded {
    let element = form.require_type(&FLOATS)?;
    if element == F32 && form.source_count == 3 {
        return Err(TOO_NEW);
    }
    let style = Style::new(element).taking_flush(form);
    let style = style.taking(form, KEEP_NAN, element != F64).taking(form, XOR_SIGN, element != F64);
    if style.has(XOR_SIGN) {
        form.require_one(&["abs"])?;
    }
    Ok(Arithmetic::uniform(extremum_formula(style, form.opcode == "max"), element, 2))
}

pub(super) fn extremum_formula(style: Style, is_maximum: bool) -> Formula {
    let compute = match style.format() {
        Format::Single if style.is_plain() => |mode, a, b, _, _| {
            let [lesser, greater] = match single(a).partial_cmp(&single(b)) {
                Some(Ordering::Less) => [a, b],
                Some(Ordering::Greater) => [b, a],
                _ => return choose(mode, a, b, 0, 0),
            };
            u64::from(if Style(mode).detail() == 1 { greater } else { lesser } as u32)
        },
        _ => choose,
    };
    Formula::new(compute, style.with_detail(is_maximum.into()).0)
}

fn choose(mode: u32, a: u64, b: u64, _: u64, _: u64) -> u64 {
    let (style, format) = (Style(mode), Style(mode).format());
    // Unlike a comparison of values, this puts -0 before +0.
    let rank = |bits: u64| match bits & format.sign() {
        0 => bits as i64,
        _ => !format.magnitude(bits) as i64,
    };
    style.each([a, b], |[a, b]| {
        let (sign, a, b) = match style.has(XOR_SIGN) {
            true => ((a ^ b) & format.sign(), format.magnitude(a), format.magnitude(b)),
            false => (0, a, b),
        };
        match (format.is_nan(a), format.is_nan(b)) {
            (false, false) if (rank(a) < rank(b)) == (style.detail() == 1) => sign | b,
            (false, false) => sign | a,
            (true, true) if format == Format::Double => b | format.quiet(),
            (true, false) if !style.has(KEEP_NAN) => sign | b,
            (false, true) if !style.has(KEEP_NAN) => sign | a,
            _ => format.nan(),
        }
    })
}
