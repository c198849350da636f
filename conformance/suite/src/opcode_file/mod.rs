//! Opcodes that are declared in a text file, for a handler that is not written in Rust.

mod claims;
mod formulas;
mod ports;
mod ring;
#[cfg(test)]
mod tests;
mod tokens;

use std::io;
use std::path::Path;
use std::sync::Arc;

use warpcall_wire::Permission;
use warpcall_wire::ports::Release;
use warpcall_wire::ring::RingOpcode;

pub(crate) use self::claims::{Claim, Example};
use self::tokens::{Token, Tokens};
use crate::fuzz::compile::RELEASES;
use crate::fuzz::drawn::{Drawn, Manner};
use crate::{Case, Declaration, Suite, text_file};

const FORMAT: u64 = 1;
const FILE_BYTES_MAX: u64 = 256 << 10;
const OPCODES_MAX: usize = 256;
const CLAIMS_MAX: usize = 64;

/// Why an opcode file cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum OpcodeFileError {
    #[error("{0}.")]
    Io(#[from] io::Error),
    #[error("it has more than {FILE_BYTES_MAX} bytes.")]
    TooLong,
    #[error("it declares no opcode. One starts as in `port DOUBLE = 0x9000`.")]
    Empty,
    #[error("line {line}: {problem}.")]
    Line { line: usize, problem: String },
}

use OpcodeFileError as Error;

/// One opcode, and what the file says of its results.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) opcode: Declaration,
    line: usize,
    pub(crate) claims: Vec<Claim>,
    pub(crate) examples: Vec<Example>,
}

/// The declarations of a text file. They stay in memory until the process ends.
///
/// ```
/// let file = warpcall_suite::OpcodeFile::parse("port DOUBLE = 0x9000  C{x} S{twice}")?;
/// assert_eq!(file.cases()[0].name(), "ports/double/generated");
/// # Ok::<(), warpcall_suite::OpcodeFileError>(())
/// ```
#[derive(Clone, Debug)]
pub struct OpcodeFile {
    pub(crate) entries: Vec<Entry>,
    /// Those that its port opcodes are meant for.
    releases: Vec<Release>,
}

impl OpcodeFile {
    /// Reads a file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::parse(&text_file::read(path.as_ref(), FILE_BYTES_MAX)?.ok_or(Error::TooLong)?)
    }

    /// The same from its text.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let (file, standard) = (Self::read(text)?, Suite::new().opcodes());
        for (index, entry) in file.entries.iter().enumerate() {
            let error = |problem| Error::Line { line: entry.line, problem };
            let standard = standard.iter().map(|&it| (it, format!("the standard {}", it.name())));
            let earlier = file.entries[..index].iter();
            let earlier =
                earlier.map(|it| (it.opcode, format!("{} of line {}", it.opcode.name(), it.line)));
            if let Some(problem) =
                standard.chain(earlier).find_map(|it| file.clash(entry.opcode, it))
            {
                return Err(error(problem));
            }
            if file.releases_of(entry.opcode).is_empty() {
                return Err(error(format!(
                    "no release has room for {}'s number",
                    entry.opcode.name()
                )));
            }
        }
        Ok(file)
    }

    /// Its opcodes, in order.
    pub fn opcodes(&self) -> Vec<Declaration> {
        self.entries.iter().map(|entry| entry.opcode).collect()
    }

    /// For each opcode, the cases whose requests are drawn from the seed, and one for each example.
    /// They need a server that has the handlers.
    pub fn cases(&self) -> Vec<Case> {
        let (file, mut cases) = (Arc::new(self.clone()), Vec::new());
        for (index, entry) in self.entries.iter().enumerate() {
            let examples = (0..entry.examples.len()).map(Manner::Example);
            let manners = [Manner::Ordinary, Manner::ManyWarps, Manner::Hostile].into_iter();
            let manners = manners.chain((!entry.opcode.is_ring()).then_some(Manner::Wide));
            cases.extend(
                manners.chain(examples).map(|it| Drawn::new(file.clone(), index, it).case()),
            );
        }
        cases
    }

    /// Those in which `opcode` has a number, newest first.
    pub(crate) fn releases_of(&self, opcode: Declaration) -> Vec<Release> {
        self.releases.iter().copied().filter(|&it| number(opcode, it).is_some()).collect()
    }

    fn clash(&self, new: Declaration, (old, known): (Declaration, String)) -> Option<String> {
        if new.is_ring() != old.is_ring() {
            return None;
        }
        let (name, releases) = (new.name(), self.releases_of(new));
        if name == old.name() {
            return Some(format!("the name {name} is taken by {known}"));
        }
        let shared: Vec<_> =
            releases.iter().filter(|&&it| number(new, it) == number(old, it)).collect();
        let release = shared.first()?;
        Some(match shared.len() == releases.len() {
            true => format!("{name} has the number of {known}"),
            false => format!(
                "in {release}, {name} has the number of {known}. Change it, or list the other releases at the top, as in `llvm: 22, 23`"
            ),
        })
    }

    /// All but the search for clashes.
    fn read(text: &str) -> Result<Self, Error> {
        if text.len() as u64 > FILE_BYTES_MAX {
            return Err(Error::TooLong);
        }
        let tokens = &mut Tokens::new(text);
        require_format(tokens)?;
        let mut file = Self { releases: releases(tokens)?, entries: Vec::new() };
        while *tokens.peek() != Token::End {
            let entry = entry(tokens, file.entries.last())?;
            if file.entries.len() == OPCODES_MAX {
                let problem = format!("a file may have {OPCODES_MAX} opcodes");
                return Err(Error::Line { line: entry.line, problem });
            }
            file.entries.push(entry);
        }
        if file.entries.is_empty() { Err(Error::Empty) } else { Ok(file) }
    }
}

