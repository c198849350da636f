//! Steps that a pass adds to a function.

use std::collections::BTreeMap;

use crate::code::{Operation, Step};
use crate::origin::Origin;

/// None of them jumps, or counts as an instruction.
#[derive(Default)]
pub(super) struct Insertions {
    /// By the step that they go before. Each has the origin of the step that is given with it.
    before: BTreeMap<usize, Vec<(Operation, usize)>>,
    pub(super) count: usize,
}

impl Insertions {
    pub(super) fn add(&mut self, before: usize, operation: Operation, on_behalf_of: usize) {
        self.before.entry(before).or_default().push((operation, on_behalf_of));
        self.count += 1;
    }

    /// A jump to a step then comes to what goes before it. Branches must hold indices into `steps`.
    pub(super) fn apply(mut self, steps: &mut Vec<Step>, origins: &mut Vec<Origin>) {
        let (mut indices, old_origins) = (Vec::new(), std::mem::take(origins));
        for (index, step) in std::mem::take(steps).into_iter().enumerate() {
            indices.push(steps.len() as u32);
            let mut added = self.before.remove(&index).unwrap_or_default();
            // Findings then come in the order of their instructions.
            added.sort_by_key(|&(_, owner)| owner);
            for (operation, owner) in added {
                steps.push(Step { operation, instructions: 0 });
                origins.push(old_origins[owner]);
            }
            steps.push(step);
            origins.push(old_origins[index]);
        }
        retarget(steps, |target| indices[target]);
    }
}

pub(super) fn retarget(steps: &mut [Step], new: impl Fn(usize) -> u32) {
    let targets = steps.iter_mut().flat_map(|step| step.operation.targets());
    targets.for_each(|target| *target = new(*target as usize));
}
