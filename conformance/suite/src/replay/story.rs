//! The simulator's log as a short story.
//!
//! Polls that learn nothing are left out, what lanes do side by side is one step, and a loop is told
//! once. If that is still long, the requests before the last few are told without their accesses.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::panic::Location;

use warpcall_sim::{Deed, LogEntry, Party, Touch};
use warpcall_wire::ring::Status;
use warpcall_world::{LaneMask, Order};

use crate::case::{Plan, show_fields};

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
}

pub(super) fn tell(plan: &Plan, log: &[LogEntry]) -> Vec<String> {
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
    let steps = fold_early_requests(collapse_loops(narrator.steps));
    let untold = steps.len().saturating_sub(STEPS_MAX);
    let aside = (untold > 0).then(|| format!("({untold} steps are left out)"));
    aside.into_iter().chain(steps[untold..].iter().map(Step::line)).collect()
}

struct Narrator<'a> {
    plan: &'a Plan,
    steps: Vec<Step<'a>>,
    /// The value that each actor last saw or left in each word, and the word's newest at that time.
    known: BTreeMap<(Actor<'a>, &'a str), (u32, u32)>,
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
                more: 0,
            }),
            (Deed::Access { touch, place, site }, _) => {
                if let Actor::Warp(warp) = actor {
                    self.begin(warp, lanes.leader());
                }
                if self.is_news(actor, place, *touch) {
                    self.add_access(Step {
                        actor,
                        lanes,
                        kind: Kind::Access(site),
                        text: phrase(*touch, place),
                        more: 0,
                    });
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
            text,
            more: 0,
        });
    }

    fn is_news(&mut self, actor: Actor<'a>, place: &'a str, touch: Touch) -> bool {
        match touch {
            Touch::Load { value, newest, .. } => {
                self.known.insert((actor, place), (value, newest)) != Some((value, newest))
                    && self.stored.contains(place)
            }
            Touch::Store { value, .. } | Touch::Update { new: value, .. } => {
                self.known.insert((actor, place), (value, value));
                self.stored.insert(place);
                true
            }
            Touch::Read { bytes } | Touch::Write { bytes } => bytes > 0,
            _ => true,
        }
    }

    /// It joins a step from the same line, if nobody else has acted since.
    fn add_access(&mut self, access: Step<'a>) {
        let mut burst = self
            .steps
            .iter_mut()
            .rev()
            .take_while(|step| step.actor == access.actor && step.kind != Kind::Beginning);
        match burst
            .find(|step| step.kind == access.kind)
            .filter(|step| step.lanes.0 & access.lanes.0 == 0)
        {
            Some(step) => {
                (step.lanes.0, step.more) = (step.lanes.0 | access.lanes.0, step.more + 1)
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
        Touch::Read { bytes } => format!("reads {bytes} bytes at {place}"),
        Touch::Write { bytes } => format!("writes {bytes} bytes at {place}"),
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
            format!("takes {place} from {old} to {new}, {}", how(order))
        }
        _ => format!("touches {place}"),
    }
}

impl Step<'_> {
    fn aside(text: String) -> Self {
        Self { actor: Actor::Thread(""), lanes: LaneMask::EMPTY, kind: Kind::Aside, text, more: 0 }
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

fn fold_early_requests(mut steps: Vec<Step>) -> Vec<Step> {
    let is_detail = |step: &Step| matches!(step.kind, Kind::Access(_) | Kind::Aside);
    let (mut folded, mut details) = (0, 0);
    for (at, step) in steps.iter().enumerate() {
        if step.kind == Kind::Beginning {
            folded = at;
            if steps.len() - details + usize::from(details > 0) <= COMFORTABLE_STEPS {
                break;
            }
        }
        details += usize::from(is_detail(step));
    }
    let late = steps.split_off(folded);
    let told_in_full = !steps.iter().any(is_detail);
    steps.retain(|step| !is_detail(step));
    steps.extend(
        (!told_in_full).then(|| Step::aside("(the accesses up to here are left out)".to_owned())),
    );
    steps.extend(late);
    steps
}
