//! Reading Dat3M's dialect: a title, first values, a table with a column for each thread, a clause.

mod clause;
mod instruction;
mod tokens;

use std::rc::Rc;

use self::instruction::Column;
use self::tokens::Tokens;
use crate::program::{Program, Thread};
use crate::{Error, Test};

/// A test is a page of text, and names are looked up one by one.
pub(crate) const TEST_BYTES_MAX: usize = 1 << 16;
const THREADS_MAX: usize = 32;

/// A register's first value, which is declared before its thread is.
struct Preset<'a> {
    line: u32,
    thread: i64,
    register: &'a str,
    value: i64,
}

impl Test {
    /// Reads `text`. Errors call it `file`.
    pub fn parse(file: &str, text: &str) -> Result<Self, Error> {
        if text.len() > TEST_BYTES_MAX {
            return Err(Error::new(file, format!("it has over {TEST_BYTES_MAX} bytes")));
        }
        let mut tokens = Tokens::new(file, text);
        let lines = text.lines().count() as u32;
        let mut program = Program { file: file.to_owned(), lines, ..Program::default() };
        tokens.expect("PTX")?;
        while !matches!(tokens.peek(), "{" | "") {
            tokens.take();
        }
        let presets = first_values(&mut tokens, &mut program)?;
        heading(&mut tokens, &mut program)?;
        for Preset { line, thread, register, value } in presets {
            let thread = find_thread(&program, thread).map_err(|it| tokens.error_at(line, it))?;
            let registers = &mut program.threads[thread].registers;
            let register = registers.find_or_add(register);
            registers.values[register] = value;
        }
        table(&mut tokens, &mut program)?;
        clause::read(&mut tokens, &mut program)?;
        Ok(Self(Rc::new(program)))
    }
}

/// `P2`, or just `2`.
fn thread_number(tokens: &mut Tokens) -> Result<i64, Error> {
    let word = tokens.peek();
    let number = word.strip_prefix(['P', 'p']).unwrap_or(word).parse();
    let number = number.map_err(|_| tokens.unexpected("a thread such as `P0`"))?;
    tokens.take();
    Ok(number)
}

fn find_thread(program: &Program, number: i64) -> Result<usize, String> {
    let index = program.threads.iter().position(|thread| thread.number == number);
    index.ok_or_else(|| format!("there is no thread P{number}"))
}

fn first_values<'a>(
    tokens: &mut Tokens<'a>,
    program: &mut Program,
) -> Result<Vec<Preset<'a>>, Error> {
    let mut presets = Vec::new();
    tokens.expect("{")?;
    while !tokens.accept("}") {
        if tokens.peek_second() == ":" {
            let thread = thread_number(tokens)?;
            tokens.expect(":")?;
            let register = instruction::register_name(tokens)?;
            tokens.expect("=")?;
            presets.push(Preset {
                thread,
                register,
                value: tokens.number()?,
                line: tokens.last_line(),
            });
        } else {
            let location = program.locations.find_or_add(instruction::location_name(tokens)?);
            if tokens.accept("@") {
                return Err(tokens.error("aliases and proxies are not modelled"));
            }
            tokens.expect("=")?;
            program.locations.values[location] = tokens.number()?;
        }
        if tokens.peek() != "}" {
            tokens.expect(";")?;
        }
    }
    tokens.accept(";");
    Ok(presets)
}

fn heading(tokens: &mut Tokens, program: &mut Program) -> Result<(), Error> {
    loop {
        let number = thread_number(tokens)?;
        if find_thread(program, number).is_ok() {
            return Err(tokens.error(format!("there are two threads P{number}")));
        }
        if program.threads.len() == THREADS_MAX {
            return Err(tokens.error(format!("there are over {THREADS_MAX} threads")));
        }
        let mut number_after = |sign, word| {
            tokens.expect(sign)?;
            tokens.expect(word)?;
            tokens.number()
        };
        let (block, gpu) = (number_after("@", "cta")?, number_after(",", "gpu")?);
        program.threads.push(Thread { number, gpu, block, ..Thread::default() });
        if !tokens.accept("|") {
            return tokens.expect(";");
        }
    }
}

fn table(tokens: &mut Tokens, program: &mut Program) -> Result<(), Error> {
    let mut columns: Vec<_> = program.threads.iter_mut().map(Column::new).collect();
    let count = columns.len();
    while !clause::is_next(tokens) {
        for (index, column) in columns.iter_mut().enumerate() {
            if !matches!(tokens.peek(), "|" | ";") {
                column.read_cell(tokens, &mut program.locations)?;
            }
            let (sign, other) = if index + 1 < count { ("|", ";") } else { (";", "|") };
            if tokens.accept(other) {
                return Err(
                    tokens.error(format!("a row needs one cell for each of {count} threads"))
                );
            }
            tokens.expect(sign)?;
        }
    }
    columns.into_iter().try_for_each(|column| column.finish(tokens))
}
