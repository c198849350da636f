//! The built-in cases, named `suite/topic/name`. An opcode's topic is its name in lower case.
//!
//! No expectation here comes from running the server. Each case names its basis.

mod data;
pub(crate) mod embedder;
mod ports;
mod ring;
mod storage;
mod streams;
mod variants;

use warpcall_world::LaneMask;

use crate::Case;

const ALL: LaneMask = LaneMask::first(32);
/// Every warp that 132 multiprocessors can hold at once, as on an H100 or an H200.
const FULL_GPU_WARPS: u32 = 132 * 64;

/// An absolute path that leads a server which lets it pass to the case's own `../secret`.
const SECRET_FROM_THE_ROOT: &str = "/proc/self/cwd/../secret";

/// Every built-in case, in order of name.
pub fn builtin_cases() -> Vec<Case> {
    let mut cases = [ports::cases(), ring::cases(), storage::cases(), streams::cases()].concat();
    cases.extend(variants::of(&cases));
    cases.sort_by(|a, b| a.name().cmp(b.name()));
    cases
}
