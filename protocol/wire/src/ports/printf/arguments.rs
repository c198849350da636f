//! Reads what each conversion takes from the argument bytes.

use super::output::Style;
use super::syntax::{Amount, Conversion, Kind, Notation, Radix};
use super::{Packing, TooLong};

/// What a conversion prints.
pub enum Value {
    Signed(i64),
    Unsigned(u64, Radix),
    Pointer(u64),
    Float(f64, Notation),
    Byte(u8),
    WideCharacter(u32),
    String { address: u64 },
    NullString,
    WideString,
    Percent,
    Nothing,
}

/// A conversion with its arguments filled in.
pub struct Taken {
    /// It fails apart from the value, because a call that will fail still has to be exchanged.
    pub style: Result<Style, TooLong>,
    pub value: Value,
}

/// A position in the argument bytes, which moves on past their end.
pub struct Arguments<'a> {
    bytes: &'a [u8],
    packing: Packing,
    at: usize,
}

impl<'a> Arguments<'a> {
    /// Starts at the first argument.
    pub fn new(bytes: &'a [u8], packing: Packing) -> Self {
        Self { bytes, packing, at: 0 }
    }

    /// Where the last argument taken ends, whether or not it was there.
    pub fn bytes_taken(&self) -> usize {
        self.at
    }

    /// Takes the conversion's stars and then its value.
    pub fn take(&mut self, conversion: &Conversion) -> Taken {
        Taken { style: self.style(conversion), value: self.value(conversion.kind) }
    }

    fn style(&mut self, conversion: &Conversion) -> Result<Style, TooLong> {
        let width = conversion.width.map_or(0, |width| self.amount(width));
        let precision = conversion.precision.map(|precision| self.amount(precision));
        let fit = |amount: i64| i32::try_from(amount).map(|int| int as usize).or(Err(TooLong));
        let mut flags = conversion.flags;
        flags.left |= width < 0;
        let precision = precision.filter(|&precision| precision >= 0).map(fit).transpose()?;
        Ok(Style { flags, width: fit(width.abs())?, precision })
    }

    fn amount(&mut self, amount: Amount) -> i64 {
        match amount {
            Amount::Written(number) => number.into(),
            Amount::Star => self.signed(32),
        }
    }

    fn value(&mut self, kind: Kind) -> Value {
        match kind {
            Kind::Signed { bits } => Value::Signed(self.signed(bits)),
            Kind::Unsigned { bits, radix } => Value::Unsigned(self.unsigned(bits), radix),
            Kind::Float(notation) => {
                Value::Float(self.next().map_or(-1.0, f64::from_le_bytes), notation)
            }
            Kind::Pointer => Value::Pointer(self.unsigned(64)),
            Kind::Byte => Value::Byte(self.unsigned(8) as u8),
            Kind::WideCharacter => Value::WideCharacter(self.unsigned(32) as u32),
            // Asking for address -1 would fault the device.
            Kind::String => match self.next().map(u64::from_le_bytes) {
                None | Some(0) => Value::NullString,
                Some(address) => Value::String { address },
            },
            Kind::WideString => self.skip_pointer(Value::WideString),
            Kind::Count => self.skip_pointer(Value::Nothing),
            Kind::Percent => Value::Percent,
        }
    }

    fn skip_pointer(&mut self, value: Value) -> Value {
        self.next::<8>();
        value
    }

    /// Types narrower than `int` are promoted to it on the wire.
    fn signed(&mut self, bits: u32) -> i64 {
        let promoted = match bits {
            64 => self.next().map_or(-1, i64::from_le_bytes),
            _ => self.next().map_or(-1, i32::from_le_bytes).into(),
        };
        promoted << (64 - bits) >> (64 - bits)
    }

    fn unsigned(&mut self, bits: u32) -> u64 {
        self.signed(bits) as u64 & u64::MAX >> (64 - bits)
    }

    fn next<const N: usize>(&mut self) -> Option<[u8; N]> {
        let start = match self.packing {
            Packing::Aligned => self.at.checked_next_multiple_of(N).unwrap_or(usize::MAX),
            Packing::Packed => self.at,
        };
        self.at = start.saturating_add(N);
        self.bytes.get(start..)?.first_chunk().copied()
    }
}
