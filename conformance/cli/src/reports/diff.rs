//! The two sides of a mismatch, with the lines and the words that differ marked.

use std::time::Duration;

use maud::{Markup, html};
use similar::{ChangeTag, DiffOp, DiffTag, TextDiff};
use warpcall_suite::Difference;

use crate::terminal::inert;

const CONTEXT_LINES: usize = 3;
/// After this, a diff is coarser than it could be.
const EFFORT: Duration = Duration::from_secs(1);

/// `line` on its `side`, with the words marked that `other` lacks.
fn marked(line: &str, other: &str, side: ChangeTag) -> Markup {
    let (old, new) = if side == ChangeTag::Delete { (line, other) } else { (other, line) };
    let diff = TextDiff::configure().timeout(EFFORT).diff_words(old, new);
    html! {
        @for change in diff.iter_all_changes() {
            @if change.tag() == side { mark { (change.value()) } }
            @else if change.tag() == ChangeTag::Equal { (change.value()) }
        }
    }
}

fn changed_lines(lines: &[&str], others: &[&str], side: ChangeTag) -> Markup {
    let class = if side == ChangeTag::Delete { "expected" } else { "found" };
    html! {
        @for (index, line) in lines.iter().enumerate() {
            div class=(class) { (side) " " (marked(line, others.get(index).unwrap_or(line), side)) }
        }
    }
}

fn part(operation: &DiffOp, expected: &[&str], found: &[&str]) -> Markup {
    let (old, new) = (&expected[operation.old_range()], &found[operation.new_range()]);
    html! {
        @if operation.tag() == DiffTag::Equal {
            @for line in old { div { "  " (line) } }
        } @else {
            (changed_lines(old, new, ChangeTag::Delete))
            (changed_lines(new, old, ChangeTag::Insert))
        }
    }
}

pub(super) fn render(difference: &Difference) -> Markup {
    let texts = [&difference.expected, &difference.found].map(|text| inert(text));
    let [expected, found] = texts.each_ref().map(|text| Vec::from_iter(text.lines()));
    let diff = TextDiff::configure().timeout(EFFORT).diff_slices(&expected, &found);
    html! {
        h4 { "Difference: " span.expected { "- expected" } " " span.found { "+ this run" } }
        div.diff {
            @for (index, group) in diff.grouped_ops(CONTEXT_LINES).iter().enumerate() {
                @if index > 0 { div.gap { "  ⋯" } }
                @for operation in group { (part(operation, &expected, &found)) }
            }
        }
    }
}
