//! What a fuzzer adds to a plan.

use serde::{Deserialize, Serialize};

use super::Region;
use crate::check::Properties;

/// A write by a device that keeps to no protocol.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Scribble {
    /// How many of the simulator's steps it comes after the one before.
    pub(crate) delay: u16,
    pub(crate) region: Region,
    /// It wraps around at the region's end, where the bytes are cut short.
    pub(crate) at: usize,
    #[serde(with = "super::latin1")]
    pub(crate) bytes: Vec<u8>,
}

/// The requests of a plan that has this reach nothing real but the temporary folder.
#[derive(Clone)]
pub(crate) struct Generated {
    pub(crate) file_bytes_max: u64,
    /// A request may rightly wait for another that never comes.
    pub(crate) may_wait: bool,
    pub(crate) properties: Properties,
    /// With any of these the device is hostile, and the server has only to survive it.
    pub(crate) scribbles: Vec<Scribble>,
}
