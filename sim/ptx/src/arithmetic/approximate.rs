//! The `.approx` and `.full` instructions, as ptxas builds them from the special-function unit.
//!
//! The unit flushes subnormal numbers, so the forms without `.ftz` scale them into its range.

use rustc_apfloat::Round;

use super::float::{self, Operation};
use super::format::{FLUSH, Format, Style, single, single_result};
use super::{Arithmetic, Decoded, Formula, Modifiers, special};
use crate::types::Type::*;

/// It makes any subnormal single normal.
const LIFT: f32 = (1 << 24) as f32;
const LIFT_ROOT: f32 = (1 << 12) as f32;
/// The largest single whose reciprocal is normal.
const INVERTIBLE_MAX: f32 = 1.0 / f32::MIN_POSITIVE;

/// The formula of a single, from the unit's function, and from what is done if `$condition` holds
/// and there is no `.ftz`.
macro_rules! of_single {
    ($function:expr $(, |$a:ident| if $condition:expr => $rescaled:expr)?) => {
        |_mode, a, _, _, _| {
            single_result(match single(a) {
                $($a if $condition && !Style(_mode).has(FLUSH) => $rescaled,)?
                a => unit($function, a),
            })
        }
    };
}

pub(super) fn decode(form: &mut Modifiers) -> Decoded {
    let is_division = form.opcode == "div";
    let is_full =
        form.require_one(if is_division { &["approx", "full"] } else { &["approx"] })? == 1;
    let element = form.require_type(match form.opcode {
        "rcp" | "rsqrt" => &[F32, F64],
        "ex2" | "tanh" => &[F16, F16x2, Bf16, Bf16x2, F32],
        _ => &[F32],
    })?;
    let style = Style::new(element);
    let style = match (form.opcode, style.format()) {
        ("rcp", Format::Double) | ("ex2", Format::Brain) => {
            form.require_one(&["ftz"])?;
            style.with(FLUSH, true)
        }
        ("tanh", _) | ("ex2", Format::Half) => style,
        _ => style.taking(form, FLUSH, true),
    };
    let compute: fn(_, _, _, _, _) -> _ = match (form.opcode, element) {
        ("div", _) => divide,
        ("rcp", F64) => |_, a, _, _, _| coarse(special::reciprocal, a),
        ("rcp", _) => |mode, a, _, _, _| reciprocal(Style(mode), single(a)),
        ("rsqrt", F64) if style.has(FLUSH) => |_, a, _, _, _| coarse(special::reciprocal_root, a),
        ("rsqrt", F64) => |_, a, _, _, _| refined_reciprocal_root(a),
        ("rsqrt", _) => of_single!(special::reciprocal_root, |a| if a.is_subnormal() => {
            unit(special::reciprocal_root, a * LIFT) * LIFT_ROOT
        }),
        ("sqrt", _) => of_single!(special::root, |a| if a.is_subnormal() => {
            unit(special::root, a * LIFT) / LIFT_ROOT
        }),
        ("lg2", _) => of_single!(special::logarithm, |a| if a.is_subnormal() => {
            unit(special::logarithm, a * LIFT) - 24.0
        }),
        ("ex2", F32) => of_single!(special::power, |a| if a < -126.0 => {
            let root = unit(special::power, a / 2.0);
            root * root
        }),
        ("sin", _) => of_single!(special::sine),
        ("cos", _) => of_single!(special::cosine),
        ("ex2", _) => |mode, a, _, _, _| truncated(special::power, Style(mode), a),
        _ => |mode, a, _, _, _| truncated(special::hyperbolic_tangent, Style(mode), a),
    };
    let formula = Formula::new(compute, style.with_detail(is_full.into()).0);
    Ok(Arithmetic::uniform(formula, element, 1 + usize::from(is_division)))
}

fn unit(function: fn(f64) -> f64, operand: f32) -> f32 {
    let flush = |value: f32| single(Format::Single.flush(value.to_bits().into()));
    let value = special::truncate(function(flush(operand).into()), 23);
    // A cast would round the largest subnormal values up.
    (if value.abs() < f32::MIN_POSITIVE.into() { 0.0 * value } else { value }) as f32
}

/// For the forms in which the unit keeps subnormal numbers.
fn truncated(function: fn(f64) -> f64, style: Style, operand: u64) -> u64 {
    let format = style.format();
    style.each([operand], |[operand]| {
        let value = function(format.value(operand));
        let overflows = value >= 2.0 * format.value(format.infinity() - format.smallest_normal());
        style.result(if overflows {
            format.infinity()
        } else {
            format.round(value, Round::TowardZero)
        })
    })
}

/// What brings a divisor to where the unit can invert it.
fn scale_for(divisor: f32, style: Style, lowers: bool) -> f32 {
    match divisor.abs() {
        ..f32::MIN_POSITIVE if !style.has(FLUSH) => LIFT,
        magnitude if magnitude > INVERTIBLE_MAX && lowers => 0.25,
        _ => 1.0,
    }
}

fn reciprocal(style: Style, divisor: f32) -> u64 {
    let scale = scale_for(divisor, style, !style.has(FLUSH));
    single_result(unit(special::reciprocal, divisor * scale) * scale)
}

/// The detail is 1 for `div.full`.
fn divide(mode: u32, a: u64, b: u64, _: u64, _: u64) -> u64 {
    let style = Style(mode);
    let product =
        float::formula(Operation::Multiply, Style::new(F32).with(FLUSH, style.has(FLUSH)));
    let multiply = |a: u64, b: f32| product.apply([a, b.to_bits().into(), 0, 0]);
    let scale = scale_for(single(b), style, style.detail() == 1);
    multiply(multiply(a, scale), unit(special::reciprocal, single(b) * scale))
}

/// The first guess for a double, which reads and writes only the upper 32 bits.
fn coarse(function: fn(f64) -> f64, operand: u64) -> u64 {
    const UPPER: u64 = !(u32::MAX as u64);
    let value = function(f64::from_bits(Format::Double.flush(operand & UPPER)));
    Format::Double.flush(if value.is_nan() { i64::MAX as u64 } else { value.to_bits() }) & UPPER
}

/// One step of the third order from the first guess.
fn refined_reciprocal_root(operand: u64) -> u64 {
    const LIFT_ROOT: f64 = (1 << 27) as f64;
    let refine = |value: f64| {
        let guess = f64::from_bits(coarse(special::reciprocal_root, value.to_bits()));
        let error = value.mul_add(-(guess * guess), 1.0);
        error.mul_add(0.375, 0.5).mul_add(guess * error, guess)
    };
    match f64::from_bits(operand) {
        value if value.is_nan() => operand | Format::Double.quiet(),
        ..0.0 => Format::Double.nan(),
        value if value.is_normal() => refine(value).to_bits(),
        value if value.is_subnormal() => {
            (refine(value * LIFT_ROOT * LIFT_ROOT) * LIFT_ROOT).to_bits()
        }
        value => value.recip().to_bits(),
    }
}
