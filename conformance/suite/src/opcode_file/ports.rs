//! Reading a port opcode's number and exchange.

use warpcall_wire::Permission;
use warpcall_wire::ports::{Field, Message, Number, Packet, PortOpcode, Role, Step};

use super::OpcodeFileError as Error;
use super::tokens::{Token, Tokens};

const MESSAGES_MAX: usize = 256;

pub(super) const FIELD_ROLES: &[(&str, Role)] = &[
    ("value", Role::Value),
    ("int", Role::Int),
    ("length", Role::Length),
    ("status", Role::Status),
    ("outcome", Role::Outcome),
    ("handle", Role::Handle),
    ("new-handle", Role::NewHandle),
    ("address", Role::Address),
    ("new-address", Role::NewAddress),
    ("pointer", Role::Pointer),
    ("text", Role::Text),
];
pub(super) const STREAM_ROLES: &[(&str, Role)] = &[
    ("bytes", Role::Bytes),
    ("string", Role::String),
    ("path", Role::Path),
    ("pointee", Role::Pointee),
];

pub(super) fn number(tokens: &mut Tokens) -> Result<Number, Error> {
    if tokens.accept("libc") {
        tokens.number().map(Number::Libc)
    } else if tokens.accept("test") {
        tokens.number().map(Number::Test)
    } else if tokens.accept("offload") {
        tokens.number().map(Number::Offload)
    } else {
        tokens.number().map(Number::Fixed)
    }
}

pub(super) fn opcode(
    tokens: &mut Tokens,
    (name, number, permission): (&'static str, Number, Permission),
) -> Result<&'static PortOpcode, Error> {
    let (line, mut room) = (tokens.line, MESSAGES_MAX);
    let opcode = PortOpcode::new(name, number, steps(tokens, &mut room)?).needs(permission);
    if opcode.exchange.is_empty() {
        return Err(tokens.unexpected("an exchange, such as `C{x} S{y}`"));
    }
    opcode.validate().map_err(|error| Error::Line { line, problem: error.to_string() })?;
    Ok(Box::leak(Box::new(opcode)))
}

fn name(tokens: &mut Tokens) -> Result<&'static str, Error> {
    Ok(tokens.word("a field's name")?.leak())
}

fn steps(tokens: &mut Tokens, room: &mut usize) -> Result<&'static [Step], Error> {
    let mut steps = Vec::new();
    while let Some(step) = step(tokens, room)? {
        let too_long = || tokens.error(format!("an exchange may have {MESSAGES_MAX} steps"));
        *room = room.checked_sub(1).ok_or_else(too_long)?;
        steps.push(step);
    }
    Ok(steps.leak())
}

fn step(tokens: &mut Tokens, room: &mut usize) -> Result<Option<Step>, Error> {
    let mut block = |tokens: &mut Tokens| tokens.between(["[", "]"], |tokens| steps(tokens, room));
    Ok(Some(if tokens.accept("c") {
        Step::Client(message(tokens)?)
    } else if tokens.accept("s") {
        Step::Server(message(tokens)?)
    } else if tokens.accept("if") {
        let (on, set) = (name(tokens)?, block(tokens)?);
        Step::Choice { on, set, clear: if tokens.accept("else") { block(tokens)? } else { &[] } }
    } else if tokens.accept("repeat") {
        let first = block(tokens)?;
        let while_set = tokens.require("while").and_then(|()| name(tokens))?;
        let then = if *tokens.peek() == Token::Mark("[") { block(tokens)? } else { &[] };
        Step::Repeat { first, while_set, then }
    } else {
        return Ok(None);
    }))
}

fn role(tokens: &mut Tokens, what: &str, roles: &[(&str, Role)]) -> Result<Role, Error> {
    if tokens.accept(":") { tokens.one_of(what, roles) } else { Ok(roles[0].1) }
}

fn message(tokens: &mut Tokens) -> Result<Message, Error> {
    match tokens.peek() {
        Token::Mark("{") => tokens.between(["{", "}"], packet),
        Token::Mark("(") => tokens.between(["(", ")"], |tokens| {
            Ok(Message::Stream(name(tokens)?, role(tokens, "stream's role", STREAM_ROLES)?))
        }),
        _ => Err(tokens.unexpected("a packet in `{}` or a stream in `()`")),
    }
}

fn packet(tokens: &mut Tokens) -> Result<Message, Error> {
    let mut fields = Vec::<Field>::new();
    for word in 0.. {
        if *tokens.peek() == Token::Mark("}") {
            break;
        }
        let name = name(tokens)?;
        if word == Packet::WORDS {
            return Err(tokens.error(format!("`{name}` lies past the packet's eight words")));
        }
        if fields.iter().any(|field| field.name == name) {
            return Err(tokens.error(format!("the packet has `{name}` twice")));
        }
        if name != "_" {
            fields.push(Field::new(name, word, role(tokens, "field's role", FIELD_ROLES)?));
        }
        if !tokens.accept(",") && *tokens.peek() != Token::Mark("}") {
            return Err(tokens.unexpected("`,` or `}`"));
        }
    }
    Ok(Message::Packet(fields.leak()))
}
