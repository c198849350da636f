//! Operands, as registers, values and addresses.

use super::function::Lowering;
use super::names::{Declared, Name};
use super::{Outcome, malformed};
use crate::address::{ARGUMENT_WINDOW, FUNCTIONS, WINDOWED};
use crate::arithmetic::{Formula, Primitive};
use crate::code::{Address, Operation, Register, SINK, Source, Special, ZERO};
use crate::error::Rejection;
use crate::syntax::tree::{Number, Operand};
use crate::types::{Space, Type};

pub(super) const ADD: Formula =
    Formula::new(|_, a, b, _, _| a.wrapping_add(b), 0).same_as(Some(Primitive::Add64));
const MULTIPLY_ADD: Formula = Formula::new(|_, a, b, c, _| a.wrapping_mul(b).wrapping_add(c), 0);
pub(super) const LOW_HALF: Formula =
    Formula::new(|_, a, _, _, _| a & 0xFFFF_FFFF, 0).same_as(Some(Primitive::ExtendU32));

/// A literal as an operand of type `element`.
pub(super) fn bits_of(number: Number, element: Type) -> u64 {
    match (number, element) {
        (Number::Integer(value), Type::Pred) => (value != 0).into(),
        (Number::Integer(value), Type::F32) => (value as i64 as f32).to_bits().into(),
        (Number::Integer(value), Type::F64) => (value as i64 as f64).to_bits(),
        (Number::Double(bits), Type::F32 | Type::B32) => {
            (f64::from_bits(bits) as f32).to_bits().into()
        }
        (Number::Single(_) | Number::Double(_), Type::Pred) => 1,
        (Number::Single(bits), _) => bits.into(),
        (Number::Integer(bits) | Number::Double(bits), _) => bits,
    }
}

pub(super) fn exactly<'o, 'a, const N: usize>(
    operands: &'o [Operand<'a>],
) -> Outcome<&'o [Operand<'a>; N]> {
    operands
        .try_into()
        .or_else(|_| malformed(format!("it takes {N} operands, not {}", operands.len())))
}

