//! Serving the request ring.

mod endpoint;
mod handlers;
mod host_memory;
mod in_flight;
mod request;

pub(crate) use endpoint::{RingEndpoint, RingHandler};
pub(crate) use handlers::add_standard;
pub(crate) use request::Commons;
pub use request::{Failure, Request};
