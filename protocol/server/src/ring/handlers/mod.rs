//! The handlers of the ring's standard opcodes.

mod control;
mod copy;
mod files;
mod folders;
mod memory;
mod programs;
mod read;
mod sockets;

use std::io;

use super::Failure;
use crate::Builder;
use crate::refusal::Refusal;

const EIO: i32 = 5;
const EINVAL: i32 = 22;

pub(crate) fn add_standard(builder: Builder) -> Builder {
    let groups = [
        control::add,
        copy::add,
        files::add,
        folders::add,
        memory::add,
        programs::add,
        read::add,
        sockets::add,
    ];
    groups.iter().fold(builder, |builder, add| add(builder))
}

/// For an opcode whose answer has a value for the host's failure: that becomes an errno, while a
/// refusal is still an ERROR.
fn in_band<T>(outcome: io::Result<T>) -> Result<Result<T, i32>, Failure> {
    match outcome {
        Err(error) if Refusal::caused(&error) => Err(error.into()),
        _ => Ok(outcome.map_err(|error| match error.raw_os_error() {
            Some(errno) => errno,
            None if error.kind() == io::ErrorKind::InvalidInput => EINVAL,
            None => EIO,
        })),
    }
}
