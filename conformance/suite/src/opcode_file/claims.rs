//! What a file states of an opcode's results, with `expect` and `example`.

use std::collections::BTreeMap;

use warpcall_wire::ports::{Role, Side};

use crate::case::Fields;
use crate::{Exchanged, Value};

/// A name that an exchange has, and how its value is read.
#[derive(Clone, Copy, Debug)]
pub(super) struct Named {
    pub(super) name: &'static str,
    pub(super) role: Role,
    pub(super) sender: Side,
}

#[derive(Clone, Debug)]
pub(super) enum Term {
    Constant(Value),
    Field(Named),
    Length(Box<Term>),
    Apply(fn(i64, i64) -> i64, Box<[Term; 2]>),
}

/// That something from the server equals a term.
#[derive(Clone, Debug)]
pub(crate) struct Claim {
    pub(super) line: usize,
    pub(super) subject: Named,
    pub(super) term: Term,
}

/// One request, and what it must get.
#[derive(Clone, Debug)]
pub(crate) struct Example {
    pub(crate) sent: Fields,
    pub(super) claims: Vec<Claim>,
}

impl Named {
    pub(super) fn is_bytes(self) -> bool {
        self.role.is_stream() || self.role == Role::Text
    }

    /// A lane keeps of these only whether they are 0.
    pub(super) fn is_opaque(self) -> bool {
        matches!(self.role, Role::Handle | Role::NewHandle | Role::Address | Role::NewAddress)
    }

    /// Without the bits and bytes that its role gives no meaning.
    fn plain(self, value: &Value) -> Value {
        match value {
            &Value::Int(number) if self.role == Role::Int => (number as i32).into(),
            Value::Bytes(text) if self.role != Role::Bytes => {
                text.strip_suffix(&[0]).unwrap_or(text).into()
            }
            _ => value.clone(),
        }
    }

    fn values(self, exchanged: &Exchanged) -> Vec<Value> {
        let fields = if self.sender == Side::Client { exchanged.sent() } else { exchanged.got() };
        let own = fields.iter().filter(|(name, _)| *name == self.name);
        own.map(|(_, value)| self.plain(value)).collect()
    }
}

impl Term {
    pub(super) fn is_bytes(&self) -> bool {
        match self {
            Self::Constant(value) => matches!(value, Value::Bytes(_)),
            Self::Field(named) => named.is_bytes(),
            Self::Length(_) | Self::Apply(..) => false,
        }
    }

    /// Whether it needs a stream that was too long for the lane to keep.
    fn is_lost(&self, exchanged: &Exchanged) -> bool {
        match self {
            Self::Constant(_) => false,
            Self::Field(named) => {
                named.values(exchanged).iter().any(|value| matches!(value, Value::Word(_)))
            }
            Self::Length(of) => of.is_lost(exchanged),
            Self::Apply(_, terms) => terms.iter().any(|term| term.is_lost(exchanged)),
        }
    }

    /// `None` if it needs something that this exchange did not have.
    fn value(&self, exchanged: &Exchanged, round: usize) -> Option<Value> {
        match self {
            Self::Constant(value) => Some(value.clone()),
            Self::Field(named) => {
                let value = named.values(exchanged).into_iter().take(round + 1).next_back();
                value.filter(|value| matches!(value, Value::Int(_) | Value::Bytes(_)))
            }
            Self::Length(of) => match of.value(exchanged, round)? {
                Value::Bytes(bytes) => Some(bytes.len().into()),
                _ => None,
            },
            Self::Apply(apply, terms) => {
                match terms.each_ref().map(|it| it.value(exchanged, round)) {
                    [Some(Value::Int(left)), Some(Value::Int(right))] => {
                        Some(apply(left, right).into())
                    }
                    _ => None,
                }
            }
        }
    }
}

impl Claim {
    fn compare(
        &self,
        exchanged: &Exchanged,
        round: usize,
        got: Option<&Value>,
    ) -> Result<(), String> {
        if self.term.is_lost(exchanged) {
            return Err(format!("line {} needs a stream that is too long to be kept", self.line));
        }
        match self.term.value(exchanged, round).map(|value| self.subject.plain(&value)) {
            Some(value) if got != Some(&value) => {
                Err(format!("line {} expects {}={value}", self.line, self.subject.name))
            }
            _ => Ok(()),
        }
    }

    /// Of each time that the server sent it.
    pub(crate) fn check(&self, exchanged: &Exchanged) -> Result<(), String> {
        let got = self.subject.values(exchanged);
        got.iter()
            .enumerate()
            .try_for_each(|(round, got)| self.compare(exchanged, round, Some(got)))
    }
}

impl Example {
    pub(crate) fn check(&self, exchanged: &Exchanged) -> Result<(), String> {
        let mut rounds = BTreeMap::new();
        self.claims.iter().try_for_each(|claim| {
            let round = *rounds.entry(claim.subject.name).and_modify(|it| *it += 1).or_insert(0);
            claim.compare(exchanged, round, claim.subject.values(exchanged).get(round))
        })
    }
}
