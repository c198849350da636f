//! An interleaving as a picture: time runs down, each agent has a lane, and each step a row of its own.
//!
//! So an arrow can run down the gap beside one lane, and then along its target's row, and cross no step.

use std::collections::BTreeSet;

use maud::{Markup, html};
use warpcall_suite::{Arrow, ArrowKind, Interleaving, Moment};

use crate::terminal::inert;

// In pixels. The letters are those of `page.css`, in a fixed-width font.
const LETTER_WIDTH: f64 = 7.3;
const LINE_HEIGHT: f64 = 16.0;
const PADDING: f64 = 6.0;
const NUMBER_WIDTH: f64 = 34.0;
const OWNER_WIDTH: f64 = 76.0;
const LANE_GAP: f64 = 56.0;
const ROW_GAP: f64 = 8.0;
/// Arrows that share a gap keep this far apart.
const ARROW_SPACING: f64 = 7.0;
const ARROW_TRACKS: usize = 4;

/// The lanes share this many letters of a line, within the bounds below.
const LETTERS_IN_ALL: usize = 120;
const LANE_LETTERS: std::ops::RangeInclusive<usize> = 26..=46;
const STEP_LINES_MAX: usize = 12;

struct Row<'a> {
    step: &'a Moment,
    lane: Option<usize>,
    text: Vec<String>,
    code: Vec<String>,
    top: f64,
    height: f64,
}

struct Layout<'a> {
    agents: Vec<Vec<String>>,
    stations: Vec<&'a String>,
    rows: Vec<Row<'a>>,
    lane_width: f64,
    heading_height: f64,
}

fn wrapped(text: &str, letters: usize) -> Vec<String> {
    let text = inert(text).split_whitespace().collect::<Vec<_>>().join(" ");
    let mut lines: Vec<_> = textwrap::wrap(&text, letters).into_iter().map(Into::into).collect();
    if lines.len() > STEP_LINES_MAX {
        lines.splice(STEP_LINES_MAX - 1.., ["…".to_owned()]);
    }
    lines
}

/// A step that is a note has its line, if any, at the end of its text.
fn text_and_line(step: &Moment) -> (&str, Option<&str>) {
    let is_line = |it: &str| it.rsplit_once(':').is_some_and(|it| it.1.parse::<u32>().is_ok());
    match step.text.strip_suffix(')').and_then(|text| text.rsplit_once(" (")) {
        Some((text, line)) if step.line.is_none() && is_line(line) => (text, Some(line)),
        _ => (&step.text, step.line.as_deref()),
    }
}

fn height_of(lines: usize) -> f64 {
    lines as f64 * LINE_HEIGHT + 2.0 * PADDING
}

fn lines_at(x: f64, top: f64, class: &str, lines: &[String]) -> Markup {
    html! {
        @for (index, line) in lines.iter().enumerate() {
            text class=(class) x=(x) y=(top + PADDING + (index as f64 + 0.75) * LINE_HEIGHT) { (line) }
        }
    }
}

