//! Comparisons and selections.
//!
//! A comparison is a truth table. Its four low bits answer for operands that are less, equal,
//! greater and unordered, and the next four do the same when a predicate operand is true.

use super::Primitive::{self, *};
use super::format::{FLUSH, Format, Style, single};
use super::integer::{typed, with_integer};
use super::{Arithmetic, Decoded, Formula, Modifiers};
use crate::error::Rejection;
use crate::types::Type::{self, *};

const LESS: u32 = 1;
const EQUAL: u32 = 2;
const GREATER: u32 = 4;
const UNORDERED: u32 = 8;

const COMPARISONS: [(&str, u32); 18] = [
    ("eq", EQUAL),
    ("ne", LESS | GREATER),
    ("lt", LESS),
    ("le", LESS | EQUAL),
    ("gt", GREATER),
    ("ge", GREATER | EQUAL),
    ("lo", LESS),
    ("ls", LESS | EQUAL),
    ("hi", GREATER),
    ("hs", GREATER | EQUAL),
    ("equ", UNORDERED | EQUAL),
    ("neu", UNORDERED | LESS | GREATER),
    ("ltu", UNORDERED | LESS),
    ("leu", UNORDERED | LESS | EQUAL),
    ("gtu", UNORDERED | GREATER),
    ("geu", UNORDERED | GREATER | EQUAL),
    ("num", LESS | EQUAL | GREATER),
    ("nan", UNORDERED),
];

const SCALARS: [Type; 11] = [B16, B32, B64, U16, U32, U64, S16, S32, S64, F32, F64];

/// What `set` and `setp` write for true, by the type of the result.
const TRUTHS: [(Type, u64); 10] = [
    (Pred, 1),
    (U16, 0xffff),
    (S16, u64::MAX),
    (U32, 0xffff_ffff),
    (S32, u64::MAX),
    (F16, 0x3c00),
    (F16x2, 0x3c00_3c00),
    (Bf16, 0x3f80),
    (Bf16x2, 0x3f80_3f80),
    (F32, 0x3f80_0000),
];

/// Takes a comparison that `element` has, and returns the low half of its table.
pub(super) fn require_comparison(form: &mut Modifiers, element: Type) -> Result<u32, Rejection> {
    let (common, rest) = match element {
        B16 | B32 | B64 => (2, 0..0),
        S16 | S32 | S64 => (6, 0..0),
        U16 | U32 | U64 => (6, 6..10),
        _ => (6, 10..18),
    };
    let (names, tables): (Vec<_>, Vec<_>) =
        COMPARISONS[..common].iter().chain(&COMPARISONS[rest]).copied().unzip();
    Ok(tables[form.require_one(&names)?])
}

/// Looks two operands and a predicate up in `table`.
#[inline(always)]
pub(super) fn holds<T: PartialOrd>(table: u32, a: T, b: T, predicate: u64) -> u64 {
    let (is_at_most, is_at_least) = (a <= b, a >= b);
    let relation = u32::from(!is_at_most) * 2 + u32::from(is_at_most == is_at_least);
    u64::from(table >> (relation + 4 * (predicate as u32 & 1)) & 1)
}

pub(super) fn decode(form: &mut Modifiers) -> Decoded {
    let result = match form.opcode {
        "set" => form.require_type(&[U16, S16, U32, S32, F16, F16x2, Bf16, Bf16x2, F32])?,
        _ => Pred,
    };
    let (scalars, halves): (&[Type], &[Type]) = match result {
        U16 | S16 => (&[], &[F16, Bf16]),
        F16x2 => (&[], &[F16x2]),
        Bf16x2 => (&[], &[Bf16x2]),
        F16 => (&SCALARS, &[F16]),
        Bf16 => (&SCALARS, &[F16, Bf16]),
        F32 => (&SCALARS, &[]),
        _ => (&SCALARS, &[F16, F16x2, Bf16, Bf16x2]),
    };
    let element = form.require_type(&[scalars, halves].concat())?;
    let comparison = require_comparison(form, element)?;
    let can_flush = matches!(element, F16 | F16x2 | F32) && result != Bf16;
    let style = Style::new(element).taking(form, FLUSH, can_flush);
    let logic = form.take_one(&["and", "or", "xor"]);
    let table = |comparison: u32| match logic {
        None => comparison,
        Some(0) => comparison << 4,
        Some(1) => 0xf0 | comparison,
        _ => (comparison ^ 0xf) << 4 | comparison,
    };
    let (formula, second) = match result {
        Pred if style.is_pair() => {
            let mode = style.with_detail(table(comparison)).0;
            let upper = |mode, a: u64, b: u64, c, _| test_floats(mode, a >> 16, b >> 16, c, 0);
            (Formula::new(test_floats, mode), Some(Formula::new(upper, mode)))
        }
        Pred => {
            let opposite = predicate(element, style, table(comparison ^ 0xf));
            let formula = predicate(element, style, table(comparison));
            (
                formula.same_as(primitive(element, comparison).filter(|_| logic.is_none())),
                Some(opposite),
            )
        }
        _ => (number(result, element, style, table(comparison)), None),
    };
    let sources = &[element, element, Pred][..2 + usize::from(logic.is_some())];
    Ok(Arithmetic { second, ..Arithmetic::new(formula, result, sources) })
}

