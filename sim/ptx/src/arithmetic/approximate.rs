//! The `.approx` and `.full` instructions. `libm` gives the same bits on every machine.

use rustc_apfloat::Round;

use super::format::{FLUSH, Format, Style, single_result};
use super::{Arithmetic, Decoded, Formula, Modifiers};
use crate::types::Type::*;

/// A formula that works in doubles, and rounds once.
macro_rules! rounded {
    (|$($operand:ident),+| $body:expr) => {
        |mode, a, b, _, _| {
            evaluate(Style(mode), [a, b], |operands| {
                let [$($operand,)+ ..] = operands;
                $body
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
    let is_coarse = element == F64 && style.has(FLUSH);
    let compute: fn(_, _, _, _, _) -> _ = match form.opcode {
        "div" if is_full => rounded!(|a, b| a / b),
        // It multiplies by a reciprocal, which is flushed.
        "div" => rounded!(|a, b| match b.abs() * f64::from(f32::MIN_POSITIVE) > 1.0 {
            true => a * 0_f64.copysign(b),
            false => a / b,
        }),
        "rcp" if is_coarse => |_, a, _, _, _| coarse(a, f64::recip),
        "rsqrt" if is_coarse => |_, a, _, _, _| coarse(a, |a| a.sqrt().recip()),
        "rcp" => rounded!(|a| a.recip()),
        "rsqrt" => rounded!(|a| a.sqrt().recip()),
        "sqrt" => rounded!(|a| a.sqrt()),
        "sin" => rounded!(|a| libm::sin(a)),
        "cos" => rounded!(|a| libm::cos(a)),
        "lg2" => rounded!(|a| libm::log2(a)),
        "ex2" => rounded!(|a| libm::exp2(a)),
        _ => rounded!(|a| libm::tanh(a)),
    };
    Ok(Arithmetic::uniform(Formula::new(compute, style.0), element, 1 + usize::from(is_division)))
}

fn evaluate(style: Style, operands: [u64; 2], function: fn([f64; 2]) -> f64) -> u64 {
    let format = style.format();
    style.each(operands, |operands| {
        let value = function(operands.map(|bits| format.value(bits)));
        match format {
            Format::Single => style.operand(single_result(value as f32)),
            Format::Double if format.is_nan(operands[0]) => operands[0] | format.quiet(),
            _ => style.result(format.round(value, Round::NearestTiesToEven)),
        }
    })
}

/// The first guess for a double, which reads and writes only the upper 32 bits.
fn coarse(a: u64, function: fn(f64) -> f64) -> u64 {
    const UPPER: u64 = !(u32::MAX as u64);
    let value = function(f64::from_bits(Format::Double.flush(a & UPPER)));
    Format::Double.flush(if value.is_nan() { i64::MAX as u64 } else { value.to_bits() }) & UPPER
}
