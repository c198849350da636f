//! What a server's process left behind, and what it said on the way.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use warpcall_server::Event;

use super::process::{CHANNEL_BYTES_MAX, OUTPUT_BYTES_MAX};
use super::streams::{lines, shown};
use crate::finding::{Rule, Violation};
use crate::text_file::last_lines;

const NOTES_MAX: usize = 4;
/// A shell adds this to the signal that ended its command.
const SHELL_SIGNALS: i32 = 128;

pub(super) struct Remains {
    /// `None` if it had to be killed.
    pub(super) status: Option<ExitStatus>,
    pub(super) left_strays: bool,
    /// Which of stdout, stderr and the channel got too much.
    pub(super) flooded: Option<usize>,
    pub(super) outputs: [Vec<u8>; 2],
    pub(super) said: Vec<u8>,
}

/// What a server says in a case.
#[derive(Default)]
pub(super) struct Reports {
    /// Its working folder, once it is ready.
    pub(super) ready_in: Option<String>,
    /// Each EXIT and ABORT.
    pub(super) endings: Vec<Event>,
    pub(super) open_handles: Option<usize>,
}

impl Reports {
    pub(super) fn parse(said: &[u8]) -> Result<Self, Violation> {
        let mut reports = Self::default();
        for (verb, rest) in lines(said) {
            match (verb.as_str(), &reports.ready_in) {
                ("note", _) => {}
                ("ready", None) => reports.ready_in = Some(rest),
                ("abort", Some(_)) => reports.endings.push(Event::Abort),
                ("exit", Some(_)) if let Ok(status) = rest.parse() => {
                    reports.endings.push(Event::Exit { status });
                }
                ("handles", Some(_)) if let Ok(count) = rest.parse() => {
                    reports.open_handles = Some(count);
                }
                (_, ready_in) => {
                    let expected = match ready_in {
                        None => "`ready FOLDER`",
                        Some(_) => "`exit STATUS`, `abort`, `handles COUNT`",
                    };
                    return Err(Rule::HandOver.broken(format!(
                        "the server said {}, where it may say {expected} or `note TEXT`",
                        shown(&verb, &rest)
                    )));
                }
            }
        }
        Ok(reports)
    }
}

/// Whether a process that ended so has done what `ending` asks. A status keeps only its low byte.
pub(super) fn obeys(status: ExitStatus, ending: &Event) -> bool {
    match ending {
        Event::Exit { status: asked } => status.code() == Some(asked & 0xFF),
        Event::Abort => {
            status.signal() == Some(libc::SIGABRT)
                || status.code() == Some(SHELL_SIGNALS + libc::SIGABRT)
        }
        _ => false,
    }
}

pub(super) fn ended(status: ExitStatus, when: &str) -> Violation {
    Rule::NoFaults.broken(format!("the server's process ended ({status}) {when}"))
}

impl Remains {
    pub(super) fn check_quiet(&self) -> Result<(), Violation> {
        let limits = [
            ("stdout", OUTPUT_BYTES_MAX),
            ("stderr", OUTPUT_BYTES_MAX),
            ("descriptor 3", CHANNEL_BYTES_MAX),
        ];
        let Some((name, bytes)) = self.flooded.map(|index| limits[index]) else { return Ok(()) };
        Err(Rule::HandOver.broken(format!("the server wrote over {} MiB to {name}", bytes >> 20)))
    }

    /// For a process that was told to stop, `patience` ago at most.
    pub(super) fn check_success(&self, when: &str, patience: Duration) -> Result<(), Violation> {
        match self.status {
            None => Err(Rule::Termination
                .broken(format!("the server had not ended after {patience:?}, {when}"))),
            Some(status) if !status.success() => Err(ended(status, when)),
            Some(_) => Rule::NoLeaks.require(!self.left_strays, || {
                format!("the server left other processes running, {when}")
            }),
        }
    }

    pub(super) fn last_errors(&self) -> Vec<String> {
        last_lines(&self.outputs[1])
    }

    /// Adds the server's own words.
    /// What to add to a finding's message.
    pub(super) fn remarks(&self) -> String {
        let notes = lines(&self.said).filter(|(verb, _)| verb == "note").take(NOTES_MAX);
        let notes = notes.flat_map(|(_, note)| last_lines(note.as_bytes()));
        let errors = self.last_errors().into_iter().map(|line| format!("\nstderr: {line}"));
        notes.map(|note| format!("\nthe server said: {note}")).chain(errors).collect()
    }

    pub(super) fn explaining(&self, mut violation: Violation) -> Violation {
        violation.message += &self.remarks();
        violation
    }

    /// The outputs, without the line in which a shell that outlived the server tells of its abort.
    pub(super) fn own_outputs(&self) -> [Vec<u8>; 2] {
        let [stdout, stderr] = &self.outputs;
        let is_told = self.status.and_then(|it| it.code()) == Some(SHELL_SIGNALS + libc::SIGABRT);
        let own = stderr.strip_suffix(b"Aborted\n").filter(|_| is_told);
        [stdout.clone(), own.unwrap_or(stderr).to_vec()]
    }
}
