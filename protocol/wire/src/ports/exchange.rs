//! Following an opcode's grammar through one call.

use warpcall_world::{Lane, LaneMask};

use super::{Field, Message, Packet, PortOpcode, Role, Side, Step};

#[derive(Clone, Debug)]
enum Pending {
    Steps(&'static [Step]),
    /// The point in a [`Step::Repeat`] at which its condition is tested.
    Test(&'static [Step]),
}

/// A position in the exchange of an opcode that passed [`PortOpcode::validate`].
#[derive(Clone, Debug)]
pub struct Exchange {
    /// What is left of the innermost steps. An exchange with no branch never allocates.
    current: &'static [Step],
    /// What comes after those, innermost last.
    pending: Vec<Pending>,
    /// `None` if no condition could ask.
    set_fields: Option<Vec<&'static str>>,
    /// A step that is a message.
    next: Option<&'static Step>,
}

impl Exchange {
    /// The start of a call.
    #[inline]
    pub fn new(opcode: &PortOpcode) -> Self {
        let current = opcode.exchange;
        let set_fields = current.iter().any(|step| step.message().is_none()).then(Vec::new);
        let mut exchange = Self { current, pending: Vec::new(), set_fields, next: None };
        exchange.next = exchange.find_next();
        exchange
    }

    /// Who sends what next, or `None` at the end.
    #[inline]
    pub fn next_message(&self) -> Option<(Side, Message)> {
        self.next?.message()
    }

    /// Moves past the next message. If that is a packet, `packets` holds each lane's.
    pub fn advance(&mut self, packets: &[Packet]) {
        if let Some(set) = &mut self.set_fields
            && let Some((_, Message::Packet(fields))) = self.next.and_then(Step::message)
        {
            for field in fields {
                set.retain(|name| *name != field.name);
                if packets.iter().any(|packet| field.is_set(packet)) {
                    set.push(field.name);
                }
            }
        }
        self.next = self.find_next();
    }

    fn is_set(&self, condition: &str) -> bool {
        self.set_fields.as_ref().is_some_and(|set| set.contains(&condition))
    }

    fn find_next(&mut self) -> Option<&'static Step> {
        loop {
            let steps = self.current;
            let (after, inner) = match steps {
                [Step::Choice { on, set, clear }, rest @ ..] => {
                    (Some(Pending::Steps(rest)), if self.is_set(on) { *set } else { *clear })
                }
                [Step::Repeat { first, .. }, ..] => (Some(Pending::Test(steps)), *first),
                [step, rest @ ..] => {
                    self.current = rest;
                    return Some(step);
                }
                [] => match self.pending.pop()? {
                    Pending::Test(steps @ [Step::Repeat { while_set, then, .. }, ..])
                        if self.is_set(while_set) =>
                    {
                        (Some(Pending::Steps(steps)), *then)
                    }
                    Pending::Test(steps) => (None, &steps[1..]),
                    Pending::Steps(steps) => (None, steps),
                },
            };
            self.pending.extend(after);
            self.current = inner;
        }
    }
}

impl PortOpcode {
    /// What one lane of `group` gives [`Exchange::advance`] in place of every lane's packet. A condition
    /// is set if it is in any lane, so all of them must call this, each with its own `packet`.
    pub async fn vote_on_conditions(
        &self,
        lane: &impl Lane,
        group: LaneMask,
        fields: &[Field],
        packet: &Packet,
    ) -> Packet {
        let mut conditions = Packet::ZERO;
        for field in fields.iter().filter(|field| self.branches_on(field.name)) {
            let votes = lane.ballot(group, field.is_set(packet)).await;
            conditions = conditions.with_word(field.word, (!votes.is_empty()).into());
        }
        conditions
    }
}

impl Field {
    /// Whether this field of `packet` sets a condition. Bits outside its role are stale, and must
    /// not steer the exchange.
    fn is_set(&self, packet: &Packet) -> bool {
        let word = packet.word(self.word);
        match self.role {
            Role::Int => word as u32 != 0,
            Role::Text => word as u8 != 0,
            _ => word != 0,
        }
    }
}
