//! The web page: one file that fetches nothing, with a column for each device.

use std::collections::BTreeMap;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{Case, Document, Status, diff, drawing};
use crate::terminal::{counted, inert};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

/// A case of one run.
#[derive(Clone, Copy)]
struct Entry<'a> {
    run: &'a Document,
    case: &'a Case,
    /// Its number on the page, for links.
    id: usize,
}

impl Entry<'_> {
    fn detail(self) -> String {
        let Case { status, schedules, finding, skip_reason, expected_to_fail, .. } = self.case;
        inert(&match (status, finding, expected_to_fail) {
            (_, Some(finding), _) => format!("{} at seed {}", finding.kind, finding.seed),
            (Status::Pass, _, Some(reason)) => {
                format!("unexpectedly, since it is listed: {reason}")
            }
            _ => skip_reason.clone().unwrap_or_else(|| counted(*schedules, "schedule")),
        })
    }

    fn badge(self) -> Markup {
        html! { span class={ "badge " (self.case.status.word()) } { (self.case.status.word()) } }
    }

    /// What the filter's words are looked for in.
    fn keywords(self) -> String {
        inert(&format!("{} {} {}", self.case.name, self.run.column(), self.detail())).to_lowercase()
    }

    fn cell(self) -> Markup {
        html! {
            div.entry data-status=(self.case.status.word()) data-words=(self.keywords()) {
                (self.badge()) " "
                @if self.case.finding.is_some() { a href={ "#finding-" (self.id) } { (self.detail()) } }
                @else { (self.detail()) }
            }
        }
    }

    fn finding(self) -> Option<Markup> {
        let (finding, diagnostic) =
            (self.case.finding.as_ref()?, self.case.diagnostic("warpcall")?);
        let is_open = self.case.status == Status::Fail;
        Some(html! {
            details.finding.entry id={ "finding-" (self.id) } open[is_open]
                data-status=(self.case.status.word()) data-words=(self.keywords()) {
                summary { (self.badge()) " " code { (inert(&self.case.name)) } " on " (inert(&self.run.column())) }
                pre { (diagnostic.plain()) }
                @if let Some(difference) = &finding.difference { (diff::render(difference)) }
                @if let Some(shrunk) = finding.shrunk.as_ref().filter(|it| !it.is_empty()) {
                    h4 { "Shrunk" }
                    @if shrunk.message != finding.message { pre { (inert(&shrunk.message)) } }
                    @if let Some(interleaving) = &shrunk.interleaving { (drawing::render(interleaving)) }
                    details open[shrunk.interleaving.is_none()] {
                        summary { "The steps as text" }
                        ol { @for step in &shrunk.story { li { (inert(step)) } } }
                    }
                }
            }
        })
    }
}

fn table(suite: &str, entries: &[Entry]) -> Markup {
    let (mut venues, mut rows) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for &entry in entries {
        let venue = entry.run.column();
        venues.extend((!venues.contains(&venue)).then_some(venue));
        rows.entry(&entry.case.name).or_default().push(entry);
    }
    html! {
        section.group {
            h2 { (inert(suite)) " " small { (counted(rows.len() as u64, "case")) } }
            table {
                thead { tr { th { "Case" } @for venue in &venues { th { (inert(venue)) } } } }
                tbody {
                    @for (name, entries) in rows {
                        tr.group {
                            th { (inert(name)) }
                            @for venue in &venues {
                                td { @for entry in entries.iter().filter(|it| it.run.column() == *venue) { (entry.cell()) } }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn filter(entries: &[Entry]) -> Markup {
    html! {
        // Its script shows it, since it does nothing without one.
        form #filter hidden {
            input type="search" aria-label="Filter" placeholder="Filter by name, device or kind";
            @for status in Status::ALL {
                label {
                    input type="checkbox" value=(status.word()) checked;
                    " " (status.word()) " (" (entries.iter().filter(|it| it.case.status == status).count()) ")"
                }
            }
            output {}
        }
    }
}

fn heading(run: &Document) -> Markup {
    let setting = |field, name| Some((name, inert(run.others.get(field)?.as_str()?)));
    let settings = [setting("server", "server"), setting("storage_library", "library")];
    html! {
        p {
            @if run.passed() { span.badge.pass { "pass" } } @else { span.badge.fail { "fail" } }
            " " strong { (run.counts()) } " in " (inert(&run.extent())) ", from seed " (run.seed)
            @for (name, value) in settings.into_iter().flatten() { ", with the " (name) " " code { (value) } }
        }
    }
}

pub(super) fn render(runs: &[Document]) -> String {
    let cases = runs.iter().flat_map(|run| run.cases.iter().map(move |case| (run, case)));
    let entries: Vec<_> = cases.zip(1..).map(|((run, case), id)| Entry { run, case, id }).collect();
    let mut suites = BTreeMap::<_, Vec<_>>::new();
    for &entry in &entries {
        let suite = entry.run.suite_of(entry.case);
        suites.entry(suite).or_default().push(entry);
    }
    let mut by_status = entries.clone();
    by_status.sort_by_key(|entry| entry.case.status as u8);
    let findings: Vec<_> = by_status.iter().filter_map(|entry| entry.finding()).collect();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "warpcall: " @if runs.iter().all(Document::passed) { "passed" } @else { "failed" } }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { "warpcall" }
                @for run in runs { (heading(run)) }
                (filter(&entries))
                @if !findings.is_empty() {
                    section.group { h2 { "Findings" } @for finding in findings { (finding) } }
                }
                @for (suite, entries) in &suites { (table(suite, entries)) }
                script { (PreEscaped(include_str!("page.js"))) }
            }
        }
    };
    page.into_string() + "\n"
}
