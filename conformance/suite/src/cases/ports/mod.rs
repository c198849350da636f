//! Cases for the lockstep ports.

mod calls;
mod files;
mod hostile;
mod output;
mod streams;

use warpcall_wire::ports::Release;

use crate::{Case, Talk};

const SPECIFICATION: &str = "LLVM libc's RPC protocol, as docs/ports.md states it";
const STDIO: &str = "C's stdio, as glibc has it";
/// One release for each layout and numbering: 20 and 21 are alike in both.
const RELEASES: [Release; 4] = [Release::Llvm19, Release::Llvm20, Release::Llvm22, Release::Llvm23];

fn increment(value: u32) -> Talk {
    Talk::new().send("value", value).expect("result", u64::from(value) + 1)
}

pub(super) fn cases() -> Vec<Case> {
    [calls::cases(), files::cases(), hostile::cases(), output::cases(), streams::cases()].concat()
}
