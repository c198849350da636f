//! Cases for the request ring.

mod compressed;
mod control;
mod copies;
mod files;
mod folders;
mod hostile;
mod lines;
mod memory;
mod programs;
mod read;
mod refusals;
mod sockets;
mod tickets;

use warpcall_wire::ring::RingOpcode;

use crate::{Answer, Case, Request, Ring, Scenario};

const SPECIFICATION: &str = "GLSLScript's ring protocol, as docs/ring.md states it";
const FILE_SEMANTICS: &str = "POSIX file semantics, as std::fs has them";

fn case_of(basis: &'static str, name: &str, describe: fn(&mut Scenario<Ring>)) -> Case {
    Case::ring(format!("ring/{name}"), basis, describe)
}

fn name_for(opcode: &RingOpcode, name: &str) -> String {
    format!("ring/{}/{name}", opcode.name.to_lowercase())
}

fn done() -> Request {
    Request::expecting(Answer::Complete)
}

fn error() -> Request {
    Request::expecting(Answer::Error)
}

fn code(code: i32) -> Request {
    Request::expecting(Answer::Code(code))
}

fn named(name: &'static str) -> Request {
    Request::expecting(Answer::Handle(name))
}

/// A result of `bytes`, in a room of `count`.
fn result(bytes: impl AsRef<[u8]>, count: usize) -> Request {
    Request::expecting(Answer::raw(bytes)).count(count as i64)
}

fn write(bytes: impl AsRef<[u8]>) -> Request {
    Request::expecting(Answer::Written(bytes.as_ref().len())).payload(bytes)
}

fn open(path: &str, mode: i64) -> Request {
    named("file").path(path).offset(mode)
}

pub(super) fn cases() -> Vec<Case> {
    [
        compressed::cases(),
        control::cases(),
        copies::cases(),
        files::cases(),
        folders::cases(),
        hostile::cases(),
        lines::cases(),
        memory::cases(),
        programs::cases(),
        read::cases(),
        refusals::cases(),
        sockets::cases(),
        tickets::cases(),
    ]
    .concat()
}
