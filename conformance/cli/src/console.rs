//! What a run prints: a line for each case, then each failure, then the counts.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use warpcall_suite::{
    Case, CaseReport, Client, Counterexample, Device, Finding, Progress, Report, Status,
};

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
pub(crate) fn print(text: &str) {
    _ = writeln!(io::stdout(), "{text}");
}

fn schedules(count: u64) -> String {
    format!("{count} schedule{}", if count == 1 { "" } else { "s" })
}

/// `word` as a shell would need it.
pub(crate) fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}

/// `text` with nothing in it that a terminal would act on.
pub(crate) fn inert(text: &str) -> String {
    let shown = |it: char| match it {
        '\n' | '\t' => it.to_string(),
        _ if it.is_control() => it.escape_default().to_string(),
        _ => it.to_string(),
    };
    text.replace("\r\n", "\n").chars().map(shown).collect()
}

/// `word` as a shell would need it, on one line and with no raw control character.
pub(crate) fn shell_word(word: &OsStr) -> String {
    match word.to_str() {
        Some(text) if !text.contains(char::is_control) => quoted(text),
        _ => format!("$'{}'", word.as_encoded_bytes().escape_ascii()),
    }
}

pub(crate) fn shell_command(program: &str, words: &[OsString]) -> String {
    words.iter().fold(program.to_owned(), |command, word| format!("{command} {}", shell_word(word)))
}

pub(crate) fn replay_command(program: &str, file: &Path) -> String {
    // Or it would be taken for an option.
    let prefix = if file.as_os_str().as_encoded_bytes().starts_with(b"-") { "./" } else { "" };
    format!(
        "{program} replay {}",
        shell_word(&OsString::from_iter([prefix.as_ref(), file.as_os_str()]))
    )
}

/// A failure's story, and last the command that runs it again.
pub(crate) fn told(failure: &Counterexample, program: &str) -> String {
    let command =
        failure.file.as_ref().map(|file| format!("\n  replay: {}", replay_command(program, file)));
    failure.report() + &command.unwrap_or_default()
}

/// The case, the rule, the parties and the command that runs it again; then the same, shrunk.
fn failure(case: &CaseReport, program: &str) -> Option<String> {
    let Finding { kind, rule, message, seed, replay, shrunk, .. } =
        case.finding.as_ref().filter(|_| case.status == Status::Fail)?;
    let message = message.replace('\n', "\n  ");
    let replay =
        replay.strip_prefix("warpcall ").map_or(replay.clone(), |rest| format!("{program} {rest}"));
    let shrunk = shrunk.as_ref().map(|shrunk| format!("\n\nshrunk to a {}", told(shrunk, program)));
    Some(format!(
        "\n{kind} in {}, at seed {seed}\n  rule: {rule}\n  {message}\n  reproduce: {replay}{}",
        case.name,
        shrunk.unwrap_or_default()
    ))
}

fn unexpected_pass(case: &CaseReport) -> Option<String> {
    let reason = case.expected_to_fail.as_ref().filter(|_| case.status == Status::Pass)?;
    Some(format!(
        "\nunexpected pass: {} is listed as a known failure, and now passes\n  listed reason: {reason}",
        case.name
    ))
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
            Progress::Shrinking { case } => self.bar.set_message(format!("shrinking {case}")),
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
            _ if report.status == Status::Known => {
                ("known", report.expected_to_fail.clone().unwrap_or_default())
            }
            (Some(finding), _) => {
                ("FAIL", format!("{} at seed {}{hash}", finding.kind, finding.seed))
            }
            (_, Some(reason)) => ("skip", reason.clone()),
            _ => ("pass", schedules(report.schedules) + &hash),
        };
        let width = self.cases.iter().map(|case| case.name().len()).max().unwrap_or(0);
        format!("{verdict:5} {:width$}  {detail}", report.name)
    }

    /// `report` is missing if the run broke off. The failures so far are still shown.
    pub(crate) fn finish(&self, report: Option<&Report>) {
        self.bar.finish_and_clear();
        let results = self.results();
        let finished = self.cases.iter().filter_map(|case| results.finished.get(case.name()));
        let cases: Vec<_> =
            report.map_or_else(|| finished.collect(), |report| report.cases.iter().collect());
        cases.iter().filter_map(|case| failure(case, self.program)).for_each(|text| print(&text));
        cases.iter().filter_map(|case| unexpected_pass(case)).for_each(|text| print(&text));
        if let Some(report) = report {
            let total = report.cases.iter().map(|case| case.schedules).sum();
            let card = report.card.as_ref().map(|card| format!(" ({card})")).unwrap_or_default();
            let [passed, failed, skipped, known] =
                [Status::Pass, Status::Fail, Status::Skip, Status::Known]
                    .map(|status| report.count(status));
            let known = if known > 0 { format!(", {known} known") } else { String::new() };
            let is_emulated = (report.device, report.client) == (Device::Sim, Client::Ptx);
            let client = if is_emulated { ", with the ptx client" } else { "" };
            print(&format!("\n{} on {}{card}{client}", schedules(total), report.device));
            print(&format!("{passed} passed, {failed} failed, {skipped} skipped{known}"));
        }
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
        let expected = "
mismatch in ring/nop/one, at seed 4
  rule: results equal what the case expects
  the server answered status=ERROR
  but the case expects status=COMPLETE
  client: warp 0 lane 0, step 1: NOP
  reproduce: cargo xtask conformance ring/nop/one --device sim --seed 4 --seeds 1";
        assert_eq!(super::failure(&report.cases[0], "cargo xtask").unwrap(), expected);
    }
}
