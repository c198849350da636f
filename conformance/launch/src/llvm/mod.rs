//! Standing in for the loader of LLVM's libc for GPUs.

mod loader;
mod release;

pub(crate) use self::loader::Loader;
use crate::image::Symbols;

/// The kernel that calls `main`.
pub(crate) const START: &str = "_start";
const BEGIN: &str = "_begin";
const END: &str = "_end";
/// The compiler's own kernels for constructors and destructors.
const INIT: &str = "nvptx$device$init";
const FINI: &str = "nvptx$device$fini";

pub(crate) fn has_main(symbols: &Symbols) -> bool {
    [BEGIN, START, END].iter().all(|kernel| symbols.parameters(kernel).is_some())
}

/// Whether a kernel is the loader's to launch, and not a user's.
pub(crate) fn is_generated(kernel: &str) -> bool {
    [INIT, FINI].contains(&kernel)
}

impl Symbols {
    fn parameters(&self, kernel: &str) -> Option<&[usize]> {
        self.kernels.iter().find(|(name, _)| name == kernel).map(|(_, sizes)| &sizes[..])
    }

    fn size(&self, variable: &str) -> Option<usize> {
        self.variables.iter().find(|(name, _)| name == variable).map(|&(_, size)| size)
    }
}
