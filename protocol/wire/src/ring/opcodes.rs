//! The ring's standard opcodes.

use super::{Data, RingOpcode, Scalar, TargetKind};
use crate::Permission;

const fn file_opcode(name: &'static str, number: u32, target: TargetKind) -> RingOpcode {
    RingOpcode::new(name, number).needs(Permission::Files).with_target(target)
}

/// Reads up to `count` bytes from `offset`, compressed as asked.
pub static READ: RingOpcode = file_opcode("READ", 1, TargetKind::PathOrHandle)
    .with_offset(Scalar::Length)
    .with_data(Data::StreamedResult);

/// Writes at `offset`, creating the file and never truncating it. A negative offset lies
/// `-1 - offset` bytes past the end, so -1 appends.
pub static WRITE: RingOpcode = file_opcode("WRITE", 2, TargetKind::PathOrHandle)
    .with_offset(Scalar::Value)
    .with_data(Data::Payload);

/// Creates or empties a file and writes the payload. Given a handle, it writes at that handle's
/// position and empties nothing.
pub static CREATE: RingOpcode =
    file_opcode("CREATE", 3, TargetKind::PathOrHandle).with_data(Data::Payload);

/// Removes a file or an empty directory.
pub static DELETE: RingOpcode = file_opcode("DELETE", 4, TargetKind::Path);

/// Sets an existing file's length to `count`.
pub static TRUNCATE: RingOpcode =
    file_opcode("TRUNCATE", 5, TargetKind::Path).with_count(Scalar::Length);

/// Closes a handle.
pub static CLOSE: RingOpcode = file_opcode("CLOSE", 8, TargetKind::Handle);

/// Opens a file. `offset` is the mode: 0 read, 1 read and write, 2 replace, 3 and up append.
pub static OPEN: RingOpcode =
    file_opcode("OPEN", 9, TargetKind::Path).with_offset(Scalar::Length).with_data(Data::NewHandle);

/// Does nothing.
pub static NOP: RingOpcode = RingOpcode::new("NOP", 250);

/// Copies `count` bytes from `offset` in the up heap to the down heap.
pub static PINGPONG: RingOpcode =
    RingOpcode::new("PINGPONG", 251).with_offset(Scalar::PayloadStart).with_data(Data::Result);
