//! Cases for the lockstep ports.

mod calls;
mod dispatch;
mod doorbell;
mod files;
mod hostile;
mod names;
mod output;
mod printf;
mod printf_inline;
mod process;
mod state;
mod streams;

use warpcall_wire::ports::{PortOpcode, Release};

use crate::case::feature;
use crate::{Case, Ports, Scenario, Talk, Value};

const SPECIFICATION: &str = "LLVM libc's RPC protocol, as docs/ports.md states it";
const STDIO: &str = "C's stdio, as glibc has it";
/// One release for each layout and numbering: 20 and 21 are alike in both.
const RELEASES: [Release; 4] = [Release::Llvm19, Release::Llvm20, Release::Llvm22, Release::Llvm23];

const FILE: Value = Value::Handle("file");

fn case(name: &str, describe: fn(&mut Scenario<Ports>)) -> Case {
    Case::ports(format!("ports/{name}"), STDIO, describe)
}

/// A case of something that neither C nor LLVM's client settles.
fn beyond_c(name: &str, describe: impl Fn(&mut Scenario<Ports>) + Send + Sync + 'static) -> Case {
    Case::ports(format!("ports/{name}"), "what docs/ports.md adds to C", describe)
        .needing(feature::BEYOND_C)
}

fn name_for(opcode: &PortOpcode, name: &str) -> String {
    format!("ports/{}/{name}", opcode.name.to_lowercase())
}

/// A call on a stream, which has one result.
fn on(handle: impl Into<Value>, result: i64) -> Talk {
    Talk::new().send("handle", handle).expect("result", result)
}

fn increment(value: u32) -> Talk {
    Talk::new().send("value", value).expect("result", u64::from(value) + 1)
}

pub(super) fn cases() -> Vec<Case> {
    [
        calls::cases(),
        dispatch::cases(),
        doorbell::cases(),
        files::cases(),
        hostile::cases(),
        names::cases(),
        output::cases(),
        printf::cases(),
        printf_inline::cases(),
        process::cases(),
        state::cases(),
        streams::cases(),
    ]
    .concat()
}