impl<'a> Layout<'a> {
    fn new(steps: &'a [Moment]) -> Self {
        let mut seen = BTreeSet::new();
        let names = steps.iter().filter_map(|step| step.agent.as_ref());
        let names: Vec<_> = names.filter(|&name| seen.insert(name)).collect();
        let letters = LETTERS_IN_ALL / names.len().max(1);
        let letters = letters.clamp(*LANE_LETTERS.start(), *LANE_LETTERS.end());
        let agents: Vec<_> = names.iter().map(|name| wrapped(name, letters)).collect();
        let heading_height = height_of(agents.iter().map(Vec::len).max().unwrap_or(1));
        let mut top = heading_height + ROW_GAP;
        let row = |step: &'a Moment| {
            let (text, line) = text_and_line(step);
            let (text, file) = (wrapped(text, letters), line.and_then(|it| it.rsplit('/').next()));
            let code = file.map(|line| wrapped(line, letters)).unwrap_or_default();
            let lane = names.iter().position(|&name| Some(name) == step.agent.as_ref());
            let height = height_of(text.len() + code.len());
            top += height + ROW_GAP;
            Row { step, lane, text, code, top: top - height - ROW_GAP, height }
        };
        Self {
            agents,
            stations: steps.last().map(|step| step.owners.keys().collect()).unwrap_or_default(),
            rows: steps.iter().map(row).collect(),
            lane_width: (letters as f64 * LETTER_WIDTH + 2.0 * PADDING).ceil(),
            heading_height,
        }
    }

    fn left_of_owner(index: usize) -> f64 {
        NUMBER_WIDTH + index as f64 * OWNER_WIDTH
    }

    fn left_of(&self, lane: usize) -> f64 {
        let first = Self::left_of_owner(self.stations.len()) + PADDING;
        first + lane as f64 * (self.lane_width + LANE_GAP)
    }

    fn height(&self) -> f64 {
        self.rows.last().map_or(self.heading_height, |row| row.top + row.height + ROW_GAP)
    }

    fn lanes(&self) -> Markup {
        html! {
            @for (lane, name) in self.agents.iter().enumerate() {
                @let left = self.left_of(lane);
                g.lane {
                    rect x=(left) y="0" width=(self.lane_width) height=(self.height()) rx="6" {}
                    (lines_at(left + PADDING, 0.0, "agent", name))
                }
            }
        }
    }

    /// A band for each stretch of rows in which one side owns the station.
    fn owners(&self, index: usize, station: &String) -> Markup {
        let owner = |row: &Row<'a>| row.step.owners.get(station);
        let left = Self::left_of_owner(index);
        html! {
            (lines_at(left + PADDING, 0.0, "agent", &[inert(station)]))
            @for stretch in self.rows.chunk_by(|one, next| owner(one) == owner(next)) {
                @if let Some(side) = owner(&stretch[0]) {
                    @let height: f64 = stretch.iter().map(|row| row.height + ROW_GAP).sum();
                    g.owner.server[side == "server"] {
                        title { "The " (inert(side)) " owns " (inert(station)) }
                        rect x=(left) y=(stretch[0].top) width=(OWNER_WIDTH - PADDING) height=(height - 2.0) rx="4" {}
                        (lines_at(left + PADDING, stretch[0].top, "", &[inert(side)]))
                    }
                }
            }
        }
    }

    fn step(&self, index: usize, arrows: &[Arrow]) -> Markup {
        let row = &self.rows[index];
        let left = self.left_of(row.lane.unwrap_or(0));
        let is_linked = arrows.iter().any(|arrow| [arrow.from, arrow.to].contains(&index));
        html! {
            g.step.remark[row.lane.is_none()].linked[is_linked] {
                title { (inert(&row.step.to_string())) }
                (lines_at(PADDING, row.top, "code", &[(index + 1).to_string()]))
                rect x=(left) y=(row.top) width=(self.lane_width) height=(row.height) rx="4" {}
                (lines_at(left + PADDING, row.top, "", &row.text))
                (lines_at(left + PADDING, row.top + row.text.len() as f64 * LINE_HEIGHT, "code", &row.code))
            }
        }
    }

    /// `None` if a stored report names a step that is not there.
    fn arrow(&self, number: usize, arrow: &Arrow) -> Option<Markup> {
        let (from, to) = (self.rows.get(arrow.from)?, self.rows.get(arrow.to)?);
        let edge =
            |lane, is_right| self.left_of(lane) + if is_right { self.lane_width } else { 0.0 };
        let goes_right = to.lane? >= from.lane?;
        let (start, end) = (edge(from.lane?, goes_right), edge(to.lane?, to.lane? <= from.lane?));
        let depth = 2.0 * PADDING + (number % ARROW_TRACKS) as f64 * ARROW_SPACING;
        let track = if goes_right { start + depth } else { start - depth };
        // It leaves below a step's middle and arrives above it, so the two of a cycle stay apart.
        let [leaves, arrives] =
            [(from, 0.7), (to, 0.3)].map(|(it, share)| (it.top + it.height * share).round());
        let back = if end > track { -9.0 } else { 9.0 };
        Some(html! {
            g.arrow.race[arrow.kind == ArrowKind::Race].likely[arrow.kind == ArrowKind::LikelyWait] {
                title { (arrow.from + 1) " to " (arrow.to + 1) ": " (meaning(arrow.kind)) }
                path d={ "M" (start) "," (leaves) "H" (track) "V" (arrives) "H" (end + back) } {}
                polygon points={ (end) "," (arrives) " " (end + back) "," (arrives - 5.0) " " (end + back) "," (arrives + 5.0) } {}
            }
        })
    }
}

fn meaning(kind: ArrowKind) -> &'static str {
    match kind {
        ArrowKind::Race => "nothing orders these two accesses",
        ArrowKind::Wait => "it waits for that agent, or on a word which that agent last changed",
        _ => "it waits, and that agent, which is stuck too, is the likely one to end the wait",
    }
}

pub(super) fn render(interleaving: &Interleaving) -> Markup {
    let (layout, arrows) = (Layout::new(&interleaving.steps), &interleaving.arrows);
    let width = layout.left_of(layout.agents.len().max(1));
    let kinds =
        [(ArrowKind::Race, "Red"), (ArrowKind::Wait, "Solid"), (ArrowKind::LikelyWait, "Dashed")];
    html! {
        figure {
            svg width=(width) height=(layout.height()) role="img" aria-label="The interleaving" {
                (layout.lanes())
                @for (index, station) in layout.stations.iter().enumerate() { (layout.owners(index, station)) }
                @for index in 0..layout.rows.len() { (layout.step(index, arrows)) }
                @for arrow in arrows.iter().enumerate().filter_map(|(number, it)| layout.arrow(number, it)) { (arrow) }
            }
            figcaption {
                "Time runs down. "
                @if !layout.stations.is_empty() { "The bands say which side owns a port or a slot after each step. " }
                @for (kind, look) in kinds {
                    @if arrows.iter().any(|arrow| arrow.kind == kind) { (look) " arrow: " (meaning(kind)) ". " }
                }
            }
        }
    }
}
