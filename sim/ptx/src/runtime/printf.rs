//! CUDA's `vprintf`.
//!
//! The driver hands each conversion to the host's C library, so the text is glibc's. It knows no
//! `.*`, `hh`, `j`, `t`, `z` or `L`, and takes 32 arguments at most. A GPU prints garbage for those,
//! and this prints what C says.

use warpcall_wire::ports::printf::{Format, Packing};

/// For the format, and for the text of one call. A GPU's whole buffer is that large by default.
const BYTES_MAX: usize = 1 << 20;
const COUNTED_ARGUMENTS_MAX: usize = 32;
const STAR_BYTES: usize = 4;

/// The calling thread's memory, by generic address. `None` is a finding, which has been reported.
pub(crate) trait Reader {
    /// An aligned little-endian number of 1, 2, 4 or 8 bytes.
    fn number(&mut self, address: u64, bytes: u32) -> Option<u64>;

    /// Reports that the thread `did` something beyond a limit.
    fn refuse(&mut self, did: &str);
}

/// Returns the text, and what the call returns: how many arguments it took, or -1 with no format.
pub(crate) fn vprintf(
    memory: &mut dyn Reader,
    format: u64,
    mut arguments: u64,
) -> Option<(Vec<u8>, i32)> {
    if format == 0 {
        return Some((Vec::new(), -1));
    }
    let format = string_at(memory, format, usize::MAX)?;
    let (mut rest, mut text, mut taken) = (&format[..], Vec::new(), 0);
    // One conversion at a time, so that only what it uses is read: no padding, and no more of a
    // string than its precision allows.
    while !rest.is_empty() {
        let written;
        (written, rest) = rest.split_at(piece_length(rest));
        let piece = Format::new(written, Packing::Packed);
        let mut values = Vec::new();
        for bytes in argument_sizes(written, piece.argument_bytes()) {
            let address = arguments.checked_next_multiple_of(bytes as u64).unwrap_or(0);
            values.extend(&memory.number(address, bytes as u32)?.to_le_bytes()[..bytes]);
            arguments = address.wrapping_add(bytes as u64);
            taken += 1;
        }
        let string = match piece.string_addresses(&values).next() {
            Some(address) => string_at(memory, address, precision(written, &values))?,
            None => Vec::new(),
        };
        match piece.render(&values, &[string], BYTES_MAX - text.len()) {
            Ok(rendered) => text.extend(rendered),
            Err(_) => return too_long(memory),
        }
    }
    Some((text, taken.min(COUNTED_ARGUMENTS_MAX) as i32))
}

fn too_long<T>(memory: &mut dyn Reader) -> Option<T> {
    memory.refuse(&format!("gives `printf` more than {} MiB in one call", BYTES_MAX >> 20));
    None
}

fn string_at(memory: &mut dyn Reader, address: u64, length_max: usize) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    while bytes.len() < length_max {
        match memory.number(address.wrapping_add(bytes.len() as u64), 1)? as u8 {
            0 => break,
            _ if bytes.len() == BYTES_MAX => return too_long(memory),
            byte => bytes.push(byte),
        }
    }
    Some(bytes)
}

/// Of the conversion, or the plain text, that `format` starts with.
fn piece_length(format: &[u8]) -> usize {
    let end = match format {
        [b'%', rest @ ..] => {
            let letter = rest.iter().position(|byte| !b"-+ #'.*0123456789hljztqL".contains(byte));
            letter.map(|index| index + 2)
        }
        _ => format.iter().position(|&byte| byte == b'%'),
    };
    end.unwrap_or(format.len())
}

/// Those of a conversion's stars and then of its value, which come to `total`.
fn argument_sizes(written: &[u8], total: usize) -> impl Iterator<Item = usize> + use<> {
    let stars = written.iter().filter(|&&byte| byte == b'*').count().min(total / STAR_BYTES);
    let value = total - stars * STAR_BYTES;
    std::iter::repeat_n(STAR_BYTES, stars).chain((value > 0).then_some(value))
}

