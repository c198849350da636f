//! A case's report, with the command that runs its failure again.

use super::Runner;
use super::ledger::Ledger;
use crate::finding::Violation;
use crate::{Case, CaseReport, Client, Faults, Finding, Status, shell_word};

impl Runner {
    /// The report of a case that an interrupt has cut short.
    pub(super) fn report_unfinished(&self, case: &Case, ledger: &mut Ledger) -> CaseReport {
        if ledger.failure.is_none() {
            let (passed, count) = (ledger.passed, ledger.seeds.count);
            ledger.skip_reason = Some(format!("interrupted after {passed} of {count} schedules"));
            (ledger.end, ledger.hash) = (passed, None);
        }
        self.report(case, ledger)
    }

    pub(super) fn report(&self, case: &Case, ledger: &mut Ledger) -> CaseReport {
        ledger.prepared = None;
        let (name, skip_reason) = (case.name().to_owned(), ledger.skip_reason.take());
        let status = if skip_reason.is_some() { Status::Skip } else { Status::Pass };
        let report = CaseReport {
            name,
            status,
            schedules: ledger.end,
            faulted: Some(ledger.faulted),
            trace_hash: ledger.hash,
            finding: None,
            skip_reason,
            expected_to_fail: None,
        };
        let Some((Violation { rule, message, difference }, trace_hash)) = ledger.failure.take()
        else {
            return self.expectations.apply(report);
        };
        let seed = ledger.seeds.at(ledger.end - 1);
        let mut replay = match (&self.command, self.device) {
            (Some(command), device) => {
                format!("{command} {} --device {device} --seed {seed} --seeds 1", case.name())
            }
            (None, device) => format!(
                "Runner::new().device(Device::{device:?}).seed({seed}).seeds(NonZeroU64::MIN)"
            ),
        };
        if self.client != Client::Model {
            replay += &match self.command {
                Some(_) => format!(" --client {}", self.client),
                None => format!(".client(Client::{:?})", self.client),
            };
        }
        if self.faults != Faults::BySeed {
            replay += &match self.command {
                Some(_) => format!(" --faults {}", self.faults),
                None => format!(".faults(Faults::{:?})", self.faults),
            };
        }
        if let (Some(library), Some(_)) = (self.library_of(case), &self.command) {
            replay += &format!(" --storage-lib={}", shell_word(library.path()));
        }
        if let Some(server) = &self.server_command {
            replay += &match self.command {
                Some(_) => format!(" --server-cmd={}", shell_word(server)),
                None => format!(".server_command({server:?})"),
            };
        }
        if self.command.is_some() && self.patience != Self::PATIENCE {
            replay += &format!(" --patience {}", self.patience.as_secs_f64());
        }
        if let (Some(path), Some(_)) = (self.expectations.path(), &self.command) {
            replay += &format!(" --expect={}", shell_word(path));
        }
        let difference = difference.map(|it| *it);
        let finding = Some(Finding {
            kind: rule.kind(),
            rule,
            message,
            difference,
            seed,
            replay,
            shrunk: None,
        });
        let report =
            CaseReport { status: Status::Fail, faulted: None, trace_hash, finding, ..report };
        self.expectations.apply(report)
    }
}
