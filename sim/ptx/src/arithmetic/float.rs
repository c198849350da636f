//! Floating-point arithmetic that is rounded as IEEE 754 says.

use std::cmp::Ordering;

use rustc_apfloat::ieee::{Double, Quad};
use rustc_apfloat::{Float, FloatConvert, Round};

use super::format::{
    FLOATS, FLUSH, Format, RECTIFY, ROUNDINGS, SATURATE, Style, single, single_result, with_float,
};
use super::{Arithmetic, Decoded, Formula, Modifiers, Primitive, TOO_NEW, approximate};
use crate::error::Rejection;
use crate::types::Type::{F32, F64};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operation {
    Add,
    Subtract,
    Multiply,
    MultiplyAdd,
    Divide,
    Reciprocal,
    SquareRoot,
}

use Operation::*;

const OPERATIONS: [Operation; 7] =
    [Add, Subtract, Multiply, MultiplyAdd, Divide, Reciprocal, SquareRoot];

pub(super) fn decode(form: &mut Modifiers) -> Decoded {
    let (operation, source_count) = match form.opcode {
        "div" | "rcp" | "sqrt" if form.has("approx") => return approximate::decode(form),
        "div" if form.has("full") => return approximate::decode(form),
        "add" => (Add, 2),
        "sub" => (Subtract, 2),
        "mul" => (Multiply, 2),
        "div" => (Divide, 2),
        "rcp" => (Reciprocal, 1),
        "sqrt" => (SquareRoot, 1),
        _ => (MultiplyAdd, 3),
    };
    let has_halves = matches!(form.opcode, "add" | "sub" | "mul" | "fma");
    let element = form.require_type(if has_halves { &FLOATS } else { &[F32, F64] })?;
    let is_mixed = element == F32 && form.types().any(|other| other.bits() == 16);
    if is_mixed && form.has_float() && matches!(form.opcode, "add" | "sub" | "fma") {
        return Err(TOO_NEW);
    }
    let style = Style::new(element);
    let is_half = style.format().bits() == 16;
    if operation == MultiplyAdd && is_half && form.has("oob") {
        return Err(Rejection::Unsupported("the tensor form `fma.oob`"));
    }
    let roundings = if is_half { &ROUNDINGS[..1] } else { &ROUNDINGS };
    let rounding = match operation {
        Add | Subtract | Multiply => form.take_one(roundings).unwrap_or(0),
        _ => form.require_one(roundings)?,
    };
    let can_saturate = matches!(style.format(), Format::Half | Format::Single)
        && matches!(operation, Add | Subtract | Multiply | MultiplyAdd);
    let style = style.with_rounding(rounding).taking_flush(form);
    // ptxas accepts this, and ignores it.
    style.taking(form, FLUSH, element == F64 && operation == Reciprocal);
    let style = style.taking(form, RECTIFY, is_half && operation == MultiplyAdd);
    let style = style.taking(form, SATURATE, can_saturate && !style.has(RECTIFY));
    Ok(Arithmetic::uniform(formula(operation, style), element, source_count))
}

/// A formula in the host's arithmetic, which rounds to the nearest and keeps subnormal numbers.
macro_rules! native {
    ($style:expr, $operation:expr, |$($operand:ident),+| $body:expr) => {
        match $style.format() {
            Format::Single if $style.has(FLUSH) => |mode, a, b, c, _| {
                let [$($operand,)+ ..] = [single(a), single(b), single(c)];
                let result: f32 = $body;
                let is_tiny = |value: f32| value != 0.0 && value.abs() <= f32::MIN_POSITIVE;
                match is_tiny(result) $(|| is_tiny($operand))+ {
                    true => in_software(mode, a, b, c, 0),
                    false => single_result(result),
                }
            },
            Format::Single => |_, a, b, c, _| {
                let [$($operand,)+ ..] = [single(a), single(b), single(c)];
                single_result($body)
            },
            _ => |_, a, b, c, _| {
                let [$($operand,)+ ..] = [f64::from_bits(a), f64::from_bits(b), f64::from_bits(c)];
                let result: f64 = $body;
                if result.is_nan() { double_nan($operation, [a, b, c]) } else { result.to_bits() }
            },
        }
    };
}

