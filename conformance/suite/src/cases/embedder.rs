//! The functions that the built-in cases' embedder gives its server.

use warpcall_server::{Builder, Failure, Request};
use warpcall_wire::ring::opcodes::RUNSPV;

use crate::Case;
use crate::case::feature;

pub(super) const SUM: u64 = 7;

pub(super) fn sum(bytes: &[u8]) -> u64 {
    bytes.iter().map(|&byte| u64::from(byte) << 32 | 1).sum()
}

/// Stands in for launching a kernel. Its code shows what it was given.
async fn launch(mut request: Request) -> Result<(), Failure> {
    let code = 100 * request.text().len() + request.payload().await.len();
    request.set_code(code as i32)
}

pub(crate) fn equip(server: Builder) -> Builder {
    server.host_function(SUM, sum).ring_opcode(&RUNSPV, launch)
}

pub(super) fn equipped(case: Case) -> Case {
    case.with_server(equip).needing(feature::EMBEDDER)
}