impl Lowering<'_> {
    pub(super) fn find(&self, name: &str) -> Option<Name> {
        self.names.find(name).or_else(|| self.symbols.names.get(name).copied())
    }

    pub(super) fn part_of(&mut self, declared: Declared, part: u32) -> Register {
        let fresh = self.body.registers;
        let register = *self.mentioned.entry((declared.identity, part)).or_insert(fresh);
        if register == fresh { self.temporary() } else { register }
    }

    /// The scalar register of this name, or the component, if there is one.
    pub(super) fn register(&mut self, name: &str) -> Option<(Register, Type)> {
        let (whole, component) =
            name.split_once('.').map_or((name, None), |(whole, it)| (whole, Some(it)));
        let Name::Register(declared) = self.find(whole)? else { return None };
        let part = match component {
            None => (declared.vector == 1).then_some(0)?,
            Some(component) => {
                let index = ["x", "y", "z", "w", "r", "g", "b", "a"]
                    .iter()
                    .position(|it| *it == component)?;
                Some(index as u32 % 4)
                    .filter(|&part| part < declared.vector && declared.vector > 1)?
            }
        };
        Some((self.part_of(declared, part), declared.element))
    }

    /// A register that is at least as wide as `element`.
    fn typed_register(
        &mut self,
        name: &str,
        element: Type,
        may_be_wider: bool,
    ) -> Outcome<Register> {
        let Some((register, declared)) = self.register(name) else {
            let problem = if self.find(name).is_some() { "a scalar register" } else { "declared" };
            return malformed(format!("`{name}` is not {problem}"));
        };
        let is_wider =
            declared.bits() > element.bits() && element != Type::Pred && declared != Type::B128;
        match declared.bits() == element.bits() && element != Type::B128 || may_be_wider && is_wider
        {
            true => Ok(register),
            false => malformed(format!(
                "`{name}` is a `.{}`, where a `.{}` belongs",
                declared.name(),
                element.name()
            )),
        }
    }

    fn any_result(
        &mut self,
        operand: &Operand,
        element: Type,
        may_be_wider: bool,
    ) -> Outcome<Register> {
        match operand {
            Operand::Sink => Ok(SINK),
            Operand::Name(name) => self.typed_register(name, element, may_be_wider),
            _ => malformed("its result must be a register"),
        }
    }

    pub(super) fn result(&mut self, operand: &Operand, element: Type) -> Outcome<Register> {
        self.any_result(operand, element, false)
    }

    /// A load or a conversion may extend its result to fill a wider register.
    pub(super) fn wide_result(&mut self, operand: &Operand, element: Type) -> Outcome<Register> {
        self.any_result(operand, element, true)
    }

    /// A result that may be `value|predicate`.
    pub(super) fn results(&mut self, operand: &Operand, element: Type) -> Outcome<[Register; 2]> {
        match operand {
            Operand::Pair(pair) => {
                Ok([self.result(&pair[0], element)?, self.result(&pair[1], Type::Pred)?])
            }
            only => Ok([self.result(only, element)?, SINK]),
        }
    }

    pub(super) fn source(&mut self, operand: &Operand, element: Type) -> Outcome<Source> {
        match *operand {
            Operand::Number(number) => Ok(Source::constant(bits_of(number, element))),
            Operand::Not(name) if element == Type::Pred => {
                Ok(Source::of(self.typed_register(name, element, false)?).negated())
            }
            Operand::Name(name) if self.register(name).is_some() => {
                Ok(Source::of(self.typed_register(name, element, true)?))
            }
            _ if element == Type::Pred => match *operand {
                Operand::Name(name) if self.find(name).is_none() => {
                    self.special(name)?;
                    malformed(format!("`{name}` is not a predicate"))
                }
                _ => malformed("it needs a predicate"),
            },
            Operand::Name(name) => self.displaced(name, 0),
            Operand::Displaced(name, offset) => self.displaced(name, offset),
            Operand::Element { array, register, index } => self.element(array, register, index),
            _ => malformed("an operand must be a register, a number or a variable"),
        }
    }

    /// The address of `array[register+index]`, in the array's own space.
    fn element(&mut self, array: &str, register: Option<&str>, index: i64) -> Outcome<Source> {
        let stride = match self.names.find(array) {
            Some(_) => self.names.stride(array),
            None => self.symbols.strides.get(array).copied(),
        };
        let Some(stride) = stride else { return malformed(format!("`{array}` is not an array")) };
        let start = self.displaced(array, index.wrapping_mul(stride.into()))?;
        let Some(name) = register else { return Ok(start) };
        let mut count = Source::of(self.typed_register(name, Type::B32, true)?);
        if self.register(name).is_some_and(|(_, element)| element.bits() == 32) {
            count = self.computed(LOW_HALF, &[count]);
        }
        Ok(self.computed(MULTIPLY_ADD, &[count, Source::constant(stride.into()), start]))
    }

    fn displaced(&mut self, name: &str, offset: i64) -> Outcome<Source> {
        Ok(match self.value_of(name)? {
            value if offset == 0 => value,
            Source { register: ZERO, flip } => Source::constant(flip.wrapping_add_signed(offset)),
            value => self.computed(ADD, &[value, Source::constant(offset as u64)]),
        })
    }

    pub(super) fn ask(&mut self, special: Special) -> Source {
        let to = self.temporary();
        self.emit(Operation::Special { to, special });
        Source::of(to)
    }

    /// What a register holds, or where a variable lies in its own space.
    fn value_of(&mut self, name: &str) -> Outcome<Source> {
        if let Some((register, _)) = self.register(name) {
            return Ok(Source::of(register));
        }
        Ok(match self.find(name) {
            None => return self.special(name),
            Some(Name::Variable(index)) => self.ask(Special::Variable(index)),
            Some(Name::Shared(index)) => self.shared_address(index),
            Some(Name::Argument(index, _)) => {
                Source::constant(ARGUMENT_WINDOW + WINDOWED.address(index))
            }
            Some(Name::Function(index)) => {
                self.uses.functions.insert(index);
                Source::constant(FUNCTIONS.address(index))
            }
            Some(Name::Frame(extent)) => {
                let known = &mut self.body.addressable;
                let index = known.iter().position(|&it| it == extent).unwrap_or(known.len());
                if index == WINDOWED.count {
                    return malformed(format!(
                        "a function can take the addresses of {index} local variables at most"
                    ));
                }
                known.extend((index == known.len()).then_some(extent));
                let to = self.temporary();
                self.emit(Operation::LocalAddress { to, index: index as u32 });
                Source::of(to)
            }
            Some(Name::Missing) => {
                return Err(Rejection::Unsupported("code that uses a variable of another module"));
            }
            Some(_) => return malformed(format!("`{name}` has no value")),
        })
    }

    pub(super) fn shared_address(&mut self, index: usize) -> Source {
        self.uses.shared.insert(index);
        Source::constant(WINDOWED.address(index))
    }

    /// The address of an access of `bytes` bytes in `space`.
    pub(super) fn address(
        &mut self,
        operand: &Operand,
        mut space: Option<Space>,
        bytes: u32,
    ) -> Outcome<Address> {
        let (base, offset) = match *operand {
            Operand::Address { base, offset } => (base, offset),
            Operand::Element { array, .. } => (Some(array), 0),
            _ => return malformed("it needs an address in brackets"),
        };
        let Some(name) = base else { return Ok(Address::Computed { base: ZERO, offset, space }) };
        let within = |extent: crate::code::Extent| {
            let offset = u32::try_from(offset).ok().filter(|it| it.is_multiple_of(bytes))?;
            (offset.checked_add(bytes)? <= extent.bytes).then(|| extent.start + offset)
        };
        let direct = match (self.find(name), space) {
            (Some(Name::Frame(extent)), None | Some(Space::Local | Space::Parameter)) => {
                space = Some(Space::Local);
                within(extent).map(Address::Frame)
            }
            (Some(Name::Argument(_, extent)), None | Some(Space::Parameter)) => {
                within(extent).map(Address::Argument)
            }
            (Some(Name::Shared(_)), None | Some(Space::Shared)) => {
                space = Some(Space::Shared);
                None
            }
            (Some(Name::Variable(_)), None | Some(Space::Global | Space::Constant)) => None,
            (
                Some(Name::Frame(_) | Name::Argument(..) | Name::Shared(_) | Name::Variable(_)),
                _,
            ) => {
                return malformed(format!("`{name}` is in another state space"));
            }
            _ => None,
        };
        let mut base = match (operand, direct) {
            (&Operand::Element { array, register, index }, _) => {
                self.element(array, register, index)?
            }
            (_, Some(direct)) => return Ok(direct),
            (_, None) => self.value_of(name)?,
        };
        let is_windowed = matches!(space, Some(Space::Shared | Space::Local));
        match self.register(name).map(|(_, element)| element.bits()) {
            None | Some(64) => {}
            Some(32) if is_windowed => {}
            Some(32) => base = self.computed(LOW_HALF, &[base]),
            Some(_) => {
                return malformed(format!("`{name}` is too narrow or too wide for an address"));
            }
        }
        Ok(Address::Computed {
            base: base.register,
            offset: offset.wrapping_add_unsigned(base.flip),
            space,
        })
    }

    /// The registers of a vector register of `count` elements, or both halves of a `.b128`.
    fn whole(&mut self, operand: &Operand, element: Type, count: usize) -> Option<Vec<Register>> {
        let Operand::Name(name) = operand else { return None };
        let Name::Register(declared) = self.find(name)? else { return None };
        let parts = if element == Type::B128 { 2 } else { count as u32 };
        (parts > 1
            && declared.vector as usize == count
            && declared.element.bits() == element.bits())
        .then(|| (0..parts).map(|part| self.part_of(declared, part)).collect())
    }

    /// Reads each of the `count` elements of `operand` with `one`.
    fn elements<T>(
        &mut self,
        operand: &Operand,
        (element, count): (Type, usize),
        of_register: fn(Register) -> T,
        one: fn(&mut Self, &Operand, Type) -> Outcome<T>,
    ) -> Outcome<Vec<T>> {
        if let Some(registers) = self.whole(operand, element, count) {
            return Ok(registers.into_iter().map(of_register).collect());
        }
        match operand {
            _ if element == Type::B128 => malformed("it needs one `.b128` register"),
            Operand::Vector(list) if list.len() == count => {
                list.iter().map(|it| one(self, it, element)).collect()
            }
            _ if count == 1 => Ok(vec![one(self, operand, element)?]),
            _ => malformed(format!("it needs a vector of {count}")),
        }
    }

    pub(super) fn vector_result(
        &mut self,
        operand: &Operand,
        shape: (Type, usize),
    ) -> Outcome<Vec<Register>> {
        self.elements(operand, shape, |register| register, Self::wide_result)
    }

    pub(super) fn vector_source(
        &mut self,
        operand: &Operand,
        shape: (Type, usize),
    ) -> Outcome<Vec<Source>> {
        self.elements(operand, shape, Source::of, Self::source)
    }
}
