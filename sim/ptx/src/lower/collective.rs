//! Barriers, and what the lanes of a warp do together.

use super::function::Lowering;
use super::modifiers::Modifiers;
use super::operands::exactly;
use super::{Outcome, malformed};
use crate::arithmetic::Formula;
use crate::code::{Collective, Meeting, Operation, Register, SINK, Shuffle, Source, Vote};
use crate::error::Rejection;
use crate::syntax::tree::Operand;
use crate::types::Type;

impl Lowering<'_> {
    fn meet(&mut self, meeting: Meeting, sources: &[Source], results: [Register; 2]) {
        let sources = std::array::from_fn(|index| sources.get(index).copied().unwrap_or_default());
        self.emit(Operation::Collective(Box::new(Collective { meeting, sources, results })));
    }

    /// Waits for the lanes that happen to come here together, and puts their mask in `to`.
    pub(super) fn converge(&mut self, to: Register) {
        self.meet(Meeting::Converge, &[], [to, SINK]);
    }

    /// Splits off the mask. A form from before sm_70 has none, and takes whoever is converged.
    fn masked<'o, 'a>(
        &mut self,
        modifiers: &mut Modifiers,
        operands: &'o [Operand<'a>],
    ) -> Outcome<(&'o [Operand<'a>], Source)> {
        match operands.split_last().filter(|_| modifiers.take("sync")) {
            Some((mask, rest)) => Ok((rest, self.source(mask, Type::B32)?)),
            None => {
                let mask = self.temporary();
                self.converge(mask);
                Ok((operands, Source::of(mask)))
            }
        }
    }

    pub(super) fn active_mask(
        &mut self,
        modifiers: &mut Modifiers,
        operands: &[Operand],
    ) -> Outcome {
        modifiers.required(&[("b32", ())])?;
        let [to] = exactly(operands)?;
        let to = self.result(to, Type::B32)?;
        self.converge(to);
        Ok(())
    }

    pub(super) fn barrier(
        &mut self,
        opcode: &str,
        modifiers: &mut Modifiers,
        operands: &[Operand],
    ) -> Outcome {
        if modifiers.take("warp") {
            modifiers.required(&[("sync", ())])?;
            let [mask] = exactly(operands)?;
            let mask = self.source(mask, Type::B32)?;
            self.meet(Meeting::Sync, &[Source::default(), mask], [SINK; 2]);
            return Ok(());
        }
        modifiers.take("cta");
        let is_aligned = modifiers.take("aligned") || opcode == "bar";
        let (waits, reduces) = modifiers.required(&[
            ("sync", (true, false)),
            ("arrive", (false, false)),
            ("red", (true, true)),
        ])?;
        let (mut vote, mut to, mut value, mut which) = (None, SINK, Source::default(), operands);
        if reduces {
            let [result, middle @ .., predicate] = operands else {
                return malformed("it takes 3 or 4 operands");
            };
            let (kind, element) = modifiers.required(&[
                ("popc", (Vote::Count, Type::U32)),
                ("and", (Vote::All, Type::Pred)),
                ("or", (Vote::Any, Type::Pred)),
            ])?;
            modifiers.required(&[(element.name(), ())])?;
            (vote, to, value, which) = (
                Some(kind),
                self.result(result, element)?,
                self.source(predicate, Type::Pred)?,
                middle,
            );
        }
        let (number, threads) = match which {
            [number] if waits => (number, None),
            [number, threads] => (number, Some(self.source(threads, Type::U32)?)),
            _ => {
                return malformed(
                    "it takes a barrier's number and a count of threads, which only `.arrive` must have",
                );
            }
        };
        let sources = [value, self.source(number, Type::U32)?, threads.unwrap_or_default()];
        self.meet(
            Meeting::Barrier { waits, is_counted: threads.is_some(), is_aligned, vote },
            &sources,
            [to, SINK],
        );
        Ok(())
    }

    pub(super) fn shuffle(&mut self, modifiers: &mut Modifiers, operands: &[Operand]) -> Outcome {
        let modes = [
            ("up", Shuffle::Up),
            ("down", Shuffle::Down),
            ("bfly", Shuffle::Butterfly),
            ("idx", Shuffle::Index),
        ];
        let mode = modifiers.required(&modes)?;
        modifiers.required(&[("b32", ())])?;
        let (operands, mask) = self.masked(modifiers, operands)?;
        let [to, value, lane, bounds] = exactly(operands)?;
        let sources = [
            self.source(value, Type::B32)?,
            mask,
            self.source(lane, Type::B32)?,
            self.source(bounds, Type::B32)?,
        ];
        let results = self.results(to, Type::B32)?;
        self.meet(Meeting::Shuffle(mode), &sources, results);
        Ok(())
    }

    pub(super) fn vote(&mut self, modifiers: &mut Modifiers, operands: &[Operand]) -> Outcome {
        let kinds = [
            ("all", Vote::All),
            ("any", Vote::Any),
            ("uni", Vote::Uniform),
            ("ballot", Vote::Ballot),
        ];
        let vote = modifiers.required(&kinds)?;
        let element = if matches!(vote, Vote::Ballot) { Type::B32 } else { Type::Pred };
        modifiers.required(&[(element.name(), ())])?;
        let (operands, mask) = self.masked(modifiers, operands)?;
        let [to, predicate] = exactly(operands)?;
        let (to, predicate) = (self.result(to, element)?, self.source(predicate, Type::Pred)?);
        self.meet(Meeting::Vote(vote), &[predicate, mask], [to, SINK]);
        Ok(())
    }

    /// An instruction of the form `name.sync result, value, mask`.
    fn exchange(
        &mut self,
        meeting: Meeting,
        element: Type,
        modifiers: &mut Modifiers,
        operands: &[Operand],
    ) -> Outcome {
        modifiers.required(&[("sync", ())])?;
        let [to, value, mask] = exactly(operands)?;
        let sources = [self.source(value, element)?, self.source(mask, Type::B32)?];
        // Compilers put a 64-bit match's mask in a register of either width.
        let results = self.results(to, Type::B32).or_else(|_| self.results(to, element))?;
        self.meet(meeting, &sources, results);
        Ok(())
    }

    pub(super) fn matching(&mut self, modifiers: &mut Modifiers, operands: &[Operand]) -> Outcome {
        let element = modifiers.required(&[("b32", Type::B32), ("b64", Type::B64)])?;
        let meeting = modifiers.required(&[
            ("any", Meeting::MatchAny(element)),
            ("all", Meeting::MatchAll(element)),
        ])?;
        self.exchange(meeting, element, modifiers, operands)
    }

    pub(super) fn reduce(&mut self, modifiers: &mut Modifiers, operands: &[Operand]) -> Outcome {
        let element = modifiers.element()?;
        let names = ["add", "min", "max", "and", "or", "xor"];
        let number =
            modifiers.required(&[0, 1, 2, 3, 4, 5].map(|number| (names[number], number)))?;
        let compute: fn(u32, u64, u64, u64, u64) -> u64 = match (names[number], element) {
            ("add", Type::U32 | Type::S32) => |_, a, b, _, _| a.wrapping_add(b),
            ("min", Type::U32) => |_, a, b, _, _| a.min(b),
            ("max", Type::U32) => |_, a, b, _, _| a.max(b),
            ("min", Type::S32) => |_, a, b, _, _| (a as i32).min(b as i32) as u64,
            ("max", Type::S32) => |_, a, b, _, _| (a as i32).max(b as i32) as u64,
            ("and", Type::B32) => |_, a, b, _, _| a & b,
            ("or", Type::B32) => |_, a, b, _, _| a | b,
            ("xor", Type::B32) => |_, a, b, _, _| a ^ b,
            (_, Type::F32) => {
                return Err(Rejection::Unsupported("reductions of floats across a warp"));
            }
            _ => return malformed("it cannot have that type"),
        };
        self.exchange(
            Meeting::Reduce(Formula::new(compute, 0), number as u32),
            element,
            modifiers,
            operands,
        )
    }

    pub(super) fn elect(&mut self, modifiers: &mut Modifiers, operands: &[Operand]) -> Outcome {
        modifiers.required(&[("sync", ())])?;
        let [to, mask] = exactly(operands)?;
        let (results, mask) = (self.results(to, Type::B32)?, self.source(mask, Type::B32)?);
        self.meet(Meeting::Elect, &[Source::default(), mask], results);
        Ok(())
    }
}
