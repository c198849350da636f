//! Where each operation came from, and what reports call things.

use std::collections::BTreeMap;

use crate::syntax::tree::Position;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Origin {
    /// In the PTX.
    pub(crate) line: u32,
    /// A file's number and a line in it. Line 0 is none.
    pub(crate) source: (u32, u32),
    /// The same for the call that it was inlined at, since an intrinsic's own line says little.
    pub(crate) caller: (u32, u32),
    /// The same for the call, in the function that all of this was inlined into.
    pub(crate) outermost: (u32, u32),
}

/// Follows a function's `.loc` directives.
#[derive(Default)]
pub(crate) struct Tracker {
    pub(crate) current: Origin,
    /// A `.loc` names only the next call outwards, which an earlier one has placed.
    outermost: BTreeMap<Position, Position>,
}

impl Tracker {
    pub(crate) fn move_to(&mut self, at: Position, inlined_at: Option<Position>) {
        let outermost = inlined_at.map_or(at, |call| *self.outermost.get(&call).unwrap_or(&call));
        self.outermost.insert(at, outermost);
        self.current.source = (at.file, at.line);
        self.current.caller = inlined_at.map_or((0, 0), |call| (call.file, call.line));
        self.current.outermost = (outermost.file, outermost.line);
    }
}

impl Origin {
    /// As in `atomic.h:55, inlined at queue.cuh:30, from main.cu:12; main.ptx:340`.
    pub(crate) fn describe(self, file: &str, sources: &BTreeMap<u32, String>) -> String {
        let show = |(file, line): (u32, u32)| {
            let path = sources.get(&file).filter(|_| line > 0)?;
            Some(format!(
                "{}:{line}",
                path.rsplit(['/', '\\']).next()?.replace(char::is_control, " ")
            ))
        };
        let outermost = show(self.outermost).filter(|_| self.outermost != self.source);
        // Within the kernel's own file, the outermost call says enough.
        let caller = show(self.caller).filter(|_| self.caller.0 != self.outermost.0);
        let outermost = caller.into_iter().chain(outermost).reduce(|a, b| format!("{a}, from {b}"));
        let source = match (show(self.source), outermost) {
            (Some(source), Some(outermost)) => format!("{source}, inlined at {outermost}; "),
            (Some(only), None) | (None, Some(only)) => format!("{only}; "),
            (None, None) => String::new(),
        };
        format!("{source}{file}:{}", self.line)
    }
}

/// A C++ name as its source spells it, or else `name` as it is.
pub(crate) fn demangled(name: &str) -> String {
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let symbol = cpp_demangle::Symbol::new(name).ok().filter(|_| name.starts_with("_Z"));
    symbol.and_then(|it| it.demangle_with_options(&options).ok()).unwrap_or_else(|| name.to_owned())
}
