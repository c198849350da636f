//! What stands outside functions, and debugging directives.

use super::Parsed;
use super::parser::{Parser, quoted};
use super::token::Kind;
use super::tree::{Alias, File, Position, Statement};
use crate::error::Mistake;
use crate::types::Space;

impl<'a> Parser<'a> {
    pub(super) fn file(mut self) -> Parsed<File<'a>> {
        self.header()?;
        while self.current.kind != Kind::End {
            self.top_level()?;
        }
        Ok(self.file)
    }

    fn header(&mut self) -> Parsed<()> {
        if !self.eat(".version") {
            return Err(self.expected("`.version`, with which PTX starts"));
        }
        let version = self.take(Kind::Number, "a version such as `8.0`")?;
        let is_number = |part: &str| part.parse::<u32>().is_ok();
        if !version.split_once('.').is_some_and(|it| is_number(it.0) && is_number(it.1)) {
            return Err(self.mistake(format!("{} is not a version such as `8.0`", quoted(version))));
        }
        if !self.is(".target") {
            return Err(self.expected("`.target`"));
        }
        self.target()?;
        if self.eat(".address_size") {
            match self.count("an address size")? {
                64 => {}
                32 => return Err(self.mistake("32-bit PTX is not supported: compile with `-m64`")),
                size => return Err(self.mistake(format!("`.address_size` is {size}, not 64"))),
            }
        }
        Ok(())
    }

    fn target(&mut self) -> Parsed<()> {
        self.advance();
        for target in self.separated(|it| it.take(Kind::Word, "a target such as `sm_75`"))? {
            let model = target.strip_prefix("sm_").or(target.strip_prefix("compute_"));
            let is_model =
                model.is_some_and(|it| it.trim_end_matches(['a', 'f']).parse::<u16>().is_ok());
            let is_option = matches!(target, "debug" | "texmode_unified" | "texmode_independent");
            if !(is_model || is_option) {
                let cause = format!("{} is not a target such as `sm_75`", quoted(target));
                return Err(self.mistake(cause));
            }
        }
        Ok(())
    }

    fn top_level(&mut self) -> Parsed<()> {
        if self.annotation()? {
            return Ok(());
        }
        if self.eat(".alias") {
            let line = self.previous.line;
            let name = self.take(Kind::Word, "the alias's name")?;
            self.expect(",")?;
            let function = self.take(Kind::Word, "a function's name")?;
            self.file.aliases.push(Alias { line, name, function });
            return self.expect(";");
        }
        if self.is(".loc") {
            return self.location().map(drop);
        }
        let is_extern = self.linkage();
        if self.is(".entry") || self.is(".func") {
            return self.function(is_extern);
        }
        if !self.starts_variable() {
            return Err(self.expected("a function, a variable or a directive"));
        }
        for variable in self.variables(is_extern)? {
            if matches!(variable.space, Space::Register | Space::Parameter) {
                let cause = format!("{} must be declared in a function", quoted(variable.name));
                return Err(Mistake { line: variable.line, cause });
            }
            self.file.variables.push(variable);
        }
        Ok(())
    }

    /// Whether it is `.extern`. The others differ only to a linker.
    pub(super) fn linkage(&mut self) -> bool {
        !(self.eat(".visible") || self.eat(".weak") || self.eat(".common")) && self.eat(".extern")
    }

    /// Takes a directive that may stand in a function or outside, if one is next.
    pub(super) fn annotation(&mut self) -> Parsed<bool> {
        match self.current.text {
            ".pragma" => self.pragma()?,
            ".file" => self.source()?,
            ".target" => self.target()?,
            ".section" => self.section()?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub(super) fn pragma(&mut self) -> Parsed<()> {
        self.advance();
        self.separated(|parser| parser.take(Kind::String, "a string"))?;
        self.expect(";")
    }

    fn source(&mut self) -> Parsed<()> {
        self.advance();
        let number = self.count("a file's number")?;
        let mut path = unescaped(self.take(Kind::String, "a file's name in quotes")?);
        // Some versions of LLVM give the folder first.
        if self.current.kind == Kind::String {
            let name = unescaped(self.advance().text);
            path = if name.starts_with('/') { name } else { format!("{path}/{name}") };
        }
        while self.eat(",") {
            self.take(Kind::Number, "the file's time or size")?;
        }
        self.file.sources.insert(number, path);
        Ok(())
    }

    fn section(&mut self) -> Parsed<()> {
        let line = self.advance().line;
        self.take(Kind::Dotted, "a section's name")?;
        self.expect("{")?;
        while !self.eat("}") {
            if matches!(self.current.kind, Kind::End | Kind::Invalid(_)) || self.is("{") {
                return Err(self.expected(&format!("the `}}` of the section on line {line}")));
            }
            self.advance();
        }
        Ok(())
    }

    pub(super) fn location(&mut self) -> Parsed<Statement<'a>> {
        self.advance();
        let at = self.position()?;
        let mut inlined_at = None;
        while self.eat(",") {
            if self.eat("inlined_at") {
                inlined_at = Some(self.position()?);
            } else if self.eat("function_name") {
                if !self.eat(".debug_str") {
                    self.take(Kind::Word, "a label")?;
                }
                self.offset()?;
            } else {
                return Err(self.expected("`function_name` or `inlined_at`"));
            }
        }
        Ok(Statement::Position { at, inlined_at })
    }

    fn position(&mut self) -> Parsed<Position> {
        Ok(Position {
            file: self.count("a file's number")?,
            line: self.count("a line number")?,
            column: self.count("a column number")?,
        })
    }
}

/// LLVM writes each byte that is not ASCII in octal.
fn unescaped(string: &str) -> String {
    let mut rest = &string.as_bytes()[1..string.len() - 1];
    let mut bytes = Vec::new();
    loop {
        let (byte, length) = match *rest {
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', ..] => {
                ((high & 7) << 6 | (middle & 7) << 3 | low & 7, 4)
            }
            [b'\\', escaped @ (b'\\' | b'"'), ..] => (escaped, 2),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}
