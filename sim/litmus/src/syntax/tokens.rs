//! A test's words, numbers and signs, taken one by one.

use std::fmt::Display;

use crate::Error;

const LONG_SIGNS: [&str; 6] = ["/\\", "\\/", "==", "!=", "<=", ">="];
/// What is passed over: comments, quoted titles, and the settings of other tools.
const ASIDES: [(&str, &str); 3] = [("(*", "*)"), ("\"", "\""), ("<<", ">>")];

#[derive(Clone)]
pub(super) struct Tokens<'a> {
    file: &'a str,
    /// It starts with the next token.
    rest: &'a str,
    /// The next token's line, and the last one's.
    line: u32,
    last_line: u32,
}

fn is_of_a_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_' || letter == '.'
}

impl<'a> Tokens<'a> {
    pub(super) fn new(file: &'a str, text: &'a str) -> Self {
        let mut tokens = Self { file, rest: text, line: 1, last_line: 1 };
        tokens.pass_blanks();
        tokens
    }

    fn pass(&mut self, bytes: usize) {
        self.line += self.rest[..bytes].matches('\n').count() as u32;
        self.rest = &self.rest[bytes..];
    }

    /// An aside that never ends is left, to be refused as a sign.
    fn pass_blanks(&mut self) {
        loop {
            self.pass(self.rest.len() - self.rest.trim_start().len());
            let length = |(open, close): &(&str, &str)| {
                Some(open.len() + self.rest.strip_prefix(open)?.find(close)? + close.len())
            };
            let Some(length) = ASIDES.iter().find_map(length) else { return };
            self.pass(length);
        }
    }

    /// It is empty at the end of the file.
    pub(super) fn peek(&self) -> &'a str {
        let length = match self.rest.find(|letter| !is_of_a_word(letter)) {
            Some(0) if LONG_SIGNS.iter().any(|sign| self.rest.starts_with(sign)) => 2,
            Some(0) => self.rest.ceil_char_boundary(1),
            length => length.unwrap_or(self.rest.len()),
        };
        &self.rest[..length]
    }

    pub(super) fn peek_second(&self) -> &'a str {
        let mut ahead = self.clone();
        ahead.take();
        ahead.peek()
    }

    pub(super) fn take(&mut self) -> &'a str {
        let token = self.peek();
        if !token.is_empty() {
            self.last_line = self.line;
        }
        self.pass(token.len());
        self.pass_blanks();
        token
    }

    pub(super) fn accept(&mut self, token: &str) -> bool {
        let is_next = self.peek().eq_ignore_ascii_case(token);
        if is_next {
            self.take();
        }
        is_next
    }

    pub(super) fn expect(&mut self, token: &str) -> Result<(), Error> {
        if self.accept(token) { Ok(()) } else { Err(self.unexpected(&format!("`{token}`"))) }
    }

    pub(super) fn is_at_number(&self) -> bool {
        self.peek().starts_with(|first: char| first == '-' || first.is_ascii_digit())
    }

    pub(super) fn number(&mut self) -> Result<i64, Error> {
        let sign = if self.accept("-") { "-" } else { "" };
        let number = format!("{sign}{}", self.peek()).parse();
        let number = number.map_err(|_| self.unexpected("a decimal number of up to 64 bits"))?;
        self.take();
        Ok(number)
    }

    /// `what` says what it names.
    pub(super) fn name(&mut self, what: &str) -> Result<&'a str, Error> {
        let starts_well = |first: char| first == '_' || first.is_ascii_alphabetic();
        let is_name = self.peek().starts_with(starts_well) && !self.peek().contains('.');
        if is_name { Ok(self.take()) } else { Err(self.unexpected(what)) }
    }

    /// The line of the token that was taken last.
    pub(super) fn last_line(&self) -> u32 {
        self.last_line
    }

    /// Blames the token that was taken last.
    pub(super) fn error(&self, cause: impl Display) -> Error {
        self.error_at(self.last_line, cause)
    }

    pub(super) fn error_at(&self, line: u32, cause: impl Display) -> Error {
        Error::at(self.file, line, cause)
    }

    /// Blames the next token.
    pub(super) fn unexpected(&self, wanted: &str) -> Error {
        match self.peek() {
            "" => self.error(format!("expected {wanted}, but the file ends")),
            found => {
                let found = found.replace(char::is_control, "\u{FFFD}");
                self.error_at(self.line, format!("expected {wanted}, but found `{found:.40}`"))
            }
        }
    }
}