fn number(opcode: Declaration, release: Release) -> Option<u32> {
    match opcode {
        Declaration::Port(opcode) => opcode.number.in_release(release),
        Declaration::Ring(opcode) => Some(opcode.number),
    }
}

fn require_format(tokens: &mut Tokens) -> Result<(), Error> {
    if !tokens.accept("format") {
        return Ok(());
    }
    match tokens.require(":").and_then(|()| tokens.number())? {
        FORMAT => Ok(()),
        found => {
            Err(tokens
                .error(format!("it has format {found}, and this version reads format {FORMAT}")))
        }
    }
}

fn releases(tokens: &mut Tokens) -> Result<Vec<Release>, Error> {
    if !tokens.accept("llvm") {
        return Ok(RELEASES.into());
    }
    tokens.require(":")?;
    let mut listed = Vec::new();
    while listed.is_empty() || tokens.accept(",") {
        let version: u32 = tokens.number()?;
        let release = Release::from_version(version);
        let [newest, .., oldest] = RELEASES.map(Release::version);
        let unknown = || tokens.error(format!("LLVM {version} is not one of {oldest} to {newest}"));
        listed.push(release.ok_or_else(unknown)?);
    }
    Ok(RELEASES.into_iter().filter(|release| listed.contains(release)).collect())
}

fn permission(tokens: &mut Tokens) -> Result<Permission, Error> {
    if !tokens.accept("needs") {
        return Ok(Permission::Basic);
    }
    tokens.phrase("a permission")?.parse().map_err(|error| tokens.error(error))
}

fn entry(tokens: &mut Tokens, previous: Option<&Entry>) -> Result<Entry, Error> {
    let is_ring = tokens.accept("ring");
    if !is_ring && !tokens.accept("port") {
        return Err(tokens.unexpected(match previous.map(|entry| entry.opcode.is_ring()) {
            None => "`port` or `ring`",
            Some(true) => "a field of the record, `expect`, `example`, `port` or `ring`",
            Some(false) => "a step of the exchange, `expect`, `example`, `port` or `ring`",
        }));
    }
    let (line, name) = (tokens.line, &*tokens.word("the opcode's name")?.to_uppercase().leak());
    tokens.require("=")?;
    let opcode: Declaration = if is_ring {
        let opcode = RingOpcode::new(name, tokens.number()?).needs(permission(tokens)?);
        ring::opcode(tokens, opcode)?.into()
    } else {
        let head = (name, ports::number(tokens)?, permission(tokens)?);
        ports::opcode(tokens, head)?.into()
    };
    let mut entry = Entry { opcode, line, claims: Vec::new(), examples: Vec::new() };
    let mut reader = formulas::Reader::new(opcode);
    loop {
        if tokens.accept("expect") {
            entry.claims.extend(reader.claims(tokens)?);
        } else if tokens.accept("example") {
            entry.examples.push(reader.example(tokens)?);
        } else {
            return Ok(entry);
        }
        if entry.claims.len().max(entry.examples.len()) > CLAIMS_MAX {
            let most = format!("{CLAIMS_MAX} expectations and as many examples");
            return Err(tokens.error(format!("an opcode may have {most}")));
        }
    }
}
