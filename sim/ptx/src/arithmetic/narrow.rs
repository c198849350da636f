//! The forms of `cvt` that pack several values, or that make the narrow floats of tensor cores.

use rustc_apfloat::ieee::{Double, Float8E4M3FN, Float8E5M2, Half};
use rustc_apfloat::{Float, FloatConvert, Round};

use super::format::{FINITE, Format, RECTIFY, ROUNDINGS, Style, round_to, single};
use super::integer::saturate;
use super::{Arithmetic, Decoded, Formula, Modifiers, TOO_NEW};
use crate::types::Type::*;

const BYTE_FORMATS: [&str; 2] = ["e4m3x2", "e5m2x2"];

/// Returns `None` for a plain conversion between scalars.
pub(super) fn decode(form: &mut Modifiers) -> Option<Decoded> {
    let result = form.types().next();
    Some(match result {
        _ if form.take("pack") => pack_integers(form),
        _ if BYTE_FORMATS.iter().any(|name| form.has(name)) => byte_floats(form),
        Some(Tf32) => tensor_float(form),
        Some(F16x2 | Bf16x2) => halves(form),
        Some(F16 | Bf16) if form.has("relu") || form.has("satfinite") => halves(form),
        _ => return None,
    })
}

fn pack_integers(form: &mut Modifiers) -> Decoded {
    form.require_one(&["sat"])?;
    let index = form.require_one(&["u2", "s2", "u4", "s4", "u8", "s8", "u16", "s16"])?;
    let compute = |index: u32, a, b, c: u64, _| {
        let width = 2 << (index / 2);
        let field = |value: u64| {
            saturate((value as i32).into(), width, index % 2 == 1) as u64 & ((1 << width) - 1)
        };
        u64::from(((c << width | field(a)) << width | field(b)) as u32)
    };
    form.require_type(&[S32])?;
    let source_count = if index < 6 { form.require_type(&[B32]).map(|_| 3)? } else { 2 };
    Ok(Arithmetic::new(Formula::new(compute, index as u32), U32, &[S32, S32, B32][..source_count]))
}

fn taking_limits(style: Style, form: &mut Modifiers) -> Style {
    style.taking(form, RECTIFY, true).taking(form, FINITE, true)
}

fn halves(form: &mut Modifiers) -> Decoded {
    let result = form.require_type(&[F16, F16x2, Bf16, Bf16x2])?;
    form.require_type(&[F32])?;
    let style = Style::new(result).with_rounding(form.require_one(&ROUNDINGS[..2])?);
    let compute = |mode, a, b, _, _| {
        let style = Style(mode);
        let half = |bits| style.result(style.format().round(single(bits).into(), style.rounding()));
        if style.is_pair() { half(a) << 16 | half(b) } else { half(a) }
    };
    let formula = Formula::new(compute, taking_limits(style, form).0);
    Ok(Arithmetic::new(formula, result, &[F32; 2][..1 + usize::from(style.is_pair())]))
}

/// A single with 10 bits of fraction.
fn tensor_float(form: &mut Modifiers) -> Decoded {
    const LAST_PLACE: u64 = 1 << 13;
    form.require_type(&[Tf32])?;
    form.require_type(&[F32])?;
    let rounding = form.require_one(&["rn", "rz", "rna"])? as u32;
    if rounding < 2 && form.has("satfinite") {
        return Err(TOO_NEW);
    }
    let style = Style::new(F32).taking(form, RECTIFY, rounding < 2).taking(form, FINITE, true);
    let compute = |mode, a, _, _, _| {
        let (style, format) = (Style(mode), Format::Single);
        let a = format.truncate(a);
        let is_finite = |bits| format.magnitude(bits) < format.infinity();
        let increment = match style.detail() {
            _ if !is_finite(a) => 0,
            0 => LAST_PLACE / 2 - 1 + a / LAST_PLACE % 2,
            1 => 0,
            _ => LAST_PLACE / 2,
        };
        let rounded = (a + increment) & !(LAST_PLACE - 1);
        match style.detail() {
            // `.rna` is integer arithmetic on the hardware, which treats a NaN as it does infinity.
            2 if style.has(FINITE) && !is_finite(rounded) => rounded - LAST_PLACE,
            2 => rounded,
            _ => style.result(if format.is_nan(a) { a } else { rounded }) & !(LAST_PLACE - 1),
        }
    };
    Ok(Arithmetic::new(Formula::new(compute, style.with_detail(rounding).0), B32, &[F32]))
}

fn byte_floats(form: &mut Modifiers) -> Decoded {
    let widens = form.comes_first("f16x2", &BYTE_FORMATS);
    let index = form.require_one(&BYTE_FORMATS)? as u32;
    form.require_one(&["rn"])?;
    let style = Style::new(F16).taking(form, RECTIFY, true).with_detail(index);
    if widens {
        let compute = |mode, a: u64, _, _, _| {
            from_byte(Style(mode), (a >> 8) as u8) << 16 | from_byte(Style(mode), a as u8)
        };
        let result = form.require_type(&[F16x2])?;
        return Ok(Arithmetic::new(Formula::new(compute, style.0), result, &[B16]));
    }
    form.require_one(&["satfinite"])?;
    let (compute, sources): (fn(_, _, _, _, _) -> _, &[_]) =
        match form.require_type(&[F32, F16x2])? {
            F32 => (|mode, a, b, _, _| to_bytes(Style(mode), Format::Single, [a, b]), &[F32, F32]),
            _ => (|mode, a, _, _, _| to_bytes(Style(mode), Format::Half, [a >> 16, a]), &[F16x2]),
        };
    Ok(Arithmetic::new(Formula::new(compute, style.0), B16, sources))
}

fn from_byte(style: Style, byte: u8) -> u64 {
    let wide: Double = match style.detail() {
        0 => Float8E4M3FN::from_bits(byte.into()).convert(&mut false).value,
        _ => Float8E5M2::from_bits(byte.into()).convert(&mut false).value,
    };
    style.result(round_to::<Half>(f64::from_bits(wide.to_bits() as u64), Round::TowardZero))
}

fn to_bytes(style: Style, from: Format, operands: [u64; 2]) -> u64 {
    let [upper, lower] = operands.map(|bits| match from.value(bits) {
        value if value.is_nan() => 0x7f,
        value if value.is_sign_negative() && style.has(RECTIFY) => 0,
        value if style.detail() == 0 => {
            round_to::<Float8E4M3FN>(value.clamp(-448.0, 448.0), style.rounding())
        }
        value => round_to::<Float8E5M2>(value.clamp(-57344.0, 57344.0), style.rounding()),
    });
    upper << 8 | lower
}
