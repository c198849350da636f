//! Prints integers and pointers.

use super::output::{Field, Output, Style};
use super::syntax::Radix;
use super::{TooLong, text};

/// `%d` and `%i`.
pub fn signed(output: &mut Output, style: Style, value: i64) -> Result<(), TooLong> {
    number(output, style, style.sign(value < 0), value.unsigned_abs(), Radix::Decimal)
}

/// `%b`, `%o`, `%u` and `%x`.
pub fn unsigned(
    output: &mut Output,
    style: Style,
    value: u64,
    radix: Radix,
) -> Result<(), TooLong> {
    number(output, style, b"", value, radix)
}

/// `%p`, which in glibc is `%#lx` that also heeds the sign flags.
pub fn pointer(output: &mut Output, mut style: Style, address: u64) -> Result<(), TooLong> {
    if address == 0 {
        return text::whole(output, style, b"(nil)");
    }
    style.flags.alternate = true;
    number(output, style, style.sign(false), address, Radix::Hexadecimal)
}

fn number(
    output: &mut Output,
    style: Style,
    sign: &[u8],
    magnitude: u64,
    radix: Radix,
) -> Result<(), TooLong> {
    let Style { flags, precision, .. } = style;
    let mut buffer = [0; u64::BITS as usize];
    let body = significant_digits(&mut buffer, magnitude, radix, flags.upper_case);
    let prefix: &[u8] = match (radix, flags.upper_case) {
        _ if !flags.alternate || magnitude == 0 => b"",
        (Radix::Binary, false) => b"0b",
        (Radix::Binary, true) => b"0B",
        (Radix::Hexadecimal, false) => b"0x",
        (Radix::Hexadecimal, true) => b"0X",
        (Radix::Octal | Radix::Decimal, _) => b"",
    };
    let zeros_min = usize::from(flags.alternate && radix == Radix::Octal);
    let leading_zeros = precision.unwrap_or(1).saturating_sub(body.len()).max(zeros_min);
    let may_pad_with_zeros = precision.is_none();
    let field = Field { sign, prefix, leading_zeros, body, may_pad_with_zeros, ..Field::default() };
    output.push_field(style, field)
}

/// Zero has none: its digit comes from the precision.
fn significant_digits(buffer: &mut [u8], mut value: u64, radix: Radix, upper_case: bool) -> &[u8] {
    let alphabet = if upper_case { b"0123456789ABCDEF" } else { b"0123456789abcdef" };
    let mut start = buffer.len();
    while value != 0 {
        start -= 1;
        // Dividing by a constant is several times as fast.
        let rest =
            if radix == Radix::Decimal { value / 10 } else { value >> (radix as u32).ilog2() };
        buffer[start] = alphabet[(value - rest * radix as u64) as usize];
        value = rest;
    }
    &buffer[start..]
}
