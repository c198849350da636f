//! A module's variables and functions.

use std::collections::HashMap;

use super::names::Name;
use super::{mistake, operands};
use crate::address::{FUNCTIONS, WINDOWED};
use crate::entry::SHARED_BYTES_MAX;
use crate::error::Mistake;
use crate::module::{self, DYNAMIC_SHARED, Patch, Program, RESERVED_SHARED_BYTES, SharedVariable};
use crate::syntax::tree::{File, Function, Initial, Variable};
use crate::types::Space;

/// Of all the global and constant variables together.
const VARIABLE_BYTES_MAX: u64 = 1 << 31;

pub(super) fn size_of(variable: &Variable, bytes_max: u64) -> Result<u32, Mistake> {
    let scalars = variable.length.unwrap_or(1).saturating_mul(variable.vector.into());
    match scalars.saturating_mul(variable.element.bytes().into()) {
        bytes if bytes <= bytes_max => Ok(bytes as u32),
        _ => mistake(
            variable.line,
            format!("`{}` is larger than the {bytes_max} bytes that it may have", variable.name),
        ),
    }
}

pub(super) fn alignment_of(variable: &Variable) -> u32 {
    variable.alignment.unwrap_or(1).max(variable.element.bytes() * variable.vector)
}

/// The bytes in each element, if it is an array.
pub(super) fn stride_of(variable: &Variable) -> Option<u32> {
    variable.length.map(|_| variable.element.bytes() * variable.vector)
}

#[derive(Default)]
pub(super) struct Symbols<'a> {
    pub(super) names: HashMap<&'a str, Name>,
    pub(super) strides: HashMap<&'a str, u32>,
    /// Each function's definition, or else its declaration.
    pub(super) functions: Vec<&'a Function<'a>>,
    /// The functions whose addresses are in initialisers.
    pub(super) functions_in_data: Vec<usize>,
}

impl<'a> Symbols<'a> {
    pub(super) fn declare(file: &'a File<'a>, program: &mut Program) -> Result<Self, Mistake> {
        let mut symbols = Self::default();
        program.shared =
            [("dynamic shared memory", 0), ("reserved shared memory", RESERVED_SHARED_BYTES)]
                .map(|(name, bytes)| SharedVariable { name: name.to_owned(), bytes })
                .into();
        file.functions.iter().try_for_each(|function| symbols.add_function(function))?;
        for alias in &file.aliases {
            let Some(&function @ Name::Function(_)) = symbols.names.get(alias.function) else {
                return mistake(alias.line, format!("`{}` is not a function", alias.function));
            };
            symbols.names.insert(alias.name, function);
        }
        let mut declared = Vec::new();
        for variable in &file.variables {
            let name = allocate(variable, program)?;
            match (symbols.names.get(variable.name), name) {
                (None | Some(Name::Missing), _) => _ = symbols.names.insert(variable.name, name),
                (Some(_), _) if variable.is_extern => {}
                _ => {
                    return mistake(variable.line, format!("`{}` is defined twice", variable.name));
                }
            }
            symbols.strides.extend(stride_of(variable).map(|stride| (variable.name, stride)));
            declared.push((variable, name));
        }
        for (variable, name) in declared {
            let functions = symbols.initialise(variable, name, program)?;
            symbols.functions_in_data.extend(functions);
        }
        Ok(symbols)
    }

    fn add_function(&mut self, function: &'a Function<'a>) -> Result<(), Mistake> {
        let new = Name::Function(self.functions.len());
        match *self.names.entry(function.name).or_insert(new) {
            Name::Function(index) if index < self.functions.len() => {
                match (&self.functions[index].body, &function.body) {
                    (Some(_), Some(_)) => {
                        return mistake(
                            function.line,
                            format!("`{}` is defined twice", function.name),
                        );
                    }
                    (None, _) => self.functions[index] = function,
                    (Some(_), None) => {}
                }
            }
            _ => self.functions.push(function),
        }
        Ok(())
    }

    /// Gives a variable its first values. Returns the functions whose addresses those hold.
    pub(super) fn initialise(
        &self,
        variable: &Variable,
        name: Name,
        program: &mut Program,
    ) -> Result<Vec<usize>, Mistake> {
        let (Name::Variable(index), mut functions) = (name, Vec::new()) else {
            return match variable.initialiser.is_empty() {
                true => Ok(Vec::new()),
                false => {
                    mistake(variable.line, "only global and constant variables can be initialised")
                }
            };
        };
        let stride = variable.element.bytes() as usize;
        for &(scalar, initial) in &variable.initialiser {
            let (base, value, byte) = match initial {
                Initial::Number(number) => {
                    (None, operands::bits_of(number, variable.element), None)
                }
                Initial::Address { name, offset, byte } => match self.names.get(name) {
                    Some(&Name::Variable(index)) => (Some(index), offset as u64, byte),
                    Some(&Name::Function(index)) => {
                        functions.push(index);
                        (None, FUNCTIONS.address(index).wrapping_add_signed(offset), byte)
                    }
                    _ => {
                        return mistake(
                            variable.line,
                            format!(
                                "`{name}` is not a function, or a global or constant variable, of this module"
                            ),
                        );
                    }
                },
            };
            program.variables[index as usize].initialiser.push(Patch {
                at: scalar as usize * stride,
                bytes: if byte.is_some() { 1 } else { stride.min(8) },
                variable: base,
                value,
                skipped_bytes: byte.unwrap_or(0).min(7),
            });
        }
        Ok(functions)
    }
}

/// Adds a variable that outlives any call to the program, wherever it is declared.
pub(super) fn allocate(variable: &Variable, program: &mut Program) -> Result<Name, Mistake> {
    let name = variable.name.to_owned();
    match variable.space {
        Space::Shared if variable.is_extern && variable.length == Some(0) => {
            Ok(Name::Shared(DYNAMIC_SHARED))
        }
        Space::Global | Space::Constant | Space::Shared if variable.is_extern => Ok(Name::Missing),
        Space::Shared if program.shared.len() == WINDOWED.count => mistake(
            variable.line,
            format!("a module has {} shared variables at most", WINDOWED.count),
        ),
        Space::Shared => {
            let bytes = size_of(variable, SHARED_BYTES_MAX)? as usize;
            program.shared.push(SharedVariable { name, bytes });
            Ok(Name::Shared(program.shared.len() - 1))
        }
        Space::Global | Space::Constant => {
            let bytes = size_of(variable, VARIABLE_BYTES_MAX - program.variable_bytes)?;
            program.variable_bytes += u64::from(bytes);
            let is_constant = variable.space == Space::Constant;
            program.variables.push(module::Variable {
                name,
                is_constant,
                is_managed: variable.is_managed,
                bytes: bytes as usize,
                initialiser: Vec::new(),
            });
            Ok(Name::Variable(program.variables.len() as u32 - 1))
        }
        Space::Register | Space::Local | Space::Parameter => {
            mistake(variable.line, format!("`{name}` must be declared inside a function"))
        }
    }
}
