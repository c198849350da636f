//! One `--arg`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::str::FromStr;

use warpcall_sim::Placement;

use crate::signature::Client;

pub(crate) const BUFFER_BYTES_MAX: usize = 1 << 30;
pub(crate) const ADDRESS_BYTES: usize = 8;
/// Enough for a buffer that holds a struct of buffers that hold values.
const DEPTH_MAX: usize = 4;

const KINDS: &str = "u8 to u64, i8 to i64, f32, f64, bytes:HEX, buf:BYTES, pinned:BYTES, in:FILE, \
                     out:FILE:BYTES, str:TEXT, struct:FIELD,FIELD, @NAME, ring and ports";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Argument {
    Integer(Vec<u8>),
    Float(Vec<u8>),
    Bytes(Vec<u8>),
    /// The address of new memory.
    Buffer(Placement, Content),
    /// An address within a named buffer.
    Named(String, usize),
    Struct(Vec<Argument>),
    /// C's `argv`.
    Texts(Vec<Vec<u8>>),
    Client(Client),
}

/// What a buffer starts out with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    Zeroed(usize),
    Input(PathBuf),
    Output(PathBuf, usize),
    Text(Vec<u8>),
    Value(Box<Argument>),
}

/// Where C puts fields of these sizes and alignments, and the size and the alignment of the whole.
pub(crate) fn lay_out(
    fields: impl Iterator<Item = (usize, usize)>,
) -> (Vec<usize>, (usize, usize)) {
    let (mut offsets, mut end, mut strictest) = (Vec::new(), 0_usize, 1);
    for (bytes, alignment) in fields {
        offsets.push(end.next_multiple_of(alignment));
        (end, strictest) = (end.next_multiple_of(alignment) + bytes, alignment.max(strictest));
    }
    (offsets, (end.next_multiple_of(strictest), strictest))
}

fn whole_number(text: &str) -> Result<i128, String> {
    let (sign, magnitude) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let (digits, radix) = match magnitude.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (digits, 16),
        _ => (magnitude, 10),
    };
    match u64::from_str_radix(digits, radix) {
        Ok(value) => Ok(sign * i128::from(value)),
        // It is out of every type's range, and that check has the better message.
        Err(error) if *error.kind() == std::num::IntErrorKind::PosOverflow => Ok(i128::MAX),
        Err(_) => Err(format!("{text:?} is not a whole number")),
    }
}

fn integer(text: &str, is_signed: bool, bits: usize) -> Result<Argument, String> {
    let value = whole_number(text)?;
    let lowest = if is_signed { -1 << (bits - 1) } else { 0 };
    let highest = lowest + (1 << bits) - 1;
    if !(lowest..=highest).contains(&value) {
        return Err(format!("{text} is out of range, which is {lowest} to {highest}"));
    }
    Ok(Argument::Integer(value.to_le_bytes()[..bits / 8].to_vec()))
}

fn float<T: FromStr + Into<f64> + Copy>(text: &str) -> Result<T, String> {
    let value: T = text.parse().map_err(|_| format!("{text:?} is not a number"))?;
    if value.into().is_infinite() && text.contains(|letter: char| letter.is_ascii_digit()) {
        return Err(format!("{text} is out of range"));
    }
    Ok(value)
}

fn size(text: &str) -> Result<usize, String> {
    let bytes = usize::try_from(whole_number(text)?).ok().filter(|&it| it <= BUFFER_BYTES_MAX);
    bytes.ok_or_else(|| format!("a buffer has 0 to {BUFFER_BYTES_MAX} bytes"))
}

fn path(bytes: &[u8]) -> Result<PathBuf, String> {
    if bytes.is_empty() {
        Err("it names no file".to_owned())
    } else {
        Ok(OsStr::from_bytes(bytes).into())
    }
}

fn output(rest: &[u8]) -> Result<Content, String> {
    let colon = rest.iter().rposition(|&byte| byte == b':').ok_or("it should be out:FILE:BYTES")?;
    let bytes = size(String::from_utf8_lossy(&rest[colon + 1..]).trim())?;
    Ok(Content::Output(path(&rest[..colon])?, bytes))
}

pub(crate) fn buffer_name(text: &str) -> Result<String, String> {
    let name = text.trim();
    if name.is_empty() || !name.chars().all(|it| it.is_alphanumeric() || it == '_') {
        return Err(format!("{name:?} is not a name of letters, digits and underscores"));
    }
    Ok(name.to_owned())
}

fn named(text: &str) -> Result<Argument, String> {
    let (name, offset) = text.split_once('+').unwrap_or((text, "0"));
    Ok(Argument::Named(buffer_name(name)?, size(offset.trim())?))
}

/// What follows `buf:` or `pinned:`.
fn content(spec: &[u8], depth: usize) -> Result<Content, String> {
    if !spec.contains(&b':') && !spec.contains(&b'@') {
        return size(String::from_utf8_lossy(spec).trim()).map(Content::Zeroed);
    }
    Ok(match Argument::parse_at(spec, depth + 1)? {
        Argument::Buffer(_, it @ (Content::Input(_) | Content::Output(..) | Content::Text(_))) => {
            it
        }
        value => Content::Value(value.into()),
    })
}

fn fields(specs: &[u8], depth: usize) -> Result<Argument, String> {
    let field = |(index, spec)| {
        Argument::parse_at(spec, depth + 1).map_err(|cause| format!("field {index}: {cause}"))
    };
    let specs = specs.split(|&byte| byte == b',').enumerate();
    specs.map(field).collect::<Result<_, _>>().map(Argument::Struct)
}

impl Argument {
    pub(crate) fn parse(spec: &OsStr) -> Result<Self, String> {
        Self::parse_at(spec.as_bytes(), 1)
    }

