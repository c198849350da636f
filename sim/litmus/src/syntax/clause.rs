//! What follows the table: variables to show, a filter, and the final clause.

use std::cmp::Ordering;

use super::instruction::{location_name, register_name};
use super::tokens::Tokens;
use super::{find_thread, thread_number};
use crate::Error;
use crate::program::{Comparison, Condition, Program, Quantifier, Term};

const NESTING_MAX: usize = 64;
const OPENERS: [&str; 7] = ["locations", "filter", "exists", "forall", "~", "not", ""];

pub(super) fn is_next(tokens: &Tokens) -> bool {
    OPENERS.iter().any(|opener| opener.eq_ignore_ascii_case(tokens.peek()))
}

pub(super) fn read(tokens: &mut Tokens, program: &mut Program) -> Result<(), Error> {
    if tokens.accept("locations") {
        tokens.expect("[")?;
        while !tokens.accept("]") {
            term(tokens, program)?;
            tokens.accept(";");
        }
    }
    if tokens.accept("filter") {
        program.filter = Some(any(tokens, program, 0)?);
        tokens.accept(";");
    }
    if !tokens.peek().is_empty() {
        program.clause = Some((quantifier(tokens)?, any(tokens, program, 0)?));
        tokens.accept(";");
    }
    if tokens.peek().is_empty() { Ok(()) } else { Err(tokens.unexpected("the end of the file")) }
}

fn accept_negation(tokens: &mut Tokens) -> bool {
    tokens.accept("~") || tokens.accept("not")
}

fn quantifier(tokens: &mut Tokens) -> Result<Quantifier, Error> {
    if tokens.accept("forall") {
        return Ok(Quantifier::ForAll);
    }
    let is_negated = accept_negation(tokens);
    tokens.expect("exists")?;
    Ok(if is_negated { Quantifier::NotExists } else { Quantifier::Exists })
}

fn any(tokens: &mut Tokens, program: &Program, depth: usize) -> Result<Condition, Error> {
    let mut parts = vec![all(tokens, program, depth)?];
    while tokens.accept("\\/") {
        parts.push(all(tokens, program, depth)?);
    }
    Ok(Condition::Any(parts))
}

fn all(tokens: &mut Tokens, program: &Program, depth: usize) -> Result<Condition, Error> {
    let mut parts = vec![factor(tokens, program, depth)?];
    while tokens.accept("/\\") {
        parts.push(factor(tokens, program, depth)?);
    }
    Ok(Condition::All(parts))
}

fn factor(tokens: &mut Tokens, program: &Program, depth: usize) -> Result<Condition, Error> {
    if depth > NESTING_MAX {
        return Err(tokens.error(format!("the condition is nested over {NESTING_MAX} deep")));
    }
    if accept_negation(tokens) {
        return Ok(Condition::Not(Box::new(factor(tokens, program, depth + 1)?)));
    }
    if tokens.accept("(") {
        let inner = any(tokens, program, depth + 1)?;
        return tokens.expect(")").map(|()| inner);
    }
    let (left, comparison) = (term(tokens, program)?, comparison(tokens)?);
    Ok(Condition::Compare(comparison, [left, term(tokens, program)?]))
}

fn comparison(tokens: &mut Tokens) -> Result<Comparison, Error> {
    let comparison = match tokens.peek() {
        "=" | "==" => Ordering::is_eq,
        "!=" => Ordering::is_ne,
        "<" => Ordering::is_lt,
        "<=" => Ordering::is_le,
        ">" => Ordering::is_gt,
        ">=" => Ordering::is_ge,
        _ => return Err(tokens.unexpected("a comparison such as `==`")),
    };
    tokens.take();
    Ok(comparison)
}

/// A name that the test has nowhere else is a slip, which would make its clause say nothing.
fn term(tokens: &mut Tokens, program: &Program) -> Result<Term, Error> {
    if tokens.peek_second() == ":" {
        let number = thread_number(tokens)?;
        let thread = find_thread(program, number).map_err(|cause| tokens.error(cause))?;
        tokens.expect(":")?;
        let name = register_name(tokens)?;
        let register = program.threads[thread].registers.find(name);
        let register =
            register.ok_or_else(|| tokens.error(format!("P{number} has no `{name}`")))?;
        return Ok(Term::Register { thread, register });
    }
    if tokens.is_at_number() {
        return tokens.number().map(Term::Number);
    }
    let name = location_name(tokens)?;
    let location = program.locations.find(name).map(Term::Location);
    location.ok_or_else(|| tokens.error(format!("there is no location `{name}`")))
}
