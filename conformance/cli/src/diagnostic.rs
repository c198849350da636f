//! A finding as rustc would print it, with the lines of source that it names.

use std::fmt::Display;

use annotate_snippets::{AnnotationKind, Element, Level, Renderer, Snippet};

use crate::sources::Excerpt;
use crate::terminal::{Styled, inert};

/// A label that would end further right goes on a line of its own.
const LABEL_END_MAX: usize = 116;

pub(crate) struct Diagnostic<'a> {
    kind: String,
    message: &'a str,
    excerpts: &'a [Excerpt],
    notes: Vec<(&'static str, String)>,
}

fn snippet(Excerpt { path, number, text, .. }: &Excerpt, label: Option<&str>) -> Element<'static> {
    // A stored report may hold anything.
    let (text, number) =
        (inert(text).replace('\n', " "), u32::try_from(*number).unwrap_or(0) as usize);
    let code = text.len() - text.trim_start().len()..text.len();
    let mark = AnnotationKind::Primary.span(code).label(label.map(inert));
    Snippet::source(text).line_start(number).path(inert(path)).annotation(mark).into()
}

fn remark(lines: &mut Vec<&str>) -> Option<Element<'static>> {
    let text = (!lines.is_empty()).then(|| inert(&std::mem::take(lines).join("\n")))?;
    Some(Level::NOTE.no_name().message(text).into())
}

impl<'a> Diagnostic<'a> {
    /// `message` has a summary, and then a line for each party.
    pub(crate) fn new(kind: impl Display, message: &'a str, excerpts: &'a [Excerpt]) -> Self {
        Self { kind: kind.to_string(), message, excerpts, notes: Vec::new() }
    }

    pub(crate) fn note(self, name: &'static str, text: impl Display) -> Self {
        self.notes(name, [text])
    }

    pub(crate) fn notes(
        mut self,
        name: &'static str,
        texts: impl IntoIterator<Item: Display>,
    ) -> Self {
        self.notes.extend(texts.into_iter().map(|text| (name, text.to_string())));
        self
    }

    fn render(&self, renderer: Renderer) -> String {
        let excerpt_of = |row| self.excerpts.iter().find(|it| it.row == row);
        let mut lines = self.message.trim_end().lines();
        let summary = lines.next().unwrap_or_default();
        let mut elements = Vec::from_iter(excerpt_of(0).map(|it| snippet(it, None)));
        let mut unplaced = Vec::new();
        for (row, line) in (1..).zip(lines) {
            let Some(excerpt) = excerpt_of(row) else {
                unplaced.push(line);
                continue;
            };
            elements.extend(remark(&mut unplaced));
            let place = format!(" ({}:{})", excerpt.file, excerpt.number);
            let label = line.strip_suffix(&place).unwrap_or(line);
            let fits = excerpt.text.len() + label.len() <= LABEL_END_MAX;
            elements.push(snippet(excerpt, fits.then_some(label)));
            unplaced.extend((!fits).then_some(line));
        }
        elements.extend(remark(&mut unplaced));
        for (name, text) in &self.notes {
            elements.push(Level::NOTE.with_name(*name).message(inert(text)).into());
        }
        let title = Level::ERROR.primary_title(inert(summary)).id(inert(&self.kind));
        renderer.render(&[title.elements(elements)])
    }

    pub(crate) fn styled(&self) -> Styled {
        Styled::rendered(self.render(Renderer::styled()))
    }

    pub(crate) fn plain(&self) -> String {
        self.render(Renderer::plain())
    }
}