    /// Its size, and its alignment in a struct.
    pub(crate) fn shape(&self) -> (usize, usize) {
        match self {
            Self::Integer(bytes) | Self::Float(bytes) => (bytes.len(), bytes.len()),
            Self::Bytes(bytes) => (bytes.len(), 1),
            Self::Buffer(..) | Self::Named(..) | Self::Texts(_) => (ADDRESS_BYTES, ADDRESS_BYTES),
            Self::Struct(fields) => lay_out(fields.iter().map(Self::shape)).1,
            Self::Client(client) => (client.description().bytes, client.description().alignment),
        }
    }

    fn parse_at(spec: &[u8], depth: usize) -> Result<Self, String> {
        if depth > DEPTH_MAX {
            return Err(format!("values nest {DEPTH_MAX} deep at most"));
        }
        if let Some(rest) = String::from_utf8_lossy(spec).trim().strip_prefix('@') {
            return named(rest);
        }
        let on_device = |content| Self::Buffer(Placement::Device, content);
        let mut parts = spec.splitn(2, |&byte| byte == b':');
        let kind = String::from_utf8_lossy(parts.next().unwrap_or_default()).to_lowercase();
        let rest = parts.next();
        let text = String::from_utf8_lossy(rest.unwrap_or_default());
        let text = text.trim();
        match (kind.trim(), rest) {
            ("ring", None) => Ok(Self::Client(Client::Ring)),
            ("ports", None) => Ok(Self::Client(Client::Ports)),
            ("u8", Some(_)) => integer(text, false, 8),
            ("u16", Some(_)) => integer(text, false, 16),
            ("u32", Some(_)) => integer(text, false, 32),
            ("u64", Some(_)) => integer(text, false, 64),
            ("i8", Some(_)) => integer(text, true, 8),
            ("i16", Some(_)) => integer(text, true, 16),
            ("i32", Some(_)) => integer(text, true, 32),
            ("i64", Some(_)) => integer(text, true, 64),
            ("f32", Some(_)) => Ok(Self::Float(float::<f32>(text)?.to_le_bytes().into())),
            ("f64", Some(_)) => Ok(Self::Float(float::<f64>(text)?.to_le_bytes().into())),
            ("bytes", Some(_)) => hex::decode(text)
                .map(Self::Bytes)
                .map_err(|_| "it needs two hexadecimal digits for each byte".to_owned()),
            ("buf", Some(rest)) => content(rest, depth).map(on_device),
            ("pinned", Some(rest)) => Ok(Self::Buffer(Placement::Pinned, content(rest, depth)?)),
            ("in", Some(rest)) => path(rest).map(Content::Input).map(on_device),
            ("out", Some(rest)) => output(rest).map(on_device),
            ("str", Some(rest)) => Ok(on_device(Content::Text(rest.to_vec()))),
            ("struct", Some(rest)) => fields(rest, depth),
            _ => Err(format!("it should be KIND:VALUE, and the kinds are {KINDS}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(spec: &str) -> Result<Argument, String> {
        Argument::parse(spec.as_ref())
    }

    #[test]
    fn integers_reach_the_ends_of_their_range_and_no_further() {
        assert_eq!(parse("i8:-128"), Ok(Argument::Integer(vec![0x80])));
        assert_eq!(parse("U16: 0xFFfe\r"), Ok(Argument::Integer(vec![0xFE, 0xFF])));
        assert_eq!(parse("u64:18446744073709551615"), Ok(Argument::Integer(vec![0xFF; 8])));
        assert_eq!(parse("i64:-0x1"), Ok(Argument::Integer(vec![0xFF; 8])));
        for spec in ["i8:128", "i8:-129", "u32:-1", "u64:18446744073709551616", "f32:1e39"] {
            assert!(parse(spec).unwrap_err().contains("out of range"), "{spec}");
        }
        for spec in ["u32:", "u32:1.5", "i32:--1", "u32:0x", "u32:aé", "u32:1,000"] {
            assert!(parse(spec).unwrap_err().contains("not a whole number"), "{spec}");
        }
    }

    #[test]
    fn a_float_is_rounded_once() {
        let expected = Argument::Float(0x3F80_0001_u32.to_le_bytes().into());
        assert_eq!(parse("f32:1.00000005960464477539063"), Ok(expected));
        assert_eq!(parse("f64:-inf"), Ok(Argument::Float(f64::NEG_INFINITY.to_le_bytes().into())));
    }

    #[test]
    fn paths_and_texts_keep_every_byte() {
        let on_device = |content| Ok(Argument::Buffer(Placement::Device, content));
        assert_eq!(parse("out:a:B :0x10"), on_device(Content::Output("a:B ".into(), 16)));
        assert_eq!(parse("str: A:b"), on_device(Content::Text(b" A:b".into())));
        let latin = OsStr::from_bytes(b"str:\xE9");
        assert_eq!(Argument::parse(latin), on_device(Content::Text(vec![0xE9])));
    }

    #[test]
    fn a_struct_is_laid_out_as_in_c() {
        let Ok(Argument::Struct(fields)) = parse("Struct: u8:1, @a + 4 ,u16:2,bytes:010203,f32:1")
        else {
            panic!("it is a struct");
        };
        assert_eq!(fields[1], Argument::Named("a".to_owned(), 4));
        assert_eq!(lay_out(fields.iter().map(Argument::shape)), (vec![0, 8, 16, 18, 24], (32, 8)));
        assert!(parse("struct:u8:1,").unwrap_err().starts_with("field 1: it should be KIND"));
        assert!(parse(&"buf:".repeat(50_000)).unwrap_err().contains("nest 4 deep"));
    }
}
