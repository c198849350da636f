//! Arithmetic that reads or writes the carry flag.
//!
//! As on the hardware, a subtraction adds the complement, so its flag is set when it does *not*
//! borrow. That shows only in a chain that mixes additions and subtractions.

use super::integer::with_integer;
use super::{Arithmetic, Decoded, Formula, Modifiers};
use crate::types::Type::{S32, S64, U32, U64};

/// The formulas of the sum and of the carry, where `$terms` gives two terms and the flag.
macro_rules! addition {
    ($element:expr, |$mode:tt, $a:tt, $b:tt, $c:tt, $d:tt| $terms:expr) => {
        with_integer!($element, {
            fn add($mode: u32, $a: u64, $b: u64, $c: u64, $d: u64) -> u128 {
                let (first, second, flag): (T, T, u64) = $terms;
                let unsigned = |term: T| u128::from(term as u64 & u64::MAX >> (64 - T::BITS));
                unsigned(first) + unsigned(second) + u128::from(flag & 1)
            }
            [
                |mode, a, b, c, d| add(mode, a, b, c, d) as T as u64,
                |mode, a, b, c, d| (add(mode, a, b, c, d) >> T::BITS) as u64,
            ]
        })
    };
}

pub(super) fn decode(form: &mut Modifiers) -> Decoded {
    let element = form.require_type(&[U32, S32, U64, S64])?;
    let reads_carry = form.opcode.ends_with('c');
    let (computes, mode, source_count): ([fn(_, _, _, _, _) -> _; 2], _, _) = match form.opcode {
        "add" | "addc" => (addition!(element, |_, a, b, flag, _| (a as T, b as T, flag)), 0, 2),
        "sub" => (addition!(element, |_, a, b, _, _| (a as T, !b as T, 1)), 0, 2),
        "subc" => (addition!(element, |_, a, b, flag, _| (a as T, !b as T, flag)), 0, 2),
        _ => (
            addition!(element, |shift, a, b, c, flag| {
                (((a as T as Wide * b as T as Wide) >> shift) as T, c as T, flag)
            }),
            form.require_one(&["lo", "hi"])? as u32 * element.bits(),
            3,
        ),
    };
    let [sum, carry] = computes.map(|compute| Formula::new(compute, mode));
    let carry = form.take("cc").then_some(carry);
    Ok(Arithmetic { reads_carry, carry, ..Arithmetic::uniform(sum, element, source_count) })
}
