//! A JSON report of `conformance` or `explore`, read back. Fields that are not needed here are kept.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{anyhow, bail, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use warpcall_suite::{Difference, Interleaving, Report, Sweep};

use crate::diagnostic::Diagnostic;
use crate::shell::{replay_command, started_as};
use crate::sources::{Excerpt, Sources};
use crate::terminal::{BAD, GOOD, Styled, counted, print};

const FILE_BYTES_MAX: u64 = 256 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Document {
    format: u32,
    pub(crate) device: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    client: Option<String>,
    pub(crate) card: Option<String>,
    /// What `explore` ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) kernel: Option<String>,
    #[serde(default)]
    pub(crate) seed: u64,
    #[serde(flatten)]
    pub(crate) others: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) sweep: Option<Sweep>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) interrupted: bool,
    pub(crate) cases: Vec<Case>,
    /// The cases that come from `--opcodes`.
    #[serde(skip)]
    pub(crate) declared: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Fail,
    Known,
    Skip,
    Pass,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Case {
    pub(crate) name: String,
    pub(crate) status: Status,
    pub(crate) schedules: u64,
    pub(crate) faulted: Option<u64>,
    pub(crate) trace_hash: Option<String>,
    pub(crate) finding: Option<Finding>,
    pub(crate) skip_reason: Option<String>,
    pub(crate) expected_to_fail: Option<String>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Finding {
    pub(crate) kind: String,
    pub(crate) message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) difference: Option<Difference>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    excerpts: Vec<Excerpt>,
    #[serde(default)]
    pub(crate) seed: u64,
    replay: String,
    pub(crate) shrunk: Option<Shrunk>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Shrunk {
    pub(crate) message: String,
    pub(crate) story: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) interleaving: Option<Interleaving>,
    file: Option<String>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

fn read_back<T: DeserializeOwned>(value: &impl Serialize) -> serde_json::Result<T> {
    serde_json::from_slice(&serde_json::to_vec(value)?)
}

impl Status {
    pub(crate) const ALL: [Self; 4] = [Self::Fail, Self::Known, Self::Skip, Self::Pass];

    pub(crate) fn word(self) -> &'static str {
        ["fail", "known", "skip", "pass"][self as usize]
    }
}

impl Shrunk {
    pub(crate) fn is_empty(&self) -> bool {
        self.story.is_empty() && self.interleaving.as_ref().is_none_or(|it| it.steps.is_empty())
    }
}

impl Case {
    pub(crate) fn of(case: &impl Serialize, sources: &Sources) -> anyhow::Result<Self> {
        Ok(read_back::<Self>(case)?.with_excerpts(sources))
    }

    fn with_excerpts(mut self, sources: &Sources) -> Self {
        self.finding.iter_mut().for_each(|it| it.excerpts = sources.excerpts(&it.message));
        self
    }

    pub(crate) fn diagnostic(&self, program: &str) -> Option<Diagnostic<'_>> {
        let finding = self.finding.as_ref()?;
        let rule =
            finding.others.get("rule").and_then(|it| warpcall_suite::Rule::deserialize(it).ok());
        let printed = finding.others.get("printed").and_then(Value::as_array).into_iter().flatten();
        let file = finding.shrunk.as_ref().and_then(|it| it.file.as_ref());
        let diagnostic = Diagnostic::new(&finding.kind, &finding.message, &finding.excerpts)
            .notes("printed", printed.filter_map(Value::as_str))
            .note("case", format_args!("{}, at seed {}", self.name, finding.seed))
            .notes("rule", rule)
            .notes("known", self.expected_to_fail.as_ref().filter(|_| self.status == Status::Known))
            .note("reproduce", started_as(program, &finding.replay))
            .notes("replay", file.map(|file| replay_command(program, file.as_ref())));
        Some(diagnostic)
    }
}

impl Document {
    pub(crate) fn of(report: &impl Serialize, sources: &Sources) -> anyhow::Result<Self> {
        let mut document: Self = read_back(report)?;
        document.cases = document.cases.into_iter().map(|it| it.with_excerpts(sources)).collect();
        Ok(document)
    }

