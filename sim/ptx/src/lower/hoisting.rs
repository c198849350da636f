//! Loads that a compiler has hoisted out of their condition.
//!
//! A variable can always be loaded, so `if (thread == 0 && total > 0)` becomes a load by every thread
//! and an `and` of two predicates. A thread that discards the value has read nothing in the source.
//! Such a load only glances at memory here, and the race detector sees it once the condition holds.

use std::collections::BTreeMap;
use std::ops::Range;

use super::usage::Survey;
use crate::code::{Operation, Register, SINK, Source, Step, ZERO};
use crate::origin::Origin;
use crate::types::Type;

/// How far a load may lie from the branch that it was hoisted over.
const WINDOW_MAX: usize = 32;
/// How far beyond that branch its value may be used.
const GUARDED_MAX: usize = 1024;

/// An instruction in which a predicate can make another operand irrelevant.
#[derive(Clone, Copy, PartialEq, Eq)]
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
}

/// What lowering has noted, by the index of its step.
#[derive(Default)]
pub(super) struct Hoists {
    /// The loads that name a variable, in order.
    pub(super) loads: Vec<usize>,
    pub(super) gates: BTreeMap<usize, Gate>,
}

/// A register that is not listed has nothing to do with the load.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Value {
    /// It depends on the load, since this step.
    Loaded(usize),
    /// It depends on a later one. Two loads must not each excuse the other.
    Doubtful,
    Known(u64),
}

type Values = BTreeMap<Register, Value>;

struct Window<'a> {
    steps: &'a [Step],
    survey: &'a Survey,
    hoists: &'a Hoists,
    load: usize,
    loaded: Register,
    /// The steps after the load that surely follow it, and touch no memory but to read it.
    span: Range<usize>,
}

/// Its result and its operands, unless it ends a window.
fn flow(operation: &Operation) -> Option<(Register, &[Source])> {
    match operation {
        Operation::Copy { to, from } => Some((*to, std::slice::from_ref(from))),
        Operation::Compute2 { to, sources, .. } => Some((*to, sources)),
        Operation::Compute4 { to, sources, .. } => Some((*to, sources)),
        Operation::Special { to, .. }
        | Operation::Argument { to, .. }
        | Operation::Read { to, .. } => Some((*to, &[])),
        _ => None,
    }
}

fn is_loaded(values: &Values, register: Register) -> bool {
    matches!(values.get(&register), Some(Value::Loaded(_)))
}

fn known(values: &Values, source: Source) -> Option<u64> {
    match values.get(&source.register) {
        Some(Value::Known(value)) => Some(value ^ source.flip),
        _ => (source.register == ZERO).then_some(source.flip),
    }
}

impl<'a> Window<'a> {
    fn after(
        load: usize,
        steps: &'a [Step],
        survey: &'a Survey,
        hoists: &'a Hoists,
    ) -> Option<Self> {
        let follows =
            |&at: &usize| survey.jumps_to[at].is_none() && flow(&steps[at].operation).is_some();
        let length = (load + 1..steps.len()).take(WINDOW_MAX).take_while(follows).count();
        let (loaded, _) = flow(&steps[load].operation)?;
        Some(Self { steps, survey, hoists, load, loaded, span: load + 1..load + 1 + length })
    }

    /// The registers before step `end`, if the gate at `shut` keeps the loaded value out. `None` if
    /// that value goes into an address.
    fn values_before(&self, end: usize, shut: Option<usize>) -> Option<Values> {
        let mut values = Values::from([(self.loaded, Value::Loaded(self.load))]);
        for at in self.span.start..end {
            let operation = &self.steps[at].operation;
            if let Operation::Read { address, .. } = operation
                && address.base_register().is_some_and(|base| is_loaded(&values, base))
            {
                return None;
            }
            let (to, sources) = flow(operation)?;
            let has = |value| {
                shut == Some(at) || sources.iter().any(|&it| known(&values, it) == Some(value))
            };
            let is_doubtful = |it: &Source| values.get(&it.register) == Some(&Value::Doubtful);
            let value = match self.hoists.gates.get(&at) {
                Some(Gate::And) if has(0) => Some(Value::Known(0)),
                Some(Gate::Or) if has(1) => Some(Value::Known(1)),
                Some(Gate::Select) if shut == Some(at) => None,
                _ if sources.iter().any(|it| is_loaded(&values, it.register)) => {
                    Some(Value::Loaded(at))
                }
                _ if sources.iter().any(is_doubtful) => Some(Value::Doubtful),
                _ if self.hoists.loads.binary_search(&at).is_ok() => Some(Value::Doubtful),
                _ => constant_of(operation, &values).map(Value::Known),
            };
            match value {
                Some(value) => values.insert(to, value),
                None => values.remove(&to),
            };
        }
        Some(values)
    }

