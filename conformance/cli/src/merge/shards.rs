//! Joining the shards of a run into the report that one machine would have written.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, bail, ensure};
use warpcall_suite::Sweep;

use crate::reports::{Case, Document, Status};

const LISTED_MAX: usize = 50;

struct Part<'a> {
    path: &'a Path,
    sweep: Sweep,
    report: Document,
}

impl Part<'_> {
    /// The first setting in which `other` differs.
    fn mismatch(&self, other: &Self) -> Option<String> {
        let (ours, theirs) = (&self.sweep, &other.sweep);
        let names = |sweep: &Sweep| Vec::from_iter(sweep.cases.iter().map(|it| it.0.clone()));
        let differences = [
            ("the number of shards", ours.shard.count() != theirs.shard.count()),
            ("warpcall's version", ours.version != theirs.version),
            ("their cases", names(ours) != names(theirs)),
            ("--seed", self.report.seed != other.report.seed),
            ("--seeds", ours.cases != theirs.cases),
            ("--expect", ours.known != theirs.known),
        ];
        let mut others = ours.settings.keys().chain(theirs.settings.keys());
        let other = others.find(|&it| ours.settings.get(it) != theirs.settings.get(it));
        let first = differences.into_iter().find(|(_, differs)| *differs);
        first.map(|(setting, _)| setting.to_owned()).or(other.cloned())
    }
}

fn check_complete(parts: &[Part]) -> anyhow::Result<()> {
    let (first, mut paths) = (&parts[0], BTreeMap::new());
    for part in parts {
        let (path, shard) = (part.path, part.sweep.shard);
        if let Some(setting) = first.mismatch(part) {
            bail!(
                "{:?} and {path:?} are not shards of one run: they differ in {setting}.",
                first.path
            );
        }
        if let Some(earlier) = paths.insert(shard.index(), path) {
            bail!("shard {shard} is repeated: it is both {earlier:?} and {path:?}.");
        }
    }
    let count = first.sweep.shard.count();
    let missing = (1..=count).filter(|index| !paths.contains_key(index));
    let interrupted =
        parts.iter().filter(|it| it.report.interrupted).map(|it| it.sweep.shard.index());
    let problems = [("missing", listed(missing)), ("interrupted", listed(interrupted))];
    let problems = problems.into_iter().filter(|(_, shards)| !shards.is_empty());
    let problems = Vec::from_iter(problems.map(|(how, shards)| format!("{how}: {shards}")));
    ensure!(problems.is_empty(), "of {count} shards, these are {}.", problems.join(", and these "));
    Ok(())
}

/// As Slurm's `--array` takes them.
fn listed(indices: impl Iterator<Item = u32>) -> String {
    let mut listed = Vec::from_iter(indices.take(LISTED_MAX + 1).map(|it| it.to_string()));
    listed.iter_mut().skip(LISTED_MAX).for_each(|last| *last = "...".to_owned());
    listed.join(",")
}

/// A whole run would have stopped at the lowest seed that fails, and have summed the others' hashes.
fn join_case(mut parts: Vec<Case>, first_seed: u64, seeds: u64) -> Option<Case> {
    parts.sort_by_key(|it| {
        (it.finding.is_none(), it.finding.as_ref().map(|it| it.seed), it.status as u8)
    });
    let mut joined = parts.first()?.clone();
    if let Some(finding) = &joined.finding {
        joined.schedules = finding.seed.checked_sub(first_seed)?.checked_add(1)?;
    } else if joined.status == Status::Pass {
        let sum = |of: fn(&Case) -> Option<u64>| {
            parts.iter().try_fold(0, |sum: u64, part| Some(sum.wrapping_add(of(part)?)))
        };
        joined.schedules = sum(|it| Some(it.schedules)).filter(|&all| all == seeds)?;
        joined.faulted = sum(|it| it.faulted);
        let hash = sum(|it| u64::from_str_radix(it.trace_hash.as_ref()?, 16).ok());
        joined.trace_hash = hash.map(|hash| format!("{hash:016x}"));
    }
    Some(joined)
}

/// `reports` are one device's, and there is at least one.
pub(super) fn join(mut reports: Vec<(&Path, Document)>) -> anyhow::Result<Document> {
    if let Some(whole) = reports.iter().position(|(_, report)| report.sweep.is_none()) {
        let (path, report) = reports.swap_remove(whole);
        let Some((other, _)) = reports.first() else { return Ok(report) };
        bail!(
            "{path:?} is a whole run on {}, so it cannot be merged with {other:?}.",
            report.column()
        );
    }
    let part = |(path, mut report): (_, Document)| {
        Some(Part { path, sweep: report.sweep.take()?, report })
    };
    let mut parts: Vec<_> = reports.into_iter().filter_map(part).collect();
    parts.sort_by_key(|part| part.sweep.shard.index());
    check_complete(&parts)?;

    let (mut by_name, mut cards) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
    for Part { report, .. } in &mut parts {
        cards.extend(report.card.take());
        report
            .cases
            .drain(..)
            .for_each(|case| by_name.entry(case.name.clone()).or_default().push(case));
    }
    let Part { sweep, mut report, .. } = parts.swap_remove(0);
    for (name, seeds) in sweep.cases {
        let case = join_case(by_name.remove(&name).unwrap_or_default(), report.seed, seeds);
        let case = case.with_context(|| {
            format!("a shard is damaged: the schedules of {name} do not add up.")
        })?;
        report.cases.push(case);
    }
    report.declared = sweep.declared;
    ensure!(by_name.is_empty(), "a shard is damaged: it has a case that is not of its run.");
    report.card = (!cards.is_empty()).then(|| Vec::from_iter(cards).join(", "));
    Ok(report)
}
