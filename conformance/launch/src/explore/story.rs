//! The part of a run's log that leads up to a finding.
//!
//! It is what the finding's parties did in the way of signals and fences, what anyone did to the words
//! that they used, and their ordinary accesses from the lines that race.

use std::collections::{BTreeMap, BTreeSet};

use warpcall_sim::{Deed, Interleaving, LogEntry, Moment, Party, Touch, last_race};

use super::subject::Found;
use crate::Kind;

/// About a screen. Of a longer story, the end is told.
const STEPS_MAX: usize = 24;

struct Step<'a> {
    entry: &'a LogEntry,
    /// How many like it came just before.
    others: usize,
    /// The entry's, in the log.
    position: usize,
}

fn is_atomic(touch: Touch) -> bool {
    matches!(touch, Touch::Load { .. } | Touch::Store { .. } | Touch::Update { .. })
}

fn site_of(entry: &LogEntry) -> Option<&str> {
    if let Deed::Access { site, .. } = &entry.deed { Some(site) } else { None }
}

fn relevant<'a>(log: &'a [LogEntry], found: &Found) -> Vec<(usize, &'a LogEntry)> {
    let is_party = |entry: &LogEntry| found.parties.contains(&entry.party);
    let word_of = |entry: &LogEntry| match entry.deed {
        Deed::Access { touch, allocation, at, .. } if is_atomic(touch) => Some((allocation, at)),
        _ => None,
    };
    let words: BTreeSet<_> = log.iter().filter(|it| is_party(it)).filter_map(word_of).collect();
    // What each agent last saw or left in each word, and the newest value then.
    let mut known = BTreeMap::new();
    let mut is_news = |entry: &LogEntry, touch| {
        let (seen, is_poll) = match touch {
            Touch::Load { value, newest, .. } => ((value, newest), true),
            Touch::Update { old, new, .. } => ((new, new), old == new),
            Touch::Store { value, .. } => ((value, value), false),
            _ => return true,
        };
        known.insert((entry.party.to_string(), word_of(entry)), seen) != Some(seen) || !is_poll
    };
    let matters = |(_, entry): &(_, &LogEntry)| match &entry.deed {
        Deed::Access { touch, .. } if is_atomic(*touch) => {
            word_of(entry).is_some_and(|word| words.contains(&word)) && is_news(entry, *touch)
        }
        Deed::Access { site, .. } => {
            found.kind == Kind::Race
                && is_party(entry)
                && found.message.contains(&format!("({site})"))
        }
        Deed::Note(_) => is_party(entry) || Some(*entry) == log.last(),
        _ => false,
    };
    log.iter().enumerate().filter(matters).collect()
}

pub(super) fn tell(log: &[LogEntry], found: &Found) -> (Vec<String>, Interleaving) {
    let mut steps: Vec<Step> = Vec::new();
    let accesses = if found.kind == Kind::Race { last_race(log) } else { [None; 2] };
    for (position, entry) in relevant(log, found) {
        let is_like = |last: &&mut Step| {
            let are_bystanders =
                [entry, last.entry].iter().all(|it| !found.parties.contains(&it.party));
            let is_race = matches!(entry.deed, Deed::Access { touch: Touch::Race, .. })
                || accesses.contains(&Some(last.position));
            let is_same_line = site_of(entry).is_some() && site_of(entry) == site_of(last.entry);
            (is_same_line || entry.deed == last.entry.deed)
                && !is_race
                && (are_bystanders || entry.party == last.entry.party)
        };
        match steps.last_mut().filter(is_like) {
            Some(last) => *last = Step { entry, others: last.others + 1, position },
            None => steps.push(Step { entry, others: 0, position }),
        }
    }
    let untold = steps.len().saturating_sub(STEPS_MAX);
    let aside =
        (untold > 0).then(|| Moment::new(None, format!("({untold} steps are left out)"), None));
    let told = steps[untold..].iter().map(|step| (step.moment(), step.position..step.position + 1));
    let moments: Vec<_> = aside.map(|it| (it, 0..0)).into_iter().chain(told).collect();
    let story = moments.iter().map(|(moment, _)| moment.to_string()).collect();
    (story, Interleaving::new(moments, log, found.finding.as_ref(), Party::to_string))
}

impl Step<'_> {
    fn moment(&self) -> Moment {
        let others = match self.others {
            0 => String::new(),
            others => format!(", after {others} more like it"),
        };
        let (deed, line) = match &self.entry.deed {
            Deed::Access { touch, place, line, .. } => {
                (touch.phrase(place, |value| value.to_string()), Some(line.clone()))
            }
            Deed::Note(text) => (text.clone(), None),
            _ => Default::default(),
        };
        Moment::new(Some(self.entry.party.to_string()), deed + &others, line)
    }
}