pub(super) fn formula(operation: Operation, style: Style) -> Formula {
    let is_native = style.format().bits() > 16
        && style.rounding() == Round::NearestTiesToEven
        && !style.has(SATURATE);
    let compute: fn(_, _, _, _, _) -> _ = match operation {
        _ if !is_native => in_software,
        Add => native!(style, Add, |x, y| x + y),
        Subtract => native!(style, Subtract, |x, y| x - y),
        Multiply => native!(style, Multiply, |x, y| x * y),
        MultiplyAdd => native!(style, MultiplyAdd, |x, y, z| x.mul_add(y, z)),
        Divide => native!(style, Divide, |x, y| x / y),
        Reciprocal => native!(style, Reciprocal, |x| x.recip()),
        SquareRoot => native!(style, SquareRoot, |x| x.sqrt()),
    };
    let primitive = match operation {
        _ if !style.is_plain() || style.format() != Format::Single => None,
        Add => Some(Primitive::AddF32),
        Subtract => Some(Primitive::SubtractF32),
        Multiply => Some(Primitive::MultiplyF32),
        MultiplyAdd => Some(Primitive::MultiplyAddF32),
        Divide | Reciprocal | SquareRoot => None,
    };
    Formula::new(compute, style.with_detail(operation as u32).0).same_as(primitive)
}

/// Only doubles pass a NaN's payload on. PTX does not say whose: this is the hardware's order.
#[cold]
fn double_nan(operation: Operation, [a, b, c]: [u64; 3]) -> u64 {
    let format = Format::Double;
    let order = if operation == Divide { [a, b, c] } else { [b, c, a] };
    order.into_iter().find(|&it| format.is_nan(it)).map_or(format.nan(), |it| it | format.quiet())
}

fn in_software(mode: u32, a: u64, b: u64, c: u64, _: u64) -> u64 {
    let style = Style(mode);
    let (format, operation) = (style.format(), OPERATIONS[style.detail() as usize]);
    style.each([a, b, c], |operands| {
        let rounded = with_float!(format, compute::<F>(operation, style, operands, 0));
        if format == Format::Double && format.is_nan(rounded) {
            return double_nan(operation, operands);
        }
        let doubled = || with_float!(format, compute::<F>(operation, style, operands, 1));
        style.result(style.flush_if_tiny(rounded, doubled))
    })
}

/// The result times 2 to the power of `scale`.
fn compute<F: Float>(operation: Operation, style: Style, operands: [u64; 3], scale: i32) -> u64 {
    let [a, b, c] = operands.map(|bits| F::from_bits(bits.into()));
    let (one, rounding) = (F::from_bits(style.format().one().into()), style.rounding());
    let scaled = |value: F| if scale == 0 { value } else { value.scalbn(scale) };
    let result = match operation {
        Add => scaled(a).add_r(scaled(b), rounding),
        Subtract => scaled(a).sub_r(scaled(b), rounding),
        Multiply => scaled(a).mul_r(b, rounding),
        MultiplyAdd => scaled(a).mul_add_r(b, scaled(c), rounding),
        Divide => scaled(a).div_r(b, rounding),
        Reciprocal => scaled(one).div_r(a, rounding),
        SquareRoot => return square_root(style, operands[0]),
    };
    result.value.to_bits() as u64
}

/// Moves the nearest root by one place if it lies on the wrong side. Its square is exact in a `Quad`.
fn square_root(style: Style, bits: u64) -> u64 {
    let format = style.format();
    let nearest = match format {
        Format::Single => single_result(single(bits).sqrt()),
        _ => f64::from_bits(bits).sqrt().to_bits(),
    };
    let quad = |bits| -> Quad {
        Double::from_bits(format.value(bits).to_bits().into()).convert(&mut false).value
    };
    let square = (quad(nearest) * quad(nearest)).value;
    match (square.partial_cmp(&quad(bits)), style.rounding()) {
        (Some(Ordering::Less), Round::TowardPositive) => nearest + 1,
        (Some(Ordering::Greater), Round::TowardZero | Round::TowardNegative) => nearest - 1,
        _ => nearest,
    }
}
