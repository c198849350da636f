//! The suite against LLVM's own servers, behind the adapters in `conformance/adapters`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context as _, ensure};
use serde::Deserialize;
use warpcall_cufile_kit::RpcServerKit;

use super::context::Context;
use super::process::{Run, tail, typed};
use super::{Check, c_interface, say};

/// Two known failures of each release are hangs, and each takes this long.
const PATIENCE: &str = "--patience=4";

pub fn checks() -> Vec<Check> {
    vec![
        Check::new("llvm19/server/suite", |context| meets_expectations(context, 19)).quick(),
        Check::new("llvm19/server/suite_on_our_library", on_our_library),
        Check::new("llvm22/server/suite", |context| meets_expectations(context, 22)),
        Check::new("llvm23/server/suite", |context| meets_expectations(context, 23)),
        Check::new("llvm22/server/python_example", python_example),
    ]
}

fn adapters() -> PathBuf {
    crate::workspace().join("conformance/adapters")
}

/// Builds a release's adapter, with the C++ files in `handlers`, and returns the program.
pub fn adapter(context: &Context, release: u32, handlers: &[&Path]) -> anyhow::Result<PathBuf> {
    let upstream = match release {
        19 => context.packaged_server()?,
        _ => context.source(release)?.join("libc"),
    };
    let archive = upstream.join("lib/libllvmlibc_rpc_server.a");
    let (ours, theirs) = (adapters(), if release == 19 { &archive } else { &upstream });
    let (name, inputs) = (format!("llvm{release}"), [&[&*ours, theirs], handlers].concat());
    let build = |folder: &Path| {
        let mut cxx = context.cxx()?;
        cxx.args(["-std=c++17", "-O1", "-I"]).arg(&ours).arg("-o").arg(folder.join(&name));
        if release == 19 {
            let (headers, object) = (upstream.join("include"), folder.join("adapter.o"));
            let mut cc = context.cc()?;
            cc.args(["-O1", "-c", "-isystem"]).arg(&headers).arg(ours.join("llvm19.c"));
            cc.arg("-o").arg(&object).succeed_within(300)?;
            cxx.arg("-isystem").arg(headers).arg(object).args(handlers).arg(&archive);
        } else {
            cxx.arg(format!("-DWARPCALL_LLVM={release}")).arg("-isystem").arg(&upstream);
            cxx.arg(ours.join("llvm22_23.cpp")).args(handlers);
        }
        cxx.succeed_within(600).map(drop)
    };
    let folder =
        context.cached(&format!("adapter-{name}"), include_str!("servers.rs"), &inputs, build)?;
    Ok(folder.join(name))
}

fn meets_expectations(context: &Context, release: u32) -> anyhow::Result<()> {
    let program = adapter(context, release, &[])?;
    let program = context.publish(&program, &format!("adapters/llvm{release}"))?;
    run_suite(context, &Command::new(program), Some(&expectations(&format!("llvm{release}"))))
}

/// The adapter for 19, unchanged, on warpcall's library of the same name.
fn on_our_library(context: &Context) -> anyhow::Result<()> {
    let kit = c_interface::own_kit(context, &std::env::current_exe()?)?;
    let scratch = context.scratch()?;
    let (mut cc, program) = (context.cc()?, scratch.path().join("adapter"));
    cc.arg("-I").arg(kit.include).arg(adapters().join("llvm19.c")).arg("-o").arg(&program);
    cc.arg("-L").arg(kit.static_lib).args([RpcServerKit::LINK, "-pthread", "-ldl", "-lm"]);
    cc.succeed_within(300)?;
    run_suite(context, &Command::new(program), Some(&expectations("warpcall-c-interface")))
}

fn expectations(name: &str) -> PathBuf {
    crate::workspace().join(format!("conformance/suite/expectations/{name}.txt"))
}

fn python_example(context: &Context) -> anyhow::Result<()> {
    let mut python = context.python()?;
    python.arg(crate::workspace().join("docs/examples/server.py"));
    run_suite(context, &python, None)
}

#[derive(Deserialize)]
struct Report {
    cases: Vec<Case>,
}

#[derive(Deserialize)]
struct Case {
    name: String,
    status: String,
    finding: Option<Finding>,
    expected_to_fail: Option<String>,
}

#[derive(Deserialize)]
struct Finding {
    message: String,
    replay: String,
}

impl Case {
    fn surprise(&self) -> Option<String> {
        let Self { name, status, .. } = self;
        match (&self.finding, &self.expected_to_fail) {
            (Some(Finding { message, replay }), None) => {
                Some(format!("{name} fails: {message}\nreproduce: {replay}"))
            }
            (None, Some(reason)) => Some(format!("{name} is a {status}, and listed: {reason}")),
            _ => None,
        }
    }
}

/// The port cases that fail must be just those that `known` lists.
fn run_suite(context: &Context, server: &Command, known: Option<&Path>) -> anyhow::Result<()> {
    let scratch = context.scratch()?;
    let (mut suite, report) = (context.xtask()?, scratch.path().join("report.json"));
    suite.args(["conformance", "ports", "--seeds=1", PATIENCE, "--server-cmd", &typed(server)]);
    suite.args(known.into_iter().flat_map(|known| ["--expect".as_ref(), known]));
    let output = suite.arg("--json").arg(&report).output_within(900)?;
    ensure!(matches!(output.status.code(), Some(0 | 1)), "{}", tail(&output));
    let report: Report = serde_json::from_slice(&fs::read(report)?).context("the report")?;
    let count = |status| report.cases.iter().filter(|case| case.status == status).count();
    let [passed, known, skipped] = ["pass", "known", "skip"].map(count);
    say(&format!("         {passed} cases passed, {known} known, {skipped} skipped"));
    let surprises: Vec<_> = report.cases.iter().filter_map(Case::surprise).collect();
    ensure!(surprises.is_empty(), "{}", surprises.join("\n"));
    Ok(())
}
