//! Scripts: what a warp does in a case, in a bytecode that knows no opcode.
//!
//! Every lane runs its warp's code with registers of its own. Operands and logs live in the warp's
//! private memory, which the host fills before the launch and reads after it. The same scripts run
//! on the Rust client ([`interpreter`]) and on the device headers (`kernel/script.cu`).

mod assembler;
pub(crate) mod improviser;
mod instruction;
pub(crate) mod interpreter;
mod structs;

pub(crate) use assembler::Script;
pub(crate) use instruction::{Cell, Instruction, Op};
pub(crate) use structs::{Frame, HASH_START, Sample, Span, get_u32, get_u64, hash_bytes, put};
