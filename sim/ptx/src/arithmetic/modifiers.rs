//! Takes an instruction's modifiers one by one. As in ptxas, only the order of the types matters.

use super::{Arithmetic, Decoded, TOO_NEW};
use crate::error::Rejection;
use crate::types::Type;

const TOO_NEW_MODIFIERS: [&str; 11] = [
    "f32x2", "rs", "e2m1x2", "e2m3x2", "e3m2x2", "ue8m0x2", "e2m1x4", "e2m3x4", "e3m2x4", "e4m3x4",
    "e5m2x4",
];

pub(super) struct Modifiers<'a> {
    pub(super) opcode: &'a str,
    pub(super) source_count: usize,
    written: &'a [&'a str],
    left: Vec<&'a str>,
}

impl<'a> Modifiers<'a> {
    pub(super) fn new(opcode: &'a str, written: &'a [&'a str], source_count: usize) -> Self {
        Self { opcode, source_count, written, left: written.to_vec() }
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.left.contains(&name)
    }

    pub(super) fn has_float(&self) -> bool {
        self.types().any(|element| super::format::Format::of(element).is_some())
    }

    /// Whether `name` is there, with none of `others` before it.
    pub(super) fn comes_first(&self, name: &str, others: &[&str]) -> bool {
        self.left.iter().take_while(|left| !others.contains(left)).any(|left| *left == name)
    }

    /// The types that have not been taken.
    pub(super) fn types(&self) -> impl Iterator<Item = Type> {
        self.left.iter().filter_map(|name| Type::named(name))
    }

    /// Takes `name`, and says whether it was there.
    pub(super) fn take(&mut self, name: &str) -> bool {
        self.take_one(&[name]).is_some()
    }

    /// Takes the first modifier that is among `names`, and returns its index there.
    pub(super) fn take_one(&mut self, names: &[&str]) -> Option<usize> {
        let (at, index) = self.left.iter().enumerate().find_map(|(at, left)| {
            names.iter().position(|name| name == left).map(|index| (at, index))
        })?;
        self.left.remove(at);
        Some(index)
    }

    pub(super) fn require_one(&mut self, names: &[&str]) -> Result<usize, Rejection> {
        self.take_one(names).ok_or_else(|| self.malformed(&format!("needs {}", one_of(names))))
    }

    /// Takes the next type, which must be among `allowed`.
    pub(super) fn require_type(&mut self, allowed: &[Type]) -> Result<Type, Rejection> {
        let found = self.types().next();
        let names = || one_of(&allowed.iter().map(|it| it.name()).collect::<Vec<_>>());
        match found {
            Some(element) if allowed.contains(&element) => {
                self.take(element.name());
                Ok(element)
            }
            Some(wrong) => {
                Err(self.malformed(&format!("needs {} in place of .{}", names(), wrong.name())))
            }
            None => Err(self.malformed(&format!("lacks a type: {}", names()))),
        }
    }

    /// Whatever is wrong with a form that has a later card's modifier, it is not known to be malformed.
    pub(super) fn malformed(&self, problem: &str) -> Rejection {
        if self.written.iter().any(|name| TOO_NEW_MODIFIERS.contains(name)) {
            return TOO_NEW;
        }
        let modifiers: String = self.written.iter().flat_map(|name| [".", name]).collect();
        Rejection::Malformed(format!("`{}{modifiers}` {problem}", self.opcode))
    }

    /// Checks that `decoded` accounts for every modifier and operand.
    pub(super) fn finish(&self, decoded: Arithmetic) -> Decoded {
        if let Some(name) = self.left.first() {
            return Err(self.malformed(&format!("cannot have the modifier .{name}")));
        }
        let (expected, found) = (decoded.sources.len() + 1, self.source_count.saturating_add(1));
        if expected != found {
            return Err(self.malformed(&format!("takes {expected} operands, not {found}")));
        }
        Ok(decoded)
    }
}

fn one_of(names: &[&str]) -> String {
    match names {
        [others @ .., last] if !others.is_empty() => format!(".{} or .{last}", others.join(", .")),
        _ => format!(".{}", names.concat()),
    }
}
