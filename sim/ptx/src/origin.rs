//! Where each operation came from, and what reports call things.

use std::collections::BTreeMap;

use warpcall_sim::Whereabouts;

use crate::syntax::tree::Position;

/// How the paths of a toolkit's headers go on after `include/`.
const TOOLKIT_HEADERS: [&str; 10] = [
    "cccl/",
    "cooperative_groups",
    "crt/",
    "cub/",
    "cuda",
    "device_",
    "nv/",
    "sm_",
    "thrust/",
    "__clang",
];

/// A file's number and a line in it. Line 0 is none.
type Line = (u32, u32);
type Sources = BTreeMap<u32, String>;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Origin {
    /// In the PTX.
    pub(crate) line: u32,
    source: Line,
    /// The call that it was inlined at, since an intrinsic's own line says little.
    caller: Line,
    /// The innermost of all those that its author wrote, and not a library's.
    own: Line,
    /// The call in the function that all of this was inlined into.
    outermost: Line,
}

pub(crate) fn is_toolkits(file: u32, sources: &Sources) -> bool {
    let path = sources.get(&file).map(|path| path.replace('\\', "/")).unwrap_or_default();
    let mut rests = path.split("include/").skip(1);
    rests.any(|rest| TOOLKIT_HEADERS.iter().any(|start| rest.starts_with(start)))
}

/// Follows a function's `.loc` directives.
#[derive(Default)]
pub(crate) struct Tracker {
    pub(crate) current: Origin,
    /// A `.loc` names only the next call outwards, whose own and outermost lines an earlier one has given.
    calls: BTreeMap<Position, [Line; 2]>,
}

impl Tracker {
    pub(crate) fn move_to(
        &mut self,
        at: Position,
        inlined_at: Option<Position>,
        sources: &Sources,
    ) {
        let (source, caller) = ((at.file, at.line), inlined_at.map(|call| (call.file, call.line)));
        let known = inlined_at.and_then(|call| self.calls.get(&call).copied());
        let [mut own, outermost] = known.unwrap_or([caller.unwrap_or(source); 2]);
        // A bare name, as NVRTC gives its built-in headers, does not tell whose file it is.
        let has_folder = sources.get(&at.file).is_some_and(|path| path.contains(['/', '\\']));
        if at.line > 0 && (at.file == outermost.0 || has_folder && !is_toolkits(at.file, sources)) {
            own = source;
        }
        self.calls.insert(at, [own, outermost]);
        self.current =
            Origin { source, caller: caller.unwrap_or_default(), own, outermost, ..self.current };
    }
}

fn file_name(path: &str) -> String {
    path.rsplit(['/', '\\']).next().unwrap_or(path).replace(char::is_control, " ")
}

impl Origin {
    /// In full, as in `atomic.h:55, inlined at queue.cuh:30, from main.cu:12; main.ptx:340`.
    pub(crate) fn describe(self, file: &str, sources: &Sources) -> Whereabouts {
        let show = |(file, line): Line| {
            Some(format!("{}:{line}", file_name(sources.get(&file).filter(|_| line > 0)?)))
        };
        // Within the kernel's own file, the outermost call says enough.
        let tells = self.caller.0 != self.outermost.0 && !is_toolkits(self.caller.0, sources);
        let mut chain = vec![self.source, if tells { self.caller } else { self.source }];
        chain.extend([self.own, self.outermost].into_iter().filter(|&line| line != self.source));
        chain.dedup();
        let joints = ["", ", inlined at "].into_iter().chain(std::iter::repeat(", from "));
        let chain: String = joints
            .zip(chain.into_iter().filter_map(show))
            .map(|(joint, line)| joint.to_owned() + &line)
            .collect();
        let separator = if chain.is_empty() { "" } else { "; " };
        Whereabouts {
            line: show(self.own).unwrap_or_else(|| format!("{}:{}", file_name(file), self.line)),
            in_full: format!("{chain}{separator}{file}:{}", self.line),
        }
    }
}

/// A C++ name as its source spells it, or else `name` as it is.
pub(crate) fn demangled(name: &str) -> String {
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let symbol = cpp_demangle::Symbol::new(name).ok().filter(|_| name.starts_with("_Z"));
    symbol.and_then(|it| it.demangle_with_options(&options).ok()).unwrap_or_else(|| name.to_owned())
}
