//! The GPU's special-function unit, bit for bit.
//!
//! It cuts a function's range into segments, evaluates a parabola in fixed point, and truncates.
//! Each function here returns that fixed-point value, scaled, for its caller to truncate. None may be
//! given a subnormal double.

use super::segments::{self, Segment};

/// The bits of an offset within a segment.
const OFFSET_BITS: u32 = 17;
const FRACTION_BITS: u32 = 23;
const FRACTION: u32 = (1 << FRACTION_BITS) - 1;

/// `exponent` is that of a normal double.
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// The exponent of a normal number, and the top of its fraction.
fn split(value: f64) -> (i32, u32) {
    let bits = value.abs().to_bits();
    ((bits >> 52) as i32 - 1023, (bits >> (52 - FRACTION_BITS)) as u32 & FRACTION)
}

/// Keeps `bits` bits of the fraction.
pub(super) fn truncate(value: f64, bits: u32) -> f64 {
    if value.is_nan() { value } else { f64::from_bits(value.to_bits() & u64::MAX << (52 - bits)) }
}

/// The top of a square. The hardware leaves out every partial product below column 19.
fn square(offset: u32) -> i64 {
    let rows = (0..OFFSET_BITS).filter(|bit| offset >> bit & 1 == 1).map(|bit| {
        let lower = i64::from(offset % (1 << bit));
        ((1_i64 << (2 * bit)) >> 19) + ((lower << (bit + 1)) >> 19)
    });
    rows.sum()
}

/// The bits of `position` above the low `offset_bits` choose the segment.
fn parabola(table: &[Segment], position: u32, offset_bits: u32) -> i64 {
    let (constant, linear, quadratic) = table[(position >> offset_bits) as usize];
    let offset = position % (1 << offset_bits);
    let square = square(offset << (OFFSET_BITS - offset_bits));
    constant + i64::from(linear) * i64::from(offset) + i64::from(quadratic) * square
}

fn interpolate(table: &[Segment], position: u32, unit: i32) -> f64 {
    parabola(table, position, OFFSET_BITS) as f64 * power_of_two(unit)
}

pub(super) fn reciprocal(value: f64) -> f64 {
    let (exponent, fraction) = split(value);
    if !value.is_normal() || fraction == 0 {
        return value.recip();
    }
    let scaled = parabola(&segments::RECIPROCAL, fraction, 16) as f64 * power_of_two(-39);
    (scaled / power_of_two(exponent)).copysign(value)
}

/// Half the exponent, and the position in a table of two binades.
fn split_for_root(value: f64) -> Option<(i32, u32)> {
    let (exponent, fraction) = split(value);
    let position = (exponent as u32 & 1) << FRACTION_BITS | fraction;
    (value.is_normal() && value > 0.0 && position != 0).then_some((exponent >> 1, position))
}

pub(super) fn reciprocal_root(value: f64) -> f64 {
    match split_for_root(value) {
        Some((half, position)) => interpolate(&segments::RECIPROCAL_ROOT, position, -40 - half),
        None => value.sqrt().recip(),
    }
}

pub(super) fn root(value: f64) -> f64 {
    match split_for_root(value) {
        Some((half, position)) => interpolate(&segments::ROOT, position, half - 40),
        None => value.sqrt(),
    }
}

/// Two to the power of `value`.
pub(super) fn power(value: f64) -> f64 {
    if value.is_nan() {
        return value;
    }
    // Beyond the clamp, every format has overflowed or underflowed.
    let fixed = (value.clamp(-200.0, 200.0) * power_of_two(FRACTION_BITS as i32)) as i32;
    // A negative fraction is negated by inverting its bits.
    let fixed = fixed - i32::from(fixed < 0 && fixed as u32 & FRACTION != 0);
    interpolate(&segments::POWER, fixed as u32 & FRACTION, (fixed >> FRACTION_BITS) - 38)
}

/// To base two.
pub(super) fn logarithm(value: f64) -> f64 {
    match value {
        0.0 => f64::NEG_INFINITY,
        1.0 => 0.0,
        f64::MIN_POSITIVE..=f64::MAX => {
            let (exponent, fraction) = split(value);
            let sum =
                (i64::from(exponent) << 38) + parabola(&segments::LOGARITHM, fraction, OFFSET_BITS);
            let (sign, magnitude) = if sum < 0 { (-1.0, !sum) } else { (1.0, sum) };
            sign * (magnitude >> 2) as f64 * power_of_two(-36)
        }
        f64::INFINITY => value,
        _ => f64::NAN,
    }
}

/// The sine of the magnitude of `radians`, and `quarters` of a turn more.
fn wave(radians: f64, quarters: u32) -> f64 {
    const TURNS_PER_RADIAN: f32 = std::f32::consts::FRAC_1_PI / 2.0;
    if !radians.is_finite() {
        return f64::NAN;
    }
    let turns = truncate(radians.abs() * f64::from(TURNS_PER_RADIAN), FRACTION_BITS);
    let phase = (turns.fract() * power_of_two(FRACTION_BITS as i32 + 2)) as u32;
    let quadrant = (phase >> FRACTION_BITS) + quarters;
    let position = if quadrant & 1 == 0 { phase } else { !phase } & FRACTION;
    let magnitude = interpolate(&segments::SINE, position, -37);
    if quadrant & 2 == 0 { magnitude } else { -magnitude }
}

pub(super) fn sine(radians: f64) -> f64 {
    wave(radians, 0) * radians.signum()
}

pub(super) fn cosine(radians: f64) -> f64 {
    wave(radians, 1)
}

pub(super) fn hyperbolic_tangent(value: f64) -> f64 {
    /// For each binade from 2^-8 up, how many bits of the fraction choose a segment.
    const INDEX_BITS: [u32; 11] = [0, 0, 0, 1, 1, 2, 2, 2, 3, 4, 3];
    match split(value) {
        (..-8, _) => value,
        (3.., _) => value.signum(),
        (exponent, fraction) => {
            let binade = (exponent + 8) as usize;
            let first: usize = INDEX_BITS[..binade].iter().map(|bits| 1 << bits).sum();
            let position = fraction >> (FRACTION_BITS - OFFSET_BITS - INDEX_BITS[binade]);
            let table = &segments::HYPERBOLIC_TANGENT[first..];
            interpolate(table, position, exponent.min(-1) - 38).copysign(value)
        }
    }
}
