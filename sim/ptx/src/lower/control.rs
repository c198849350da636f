//! Branches, calls, and the few instructions that belong with no others.

use super::function::Lowering;
use super::modifiers::Modifiers;
use super::names::Name;
use super::operands::exactly;
use super::{Outcome, malformed};
use crate::code::{Call, Operation, Piece, SINK, Source};
use crate::runtime::Builtin;
use crate::syntax::tree::{Instruction, Operand, Statement};
use crate::types::Type;

impl Lowering<'_> {
    fn label(&self, name: &str) -> Outcome<u32> {
        match self.find(name) {
            Some(Name::Label(label)) => Ok(label),
            _ => malformed(format!("there is no label `{name}`")),
        }
    }

    pub(super) fn branch(&mut self, instruction: &Instruction, when: Source) -> Outcome {
        let mut modifiers = Modifiers::new(&instruction.modifiers);
        modifiers.take("uni");
        modifiers.finish()?;
        let [Operand::Name(label)] = exactly(&instruction.operands)? else {
            return malformed("it needs a label");
        };
        self.emit(Operation::Branch { when, to: self.label(label)? });
        Ok(())
    }

    pub(super) fn switch(&mut self, modifiers: &mut Modifiers, operands: &[Operand]) -> Outcome {
        modifiers.required(&[("idx", ())])?;
        modifiers.take("uni");
        let [index, list] = exactly(operands)?;
        let list = if let Operand::Name(name) = list { self.find(name) } else { None };
        let Some(Statement::BranchTargets { labels, .. }) = (match list {
            Some(Name::Targets(statement)) => self.statements.get(statement),
            _ => None,
        }) else {
            return malformed("it needs the label of a `.branchtargets`");
        };
        let targets = labels.iter().map(|label| self.label(label)).collect::<Outcome<_>>()?;
        let index = self.source(index, Type::U32)?;
        self.emit(Operation::Switch { index, targets });
        Ok(())
    }

    fn piece(&mut self, operand: &Operand, is_result: bool) -> Outcome<Piece> {
        if let Operand::Name(name) = operand {
            if let Some(Name::Frame(extent)) = self.find(name) {
                return Ok(Piece::Frame(extent));
            }
            if let Some((register, _)) = self.register(name) {
                return Ok(Piece::Register(Source::of(register)));
            }
        }
        Ok(Piece::Register(match is_result {
            true => Source::of(self.result(operand, Type::B64)?),
            false => self.source(operand, Type::B64)?,
        }))
    }

    pub(super) fn call(&mut self, modifiers: &mut Modifiers, operands: &[Operand]) -> Outcome {
        modifiers.take("uni");
        let (results, rest) = match operands {
            [Operand::List(results), rest @ ..] => (&results[..], rest),
            rest => (&[][..], rest),
        };
        // What follows the arguments describes the callee, which is checked when it is called.
        let (callee, name, arguments) = match rest {
            [callee @ Operand::Name(name), Operand::List(arguments), ..] => {
                (callee, *name, &arguments[..])
            }
            [callee @ Operand::Name(name), ..] => (callee, *name, &[][..]),
            _ => return malformed("it needs a function"),
        };
        if let Some(Name::Function(index)) = self.find(name) {
            let function = self.symbols.functions[index];
            let (wanted, given) = (
                [function.parameters.len(), function.returns.len()],
                [arguments.len(), results.len()],
            );
            let leaves_rest_out = function.is_variadic() && wanted == [given[0] + 1, given[1]];
            if wanted != given && !leaves_rest_out {
                let ([parameters, returns], [arguments, results]) = (wanted, given);
                return malformed(format!(
                    "`{name}` takes {parameters} arguments and has {returns} results, not {arguments} and {results}"
                ));
            }
            // On hardware, the lanes that are converged print together.
            if function.body.is_none() && Builtin::named(name) == Some(Builtin::Print) {
                self.converge(SINK);
            }
        } else {
            self.uses.calls_indirectly = true;
        }
        let call = Call {
            target: self.source(callee, Type::U64)?,
            arguments: arguments.iter().map(|it| self.piece(it, false)).collect::<Outcome<_>>()?,
            results: results.iter().map(|it| self.piece(it, true)).collect::<Outcome<_>>()?,
        };
        self.emit(Operation::Call(Box::new(call)));
        Ok(())
    }

    pub(super) fn miscellany(
        &mut self,
        opcode: &str,
        modifiers: &mut Modifiers,
        operands: &[Operand],
    ) -> Outcome {
        let operation = match opcode {
            "ret" | "exit" | "trap" | "brkpt" => {
                modifiers.take("uni");
                let [] = exactly(operands)?;
                match opcode {
                    "ret" => Operation::Return,
                    "exit" => Operation::Exit,
                    "trap" => Operation::Fault("traps"),
                    _ => Operation::Fault("reaches a breakpoint"),
                }
            }
            "nanosleep" => {
                let (element, [duration]) =
                    (modifiers.required(&[("u32", Type::U32)])?, exactly(operands)?);
                Operation::Sleep { nanoseconds: self.source(duration, element)? }
            }
            "alloca" => {
                let element = modifiers.element()?;
                let ([to, bytes] | [to, bytes, _]) = operands else {
                    return malformed("it takes 2 or 3 operands");
                };
                let (to, mut bytes) = (self.result(to, element)?, self.source(bytes, element)?);
                if element.bits() < 64 {
                    bytes = self.computed(super::operands::LOW_HALF, &[bytes]);
                }
                Operation::Allocate { to, bytes }
            }
            "stacksave" => {
                let (element, [to]) = (modifiers.element()?, exactly(operands)?);
                Operation::SaveStack { to: self.result(to, element)? }
            }
            "stackrestore" => {
                let (element, [mark]) = (modifiers.element()?, exactly(operands)?);
                Operation::RestoreStack { mark: self.source(mark, element)? }
            }
            "createpolicy" => {
                modifiers.drop_all();
                let Some(to) = operands.first() else { return malformed("it needs a result") };
                Operation::Copy { to: self.result(to, Type::B64)?, from: Source::default() }
            }
            // These are about speed alone.
            "prefetch" | "prefetchu" | "applypriority" | "discard" | "pmevent" | "setmaxnreg"
            | "griddepcontrol" => {
                modifiers.drop_all();
                return Ok(());
            }
            _ => return malformed("there is no such instruction"),
        };
        self.emit(operation);
        Ok(())
    }
}
