//! The words, numbers, strings and marks of an opcode file. Line breaks mean no more than spaces.

use std::fmt;

use super::OpcodeFileError as Error;

const WORD_BYTES_MAX: usize = 64;
const STRING_BYTES_MAX: usize = 1024;
const NESTING_MAX: usize = 16;
const MARKS: [&str; 13] = ["->", "{", "}", "(", ")", "[", "]", ",", ":", "=", "+", "-", "*"];

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token {
    /// In lower case.
    Word(String),
    Number(u64),
    Bytes(Vec<u8>),
    Mark(&'static str),
    /// It is reported when it is reached, since a later format may have other tokens.
    Bad(String),
    End,
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Word(word) => write!(f, "`{word}`"),
            Self::Number(number) => write!(f, "the number {number}"),
            Self::Bytes(_) => f.write_str("a string"),
            Self::Mark(mark) => write!(f, "`{mark}`"),
            Self::Bad(problem) => f.write_str(problem),
            Self::End => f.write_str("the end of the file"),
        }
    }
}

fn word_or_number(word: &str) -> Result<Token, String> {
    let word = word.to_ascii_lowercase();
    if word.len() > WORD_BYTES_MAX {
        return Err(format!("a name or a number may have {WORD_BYTES_MAX} characters"));
    }
    if !word.starts_with(|first: char| first.is_ascii_digit()) {
        return Ok(Token::Word(word));
    }
    let digits = word.replace('_', "");
    let number = match digits.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16),
        None if digits.len() > 1 && digits.starts_with('0') => {
            return Err(format!("`{word}` would be octal in C: leave out the 0, or write 0x"));
        }
        None => digits.parse(),
    };
    number.map(Token::Number).map_err(|_| format!("`{word}` is no 64-bit number"))
}

