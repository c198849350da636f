//! The formulas that most of a kernel is made of, which are worth computing without a call.

use super::format::{single, single_result};
use crate::types::Type;

/// A value for each lane of a warp.
pub(crate) type Row<T = u64> = [T; 32];

macro_rules! primitives {
    ($($name:ident,)*) => {
        /// Each gives exactly what the formula does that is marked with it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Primitive {
            $($name,)*
        }

        impl Primitive {
            /// [`apply`](Self::apply) in each lane. `b` gives a lane's second operand.
            #[inline(always)]
            pub(crate) fn apply_to_rows(
                self,
                is_negated: bool,
                a: &Row,
                b: impl Fn(usize) -> u64,
                c: &Row,
            ) -> Row {
                // Each has a loop of its own, which the compiler can vectorise.
                match self {
                    $(Self::$name => std::array::from_fn(|lane| {
                        Self::$name.apply(&is_negated, a[lane], b(lane), || c[lane])
                    }),)*
                }
            }
        }
    };
}

primitives! {
    AddU32,
    AddS32,
    Add64,
    SubtractU32,
    SubtractS32,
    Subtract64,
    MultiplyAddU32,
    MultiplyAddS32,
    MultiplyAdd64,
    WideMultiplyAddU32,
    WideMultiplyAddS32,
    And32,
    And64,
    Or32,
    Or64,
    Xor32,
    Xor64,
    ShiftLeft32,
    ShiftLeft64,
    ShiftRightU32,
    ShiftRightS32,
    ShiftRightU64,
    ExtendU32,
    ExtendS32,
    Equal32,
    Equal64,
    LessU32,
    LessS32,
    LessU64,
    LessS64,
    GreaterU32,
    GreaterS32,
    GreaterU64,
    GreaterS64,
    AddF32,
    SubtractF32,
    MultiplyF32,
    MultiplyAddF32,
}

impl Primitive {
    /// The one for an integer type, among those for `u32`, `s32`, `u64` and `s64`.
    pub(super) fn by_type(element: Type, options: [Self; 4]) -> Option<Self> {
        match element {
            Type::B32 | Type::U32 => Some(options[0]),
            Type::S32 => Some(options[1]),
            Type::B64 | Type::U64 => Some(options[2]),
            Type::S64 => Some(options[3]),
            _ => None,
        }
    }

    /// Whether its first two operands can change places.
    pub(crate) fn commutes(self) -> bool {
        use Primitive::*;
        matches!(self, AddU32 | AddS32 | Add64 | MultiplyAddU32 | MultiplyAddS32 | MultiplyAdd64)
            || matches!(self, WideMultiplyAddU32 | WideMultiplyAddS32)
            || matches!(self, And32 | And64 | Or32 | Or64 | Xor32 | Xor64)
            || matches!(self, AddF32 | MultiplyF32 | MultiplyAddF32)
    }

    /// `c` fetches the third operand, which few have. A comparison gives the opposite if it `is_negated`.
    #[inline(always)]
    pub(crate) fn apply(self, is_negated: &bool, a: u64, b: u64, c: impl FnOnce() -> u64) -> u64 {
        let truth = |holds: bool| u64::from(holds ^ *is_negated);
        let (unsigned, signed) = (|it: u64| it as u32 as u64, |it: u64| it as i32 as u64);
        match self {
            Self::AddU32 => unsigned(a.wrapping_add(b)),
            Self::AddS32 => signed(a.wrapping_add(b)),
            Self::Add64 => a.wrapping_add(b),
            Self::SubtractU32 => unsigned(a.wrapping_sub(b)),
            Self::SubtractS32 => signed(a.wrapping_sub(b)),
            Self::Subtract64 => a.wrapping_sub(b),
            Self::MultiplyAddU32 => unsigned(a.wrapping_mul(b).wrapping_add(c())),
            Self::MultiplyAddS32 => signed(a.wrapping_mul(b).wrapping_add(c())),
            Self::MultiplyAdd64 => a.wrapping_mul(b).wrapping_add(c()),
            Self::WideMultiplyAddU32 => (unsigned(a) * unsigned(b)).wrapping_add(c()),
            Self::WideMultiplyAddS32 => signed(a).wrapping_mul(signed(b)).wrapping_add(c()),
            Self::And32 => unsigned(a & b),
            Self::And64 => a & b,
            Self::Or32 => unsigned(a | b),
            Self::Or64 => a | b,
            Self::Xor32 => unsigned(a ^ b),
            Self::Xor64 => a ^ b,
            Self::ShiftLeft32 => (a as u32).unbounded_shl(b as u32).into(),
            Self::ShiftLeft64 => a.unbounded_shl(b as u32),
            Self::ShiftRightU32 => (a as u32).unbounded_shr(b as u32).into(),
            Self::ShiftRightS32 => (a as i32).unbounded_shr(b as u32) as u64,
            Self::ShiftRightU64 => a.unbounded_shr(b as u32),
            Self::ExtendU32 => unsigned(a),
            Self::ExtendS32 => signed(a),
            Self::Equal32 => truth(a as u32 == b as u32),
            Self::Equal64 => truth(a == b),
            Self::LessU32 => truth((a as u32) < b as u32),
            Self::LessS32 => truth((a as i32) < b as i32),
            Self::LessU64 => truth(a < b),
            Self::LessS64 => truth((a as i64) < b as i64),
            Self::GreaterU32 => truth(a as u32 > b as u32),
            Self::GreaterS32 => truth(a as i32 > b as i32),
            Self::GreaterU64 => truth(a > b),
            Self::GreaterS64 => truth(a as i64 > b as i64),
            Self::AddF32 => single_result(single(a) + single(b)),
            Self::SubtractF32 => single_result(single(a) - single(b)),
            Self::MultiplyF32 => single_result(single(a) * single(b)),
            Self::MultiplyAddF32 => single_result(single(a).mul_add(single(b), single(c()))),
        }
    }
}
