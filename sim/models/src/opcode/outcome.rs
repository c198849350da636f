//! One lane's call, as the user's assertions see it.

use std::collections::BTreeMap;
use std::fmt;

/// What one side sent, by name.
#[derive(Clone, Debug, Default)]
pub(super) struct Half {
    pub(super) values: BTreeMap<&'static str, u64>,
    pub(super) bytes: BTreeMap<&'static str, Vec<u8>>,
}

/// What one lane sent and got, by the names in the declaration. Of a name that is sent more than
/// once, the last counts.
///
/// A ring's answer has the values `offset`, `count`, `code` (its `data[0]`) and `length` (of its
/// `data`), and the bytes `result` and `result2`.
///
/// # Panics
///
/// Asking for a name that was not part of this call panics, which rejects the model.
#[derive(Clone, Debug)]
pub struct Outcome {
    warp: u32,
    lane: u32,
    pub(super) succeeded: bool,
    pub(super) sent: Half,
    pub(super) got: Half,
}

#[track_caller]
fn find<'a, T>(named: &'a BTreeMap<&'static str, T>, name: &str) -> &'a T {
    let Some(found) = named.get(name) else {
        panic!("there is no `{name}` here, only {:?}", named.keys());
    };
    found
}

impl Outcome {
    pub(super) fn new(warp: u32, lane: u32) -> Self {
        Self { warp, lane, succeeded: true, sent: Half::default(), got: Half::default() }
    }

    /// The lane's warp.
    pub fn warp(&self) -> u32 {
        self.warp
    }

    /// The lane's number in its warp.
    pub fn lane(&self) -> u32 {
        self.lane
    }

    /// False for a ring's ERROR. A port has no status, so there it is always true.
    pub fn succeeded(&self) -> bool {
        self.succeeded
    }

    /// A value that the lane sent.
    #[track_caller]
    pub fn sent(&self, name: &str) -> u64 {
        *find(&self.sent.values, name)
    }

    /// Bytes that the lane sent.
    #[track_caller]
    pub fn sent_bytes(&self, name: &str) -> &[u8] {
        find(&self.sent.bytes, name).as_slice()
    }

    /// A value that the lane got. An `int` is sign-extended.
    #[track_caller]
    pub fn got(&self, name: &str) -> u64 {
        *find(&self.got.values, name)
    }

    /// Bytes that the lane got.
    #[track_caller]
    pub fn got_bytes(&self, name: &str) -> &[u8] {
        find(&self.got.bytes, name).as_slice()
    }
}

/// Prints as `lane 1 of warp 0 (x=12)`, with what the lane sent.
impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let values = self.sent.values.iter().map(|(name, value)| format!("{name}={value}"));
        let bytes = self.sent.bytes.iter();
        let bytes = bytes.map(|(name, bytes)| format!("{name}=\"{}\"", bytes.escape_ascii()));
        let sent: Vec<_> = values.chain(bytes).collect();
        write!(f, "lane {} of warp {} ({})", self.lane, self.warp, sent.join(", "))
    }
}
