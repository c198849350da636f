//! Serving lockstep ports.

mod blocking;
mod call;
mod endpoint;
mod handlers;
mod invoke;
mod packets;
mod refuse;
mod region;

pub use blocking::{BlockingServer, HeldPort};
pub use call::Call;
pub(crate) use endpoint::{PortEndpoint, PortHandler};
pub(crate) use handlers::add_standard;
pub use packets::Packets;
