//! One `--arg`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::str::FromStr;

use crate::signature::Client;

pub(crate) const BUFFER_BYTES_MAX: usize = 1 << 30;

const KINDS: &str = "u8 to u64, i8 to i64, f32, f64, bytes:HEX, buf:BYTES, pinned:BYTES, in:FILE, \
                     out:FILE:BYTES, str:TEXT, ring and ports";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Argument {
    Integer(Vec<u8>),
    Float(Vec<u8>),
    Bytes(Vec<u8>),
    Zeroed(usize),
    Pinned(usize),
    Input(PathBuf),
    Output(PathBuf, usize),
    Text(Vec<u8>),
    /// C's `argv`.
    Texts(Vec<Vec<u8>>),
    Client(Client),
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

fn output(rest: &[u8]) -> Result<Argument, String> {
    let colon = rest.iter().rposition(|&byte| byte == b':').ok_or("it should be out:FILE:BYTES")?;
    let bytes = size(String::from_utf8_lossy(&rest[colon + 1..]).trim())?;
    Ok(Argument::Output(path(&rest[..colon])?, bytes))
}

impl Argument {
    pub(crate) fn parse(spec: &OsStr) -> Result<Self, String> {
        let mut parts = spec.as_bytes().splitn(2, |&byte| byte == b':');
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
            ("buf", Some(_)) => size(text).map(Self::Zeroed),
            ("pinned", Some(_)) => size(text).map(Self::Pinned),
            ("in", Some(rest)) => path(rest).map(Self::Input),
            ("out", Some(rest)) => output(rest),
            ("str", Some(rest)) => Ok(Self::Text(rest.to_vec())),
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
        assert_eq!(parse("out:a:B :0x10"), Ok(Argument::Output("a:B ".into(), 16)));
        assert_eq!(parse("str: A:b"), Ok(Argument::Text(b" A:b".into())));
        let latin = OsStr::from_bytes(b"str:\xE9");
        assert_eq!(Argument::parse(latin), Ok(Argument::Text(vec![0xE9])));
    }
}
