//! Cases whose actors are host threads and streams. They are ordinary Rust that is handed a
//! [`Bench`], and the same code runs on every device.

mod bench;
mod foreign;
mod real;
mod simulated;

use std::sync::Arc;

pub(crate) use self::bench::{Actor, Bench};
pub(crate) use self::foreign::Foreign;
pub use self::foreign::StorageLibrary;
pub(crate) use self::real::run as run_on_threads;
pub(crate) use self::simulated::run as simulate;
use crate::finding::Violation;

pub(crate) type Program = Arc<dyn Fn(&Bench) + Send + Sync>;

/// How a program ended.
pub(crate) enum End {
    /// With its transcript, unless a visible fault disturbed it or it ran on another library.
    Finished(Option<String>),
    Skipped(String),
    Failed(Violation),
}
