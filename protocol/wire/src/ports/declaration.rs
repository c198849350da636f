//! How a port opcode is declared.

use std::fmt;

use super::{Packet, Release};
use crate::Permission;

/// One end of a protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The device.
    Client,
    /// The host.
    Server,
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if *self == Self::Client { "client" } else { "server" })
    }
}

/// An opcode's number, which may depend on the release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Number {
    /// libc's opcode *n*: plain in 19, which ends at 27, and under libc's prefix from 20.
    Libc(u16),
    /// libc's test opcode *n*, counted as in 19. Release 22 dropped the first and moved the rest.
    Test(u8),
    /// The offload runtime's opcode *n*, from release 20.
    Offload(u16),
    /// The same in every release. Release 19 has room for 16 bits.
    Fixed(u32),
}

impl Number {
    /// The number on `release`'s wire, if it has one.
    pub fn in_release(self, release: Release) -> Option<u32> {
        const LIBC_PREFIX: u32 = (b'c' as u32) << 24;
        const OFFLOAD_PREFIX: u32 = (b'o' as u32) << 24;
        const TESTS: u32 = 0x8000;
        const LAST_OF_19: u16 = 27;
        match self {
            Self::Libc(n) if release >= Release::Llvm20 => Some(LIBC_PREFIX + u32::from(n)),
            Self::Libc(n) => (n <= LAST_OF_19).then_some(n.into()),
            Self::Offload(n) => {
                (release >= Release::Llvm20).then_some(OFFLOAD_PREFIX + u32::from(n))
            }
            Self::Test(n) if release >= Release::Llvm22 => {
                Some(LIBC_PREFIX + TESTS + u32::from(n.checked_sub(1)?))
            }
            Self::Test(n) => Some(TESTS + u32::from(n)),
            Self::Fixed(n) => (u64::from(n) >> (8 * release.opcode_bytes()) == 0).then_some(n),
        }
    }
}

/// What a field or a stream holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// Any 64-bit number.
    Value,
    /// A C `int`: only the low 32 bits count. From the server, -1 is failure.
    Int,
    /// A byte count.
    Length,
    /// 0 for success and -1 for failure.
    Status,
    /// Any 64-bit result, of which -1 is failure.
    Outcome,
    /// A handle from an earlier call, or a standard stream's tag.
    Handle,
    /// A handle that this call makes, or 0 for failure. It is a multiple of 4, as the server's are.
    NewHandle,
    /// A device address from an earlier call.
    Address,
    /// A device address that this call allocates, or 0 for failure.
    NewAddress,
    /// The address of a string in the client's memory that the server asks for, or 0 for none.
    Pointer,
    /// A NUL-terminated string that runs from its word towards the packet's end.
    Text,
    /// A stream that holds a path and its NUL.
    Path,
    /// A stream of any bytes.
    Bytes,
    /// A stream that holds a string and its NUL.
    String,
    /// A stream that holds the string at the last [`Pointer`](Self::Pointer), or nothing for 0.
    Pointee,
}

impl Role {
    /// Whether this is a stream's role, and not a field's.
    pub fn is_stream(self) -> bool {
        matches!(self, Self::Path | Self::Bytes | Self::String | Self::Pointee)
    }
}

/// One word of a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Field {
    /// Its name in cases, transcripts and conditions.
    pub name: &'static str,
    /// Which of the eight words it is.
    pub word: usize,
    /// What it holds.
    pub role: Role,
}

impl Field {
    /// A field called `name` in word `word`.
    pub const fn new(name: &'static str, word: usize, role: Role) -> Self {
        Self { name, word, role }
    }
}

