//! The cells of one thread's column.

use std::cmp::Ordering;

use warpcall_world::{Order, Scope};

use super::tokens::Tokens;
use crate::Error;
use crate::program::{
    Barrier, Change, Comparison, Instruction, Operand, Operation, Strength, Thread, Variables,
};

struct Label<'a> {
    name: &'a str,
    first_line: u32,
    target: Option<usize>,
}

pub(super) struct Column<'a, 't> {
    thread: &'t mut Thread,
    labels: Vec<Label<'a>>,
}

fn is_register(word: &str) -> bool {
    word.strip_prefix(['r', 'R']).is_some_and(|digits| digits.parse::<u32>().is_ok())
}

pub(super) fn register_name<'a>(tokens: &mut Tokens<'a>) -> Result<&'a str, Error> {
    let is_next = is_register(tokens.peek());
    if is_next { Ok(tokens.take()) } else { Err(tokens.unexpected("a register such as `r0`")) }
}

pub(super) fn location_name<'a>(tokens: &mut Tokens<'a>) -> Result<&'a str, Error> {
    let what = "a location's name";
    if is_register(tokens.peek()) { Err(tokens.unexpected(what)) } else { tokens.name(what) }
}

fn scope(word: &str) -> Option<Scope> {
    Some(match word {
        "cta" => Scope::Block,
        "gpu" => Scope::Device,
        "sys" => Scope::System,
        _ => return None,
    })
}

fn strength(order: &str, reach: &str) -> Option<Strength> {
    let order = match order {
        "relaxed" => Order::Relaxed,
        "acquire" => Order::Acquire,
        "release" => Order::Release,
        "acq_rel" => Order::AcqRel,
        _ => return None,
    };
    Some((order, scope(reach)?))
}

/// That of a load or a store, which may be weak, relaxed or else `ordered`.
fn transfer_strength(modifiers: &[&str], ordered: Order) -> Option<Option<Strength>> {
    match *modifiers {
        ["weak"] => Some(None),
        ["weak", reach] => scope(reach).map(|_| None),
        [order, reach] => {
            strength(order, reach).filter(|it| [Order::Relaxed, ordered].contains(&it.0)).map(Some)
        }
        _ => None,
    }
}

fn operation(word: &str) -> Option<Operation> {
    Some(match word {
        "add" => Operation::Add,
        "sub" => Operation::Subtract,
        "mul" => Operation::Multiply,
        "div" => Operation::Divide,
        "and" => Operation::And,
        "or" => Operation::Or,
        "xor" => Operation::Xor,
        _ => return None,
    })
}

fn branch(word: &str) -> Option<Comparison> {
    Some(match word {
        "beq" => Ordering::is_eq,
        "bne" => Ordering::is_ne,
        "blt" => Ordering::is_lt,
        "ble" => Ordering::is_le,
        "bgt" => Ordering::is_gt,
        "bge" => Ordering::is_ge,
        _ => return None,
    })
}

impl<'a, 't> Column<'a, 't> {
    pub(super) fn new(thread: &'t mut Thread) -> Self {
        Self { thread, labels: Vec::new() }
    }

    pub(super) fn read_cell(
        &mut self,
        tokens: &mut Tokens<'a>,
        locations: &mut Variables,
    ) -> Result<(), Error> {
        let is_label = tokens.peek_second() == ":";
        let mut cell = Cell { column: self, tokens, locations, operands: 0 };
        if !is_label {
            let instruction = cell.instruction()?;
            self.thread.code.push((tokens.last_line(), instruction));
            return Ok(());
        }
        let label = cell.label()?;
        let Label { name, target, .. } = &mut self.labels[label];
        if target.replace(self.thread.code.len()).is_some() {
            return Err(tokens.error(format!("P{} has two labels `{name}`", self.thread.number)));
        }
        tokens.expect(":")
    }

    pub(super) fn finish(self, tokens: &Tokens) -> Result<(), Error> {
        for Label { name, first_line, target } in self.labels {
            let cause = format!("P{} has no label `{name}`", self.thread.number);
            self.thread.labels.push(target.ok_or_else(|| tokens.error_at(first_line, cause))?);
        }
        Ok(())
    }
}

struct Cell<'a, 't, 'c> {
    column: &'c mut Column<'a, 't>,
    tokens: &'c mut Tokens<'a>,
    locations: &'c mut Variables,
    /// How many have been read.
    operands: usize,
}

