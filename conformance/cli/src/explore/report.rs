//! An exploration, as text and as JSON.

use std::ffi::OsString;
use std::path::PathBuf;

use serde_json::{Value, json};
use warpcall_launch::{Discovery, Exploration};
use warpcall_suite::Waiver;

use crate::diagnostic::Diagnostic;
use crate::shell::{replay_command, shell_command};
use crate::sources::Sources;
use crate::terminal::{BAD, GOOD, Styled, print};

pub(super) struct Item<'a> {
    pub(super) discovery: &'a Discovery,
    /// The command line that makes it again.
    pub(super) command: Vec<OsString>,
    /// If it was shrunk, its replay file or why there is none.
    pub(super) file: Option<Result<PathBuf, String>>,
}

pub(super) struct Report<'a> {
    pub(super) kernel: &'a str,
    pub(super) first_seed: u64,
    pub(super) lists_all: bool,
    pub(super) exploration: &'a Exploration,
    pub(super) items: Vec<Item<'a>>,
}

impl Item<'_> {
    fn print(&self, program: &str, sources: &Sources) {
        let Discovery { name, kind, message, seed, printed, waiver, shrunk, .. } = self.discovery;
        if let Some(reason) = waiver {
            return print(&format!("known: {name}\n  listed reason: {reason}\n"));
        }
        let excerpts = sources.excerpts(message);
        let diagnostic = Diagnostic::new(kind, message, &excerpts)
            .notes("printed", printed)
            .note("finding", format_args!("{name}, at seed {seed}"))
            .note("reproduce", shell_command(program, &self.command));
        diagnostic.styled().then("\n").print();
        if let Some((shrunk, file)) = shrunk.as_ref().zip(self.file.as_ref()) {
            let last_line = match file {
                Ok(file) => format!("replay: {}", replay_command(program, file)),
                Err(cause) => format!("no replay file: {cause}"),
            };
            print(&format!("it happens {shrunk}\n  {last_line}\n"));
        }
    }

    fn json(&self) -> Value {
        let Discovery { kind, message, lines, seed, seeds_found, printed, shrunk, .. } =
            self.discovery;
        let shrunk = shrunk.as_ref().map(|shrunk| {
            json!({
                "message": shrunk.message,
                "switches": shrunk.departures().map(|(switches, _)| switches),
                "choices": shrunk.departures().map(|(_, choices)| choices),
                "story": shrunk.story,
                "interleaving": shrunk.interleaving,
                "file": self.file.as_ref().and_then(|it| Some(it.as_ref().ok()?.to_string_lossy())),
                "unsaved": self.file.as_ref().and_then(|it| it.as_ref().err()),
            })
        });
        json!({
            "kind": kind,
            "message": message,
            "replay": shell_command("warpcall", &self.command),
            "lines": lines,
            "seed": seed,
            "seeds_found": seeds_found,
            "printed": printed,
            "shrunk": shrunk,
        })
    }
}

impl Report<'_> {
    pub(super) fn print(&self, waivers: &[Waiver], program: &str, sources: &Sources) {
        self.items.iter().for_each(|item| item.print(program, sources));
        let is_unused =
            |it: &&Waiver| !self.items.iter().any(|item| it.covers(&item.discovery.name));
        // A search that broke off may not have come to them.
        let passed = self.exploration.passed();
        let is_complete = passed || (self.lists_all && !self.exploration.interrupted);
        for Waiver { query, .. } in waivers.iter().filter(is_unused).filter(|_| is_complete) {
            print(&format!("unexpected pass: {query} is listed as known, and was not found\n"));
        }
        let summary = format!("{}: {}", self.kernel, self.exploration.summary());
        Styled::new(if passed { GOOD } else { BAD }, &summary).print();
    }

    fn case(&self, item: Option<&Item>) -> Value {
        let waiver = item.map(|item| &item.discovery.waiver);
        let is_cut_short = self.exploration.interrupted && item.is_none();
        let otherwise = if is_cut_short { "skip" } else { "pass" };
        json!({
            "name": item.map_or(format!("explore/{}", self.kernel), |it| it.discovery.name.clone()),
            "status": waiver.map_or(otherwise, |it| if it.is_some() { "known" } else { "fail" }),
            "schedules": self.exploration.schedules,
            "trace_hash": format!("{:016x}", self.exploration.trace_hash),
            "finding": item.map(Item::json),
            "skip_reason": is_cut_short.then_some("interrupted"),
            "expected_to_fail": waiver,
        })
    }

    pub(super) fn json(&self) -> Value {
        let cases: Vec<_> = if self.lists_all && !self.items.is_empty() {
            self.items.iter().map(|item| self.case(Some(item))).collect()
        } else {
            vec![self.case(self.items.iter().min_by_key(|it| it.discovery.waiver.is_some()))]
        };
        json!({
            "format": warpcall_suite::Report::FORMAT,
            "device": "sim",
            "kernel": self.kernel,
            "seed": self.first_seed,
            "interrupted": self.exploration.interrupted,
            "cases": cases,
        })
    }
}
