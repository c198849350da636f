//! Leaving out what a long story can do without.

use std::collections::BTreeMap;

use super::{Kind, Step};

const LOOP_STEPS_MAX: usize = 16;

/// Returns that slot or port, if anything was left out.
pub(super) fn keep_to_last_station(steps: &mut Vec<Step>, finding: &str) -> Option<u32> {
    let station = steps.iter().rfind(|step| matches!(step.kind, Kind::Access(_)))?.station?;
    let all = steps.len();
    steps.retain(|step| step.station.map_or(!step.is_detail(finding), |own| own == station));
    (steps.len() < all).then_some(station)
}

pub(super) fn collapse_loops(steps: Vec<Step>) -> Vec<Step> {
    // For each step that ends a loop's first round: the round's length, and how many more follow.
    let (mut loops, mut at) = (BTreeMap::new(), 1);
    while at < steps.len() {
        let rounds = |length: usize| {
            let alike = steps[at..]
                .iter()
                .zip(&steps[at - length..])
                .take_while(|(step, earlier)| step.repeats(earlier));
            (length, alike.count() / length)
        };
        // The last round is told too, since it is the one that may go wrong.
        match (1..=at.min(LOOP_STEPS_MAX))
            .map(rounds)
            .find(|&(length, rounds)| rounds > 1 && length * (rounds - 1) > 1)
        {
            Some((length, rounds)) => {
                loops.insert(at, (length, rounds - 1));
                at += length * rounds;
            }
            None => at += 1,
        }
    }
    let (mut told, mut skipped_until) = (Vec::new(), 0);
    for (at, step) in steps.into_iter().enumerate() {
        if let Some((length, rounds)) = loops.get(&at) {
            told.push(Step::aside(format!(
                "(rounds like the last {length} steps that are left out: {rounds})"
            )));
            skipped_until = at + length * rounds;
        }
        told.extend((at >= skipped_until).then_some(step));
    }
    told
}

pub(super) fn fold_early_requests<'a>(
    mut steps: Vec<Step<'a>>,
    finding: &str,
    room: usize,
) -> Vec<Step<'a>> {
    let is_detail = |step: &Step| step.is_detail(finding);
    let (mut folded, mut details) = (0, 0);
    for (at, step) in steps.iter().enumerate() {
        if step.kind == Kind::Beginning {
            folded = at;
            if steps.len() - details + usize::from(details > 0) <= room {
                break;
            }
        }
        details += usize::from(is_detail(step));
    }
    let late = steps.split_off(folded);
    let told_in_full = !steps.iter().any(is_detail);
    steps.retain(|step| !is_detail(step));
    steps.extend(
        (!told_in_full).then(|| Step::aside("(other accesses up to here are left out)".to_owned())),
    );
    steps.extend(late);
    steps
}
