//! What is explored, and one run of it.

use std::rc::Rc;
use std::sync::Arc;

use warpcall_sim::{
    Checkpoint, Departure, Finding, LogEntry, Party, Report, Schedule, Simulation, hushed,
};

use super::name::name_of;
use crate::simulated::{Console, simulate};
use crate::{Ending, Error, Gpu, Kind, Plan, Simulator};

pub(super) enum Subject<'a> {
    Plan(&'a Plan),
    Program(Arc<dyn Fn(&Gpu) + Send + Sync>),
}

#[derive(Clone)]
pub(super) struct Found {
    pub(super) name: String,
    pub(super) kind: Kind,
    pub(super) message: String,
    pub(super) lines: Vec<String>,
    pub(super) parties: Vec<Party>,
    /// What the simulator said, unless the program exited by itself.
    pub(super) finding: Option<Finding>,
}

impl Found {
    fn new(finding: Finding) -> Result<Self, Error> {
        let (name, kind) = (name_of(&finding), Kind::of(&finding)?);
        let Finding { message, lines, parties, .. } = finding.clone();
        Ok(Self { name, kind, message, lines, parties, finding: Some(finding) })
    }

    fn of_exit(code: i32) -> Self {
        let (name, message) =
            (format!("fault/exit@{code}"), format!("the program exits with code {code}"));
        let (lines, parties) = Default::default();
        Self { name, kind: Kind::Fault, message, lines, parties, finding: None }
    }
}

pub(super) struct Run {
    /// The races that were passed over, and then what ended it, if anything did.
    pub(super) findings: Vec<Found>,
    pub(super) is_cut_short: bool,
    pub(super) steps: u64,
    pub(super) trace_hash: u64,
    pub(super) checkpoint: Checkpoint,
    pub(super) departures: Vec<Departure>,
    pub(super) log: Vec<LogEntry>,
    /// Empty unless it has a finding.
    pub(super) printed: Vec<u8>,
}

impl Run {
    fn new<T>(report: Report<T>, exit_code: i32, console: &Console) -> Result<Self, Error> {
        let Report { finding, races, steps, trace_hash, checkpoint, departures, log, .. } = report;
        let is_cut_short = finding.is_some() || exit_code != 0;
        let mut findings: Vec<_> =
            races.into_iter().chain(finding).map(Found::new).collect::<Result<_, _>>()?;
        findings.extend((exit_code != 0).then(|| Found::of_exit(exit_code)));
        let printed = if findings.is_empty() { Vec::new() } else { console.printed() };
        Ok(Self { findings, is_cut_short, steps, trace_hash, checkpoint, departures, log, printed })
    }

    /// What ended it.
    pub(super) fn ending(&self) -> Option<&Found> {
        self.findings.last().filter(|_| self.is_cut_short)
    }
}

impl Subject<'_> {
    pub(super) fn has_real_files(&self) -> bool {
        matches!(self, Self::Plan(plan) if plan.needs_server())
    }

    /// A run that goes on after each race whose name it `passes_over`.
    pub(super) fn simulation(
        &self,
        simulator: &Simulator,
        schedule: &Schedule,
        passes_over: impl Fn(&str) -> bool + 'static,
    ) -> Simulation {
        let block = if let Self::Plan(plan) = self { plan.kernel.shape.block } else { [1; 3] };
        simulator
            .simulation(schedule, block)
            .collecting_races(move |race| passes_over(&name_of(race)))
    }

    pub(super) fn run(&self, simulation: Simulation) -> Result<Run, Error> {
        let console = Rc::new(Console::captured());
        match self {
            Self::Plan(plan) => {
                let mut report = hushed(|| simulate(plan, simulation, &console));
                let exit_code = match report.value.take().transpose()? {
                    Some(Ending::Ended { exit_code, .. } | Ending::Abandoned { exit_code }) => {
                        exit_code
                    }
                    _ => 0,
                };
                Run::new(report, exit_code, &console)
            }
            Self::Program(program) => {
                let (program, printer) = (program.clone(), console.clone());
                let report = hushed(|| simulation.run(move || Gpu::run(printer, &*program)));
                Run::new(report, 0, &console)
            }
        }
    }
}
