//! Generated requests, as plain data that can be shrunk and stored.

use serde::{Deserialize, Serialize};

use crate::case::{Scribble, latin1};

pub(crate) const WARPS_MAX: usize = 4;
pub(crate) const CALLS_MAX: usize = 16;

/// Everything that a fuzzer's devices do in one run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Workload {
    pub(crate) wire: Wire,
    pub(crate) server: Temper,
    pub(crate) warps: Vec<Vec<Call>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) scribbles: Vec<Scribble>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) enum Wire {
    Ring { slots: u32, first_ticket: u32 },
    Ports { llvm: u32, ports: u32, lanes: u32 },
}

/// How the server is set up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Temper {
    /// Every permission is granted.
    Generous,
    /// The same, under limits that a few requests reach.
    Cramped,
    /// Only the default permissions are.
    Locked,
}

/// One request by each of some lanes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Call {
    pub(crate) opcode: String,
    /// On ports, whether the lanes form whatever groups they converge in, and not one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) converged: bool,
    /// In ascending order.
    pub(crate) lanes: Vec<LaneCall>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LaneCall {
    pub(crate) lane: u32,
    /// By field name. A field that has none is 0 or empty.
    pub(crate) values: Vec<(String, Datum)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
pub(crate) enum Datum {
    Int(i64),
    Bytes(#[serde(with = "latin1")] Vec<u8>),
    /// A handle or an address that the lane was given: 0 is the newest of the right kind. It keeps
    /// its meaning when other calls are shrunk away.
    Held {
        held: usize,
    },
}
