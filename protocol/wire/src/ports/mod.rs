//! Lockstep ports.
//!
//! A port is a header and one 64-byte slot for each lane, with a mailbox word for each side. While
//! the two words are equal the client owns the port; otherwise the server does. The owner gives it
//! away by inverting its own word, which is called a *flip*.

mod client;
mod declaration;
pub mod dispatch;
mod doorbell;
mod exchange;
mod layout;
pub mod opcodes;
mod packet;
pub mod printf;
mod server;
pub mod stream;

pub use client::{ClientPort, PortClient};
pub use declaration::{
    DeclarationError, Field, Item, Message, Number, PortOpcode, Role, Side, Step,
};
pub use doorbell::{Doorbell, Ringer};
pub use exchange::Exchange;
pub use layout::{Header, Place, PortLayout, Release};
pub use packet::Packet;
pub use server::{ServerPort, Turn};
