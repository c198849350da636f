//! What `atom` and `red` store.

use super::float::{self, Operation};
use super::format::{FLUSH, Format, Style};
use super::integer::{typed, with_integer};
use super::{Combination, Formula, sign};
use crate::types::Type::{self, *};

pub(super) fn combination(operation: &str, element: Type) -> Option<Combination> {
    let formula = match (operation, element) {
        ("and", B32 | B64) => typed!(element, |old, b| old & b),
        ("or", B32 | B64) => typed!(element, |old, b| old | b),
        ("xor", B32 | B64) => typed!(element, |old, b| old ^ b),
        ("exch", B32 | B64) => typed!(element, |_old, new| new),
        ("cas", B16 | B32 | B64) => {
            typed!(element, |old, expected, new| if old == expected { new } else { old })
        }
        ("inc", U32) => typed!(element, |old, top| if old >= top { 0 } else { old + 1 }),
        ("dec", U32) => {
            typed!(element, |old, top| if old == 0 || old > top { top } else { old - 1 })
        }
        ("add", U32 | S32 | U64) => typed!(element, |old, b| old.wrapping_add(b)),
        ("min", U32 | S32 | U64 | S64) => typed!(element, |old, b| old.min(b)),
        ("max", U32 | S32 | U64 | S64) => typed!(element, |old, b| old.max(b)),
        ("add", F64) => {
            let in_global = Formula::plain(|_, old, b, _, _| add_doubles([b, old], 0));
            let in_shared =
                Formula::plain(|_, old, b, _, _| add_doubles([old, b], Format::Double.quiet()));
            return Some(Combination { in_global, in_shared });
        }
        ("add", F16 | F16x2 | Bf16 | Bf16x2 | F32) => {
            let add =
                |flushes| float::formula(Operation::Add, Style::new(element).with(FLUSH, flushes));
            return Some(Combination { in_global: add(element == F32), in_shared: add(false) });
        }
        ("min" | "max", F16 | F16x2 | Bf16 | Bf16x2) => {
            sign::extremum_formula(Style::new(element), operation == "max")
        }
        _ => return None,
    };
    Some(Combination { in_global: formula, in_shared: formula })
}

/// The first NaN among the operands is passed on, with the bits of `quiet` set.
fn add_doubles(operands: [u64; 2], quiet: u64) -> u64 {
    let sum = f64::from_bits(operands[0]) + f64::from_bits(operands[1]);
    if !sum.is_nan() {
        return sum.to_bits();
    }
    let nan = operands.into_iter().find(|&operand| Format::Double.is_nan(operand));
    nan.map_or(Format::Double.nan(), |nan| nan | quiet)
}
