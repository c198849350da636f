//! Floating-point formats, and the modifiers that their instructions share.

use rustc_apfloat::ieee::Double;
use rustc_apfloat::{Float, FloatConvert, Round};

use super::Modifiers;
use crate::types::Type;

pub(super) const FLOATS: [Type; 6] =
    [Type::F16, Type::F16x2, Type::Bf16, Type::Bf16x2, Type::F32, Type::F64];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Half,
    Brain,
    Single,
    Double,
}

/// Evaluates `$body` with `F` as the software float of `$format`.
macro_rules! with_float {
    ($format:expr, $body:expr) => {
        match $format {
            Format::Half => with_float!(@ Half, $body),
            Format::Brain => with_float!(@ BFloat, $body),
            Format::Single => with_float!(@ Single, $body),
            Format::Double => with_float!(@ Double, $body),
        }
    };
    (@ $float:ident, $body:expr) => {{
        type F = rustc_apfloat::ieee::$float;
        $body
    }};
}

pub(super) use with_float;

impl Format {
    pub(super) const ALL: [Self; 4] = [Self::Half, Self::Brain, Self::Single, Self::Double];

    /// That of `element`, or of its halves.
    pub(super) fn of(element: Type) -> Option<Self> {
        match element {
            Type::F16 | Type::F16x2 => Some(Self::Half),
            Type::Bf16 | Type::Bf16x2 => Some(Self::Brain),
            Type::F32 => Some(Self::Single),
            Type::F64 => Some(Self::Double),
            _ => None,
        }
    }

    pub(super) fn bits(self) -> u32 {
        with_float!(self, F::BITS as u32)
    }

    pub(super) fn fraction_bits(self) -> u32 {
        with_float!(self, F::PRECISION as u32 - 1)
    }

    pub(super) fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }

    pub(super) fn smallest_normal(self) -> u64 {
        1 << self.fraction_bits()
    }

    pub(super) fn infinity(self) -> u64 {
        self.sign() - self.smallest_normal()
    }

    pub(super) fn one(self) -> u64 {
        self.infinity() >> 1 & self.infinity()
    }

    /// The bit that makes a NaN quiet.
    pub(super) fn quiet(self) -> u64 {
        self.smallest_normal() >> 1
    }

    /// The NaN that the hardware makes.
    pub(super) fn nan(self) -> u64 {
        match self {
            Self::Double => self.sign() | self.infinity() | self.quiet(),
            _ => self.sign() - 1,
        }
    }

    /// Drops the bits above the format's.
    pub(super) fn truncate(self, bits: u64) -> u64 {
        bits & u64::MAX >> (64 - self.bits())
    }

    pub(super) fn magnitude(self, bits: u64) -> u64 {
        bits & (self.sign() - 1)
    }

    pub(super) fn is_nan(self, bits: u64) -> bool {
        self.magnitude(bits) > self.infinity()
    }

    /// Makes a subnormal number a zero of the same sign.
    pub(super) fn flush(self, bits: u64) -> u64 {
        if bits & self.infinity() == 0 { bits & self.sign() } else { bits }
    }

    /// Exact, but for a NaN's payload.
    pub(super) fn value(self, bits: u64) -> f64 {
        match self {
            Self::Half => {
                // The fields of a half, placed in a double, give a number that is 2^1008 too small.
                const SCALE: f64 = f64::from_bits((1023 + 1008) << 52);
                let exponent =
                    if bits & self.infinity() == self.infinity() { 0x7ff << 52 } else { 0 };
                let fields = (bits & self.sign()) << 48 | exponent | self.magnitude(bits) << 42;
                f64::from_bits(fields) * SCALE
            }
            Self::Brain => single(bits << 16).into(),
            Self::Single => single(bits).into(),
            Self::Double => f64::from_bits(bits),
        }
    }

    pub(super) fn round(self, value: f64, rounding: Round) -> u64 {
        with_float!(self, round_to::<F>(value, rounding))
    }
}

pub(super) fn round_to<F: Float>(value: f64, rounding: Round) -> u64
where
    Double: FloatConvert<F>,
{
    Double::from_bits(value.to_bits().into()).convert_r(rounding, &mut false).value.to_bits() as u64
}

pub(super) fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

/// The bits of a result of the host's arithmetic, whose own NaNs vary from machine to machine.
pub(super) fn single_result(value: f32) -> u64 {
    if value.is_nan() { i32::MAX as u64 } else { value.to_bits().into() }
}

pub(super) const ROUNDINGS: [&str; 4] = ["rn", "rz", "rm", "rp"];

/// A format, a rounding and flags, packed into a formula's mode.
#[derive(Clone, Copy)]
pub(super) struct Style(pub(super) u32);