/// `rest` starts after the opening quote, and is left after the closing one.
fn string(rest: &mut &str) -> Result<Token, String> {
    let (mut bytes, mut letters) = (Vec::new(), rest.chars());
    while bytes.len() <= STRING_BYTES_MAX {
        match letters.next().ok_or("a string must end on its line")? {
            '"' => {
                *rest = letters.as_str();
                return Ok(Token::Bytes(bytes));
            }
            '\\' => {
                let byte = match letters.next() {
                    Some('x') => {
                        let mut digit = || Some(letters.next()?.to_digit(16)? as u8);
                        digit().zip(digit()).map(|(high, low)| 16 * high + low)
                    }
                    Some('0') => Some(0),
                    Some('n') => Some(b'\n'),
                    Some('r') => Some(b'\r'),
                    Some('t') => Some(b'\t'),
                    Some(itself @ ('"' | '\\')) => Some(itself as u8),
                    _ => None,
                };
                bytes.push(byte.ok_or(r#"the escapes are \0, \n, \r, \t, \", \\ and \xNN"#)?);
            }
            char::REPLACEMENT_CHARACTER => {
                return Err(r"a string is not UTF-8: save the file as that, or write \xNN".into());
            }
            letter => bytes.extend(letter.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    Err(format!("a string may have {STRING_BYTES_MAX} bytes"))
}

fn read_line(mut rest: &str, tokens: &mut Vec<Token>) -> Result<(), String> {
    loop {
        rest =
            rest.trim_start_matches(|letter: char| letter.is_whitespace() || letter == '\u{FEFF}');
        let Some(first) = rest.chars().next().filter(|&first| first != '#') else {
            return Ok(());
        };
        let after_word =
            rest.trim_start_matches(|it: char| it.is_ascii_alphanumeric() || it == '_');
        tokens.push(if after_word.len() < rest.len() {
            let word = &rest[..rest.len() - after_word.len()];
            rest = after_word;
            word_or_number(word)?
        } else if first == '"' {
            rest = &rest[1..];
            string(&mut rest)?
        } else {
            let mark = MARKS.into_iter().find(|mark| rest.starts_with(mark));
            let mark = mark.ok_or_else(|| format!("{first:?} means nothing here"))?;
            rest = &rest[mark.len()..];
            Token::Mark(mark)
        });
    }
}

pub(super) struct Tokens {
    /// Each with its line, last first.
    left: Vec<(usize, Token)>,
    /// Of the last that was taken.
    pub(super) line: usize,
    depth: usize,
}

impl Tokens {
    pub(super) fn new(text: &str) -> Self {
        let mut left = Vec::new();
        for (line, text) in (1..).zip(text.replace("\r\n", "\n").split(['\n', '\r'])) {
            let mut tokens = Vec::new();
            let bad = read_line(text, &mut tokens).err().map(Token::Bad);
            left.extend(tokens.into_iter().chain(bad).map(|token| (line, token)));
        }
        left.reverse();
        Self { left, line: 1, depth: 0 }
    }

    pub(super) fn peek(&self) -> &Token {
        self.left.last().map_or(&Token::End, |(_, token)| token)
    }

    pub(super) fn take(&mut self) -> Token {
        let Some((line, token)) = self.left.pop() else { return Token::End };
        self.line = line;
        token
    }

    /// Takes the next token if it is this word or mark.
    pub(super) fn accept(&mut self, text: &str) -> bool {
        let is_next = match self.peek() {
            Token::Word(word) => word == text,
            token => matches!(token, Token::Mark(mark) if *mark == text),
        };
        is_next.then(|| self.take()).is_some()
    }

    /// The same, if a `(` follows.
    pub(super) fn accept_call(&mut self, function: &str) -> bool {
        matches!(self.left[..], [.., (_, Token::Mark("(")), _]) && self.accept(function)
    }

    pub(super) fn error(&self, problem: impl ToString) -> Error {
        Error::Line { line: self.line, problem: problem.to_string() }
    }

    pub(super) fn unexpected(&mut self, wanted: &str) -> Error {
        match self.take() {
            Token::Bad(problem) => self.error(problem),
            found => self.error(format!("expected {wanted}, and found {found}")),
        }
    }

    pub(super) fn require(&mut self, text: &str) -> Result<(), Error> {
        if self.accept(text) { Ok(()) } else { Err(self.unexpected(&format!("`{text}`"))) }
    }

    pub(super) fn word(&mut self, wanted: &str) -> Result<String, Error> {
        let Token::Word(word) = self.peek().clone() else { return Err(self.unexpected(wanted)) };
        self.take();
        Ok(word)
    }

    /// A word that may have hyphens, for which underscores will do.
    pub(super) fn phrase(&mut self, wanted: &str) -> Result<String, Error> {
        let mut phrase = self.word(wanted)?;
        while phrase.len() <= WORD_BYTES_MAX && self.accept("-") {
            phrase += &format!("-{}", self.word(wanted)?);
        }
        Ok(phrase.replace('_', "-"))
    }

    /// What the next phrase stands for in `table`.
    pub(super) fn one_of<T: Copy>(&mut self, what: &str, table: &[(&str, T)]) -> Result<T, Error> {
        let phrase = self.phrase(&format!("a {what}"))?;
        let found = table.iter().find(|(name, _)| *name == phrase);
        found.map(|&(_, value)| value).ok_or_else(|| {
            let names: Vec<_> = table.iter().map(|&(name, _)| name).collect();
            self.error(format!("`{phrase}` is no {what}; there are {}", names.join(", ")))
        })
    }

    pub(super) fn number<T: TryFrom<u64>>(&mut self) -> Result<T, Error> {
        let &Token::Number(number) = self.peek() else { return Err(self.unexpected("a number")) };
        self.take();
        let bits = 8 * size_of::<T>();
        T::try_from(number).map_err(|_| self.error(format!("{number} does not fit in {bits} bits")))
    }

    /// What `inside` reads between two brackets.
    pub(super) fn between<T>(
        &mut self,
        [open, close]: [&str; 2],
        inside: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.require(open)?;
        if self.depth == NESTING_MAX {
            return Err(self.error(format!("brackets may nest {NESTING_MAX} deep")));
        }
        self.depth += 1;
        let value = inside(self)?;
        self.depth -= 1;
        self.require(close).map(|()| value)
    }
}
