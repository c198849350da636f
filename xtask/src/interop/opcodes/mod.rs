//! `--opcodes` on handlers in C++: right ones pass on LLVM's server, and each planted defect is caught.

use std::fs;
use std::process::Command;

use anyhow::{Context as _, ensure};
use serde_json::Value;

use super::process::{Run, tail};
use super::{Check, Context, servers};
use crate::workspace;

const FOLDER: &str = "xtask/src/interop/opcodes";

/// Each defect, the case that must catch it, and what its finding must say.
const DEFECTS: [(&str, &str, &str); 12] = [
    ("crash", "double/generated", "DOUBLE x=-1\n"),
    ("hang", "double/generated", "written nothing"),
    ("wrong_value", "double/generated", "expects twice="),
    ("broken_role", "double/generated", "a status is 0 or -1"),
    ("idle_slot", "double/generated", "which is in no call"),
    ("message_too_many", "double/generated", "DOUBLE"),
    ("message_too_few", "echo/generated", "ECHO"),
    ("packet_boundary", "echo/generated", "expects echo="),
    ("wrong_branch", "add/generated", "ADD"),
    ("wrong_example", "count_down/example_1", "expects left=2"),
    ("trusted_length", "new_block/generated_hostile", "length_error"),
    ("trusted_address", "free_block/generated_hostile", "signal"),
];

const MAY_HANG: [&str; 4] = ["hang", "message_too_many", "message_too_few", "wrong_branch"];

pub(super) fn checks() -> Vec<Check> {
    let mut checks = Vec::new();
    for release in [19, 23] {
        let mut own = vec![Check::new(format!("llvm{release}/opcodes/right"), move |context| {
            right_handlers_pass(context, release)
        })];
        own.extend(DEFECTS.map(|defect| {
            let name = format!("llvm{release}/opcodes/{}_is_caught", defect.0);
            Check::new(name, move |context| is_caught(context, release, defect))
        }));
        checks.extend(own.into_iter().map(|it| if release == 19 { it.quick() } else { it }));
    }
    checks
}

fn conformance(context: &Context, release: u32, defect: &str) -> anyhow::Result<Command> {
    let server =
        servers::adapter(context, release, &[&workspace().join(FOLDER).join("handlers.cpp")])?;
    let server = shlex::try_quote(server.to_str().context("the work folder's path is not UTF-8")?)?;
    let mut command = context.xtask()?;
    command.arg("conformance").arg("--opcodes").arg(workspace().join(FOLDER).join("opcodes.txt"));
    command.arg(format!("--server-cmd=BUG={defect} exec {server}"));
    Ok(command)
}

fn right_handlers_pass(context: &Context, release: u32) -> anyhow::Result<()> {
    let mut command = conformance(context, release, "none")?;
    let printed = command.args(["*/generated*", "*/example_*", "--seeds=2"]).succeed_within(600)?;
    ensure!(printed.contains("28 passed, 0 failed, 0 skipped"), "not every case ran:\n{printed}");
    Ok(())
}

fn is_caught(
    context: &Context,
    release: u32,
    (defect, case, phrase): (&str, &str, &str),
) -> anyhow::Result<()> {
    let scratch = context.scratch()?;
    let (mut command, report) =
        (conformance(context, release, defect)?, scratch.path().join("report"));
    command.arg(format!("ports/{case}")).arg("--json").arg(&report);
    // A short patience could turn any other finding into a hang, on a busy machine.
    command.args(MAY_HANG.contains(&defect).then_some("--patience=2"));
    // Only one phrase is about what shrinking leaves, which takes up to a patience.
    command.arg(if defect == "crash" { "--patience=60" } else { "--shrink=0" });
    let output = command.output_within(300)?;
    ensure!(output.status.code() == Some(1), "it was not caught:\n{}", tail(&output));
    let report: Value = serde_json::from_slice(&fs::read(report)?)?;
    let finding = &report["cases"][0]["finding"];
    let message = finding["message"].as_str().unwrap_or_default();
    ensure!(message.contains(phrase), "the finding does not say {phrase:?}:\n{message}");
    if defect == "wrong_value" {
        let words =
            finding["replay"].as_str().and_then(shlex::split).context("no replay command")?;
        let again = context.xtask()?.args(&words[1..]).arg("--shrink=0").output_within(300)?;
        let first_line = message.lines().next().unwrap_or_default();
        let is_the_same = String::from_utf8_lossy(&again.stdout).contains(first_line);
        ensure!(is_the_same, "its replay command finds something else:\n{}", tail(&again));
    }
    Ok(())
}
