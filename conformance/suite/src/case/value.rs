//! The values that cases send and expect, and that transcripts show.

use std::fmt;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

/// A field's value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Value {
    /// A number; a 64-bit word is taken as signed.
    Int(i64),
    /// A word of bit fields.
    Bits(u32),
    /// Bytes.
    Bytes(Arc<[u8]>),
    /// A handle, an address or a TCP port, by name, since its number is the server's to choose.
    /// Expecting one binds the name for that lane, and sending one uses it.
    Handle(&'static str),
    /// A word of the protocol's own, such as a status.
    Word(&'static str),
}

impl Value {
    /// Longer byte strings are shown as a length and a hash.
    pub(crate) const SHOWN_BYTES_MAX: usize = 80;
}

pub(crate) type Fields = Vec<(&'static str, Value)>;

pub(crate) fn field<'a>(fields: &'a Fields, name: &str) -> Option<&'a Value> {
    fields.iter().find(|(known, _)| *known == name).map(|(_, value)| value)
}

/// As `name=value name=value`.
pub(crate) fn show_fields(fields: &Fields) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        for (index, (name, value)) in fields.iter().enumerate() {
            write!(f, "{}{name}={value}", if index == 0 { "" } else { " " })?;
        }
        Ok(())
    })
}

/// Bytes are escaped, so nothing that a device or a file holds can act on a terminal.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Int(number) => write!(f, "{number}"),
            Self::Bytes(bytes) if bytes.len() <= Self::SHOWN_BYTES_MAX => {
                write!(f, "\"{}\"", bytes.escape_ascii())
            }
            Self::Bytes(bytes) => {
                write!(f, "<{} bytes, xxh3 {:016x}>", bytes.len(), xxh3_64(bytes))
            }
            Self::Bits(bits) => write!(f, "{bits:#010x}"),
            Self::Handle(name) => write!(f, "#{name}"),
            Self::Word(word) => f.write_str(word),
        }
    }
}

macro_rules! value_from {
    ($variant:ident, |$value:ident| $convert:expr, $($source:ty),+) => {$(
        impl From<$source> for Value {
            fn from($value: $source) -> Self {
                Self::$variant($convert)
            }
        }
    )+};
}

value_from!(Int, |number| number.into(), i32, u32);
value_from!(Int, |number| number, i64);
value_from!(Int, |number| number as i64, u64, usize);
value_from!(Bytes, |bytes| bytes.into(), &[u8], Vec<u8>);
value_from!(Bytes, |bytes| bytes, Arc<[u8]>);
value_from!(Bytes, |text| text.as_bytes().into(), &str, String);

/// Bytes in a JSON file, as a string with one character for each, so that text stays readable.
pub(crate) mod latin1 {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub(crate) fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&bytes.iter().copied().map(char::from).collect::<String>())
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Vec<u8>, D::Error> {
        let byte =
            |letter| u8::try_from(letter).map_err(|_| D::Error::custom("a byte is above U+00FF"));
        String::deserialize(deserializer)?.chars().map(byte).collect()
    }
}