    pub(crate) fn load(path: &Path) -> anyhow::Result<Self> {
        #[derive(Deserialize)]
        struct Heading {
            format: u32,
            /// Replay files have it.
            warpcall: Option<String>,
        }
        let mut bytes = Vec::new();
        let length = File::open(path)?.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes)?;
        ensure!(length as u64 <= FILE_BYTES_MAX, "it has over {} MiB", FILE_BYTES_MAX >> 20);
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        match serde_json::from_str(&text) {
            Ok(Heading { format: Report::FORMAT, warpcall: None }) => {}
            Ok(Heading { format, warpcall: None }) => {
                bail!("it has format {format}, and this version reads format {}", Report::FORMAT)
            }
            Err(error) if error.is_eof() => bail!("it is empty or cut short"),
            _ => bail!("it is not a report from --json"),
        }
        serde_json::from_str(&text).map_err(|error| anyhow!("it is damaged: {error}"))
    }

    /// Where it ran, as in `sim, with the ptx client`.
    fn venue(&self) -> String {
        let is_emulated = self.device == "sim" && self.client.as_deref() == Some("ptx");
        format!("{}{}", self.device, if is_emulated { ", with the ptx client" } else { "" })
    }

    fn setting(&self, field: &str) -> Option<&str> {
        self.others.get(field)?.as_str()
    }

    /// Its venue and what was tested there, which tell it from the other runs on a page.
    pub(crate) fn column(&self) -> String {
        let tested = ["server", "storage_library"].into_iter().filter_map(|it| self.setting(it));
        tested.fold(self.venue(), |text, tested| format!("{text}, with {tested}"))
    }

    /// The first part of the case's name, or else the kernel.
    pub(crate) fn suite_of<'a>(&'a self, case: &'a Case) -> &'a str {
        self.kernel.as_deref().or(case.name.split('/').next()).unwrap_or_default()
    }

    /// Refuses a run with no failure whose passes say nothing of what it was meant to test. A shard
    /// is judged once it is merged.
    pub(crate) fn require_judged(&self) -> anyhow::Result<()> {
        if self.sweep.is_some() || self.count(Status::Fail) > 0 {
            return Ok(());
        }
        ensure!(!self.interrupted, "the run on {} was interrupted.", self.column());
        ensure!(!self.cases.is_empty(), "the run on {} has no cases.", self.column());
        let mut declared = self.cases.iter().filter(|it| self.declared.contains(&it.name));
        if let Some(reason) = declared.clone().find_map(|it| it.skip_reason.as_ref()) {
            let has_run = declared.any(|it| it.status != Status::Skip);
            ensure!(has_run, "every case from --opcodes was skipped: {reason}.");
        }
        ensure!(
            self.setting("server").is_none() || self.count(Status::Skip) < self.cases.len(),
            "every selected case was skipped, so nothing is known of the server."
        );
        Ok(())
    }

    pub(crate) fn count(&self, status: Status) -> usize {
        self.cases.iter().filter(|case| case.status == status).count()
    }

    pub(crate) fn passed(&self) -> bool {
        self.count(Status::Fail) == 0 && !self.interrupted
    }

    /// As in `300 schedules on cuda (NVIDIA H200), in shard 2/8`.
    pub(crate) fn extent(&self) -> String {
        let schedules = self.cases.iter().map(|case| case.schedules);
        // Each of an exploration's findings is a case, with the count of the whole search.
        let total = match self.kernel {
            Some(_) => schedules.max().unwrap_or(0),
            None => schedules.fold(0, u64::saturating_add),
        };
        let details = [
            self.kernel.as_ref().map(|kernel| format!(" of {kernel}")),
            Some(format!(" on {}", self.venue())),
            self.card.as_ref().map(|card| format!(" ({card})")),
            self.sweep.as_ref().map(|sweep| format!(", in shard {}", sweep.shard)),
            self.interrupted.then(|| ", and then it was interrupted".to_owned()),
        ];
        details.into_iter().flatten().fold(counted(total, "schedule"), |text, it| text + &it)
    }

    pub(crate) fn counts(&self) -> String {
        let [failed, known, skipped, passed] = Status::ALL.map(|status| self.count(status));
        let known = if known > 0 { format!(", {known} known") } else { String::new() };
        format!("{passed} passed, {failed} failed, {skipped} skipped{known}")
    }

    pub(crate) fn print_summary(&self) {
        // In a shard, the seed that fails may be another's.
        for case in self.cases.iter().filter(|it| it.status == Status::Pass && self.sweep.is_none())
        {
            if let Some(reason) = &case.expected_to_fail {
                print(&format!(
                    "\nunexpected pass: {} is listed as a known failure, and now passes\n  listed reason: {reason}",
                    case.name
                ));
            }
        }
        print(&format!("\n{}", self.extent()));
        Styled::new(if self.passed() { GOOD } else { BAD }, &self.counts()).print();
    }
}
