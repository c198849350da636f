//! Loads that a compiler may have hoisted out of their condition.
//!
//! A variable can always be loaded, so `if (thread == 0 && total > 0)` becomes a load by every thread.
//! One that then discards the value has read nothing in the source. So such a load only glances at
//! memory, and a *mark* register has a bit for each register that depends on it. The race detector sees
//! the read once a marked register is put to use, or is kept across something that can order memory.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::insertions::Insertions;
use super::usage::Survey;
use crate::arithmetic::Formula;
use crate::code::{Body, Operation, Register, Role, Source, Step};
use crate::types::Type;

/// How many steps a value is followed through.
const REACH_MAX: usize = 256;
/// A function may grow by this many steps, and by as many again as it has.
const GROWTH_MAX: usize = 4096;
/// Unrolled loops are full of vectors, so their elements get a smaller allowance, of their own.
const ELEMENTS_GROWTH_MAX: usize = 1024;
/// An element that more steps compute with is being summed up, and following it would be slow.
const ELEMENT_COMPUTATIONS_MAX: usize = 16;

type Marks = u16;

/// An instruction in which a predicate can make another operand irrelevant.
#[derive(Clone, Copy)]
pub(super) enum Gate {
    And,
    Or,
    Select,
}

impl Gate {
    pub(super) fn of(opcode: &str, result: Type) -> Option<Self> {
        match (opcode, result) {
            ("and", Type::Pred) => Some(Self::And),
            ("or", Type::Pred) => Some(Self::Or),
            ("selp", _) => Some(Self::Select),
            _ => None,
        }
    }

    /// For each of its first two operands, what is true when that one matters.
    fn conditions(self, sources: &[Source]) -> [Source; 2] {
        match self {
            Self::And => [sources[1], sources[0]],
            Self::Or => [sources[1].negated(), sources[0].negated()],
            Self::Select => [sources[2], sources[2].negated()],
        }
    }
}

/// The marks after a computation. `bits` has those of its result, of two operands that matter only if
/// their conditions are true or marked themselves, and of the operands that always matter.
const PASS_ON: Formula = Formula::new(
    |_, marks, bits, first_matters, second_matters| {
        let [result, first, second, others] = [0, 16, 32, 48].map(|it| bits >> it & 0xFFFF);
        let [first, second, others] = [first, second, others].map(|it| marks & it != 0);
        let is_marked =
            others || first && (second || first_matters != 0) || second && second_matters != 0;
        if is_marked { marks | result } else { marks & !result }
    },
    0,
);
const MARK: Formula = Formula::new(|_, marks, bit, _, _| marks | bit, 0);

/// What lowering has noted, by the index of its step.
#[derive(Default)]
pub(super) struct Suspects {
    /// The loads that name a variable, in order.
    pub(super) loads: Vec<usize>,
    /// Those of them that are elements of a vector.
    pub(super) elements: Vec<usize>,
    pub(super) gates: BTreeMap<usize, Gate>,
}

fn computation(operation: &Operation) -> Option<(Register, &[Source])> {
    match operation {
        Operation::Copy { to, from } => Some((*to, std::slice::from_ref(from))),
        Operation::Compute2 { to, sources, .. } => Some((*to, sources)),
        Operation::Compute4 { to, sources, .. } => Some((*to, sources)),
        _ => None,
    }
}

/// Whether a read comes to the same for the race detector before it and after it.
fn orders_nothing(operation: &Operation) -> bool {
    use Operation::*;
    match operation {
        Load(transfer) | Store(transfer) => transfer.ordering.is_none(),
        Special { .. }
        | Argument { .. }
        | LocalAddress { .. }
        | IsInSpace { .. }
        | Branch { .. } => true,
        Read { .. } | Glance { .. } | Write { .. } | RequireUnwritten { .. } => true,
        _ => computation(operation).is_some(),
    }
}

/// Where one load's value can go.
struct Trail {
    /// The steps that can follow the load, up to the `exits`.
    within: BTreeSet<usize>,
    exits: BTreeSet<usize>,
    /// Those that can depend on it, each at the index of its bit.
    registers: Vec<Register>,
}

impl Trail {
    fn of(load: usize, loaded: Register, steps: &[Step], survey: &Survey) -> Self {
        let (mut within, mut exits) = (BTreeSet::new(), BTreeSet::new());
        let mut unexplored = VecDeque::from([load + 1]);
        while let Some(at) = unexplored.pop_front() {
            let operation = &steps[at].operation;
            if within.contains(&at) {
                continue;
            }
            if within.len() == REACH_MAX || !orders_nothing(operation) {
                exits.insert(at);
            } else {
                within.insert(at);
                unexplored.extend(operation.may_go_on().then_some(at + 1));
                if let Operation::Branch { to, .. } = *operation {
                    unexplored.push_back(to as usize);
                }
            }
        }
        let (mut registers, mut next) = (vec![loaded], 0);
        while let Some(usage) = registers.get(next).map(|&it| survey.usage(it)) {
            for at in within.iter().filter(|at| usage.readers.binary_search(at).is_ok()) {
                if let Some((to, _)) = computation(&steps[*at].operation)
                    && !registers.contains(&to)
                    && registers.len() < Marks::BITS as usize
                {
                    registers.push(to);
                }
            }
            next += 1;
        }
        Self { within, exits, registers }
    }

