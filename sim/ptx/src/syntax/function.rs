//! Functions, and the statements of their bodies.

use std::collections::BTreeSet;

use super::Parsed;
use super::parser::{Parser, quoted};
use super::token::Kind;
use super::tree::{Function, Statement, Variable};
use crate::error::Mistake;

/// In a whole file. A few bytes can name a range, so nothing else would bound the work.
const RANGED_LABELS_MAX: u64 = 1 << 20;

/// A label, or with a count the stem of a range: `L<2>` is `L0, L1`.
type Target<'a> = (&'a str, Option<u32>);

#[derive(Default)]
struct Body<'a> {
    statements: Vec<Statement<'a>>,
    /// The targets of the `.branchtargets` at each index, which may name labels yet to come.
    tables: Vec<(usize, Vec<Target<'a>>)>,
}

impl<'a> Parser<'a> {
    /// From its `.entry` or `.func`.
    pub(super) fn function(&mut self, is_extern: bool) -> Parsed<()> {
        let mut function = self.signature()?;
        if self.is("{") && !is_extern {
            function.body = Some(self.body(function.name)?);
        } else if !self.eat(";") {
            return Err(self.expected(if is_extern { "`;`" } else { "`{` or `;`" }));
        }
        self.file.functions.push(function);
        Ok(())
    }

    /// From its `.entry`, `.func` or `.callprototype`.
    fn signature(&mut self) -> Parsed<Function<'a>> {
        let keyword = self.advance();
        let is_entry = keyword.text == ".entry";
        self.attributes()?;
        let mut function = Function {
            line: keyword.line,
            is_entry,
            returns: if is_entry { Vec::new() } else { self.parameters()? },
            name: self.take(Kind::Word, "a function's name")?,
            parameters: self.parameters()?,
            block_max: None,
            block_required: None,
            body: None,
        };
        loop {
            if self.eat(".maxntid") {
                function.block_max = Some(self.shape()?);
            } else if self.eat(".reqntid") {
                function.block_required = Some(self.shape()?);
            } else if !self.tuning()? {
                return Ok(function);
            }
        }
    }

    fn parameters(&mut self) -> Parsed<Vec<Variable<'a>>> {
        if self.eat("(") { self.list_until(")", Self::parameter) } else { Ok(Vec::new()) }
    }

    fn shape(&mut self) -> Parsed<[u32; 3]> {
        let given = self.separated(|parser| parser.count("a size"))?;
        if given.len() > 3 || given.contains(&0) {
            return Err(self.mistake("a shape has up to three sizes, and none is 0"));
        }
        Ok(std::array::from_fn(|axis| given.get(axis).copied().unwrap_or(1)))
    }

    /// Skips a directive that changes no result of a supported instruction, if one is next.
    fn tuning(&mut self) -> Parsed<bool> {
        match self.current.text {
            ".pragma" => self.pragma()?,
            ".noreturn" | ".explicitcluster" | ".blocksareclusters" => _ = self.advance(),
            ".reqnctapercluster" => {
                self.advance();
                self.shape()?;
            }
            ".maxnreg"
            | ".local_maxnreg"
            | ".minnctapersm"
            | ".maxnctapersm"
            | ".maxclusterrank"
            | ".abi_preserve"
            | ".abi_preserve_control" => {
                self.advance();
                self.count("a number")?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn body(&mut self, name: &str) -> Parsed<Vec<Statement<'a>>> {
        let line = self.advance().line;
        let (mut body, mut depth) = (Body::default(), 0);
        loop {
            if self.eat("{") {
                depth += 1;
                body.statements.push(Statement::OpenScope);
            } else if self.eat("}") {
                if depth == 0 {
                    return body.finish();
                }
                depth -= 1;
                body.statements.push(Statement::CloseScope);
            } else if !self.statement(&mut body)? {
                let end = format!("the `}}` that ends {} from line {line}", quoted(name));
                return Err(self.expected(&format!("a statement or {end}")));
            }
        }
    }

    /// Returns whether one was next.
    fn statement(&mut self, body: &mut Body<'a>) -> Parsed<bool> {
        if self.current.kind == Kind::Word && self.peek().text == ":" {
            self.labelled(body)?;
        } else if self.current.kind == Kind::Word || self.is("@") {
            body.statements.push(Statement::Instruction(self.instruction()?));
        } else if self.is(".loc") {
            body.statements.push(self.location()?);
        } else if !self.annotation()? {
            let is_extern = self.linkage();
            if self.is(".func") {
                // It may be declared here, but not defined.
                self.function(true)?;
            } else if self.starts_variable() {
                let variables = self.variables(is_extern)?;
                body.statements.extend(variables.into_iter().map(Statement::Variable));
            } else {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn labelled(&mut self, body: &mut Body<'a>) -> Parsed<()> {
        let label = self.advance();
        let (line, name) = (label.line, label.text);
        self.advance();
        if self.is(".callprototype") {
            self.signature()?;
        } else if self.eat(".calltargets") {
            self.separated(|parser| parser.take(Kind::Word, "a function's name"))?;
        } else if self.eat(".branchtargets") {
            body.tables.push((body.statements.len(), self.separated(Self::branch_target)?));
            body.statements.push(Statement::BranchTargets { line, name, labels: Vec::new() });
        } else {
            body.statements.push(Statement::Label { line, name });
            return Ok(());
        }
        self.expect(";")
    }

    fn branch_target(&mut self) -> Parsed<Target<'a>> {
        let (name, count) = (self.take(Kind::Word, "a label")?, self.numbered()?);
        // A long stem costs as much as many short ones.
        self.ranged_labels += u64::from(count.unwrap_or(0)) * name.len().div_ceil(64) as u64;
        if self.ranged_labels > RANGED_LABELS_MAX {
            let cause = format!("ranges name more labels than the limit of {RANGED_LABELS_MAX}");
            return Err(self.mistake(cause));
        }
        Ok((name, count))
    }
}

impl<'a> Body<'a> {
    fn finish(mut self) -> Parsed<Vec<Statement<'a>>> {
        // The tree borrows each name, and those in a range are spelt out only where they are defined.
        let label = |statement: &Statement<'a>| match *statement {
            Statement::Label { name, .. } => Some(name),
            _ => None,
        };
        let defined: BTreeSet<&str> = self.statements.iter().filter_map(label).collect();
        for (index, targets) in self.tables {
            let Statement::BranchTargets { line, labels, .. } = &mut self.statements[index] else {
                continue;
            };
            for (name, count) in targets {
                labels.extend(count.is_none().then_some(name));
                for name in (0..count.unwrap_or(0)).map(|number| format!("{name}{number}")) {
                    labels.push(defined.get(name.as_str()).ok_or_else(|| Mistake {
                        line: *line,
                        cause: format!("there is no label {}", quoted(&name)),
                    })?);
                }
            }
        }
        Ok(self.statements)
    }
}
