//! One function's statements, in order.

use std::collections::{BTreeSet, HashMap};

use super::hoisting::{Gate, Suspects};
use super::insertions::{Insertions, retarget};
use super::modifiers::Modifiers;
use super::names::{Declared, Name, Names};
use super::symbols::{self, Symbols, alignment_of, size_of};
use super::usage::Survey;
use super::{
    ARGUMENT_BYTES_MAX, Outcome, malformed, merging, mistake, refusals, registers, swap_loops,
    widening,
};
use crate::address::WINDOWED;
use crate::arithmetic::{self, Arithmetic, Formula};
use crate::code::{
    Body, CARRY, Extent, FIXED_REGISTERS, Operation, Piece, Register, SINK, Source, Step,
};
use crate::error::{Mistake, Rejection};
use crate::module::Program;
use crate::origin::{Origin, Tracker};
use crate::syntax::tree::{Function, Instruction, Operand, Position, Statement, Variable};
use crate::types::{Space, Type};

/// What a function refers to.
#[derive(Default)]
pub(super) struct Uses {
    pub(super) functions: BTreeSet<usize>,
    pub(super) calls_indirectly: bool,
    pub(super) shared: BTreeSet<usize>,
    pub(super) workspace: bool,
}

pub(super) struct Lowering<'a> {
    pub(super) symbols: &'a Symbols<'a>,
    pub(super) statements: &'a [Statement<'a>],
    pub(super) names: Names<'a>,
    pub(super) uses: Uses,
    pub(super) body: Body,
    /// A branch holds the number of a label until the end, when these are all known.
    labels: Vec<u32>,
    pub(super) steps: Vec<Step>,
    origins: Vec<Origin>,
    tracker: Tracker,
    pub(super) suspects: Suspects,
    /// The steps that compare and swap.
    pub(super) swaps: Vec<usize>,
    /// For each 64-bit part of a PTX register that has been mentioned, the register that it got.
    pub(super) mentioned: HashMap<((u32, u32), u32), Register>,
    declarations: u32,
    /// Where the frame's live variables end, now and as each open scope began.
    frame_end: u32,
    outer_frame_ends: Vec<u32>,
}

/// A compiler gives line 0 to what it has moved, such as a spin's load. If `statements` start with such
/// a `.loc`, this is the next one of their basic block.
fn position_with_a_line<'s, 'a>(statements: &'s [Statement<'a>]) -> Option<&'s Statement<'a>> {
    let [Statement::Position { at: Position { line: 0, .. }, .. }, rest @ ..] = statements else {
        return None;
    };
    let next =
        rest.iter().find(|it| matches!(it, Statement::Position { .. } | Statement::Label { .. }));
    next.filter(|it| matches!(it, Statement::Position { at, .. } if at.line > 0))
}

