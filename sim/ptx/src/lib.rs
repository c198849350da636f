//! Reads PTX, and runs it as agents of the simulator.
//!
//! Each thread of a kernel is an agent under [`warpcall_sim`]'s scheduler and memory model, so its
//! races, hangs and faults are found as any other agent's are.
//!
//! ```
//! use warpcall_ptx::{Launch, Machine, Module};
//! use warpcall_sim::{FindingKind, Placement, SimMemory, Simulation};
//!
//! let module = Module::parse("count.ptx", "
//!     .version 7.0
//!     .target sm_70
//!     .address_size 64
//!     .entry count(.param .u64 total) {
//!         .reg .u64 %at;
//!         .reg .u32 %value;
//!         ld.param.u64 %at, [total];
//!         ld.u32 %value, [%at];
//!         add.u32 %value, %value, 1;
//!         st.u32 [%at], %value;
//!     }")?;
//! let report = Simulation::seeded(1).run(move || {
//!     let machine = Machine::new(|_| ());
//!     let total = machine.map(SimMemory::zeroed("total", 4, Placement::Device)).unwrap();
//!     let mut launch = Launch::new([1, 1, 1], [2, 1, 1]);
//!     launch.arguments.push(total.to_le_bytes().into());
//!     machine.load(&module).unwrap().launch("count", &launch).unwrap().wait();
//! });
//! assert_eq!(report.finding.unwrap().kind, FindingKind::Race);
//! # Ok::<(), warpcall_ptx::PtxError>(())
//! ```

#![forbid(unsafe_code)]

mod address;
mod arithmetic;
mod code;
mod entry;
mod error;
mod lower;
mod machine;
mod module;
mod origin;
mod runtime;
mod shortcut;
mod syntax;
mod thread;
mod types;

pub use entry::{Entry, Launch, Parameter};
pub use error::{LaunchError, PtxError};
pub use machine::{Loaded, Machine, Prepared};
pub use module::Module;
pub use thread::MULTIPROCESSORS;
