//! The position in the tokens, and the steps and complaints that every rule uses.

use super::Parsed;
use super::token::{Kind, Token, Tokens};
use super::tree::File;
use crate::error::Mistake;

/// Of brackets and operators, which are read by recursion.
pub(super) const NESTING_MAX: usize = 64;
const QUOTED_CHARACTERS_MAX: usize = 60;

pub(super) struct Parser<'a> {
    tokens: Tokens<'a>,
    pub(super) previous: Token<'a>,
    pub(super) current: Token<'a>,
    nesting: usize,
    /// How many labels the ranges in `.branchtargets` have stood for.
    pub(super) ranged_labels: u64,
    pub(super) file: File<'a>,
}

impl<'a> Parser<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let mut tokens = Tokens::new(text);
        let previous = Token { kind: Kind::End, text: "", start: 0, line: 1 };
        let current = tokens.next();
        Self { tokens, previous, current, nesting: 0, ranged_labels: 0, file: File::default() }
    }

    pub(super) fn advance(&mut self) -> Token<'a> {
        self.previous = std::mem::replace(&mut self.current, self.tokens.next());
        self.previous
    }

    /// The token after the current one.
    pub(super) fn peek(&self) -> Token<'a> {
        { self.tokens }.next()
    }

    /// The text from the start of `first` to the end of the last token taken.
    pub(super) fn text_since(&self, first: Token<'a>) -> &'a str {
        &self.tokens.text[first.start..self.previous.end()]
    }

    pub(super) fn is(&self, text: &str) -> bool {
        self.current.text == text
    }

    pub(super) fn eat(&mut self, text: &str) -> bool {
        self.is(text).then(|| self.advance()).is_some()
    }

    pub(super) fn expect(&mut self, text: &str) -> Parsed<()> {
        match self.eat(text) {
            true => Ok(()),
            false => Err(self.lacks(&format!("`{text}`"))),
        }
    }

    pub(super) fn take(&mut self, kind: Kind, what: &str) -> Parsed<&'a str> {
        match self.current.kind == kind {
            true => Ok(self.advance().text),
            false => Err(self.expected(what)),
        }
    }

    /// One or more, between commas.
    pub(super) fn separated<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// None or more, between commas, and then `close`.
    pub(super) fn list_until<T>(
        &mut self,
        close: &str,
        item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let items = if self.is(close) { Vec::new() } else { self.separated(item)? };
        match self.eat(close) {
            true => Ok(items),
            false => Err(self.lacks(&format!("`,` or `{close}`"))),
        }
    }

    /// Every cycle among the rules passes through here.
    pub(super) fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.nesting == NESTING_MAX {
            return Err(self.mistake(format!("nesting is deeper than the limit of {NESTING_MAX}")));
        }
        self.nesting += 1;
        let result = rule(self);
        self.nesting -= 1;
        result
    }

    /// Something is wrong with what was just taken.
    pub(super) fn mistake(&self, cause: impl Into<String>) -> Mistake {
        Mistake { line: self.previous.line, cause: cause.into() }
    }

    /// The current token is the wrong one.
    pub(super) fn expected(&self, what: &str) -> Mistake {
        let Token { kind, text, line, .. } = self.current;
        let after = match self.previous.text {
            "" => String::new(),
            previous => format!(" after {}", quoted(previous)),
        };
        match kind {
            Kind::Invalid(reason) => Mistake { line, cause: format!("{} {reason}", quoted(text)) },
            Kind::End => self.mistake(format!("expected {what}{after}, found the end of the file")),
            _ => Mistake { line, cause: format!("expected {what}{after}, found {}", quoted(text)) },
        }
    }

    /// Punctuation is missing, which belongs on the line of what it would follow.
    fn lacks(&self, what: &str) -> Mistake {
        match self.current.kind {
            Kind::Invalid(_) => self.expected(what),
            _ => self.mistake(self.expected(what).cause),
        }
    }
}

/// A file's own text in a message: short, and with nothing that a terminal would obey or hide.
pub(super) fn quoted(text: &str) -> String {
    let mut quoted = String::from("`");
    for (index, character) in text.chars().enumerate() {
        match character {
            _ if index == QUOTED_CHARACTERS_MAX => return quoted + "...`",
            ' '..='~' => quoted.push(character),
            _ => quoted.extend(character.escape_unicode()),
        }
    }
    quoted + "`"
}
