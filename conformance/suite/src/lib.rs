//! warpcall's conformance suite: cases, checkers, golden files and the runner.
//!
//! ```text
//! case -> scripts -> device <-> real server -> observations -> checkers -> transcript == golden
//! ```
//!
//! A case for your own opcode needs its declaration and its handler, and no device code:
//!
//! ```
//! use warpcall_server::{Call, Quarantine};
//! use warpcall_suite::{Case, Goldens, Runner, Talk};
//! use warpcall_wire::ports::{Field, Message, Number, Packet, PortOpcode, Release, Role, Step};
//! use warpcall_world::LaneMask;
//!
//! static DOUBLE: PortOpcode = PortOpcode::new("DOUBLE", Number::Fixed(0x9000), &[
//!     Step::Client(Message::Packet(&[Field::new("x", 0, Role::Value)])),
//!     Step::Server(Message::Packet(&[Field::new("twice", 0, Role::Value)])),
//! ]);
//!
//! async fn double(mut call: Call) -> Result<(), Quarantine> {
//!     let packets = call.recv().await?;
//!     call.send(packets.iter().map(|packet| Packet::of(packet.word(0).wrapping_mul(2)))).await
//! }
//!
//! let case = Case::ports("mine/double/every_lane", "arithmetic", |case| {
//!     case.layout(Release::Llvm23, 2, 32);
//!     case.warps(4, |_, warp| {
//!         let call = warp.call(&DOUBLE, LaneMask::first(32)).converged();
//!         call.each(|lane| Talk::new().send("x", lane).expect("twice", 2 * lane));
//!     });
//! })
//! .with_server(|server| server.port_opcode(&DOUBLE, double));
//!
//! let report = Runner::new().goldens(Goldens::None).run(&[case])?;
//! assert!(report.passed(), "{report:?}");
//! # Ok::<(), warpcall_suite::RunError>(())
//! ```

mod case;
mod cases;
mod check;
mod device;
mod expectations;
mod finding;
mod fuzz;
mod golden;
mod interrupt;
pub mod kernel;
mod opcode_file;
mod prepared;
mod program;
mod query;
mod replay;
mod report;
mod runner;
mod script;
mod shard;
mod shell;
mod suite;
mod temporary;
mod text_file;
mod transcript;
mod waivers;

pub use case::{
    Answer, Case, Pending, PortCall, PortWarp, Ports, Region, Request, Ring, RingWarp, Scenario,
    Talk, Value, Wakeup,
};
pub use cases::builtin_cases;
pub use check::Exchanged;
pub use device::{Client, Device, Faults, ServeError, serve};
pub use expectations::{Expectations, ExpectationsError};
pub use finding::{Difference, Finding, FindingKind, Rule};
pub use fuzz::{Draw, Effort, Fuzzer, Searched, Target, UnknownOpcode};
pub use golden::Goldens;
pub use opcode_file::{OpcodeFile, OpcodeFileError};
pub use program::StorageLibrary;
pub use query::{QueryError, select, select_by};
pub use replay::{Counterexample, Replay, ReplayError, Replayed};
pub use report::{CaseReport, Report, Status};
pub use runner::{Progress, RunError, Runner};
pub use shard::{Shard, ShardError, Sweep};
pub use shell::{is_active, shell_word};
pub use suite::{Declaration, Suite};
pub use temporary::remove_temporary_folders;
pub use waivers::Waiver;
pub use warpcall_sim::{Arrow, ArrowKind, Interleaving, Moment};
