//! Cuts text into tokens.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// `add`, `%r1`, `$L__BB0_1`, `_`.
    Word,
    /// `.reg`, `.2d`, `.L2::128B`.
    Dotted,
    /// Anything that starts as a number does.
    Number,
    /// With its quotes.
    String,
    Punctuation,
    /// No token can be read here, for this reason. No rule accepts it, so it gets reported.
    Invalid(&'static str),
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub(super) kind: Kind,
    pub(super) text: &'a str,
    pub(super) start: usize,
    pub(super) line: u32,
}

impl Token<'_> {
    pub(super) fn end(self) -> usize {
        self.start + self.text.len()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Tokens<'a> {
    pub(super) text: &'a str,
    at: usize,
    line: u32,
}

impl<'a> Tokens<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text, at: 0, line: 1 }
    }

    pub(super) fn next(&mut self) -> Token<'a> {
        self.skip_blanks();
        let (kind, length) = self.measure();
        let start = self.at;
        self.at += length;
        Token { kind, text: &self.text[start..self.at], start, line: self.line }
    }

    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    fn skip_blanks(&mut self) {
        loop {
            let rest = self.rest();
            let line_length = || run(rest, |byte| byte != b'\n');
            let length = match rest {
                [b' ' | b'\t' | b'\r' | b'\n' | b'\x0b' | b'\x0c', ..] => 1,
                [b'/', b'/', ..] => line_length(),
                [b'@', b'@', ..] if rest.starts_with(b"@@DWARF") => line_length(),
                // What the C preprocessor leaves behind.
                [b'#', b' ', b'0'..=b'9', ..] => line_length(),
                [b'#', ..] if rest.starts_with(b"#line ") => line_length(),
                [b'/', b'*', ..] => match self.text[self.at + 2..].find("*/") {
                    Some(inside) => inside + 4,
                    None => return,
                },
                _ => return,
            };
            self.line += rest[..length].iter().filter(|&&byte| byte == b'\n').count() as u32;
            self.at += length;
        }
    }

    fn measure(&self) -> (Kind, usize) {
        let rest = self.rest();
        // The dot in `tex.2d` starts a modifier, and that in `, .5` a number.
        let follows_word = || self.text.as_bytes()[..self.at].last().is_some_and(|&it| is_word(it));
        match *rest {
            [] => (Kind::End, 0),
            [b'0'..=b'9', ..] => (Kind::Number, number_length(rest)),
            [b'.', b'0'..=b'9', ..] if !follows_word() => (Kind::Number, number_length(rest)),
            [b'.', next, ..] if is_word(next) => (Kind::Dotted, dotted_length(rest)),
            [b'%', next, ..] if is_word(next) => (Kind::Word, 1 + run(&rest[1..], is_word)),
            [first, ..] if is_word(first) => (Kind::Word, run(rest, is_word)),
            [b'"', ..] => match string_length(rest) {
                Some(length) => (Kind::String, length),
                None => (Kind::Invalid("starts a string that does not end on its line"), 1),
            },
            [b'/', b'*', ..] => (Kind::Invalid("starts a comment that never ends"), 2),
            [b'#', ..] => (Kind::Invalid("needs the C preprocessor: run `cpp` first"), 1),
            [b'<' | b'>' | b'=' | b'!', b'=', ..] => (Kind::Punctuation, 2),
            [first @ (b'<' | b'>' | b'&' | b'|'), next, ..] if next == first => {
                (Kind::Punctuation, 2)
            }
            [first, ..] if b"{}[]()<>,;:@!~+-*/%&|^?=".contains(&first) => (Kind::Punctuation, 1),
            _ => {
                let length = self.text[self.at..].chars().next().map_or(0, char::len_utf8);
                (Kind::Invalid("cannot appear outside a comment or a string"), length)
            }
        }
    }
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$'
}

fn run(bytes: &[u8], wanted: impl Fn(u8) -> bool) -> usize {
    bytes.iter().take_while(|&&byte| wanted(byte)).count()
}

fn dotted_length(bytes: &[u8]) -> usize {
    let mut length = 1;
    loop {
        // A modifier has no `$` or `%`, so a name that starts with one may follow it at once.
        length += run(&bytes[length..], |byte| is_word(byte) && (byte != b'$' || length == 1));
        match bytes[length..] {
            [b':', b':', next, ..] if is_word(next) => length += 2,
            _ => return length,
        }
    }
}

fn number_length(bytes: &[u8]) -> usize {
    let mut length = run(bytes, |byte| byte.is_ascii_digit());
    if bytes.get(length) == Some(&b'.') {
        length += 1 + run(&bytes[length + 1..], |byte| byte.is_ascii_digit());
    }
    if let [b'e' | b'E', b'+' | b'-', ..] = bytes[length..] {
        length += 2;
    }
    length + run(&bytes[length..], is_word)
}

fn string_length(bytes: &[u8]) -> Option<usize> {
    let mut length = 1;
    loop {
        length += match bytes[length..] {
            [] | [b'\n', ..] => return None,
            [b'"', ..] => return Some(length + 1),
            [b'\\', b'"' | b'\\', ..] => 2,
            _ => 1,
        };
    }
}
