//! The simulator's log as a short story.
//!
//! Polls that learn nothing are left out, what lanes do side by side is one step, and a loop is told
//! once. If that is still long, accesses are left out: first those to slots and ports that had no part
//! in a race or a broken protocol, then those of the requests before the last few. Those from a line
//! that the finding names always stay.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::panic::Location;

use warpcall_sim::{Deed, LogEntry, Party, Touch};
use warpcall_wire::ring::Status;
use warpcall_world::{LaneMask, Order};

use super::failure::count;
use crate::case::{Plan, Protocol, show_fields};
use crate::device::sim::HOSTILE_DEVICE;
use crate::finding::{FindingKind, Violation};

/// About a screen.
const COMFORTABLE_STEPS: usize = 30;
/// Of a story that cannot be made shorter than this, only the end is told.
const STEPS_MAX: usize = 200;
const LOOP_STEPS_MAX: usize = 16;

type Site = &'static Location<'static>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Actor<'a> {
    Warp(u32),
    Thread(&'a str),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// A warp begins a step of its case.
    Beginning,
    Access(Site),
    Note,
    /// A remark on the steps around it.
    Aside,
}

struct Step<'a> {
    actor: Actor<'a>,
    lanes: LaneMask,
    kind: Kind,
    text: String,
    /// How many further accesses from the same line it stands for.
    more: usize,
    /// The slot or the port that an access is to.
    station: Option<u32>,
}

pub(super) fn tell(plan: &Plan, log: &[LogEntry], finding: &Violation) -> Vec<String> {
    let mut narrator = Narrator {
        plan,
        steps: Vec::new(),
        known: BTreeMap::new(),
        stored: BTreeSet::new(),
        done: BTreeMap::new(),
        begun: BTreeSet::new(),
    };
    // The main thread's own accesses set the memory up.
    let is_setup =
        |entry: &&LogEntry| matches!(&entry.party, Party::Thread(name) if name == "main");
    log.iter().skip_while(is_setup).for_each(|entry| narrator.hear(entry));
    let mut steps = narrator.steps;
    let ends_at_culprit = matches!(finding.rule.kind(), FindingKind::Race | FindingKind::Protocol);
    let mut asides = Vec::new();
    if steps.len() > COMFORTABLE_STEPS
        && ends_at_culprit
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

struct Narrator<'a> {
    plan: &'a Plan,
    steps: Vec<Step<'a>>,
    /// The value that each agent last saw or left in each word, and the word's newest at that time.
    known: BTreeMap<(Actor<'a>, LaneMask, &'a str), (u32, u32)>,
    stored: BTreeSet<&'a str>,
    /// How many steps of its case each lane has finished.
    done: BTreeMap<(u32, u32), usize>,
    begun: BTreeSet<(u32, usize)>,
}

impl<'a> Narrator<'a> {
    fn hear(&mut self, entry: &'a LogEntry) {
        let (actor, lanes) = match &entry.party {
            &Party::Lane { warp, lane } => (Actor::Warp(warp), LaneMask::only(lane)),
            Party::Thread(name) => (Actor::Thread(name), LaneMask::EMPTY),
            _ => return,
        };
        match (&entry.deed, actor) {
            (Deed::Mark(done), Actor::Warp(warp)) => {
                _ = self.done.insert((warp, lanes.leader()), *done as usize)
            }
            (Deed::Note(text), _) => self.steps.push(Step {
                actor,
                lanes,
                kind: Kind::Note,
                text: text.clone(),
                station: None,
                more: 0,
            }),
            // Its note has the bytes too.
            (Deed::Access { .. }, Actor::Thread(HOSTILE_DEVICE)) => {}
            (Deed::Access { touch, allocation, at, place, site }, _) => {
                let region =
                    self.plan.protocol.regions().get(*allocation).map(|(region, _)| *region);
                let station = region.and_then(|region| self.plan.protocol.station(region, *at));
                if let Actor::Warp(warp) = actor {
                    self.begin(warp, lanes.leader());
                }
                if self.is_news((actor, lanes, place), *touch) {
                    self.add_access(
                        *touch,
                        Step {
                            actor,
                            lanes,
                            kind: Kind::Access(site),
                            text: phrase(*touch, place),
                            station,
                            more: 0,
                        },
                    );
                }
            }
            _ => {}
        }
    }