/// A modifier, and its bit of a [`Style`].
#[derive(Clone, Copy)]
pub(super) struct Flag(&'static str, u32);

pub(super) const FLUSH: Flag = Flag("ftz", 1 << 4);
pub(super) const SATURATE: Flag = Flag("sat", 1 << 5);
pub(super) const RECTIFY: Flag = Flag("relu", 1 << 6);
pub(super) const FINITE: Flag = Flag("satfinite", 1 << 7);
pub(super) const KEEP_NAN: Flag = Flag("NaN", 1 << 8);
pub(super) const XOR_SIGN: Flag = Flag("xorsign", 1 << 9);
const PAIR: Flag = Flag("x2", 1 << 10);

impl Style {
    /// The bits from here up are left to each instruction.
    const DETAIL_SHIFT: u32 = 11;

    /// It rounds to the nearest.
    pub(super) fn new(element: Type) -> Self {
        let style = Self(Format::of(element).unwrap_or(Format::Single) as u32);
        style.with(PAIR, matches!(element, Type::F16x2 | Type::Bf16x2))
    }

    pub(super) fn format(self) -> Format {
        Format::ALL[self.0 as usize % 4]
    }

    /// `index` is into [`ROUNDINGS`].
    pub(super) fn with_rounding(self, index: usize) -> Self {
        Self(self.0 | (index as u32) << 2)
    }

    pub(super) fn rounding(self) -> Round {
        use Round::*;
        [NearestTiesToEven, TowardZero, TowardNegative, TowardPositive][(self.0 >> 2) as usize % 4]
    }

    /// Whether it rounds to the nearest, and has no flag.
    pub(super) fn is_plain(self) -> bool {
        self.0 < 4
    }

    pub(super) fn with(self, flag: Flag, is_set: bool) -> Self {
        Self(self.0 | if is_set { flag.1 } else { 0 })
    }

    /// Sets `flag` if this form may have it, and does.
    pub(super) fn taking(self, form: &mut Modifiers, flag: Flag, is_allowed: bool) -> Self {
        self.with(flag, is_allowed && form.take(flag.0))
    }

    /// Takes `.ftz` for the formats that have it as a rule.
    pub(super) fn taking_flush(self, form: &mut Modifiers) -> Self {
        self.taking(form, FLUSH, matches!(self.format(), Format::Half | Format::Single))
    }

    pub(super) fn has(self, flag: Flag) -> bool {
        self.0 & flag.1 != 0
    }

    pub(super) fn is_pair(self) -> bool {
        self.has(PAIR)
    }

    pub(super) fn with_detail(self, detail: u32) -> Self {
        Self(self.0 | detail << Self::DETAIL_SHIFT)
    }

    pub(super) fn detail(self) -> u32 {
        self.0 >> Self::DETAIL_SHIFT
    }

    /// One operand, cut to size and flushed if need be.
    pub(super) fn operand(self, bits: u64) -> u64 {
        let bits = self.format().truncate(bits);
        if self.has(FLUSH) { self.format().flush(bits) } else { bits }
    }

    /// Applies `compute` to the operands, or to each of their halves.
    pub(super) fn each<const N: usize>(
        self,
        operands: [u64; N],
        compute: impl Fn([u64; N]) -> u64,
    ) -> u64 {
        let part = |shift: u32| compute(operands.map(|it| self.operand(it >> shift))) << shift;
        if self.is_pair() { part(0) | part(16) } else { part(0) }
    }

    /// `.ftz` also flushes a result that is normal only because subnormal numbers have fewer digits.
    /// `doubled` rounds twice the exact result, which tells.
    pub(super) fn flush_if_tiny(self, rounded: u64, doubled: impl Fn() -> u64) -> u64 {
        let (format, smallest) = (self.format(), self.format().smallest_normal());
        let is_doubtful = self.has(FLUSH) && format.magnitude(rounded) == smallest;
        let is_tiny = is_doubtful && format.magnitude(doubled()) < 2 * smallest;
        if is_tiny { rounded & format.sign() } else { rounded }
    }

    /// Applies the flags to a rounded result.
    pub(super) fn result(self, bits: u64) -> u64 {
        let format = self.format();
        let (bits, sign) = (self.operand(bits), bits & format.sign());
        if format.is_nan(bits) {
            if self.has(SATURATE) { 0 } else { format.nan() }
        } else if sign != 0 && (self.has(SATURATE) || self.has(RECTIFY)) {
            0
        } else if self.has(SATURATE) {
            bits.min(format.one())
        } else if self.has(FINITE) {
            sign | format.magnitude(bits).min(format.infinity() - 1)
        } else {
            bits
        }
    }
}
