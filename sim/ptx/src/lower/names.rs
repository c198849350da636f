//! What each name means within a function's nested scopes.

use std::collections::HashMap;

use super::mistake;
use crate::code::Extent;
use crate::error::Mistake;
use crate::syntax::tree::Statement;
use crate::types::Type;

const SCOPE_DEPTH_MAX: usize = 256;

#[derive(Clone, Copy, Debug)]
pub(super) enum Name {
    Register(Declared),
    /// A local variable, or a parameter of a call on either side.
    Frame(Extent),
    /// A kernel's parameter: its number, and where it lies among the arguments.
    Argument(usize, Extent),
    Variable(u32),
    Shared(usize),
    Function(usize),
    /// An `extern` variable, which only a linker could supply.
    Missing,
    Label(u32),
    /// The index of a `.branchtargets` among the function's statements.
    Targets(usize),
}

/// One register, as PTX sees it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Declared {
    /// Which declaration it is from, and its number in that.
    pub(super) identity: (u32, u32),
    pub(super) element: Type,
    pub(super) vector: u32,
}

#[derive(Default)]
struct Scope<'a> {
    names: HashMap<&'a str, Name>,
    /// The bytes in each element of those that are arrays.
    strides: HashMap<&'a str, u32>,
    /// Declarations like `%r<5>`, with their counts.
    numbered: HashMap<&'a str, (Declared, u32)>,
}

pub(super) struct Names<'a> {
    /// Innermost last.
    open: Vec<Scope<'a>>,
    /// The scopes that are yet to be opened, last first. They have their labels already, since a
    /// branch may go forwards.
    unopened: Vec<Scope<'a>>,
    pub(super) label_count: u32,
}

impl<'a> Names<'a> {
    pub(super) fn of_body(statements: &[Statement<'a>], line: u32) -> Result<Self, Mistake> {
        let (mut scopes, mut open, mut label_count) = (vec![Scope::default()], vec![0], 0);
        for (index, statement) in statements.iter().enumerate() {
            let (line, name, meaning) = match *statement {
                Statement::OpenScope if open.len() == SCOPE_DEPTH_MAX => {
                    return mistake(line, format!("scopes nest {SCOPE_DEPTH_MAX} deep at most"));
                }
                Statement::OpenScope => {
                    open.push(scopes.len());
                    scopes.push(Scope::default());
                    continue;
                }
                Statement::CloseScope => {
                    open.pop();
                    continue;
                }
                Statement::Label { line, name } => {
                    label_count += 1;
                    (line, name, Name::Label(label_count - 1))
                }
                Statement::BranchTargets { line, name, .. } => (line, name, Name::Targets(index)),
                _ => continue,
            };
            if scopes[open[open.len() - 1]].names.insert(name, meaning).is_some() {
                return mistake(line, format!("the label `{name}` is defined twice"));
            }
        }
        scopes.reverse();
        Ok(Self { open: scopes.pop().into_iter().collect(), unopened: scopes, label_count })
    }

    pub(super) fn open_scope(&mut self) {
        self.open.extend(self.unopened.pop());
    }

    pub(super) fn close_scope(&mut self) {
        self.open.pop();
    }

    /// Returns whether the innermost scope did not have the name yet.
    pub(super) fn declare(&mut self, name: &'a str, meaning: Name, count: Option<u32>) -> bool {
        let Some(scope) = self.open.last_mut() else { return false };
        match (meaning, count) {
            (Name::Register(first), Some(count)) => {
                scope.numbered.insert(name, (first, count)).is_none()
            }
            _ => scope.names.insert(name, meaning).is_none(),
        }
    }

    /// Makes an array of a name that has just been declared.
    pub(super) fn set_stride(&mut self, name: &'a str, stride: u32) {
        if let Some(scope) = self.open.last_mut() {
            scope.strides.insert(name, stride);
        }
    }

    pub(super) fn stride(&self, name: &str) -> Option<u32> {
        self.open.iter().rfind(|scope| scope.names.contains_key(name))?.strides.get(name).copied()
    }

    pub(super) fn find(&self, name: &str) -> Option<Name> {
        let digits = name.bytes().rev().take(10).take_while(u8::is_ascii_digit).count();
        self.open.iter().rev().find_map(|scope| {
            scope.names.get(name).copied().or_else(|| {
                (name.len() - digits..name.len()).find_map(|split| {
                    let &(first, count) = scope.numbered.get(&name[..split])?;
                    let number = name[split..].parse().ok().filter(|&number| number < count)?;
                    Some(Name::Register(Declared { identity: (first.identity.0, number), ..first }))
                })
            })
        })
    }
}
