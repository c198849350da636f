//! A fault may fail a request, but may not make the server report what is not so.

use std::collections::BTreeMap;

use warpcall_wire::ring::opcodes::READ;

use crate::case::{Entry, Fields, LanePlan, Plan, Protocol, Value, field};
use crate::finding::{Rule, Violation};

/// Whether no request can change what another reads.
pub(super) fn only_reads(plan: &Plan) -> bool {
    matches!(&plan.protocol, Protocol::Ring { opcodes, .. } if opcodes.values().all(|opcode| *opcode == &READ))
}

pub(super) fn claims_to_read(lane: &LanePlan, fields: &Fields) -> bool {
    field(&lane.sent, "path").is_some() && field(fields, "bytes").is_some()
}

/// A write that names its path and offset must be just there, and any other in one piece in some file.
pub(super) fn check_write(
    lane: &LanePlan,
    fields: &Fields,
    files: &BTreeMap<String, Entry>,
) -> Result<(), Violation> {
    let sent = |name| field(&lane.sent, name);
    let (Some(Value::Bytes(bytes)), Some(&Value::Int(written @ 1..))) =
        (sent("payload").or(sent("bytes")), field(fields, "written"))
    else {
        return Ok(());
    };
    let claimed = bytes.get(..written as usize);
    let holds = |(name, entry): (&String, &Entry)| {
        let (Entry::Bytes(content), Some(claimed)) = (entry, claimed) else { return false };
        let is_named = sent("path").is_none_or(|path| *path == Value::from(name.as_str()));
        is_named
            && match sent("offset") {
                Some(&Value::Int(offset @ 0..)) => {
                    content.get(offset as usize..).is_some_and(|rest| rest.starts_with(claimed))
                }
                _ => content.windows(claimed.len()).any(|window| window == claimed),
            }
    };
    Rule::Durability.require(files.iter().any(holds), || {
        format!("the server reported {written} bytes as written, and they are not in the file")
    })
}
