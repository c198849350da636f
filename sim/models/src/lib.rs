//! Model checking for warpcall: the real wire client and the real server under loom and shuttle.
//!
//! [`Model`] makes a loom model from an opcode's declaration and its handler. loom then runs one
//! call in every order that the threads can take, with every value that a load may return.
//!
//! ```
//! use warpcall_models::{Model, Reason};
//! use warpcall_server::{Call, Quarantine};
//! use warpcall_wire::ports::{Field, Message, Number, Packet, PortOpcode, Role, Step};
//!
//! static SQUARE: PortOpcode = PortOpcode::new("SQUARE", Number::Fixed(0x9000), &[
//!     Step::Client(Message::Packet(&[Field::new("x", 0, Role::Value)])),
//!     Step::Server(Message::Packet(&[Field::new("square", 0, Role::Value)])),
//! ]);
//!
//! async fn square(mut call: Call) -> Result<(), Quarantine> {
//!     let packets = call.recv().await?;
//!     call.send(packets.iter().map(|x| Packet::of(x.word(0).wrapping_pow(2)))).await
//! }
//!
//! let explored = Model::port_call(&SQUARE, square)
//!     .values("x", [7, 12])
//!     .expect(|call| assert_eq!(call.got("square"), call.sent("x").pow(2)))
//!     .check()?;
//! assert!(explored.executions > 1);
//!
//! let never_answers = async |mut call: Call| call.recv().await.map(drop);
//! let rejected = Model::port_call(&SQUARE, never_answers).check().unwrap_err();
//! assert_eq!(rejected.reason, Reason::Protocol);
//! assert!(rejected.message.contains("ends where its declaration has a packet from the server"));
//! # Ok::<(), warpcall_models::Rejected>(())
//! ```
//!
//! loom sees the shared memory and the server's own locks. It does not see a handler's statics or
//! std's locks, and it treats every scope alike.

mod catalogue;
pub mod cli;
mod defect;
mod depth;
mod explore;
mod opcode;
mod report;
mod stage;
mod supervisor;
mod verdict;
mod world;

pub use depth::Depth;
pub use opcode::{Model, Outcome};
pub use verdict::{Explored, Reason, Rejected};
