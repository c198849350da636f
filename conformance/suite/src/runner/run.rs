//! One run: its threads, its failures' shrinking, and its report.

use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread;

use super::ledger::{Board, Ledger, Ticket, lock};
use super::{Progress, RunError, Runner};
use crate::device::Backend;
use crate::prepared::{Outcome, Prepared};
use crate::replay::{Attempt, Schedule, Subject, shrink};
use crate::{Case, CaseReport, Client, Device, Report, Shard, Status, Suite, Sweep};

impl Runner {
    /// Runs `cases`.
    pub fn run(&self, cases: &[Case]) -> Result<Report, RunError> {
        self.run_with_progress(cases, |_| ())
    }

    /// Runs `cases`, and tells `progress` how it is going.
    pub fn run_with_progress(
        &self,
        cases: &[Case],
        progress: impl Fn(Progress) + Sync,
    ) -> Result<Report, RunError> {
        let most_seeds = cases.iter().map(|case| self.seed_count(case)).max().unwrap_or(1);
        self.seed.checked_add(most_seeds - 1).ok_or(RunError::SeedOverflow)?;
        let (backend, shard) = (self.backend()?, self.shard.unwrap_or(Shard::WHOLE));
        let ledger =
            |(position, case)| Ledger::new(shard.seeds(position, self.seed, self.seed_count(case)));
        let ledgers: Vec<_> = cases.iter().enumerate().map(ledger).collect();
        let schedules = ledgers.iter().map(|it| it.end).fold(0, u64::saturating_add);
        progress(Progress::Started { schedules });
        for (case, _) in cases.iter().zip(&ledgers).filter(|(_, ledger)| ledger.end == 0) {
            progress(Progress::LeftOut { case: case.name() });
        }

        let reports = vec![None; cases.len()];
        let board = Mutex::new(Board { ledgers, current: 0, reports, error: None });
        // Freeing one case's pinned memory would wait for every other case's kernel.
        let shares_a_gpu =
            self.device == Device::Cuda && cases.iter().any(|case| self.library_of(case).is_none());
        let jobs = if shares_a_gpu { 1 } else { self.jobs.get().min(Self::JOBS_MAX) };
        thread::scope(|scope| {
            let work = || self.work(cases, &backend, &board, &progress);
            for _ in 1..(jobs as u64).min(schedules) {
                // With fewer threads than were asked for, the result is still the same.
                _ = thread::Builder::new().spawn_scoped(scope, work);
            }
            work();
        });

        let board = board.into_inner().unwrap_or_else(PoisonError::into_inner);
        board.error.map_or(Ok(()), Err)?;
        let (mut reports, mut interrupted) = (board.reports, false);
        for ((case, report), mut ledger) in cases.iter().zip(&mut reports).zip(board.ledgers) {
            if report.is_none() && ledger.seeds.count > 0 {
                (*report, interrupted) = (Some(self.report_unfinished(case, &mut ledger)), true);
            }
        }
        self.shrink_failures(cases, &mut reports, &backend, &progress)?;
        Ok(Report {
            format: Report::FORMAT,
            device: self.device,
            client: if self.device == Device::Cuda { Client::Ptx } else { self.client },
            card: backend.card(),
            storage_library: self
                .storage_library
                .as_ref()
                .map(|it| it.path().display().to_string()),
            server: self.server_command.clone(),
            seed: self.seed,
            sweep: self.shard.map(|shard| self.sweep(shard, cases)),
            interrupted,
            cases: reports.into_iter().flatten().collect(),
        })
    }

    fn sweep(&self, shard: Shard, cases: &[Case]) -> Sweep {
        let names = cases.iter().map(|case| case.name().to_owned());
        let settings =
            [("--faults", self.faults.to_string()), ("--patience", format!("{:?}", self.patience))];
        let declared = cases.iter().filter(|case| case.drawn().is_some());
        Sweep {
            shard,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            settings: settings.map(|(name, value)| (name.to_owned(), value)).into(),
            cases: names.clone().zip(cases.iter().map(|case| self.seed_count(case))).collect(),
            known: names.filter(|name| self.expectations.lists(name)).collect(),
            declared: declared.map(|case| case.name().to_owned()).collect(),
        }
    }

    fn shrink_failures(
        &self,
        cases: &[Case],
        reports: &mut [Option<CaseReport>],
        backend: &Backend,
        progress: &impl Fn(Progress),
    ) -> Result<(), RunError> {
        let (Some((count, folder)), Device::Sim | Device::Host) = (&self.shrinking, self.device)
        else {
            return Ok(());
        };
        let failed = cases
            .iter()
            .zip(reports)
            .filter_map(|(case, report)| Some((case, report.as_mut()?)))
            .filter(|(_, report)| report.status == Status::Fail)
            .filter(|(case, _)| self.device == Device::Sim || case.drawn().is_some())
            .filter_map(|(case, report)| Some((case, report.finding.as_mut()?)));
        for (case, finding) in failed.take(*count).take_while(|_| !self.interrupt.is_raised()) {
            progress(Progress::Shrinking { case: case.name() });
            if case.drawn().is_some() {
                self.shrink_workload(case, finding, backend)?;
                continue;
            }
            let suite = Suite::of(vec![case.clone()], self.goldens.clone());
            let attempt = Attempt {
                subject: Subject::Case { name: case.name().to_owned(), cut: None },
                client: self.client,
                faults: self.faults.at(finding.seed),
                schedule: Schedule::Seed(finding.seed),
            };
            let failure = shrink(&suite, attempt, finding.rule, &self.interrupt)?.tell(&suite)?;
            finding.shrunk = failure.map(|failure| failure.saved_in(folder));
        }
        Ok(())
    }

    fn work(
        &self,
        cases: &[Case],
        backend: &Backend,
        board: &Mutex<Board>,
        progress: &impl Fn(Progress),
    ) {
        while !self.interrupt.is_raised() {
            let Some(Ticket { position, index, seed, prepared }) = lock(board).issue() else {
                return;
            };
            let case = &cases[position];
            let outcome = self.run_one(case, seed, backend, &prepared);
            if self.interrupt.is_raised() {
                return;
            }
            progress(Progress::Ran { case: case.name() });
            let mut board = lock(board);
            match outcome.map(|outcome| board.ledgers[position].record(index, outcome)) {
                Ok(true) => {
                    let report = self.report(case, &mut board.ledgers[position]);
                    progress(Progress::Finished(board.reports[position].insert(report)));
                }
                Ok(false) => {}
                Err(error) => _ = board.error.get_or_insert(error),
            }
        }
    }

    pub(super) fn run_one(
        &self,
        case: &Case,
        seed: u64,
        backend: &Backend,
        prepared: &OnceLock<Result<Prepared, String>>,
    ) -> Result<Outcome, RunError> {
        if let Some(drawn) = case.drawn() {
            return self.run_workload((case, &drawn.workload(seed)), seed, backend, self.patience);
        }
        let prepared =
            prepared.get_or_init(|| Prepared::new(case, None, self.client, &self.goldens));
        let prepared = prepared.as_ref().map_err(|mistake| RunError::BadCase {
            case: case.name().to_owned(),
            mistake: mistake.clone(),
        })?;
        prepared.run(backend, (seed, self.faults.at(seed)), self.patience)
    }
}
