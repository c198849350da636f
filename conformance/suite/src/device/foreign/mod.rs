//! A server in another process, which is handed a case's memory as `docs/other-servers.md` says.

mod claims;
mod ending;
mod fit;
mod handover;
mod janitor;
mod process;
mod serve;
mod session;
mod streams;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use self::claims::Claims;
pub(super) use self::handover::SharedFiles;
use self::janitor::Janitor;
use self::process::{Process, Start};
pub use self::serve::{ServeError, serve};
pub(super) use self::session::Session;
use crate::case::Plan;
use crate::finding::{Rule, Violation};
use crate::interrupt::Interrupt;
use crate::{Case, RunError};

/// What a shell exits with when it cannot run, or cannot find, a command.
const SHELL_REFUSALS: [i32; 2] = [126, 127];
/// After this many, the cases that are left fail at once.
const FAILED_ASKINGS_MAX: usize = 3;
const WHEN_ASKED: &str = "when it was asked for its claims";

/// The command that starts a server, and what all of its processes in one run share.
pub(crate) struct ForeignServer {
    command: String,
    janitor: Janitor,
    asked: Mutex<Asked>,
    interrupt: Interrupt,
}

#[derive(Default)]
struct Asked {
    claims: Option<Arc<Claims>>,
    failures: Vec<Violation>,
}

/// Whether a finding is that the server never stated its claims, which says nothing of its case.
pub(crate) fn is_about_claims(message: &str) -> bool {
    message.lines().next().is_some_and(|line| line.ends_with(WHEN_ASKED))
}

/// What becomes of a case before its server starts.
pub(crate) enum Fit {
    /// The case, in a layout that the server has.
    Runs(Arc<Plan>),
    Skipped(String),
    /// The server did not say what it claims.
    Failed(Violation),
}

impl ForeignServer {
    pub(crate) fn new(command: &str, interrupt: &Interrupt) -> Result<Self, RunError> {
        let (command, asked) = (command.trim().to_owned(), Mutex::default());
        let server =
            Self { command, janitor: Janitor::hire()?, asked, interrupt: interrupt.clone() };
        if server.command.is_empty() || server.command.contains('\0') {
            return Err(server.unusable("it is empty, or has a NUL"));
        }
        Ok(server)
    }

    fn unusable(&self, problem: impl ToString) -> RunError {
        RunError::ServerCommand { command: self.command.clone(), problem: problem.to_string() }
    }

    pub(crate) fn fit(
        &self,
        case: &Case,
        plan: &Arc<Plan>,
        patience: Duration,
    ) -> Result<Fit, RunError> {
        // Each case asks until one gets an answer, so a process that fails costs that case alone.
        let mut asked = self.asked.lock().unwrap_or_else(PoisonError::into_inner);
        let claims = match (&asked.claims, asked.failures.get(FAILED_ASKINGS_MAX - 1)) {
            (Some(claims), _) => claims.clone(),
            (None, Some(last)) => return Ok(Fit::Failed(last.clone())),
            (None, None) => match self.ask_for_claims(patience)? {
                Ok(claims) => asked.claims.insert(Arc::new(claims)).clone(),
                Err(violation) => {
                    asked.failures.push(violation.clone());
                    return Ok(Fit::Failed(violation));
                }
            },
        };
        drop(asked);
        Ok(fit::fit(case, plan, &claims).map_or_else(Fit::Skipped, Fit::Runs))
    }

    fn ask_for_claims(&self, patience: Duration) -> Result<Result<Claims, Violation>, RunError> {
        let variables = handover::asking_for_claims();
        let mut process = Process::start(self, Start { variables, ..Start::default() })?;
        process.tell_to_stop();
        process.await_end(patience);
        let remains = process.finish();
        if remains.said.is_empty()
            && remains
                .status
                .and_then(|it| it.code())
                .is_some_and(|it| SHELL_REFUSALS.contains(&it))
        {
            return Err(
                self.unusable(remains.last_errors().join(" ") + " (it could not be started)")
            );
        }
        let read = || {
            remains.check_quiet()?;
            remains.check_success(WHEN_ASKED, patience)?;
            Claims::parse(&remains.said).map_err(|problem| {
                Rule::HandOver.broken(format!("the server {problem}, {WHEN_ASKED}"))
            })
        };
        match read() {
            Ok(claims) if claims.is_empty() => Err(self.unusable("it claims no opcode")),
            read => Ok(read.map_err(|violation| remains.explaining(violation))),
        }
    }
}
