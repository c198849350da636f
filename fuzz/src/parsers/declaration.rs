//! A declaration that `validate` accepts can be followed, and `Exchange` follows it as a plain
//! recursive walk does.

use std::collections::BTreeMap;

use arbitrary::{Result, Unstructured};
use bumpalo::Bump;
use warpcall_wire::ports::{
    Exchange, Field, Message, Number, Packet, PortOpcode, Role, Side, Step,
};

const NAMES: [&str; 4] = ["a", "b", "c", "d"];
const ROLES: [Role; 6] =
    [Role::Value, Role::Int, Role::Text, Role::Length, Role::Bytes, Role::Path];
const DEPTH_MAX: u32 = 4;
const LANES: usize = 2;

#[allow(unsafe_code)]
pub fn check(input: &[u8]) {
    let arena = Bump::new();
    // SAFETY: a declaration must be `'static`, and leaking each would exhaust memory. Neither
    // `validate` nor `Exchange` keeps a reference elsewhere, and all their values die before `arena`.
    let arena: &'static Bump = unsafe { &*std::ptr::from_ref(&arena) };
    let mut input = Unstructured::new(input);
    let steps = steps(&mut input, arena, 0).expect("no choice is among nothing");
    let opcode = PortOpcode::new("FUZZED", Number::Fixed(0x9000), steps);
    if opcode.validate().is_ok() {
        let exchange = Exchange::new(&opcode);
        assert!(matches!(exchange.next_message(), Some((Side::Client, _))), "{steps:?}");
        let mut walk = Walk { opcode: &opcode, exchange, input, sent: BTreeMap::new(), count: 0 };
        walk.steps(steps);
        assert_eq!(walk.exchange.next_message(), None, "{steps:?}");
    }
}

fn steps(input: &mut Unstructured, arena: &'static Bump, depth: u32) -> Result<&'static [Step]> {
    let length = if depth == DEPTH_MAX { 0 } else { input.int_in_range(0..=4)? };
    let mut made = Vec::new();
    for _ in 0..length {
        let inner = |input: &mut Unstructured| steps(input, arena, depth + 1);
        made.push(match input.int_in_range(0..=3)? {
            0 => Step::Client(message(input, arena)?),
            1 => Step::Server(message(input, arena)?),
            2 => Step::Choice { on: name(input)?, set: inner(input)?, clear: inner(input)? },
            _ => {
                Step::Repeat { while_set: name(input)?, first: inner(input)?, then: inner(input)? }
            }
        });
    }
    Ok(arena.alloc_slice_copy(&made))
}

fn message(input: &mut Unstructured, arena: &'static Bump) -> Result<Message> {
    let Some(length) = input.int_in_range(0..=4_u8)?.checked_sub(1) else {
        return Ok(Message::Stream(name(input)?, *input.choose(&[Role::Bytes, Role::Value])?));
    };
    let field = |_| {
        Ok(Field::new(name(input)?, input.int_in_range(0..=Packet::WORDS)?, *input.choose(&ROLES)?))
    };
    let fields = (0..length).map(field).collect::<Result<Vec<_>>>()?;
    Ok(Message::Packet(arena.alloc_slice_copy(&fields)))
}

fn name(input: &mut Unstructured) -> Result<&'static str> {
    input.choose(&NAMES).copied()
}

struct Walk<'a> {
    opcode: &'a PortOpcode,
    exchange: Exchange,
    /// What the packets hold. They are zeros once it runs out, which ends every loop.
    input: Unstructured<'a>,
    /// For each field, the number of the last message that had it, and whether it was set.
    sent: BTreeMap<&'static str, (usize, bool)>,
    count: usize,
}

impl Walk<'_> {
    fn steps(&mut self, steps: &[Step]) {
        for step in steps {
            match *step {
                Step::Client(message) => self.message(Side::Client, message),
                Step::Server(message) => self.message(Side::Server, message),
                Step::Choice { on, set, clear } => {
                    self.steps(if self.is_set(on, 0) { set } else { clear });
                }
                Step::Repeat { first, while_set, then } => loop {
                    let start = self.count;
                    self.steps(first);
                    if !self.is_set(while_set, start) {
                        break;
                    }
                    self.steps(then);
                },
                _ => unreachable!("no other step is generated"),
            }
        }
    }

    fn is_set(&self, name: &str, sent_since: usize) -> bool {
        assert!(self.opcode.branches_on(name), "{name} in {:?}", self.opcode);
        let sent = self.sent.get(name).filter(|(number, _)| *number >= sent_since);
        sent.unwrap_or_else(|| panic!("{name} is missing or stale in {:?}", self.opcode)).1
    }

    fn message(&mut self, side: Side, message: Message) {
        assert_eq!(self.exchange.next_message(), Some((side, message)), "{:?}", self.opcode);
        let mut packets = [Packet::ZERO; LANES];
        match message {
            Message::Stream(_, role) => assert!(role.is_stream(), "{message:?}"),
            Message::Packet(fields) => self.fill(&mut packets, fields),
        }
        self.exchange.advance(&packets);
        self.count += 1;
    }

    /// Puts one byte somewhere in each field's word.
    fn fill(&mut self, packets: &mut [Packet; LANES], fields: &[Field]) {
        let mut is_taken = [false; Packet::WORDS];
        for field in fields {
            let end = if field.role == Role::Text { Packet::WORDS } else { field.word + 1 };
            let words = &mut is_taken[field.word..end];
            assert!(!words.contains(&true) && !field.role.is_stream(), "{fields:?}");
            words.fill(true);

            let [place, byte] = self.input.arbitrary::<[u8; 2]>().unwrap_or_default();
            let (lane, at) = (usize::from(place) / 8 % LANES, usize::from(place) % 8);
            packets[lane].0[8 * field.word + at] = byte;
            let bytes_that_count = match field.role {
                Role::Text => 1,
                Role::Int => 4,
                _ => 8,
            };
            self.sent.insert(field.name, (self.count, byte != 0 && at < bytes_that_count));
        }
    }
}
