//! Serving lockstep ports.

mod call;
mod endpoint;
mod handlers;
mod refuse;

pub use call::Call;
pub(crate) use endpoint::{PortEndpoint, PortHandler};
pub(crate) use handlers::add_standard;
