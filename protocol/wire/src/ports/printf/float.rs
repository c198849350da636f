//! Prints doubles. Decimal digits come from std, which is exact and rounds ties to even.

use super::TooLong;
use super::output::{Field, Output, Style};
use super::syntax::Notation;

/// Every later place of every double is 0, in fixed and scientific notation alike. Counting those
/// bounds the work, and std panics at a precision over 65535.
const DECIMAL_PLACES_MAX: usize = 1074;
const DEFAULT_PRECISION: usize = 6;
const FRACTION_BITS: usize = 52;
const HEXADECIMAL_PLACES_MAX: usize = FRACTION_BITS / 4;
const EXPONENT_BIAS: i32 = 1023;

/// A finite magnitude in lower case.
struct Digits {
    mantissa: String,
    trailing_zeros: usize,
    exponent: Option<i32>,
}

/// `%f`, `%e`, `%g` and `%a`.
pub fn float(
    output: &mut Output,
    style: Style,
    value: f64,
    notation: Notation,
) -> Result<(), TooLong> {
    let Style { flags, precision, .. } = style;
    let sign = style.sign(value.is_sign_negative());
    let in_case =
        |lower: &'static [u8], upper: &'static [u8]| if flags.upper_case { upper } else { lower };
    if !value.is_finite() {
        let body = if value.is_nan() { in_case(b"nan", b"NAN") } else { in_case(b"inf", b"INF") };
        return output.push_field(style, Field { sign, body, ..Field::default() });
    }

    let (magnitude, decimal_precision) = (value.abs(), precision.unwrap_or(DEFAULT_PRECISION));
    let Digits { mut mantissa, trailing_zeros, exponent } = match notation {
        Notation::Fixed => fixed(magnitude, decimal_precision),
        Notation::Scientific => scientific(magnitude, decimal_precision),
        Notation::General if flags.alternate => general(magnitude, decimal_precision),
        Notation::General => general(magnitude, decimal_precision).trimmed(),
        Notation::Hexadecimal => match precision {
            Some(places) => hexadecimal(magnitude, places),
            None => hexadecimal(magnitude, HEXADECIMAL_PLACES_MAX).trimmed(),
        },
    };
    if flags.alternate && !mantissa.contains('.') {
        mantissa.push('.');
    }
    let (prefix, mut suffix) = match (notation, exponent) {
        (_, None) => (&b""[..], String::new()),
        (Notation::Hexadecimal, Some(power)) => (in_case(b"0x", b"0X"), format!("p{power:+}")),
        (_, Some(power)) => (&b""[..], format!("e{power:+03}")),
    };
    if flags.upper_case {
        mantissa.make_ascii_uppercase();
        suffix.make_ascii_uppercase();
    }
    let field = Field {
        sign,
        prefix,
        leading_zeros: 0,
        body: mantissa.as_bytes(),
        trailing_zeros,
        suffix: suffix.as_bytes(),
        may_pad_with_zeros: true,
    };
    output.push_field(style, field)
}

fn fixed(magnitude: f64, places: usize) -> Digits {
    let computed = places.min(DECIMAL_PLACES_MAX);
    let mantissa = format!("{magnitude:.computed$}");
    Digits { mantissa, trailing_zeros: places - computed, exponent: None }
}

fn scientific(magnitude: f64, places: usize) -> Digits {
    let computed = places.min(DECIMAL_PLACES_MAX);
    let mut mantissa = format!("{magnitude:.computed$e}");
    let marker = mantissa.rfind('e').expect("std gives a finite number an exponent");
    let exponent = mantissa[marker + 1..].parse().ok();
    mantissa.truncate(marker);
    Digits { mantissa, trailing_zeros: places - computed, exponent }
}

fn general(magnitude: f64, significant_digits: usize) -> Digits {
    let places = significant_digits.saturating_sub(1);
    let rounded = scientific(magnitude, places);
    let exponent = rounded.exponent.unwrap_or(0);
    match places.checked_add_signed(-exponent as isize) {
        Some(fixed_places) if exponent >= -4 => fixed(magnitude, fixed_places),
        // Unlike ISO C, glibc drops the zeros if only rounding pushed the number out of fixed
        // notation: `%#g` of 999999.5 is `1.e+06`.
        None if exponent as usize == places + 1 && is_below_ten_to_the(exponent, magnitude) => {
            rounded.trimmed()
        }
        _ => rounded,
    }
}

/// Past `u64`, doubles are too far apart to be within rounding of a power of ten and below it.
fn is_below_ten_to_the(power: i32, magnitude: f64) -> bool {
    10_u64.checked_pow(power.unsigned_abs()).is_some_and(|bound| (magnitude as u64) < bound)
}

/// As in glibc, a subnormal starts with 0, and rounding up may make the first digit 2.
fn hexadecimal(magnitude: f64, places: usize) -> Digits {
    let fraction = magnitude.to_bits() & ((1 << FRACTION_BITS) - 1);
    let (significand, exponent) = match (magnitude.to_bits() >> FRACTION_BITS) as i32 {
        0 if fraction == 0 => (0, 0),
        0 => (fraction, 1 - EXPONENT_BIAS),
        biased => (1 << FRACTION_BITS | fraction, biased - EXPONENT_BIAS),
    };
    let computed = places.min(HEXADECIMAL_PLACES_MAX);
    let last_place = 1_u64 << (FRACTION_BITS - 4 * computed);
    let (kept, dropped) = (significand / last_place, significand % last_place);
    let rounds_up = 2 * dropped > last_place || (2 * dropped == last_place && kept % 2 == 1);
    let mut mantissa = format!("{:01$x}", kept + u64::from(rounds_up), computed + 1);
    if computed > 0 {
        mantissa.insert(1, '.');
    }
    Digits { mantissa, trailing_zeros: places - computed, exponent: Some(exponent) }
}

impl Digits {
    /// Without the zeros that end the fraction, nor a point that is then last.
    fn trimmed(mut self) -> Self {
        if self.mantissa.contains('.') {
            self.mantissa.truncate(self.mantissa.trim_end_matches('0').trim_end_matches('.').len());
        }
        Self { trailing_zeros: 0, ..self }
    }
}
