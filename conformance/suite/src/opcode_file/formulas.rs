//! Reading `expect` and `example`, against the names that an opcode has.

use warpcall_wire::ports::{Role, Side};
use warpcall_wire::ring::{Data, Data2, Reply, RingOpcode};

use super::OpcodeFileError as Error;
use super::claims::{Claim, Example, Named, Term};
use super::tokens::{Token, Tokens};
use crate::fuzz::fields::client_fields;
use crate::{Declaration, Value};

const TERMS_MAX: usize = 64;

fn ring_answer(opcode: &RingOpcode) -> impl Iterator<Item = (&'static str, Role)> {
    let result = match (opcode.reply, opcode.data) {
        (Reply::Code, _) => Some(("code", Role::Int)),
        (Reply::Range, Data::Payload) => Some(("written", Role::Value)),
        (Reply::Range, Data::Result | Data::StreamedResult | Data::Fixed(_)) => {
            Some(("bytes", Role::Bytes))
        }
        _ => None,
    };
    let has_count = opcode.count.is_output() && opcode.data != Data::StreamedResult;
    let outputs = [
        opcode.offset.is_output().then_some(("offset", Role::Value)),
        has_count.then_some(("count", Role::Value)),
        (opcode.data2 != Data2::None).then_some(("bytes2", Role::Bytes)),
    ];
    outputs.into_iter().chain([result]).flatten()
}

/// The client's come first.
fn names(opcode: Declaration) -> Vec<Named> {
    let named = |sender| move |(name, role)| Named { name, role, sender };
    let mut names: Vec<_> = match opcode {
        Declaration::Port(opcode) => {
            opcode.items().iter().map(|it| named(it.sender)((it.name, it.role))).collect()
        }
        Declaration::Ring(ring) => {
            let sent = client_fields(opcode).into_iter().map(|field| {
                (field.name, if field.shape.takes_bytes() { Role::Bytes } else { Role::Value })
            });
            sent.map(named(Side::Client))
                .chain(ring_answer(ring).map(named(Side::Server)))
                .collect()
        }
    };
    names.sort_by_key(|it| it.sender == Side::Server);
    names
}

pub(super) struct Reader {
    names: Vec<Named>,
    terms_left: usize,
}

impl Reader {
    pub(super) fn new(opcode: Declaration) -> Self {
        Self { names: names(opcode), terms_left: 0 }
    }

    fn named(&self, tokens: &mut Tokens, sender: Option<Side>) -> Result<Named, Error> {
        let word = tokens.word("a field's name")?;
        let candidates = self.names.iter().filter(|it| sender.is_none_or(|side| it.sender == side));
        candidates.clone().find(|it| it.name == word).copied().ok_or_else(|| {
            let mut names: Vec<_> = candidates.map(|it| it.name).collect();
            names.dedup();
            let names = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
            let who = sender.map_or("exchange".to_owned(), |side| side.to_string());
            tokens.error(format!("the {who} has no `{word}`; it has {names}"))
        })
    }

    fn require_kind(tokens: &Tokens, named: Named, is_bytes: bool) -> Result<(), Error> {
        let kind = if named.is_bytes() { "bytes, not a number" } else { "a number, not bytes" };
        let error = || tokens.error(format!("`{}` is {kind}", named.name));
        (named.is_bytes() == is_bytes).then_some(()).ok_or_else(error)
    }

    fn opaque(tokens: &Tokens, named: Named) -> Error {
        let name = named.name;
        tokens
            .error(format!("`{name}` is a handle or an address, and can only be expected to be 0"))
    }

    fn constant(tokens: &mut Tokens) -> Result<Value, Error> {
        if let Token::Bytes(bytes) = tokens.peek().clone() {
            tokens.take();
            return Ok(bytes.into());
        }
        let sign = if tokens.accept("-") { -1 } else { 1 };
        Ok(tokens.number::<u64>()?.cast_signed().wrapping_mul(sign).into())
    }

    fn factor(&mut self, tokens: &mut Tokens) -> Result<Term, Error> {
        let too_long = || tokens.error(format!("a formula may have {TERMS_MAX} terms"));
        self.terms_left = self.terms_left.checked_sub(1).ok_or_else(too_long)?;
        if tokens.accept_call("len") {
            let of = tokens.between(["(", ")"], |tokens| self.named(tokens, None))?;
            return Self::require_kind(tokens, of, true)
                .map(|()| Term::Length(Term::Field(of).into()));
        }
        match tokens.peek() {
            Token::Mark("(") => tokens.between(["(", ")"], |tokens| self.sum(tokens)),
            Token::Word(_) => match self.named(tokens, None)? {
                named if named.is_opaque() => Err(Self::opaque(tokens, named)),
                named => Ok(Term::Field(named)),
            },
            _ => Self::constant(tokens).map(Term::Constant),
        }
    }

    fn apply(tokens: &Tokens, apply: fn(i64, i64) -> i64, terms: [Term; 2]) -> Result<Term, Error> {
        match terms.iter().any(Term::is_bytes) {
            true => Err(tokens.error("`+`, `-` and `*` take numbers, not bytes")),
            false => Ok(Term::Apply(apply, terms.into())),
        }
    }

    fn product(&mut self, tokens: &mut Tokens) -> Result<Term, Error> {
        let mut term = self.factor(tokens)?;
        while tokens.accept("*") {
            let terms = [term, self.factor(tokens)?];
            term = Self::apply(tokens, i64::wrapping_mul, terms)?;
        }
        Ok(term)
    }

    fn sum(&mut self, tokens: &mut Tokens) -> Result<Term, Error> {
        let mut term = self.product(tokens)?;
        while let Some(mark) = ["+", "-"].into_iter().find(|mark| tokens.accept(mark)) {
            let apply = if mark == "+" { i64::wrapping_add } else { i64::wrapping_sub };
            let terms = [term, self.product(tokens)?];
            term = Self::apply(tokens, apply, terms)?;
        }
        Ok(term)
    }

    /// `name = formula`, and more after commas.
    pub(super) fn claims(&mut self, tokens: &mut Tokens) -> Result<Vec<Claim>, Error> {
        let mut claims = Vec::new();
        while claims.is_empty() || tokens.accept(",") {
            let (subject, line) = (self.named(tokens, Some(Side::Server))?, tokens.line);
            tokens.require("=")?;
            self.terms_left = TERMS_MAX;
            let term = self.sum(tokens)?;
            Self::require_kind(tokens, subject, term.is_bytes())?;
            if subject.is_opaque() && !matches!(term, Term::Constant(Value::Int(0))) {
                return Err(Self::opaque(tokens, subject));
            }
            claims.push(Claim { line, subject, term });
        }
        Ok(claims)
    }

    /// `name = constant, ... -> claims`
    pub(super) fn example(&mut self, tokens: &mut Tokens) -> Result<Example, Error> {
        let mut sent = Vec::new();
        while !tokens.accept("->") {
            if !sent.is_empty() && !tokens.accept(",") {
                return Err(tokens.unexpected("`,` or `->`"));
            }
            let named = self.named(tokens, Some(Side::Client))?;
            let value = tokens.require("=").and_then(|()| Self::constant(tokens))?;
            Self::require_kind(tokens, named, matches!(value, Value::Bytes(_)))?;
            if sent.len() == TERMS_MAX {
                return Err(tokens.error(format!("an example may send {TERMS_MAX} values")));
            }
            sent.push((named.name, value));
        }
        Ok(Example { sent, claims: self.claims(tokens)? })
    }
}
