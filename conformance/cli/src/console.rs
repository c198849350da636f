//! What a run of cases prints: a line for each case, then each failure, then the counts.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use indicatif::ProgressBar;
use warpcall_suite::{Case, CaseReport, Counterexample, Progress, Report, Status};

use crate::diagnostic::Diagnostic;
use crate::reports::Document;
use crate::shell::{replay_command, started_as};
use crate::sources::Sources;
use crate::terminal::{self, BAD, DOUBTFUL, GOOD, Styled, counted, print};

#[derive(Default)]
struct Results {
    /// A case that other shards have is finished too, with no report.
    finished: BTreeMap<String, Option<CaseReport>>,
    /// How many cases have had their line. Lines come in the cases' order, whatever `--jobs` is.
    printed: usize,
}

pub(crate) struct Console<'a> {
    cases: &'a [Case],
    program: &'a str,
    bar: ProgressBar,
    results: Mutex<Results>,
}

fn replay_of(failure: &Counterexample, program: &str) -> Option<String> {
    failure.file.as_ref().map(|file| replay_command(program, file))
}

/// A failure's story, its finding, and last the command that runs it again.
pub(crate) fn tell(failure: &Counterexample, program: &str) {
    print(&format!("{}\n", failure.told()));
    let diagnostic = Diagnostic::new(failure.kind, &failure.message).note("rule", failure.rule);
    let diagnostic = diagnostic.notes("note", &failure.unsaved);
    diagnostic.notes("replay", replay_of(failure, program)).styled(&Sources::default()).print();
}

fn diagnostic<'a>(case: &'a CaseReport, program: &str) -> Option<Diagnostic<'a>> {
    let finding = case.finding.as_ref().filter(|_| case.status == Status::Fail)?;
    let diagnostic = Diagnostic::new(finding.kind, &finding.message)
        .note("case", format_args!("{}, at seed {}", case.name, finding.seed))
        .note("rule", finding.rule)
        .note("reproduce", started_as(program, &finding.replay));
    Some(diagnostic)
}

fn print_failure(case: &CaseReport, program: &str) {
    let Some(diagnostic) = diagnostic(case, program) else { return };
    print("");
    diagnostic.styled(&Sources::default()).print();
    if let Some(shrunk) = case.finding.as_ref().and_then(|it| it.shrunk.as_ref()) {
        let replay = replay_of(shrunk, program).map(|command| format!("\n  replay: {command}"));
        print(&format!("\nshrunk to a {}{}", shrunk.report(), replay.unwrap_or_default()));
    }
}

impl<'a> Console<'a> {
    pub(crate) fn new(cases: &'a [Case], program: &'a str) -> Self {
        let bar = terminal::progress_bar("schedules");
        Self { cases, program, bar, results: Mutex::default() }
    }

    fn results(&self) -> MutexGuard<'_, Results> {
        self.results.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn show(&self, progress: Progress) {
        match progress {
            Progress::Started { schedules } => terminal::show_progress(&self.bar, schedules),
            Progress::Ran { .. } => self.bar.inc(1),
            Progress::Shrinking { case } => self.bar.set_message(format!("shrinking {case}")),
            Progress::LeftOut { case } => self.print_in_order(case, None),
            Progress::Finished(report) => self.print_in_order(&report.name, Some(report.clone())),
            _ => {}
        }
    }

    fn print_in_order(&self, name: &str, report: Option<CaseReport>) {
        let mut results = self.results();
        results.finished.insert(name.to_owned(), report);
        while let Some(case) = self.cases.get(results.printed) {
            let Some(report) = results.finished.get(case.name()) else {
                return self.bar.set_message(case.name().to_owned());
            };
            report.iter().for_each(|report| self.bar.suspend(|| self.line(report).print()));
            results.printed += 1;
        }
    }

    fn line(&self, report: &CaseReport) -> Styled {
        let hash = report.trace_hash.map(|hash| format!(", trace {hash:016x}")).unwrap_or_default();
        let (style, verdict, detail) = match (&report.finding, &report.skip_reason) {
            _ if report.status == Status::Known => {
                (DOUBTFUL, "known", report.expected_to_fail.clone().unwrap_or_default())
            }
            (Some(finding), _) => {
                (BAD, "FAIL ", format!("{} at seed {}{hash}", finding.kind, finding.seed))
            }
            (_, Some(reason)) => (DOUBTFUL, "skip ", reason.clone()),
            _ => (GOOD, "pass ", counted(report.schedules, "schedule") + &hash),
        };
        let width = self.cases.iter().map(|case| case.name().len()).max().unwrap_or(0);
        Styled::new(style, verdict).then(&format!(" {:width$}  {detail}", report.name))
    }

    /// `report` is missing if the run broke off. The failures so far are still shown.
    pub(crate) fn finish(&self, report: Option<&Report>) -> anyhow::Result<()> {
        self.bar.finish_and_clear();
        let results = self.results();
        let finished = |case: &Case| results.finished.get(case.name())?.as_ref();
        // Their turn never came, since a case before them was cut short.
        self.cases[results.printed..]
            .iter()
            .filter_map(finished)
            .for_each(|it| self.line(it).print());
        let Some(report) = report else {
            self.cases.iter().filter_map(finished).for_each(|it| print_failure(it, self.program));
            return Ok(());
        };
        report.cases.iter().for_each(|case| print_failure(case, self.program));
        Document::of(report)?.print_summary();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use warpcall_suite::{Runner, builtin_cases, select};
    use warpcall_wire::ring::opcodes::NOP;

    #[test]
    fn a_failure_names_its_case_rule_and_parties_and_ends_with_its_command() {
        let case = select(builtin_cases(), &["ring/nop/one"]).unwrap().remove(0);
        let refuse = async |_| Err(std::io::Error::other("no").into());
        let case = case.with_server(move |server| server.ring_opcode(&NOP, refuse));
        let report = Runner::new().command("warpcall conformance").seed(4).run(&[case]).unwrap();
        let expected = "\
error[mismatch]: the server answered status=ERROR
  |
  = but the case expects status=COMPLETE
    client: warp 0 lane 0, step 1: NOP
  = case: ring/nop/one, at seed 4
  = rule: results equal what the case expects
  = reproduce: cargo xtask conformance ring/nop/one --device sim --seed 4 --seeds 1";
        let diagnostic = super::diagnostic(&report.cases[0], "cargo xtask").unwrap();
        assert_eq!(diagnostic.plain(&Default::default()), expected);
    }
}
