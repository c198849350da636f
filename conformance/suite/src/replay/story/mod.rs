//! The simulator's log as a short story.
//!
//! Polls that learn nothing are left out, what lanes do side by side is one step, and a loop is told
//! once. If that is still long, accesses are left out: first those to slots and ports that had no part
//! in a race or a broken protocol, then those of the requests before the last few. Those from a line
//! that the finding names always stay.

mod narrator;
mod owners;
mod shorten;

use std::collections::BTreeSet;
use std::fmt::Write;
use std::ops::Range;

use warpcall_sim::{Deed, Interleaving, LogEntry, Moment, Party};
use warpcall_world::LaneMask;

use self::owners::Owners;
use self::shorten::{collapse_loops, fold_early_requests, keep_to_last_station};
use crate::case::{Plan, Protocol};
use crate::device::Course;
use crate::finding::{FindingKind, Violation};

/// About a screen.
const COMFORTABLE_STEPS: usize = 30;
/// Of a story that cannot be made shorter than this, only the end is told.
const STEPS_MAX: usize = 200;
/// Owners are drawn for this many of the slots or ports that are touched last.
const STATIONS_MAX: usize = 4;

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
    /// The part of the log that it stands for.
    span: Range<usize>,
}

fn station_name(plan: &Plan, station: u32) -> String {
    let noun = if matches!(plan.protocol, Protocol::Ring { .. }) { "slot" } else { "port" };
    format!("{noun} {station}")
}

/// The story's lines, and the same to be drawn.
pub(super) fn tell(
    plan: Option<&Plan>,
    course: &Course,
    finding: &Violation,
) -> (Vec<String>, Interleaving) {
    let steps = shortened(narrator::steps(plan, &course.log), plan, finding);
    let mut moments: Vec<_> = steps.iter().map(|step| step.moment(&course.log)).collect();
    if let Some(plan) = plan {
        add_owners(&mut moments, &steps, plan, &course.log);
    }
    let name = |party: &Party| Actor::of(party).map_or(party.to_string(), |(it, _)| it.name());
    let moments = moments.into_iter().zip(steps.iter().map(|step| step.span.clone())).collect();
    let interleaving = Interleaving::new(moments, &course.log, course.finding.as_deref(), name);
    (steps.iter().map(Step::line).collect(), interleaving)
}

fn add_owners(moments: &mut [Moment], steps: &[Step], plan: &Plan, log: &[LogEntry]) {
    let mut stations = BTreeSet::new();
    for station in steps.iter().rev().filter_map(|step| step.station) {
        stations.extend((stations.len() < STATIONS_MAX).then_some(station));
    }
    let (owners, mut position) = (Owners::new(&plan.protocol, log), 0);
    for (moment, step) in moments.iter_mut().zip(steps) {
        position = step.span.end.max(position);
        let owner = |&it: &u32| (station_name(plan, it), owners.before(position, it).to_string());
        moment.owners = stations.iter().map(owner).collect();
    }
}

fn shortened<'a>(
    mut steps: Vec<Step<'a>>,
    plan: Option<&Plan>,
    finding: &Violation,
) -> Vec<Step<'a>> {
    let ends_at_culprit = matches!(finding.rule.kind(), FindingKind::Race | FindingKind::Protocol);
    let mut asides = Vec::new();
    if steps.len() > COMFORTABLE_STEPS
        && ends_at_culprit
        && let Some(plan) = plan
        && let Some(station) = keep_to_last_station(&mut steps, &finding.message)
    {
        asides.push(format!("(only the accesses to {} are told)", station_name(plan, station)));
    }
    let steps = fold_early_requests(
        collapse_loops(steps),
        &finding.message,
        COMFORTABLE_STEPS - asides.len(),
    );
    let untold = steps.len().saturating_sub(STEPS_MAX);
    asides.extend((untold > 0).then(|| format!("({untold} steps are left out)")));
    asides.into_iter().map(Step::aside).chain(steps.into_iter().skip(untold)).collect()
}

impl<'a> Actor<'a> {
    /// With its lane, if it is one.
    fn of(party: &'a Party) -> Option<(Self, LaneMask)> {
        match party {
            &Party::Lane { warp, lane } => Some((Self::Warp(warp), LaneMask::only(lane))),
            Party::Thread(name) | Party::Stream(name) => {
                Some((Self::Thread(name), LaneMask::EMPTY))
            }
            _ => None,
        }
    }

    fn name(self) -> String {
        match self {
            Self::Warp(warp) => format!("warp {warp}"),
            Self::Thread(name) => name.to_owned(),
        }
    }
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
            span: 0..0,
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

    fn deed(&self) -> String {
        match self.more {
            0 => self.text.clone(),
            more => format!("{}, and {more} more like it", self.text),
        }
    }

    fn line(&self) -> String {
        let mut line = match (self.kind, self.actor) {
            (Kind::Aside, _) => return self.deed(),
            (_, Actor::Warp(warp)) => format!("warp {warp} {}: {}", self.lanes, self.deed()),
            (_, Actor::Thread(name)) => format!("{name}: {}", self.deed()),
        };
        if let Kind::Access(site) = self.kind {
            _ = write!(line, " ({site})");
        }
        line
    }

    fn moment(&self, log: &[LogEntry]) -> Moment {
        let line = match (self.kind, log.get(self.span.start).map(|entry| &entry.deed)) {
            (Kind::Access(_), Some(Deed::Access { line, .. })) => Some(line.clone()),
            _ => None,
        };
        let text = match self.actor {
            Actor::Warp(_) => format!("{} {}", self.lanes, self.deed()),
            Actor::Thread(_) => self.deed(),
        };
        Moment::new((self.kind != Kind::Aside).then(|| self.actor.name()), text, line)
    }
}
