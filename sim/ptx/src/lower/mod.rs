//! From a syntax tree to [code](crate::code). This is where names and operands are checked.

mod collective;
mod control;
mod function;
mod hoisting;
mod insertions;
mod memory;
mod merging;
mod modifiers;
mod moves;
mod names;
mod operands;
mod refusals;
mod registers;
mod special;
mod swap_loops;
mod symbols;
mod usage;
mod widening;

use std::collections::BTreeSet;

use self::function::{Lowering, Uses};
pub(crate) use self::memory::ACCESS_BYTES_MAX;
use self::symbols::{Symbols, size_of};
use crate::code::Callee;
use crate::error::{Mistake, Rejection};
use crate::module::{DYNAMIC_SHARED, Program, RESERVED_SHARED};
use crate::runtime::Builtin;
use crate::syntax::tree::{File, Function};
use crate::{Entry, Parameter, shortcut};

/// Each kernel's call graph is walked, so this bounds the time that takes.
const ENTRIES_MAX: usize = 4096;
const ARGUMENT_BYTES_MAX: u64 = 32_764;

type Outcome<T = ()> = Result<T, Rejection>;

fn malformed<T>(cause: impl Into<String>) -> Outcome<T> {
    Err(Rejection::Malformed(cause.into()))
}

fn mistake<T>(line: u32, cause: impl Into<String>) -> Result<T, Mistake> {
    Err(Mistake { line, cause: cause.into() })
}

pub(crate) fn program(file: File) -> Result<Program, Mistake> {
    let mut program = Program { sources: file.sources.clone(), ..Program::default() };
    let symbols = Symbols::declare(&file, &mut program)?;
    let mut uses = Vec::new();
    for function in &symbols.functions {
        let (callee, used) = match &function.body {
            Some(statements) => {
                let (body, used) = Lowering::run(function, statements, &symbols, &mut program)?;
                (if function.is_entry { Callee::Kernel(body) } else { Callee::Defined(body) }, used)
            }
            None => {
                let missing = || Callee::Missing(function.name.to_owned());
                (
                    Builtin::named(function.name).map_or_else(missing, Callee::Builtin),
                    Uses::default(),
                )
            }
        };
        program.functions.push(callee);
        uses.push(used);
    }
    for (index, function) in symbols.functions.iter().enumerate() {
        if function.is_entry && function.body.is_some() {
            if program.entries.len() == ENTRIES_MAX {
                return mistake(
                    function.line,
                    format!("a module has {ENTRIES_MAX} kernels at most"),
                );
            }
            let reached = reached_from(index, &uses, &symbols.functions_in_data);
            program.entries.push(entry(function, index, &reached, &program)?);
        }
    }
    program.shortcuts = shortcut::of(&program.steps);
    Ok(program)
}

/// What a kernel uses, with all that it may call.
fn reached_from(kernel: usize, uses: &[Uses], functions_in_data: &[usize]) -> Uses {
    let (mut all, mut unvisited) = (Uses::default(), vec![kernel]);
    let mut seen = BTreeSet::from([kernel]);
    while let Some(function) = unvisited.pop() {
        let used = &uses[function];
        let through_data = if used.calls_indirectly { functions_in_data } else { &[] };
        unvisited.extend(used.functions.iter().chain(through_data).filter(|&&it| seen.insert(it)));
        all.shared.extend(&used.shared);
        all.workspace |= used.workspace;
    }
    all
}

fn entry(
    function: &Function,
    index: usize,
    uses: &Uses,
    program: &Program,
) -> Result<Entry, Mistake> {
    let (mut parameters, mut total) = (Vec::new(), 0);
    for parameter in &function.parameters {
        let bytes = size_of(parameter, ARGUMENT_BYTES_MAX)?;
        total += u64::from(bytes);
        if total > ARGUMENT_BYTES_MAX {
            return mistake(
                parameter.line,
                format!("a kernel's parameters have {ARGUMENT_BYTES_MAX} bytes at most"),
            );
        }
        parameters.push(Parameter {
            name: parameter.name.to_owned(),
            element: parameter.element.name(),
            is_array: parameter.length.is_some() || parameter.vector > 1,
            bytes: bytes as usize,
            alignment: symbols::alignment_of(parameter) as usize,
        });
    }
    let own_shared = uses.shared.iter().filter(|&&index| index > RESERVED_SHARED);
    Ok(Entry {
        name: function.name.to_owned(),
        parameters,
        block_required: function.block_required,
        is_cooperative: uses.workspace,
        has_dynamic_shared: uses.shared.contains(&DYNAMIC_SHARED),
        block_max: function.block_max,
        static_shared_bytes: own_shared.map(|&index| program.shared[index].bytes as u64).sum(),
        function: index,
    })
}
