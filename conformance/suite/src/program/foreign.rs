//! Storage cases against another library.
//!
//! Such a library keeps its state in its process, and may crash or hang. So each run is a process
//! of its own: `warpcall conformance` again, on that one case.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, path};

use serde::Deserialize;
use wait_timeout::ChildExt;
use warpcall_cuda::Gpu;
use warpcall_cufile_abi::{CuFile, Loaded};

use super::End;
use crate::finding::Violation;
use crate::interrupt::{Interrupt, LOOK_INTERVAL};
use crate::text_file::last_lines;
use crate::{Device, Difference, Rule, RunError, temporary};

/// How much longer than its case a process gets, to start and to exit.
const START_AND_EXIT: Duration = Duration::from_secs(20);

/// A shared library with cuFile's calls, on which the storage cases run instead of on warpcall's.
#[derive(Clone, Debug)]
pub struct StorageLibrary {
    path: PathBuf,
    program: Option<PathBuf>,
}

impl StorageLibrary {
    /// The option with which a process is told that it is one case's own.
    #[doc(hidden)]
    pub const IN_PROCESS_OPTION: &str = "in-this-process";

    /// The library at `path`. Each run starts `program`, which must have warpcall's command line.
    pub fn new(path: impl Into<PathBuf>, program: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), program: Some(program.into()) }
    }

    /// For that program itself, which makes one run of one case.
    #[doc(hidden)]
    pub fn in_this_process(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), program: None }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    fn unusable(&self, problem: impl ToString) -> RunError {
        RunError::StorageLibrary { path: self.path.clone(), problem: problem.to_string() }
    }

    /// A bare name that is no file here is left to the loader's search.
    fn location(&self) -> Result<OsString, RunError> {
        match self.path.exists() {
            true => Ok(path::absolute(&self.path)?.into()),
            false if self.path.components().count() == 1 => Ok(self.path.clone().into()),
            false => Err(self.unusable("there is no such file")),
        }
    }

    /// The library, if it is for this process to load.
    #[allow(unsafe_code)]
    pub(crate) fn load(&self, gpu: Option<Gpu>) -> Result<Option<Foreign>, RunError> {
        let (location, None) = (self.location()?, &self.program) else { return Ok(None) };
        // SAFETY: running this library is what the user has asked for.
        let calls = unsafe { Loaded::open(&location) }.map_err(|problem| self.unusable(problem))?;
        Ok(Some(Foreign { calls: Arc::new(calls), gpu }))
    }

    /// Runs `case` in a process of its own, unless this is that process.
    pub(crate) fn run_apart(
        &self,
        (case, device): (&str, Device),
        time_limit: Duration,
        interrupt: &Interrupt,
    ) -> Result<Option<End>, RunError> {
        let Some(program) = &self.program else { return Ok(None) };
        // The case's files and the library's logs go here, so that not even a crash leaves any.
        let folder = temporary::folder()?;
        let (report, errors) = (folder.path().join("report.json"), folder.path().join("errors"));
        let mut child = Command::new(program)
            .args(["conformance", case, "--seeds=1", &format!("--device={device}")])
            .args([
                format!("--{}", Self::IN_PROCESS_OPTION).into(),
                "--storage-lib".into(),
                self.location()?,
            ])
            .arg("--json")
            .arg(&report)
            .env("CUFILE_LOGFILE_PATH", folder.path().join("cufile.log"))
            .env("TMPDIR", folder.path())
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(fs::File::create(&errors)?)
            .spawn()?;
        let (started, mut status) = (Instant::now(), None);
        while status.is_none()
            && !interrupt.ends(started, time_limit.saturating_add(START_AND_EXIT))
        {
            status = child.wait_timeout(LOOK_INTERVAL)?;
        }
        if status.is_none() {
            child.kill().and_then(|()| child.wait())?;
        }
        let errors = last_lines(&fs::read(errors)?);
        let errors: String = errors.iter().flat_map(|line| ["\n", line]).collect();
        let end = fs::read(report).ok().and_then(|report| read_end(&report));
        Ok(Some(match (end, status) {
            (Some(end @ End::Failed(_)), _) => end,
            (Some(end), Some(status)) if status.success() => end,
            (None, Some(status)) if status.code() == Some(2) && errors.contains("\nerror: ") => {
                return Err(RunError::Child(errors.rsplit("\nerror: ").take(1).collect()));
            }
            (end, status) => {
                let when =
                    if end.is_some() { "after the case was over" } else { "during the case" };
                End::Failed(match status {
                    Some(status) => Rule::NoFaults
                        .broken(format!("the process ended {when} ({status}){errors}")),
                    None => {
                        Rule::Termination.broken(format!("the process got stuck {when}{errors}"))
                    }
                })
            }
        }))
    }
}

fn read_end(report: &[u8]) -> Option<End> {
    #[derive(Deserialize)]
    struct Report {
        cases: [Case; 1],
    }
    #[derive(Deserialize)]
    struct Case {
        finding: Option<Finding>,
        skip_reason: Option<String>,
    }
    #[derive(Deserialize)]
    struct Finding {
        rule: Rule,
        message: String,
        difference: Option<Box<Difference>>,
    }
    let Report { cases: [case] } = serde_json::from_slice(report).ok()?;
    let failed = case.finding.map(|Finding { rule, message, difference }| {
        End::Failed(Violation { rule, message, difference })
    });
    Some(failed.or(case.skip_reason.map(End::Skipped)).unwrap_or(End::Finished(None)))
}

/// Another library, in this process.
#[derive(Clone)]
pub(crate) struct Foreign {
    calls: Arc<Loaded>,
    gpu: Option<Gpu>,
}

impl Foreign {
    pub(crate) fn calls(&self) -> Arc<dyn CuFile> {
        self.calls.clone()
    }

    /// NVIDIA's library needs a current context on each thread that calls it.
    pub(crate) fn enter_thread(&self) {
        self.gpu.iter().for_each(|gpu| _ = gpu.stream().context().bind_to_thread());
    }
}
