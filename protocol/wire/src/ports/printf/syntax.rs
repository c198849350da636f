//! Cuts a format into literal text and conversions.

/// A stretch of a format.
pub struct Piece<'a> {
    /// Its bytes in the format.
    pub written: &'a [u8],
    /// What they ask for, or `None` if they are printed as they are.
    pub conversion: Option<Conversion>,
}

/// Everything from a `%` to its letter.
pub struct Conversion {
    pub flags: Flags,
    pub width: Option<Amount>,
    pub precision: Option<Amount>,
    pub kind: Kind,
}

/// The flags that change something, and the case of the conversion's letter.
#[derive(Clone, Copy, Default)]
pub struct Flags {
    pub left: bool,
    pub plus: bool,
    pub space: bool,
    pub alternate: bool,
    pub zero: bool,
    pub upper_case: bool,
}

/// A width or a precision.
#[derive(Clone, Copy)]
pub enum Amount {
    /// Saturated, since anything over `i32::MAX` is refused alike.
    Written(u32),
    Star,
}

/// What a letter and its length modifier mean together.
#[derive(Clone, Copy)]
pub enum Kind {
    Signed { bits: u32 },
    Unsigned { bits: u32, radix: Radix },
    Float(Notation),
    Pointer,
    Byte,
    WideCharacter,
    String,
    WideString,
    Count,
    Percent,
}

/// The base of an integer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Radix {
    Binary = 2,
    Octal = 8,
    Decimal = 10,
    Hexadecimal = 16,
}

/// `%f`, `%e`, `%g` or `%a`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Notation {
    Fixed,
    Scientific,
    General,
    Hexadecimal,
}

/// Where one modifier starts another, the longer comes first.
const LENGTH_BITS: [(&[u8], u32); 17] = [
    (b"hh", 8),
    (b"h", 16),
    (b"ll", 64),
    (b"l", 64),
    (b"j", 64),
    (b"z", 64),
    (b"t", 64),
    (b"q", 64),
    (b"L", 64),
    (b"w8", 8),
    (b"w16", 16),
    (b"w32", 32),
    (b"w64", 64),
    (b"wf8", 8),
    (b"wf16", 16),
    (b"wf32", 32),
    (b"wf64", 64),
];

/// The pieces of a format, in order.
pub struct Pieces<'a> {
    rest: &'a [u8],
}

impl<'a> Iterator for Pieces<'a> {
    type Item = Piece<'a>;

    fn next(&mut self) -> Option<Piece<'a>> {
        let start = self.rest;
        let conversion = if self.byte()? == b'%' {
            self.conversion()
        } else {
            self.take_while(|byte| byte != b'%');
            None
        };
        Some(Piece { written: &start[..start.len() - self.rest.len()], conversion })
    }
}

impl<'a> Pieces<'a> {
    /// Starts at the beginning of `format`.
    pub fn new(format: &'a [u8]) -> Self {
        Self { rest: format }
    }

    /// What follows a `%`. A positional conversion ends up unknown, at its `$` or its index.
    fn conversion(&mut self) -> Option<Conversion> {
        let flags = self.take_while(|byte| b"-+ #0'I".contains(&byte));
        let width = self.amount();
        let precision = self.skip(b".").then(|| self.amount().unwrap_or(Amount::Written(0)));
        let first = self.rest.first();
        let mut likely = LENGTH_BITS.iter().filter(|(length, _)| length.first() == first);
        let (length, bits) = likely.find(|it| self.skip(it.0)).copied().unwrap_or((b"", 32));
        let letter = self.byte()?;
        let kind = match letter {
            b'd' | b'i' => Kind::Signed { bits },
            b'b' | b'B' => Kind::Unsigned { bits, radix: Radix::Binary },
            b'o' => Kind::Unsigned { bits, radix: Radix::Octal },
            b'u' => Kind::Unsigned { bits, radix: Radix::Decimal },
            b'x' | b'X' => Kind::Unsigned { bits, radix: Radix::Hexadecimal },
            b'f' | b'F' => Kind::Float(Notation::Fixed),
            b'e' | b'E' => Kind::Float(Notation::Scientific),
            b'g' | b'G' => Kind::Float(Notation::General),
            b'a' | b'A' => Kind::Float(Notation::Hexadecimal),
            b'p' => Kind::Pointer,
            b'c' if length == b"l" => Kind::WideCharacter,
            b'c' => Kind::Byte,
            b's' if length == b"l" => Kind::WideString,
            b's' => Kind::String,
            b'n' => Kind::Count,
            b'%' => Kind::Percent,
            _ => return None,
        };
        let flags = Flags {
            left: flags.contains(&b'-'),
            plus: flags.contains(&b'+'),
            space: flags.contains(&b' '),
            alternate: flags.contains(&b'#'),
            zero: flags.contains(&b'0'),
            upper_case: letter.is_ascii_uppercase(),
        };
        Some(Conversion { flags, width, precision, kind })
    }

    fn amount(&mut self) -> Option<Amount> {
        if self.skip(b"*") {
            return Some(Amount::Star);
        }
        let digits = self.take_while(|byte| byte.is_ascii_digit());
        let digits = digits.iter().map(|digit| u32::from(digit - b'0'));
        digits
            .reduce(|sum, digit| sum.saturating_mul(10).saturating_add(digit))
            .map(Amount::Written)
    }

    fn byte(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    fn skip(&mut self, prefix: &[u8]) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let count = self.rest.iter().take_while(|&&byte| wanted(byte)).count();
        let (taken, rest) = self.rest.split_at(count);
        self.rest = rest;
        taken
    }
}
