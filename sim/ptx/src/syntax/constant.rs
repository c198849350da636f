//! Literals and constant expressions, which are C's with 64-bit types only.
//! Where the manual and ptxas disagree on a result's sign, this follows ptxas.

use std::cmp::Ordering;
use std::num::IntErrorKind;

use super::Parsed;
use super::parser::{Parser, quoted};
use super::token::Kind;
use super::tree::Number;

pub(super) const WARP_SIZE_NAME: &str = "WARP_SZ";

#[derive(Clone, Copy)]
enum Value {
    Integer { bits: u64, is_signed: bool },
    Double(f64),
    Single(u32),
}

impl Value {
    fn truth(holds: bool) -> Self {
        Self::Integer { bits: holds.into(), is_signed: true }
    }
}

impl Parser<'_> {
    pub(super) fn starts_constant(&self) -> bool {
        self.current.kind == Kind::Number
            || matches!(self.current.text, "(" | "+" | "-" | "!" | "~" | WARP_SIZE_NAME)
    }

    pub(super) fn constant(&mut self) -> Parsed<Number> {
        Ok(match self.conditional()? {
            Value::Integer { bits, .. } => Number::Integer(bits),
            Value::Double(value) => Number::Double(value.to_bits()),
            Value::Single(bits) => Number::Single(bits),
        })
    }

    pub(super) fn integer(&mut self) -> Parsed<u64> {
        let value = self.conditional()?;
        self.bits_of(value)
    }

    /// The `+4`, `+-4` or `-4` that may follow a name.
    pub(super) fn offset(&mut self) -> Parsed<i64> {
        if self.is("+") || self.is("-") { Ok(self.integer()? as i64) } else { Ok(0) }
    }

    /// A lone literal, where an operator that follows would mean something else.
    pub(super) fn count(&mut self, what: &str) -> Parsed<u32> {
        let text = self.take(Kind::Number, what)?;
        match literal(text) {
            Ok(Value::Integer { bits, .. }) if bits <= u32::MAX.into() => Ok(bits as u32),
            _ => Err(self.mistake(format!("expected {what} below 2^32, found {}", quoted(text)))),
        }
    }

    fn bits_of(&self, value: Value) -> Parsed<u64> {
        match value {
            Value::Integer { bits, .. } => Ok(bits),
            _ => Err(self.mistake("expected an integer, found a floating-point number")),
        }
    }

    fn conditional(&mut self) -> Parsed<Value> {
        let condition = self.binary(0)?;
        if !self.eat("?") {
            return Ok(condition);
        }
        let holds = self.bits_of(condition)? != 0;
        let first = self.nested(Self::conditional)?;
        self.expect(":")?;
        let second = self.nested(Self::conditional)?;
        Ok(if holds { first } else { second })
    }

    /// Takes the operators that bind more tightly than `floor`.
    fn binary(&mut self, floor: u8) -> Parsed<Value> {
        let mut left = self.nested(Self::unary)?;
        while let Some(level) = precedence(self.current.text).filter(|&level| level > floor) {
            let operator = self.advance().text;
            let right = self.nested(|parser| parser.binary(level))?;
            left = apply(operator, left, right)
                .map_err(|reason| self.mistake(format!("`{operator}` {reason}")))?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Parsed<Value> {
        if !self.starts_constant() {
            return Err(self.expected("a constant"));
        }
        let text = self.advance().text;
        match text {
            WARP_SIZE_NAME => Ok(Value::Integer { bits: 32, is_signed: true }),
            "(" if self.is(".s64") || self.is(".u64") => {
                let is_signed = self.advance().text == ".s64";
                self.expect(")")?;
                Ok(Value::Integer { bits: self.unary_integer()?, is_signed })
            }
            "(" => {
                let value = self.conditional()?;
                self.expect(")").map(|()| value)
            }
            "+" => self.nested(Self::unary),
            "-" => Ok(match self.nested(Self::unary)? {
                Value::Integer { bits, is_signed } => {
                    Value::Integer { bits: bits.wrapping_neg(), is_signed }
                }
                Value::Double(value) => Value::Double(-value),
                Value::Single(bits) => Value::Single(bits ^ 1 << 31),
            }),
            "!" => Ok(Value::truth(self.unary_integer()? == 0)),
            "~" => Ok(Value::Integer { bits: !self.unary_integer()?, is_signed: false }),
            _ => literal(text).map_err(|reason| self.mistake(format!("{} {reason}", quoted(text)))),
        }
    }

    fn unary_integer(&mut self) -> Parsed<u64> {
        let value = self.nested(Self::unary)?;
        self.bits_of(value)
    }
}

fn literal(text: &str) -> Result<Value, &'static str> {
    const MALFORMED: &str = "is not a number";
    let whole = text.strip_suffix('U').unwrap_or(text);
    let (radix, digits) = match text.as_bytes() {
        [b'0', b'f' | b'F', digits @ ..] => {
            let bits = u32::from_str_radix(&text[2..], 16).ok().filter(|_| digits.len() == 8);
            return bits.map(Value::Single).ok_or("must have 8 hexadecimal digits after `0f`");
        }
        [b'0', b'd' | b'D', digits @ ..] => {
            let bits = u64::from_str_radix(&text[2..], 16).ok().filter(|_| digits.len() == 16);
            let value = bits.map(f64::from_bits).map(Value::Double);
            return value.ok_or("must have 16 hexadecimal digits after `0d`");
        }
        [b'0', b'x' | b'X', ..] => (16, &whole[2..]),
        [b'0', b'b' | b'B', ..] => (2, &whole[2..]),
        _ if text.contains(['.', 'e', 'E']) => {
            return text.parse().map(Value::Double).or(Err(MALFORMED));
        }
        [b'0', ..] => (8, whole),
        _ => (10, whole),
    };
    match u64::from_str_radix(digits, radix) {
        Ok(bits) => Ok(Value::Integer { bits, is_signed: whole == text && bits >> 63 == 0 }),
        Err(error) if *error.kind() == IntErrorKind::PosOverflow => Err("does not fit in 64 bits"),
        Err(_) => Err(MALFORMED),
    }
}

