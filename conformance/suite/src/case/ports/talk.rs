//! One lane's side of a port call.

use crate::case::{Fields, Value};

/// What one lane sends in a call, and what it should receive, by the names in the opcode's
/// declaration. A name that the exchange uses several times is given as often, in order.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Talk {
    pub(crate) sent: Fields,
    pub(crate) expected: Fields,
}

impl Talk {
    pub(super) const ADDRESS: &str = "at";
    pub(super) const POINTEE: &str = "is";

    /// A call with no fields.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives the value of one of the client's fields or streams.
    pub fn send(mut self, name: &'static str, value: impl Into<Value>) -> Self {
        self.sent.reserve_exact(1);
        self.sent.push((name, value.into()));
        self
    }

    /// Puts `bytes` at a made-up device `address`, once for each time that the server should ask for
    /// them. It may ask in any order.
    pub fn pointee(self, address: u64, bytes: impl AsRef<[u8]>) -> Self {
        self.send(Self::ADDRESS, address).send(Self::POINTEE, bytes.as_ref())
    }

    /// Gives the value that one of the server's should have.
    pub fn expect(mut self, name: &'static str, value: impl Into<Value>) -> Self {
        self.expected.reserve_exact(1);
        self.expected.push((name, value.into()));
        self
    }
}
