//! The server holds no more handles than its clients were given and did not close.

use warpcall_wire::ports::{self, Role};
use warpcall_wire::ring::opcodes::{CLOSE, DLCLOSE, MALLOC, PCLOSE, SEND};

use crate::case::{Fields, LanePlan, Readout, Value, field};
use crate::finding::{Rule, Violation};
use crate::script::improviser::Talked;

/// An upper bound, since a user's opcode may close handles too.
#[derive(Default)]
pub(super) struct HandleCount(i64);

impl HandleCount {
    pub(super) fn note(&mut self, lane: &LanePlan, fields: &Fields, talked: &Talked) {
        let is_handle = |value: &Value| matches!(value, Value::Handle(_));
        let names_handle = lane.sent.iter().any(|(_, value)| is_handle(value));
        let closes_file = |opcode| {
            opcode == &ports::opcodes::CLOSE_FILE && field(fields, "result") == Some(&Value::Int(0))
        };
        let (given, closes) = match &lane.readout {
            Readout::Ring(request) => {
                let is = |opcode| request.opcode == Some(opcode);
                let closes = is(&CLOSE)
                    || is(&PCLOSE)
                    || is(&DLCLOSE)
                    || (is(&SEND) && request.submitted.progress != 0);
                let given = field(fields, "handle").is_some() && !is(&MALLOC);
                (given.into(), closes && field(fields, "status") == Some(&Value::Word("COMPLETE")))
            }
            Readout::Ports(opcode, probes) => {
                let new =
                    probes.iter().zip(fields).filter(|(probe, _)| probe.role == Role::NewHandle);
                let given = match field(&lane.sent, "rounds") {
                    // Only the last round's results are known.
                    Some(Value::Int(rounds)) => new.count() as i64 * rounds,
                    _ => new.filter(|(_, (_, value))| is_handle(value)).count() as i64,
                };
                (given, closes_file(*opcode))
            }
            Readout::Improvised { opcode, .. } => {
                let got = talked.roles.iter().zip(fields);
                let given = got.filter(|(role, (_, value))| {
                    **role == Role::NewHandle && *value != Value::Int(0)
                });
                let names_file = matches!(talked.sent.first(), Some((_, Value::Int(handle))) if *handle != 0 && handle % 4 == 0);
                (given.count() as i64, names_file && closes_file(*opcode))
            }
        };
        self.0 += given - i64::from(closes && names_handle);
    }

    pub(super) fn check(&self, open_handles: usize) -> Result<(), Violation> {
        Rule::NoLeaks.require(open_handles as i64 <= self.0.max(0), || {
            format!(
                "the server has {} handles open, and its clients hold {}\nonly a result whose role is a new handle counts as held",
                open_handles, self.0
            )
        })
    }
}