    /// What is true when the gate at `at` keeps the loaded value out.
    fn guard_of(&self, at: usize, gate: Gate) -> Option<Source> {
        let (values, (_, sources)) =
            (self.values_before(at, None)?, flow(&self.steps[at].operation)?);
        let is_second = match [0, 1].map(|index| is_loaded(&values, sources[index].register)) {
            [first, second] if first != second => second,
            _ => return None,
        };
        let guard = match gate {
            Gate::And => sources[usize::from(!is_second)].negated(),
            Gate::Or => sources[usize::from(!is_second)],
            Gate::Select if is_second => sources[2],
            Gate::Select => sources[2].negated(),
        };
        let is_its_own =
            !matches!(values.get(&guard.register), Some(Value::Loaded(_) | Value::Doubtful));
        self.survey.usage(guard.register).definition().filter(|_| is_its_own).map(|_| guard)
    }

    /// Whether nothing comes of the load if the gate at `shut` keeps its value out.
    fn is_discarded(&self, shut: usize) -> bool {
        let end = self.span.end;
        let Some(values) = self.values_before(end, Some(shut)) else { return false };
        let skipped = match self.steps[end].operation {
            Operation::Branch { when, to } if self.survey.jumps_to[end].is_none() => {
                if is_loaded(&values, when.register) {
                    return false;
                }
                let is_taken = known(&values, when).is_some_and(|it| it != 0);
                end..if is_taken { to as usize } else { end }
            }
            _ => end..end,
        };
        values.iter().all(|(&register, value)| match (value, self.survey.usage(register)) {
            (Value::Loaded(_), usage) if usage.is_open && register != SINK => false,
            (&Value::Loaded(since), usage) => usage.read_over.as_ref().is_none_or(|reads| {
                *reads.start() > since
                    && (*reads.end() < end || self.is_shut_off(*reads.end(), &skipped))
            }),
            _ => true,
        })
    }

    /// Whether the only way to the steps up to `last` is through the start of `skipped`.
    fn is_shut_off(&self, last: usize, skipped: &Range<usize>) -> bool {
        let is_inside = |at: &usize| skipped.contains(at);
        is_inside(&last)
            && last - skipped.start <= GUARDED_MAX
            && (self.survey.jumps_to[skipped.start..=last].iter().flatten())
                .all(|from| is_inside(from.start()) && is_inside(from.end()))
    }

    /// Each gate that can discard the load, with what is true when it does.
    fn guards(&self) -> Vec<(usize, Source)> {
        let gates = self.hoists.gates.range(self.span.clone());
        let guards = gates.filter_map(|(&at, &gate)| Some((at, self.guard_of(at, gate)?)));
        guards.filter(|&(at, _)| self.is_discarded(at)).collect()
    }
}

fn constant_of(operation: &Operation, values: &Values) -> Option<u64> {
    match *operation {
        Operation::Copy { from, .. } => known(values, from),
        Operation::Compute2 { formula, sources: [a, b], .. } => {
            Some(formula.apply([known(values, a)?, known(values, b)?, 0, 0]))
        }
        _ => None,
    }
}

/// The read that the race detector sees, unless one of its guards is true.
struct Check {
    read: Operation,
    guards: Vec<Source>,
    origin: Origin,
}

impl Hoists {
    /// Branches must hold indices into `steps`, and still do afterwards.
    pub(super) fn defer(&self, steps: &mut Vec<Step>, origins: &mut Vec<Origin>, survey: &Survey) {
        let mut checks = BTreeMap::<usize, Vec<Check>>::new();
        for &load in &self.loads {
            let guards = Window::after(load, steps, survey, self).map(|window| window.guards());
            let (gates, guards): (Vec<_>, _) = guards.into_iter().flatten().unzip();
            if let (Some(&gate), Operation::Read { to, element, address }) =
                (gates.last(), steps[load].operation.clone())
            {
                steps[load].operation = Operation::Glance { to, element, address };
                let read = Operation::Read { to: SINK, element, address };
                checks.entry(gate).or_default().push(Check { read, guards, origin: origins[load] });
            }
        }
        if !checks.is_empty() {
            insert(checks, steps, origins);
        }
    }
}

/// Puts each check before its step, which nothing jumps to.
fn insert(
    mut checks: BTreeMap<usize, Vec<Check>>,
    steps: &mut Vec<Step>,
    origins: &mut Vec<Origin>,
) {
    let mut added = 0;
    let new_index = |old| {
        added +=
            checks.get(&old).into_iter().flatten().map(|it| it.guards.len() + 1).sum::<usize>();
        (old + added) as u32
    };
    let indices: Vec<_> = (0..steps.len()).map(new_index).collect();
    let all = std::mem::take(steps).into_iter().zip(std::mem::take(origins));
    for (index, (mut step, origin)) in all.enumerate() {
        for Check { read, guards, origin } in checks.remove(&index).into_iter().flatten() {
            let to = (steps.len() + guards.len() + 1) as u32;
            let skips = guards.into_iter().map(|when| Operation::Branch { when, to });
            steps.extend(skips.chain([read]).map(|operation| Step { operation, instructions: 0 }));
            origins.resize(steps.len(), origin);
        }
        step.operation.targets().iter_mut().for_each(|target| *target = indices[*target as usize]);
        steps.push(step);
        origins.push(origin);
    }
}
