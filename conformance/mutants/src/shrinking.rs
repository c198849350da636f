//! Shrinking a catch, and replaying the file that this saves.

use std::path::PathBuf;

use anyhow::Context;
use serde::{Deserialize, Serialize};

use crate::cases::Catch;
use crate::program::{Program, REPORT, Switch};

#[derive(Deserialize, Serialize)]
pub struct Shrunk {
    pub warps: u64,
    pub requests: u64,
    pub faults: u64,
    pub switches: Option<u64>,
    pub steps: u64,
    /// Whether `warpcall replay` came to the same finding.
    #[serde(skip_deserializing)]
    pub replays: bool,
    #[serde(skip_serializing)]
    pub file: PathBuf,
}

impl Shrunk {
    /// From a finding of a JSON report.
    pub fn of(finding: &serde_json::Value) -> anyhow::Result<Self> {
        Self::deserialize(&finding["shrunk"]).context("the finding was not shrunk and saved")
    }
}

pub fn shrink(warpcall: &Program, mutant: &str, catch: &Catch) -> anyhow::Result<Shrunk> {
    let (switch, seed) = (Switch::Mutant(mutant), format!("--seed={}", catch.finding.seed));
    let arguments = [
        "conformance",
        &catch.case,
        &seed,
        "--seeds=1",
        "--shrink=1",
        "--jobs=1",
        "--json",
        REPORT,
    ];
    let ran = warpcall.run(switch, &arguments)?;
    let report: serde_json::Value = ran.report()?;
    let mut shrunk = Shrunk::of(&report["cases"][0]["finding"])?;
    let file = ran.folder.path().join(&shrunk.file);
    let replayed = warpcall.run(switch, &["replay".as_ref(), file.as_os_str()])?;
    shrunk.replays =
        !replayed.passed && replayed.output.lines().any(|line| line.starts_with("reproduced"));
    Ok(shrunk)
}
