//! Finding an expression, or a run of statements, in Rust source.

use std::collections::btree_map::{BTreeMap, Entry};
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};
use quote::ToTokens;
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{Block, Expr, ImplItemFn, ItemFn, Stmt};

/// A node of a file's syntax tree. Two sites are therefore apart, or one holds the other.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    pub bytes: Range<usize>,
    pub is_statement: bool,
}

impl Site {
    pub fn of(expression: &Expr) -> Self {
        Self { bytes: expression.span().byte_range(), is_statement: false }
    }
}

/// The workspace's files, each parsed once.
pub struct Sources {
    root: PathBuf,
    parsed: BTreeMap<PathBuf, syn::File>,
}

impl Sources {
    pub fn new(root: &Path) -> Self {
        Self { root: root.to_owned(), parsed: BTreeMap::new() }
    }

    pub fn parse(&mut self, file: &Path) -> anyhow::Result<&syn::File> {
        Ok(match self.parsed.entry(file.to_owned()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let text = fs::read_to_string(self.root.join(file))
                    .with_context(|| format!("cannot read {file:?}"))?;
                new.insert(syn::parse_file(&text).map_err(|error| anyhow!("{file:?}: {error}"))?)
            }
        })
    }
}

fn statements(code: &str) -> anyhow::Result<Vec<Stmt>> {
    Block::parse_within.parse_str(code).map_err(|error| anyhow!("`{code}` is not Rust: {error}"))
}

fn print(nodes: &[impl ToTokens]) -> String {
    quote::quote!(#(#nodes)*).to_string()
}

/// `code`, the inside of a block, without its comments and line breaks.
pub fn on_one_line(code: &str) -> anyhow::Result<String> {
    statements(code).map(|statements| print(&statements))
}

/// Without what rustfmt may change: whitespace, and commas before a closing bracket.
fn essence(nodes: &[impl ToTokens]) -> String {
    let tokens: String = print(nodes).split_whitespace().collect();
    tokens.replace(",)", ")").replace(",]", "]").replace(",}", "}")
}

struct Search<'a> {
    function: &'a str,
    is_inside: bool,
    wanted: String,
    statement_count: usize,
    found: Vec<Site>,
}

impl Search<'_> {
    fn enter(&mut self, name: &syn::Ident, body: &Block) {
        let was_inside = self.is_inside;
        self.is_inside |= name == self.function;
        self.visit_block(body);
        self.is_inside = was_inside;
    }
}

impl Visit<'_> for Search<'_> {
    fn visit_item_fn(&mut self, function: &ItemFn) {
        self.enter(&function.sig.ident, &function.block);
    }

    fn visit_impl_item_fn(&mut self, function: &ImplItemFn) {
        self.enter(&function.sig.ident, &function.block);
    }

    fn visit_block(&mut self, block: &Block) {
        for run in block.stmts.windows(self.statement_count) {
            if let (true, Some(first), Some(last)) = (self.is_inside, run.first(), run.last())
                && essence(run) == self.wanted
            {
                let bytes = first.span().byte_range().start..last.span().byte_range().end;
                self.found.push(Site { bytes, is_statement: true });
            }
        }
        visit::visit_block(self, block);
    }

    fn visit_expr(&mut self, expression: &Expr) {
        if self.is_inside && essence(&[expression]) == self.wanted {
            let site = Site::of(expression);
            // One that ends its block has been found as a statement already.
            if self.found.iter().all(|known| known.bytes != site.bytes) {
                self.found.push(site);
            }
        }
        visit::visit_expr(self, expression);
    }
}

/// The one place where `code` stands in the functions of `file` that are named `function`.
pub fn locate(file: &syn::File, function: &str, code: &str) -> anyhow::Result<Site> {
    let wanted = statements(code)?;
    let (statement_count, wanted) = (wanted.len().max(1), essence(&wanted));
    let mut search =
        Search { function, is_inside: false, wanted, statement_count, found: Vec::new() };
    search.visit_file(file);
    match search.found.as_slice() {
        [site] => Ok(site.clone()),
        found => bail!("`{}` is in `{function}` {} times, not once", code.trim(), found.len()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str =
        "fn f() {\n  é(); g(\n 1, // one\n 2,\n ); h(x, x); k(xs) }\nfn other() { h(y) }";

    fn find(code: &str) -> Result<(&'static str, bool), String> {
        let site = locate(&syn::parse_file(TEXT).unwrap(), "f", code);
        site.map(|site| (&TEXT[site.bytes], site.is_statement)).map_err(|error| error.to_string())
    }

    #[test]
    fn layout_and_comments_do_not_count() {
        assert_eq!(find("g(1, 2)"), Ok(("g(\n 1, // one\n 2,\n )", false)));
        assert_eq!(find("h(x,x);k(xs)"), Ok(("h(x, x); k(xs)", true)));
        assert_eq!(find("k(xs)"), Ok(("k(xs)", true)));
    }

    #[test]
    fn code_must_be_whole_and_in_its_function_exactly_once() {
        assert_eq!(find("x").unwrap_err(), "`x` is in `f` 2 times, not once");
        assert_eq!(find("h(y)").unwrap_err(), "`h(y)` is in `f` 0 times, not once");
        assert_eq!(find("").unwrap_err(), "`` is in `f` 0 times, not once");
        assert!(find("h(x,").unwrap_err().contains("is not Rust"));
    }
}