/// What one side sends to the other, for each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Message {
    /// One packet, of which only these fields mean anything.
    Packet(&'static [Field]),
    /// A byte stream with this name and role.
    Stream(&'static str, Role),
}

impl Message {
    /// How many of a slot's words it needs, from the first on.
    #[inline]
    pub fn words(self) -> usize {
        let end =
            |field: &Field| if field.role == Role::Text { Packet::WORDS } else { field.word + 1 };
        match self {
            Self::Packet(fields) => fields.iter().map(end).max().unwrap_or(0),
            Self::Stream(..) => Packet::WORDS,
        }
    }
}

/// One element of an exchange's grammar.
///
/// A condition names a field of an earlier packet. It is *set* if that field, when last sent, was
/// non-zero in any lane, so that all lanes take the same path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Step {
    /// The client sends a message.
    Client(Message),
    /// The server sends a message.
    Server(Message),
    /// One of two continuations.
    Choice { on: &'static str, set: &'static [Step], clear: &'static [Step] },
    /// Runs `first`; then, while the condition is set, `then` and `first` again.
    Repeat { first: &'static [Step], while_set: &'static str, then: &'static [Step] },
}

impl Step {
    #[inline]
    pub(super) fn message(&self) -> Option<(Side, Message)> {
        match *self {
            Self::Client(message) => Some((Side::Client, message)),
            Self::Server(message) => Some((Side::Server, message)),
            _ => None,
        }
    }
}

/// A port opcode. The server holds its handler to the exchange, and the conformance suite plays
/// the client's half of it, so a new opcode is tested without device code.
///
/// ```
/// use warpcall_wire::ports::{Field, Message, Number, PortOpcode, Role, Step};
///
/// static SQUARE: PortOpcode = PortOpcode::new("SQUARE", Number::Fixed(0x9000), &[
///     Step::Client(Message::Packet(&[Field::new("x", 0, Role::Value)])),
///     Step::Server(Message::Packet(&[Field::new("square", 0, Role::Value)])),
/// ]);
/// assert_eq!(SQUARE.validate(), Ok(()));
/// ```
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PortOpcode {
    /// Its name in reports.
    pub name: &'static str,
    /// Its number on the wire.
    pub number: Number,
    /// What the server must have granted.
    pub permission: Permission,
    /// Who sends what, in which order.
    pub exchange: &'static [Step],
}

/// One field or stream of an exchange, on whichever path it lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Item {
    pub name: &'static str,
    pub role: Role,
    pub sender: Side,
    /// It lies in a repetition, so it may be sent several times.
    pub repeats: bool,
}

fn items_of(steps: &[Step], repeats: bool) -> Vec<Item> {
    let of_step = |step: &Step| match (*step, step.message()) {
        (_, Some((sender, Message::Stream(name, role)))) => {
            vec![Item { name, role, sender, repeats }]
        }
        (_, Some((sender, Message::Packet(fields)))) => fields
            .iter()
            .map(|&Field { name, role, .. }| Item { name, role, sender, repeats })
            .collect(),
        (Step::Choice { set, clear, .. }, _) => {
            [set, clear].map(|arm| items_of(arm, repeats)).concat()
        }
        (Step::Repeat { first, then, .. }, _) => {
            [first, then].map(|part| items_of(part, true)).concat()
        }
        (Step::Client(_) | Step::Server(_), None) => Vec::new(),
    };
    steps.iter().flat_map(of_step).collect()
}

/// An exchange that no pair of ends could follow.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the declaration of {opcode} is wrong: {problem}")]
pub struct DeclarationError {
    opcode: &'static str,
    problem: String,
}

impl PortOpcode {
    /// An opcode that needs no permission.
    pub const fn new(name: &'static str, number: Number, exchange: &'static [Step]) -> Self {
        Self { name, number, permission: Permission::Basic, exchange }
    }

    /// Sets the permission that it needs.
    pub const fn needs(self, permission: Permission) -> Self {
        Self { permission, ..self }
    }

    /// Everything that either side may send, in the declaration's order.
    pub fn items(&self) -> Vec<Item> {
        items_of(self.exchange, false)
    }

    /// Whether a choice or a repetition depends on the field called `name`.
    pub fn branches_on(&self, name: &str) -> bool {
        fn any(steps: &[Step], name: &str) -> bool {
            steps.iter().any(|step| match *step {
                Step::Client(_) | Step::Server(_) => false,
                Step::Choice { on: condition, set: one, clear: other }
                | Step::Repeat { while_set: condition, first: one, then: other } => {
                    condition == name || any(one, name) || any(other, name)
                }
            })
        }
        any(self.exchange, name)
    }

    /// Checks that the exchange can be followed.
    pub fn validate(&self) -> Result<(), DeclarationError> {
        let outcome = match self.exchange.first() {
            Some(Step::Client(_) | Step::Repeat { first: [Step::Client(_), ..], .. }) => {
                validate_steps(self.exchange, &mut Vec::new())
            }
            _ => Err("an exchange starts with a message from the client".to_owned()),
        };
        outcome.map_err(|problem| DeclarationError { opcode: self.name, problem })
    }
}

/// `sent` holds the fields that are certain to have been sent by now.
fn validate_steps(steps: &[Step], sent: &mut Vec<&'static str>) -> Result<(), String> {
    let require = |sent: &[&str], name: &str| match sent.contains(&name) {
        true => Ok(()),
        false => Err(format!("the condition `{name}` is not a field that is sure to come first")),
    };
    for step in steps {
        match *step {
            Step::Client(message) | Step::Server(message) => validate_message(message, sent)?,
            Step::Choice { on, set, clear } => {
                require(sent, on)?;
                validate_steps(set, &mut sent.clone())?;
                validate_steps(clear, &mut sent.clone())?;
            }
            Step::Repeat { first, while_set, then } => {
                let before = sent.len();
                validate_steps(first, sent)?;
                // A condition that the loop does not send afresh would never change.
                require(&sent[before..], while_set)?;
                validate_steps(then, &mut sent.clone())?;
            }
        }
    }
    Ok(())
}

fn validate_message(message: Message, sent: &mut Vec<&'static str>) -> Result<(), String> {
    let fields = match message {
        Message::Stream(_, role) if role.is_stream() => return Ok(()),
        Message::Stream(name, role) => {
            return Err(format!("the stream `{name}` cannot be a {role:?}"));
        }
        Message::Packet(fields) => fields,
    };
    for (index, field) in fields.iter().enumerate() {
        let overlaps = |other: &Field| {
            let (low, high) = if other.word < field.word { (other, field) } else { (field, other) };
            low.word == high.word || low.role == Role::Text
        };
        let problem = if field.word >= Packet::WORDS {
            "lies past the packet's eight words"
        } else if field.role.is_stream() {
            "has a stream's role"
        } else if fields[..index].iter().any(overlaps) {
            "overlaps another"
        } else {
            sent.push(field.name);
            continue;
        };
        return Err(format!("the field `{}` {problem}", field.name));
    }
    Ok(())
}