impl<'a> Lowering<'a> {
    pub(super) fn run(
        function: &'a Function<'a>,
        statements: &'a [Statement<'a>],
        symbols: &'a Symbols<'a>,
        program: &mut Program,
    ) -> Result<(Body, Uses), Mistake> {
        let names = Names::of_body(statements, function.line)?;
        let mut this = Self {
            symbols,
            statements,
            labels: vec![0; names.label_count as usize],
            names,
            uses: Uses::default(),
            body: Body {
                registers: FIXED_REGISTERS,
                is_variadic: function.is_variadic(),
                ..Body::default()
            },
            steps: Vec::new(),
            origins: Vec::new(),
            tracker: Tracker::default(),
            suspects: Suspects::default(),
            swaps: Vec::new(),
            mentioned: HashMap::new(),
            declarations: 0,
            frame_end: 0,
            outer_frame_ends: Vec::new(),
        };
        this.tracker.current.line = function.line;
        this.declare_signature(function, program)?;
        for (index, statement) in statements.iter().enumerate() {
            let stand_in = position_with_a_line(&statements[index..]);
            this.statement(stand_in.unwrap_or(statement), program)?;
        }
        this.emit(Operation::Return);

        let Self { mut steps, mut body, labels, .. } = this;
        retarget(&mut steps, |label| labels[label]);
        let (survey, mut added) = (Survey::of(&mut steps, &mut body), Insertions::default());
        swap_loops::relax_first_loads(&this.swaps, &mut steps, &survey);
        widening::drop_unused_elements(&mut steps, &survey, &mut added);
        widening::glance_at_unused(&this.suspects.elements, &mut steps, &survey);
        this.suspects.defer(&mut steps, &mut body, &survey, &mut added);
        added.apply(&mut steps, &mut this.origins);
        merging::merge(&mut steps, &mut this.origins, &mut body);
        registers::pack(&mut steps, &mut body);
        body.start = program.steps.len() as u32;
        retarget(&mut steps, |target| body.start + target as u32);
        program.steps.append(&mut steps);
        program.origins.append(&mut this.origins);
        Ok((body, this.uses))
    }

    fn declare_signature(
        &mut self,
        function: &'a Function<'a>,
        program: &mut Program,
    ) -> Result<(), Mistake> {
        if function.is_entry {
            let mut start: u32 = 0;
            for (index, parameter) in function.parameters.iter().enumerate() {
                if index == WINDOWED.count {
                    return mistake(
                        parameter.line,
                        format!("a kernel has {index} parameters at most"),
                    );
                }
                let bytes = size_of(parameter, ARGUMENT_BYTES_MAX)?;
                self.name(parameter, Name::Argument(index, Extent { start, bytes }))?;
                start += bytes;
            }
            return Ok(());
        }
        for (index, variable) in function.returns.iter().chain(&function.parameters).enumerate() {
            let piece = match self.declare(variable, program)? {
                Name::Frame(extent) => Piece::Frame(extent),
                Name::Register(declared)
                    if declared.vector == 1 && declared.element != Type::B128 =>
                {
                    Piece::Register(Source::of(self.part_of(declared, 0)))
                }
                _ => {
                    return mistake(
                        variable.line,
                        format!("`{}` must be a `.param` or a scalar `.reg`", variable.name),
                    );
                }
            };
            let is_returned = index < function.returns.len();
            if is_returned {
                self.body.returns.push(piece)
            } else {
                self.body.parameters.push(piece)
            }
        }
        Ok(())
    }

    fn name(&mut self, variable: &Variable<'a>, meaning: Name) -> Result<Name, Mistake> {
        if let Some(stride) = symbols::stride_of(variable) {
            self.names.set_stride(variable.name, stride);
        }
        match self.names.declare(variable.name, meaning, variable.numbered) {
            true => Ok(meaning),
            false => mistake(variable.line, format!("`{}` is declared twice", variable.name)),
        }
    }

    fn declare(&mut self, variable: &Variable<'a>, program: &mut Program) -> Result<Name, Mistake> {
        let meaning = match variable.space {
            Space::Register if variable.length.is_some() => {
                return mistake(variable.line, "a register cannot be an array");
            }
            Space::Register => {
                self.declarations += 1;
                let Variable { element, vector, .. } = *variable;
                Name::Register(Declared { identity: (self.declarations, 0), element, vector })
            }
            Space::Local | Space::Parameter => {
                let room = WINDOWED.bytes_max();
                let start = self.frame_end.next_multiple_of(alignment_of(variable).min(64));
                let bytes = size_of(variable, room.saturating_sub(start.into()))?;
                self.frame_end = start + bytes;
                self.body.frame_bytes = self.body.frame_bytes.max(self.frame_end);
                Name::Frame(Extent { start, bytes })
            }
            _ => symbols::allocate(variable, program)?,
        };
        self.uses.functions.extend(self.symbols.initialise(variable, meaning, program)?);
        self.name(variable, meaning)
    }

    fn statement(
        &mut self,
        statement: &'a Statement<'a>,
        program: &mut Program,
    ) -> Result<(), Mistake> {
        match statement {
            Statement::OpenScope => {
                self.names.open_scope();
                self.outer_frame_ends.push(self.frame_end);
            }
            Statement::CloseScope => {
                self.names.close_scope();
                self.frame_end = self.outer_frame_ends.pop().unwrap_or(self.frame_end);
            }
            Statement::Variable(variable) => _ = self.declare(variable, program)?,
            Statement::Label { name, .. } => {
                if let Some(Name::Label(label)) = self.names.find(name) {
                    self.labels[label as usize] = self.steps.len() as u32;
                }
            }
            Statement::BranchTargets { .. } => {}
            Statement::Position { at, inlined_at } => {
                self.tracker.move_to(*at, *inlined_at, &program.sources)
            }
            Statement::Instruction(instruction) => {
                self.tracker.current.line = instruction.line;
                let first = self.steps.len();
                self.guarded(instruction).or_else(|cause| {
                    mistake(instruction.line, format!("`{}`: {cause}", spelling(instruction)))
                })?;
                self.steps[first].instructions = 1;
            }
        }
        Ok(())
    }

    /// Emits at least one operation, or says what is wrong.
    fn guarded(&mut self, instruction: &'a Instruction<'a>) -> Result<(), String> {
        let cause = |rejection| match rejection {
            Rejection::Malformed(cause) => cause,
            Rejection::Unsupported(what) => format!("{what} cannot be a guard"),
        };
        let guard = instruction.guard.as_ref().map(|guard| self.source(guard, Type::Pred));
        let guard = guard.transpose().map_err(cause)?;
        if instruction.opcode == "bra" {
            return self.branch(instruction, guard.unwrap_or(Source::constant(1))).map_err(cause);
        }
        let skip = guard.map(|guard| {
            self.labels.push(0);
            self.emit(Operation::Branch {
                when: guard.negated(),
                to: self.labels.len() as u32 - 1,
            });
            self.labels.len() - 1
        });
        let first = self.steps.len();
        match self.instruction(instruction) {
            Ok(()) if self.steps.len() > first => {}
            Ok(()) => self.copy(SINK, Source::default()),
            Err(Rejection::Malformed(cause)) => return Err(cause),
            Err(Rejection::Unsupported(what)) => {
                let name = spelling(instruction);
                self.emit(Operation::Refuse(format!(
                    "reaches `{name}`, and the simulator does not run {what}"
                )));
            }
        }
        skip.into_iter().for_each(|label| self.labels[label] = self.steps.len() as u32);
        Ok(())
    }

    fn instruction(&mut self, instruction: &'a Instruction<'a>) -> Outcome {
        let Instruction { opcode, modifiers, operands, .. } = instruction;
        refusals::check(opcode, modifiers, operands)?;
        if let Some(arithmetic) =
            arithmetic::decode(opcode, modifiers, operands.len().saturating_sub(1))
        {
            let arithmetic = arithmetic?;
            self.arithmetic(&arithmetic, operands, *opcode == "cvt")?;
            let gate = Gate::of(opcode, arithmetic.result);
            self.suspects.gates.extend(gate.map(|gate| (self.steps.len() - 1, gate)));
            return Ok(());
        }
        let modifiers = &mut Modifiers::new(modifiers);
        match *opcode {
            "mov" => self.mov(modifiers, operands),
            "cvta" => self.convert_address(modifiers, operands),
            "isspacep" => self.is_in_space(modifiers, operands),
            "ld" | "ldu" => self.load(modifiers, operands),
            "st" => self.store(modifiers, operands),
            "atom" | "red" => self.update(modifiers, operands, *opcode == "atom"),
            "fence" | "membar" => self.fence(modifiers, *opcode == "membar"),
            "mbarrier" => self.memory_barrier(modifiers, operands),
            "bar" | "barrier" => self.barrier(opcode, modifiers, operands),
            "shfl" => self.shuffle(modifiers, operands),
            "vote" => self.vote(modifiers, operands),
            "match" => self.matching(modifiers, operands),
            "redux" => self.reduce(modifiers, operands),
            "elect" => self.elect(modifiers, operands),
            "activemask" => self.active_mask(modifiers, operands),
            "call" => self.call(modifiers, operands),
            "brx" => self.switch(modifiers, operands),
            _ => self.miscellany(opcode, modifiers, operands),
        }?;
        modifiers.finish()
    }

    fn arithmetic(&mut self, form: &Arithmetic, operands: &[Operand], converts: bool) -> Outcome {
        if operands.len() != form.sources.len() + 1 {
            return malformed(format!(
                "it takes {} operands, not {}",
                form.sources.len() + 1,
                operands.len()
            ));
        }
        let typed = operands[1..].iter().zip(&form.sources);
        let mut sources = typed
            .map(|(operand, &element)| self.source(operand, element))
            .collect::<Outcome<Vec<_>>>()?;
        sources.extend(form.reads_carry.then_some(Source::of(CARRY)));
        let (first, second) = match (&operands[0], form.second, form.carry) {
            (Operand::Pair(pair), Some(formula), _) => {
                (&pair[0], Some((formula, self.result(&pair[1], Type::Pred)?)))
            }
            (only, _, carry) => (only, carry.map(|formula| (formula, CARRY))),
        };
        let to = if converts {
            self.wide_result(first, form.result)
        } else {
            self.result(first, form.result)
        }?;
        // Either result may be one of the other's operands.
        let second = second.map(|(formula, to)| (to, self.computed(formula, &sources)));
        self.compute(form.formula, to, &sources);
        second.into_iter().for_each(|(to, from)| self.copy(to, from));
        Ok(())
    }

    pub(super) fn emit(&mut self, operation: Operation) {
        self.steps.push(Step { operation, instructions: 0 });
        self.origins.push(self.tracker.current);
    }

    pub(super) fn temporary(&mut self) -> Register {
        self.body.add_register()
    }

    pub(super) fn copy(&mut self, to: Register, from: Source) {
        self.emit(Operation::Copy { to, from });
    }

    pub(super) fn compute(&mut self, formula: Formula, to: Register, sources: &[Source]) {
        let source = |index: usize| sources.get(index).copied().unwrap_or_default();
        self.emit(match sources.len() {
            ..=2 => Operation::Compute2 { formula, to, sources: std::array::from_fn(source) },
            _ => Operation::Compute4 { formula, to, sources: std::array::from_fn(source) },
        });
    }

    /// The same, into a register of its own.
    pub(super) fn computed(&mut self, formula: Formula, sources: &[Source]) -> Source {
        let to = self.temporary();
        self.compute(formula, to, sources);
        Source::of(to)
    }
}

fn spelling(instruction: &Instruction) -> String {
    instruction.modifiers.iter().fold(instruction.opcode.to_owned(), |all, next| all + "." + next)
}
