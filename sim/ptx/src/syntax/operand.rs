//! Instructions and their operands. Which of them go together is not known here.

use super::Parsed;
use super::constant::WARP_SIZE_NAME;
use super::parser::Parser;
use super::token::{Kind, Token};
use super::tree::{Instruction, Operand};

impl<'a> Parser<'a> {
    pub(super) fn instruction(&mut self) -> Parsed<Instruction<'a>> {
        let line = self.current.line;
        let guard = if self.eat("@") { Some(self.guard()?) } else { None };
        let opcode = self.take(Kind::Word, "an instruction")?;
        let mut modifiers = Vec::new();
        while self.current.kind == Kind::Dotted {
            modifiers.push(&self.advance().text[1..]);
        }
        // Elsewhere a parenthesis starts a constant.
        let operands =
            self.list_until(";", |parser| match opcode == "call" && parser.eat("(") {
                true => parser.list_until(")", Self::scalar).map(Operand::List),
                false => parser.operand(),
            })?;
        Ok(Instruction { line, guard, opcode, modifiers, operands })
    }

    fn guard(&mut self) -> Parsed<Operand<'a>> {
        let kind = if self.eat("!") { Operand::Not } else { Operand::Name };
        self.take(Kind::Word, "a predicate").map(kind)
    }

    fn operand(&mut self) -> Parsed<Operand<'a>> {
        if self.eat("[") {
            return self.address();
        }
        let first = self.scalar_or_vector()?;
        if self.eat("|") { Ok(Operand::Pair(Box::new([first, self.scalar()?]))) } else { Ok(first) }
    }

    fn address(&mut self) -> Parsed<Operand<'a>> {
        let (base, offset) = self.name_and_offset("an address")?;
        if let Some(name) = base
            && self.eat(",")
        {
            let handle = match offset {
                0 => Operand::Name(name),
                _ => Operand::Displaced(name, offset),
            };
            let mut parts = self.list_until("]", Self::scalar_or_vector)?;
            parts.insert(0, handle);
            return Ok(Operand::Coordinates(parts));
        }
        self.expect("]")?;
        self.eat(".unified");
        Ok(Operand::Address { base, offset })
    }

    fn name_and_offset(&mut self, what: &str) -> Parsed<(Option<&'a str>, i64)> {
        Ok(match self.starts_constant() {
            true => (None, self.integer()? as i64),
            false => (Some(self.name(what)?), self.offset()?),
        })
    }

    fn scalar_or_vector(&mut self) -> Parsed<Operand<'a>> {
        if !self.eat("{") {
            return self.scalar();
        }
        let elements = self.separated(Self::scalar)?;
        self.expect("}").map(|()| Operand::Vector(elements))
    }

    fn scalar(&mut self) -> Parsed<Operand<'a>> {
        if (self.is("!") || self.is("-")) && is_name(self.peek()) {
            let kind = if self.advance().text == "!" { Operand::Not } else { Operand::Negated };
            return self.name("a register").map(kind);
        }
        if self.starts_constant() {
            return self.constant().map(Operand::Number);
        }
        if self.eat("_") {
            return Ok(Operand::Sink);
        }
        let name = self.name("an operand")?;
        if self.eat("[") {
            let (register, index) = self.name_and_offset("an index")?;
            self.expect("]").map(|()| Operand::Element { array: name, register, index })
        } else if self.is("+") || self.is("-") {
            Ok(Operand::Displaced(name, self.offset()?))
        } else {
            Ok(Operand::Name(name))
        }
    }

    /// With its component, if it has one.
    fn name(&mut self, what: &str) -> Parsed<&'a str> {
        let first = self.current;
        self.take(Kind::Word, what)?;
        while self.current.kind == Kind::Dotted && self.current.start == self.previous.end() {
            self.advance();
        }
        Ok(self.text_since(first))
    }
}

fn is_name(token: Token) -> bool {
    token.kind == Kind::Word && token.text != WARP_SIZE_NAME
}
