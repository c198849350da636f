//! What a format should take and print, worked out with a regular expression and glibc.

use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};
use warpcall_wire::ports::printf::Packing;

use super::argument::Argument::{self, Double, Int, Long, Text};

/// glibc spends time and memory on a width or a precision, even to count.
const AMOUNT_MAX: u64 = 5000;

/// Literal text, or a `%` and everything up to what should be its letter.
static PIECE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?xs-u) [^%]+ | % (?<flags> [-+\x20\#0'I]* ) (?<width> \* | [0-9]+ )?
        (?: \. (?<precision> \* | [0-9]* ) )?
        (?<length> hh | ll | [hljztqL] | wf? (?: 8 | 16 | 32 | 64 ) )? (?<letter> . )?";
    Regex::new(pattern).expect("the pattern is valid")
});

pub struct Expected {
    pub argument_bytes: usize,
    pub addresses: Vec<u64>,
    /// `None` if neither C nor the wire defines some conversion, or it is too wide to ask glibc.
    pub text: Option<Vec<u8>>,
}

impl Expected {
    pub fn of(format: &[u8], packing: Packing, arguments: &[u8], strings: &[Vec<u8>]) -> Self {
        let mut walk = Walk { packing, arguments, strings, taken: 0, addresses: Vec::new() };
        // Every piece takes its arguments, even after one that has no defined text.
        let pieces: Vec<_> = PIECE.captures_iter(format).map(|piece| walk.print(&piece)).collect();
        let text = pieces.into_iter().collect::<Option<Vec<_>>>().map(|pieces| pieces.concat());
        Self { argument_bytes: walk.taken, addresses: walk.addresses, text }
    }
}

/// A conversion's parts as they are written.
struct Conversion<'a> {
    flags: &'a str,
    width: &'a str,
    precision: Option<&'a str>,
    length: &'a str,
    letter: char,
}

impl<'a> Conversion<'a> {
    fn of(piece: &Captures<'a>) -> Option<Self> {
        let part = |name| str::from_utf8(piece.name(name)?.as_bytes()).ok();
        Some(Self {
            letter: part("letter")?.chars().find(|&c| "dibBouxXfFeEgGaApcsn%".contains(c))?,
            flags: part("flags")?,
            width: part("width").unwrap_or(""),
            precision: part("precision"),
            length: part("length").unwrap_or(""),
        })
    }

    /// The modifier of the host's integer type that is as wide as the device's.
    fn integer_length(&self) -> &'static str {
        match self.length {
            "hh" | "w8" | "wf8" => "hh",
            "h" | "w16" | "wf16" => "h",
            "" | "w32" | "wf32" => "",
            _ => "ll",
        }
    }

    /// The same conversion for the host, if C or glibc's manual defines it.
    fn for_host(&self) -> Option<String> {
        let (flags, has_precision, length) = match (self.letter, self.length) {
            ('d' | 'i' | 'u', _) => ("-+ 0'I", true, self.integer_length()),
            ('b' | 'B' | 'o' | 'x' | 'X', _) => ("-+ 0#", true, self.integer_length()),
            ('f' | 'F' | 'g' | 'G', "" | "l" | "L") => ("-+ 0#'", true, ""),
            ('e' | 'E' | 'a' | 'A', "" | "l" | "L") => ("-+ 0#", true, ""),
            ('s', "") => ("-+ ", true, ""),
            ('c' | 'p', "") => ("-+ ", false, ""),
            ('%', "") if self.width.is_empty() => ("", false, ""),
            _ => return None,
        };
        let is_defined = self.flags.chars().all(|flag| flags.contains(flag))
            && (has_precision || self.precision.is_none());
        let precision = self.precision.map(|digits| format!(".{digits}")).unwrap_or_default();
        is_defined
            .then(|| format!("%{}{}{precision}{length}{}", self.flags, self.width, self.letter))
    }
}

struct Walk<'a> {
    packing: Packing,
    arguments: &'a [u8],
    strings: &'a [Vec<u8>],
    taken: usize,
    addresses: Vec<u64>,
}

impl Walk<'_> {
    fn print(&mut self, piece: &Captures) -> Option<Vec<u8>> {
        let Some(conversion) = Conversion::of(piece) else {
            return Some(piece[0].to_vec());
        };
        let (mut arguments, mut is_small) = (Vec::new(), true);
        for amount in [conversion.width, conversion.precision.unwrap_or("")] {
            let size = match amount {
                "" => 0,
                "*" => {
                    let star = self.int();
                    arguments.push(Int(star));
                    star.unsigned_abs().into()
                }
                digits => digits.parse().unwrap_or(u64::MAX),
            };
            is_small &= size <= AMOUNT_MAX;
        }
        let value = self.value(&conversion);
        match (conversion.letter, conversion.length, value) {
            _ if !is_small => None,
            ('n', ..) => Some(Vec::new()),
            ('s', "l", _) => Some(piece[0].to_vec()),
            ('s', _, None) => None,
            (.., value) => {
                arguments.extend(value);
                glibc(&conversion.for_host()?, &arguments)
            }
        }
    }

    /// `None` for `%%` and for a null string.
    fn value(&mut self, conversion: &Conversion) -> Option<Argument> {
        Some(match (conversion.letter, conversion.length) {
            ('%', _) => return None,
            ('c', _) => Int(self.int()),
            ('p' | 'n', _) | ('s', "l") => Long(self.long()),
            ('s', _) => {
                let address = self.take().map(u64::from_le_bytes).filter(|&at| at != 0)?;
                let string = self.strings.get(self.addresses.len()).into_iter().flatten();
                self.addresses.push(address);
                Text(string.copied().take_while(|&byte| byte != 0).collect())
            }
            (letter, _) if "fFeEgGaA".contains(letter) => {
                Double(self.take().map_or(-1.0, f64::from_le_bytes))
            }
            _ if conversion.integer_length() == "ll" => Long(self.long()),
            _ => Int(self.int()),
        })
    }

    fn int(&mut self) -> i32 {
        self.take().map_or(-1, i32::from_le_bytes)
    }

    fn long(&mut self) -> i64 {
        self.take().map_or(-1, i64::from_le_bytes)
    }

    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        if self.packing == Packing::Aligned {
            self.taken = self.taken.next_multiple_of(N);
        }
        self.taken += N;
        self.arguments.get(self.taken - N..self.taken)?.try_into().ok()
    }
}

/// What glibc prints for one conversion, if this machine has one that can be asked.
fn glibc(conversion: &str, arguments: &[Argument]) -> Option<Vec<u8>> {
    cfg_select! {
        all(
            target_os = "linux",
            target_env = "gnu",
            any(target_arch = "x86_64", target_arch = "aarch64"),
        ) => {
            use super::snprintf::{glibc_prints_binary, snprintf};
            (!conversion.ends_with(['b', 'B']) || glibc_prints_binary())
                .then(|| snprintf(conversion, arguments))
        }
        _ => {
            _ = (conversion, arguments);
            None
        }
    }
}
