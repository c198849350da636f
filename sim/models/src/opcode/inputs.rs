//! What the user gave for the client's half of a call.

use std::collections::BTreeMap;

use crate::Rejected;

pub(super) const SAMPLE_FILE: &str = "sample";
pub(super) const SAMPLE_CONTENTS: &[u8] = b"one line\nand another\n";

/// Each name has a list, which the callers go round. A *caller* is a lane, counted across warps.
#[derive(Clone, Default)]
pub(super) struct Inputs {
    pub(super) values: BTreeMap<String, Vec<u64>>,
    pub(super) bytes: BTreeMap<String, Vec<Vec<u8>>>,
}

fn pick<T: Clone>(lists: &BTreeMap<String, Vec<T>>, name: &str, caller: u32) -> Option<T> {
    lists.get(name)?.iter().cycle().nth(caller as usize).cloned()
}

fn require_known<T>(
    opcode: &str,
    kind: &str,
    given: &BTreeMap<String, Vec<T>>,
    known: &[&str],
) -> Result<(), Rejected> {
    for (name, list) in given {
        if !known.contains(&name.as_str()) {
            let problem =
                format!("the client of {opcode} sends no {kind} `{name}`, only {known:?}");
            return Err(Rejected::setup(problem));
        }
        if list.is_empty() {
            return Err(Rejected::setup(format!("the list for `{name}` is empty")));
        }
    }
    Ok(())
}

impl Inputs {
    pub(super) fn value(&self, name: &str, caller: u32) -> Option<u64> {
        pick(&self.values, name, caller)
    }

    pub(super) fn bytes(&self, name: &str, caller: u32) -> Option<Vec<u8>> {
        pick(&self.bytes, name, caller)
    }

    /// A misspelt name would otherwise leave the sample in its place, unnoticed.
    pub(super) fn validate(
        &self,
        opcode: &str,
        values: &[&str],
        bytes: &[&str],
    ) -> Result<(), Rejected> {
        require_known(opcode, "value", &self.values, values)?;
        require_known(opcode, "bytes", &self.bytes, bytes)
    }
}

/// Small, so that it suits a length too, and different for each caller.
pub(super) fn sample_number(caller: u32) -> u64 {
    5 + u64::from(caller)
}

/// Every other caller's takes two packets, so that lanes are uneven.
pub(super) fn sample_bytes(caller: u32) -> Vec<u8> {
    let length = if caller.is_multiple_of(2) { 5 } else { 57 };
    (b'a'..=b'z').cycle().skip(caller as usize).take(length).collect()
}
