//! Vector loads that a compiler has widened, as from `x`, `y` and `z` to a whole `float4`.
//!
//! The source reads no element whose register is never used, so that one gets the sink, and races with nothing.

use super::insertions::Insertions;
use super::usage::Survey;
use crate::code::{Address, Operation, Register, SINK, Source, Step};

fn is_unused(register: Register, survey: &Survey) -> bool {
    register == SINK || survey.usage(register).is_unread()
}

pub(super) fn drop_unused_elements(steps: &mut [Step], survey: &Survey, added: &mut Insertions) {
    for at in 0..steps.len() {
        let Operation::Load(load) = &mut steps[at].operation else { continue };
        let unused = load.results.iter().filter(|&&it| is_unused(it, survey)).count();
        let Address::Computed { base, offset, space } = load.address else { continue };
        if load.ordering.is_some() || !(1..load.results.len()).contains(&unused) {
            continue;
        }
        load.results.iter_mut().filter(|it| is_unused(**it, survey)).for_each(|it| *it = SINK);
        let (results, bytes) = (load.results.clone(), load.element.bytes());
        let before = at.checked_sub(1).map(|it| &mut steps[it].operation);
        if let Some(check @ Operation::RequireUnwritten { .. }) = before {
            *check = Operation::Copy { to: SINK, from: Source::default() };
            for (index, _) in (0..).zip(results).filter(|&(_, to)| to != SINK) {
                let offset = offset.wrapping_add(i64::from(index * bytes));
                let address = Address::Computed { base, offset, space };
                added.add(at, Operation::RequireUnwritten { address, bytes }, at);
            }
        }
    }
}

/// The same for the `elements` of vectors that have been taken apart.
pub(super) fn glance_at_unused(elements: &[usize], steps: &mut [Step], survey: &Survey) {
    for &at in elements {
        if let Operation::Read { to, element, address } = steps[at].operation
            && is_unused(to, survey)
        {
            steps[at].operation = Operation::Glance { to, element, address };
        }
    }
}
