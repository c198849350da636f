//! A PTX file, read and lowered.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::code::{Callee, Step};
use crate::origin::{Origin, demangled};
use crate::shortcut::Shortcut;
use crate::{Entry, PtxError, lower, syntax};

/// A global or constant variable.
pub(crate) struct Variable {
    pub(crate) name: String,
    pub(crate) is_constant: bool,
    /// The host can reach it.
    pub(crate) is_managed: bool,
    pub(crate) bytes: usize,
    pub(crate) initialiser: Vec<Patch>,
}

impl Variable {
    /// Whether a compiler made it: for a string, a temporary, or a table of its maths library.
    pub(crate) fn is_literal(&self) -> bool {
        let starts = ["__unnamed_", "__cudart_", "__PRETTY_FUNCTION__"];
        self.name.contains('$') || starts.iter().any(|start| self.name.starts_with(start))
    }
}

/// One scalar of an initialiser.
pub(crate) struct Patch {
    pub(crate) at: usize,
    pub(crate) bytes: usize,
    /// The variable whose address is added to `value`.
    pub(crate) variable: Option<u32>,
    pub(crate) value: u64,
    /// How many of the sum's low bytes are left out.
    pub(crate) skipped_bytes: u32,
}

pub(crate) struct SharedVariable {
    pub(crate) name: String,
    pub(crate) bytes: usize,
}

/// Every `extern` shared array is this one, and the launch sets its size.
pub(crate) const DYNAMIC_SHARED: usize = 0;
/// What the driver sets aside for cooperative groups.
pub(crate) const RESERVED_SHARED: usize = 1;
pub(crate) const RESERVED_SHARED_BYTES: usize = 1024;

#[derive(Default)]
pub(crate) struct Program {
    pub(crate) file: String,
    pub(crate) sources: BTreeMap<u32, String>,
    /// Every function's, end to end.
    pub(crate) steps: Vec<Step>,
    /// One for each step, as are the origins.
    pub(crate) shortcuts: Arc<[Shortcut]>,
    pub(crate) origins: Vec<Origin>,
    pub(crate) functions: Vec<Callee>,
    pub(crate) entries: Vec<Entry>,
    pub(crate) variables: Vec<Variable>,
    pub(crate) variable_bytes: u64,
    pub(crate) shared: Vec<SharedVariable>,
}

impl Program {
    /// What reports call a shared variable.
    pub(crate) fn shared_name(&self, index: usize) -> String {
        let name = &self.shared[index].name;
        if index <= RESERVED_SHARED {
            name.clone()
        } else {
            format!("shared `{}`", demangled(name))
        }
    }
}

/// A PTX file that has been read and checked. Clones share it, and it can be used in many runs.
#[derive(Clone)]
pub struct Module(pub(crate) Arc<Program>);

impl Module {
    /// Reads `text`. Errors and findings call it `file`.
    pub fn parse(file: &str, text: &str) -> Result<Self, PtxError> {
        let file = file.to_owned();
        match syntax::parse(text).and_then(lower::program) {
            Ok(program) => Ok(Self(Arc::new(Program { file, ..program }))),
            Err(mistake) => Err(PtxError { file, line: mistake.line, cause: mistake.cause }),
        }
    }

    /// The paths of the files that it was compiled from, but for a toolkit's headers.
    pub fn source_paths(&self) -> impl Iterator<Item = &str> {
        let sources = &self.0.sources;
        let own = sources.iter().filter(|(file, _)| !crate::origin::is_toolkits(**file, sources));
        own.map(|(_, path)| path.as_str())
    }

    /// Its kernels, in the file's order.
    pub fn entries(&self) -> &[Entry] {
        &self.0.entries
    }

    /// The name and the size of each global or constant variable, in the file's order.
    pub fn variables(&self) -> impl Iterator<Item = (&str, usize)> {
        self.0.variables.iter().map(|variable| (&*variable.name, variable.bytes))
    }
}
