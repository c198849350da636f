//! The simulator's log as a short story.
//!
//! Polls that learn nothing are left out, what lanes do side by side is one step, and a loop is told
//! once. If that is still long, accesses are left out: first those to slots and ports that had no part
//! in a race or a broken protocol, then those of the requests before the last few. Those from a line
//! that the finding names always stay.

mod narrator;
mod shorten;

use std::fmt::Write;

use warpcall_sim::LogEntry;
use warpcall_world::LaneMask;

use self::shorten::{collapse_loops, fold_early_requests, keep_to_last_station};
use crate::case::{Plan, Protocol};
use crate::finding::{FindingKind, Violation};

/// About a screen.
const COMFORTABLE_STEPS: usize = 30;
/// Of a story that cannot be made shorter than this, only the end is told.
const STEPS_MAX: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Actor<'a> {
    Warp(u32),
    Thread(&'a str),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind<'a> {
    /// A warp begins a step of its case.
    Beginning,
    /// With its line of code.
    Access(&'a str),
    Note,
    /// A remark on the steps around it.
    Aside,
}

struct Step<'a> {
    actor: Actor<'a>,
    lanes: LaneMask,
    kind: Kind<'a>,
    text: String,
    /// How many further accesses from the same line it stands for.
    more: usize,
    /// The slot or the port that an access is to.
    station: Option<u32>,
}

pub(super) fn tell(plan: Option<&Plan>, log: &[LogEntry], finding: &Violation) -> Vec<String> {
    let mut steps = narrator::steps(plan, log);
    let ends_at_culprit = matches!(finding.rule.kind(), FindingKind::Race | FindingKind::Protocol);
    let mut asides = Vec::new();
    if steps.len() > COMFORTABLE_STEPS
        && ends_at_culprit
        && let Some(plan) = plan
        && let Some(station) = keep_to_last_station(&mut steps, &finding.message)
    {
        let noun = if matches!(plan.protocol, Protocol::Ring { .. }) { "slot" } else { "port" };
        asides.push(format!("(only the accesses to {noun} {station} are told)"));
    }
    let steps = fold_early_requests(
        collapse_loops(steps),
        &finding.message,
        COMFORTABLE_STEPS - asides.len(),
    );
    let untold = steps.len().saturating_sub(STEPS_MAX);
    asides.extend((untold > 0).then(|| format!("({untold} steps are left out)")));
    asides.into_iter().chain(steps[untold..].iter().map(Step::line)).collect()
}

impl Step<'_> {
    fn aside(text: String) -> Self {
        Self {
            actor: Actor::Thread(""),
            lanes: LaneMask::EMPTY,
            kind: Kind::Aside,
            station: None,
            text,
            more: 0,
        }
    }

    /// Whether a long story can do without it.
    fn is_detail(&self, finding: &str) -> bool {
        match self.kind {
            Kind::Access(site) => !finding.contains(&format!("({site})")),
            kind => kind == Kind::Aside,
        }
    }

    fn repeats(&self, earlier: &Self) -> bool {
        (self.actor, self.kind) == (earlier.actor, earlier.kind)
            && (matches!(self.kind, Kind::Access(_)) || self.text == earlier.text)
    }

    fn line(&self) -> String {
        let mut line = match (self.kind, self.actor) {
            (Kind::Aside, _) => return self.text.clone(),
            (_, Actor::Warp(warp)) => format!("warp {warp} {}: {}", self.lanes, self.text),
            (_, Actor::Thread(name)) => format!("{name}: {}", self.text),
        };
        if self.more > 0 {
            _ = write!(line, ", and {} more like it", self.more);
        }
        if let Kind::Access(site) = self.kind {
            _ = write!(line, " ({site})");
        }
        line
    }
}