/// Whether a comparison of integers holds for two of their three relations, and so denies the third.
pub(super) fn is_negation(comparison: u32) -> bool {
    comparison.count_ones() == 2
}

fn primitive(element: Type, comparison: u32) -> Option<Primitive> {
    let relation =
        if is_negation(comparison) { comparison ^ (LESS | EQUAL | GREATER) } else { comparison };
    Primitive::by_type(
        element,
        match relation {
            LESS => [LessU32, LessS32, LessU64, LessS64],
            GREATER => [GreaterU32, GreaterS32, GreaterU64, GreaterS64],
            _ => [Equal32, Equal32, Equal64, Equal64],
        },
    )
}

fn predicate(element: Type, style: Style, table: u32) -> Formula {
    let compute: fn(_, _, _, _, _) -> _ = match element {
        F32 if style.is_plain() => |table, a, b, c, _| holds(table, single(a), single(b), c),
        F64 => |table, a, b, c, _| holds(table, f64::from_bits(a), f64::from_bits(b), c),
        F16 | Bf16 | F32 => return Formula::new(test_floats, style.with_detail(table).0),
        _ => with_integer!(element, |table, a, b, c, _| holds(table, a as T, b as T, c)),
    };
    Formula::new(compute, table)
}

fn test_floats(mode: u32, a: u64, b: u64, predicate: u64, _: u64) -> u64 {
    let style = Style(mode);
    let value = |bits| style.format().value(style.operand(bits));
    holds(style.detail(), value(a), value(b), predicate)
}

/// The formula of `set`. Its detail is the table, and above that an index into [`TRUTHS`].
fn number(result: Type, element: Type, style: Style, table: u32) -> Formula {
    fn truth(mode: u32) -> u64 {
        TRUTHS[Style(mode).detail() as usize >> 8].1
    }
    let compute: fn(_, _, _, _, _) -> _ = match Format::of(element) {
        Some(_) if style.is_pair() => |mode, a, b, c, _| {
            let lower = test_floats(mode, a, b, c, 0) * 0xffff;
            truth(mode) & (lower | test_floats(mode, a >> 16, b >> 16, c, 0).wrapping_neg() << 16)
        },
        Some(_) => |mode, a, b, c, _| truth(mode) * test_floats(mode, a, b, c, 0),
        None => with_integer!(element, |mode, a, b, c, _| {
            truth(mode) * holds(Style(mode).detail(), a as T, b as T, c)
        }),
    };
    let index = TRUTHS.iter().position(|truth| truth.0 == result).unwrap_or(0) as u32;
    Formula::new(compute, style.with_detail(index << 8 | table).0)
}

pub(super) fn select(form: &mut Modifiers) -> Decoded {
    let element = form.require_type(&SCALARS)?;
    if form.opcode == "selp" {
        let formula = typed!(element, |a, b, c| if c & 1 == 1 { a } else { b });
        return Ok(Arithmetic::new(formula, element, &[element, element, Pred]));
    }
    let condition = form.require_type(&[S32, F32])?;
    let style = Style::new(F32).taking(form, FLUSH, condition == F32);
    let compute: fn(_, _, _, _, _) -> _ = with_integer!(
        element,
        match condition {
            S32 => |_, a, b, c, _| (if c as i32 >= 0 { a } else { b }) as T as u64,
            _ => |mode, a, b, c, _| {
                (if single(Style(mode).operand(c)) >= 0.0 { a } else { b }) as T as u64
            },
        }
    );
    Ok(Arithmetic::new(Formula::new(compute, style.0), element, &[element, element, condition]))
}

/// `testp`.
pub(super) fn classify(form: &mut Modifiers) -> Decoded {
    let names = ["finite", "infinite", "number", "notanumber", "normal", "subnormal"];
    let class = form.require_one(&names)? as u32;
    let element = form.require_type(&[F32, F64])?;
    let compute = |mode, a, _, _, _| {
        let format = Style(mode).format();
        let (magnitude, infinity) = (format.magnitude(a), format.infinity());
        let is_subnormal = (1..format.smallest_normal()).contains(&magnitude);
        u64::from(match Style(mode).detail() {
            0 => magnitude < infinity,
            1 => magnitude == infinity,
            2 => magnitude <= infinity,
            3 => magnitude > infinity,
            // PTX counts zero as normal.
            4 => magnitude < infinity && !is_subnormal,
            _ => is_subnormal,
        })
    };
    let formula = Formula::new(compute, Style::new(element).with_detail(class).0);
    Ok(Arithmetic::new(formula, Pred, &[element]))
}
