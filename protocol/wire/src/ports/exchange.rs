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
    /// What is left, innermost last.
    pending: Vec<Pending>,
    set_fields: Vec<&'static str>,
    next: Option<(Side, Message)>,
}

impl Exchange {
    /// The start of a call.
    pub fn new(opcode: &PortOpcode) -> Self {
        let pending = vec![Pending::Steps(opcode.exchange)];
        let mut exchange = Self { pending, set_fields: Vec::new(), next: None };
        exchange.next = exchange.find_next();
        exchange
    }

    /// Who sends what next, or `None` at the end.
    pub fn next_message(&self) -> Option<(Side, Message)> {
        self.next
    }

    /// Moves past the next message. If that is a packet, `packets` holds each lane's.
    pub fn advance(&mut self, packets: &[Packet]) {
        if let Some((_, Message::Packet(fields))) = self.next {
            for field in fields {
                self.set_fields.retain(|name| *name != field.name);
                if packets.iter().any(|packet| field.is_set(packet)) {
                    self.set_fields.push(field.name);
                }
            }
        }
        self.next = self.find_next();
    }

    fn find_next(&mut self) -> Option<(Side, Message)> {
        loop {
            match self.pending.pop()? {
                Pending::Steps(steps @ [step, rest @ ..]) => match *step {
                    Step::Choice { on, set, clear } => {
                        let taken = if self.set_fields.contains(&on) { set } else { clear };
                        self.pending.extend([Pending::Steps(rest), Pending::Steps(taken)]);
                    }
                    Step::Repeat { first, .. } => {
                        self.pending.extend([Pending::Test(steps), Pending::Steps(first)]);
                    }
                    _ => {
                        self.pending.push(Pending::Steps(rest));
                        return step.message();
                    }
                },
                Pending::Test(steps @ [Step::Repeat { while_set, then, .. }, ..])
                    if self.set_fields.contains(while_set) =>
                {
                    self.pending.extend([Pending::Steps(steps), Pending::Steps(then)]);
                }
                Pending::Test([_, rest @ ..]) => self.pending.push(Pending::Steps(rest)),
                Pending::Steps([]) | Pending::Test([]) => {}
            }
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
