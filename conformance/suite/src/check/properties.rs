//! What must hold of a request that has no expected result: its declaration's roles, and whatever
//! the opcode's author states.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use warpcall_server::Event;
use warpcall_wire::ports::Role;
use warpcall_wire::ring::{Data, Record, Reply, RingOpcode, Status};
use warpcall_world::panic_message;

use super::Observed;
use crate::Declaration;
use crate::case::{Fields, Plan, RingReadout, Value, field, show_fields};
use crate::finding::{Rule, Violation};

pub(crate) type Property = Arc<dyn Fn(&Exchanged) -> Result<(), String> + Send + Sync>;
pub(crate) type Properties = Vec<(Declaration, Property)>;

/// What one lane sent in one request, and what it got, for a [property](crate::Suite::property).
///
/// A port call has the names of its declaration, and its strings end in their NUL.
///
/// A ring request has those of `offset`, `count`, `payload`, `compression` and `room2` that its
/// opcode uses, and one of `path`, `text`, `handle` and `socket`. A handle or an address from an
/// earlier request is a [`Value::Handle`], and no number. The answer has the names of a golden file:
/// `status`, and `bytes`, `written` or `code`.
#[derive(Clone, Copy, Debug)]
pub struct Exchanged<'a> {
    sent: &'a Fields,
    got: &'a Fields,
}

impl<'a> Exchanged<'a> {
    /// Every value that the lane sent, in order.
    pub fn sent(&self) -> &'a [(&'static str, Value)] {
        self.sent
    }

    /// Every value that it got, in order.
    pub fn got(&self) -> &'a [(&'static str, Value)] {
        self.got
    }

    /// Whether a ring request was answered with ERROR.
    pub fn failed(&self) -> bool {
        field(self.got, "status") == Some(&Value::Word("ERROR"))
    }

    fn find(&self, name: &str) -> Result<&'a Value, String> {
        let found = field(self.sent, name).or(field(self.got, name));
        found.ok_or_else(|| format!("the exchange has no `{name}`"))
    }

    /// The first number called `name` that was sent, or else that came back.
    pub fn number(&self, name: &str) -> Result<i64, String> {
        match self.find(name)? {
            Value::Int(number) => Ok(*number),
            other => Err(format!("`{name}` is {other}, not a number")),
        }
    }

    /// The same for bytes.
    pub fn bytes(&self, name: &str) -> Result<&'a [u8], String> {
        match self.find(name)? {
            Value::Bytes(bytes) => Ok(bytes),
            other => Err(format!("`{name}` is {other}, not bytes")),
        }
    }

    /// Fails unless the first `name` that came back is `value`.
    pub fn expect(&self, name: &str, value: impl Into<Value>) -> Result<(), String> {
        match value.into() {
            value if field(self.got, name) == Some(&value) => Ok(()),
            value => Err(format!("expected {name}={value}")),
        }
    }
}

/// A request that a fault disturbed, or that may have been refused, can fail for no fault of its handler.
pub(super) fn check(
    plan: &Plan,
    opcode: Declaration,
    [sent, got]: [&Fields; 2],
    observed: &Observed,
) -> Result<(), Violation> {
    let refuses = |event: &Event| {
        matches!(event, Event::OpcodeRefused { .. } | Event::PermissionGivenUp { .. })
    };
    if observed.disturbed || observed.events.iter().any(refuses) {
        return Ok(());
    }
    let properties = plan.generated.iter().flat_map(|generated| &generated.properties);
    for (_, property) in properties.filter(|(of, _)| *of == opcode) {
        let held = warpcall_sim::hushed(|| {
            catch_unwind(AssertUnwindSafe(|| property(&Exchanged { sent, got })))
        });
        held.unwrap_or_else(|panic| Err(panic_message(&*panic).to_owned())).map_err(|problem| {
            Rule::Property.broken(format!(
                "the server answered {}\nbut the property says: {problem}",
                show_fields(got)
            ))
        })?;
    }
    Ok(())
}

pub(super) fn check_roles(
    got: &Fields,
    roles: impl IntoIterator<Item = Role>,
) -> Result<(), Violation> {
    for ((name, value), role) in got.iter().zip(roles) {
        let problem = match (role, value) {
            (Role::Status, Value::Int(..-1 | 1..)) => "a status is 0 or -1",
            (Role::NewHandle, Value::Int(handle)) if handle % 4 != 0 => {
                "a handle is a multiple of 4"
            }
            (Role::Text | Role::String | Role::Path, Value::Bytes(text))
                if text.last().is_some_and(|&last| last != 0) =>
            {
                "a string ends in a NUL"
            }
            _ => continue,
        };
        return Err(
            Rule::Property.broken(format!("the server answered {name}={value}\nbut {problem}"))
        );
    }
    Ok(())
}

pub(super) fn check_ring_length(
    opcode: &RingOpcode,
    request: &RingReadout,
    answer: &Record,
    result: &[u8],
) -> Result<(), Violation> {
    let is_fixed = matches!(opcode.data, Data::NewHandle | Data::NewAddress | Data::Fixed(_));
    let is_bound = is_fixed && opcode.reply == Reply::Range && answer.status == Status::COMPLETE;
    let (length, room) = (result.len(), request.room.len());
    Rule::Property.require(!is_bound || length == room, || {
        format!(
            "the server answered with {length} bytes\nbut a result of {:?} has {room}",
            opcode.data
        )
    })
}

/// The folder around the granted one is as it was.
pub(super) fn check_confined(plan: &Plan, observed: &Observed) -> Result<(), Violation> {
    let (before, after) = (&plan.scene.before, &observed.files);
    let mut outside = before.keys().chain(after.keys()).filter(|path| path.starts_with("../"));
    match outside.find(|&path| before.get(path) != after.get(path)) {
        Some(path) => {
            Err(Rule::Range
                .broken(format!("the server changed {path:?}, outside its granted folder")))
        }
        None => Ok(()),
    }
}