fn precedence(operator: &str) -> Option<u8> {
    Some(match operator {
        "||" => 1,
        "&&" => 2,
        "|" => 3,
        "^" => 4,
        "&" => 5,
        "==" | "!=" => 6,
        "<" | ">" | "<=" | ">=" => 7,
        "<<" | ">>" => 8,
        "+" | "-" => 9,
        "*" | "/" | "%" => 10,
        _ => return None,
    })
}

fn apply(operator: &str, left: Value, right: Value) -> Result<Value, &'static str> {
    use Value::{Double, Integer, Single};
    let (left, left_is_signed, right, right_is_signed) = match (left, right) {
        (Integer { bits, is_signed }, Integer { bits: right, is_signed: right_is_signed }) => {
            (bits, is_signed, right, right_is_signed)
        }
        (Double(left), Double(right)) => return apply_to_doubles(operator, left, right),
        (Single(_), _) | (_, Single(_)) => return Err("cannot take a `0f` literal"),
        _ => return Err("cannot mix an integer with a floating-point number"),
    };
    let is_signed = left_is_signed && right_is_signed;
    let (signed_left, signed_right) = (left as i64, right as i64);
    let (bits, is_signed) = match operator {
        "/" | "%" if right == 0 => return Err("divides by zero"),
        "/" if is_signed => (signed_left.wrapping_div(signed_right) as u64, true),
        "/" => (left / right, false),
        "%" => (left % right, false),
        "*" => (left.wrapping_mul(right), is_signed),
        "+" => (left.wrapping_add(right), is_signed),
        "-" => (left.wrapping_sub(right), is_signed),
        "<<" => (left.wrapping_shl(right as u32), left_is_signed),
        ">>" if left_is_signed => (signed_left.wrapping_shr(right as u32) as u64, true),
        ">>" => (left.wrapping_shr(right as u32), false),
        "&" => (left & right, is_signed),
        "^" => (left ^ right, is_signed),
        "|" => (left | right, is_signed),
        "&&" => return Ok(Value::truth(left != 0 && right != 0)),
        "||" => return Ok(Value::truth(left != 0 || right != 0)),
        _ if is_signed => return compare(operator, signed_left.partial_cmp(&signed_right)),
        _ => return compare(operator, left.partial_cmp(&right)),
    };
    Ok(Integer { bits, is_signed })
}

fn apply_to_doubles(operator: &str, left: f64, right: f64) -> Result<Value, &'static str> {
    let value = match operator {
        "*" => left * right,
        "/" => left / right,
        "+" => left + right,
        "-" => left - right,
        _ => return compare(operator, left.partial_cmp(&right)),
    };
    // Which NaN an operation gives depends on the host.
    Ok(Value::Double(if value.is_nan() { f64::from_bits(0x7ff8 << 48) } else { value }))
}

fn compare(operator: &str, order: Option<Ordering>) -> Result<Value, &'static str> {
    Ok(Value::truth(match operator {
        "==" => order.is_some_and(Ordering::is_eq),
        "!=" => order.is_none_or(Ordering::is_ne),
        "<" => order.is_some_and(Ordering::is_lt),
        ">" => order.is_some_and(Ordering::is_gt),
        "<=" => order.is_some_and(Ordering::is_le),
        ">=" => order.is_some_and(Ordering::is_ge),
        _ => return Err("needs integers"),
    }))
}
