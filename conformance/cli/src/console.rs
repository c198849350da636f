//! What a run of cases prints: a line for each case, then each failure, then the counts.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use indicatif::ProgressBar;
use warpcall_suite::{Case, CaseReport, Counterexample, Progress, Report, Status};

use crate::diagnostic::Diagnostic;
use crate::reports::{self, Document};
use crate::shell::replay_command;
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
    sources: Sources,
    bar: ProgressBar,
    results: Mutex<Results>,
}

/// A failure's story, its finding, and last the command that runs it again.
pub(crate) fn tell(failure: &Counterexample, program: &str) {
    print(&format!("{}\n", failure.told()));
    let excerpts = Sources::default().excerpts(&failure.message);
    let diagnostic = Diagnostic::new(failure.kind, &failure.message, &excerpts)
        .note("rule", failure.rule)
        .notes("note", &failure.unsaved)
        .notes("replay", failure.file.as_ref().map(|file| replay_command(program, file)));
    diagnostic.styled().print();
}

impl<'a> Console<'a> {
    pub(crate) fn new(cases: &'a [Case], program: &'a str, sources: Sources) -> Self {
        let bar = terminal::progress_bar("schedules");
        Self { cases, program, sources, bar, results: Mutex::default() }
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

    fn print_failure(&self, case: &CaseReport) -> anyhow::Result<()> {
        let Some(finding) = &case.finding else { return Ok(()) };
        print("");
        let stored = reports::Case::of(case, &self.sources)?;
        stored.diagnostic(self.program).iter().for_each(|it| it.styled().print());
        finding.shrunk.iter().for_each(|it| print(&format!("\nshrunk to a {}", it.report())));
        Ok(())
    }

    /// A server that cannot start fails hundreds of cases in the same words, which are said once.
    fn print_failures<'c>(
        &self,
        cases: impl Iterator<Item = &'c CaseReport>,
    ) -> anyhow::Result<()> {
        let failures: Vec<_> = cases.filter(|case| case.status == Status::Fail).collect();
        let words = |case: &'c CaseReport| {
            case.finding.as_ref().filter(|it| it.shrunk.is_none()).map(|it| &it.message)
        };
        for alike in
            failures.chunk_by(|one, next| words(one).is_some() && words(one) == words(next))
        {
            self.print_failure(alike[0])?;
            if let [_, .., last] = alike {
                let more = counted(alike.len() as u64 - 1, "more case");
                print(&format!("\nthe same in {more}, up to {}", last.name));
            }
        }
        Ok(())
    }

    /// Prints the cases whose turn never came, since one before them was cut short.
    fn end_lines(&self) {
        self.bar.finish_and_clear();
        let results = self.results();
        let finished = |case: &Case| results.finished.get(case.name())?.as_ref();
        self.cases[results.printed..]
            .iter()
            .filter_map(finished)
            .for_each(|it| self.line(it).print());
    }

    /// For a run that broke off. The failures so far are still shown.
    pub(crate) fn break_off(&self) -> anyhow::Result<()> {
        self.end_lines();
        self.print_failures(self.results().finished.values().flatten())
    }

    pub(crate) fn finish(&self, report: &Report) -> anyhow::Result<Document> {
        self.end_lines();
        self.print_failures(report.cases.iter())?;
        let document = Document::of(report, &self.sources)?;
        document.print_summary();
        Ok(document)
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
        let stored = crate::reports::Case::of(&report.cases[0], &Default::default()).unwrap();
        assert_eq!(stored.diagnostic("cargo xtask").unwrap().plain(), expected);
    }
}