    fn bit(&self, register: Register) -> Marks {
        self.registers.iter().position(|&it| it == register).map_or(0, |index| 1 << index)
    }

    fn bits_of(&self, operation: &Operation, role: Role) -> Marks {
        let mut bits = 0;
        (operation.clone())
            .visit_registers(|&mut it, its| bits |= if its == role { self.bit(it) } else { 0 });
        bits
    }

    fn computations(&self, steps: &[Step]) -> usize {
        let writes = |at: &&usize| self.bits_of(&steps[**at].operation, Role::Written) != 0;
        self.within.iter().filter(writes).count()
    }

    /// The marks of the registers that `operation` puts to use, and does not only compute with.
    fn used_by(&self, operation: &Operation) -> Marks {
        let passes_on = computation(operation).is_some_and(|(to, _)| self.bit(to) != 0);
        if passes_on { 0 } else { self.bits_of(operation, Role::Read) }
    }

    /// What keeps `marks` up to date with `operation`, if that can change them.
    fn update(
        &self,
        marks: Register,
        operation: &Operation,
        conditions: Option<[Source; 2]>,
    ) -> Option<Operation> {
        let (written, read) =
            (self.bits_of(operation, Role::Written), self.bits_of(operation, Role::Read));
        let operands = match (computation(operation), conditions) {
            (Some((_, sources)), Some(_)) => {
                [0, 1, 2].map(|index| sources.get(index).map_or(0, |it| self.bit(it.register)))
            }
            (Some(_), None) => [0, 0, read],
            (None, _) => [0; 3],
        };
        let bits =
            operands.iter().rev().chain([&written]).fold(0, |all, &it| all << 16 | u64::from(it));
        let [first, second] = conditions.unwrap_or_default();
        let sources = [Source::of(marks), Source::constant(bits), first, second];
        (written != 0).then_some(Operation::Compute4 { formula: PASS_ON, to: marks, sources })
    }
}

impl Suspects {
    /// Whether the value is put to use before any branch or gate, as most are.
    fn is_surely_used(&self, load: usize, trail: &Trail, steps: &[Step]) -> bool {
        let mut marks = 1;
        for at in (load + 1..).take_while(|at| trail.within.contains(at)) {
            let operation = &steps[at].operation;
            if marks & trail.used_by(operation) != 0 {
                return true;
            } else if matches!(operation, Operation::Branch { .. }) {
                break;
            }
            let depends =
                !self.gates.contains_key(&at) && marks & trail.bits_of(operation, Role::Read) != 0;
            let written = trail.bits_of(operation, Role::Written);
            marks = if depends { marks | written } else { marks & !written };
        }
        false
    }

    /// Branches must hold indices into `steps`.
    pub(super) fn defer(
        &self,
        steps: &mut [Step],
        body: &mut Body,
        survey: &Survey,
        added: &mut Insertions,
    ) {
        // A gate does not heed what depends on a later load, or two loads could each excuse the other.
        let (mut unheeded, mut for_elements) = (BTreeSet::new(), 0);
        for &load in self.loads.iter().rev() {
            let Operation::Read { to, element, address } = steps[load].operation else { continue };
            let (is_element, before) = (self.elements.binary_search(&load).is_ok(), added.count);
            let is_grown = match is_element {
                true => for_elements > ELEMENTS_GROWTH_MAX,
                false => before - for_elements > GROWTH_MAX + steps.len(),
            };
            if is_grown || survey.usage(to).readers.is_empty() {
                continue;
            }
            let trail = Trail::of(load, to, steps, survey);
            // The marks are cleared before the first step, so a trail must not come back to that.
            if trail.within.contains(&0)
                || self.is_surely_used(load, &trail, steps)
                || is_element && trail.computations(steps) > ELEMENT_COMPUTATIONS_MAX
            {
                continue;
            }
            let marks = body.add_register();
            let mut add = |at, operation| added.add(at, operation, load);
            let clear = || Operation::Copy { to: marks, from: Source::default() };
            let own_up =
                |among: Marks| Operation::OwnUp { marks, among: among.into(), element, address };
            add(0, clear());
            for &at in &trail.within {
                let operation = &steps[at].operation;
                let gate = self.gates.get(&at).zip(computation(operation));
                let heed = |it: Source| {
                    if unheeded.contains(&it.register) { Source::constant(1) } else { it }
                };
                let conditions =
                    gate.map(|(gate, (_, sources))| gate.conditions(sources).map(heed));
                if let used @ 1.. = trail.used_by(operation) {
                    add(at, own_up(used));
                }
                if let Some(update) = trail.update(marks, operation, conditions) {
                    add(at, update);
                }
            }
            let lives: Vec<_> = trail.registers.iter().map(|&it| survey.life(it, steps)).collect();
            for at in &trail.exits {
                let is_live =
                    |life: &Option<BTreeSet<_>>| life.as_ref().is_none_or(|it| it.contains(at));
                let live =
                    lives.iter().rev().fold(0, |bits, it| bits << 1 | Marks::from(is_live(it)));
                if live != 0 {
                    add(*at, own_up(live));
                }
                add(*at, clear());
            }
            let sources = [Source::of(marks), Source::constant(1)];
            add(load, Operation::Compute2 { formula: MARK, to: marks, sources });
            steps[load].operation = Operation::Glance { to, element, address };
            unheeded.extend(trail.registers);
            for_elements += if is_element { added.count - before } else { 0 };
        }
    }
}
