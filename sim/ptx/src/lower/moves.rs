//! Moving values and addresses between registers.

use super::function::Lowering;
use super::modifiers::Modifiers;
use super::operands::{ADD, LOW_HALF, exactly};
use super::{Outcome, malformed};
use crate::address::{LOCAL_WINDOW, SHARED_WINDOW};
use crate::arithmetic::Formula;
use crate::code::{Operation, Register, Source, Step};
use crate::error::Rejection;
use crate::syntax::tree::Operand;
use crate::types::{Space, Type};

fn pack(bits: u32, a: u64, b: u64, c: u64, d: u64) -> u64 {
    let part = |value: u64, index: u32| {
        (value & !(u64::MAX << bits)).checked_shl(index * bits).unwrap_or(0)
    };
    part(a, 0) | part(b, 1) | part(c, 2) | part(d, 3)
}

const SHIFT_RIGHT: Formula = Formula::new(|_, value, bits, _, _| value >> bits, 0);

/// The type of each of `count` parts of `whole`.
fn part_type(whole: Type, count: usize) -> Outcome<Type> {
    match (count, whole.bits() / count.max(1) as u32) {
        (2 | 4, 8) => Ok(Type::B8),
        (2 | 4, 16) => Ok(Type::B16),
        (2 | 4, 32) => Ok(Type::B32),
        (2, 64) => Ok(Type::B64),
        _ => malformed(format!("a `.{}` cannot have {count} parts", whole.name())),
    }
}

impl Lowering<'_> {
    pub(super) fn mov(&mut self, modifiers: &mut Modifiers, operands: &[Operand]) -> Outcome {
        let (shape, [to, from]) = ((modifiers.element()?, modifiers.vector()), exactly(operands)?);
        let first = self.steps.len();
        let (results, values) = match (to, from, shape) {
            (Operand::Vector(parts), _, (whole, 1)) if parts.len() != 1 => {
                let part = part_type(whole, parts.len())?;
                let words = self.vector_source(from, shape)?;
                let values =
                    (0..parts.len() as u32).map(|index| index * part.bits()).map(|start| {
                        let shift = Source::constant((start % 64).into());
                        self.computed(SHIFT_RIGHT, &[words[start as usize / 64], shift])
                    });
                let values = values.collect();
                (self.vector_result(to, (part, parts.len()))?, values)
            }
            (_, Operand::Vector(parts), (whole, 1)) if parts.len() != 1 => {
                let part = part_type(whole, parts.len())?;
                let mut values = self.vector_source(from, (part, parts.len()))?;
                if part != Type::B64 {
                    let words = values.chunks(64 / part.bits() as usize);
                    values = words
                        .map(|word| self.computed(Formula::new(pack, part.bits()), word))
                        .collect();
                }
                (self.vector_result(to, shape)?, values)
            }
            _ => (self.vector_result(to, shape)?, self.vector_source(from, shape)?),
        };
        match (&mut self.steps[first..], &results[..], &values[..]) {
            // Nearly every special register is read like this, which needs no temporary.
            ([Step { operation: Operation::Special { to, .. }, .. }], &[result], &[value])
                if value == Source::of(*to) =>
            {
                *to = result
            }
            _ => self.copy_at_once(&results, values),
        }
        Ok(())
    }

    /// A result may be the source of another.
    fn copy_at_once(&mut self, results: &[Register], mut values: Vec<Source>) {
        for value in values.iter_mut().skip(1).filter(|value| results.contains(&value.register)) {
            *value = self.computed(Formula::COPY, &[*value]);
        }
        results.iter().zip(values).for_each(|(&to, from)| self.copy(to, from));
    }

    pub(super) fn convert_address(
        &mut self,
        modifiers: &mut Modifiers,
        operands: &[Operand],
    ) -> Outcome {
        let (leaves_generic, [to, from]) = (modifiers.take("to"), exactly(operands)?);
        let Some(space) = modifiers.space() else { return malformed("it needs a state space") };
        if modifiers.required(&[("u64", false), ("u32", true)])? {
            return Err(Rejection::Unsupported("generic addresses of 32 bits"));
        }
        let (to, from) = (self.result(to, Type::U64)?, self.source(from, Type::U32)?);
        match (space, leaves_generic) {
            (Space::Shared | Space::Local, true) => self.compute(LOW_HALF, to, &[from]),
            (Space::Shared, false) => {
                self.compute(ADD, to, &[from, Source::constant(SHARED_WINDOW)])
            }
            (Space::Local, false) => self.compute(ADD, to, &[from, Source::constant(LOCAL_WINDOW)]),
            (Space::Parameter, false) => {
                let generic =
                    |_, address, _, _, _| crate::address::generic(address, Some(Space::Parameter));
                self.compute(Formula::new(generic, 0), to, &[from]);
            }
            _ => self.copy(to, from),
        }
        Ok(())
    }

    pub(super) fn is_in_space(
        &mut self,
        modifiers: &mut Modifiers,
        operands: &[Operand],
    ) -> Outcome {
        let space =
            modifiers.space().or_else(|| modifiers.one_of(&[("shared::cluster", Space::Shared)]));
        let (Some(space), [to, address]) = (space, exactly(operands)?) else {
            return malformed("it needs a state space");
        };
        let (to, address) = (self.result(to, Type::Pred)?, self.source(address, Type::U64)?);
        self.emit(Operation::IsInSpace { to, address, space });
        Ok(())
    }
}
