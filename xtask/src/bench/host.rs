//! The benchmarks that need no GPU.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};
use warpcall_benches::{Idle, Report, Row, Unit};

use super::criterion::Results;
use crate::interop::say;
use crate::{execute, target_folder, workspace};

pub const HOST_GROUPS: [&str; 4] = ["cpu", "engine", "machine", "idle"];

/// The workspace as it was at `revision`.
fn checkout(revision: &str) -> anyhow::Result<PathBuf> {
    let git = || {
        let mut git = Command::new("git");
        git.current_dir(workspace());
        git
    };
    let asked = ["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")];
    let found = git().args(asked).output().context("cannot start git")?;
    ensure!(found.status.success(), "git knows no revision {revision:?}");
    let commit = String::from_utf8(found.stdout)?.trim().to_owned();
    let folder = target_folder()?.join("bench/revisions").join(&commit);
    let archive = folder.with_extension("tar");
    fs::create_dir_all(&folder)?;
    execute(git().args(["archive", &commit, "--output"]).arg(&archive))?;
    execute(Command::new("tar").arg("-xf").arg(&archive).current_dir(&folder))?;
    fs::remove_file(archive)?;
    Ok(folder)
}

fn machine(peers: &Path, against: Option<&str>, report: Report) -> anyhow::Result<()> {
    let measure = |workspace: &Path| Results::measure(workspace, "machine", "", peers);
    let before = against.map(|revision| measure(&checkout(revision)?)).transpose()?;
    let now = measure(workspace())?;
    for id in now.ids() {
        let Some((kernel, "plain" | "seeded")) = id.split_once('/') else { continue };
        let peer = match against.zip(before.as_ref()) {
            Some((revision, before)) => (revision, before.rate(id)?),
            None => ("a native loop", now.rate(&format!("{kernel}/native"))?),
        };
        report(Row::new(&format!("machine/{id}"), Unit::Instructions, now.rate(id)?, peer));
    }
    Ok(())
}

pub fn run(group: &str, peers: &Path, against: Option<&str>, report: Report) -> anyhow::Result<()> {
    match group {
        "cpu" => {
            let results = Results::measure(workspace(), "cpu_client", "", peers)?;
            for (name, unit) in [("round_trip", Unit::RoundTrips), ("stream", Unit::Bytes)] {
                let [ours, peer] =
                    ["warpcall", "llvm19"].map(|it| results.rate(&format!("{name}/{it}")));
                report(Row::new(&format!("cpu/{name}"), unit, ours?, ("LLVM 19's server", peer?)));
            }
        }
        "engine" => {
            let results = Results::measure(workspace(), "schedules", "^engine/", peers)?;
            for clients in [2, 64] {
                let [ours, peer] = ["warpcall", "shuttle"]
                    .map(|it| results.rate(&format!("engine/{it}/{clients}")));
                report(Row::new(
                    &format!("engine/{clients}_clients"),
                    Unit::Schedules,
                    ours?,
                    ("shuttle", peer?),
                ));
            }
        }
        "machine" => machine(peers, against, report)?,
        _ => say(&Idle::measure()?.to_string()),
    }
    Ok(())
}