/// That of a `%s`, whose `values` end with its pointer.
fn precision(written: &[u8], values: &[u8]) -> usize {
    match written.split(|&byte| byte == b'.').nth(1) {
        None => usize::MAX,
        Some([b'*', ..]) => {
            let star = values[..values.len() - size_of::<u64>()].last_chunk().copied();
            star.and_then(|star| i32::from_le_bytes(star).try_into().ok()).unwrap_or(usize::MAX)
        }
        Some(digits) => {
            let digits = digits.iter().map_while(|&byte| char::from(byte).to_digit(10));
            digits.fold(0, |sum, digit| sum.saturating_mul(10).saturating_add(digit as usize))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT: u64 = 1 << 32;
    const ARGUMENTS: u64 = 2 << 32;
    /// Three letters, with no NUL after them.
    const UNTERMINATED: u64 = 3 << 32;
    const ENDLESS: u64 = 4 << 32;

    struct Fake {
        format: Vec<u8>,
        arguments: Vec<u8>,
        refusal: String,
    }

    impl Reader for Fake {
        fn number(&mut self, address: u64, bytes: u32) -> Option<u64> {
            let object = match address & !0xffff_ffff {
                FORMAT => &self.format[..],
                ARGUMENTS => &self.arguments,
                UNTERMINATED => b"abc",
                ENDLESS => return Some(b'x'.into()),
                _ => return None,
            };
            let bytes = object.get(address as u32 as usize..)?.get(..bytes as usize)?;
            Some(bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)))
        }

        fn refuse(&mut self, did: &str) {
            self.refusal = did.to_owned();
        }
    }

    /// The error is the refusal, which is empty for a fault.
    fn print(format: &str, words: &[i32]) -> Result<(String, i32), String> {
        let mut memory = Fake {
            format: [format.as_bytes(), b"\0"].concat(),
            arguments: words.iter().flat_map(|word| word.to_le_bytes()).collect(),
            refusal: String::new(),
        };
        let (text, result) = vprintf(&mut memory, FORMAT, ARGUMENTS).ok_or(memory.refusal)?;
        Ok((String::from_utf8(text).unwrap(), result))
    }

    #[test]
    fn it_prints_and_returns_what_a_gpu_does() {
        for (format, words, text, result) in [
            ("[%*d] %d", &[-5, 1, 2][..], "[1    ] 2", 3),
            ("[%*lld] %hd", &[6, -1, 0, 2, 65537], "[8589934592] 1", 3),
            ("[%s] [%.2s]", &[0; 4], "[(null)] []", 2),
            ("[%5%] [%%d] [%5y] [%5-d] %d %", &[5], "[%] [%d] [%5y] [%5-d] 5 %", 1),
            ("[%c]", &[0, 7], "[\0]", 1),
            ("", &[], "", 0),
        ] {
            assert_eq!(print(format, words), Ok((text.to_owned(), result)), "{format}");
        }
        assert_eq!(print(&"%d".repeat(35), &[1; 35]).unwrap().1, 32);
        let mut memory = Fake { format: vec![], arguments: vec![], refusal: String::new() };
        assert_eq!(vprintf(&mut memory, 0, 0), Some((vec![], -1)));
    }

    #[test]
    fn a_string_is_read_only_up_to_its_precision() {
        assert_eq!(print("%.3s", &[0, 3]), Ok(("abc".to_owned(), 1)));
        assert_eq!(print("%*.*s", &[4, 2, 0, 3]), Ok(("  ab".to_owned(), 3)));
        assert_eq!(print("%.4s", &[0, 3]), Err(String::new()));
    }

    #[test]
    fn a_missing_argument_is_a_fault() {
        assert_eq!(print("%d %d", &[1]), Err(String::new()));
    }

    #[test]
    fn the_limit_is_stated() {
        for (format, words) in [("%*d", [i32::MIN, 1]), ("%2000000d", [1, 0]), ("%s", [0, 4])] {
            assert!(print(format, &words).unwrap_err().contains("more than 1 MiB"), "{format}");
        }
    }
}
