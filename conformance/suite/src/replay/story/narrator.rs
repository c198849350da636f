//! Putting each entry of the log that tells something new into words.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use warpcall_sim::{Deed, LogEntry, Party, Touch};
use warpcall_wire::ring::Status;
use warpcall_world::LaneMask;

use super::{Actor, Kind, Step};
use crate::case::{Plan, show_fields};
use crate::device::sim::HOSTILE_DEVICE;

pub(super) fn steps<'a>(plan: Option<&'a Plan>, log: &'a [LogEntry]) -> Vec<Step<'a>> {
    let (known, stored, done, begun) = Default::default();
    let mut narrator =
        Narrator { plan, steps: Vec::new(), known, stored, done, begun, position: 0 };
    // Where there are warps, the main thread's own accesses set the memory up.
    let is_setup = |(_, entry): &(_, &LogEntry)| {
        plan.is_some() && matches!(&entry.party, Party::Thread(name) if name == "main")
    };
    for (position, entry) in log.iter().enumerate().skip_while(is_setup) {
        narrator.position = position;
        narrator.hear(entry);
    }
    narrator.steps
}

struct Narrator<'a> {
    plan: Option<&'a Plan>,
    steps: Vec<Step<'a>>,
    /// The value that each agent last saw or left in each word, and the word's newest at that time.
    known: BTreeMap<(Actor<'a>, LaneMask, &'a str), (u64, u64)>,
    stored: BTreeSet<&'a str>,
    /// How many steps of its case each lane has finished.
    done: BTreeMap<(u32, u32), usize>,
    begun: BTreeSet<(u32, usize)>,
    /// That of the entry at hand.
    position: usize,
}

impl<'a> Narrator<'a> {
    fn hear(&mut self, entry: &'a LogEntry) {
        let Some((actor, lanes)) = Actor::of(&entry.party) else { return };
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
                span: self.position..self.position + 1,
            }),
            // Its note has the bytes too.
            (Deed::Access { .. }, Actor::Thread(HOSTILE_DEVICE)) => {}
            // The script kernel's code and memory come after the protocol's, and are not the story.
            (Deed::Access { touch, allocation, .. }, _)
                if *touch != Touch::Race
                    && self.plan.is_some_and(|it| *allocation >= it.protocol.regions().len()) => {}
            (Deed::Access { touch, allocation, at, place, site, .. }, _) => {
                let station = self.plan.and_then(|Plan { protocol, .. }| {
                    protocol.station(protocol.regions().get(*allocation)?.0, *at)
                });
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
                            span: self.position..self.position + 1,
                        },
                    );
                }
            }
            _ => {}
        }
    }

    fn begin(&mut self, warp: u32, lane: u32) {
        let index = self.done.get(&(warp, lane)).copied().unwrap_or(0);
        let step = self.plan.and_then(|plan| plan.warps.get(warp as usize)?.steps.get(index));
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
        if self.plan.is_some_and(|plan| plan.generated.is_none()) {
            _ = write!(text, " ({}:{})", step.site.file(), step.site.line());
        }
        self.steps.push(Step {
            actor: Actor::Warp(warp),
            lanes: step.lanes,
            kind: Kind::Beginning,
            station: None,
            text,
            more: 0,
            span: self.position..self.position,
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
                last.span.end = access.span.end;
            }
            None => self.steps.push(access),
        }
    }
}

fn phrase(touch: Touch, place: &str) -> String {
    let shown = |value: u64| match u32::try_from(value) {
        Ok(word) if place.starts_with("the status of") => Status(word).to_string(),
        _ => value.to_string(),
    };
    touch.phrase(place, shown)
}
