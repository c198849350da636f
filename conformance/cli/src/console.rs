//! What a run prints: a line for each case, then each failure, then the counts.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use warpcall_suite::{Case, CaseReport, Progress, Report, Status};

#[derive(Default)]
struct Results {
    finished: BTreeMap<String, CaseReport>,
    /// How many cases have had their line. Lines come in the cases' order, whatever `--jobs` is.
    printed: usize,
}

pub(crate) struct Console<'a> {
    cases: &'a [Case],
    program: &'a str,
    /// It draws only if standard error is a terminal.
    bar: ProgressBar,
    results: Mutex<Results>,
}

/// A reader that has gone away must not change the exit code.
fn print(text: &str) {
    _ = writeln!(io::stdout(), "{text}");
}

fn schedules(count: u64) -> String {
    format!("{count} schedule{}", if count == 1 { "" } else { "s" })
}

impl<'a> Console<'a> {
    pub(crate) fn new(cases: &'a [Case], program: &'a str) -> Self {
        let style = ProgressStyle::with_template(
            "{elapsed:>4} [{bar:24}] {pos}/{len} schedules  {wide_msg}",
        );
        let bar = ProgressBar::hidden()
            .with_style(style.expect("the template is valid").progress_chars("=> "));
        Self { cases, program, bar, results: Mutex::default() }
    }

    fn results(&self) -> MutexGuard<'_, Results> {
        self.results.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn show(&self, progress: Progress) {
        match progress {
            Progress::Started { schedules } => {
                self.bar.set_length(schedules);
                self.bar.set_draw_target(ProgressDrawTarget::stderr());
                if !self.bar.is_hidden() {
                    // The clock keeps moving through a long case.
                    self.bar.enable_steady_tick(std::time::Duration::from_millis(200));
                }
            }
            Progress::Ran { .. } => self.bar.inc(1),
            Progress::Finished(report) => {
                let mut results = self.results();
                results.finished.insert(report.name.clone(), report.clone());
                while let Some(case) = self.cases.get(results.printed) {
                    let Some(report) = results.finished.get(case.name()) else {
                        return self.bar.set_message(case.name().to_owned());
                    };
                    self.bar.suspend(|| print(&self.line(report)));
                    results.printed += 1;
                }
            }
            _ => {}
        }
    }

    fn line(&self, report: &CaseReport) -> String {
        let hash = report.trace_hash.map(|hash| format!(", trace {hash:016x}")).unwrap_or_default();
        let (verdict, detail) = match (&report.finding, &report.skip_reason) {
            (Some(finding), _) => {
                ("FAIL", format!("{} at seed {}{hash}", finding.kind, finding.seed))
            }
            (_, Some(reason)) => ("skip", reason.clone()),
            _ => ("pass", schedules(report.schedules) + &hash),
        };
        let width = self.cases.iter().map(|case| case.name().len()).max().unwrap_or(0);
        format!("{verdict}  {:width$}  {detail}", report.name)
    }

    /// `report` is missing if the run broke off. The failures so far are still shown.
    pub(crate) fn finish(&self, report: Option<&Report>) {
        self.bar.finish_and_clear();
        let results = self.results();
        let finished = self.cases.iter().filter_map(|case| results.finished.get(case.name()));
        for (name, finding) in
            finished.filter_map(|case| Some((&case.name, case.finding.as_ref()?)))
        {
            print(&format!(
                "\n{} in {name}, at seed {}\n  rule: {}",
                finding.kind, finding.seed, finding.rule
            ));
            finding.message.lines().for_each(|line| print(&format!("  {line}")));
            print(&format!(
                "  reproduce: {}",
                finding.replay.replacen("warpcall", self.program, 1)
            ));
        }
        if let Some(report) = report {
            let total = report.cases.iter().map(|case| case.schedules).sum();
            let card = report.card.as_ref().map(|card| format!(" ({card})")).unwrap_or_default();
            let [passed, failed, skipped] =
                [Status::Pass, Status::Fail, Status::Skip].map(|status| report.count(status));
            print(&format!("\n{} on {}{card}", schedules(total), report.device));
            print(&format!("{passed} passed, {failed} failed, {skipped} skipped"));
        }
    }
}
