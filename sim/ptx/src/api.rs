use warpcall_sim::{Kernel, SimMemory};

use crate::{LaunchError, PtxError};

/// A PTX file that has been read and checked. Clones share it, and it can be used in many runs.
#[derive(Clone)]
pub struct Module;

impl Module {
    /// Reads `text`. Errors and findings call it `file`.
    pub fn parse(file: &str, text: &str) -> Result<Self, PtxError> {
        match crate::syntax::parse(text) {
            Ok(_) => Ok(Self),
            Err(it) => Err(PtxError { file: file.to_owned(), line: it.line, cause: it.cause }),
        }
    }

    /// Its kernels, in the file's order.
    pub fn entries(&self) -> &[Entry] {
        todo!()
    }

    /// Whether it defines a global or constant variable of this name.
    pub fn has_variable(&self, _name: &str) -> bool {
        todo!()
    }
}

/// A kernel.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Entry {
    /// As in the PTX, and so perhaps mangled.
    pub name: String,
    /// What it takes.
    pub parameters: Vec<Parameter>,
    /// The block that `.reqntid` demands.
    pub block_required: Option<[u32; 3]>,
    /// It synchronises its grid with cooperative groups, so a GPU must launch it cooperatively.
    pub is_cooperative: bool,
    /// It uses an `extern __shared__` array, whose size the launch sets.
    pub has_dynamic_shared: bool,
}

impl Entry {
    /// Checks all that can be checked before a run. [`Loaded::launch`] does this too.
    pub fn check(&self, _launch: &Launch) -> Result<(), LaunchError> {
        todo!()
    }
}

/// One parameter of a kernel.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Parameter {
    pub name: String,
    /// Its type without the dot, or that of its elements: `u64`, `f32`, `b8`.
    pub element: &'static str,
    /// A struct is an array of bytes.
    pub is_array: bool,
    pub bytes: usize,
    pub alignment: usize,
}

/// The shape and the arguments of a launch.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Launch {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
    /// The bytes of each parameter.
    pub arguments: Vec<Vec<u8>>,
}

impl Launch {
    /// A launch with no arguments and no dynamic shared memory yet.
    pub fn new(grid: [u32; 3], block: [u32; 3]) -> Self {
        Self { grid, block, dynamic_shared_bytes: 0, arguments: Vec::new() }
    }
}

/// The address space of a simulated GPU. Make it inside a run, and let it end with the run.
#[derive(Clone)]
pub struct Machine;

impl Machine {
    /// A GPU whose `printf` calls `print`, once for each call. That happens within a thread's step,
    /// so `print` must not use anything simulated.
    pub fn new(_print: impl Fn(&[u8]) + 'static) -> Self {
        todo!()
    }

    /// Gives `memory` an address, far from every other allocation's.
    pub fn map(&self, _memory: SimMemory) -> Result<u64, LaunchError> {
        todo!()
    }

    /// Allocates and initialises a module's variables.
    pub fn load(&self, _module: &Module) -> Result<Loaded, LaunchError> {
        todo!()
    }

    /// How many instructions its threads have executed, all together.
    pub fn instructions(&self) -> u64 {
        todo!()
    }
}

/// A module on a [`Machine`].
pub struct Loaded;

impl Loaded {
    /// The address and the memory of a global or constant variable.
    pub fn variable(&self, _name: &str) -> Option<(u64, SimMemory)> {
        todo!()
    }

    /// Starts the entry of this name.
    pub fn launch(&self, _entry: &str, _launch: &Launch) -> Result<Kernel, LaunchError> {
        todo!()
    }
}