impl Cell<'_, '_, '_> {
    fn instruction(&mut self) -> Result<Instruction, Error> {
        let unknown = self.tokens.unexpected("an instruction");
        let opcode = self.tokens.take().to_ascii_lowercase();
        Ok(match opcode.split('.').collect::<Vec<_>>()[..] {
            ["tld" | "suld" | "cold" | "sust" | "suatom" | "sured", ..] | ["fence", "proxy", _] => {
                return Err(self.tokens.error("aliases and proxies are not modelled"));
            }
            ["ld"] => {
                let (to, operands) = (self.register()?, [Operand::Number(0), self.value()?]);
                Instruction::Compute { to, operation: Operation::Replace, operands }
            }
            ["ld", ref modifiers @ ..] => {
                let strength = transfer_strength(modifiers, Order::Acquire).ok_or(unknown)?;
                Instruction::Load { to: self.register()?, location: self.location()?, strength }
            }
            ["st", ref modifiers @ ..] => {
                let strength = transfer_strength(modifiers, Order::Release).ok_or(unknown)?;
                Instruction::Store { location: self.location()?, value: self.value()?, strength }
            }
            [kind @ ("atom" | "red"), order, reach, how] => {
                let strength = strength(order, reach).ok_or(unknown.clone())?;
                let to = (kind == "atom").then(|| self.register()).transpose()?;
                let location = self.location()?;
                Instruction::Update { to, location, change: self.change(how, unknown)?, strength }
            }
            ["fence", "sc", reach] => Instruction::TotalFence(scope(reach).ok_or(unknown)?),
            ["fence", order, reach] if order != "relaxed" => {
                let (order, scope) = strength(order, reach).ok_or(unknown)?;
                Instruction::Fence(order, scope)
            }
            ["bar", "cta", mode @ ("sync" | "arrive")] => self.barrier(mode == "sync")?,
            ["goto"] => {
                let operands = [Operand::Number(0); 2];
                Instruction::Branch { comparison: Ordering::is_eq, operands, label: self.label()? }
            }
            [word] if let Some(comparison) = branch(word) => {
                let operands = [self.value()?, self.value()?];
                Instruction::Branch { comparison, operands, label: self.label()? }
            }
            [word] if let Some(operation) = operation(word) => {
                let (to, operands) = (self.register()?, [self.value()?, self.value()?]);
                Instruction::Compute { to, operation, operands }
            }
            _ => return Err(unknown),
        })
    }

    fn change(&mut self, how: &str, unknown: Error) -> Result<Change, Error> {
        Ok(match how {
            "cas" => Change::CompareAndSwap { expected: self.value()?, new: self.value()? },
            "exch" => Change::Combine(Operation::Replace, self.value()?),
            _ => Change::Combine(operation(how).ok_or(unknown)?, self.value()?),
        })
    }

    fn barrier(&mut self, waits: bool) -> Result<Instruction, Error> {
        let Operand::Number(instance) = self.value()? else {
            return Err(self.tokens.error("a barrier's instance must be a number"));
        };
        let mut optional = || (self.tokens.peek() == ",").then(|| self.value()).transpose();
        let (id, quorum) = (optional()?.unwrap_or(Operand::Number(0)), optional()?);
        Ok(Instruction::Barrier(Barrier { instance, id, quorum, waits }))
    }

    fn begin_operand(&mut self) -> Result<(), Error> {
        self.operands += 1;
        if self.operands == 1 { Ok(()) } else { self.tokens.expect(",") }
    }

    fn register(&mut self) -> Result<usize, Error> {
        self.begin_operand()?;
        Ok(self.column.thread.registers.find_or_add(register_name(self.tokens)?))
    }

    fn location(&mut self) -> Result<usize, Error> {
        self.begin_operand()?;
        Ok(self.locations.find_or_add(location_name(self.tokens)?))
    }

    fn value(&mut self) -> Result<Operand, Error> {
        self.begin_operand()?;
        if is_register(self.tokens.peek()) {
            Ok(Operand::Register(self.column.thread.registers.find_or_add(self.tokens.take())))
        } else if self.tokens.is_at_number() {
            self.tokens.number().map(Operand::Number)
        } else {
            Err(self.tokens.unexpected("a number or a register"))
        }
    }

    fn label(&mut self) -> Result<usize, Error> {
        self.begin_operand()?;
        let (name, labels) = (self.tokens.name("a label")?, &mut self.column.labels);
        Ok(labels.iter().position(|it| it.name.eq_ignore_ascii_case(name)).unwrap_or_else(|| {
            labels.push(Label { name, first_line: self.tokens.last_line(), target: None });
            labels.len() - 1
        }))
    }
}