    fn begin(&mut self, warp: u32, lane: u32) {
        let index = self.done.get(&(warp, lane)).copied().unwrap_or(0);
        let step = self.plan.warps.get(warp as usize).and_then(|warp| warp.steps.get(index));
        let Some(step) = step.filter(|_| self.begun.insert((warp, index))) else { return };
        let mut text = format!("starts {}", step.title);
        if let Some(first) = step.results.first().filter(|first| !first.sent.is_empty()) {
            let whose = if step.lanes.count() > 1 {
                format!(", lane {} with", first.lane)
            } else {
                String::new()
            };
            _ = write!(text, "{whose} {}", show_fields(&first.sent));
        }
        if self.plan.generated.is_none() {
            _ = write!(text, " ({}:{})", step.site.file(), step.site.line());
        }
        self.steps.push(Step {
            actor: Actor::Warp(warp),
            lanes: step.lanes,
            kind: Kind::Beginning,
            station: None,
            text,
            more: 0,
        });
    }

    fn is_news(&mut self, view: (Actor<'a>, LaneMask, &'a str), touch: Touch) -> bool {
        let place = view.2;
        match touch {
            Touch::Load { value, newest, .. } => {
                self.known.insert(view, (value, newest)) != Some((value, newest))
                    && self.stored.contains(place)
            }
            Touch::Store { value, .. } | Touch::Update { new: value, .. } => {
                self.known.insert(view, (value, value));
                self.stored.insert(place);
                true
            }
            Touch::Read { bytes } | Touch::Write { bytes } => bytes > 0,
            _ => true,
        }
    }

    /// Copies that one line makes back to back are one step, which is worded as the lowest lane's.
    fn add_access(&mut self, touch: Touch, access: Step<'a>) {
        let is_copy = matches!(touch, Touch::Read { .. } | Touch::Write { .. });
        match self.steps.last_mut().filter(|last| {
            is_copy
                && (last.actor, last.kind, last.station)
                    == (access.actor, access.kind, access.station)
        }) {
            Some(last) => {
                if access.lanes.leader() < last.lanes.leader() {
                    last.text = access.text;
                }
                (last.lanes.0, last.more) = (last.lanes.0 | access.lanes.0, last.more + 1);
            }
            None => self.steps.push(access),
        }
    }
}

fn phrase(touch: Touch, place: &str) -> String {
    let shown = |value| {
        if place.starts_with("the status of") {
            Status(value).to_string()
        } else {
            value.to_string()
        }
    };
    let how = |order: Order| match (order.acquires(), order.releases()) {
        (false, false) => "relaxed",
        (true, false) => "acquiring",
        (false, true) => "releasing",
        (true, true) => "acquiring and releasing",
    };
    match touch {
        Touch::Read { bytes } => format!("reads {} at {place}", count(bytes, "byte", "bytes")),
        Touch::Write { bytes } => format!("writes {} at {place}", count(bytes, "byte", "bytes")),
        Touch::Load { value, newest, order } if value != newest => {
            format!(
                "still sees {} in {place}, which holds {}, {}",
                shown(value),
                shown(newest),
                how(order)
            )
        }
        Touch::Load { value, order, .. } => {
            format!("sees {} in {place}, {}", shown(value), how(order))
        }
        Touch::Store { value, order } => {
            format!("stores {} to {place}, {}", shown(value), how(order))
        }
        Touch::Update { old, new, order } => {
            format!("updates {place}, {old} -> {new}, {}", how(order))
        }
        Touch::Race => format!("races, in an access to {place}"),
        _ => format!("touches {place}"),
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
        }
    }

    /// Whether a long story can do without it.
    fn is_detail(&self, finding: &str) -> bool {
        match self.kind {
            Kind::Access(site) => !finding.contains(&format!("({}:{})", site.file(), site.line())),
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
            _ = write!(line, " ({}:{})", site.file(), site.line());
        }
        line
    }
}

/// Returns that slot or port, if anything was left out.
fn keep_to_last_station(steps: &mut Vec<Step>, finding: &str) -> Option<u32> {
    let station = steps.iter().rfind(|step| matches!(step.kind, Kind::Access(_)))?.station?;
    let all = steps.len();
    steps.retain(|step| step.station.map_or(!step.is_detail(finding), |own| own == station));
    (steps.len() < all).then_some(station)
}

fn collapse_loops(steps: Vec<Step>) -> Vec<Step> {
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

fn fold_early_requests<'a>(mut steps: Vec<Step<'a>>, finding: &str, room: usize) -> Vec<Step<'a>> {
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
