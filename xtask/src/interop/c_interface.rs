//! One program of ours on LLVM 19's archive, on our archive and on our shared library.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{Context as _, ensure};
use warpcall_cufile_kit::{Libraries, RpcServerKit};

use super::apt::files;
use super::process::{Run, tail};
use super::{Check, Context};

const SECONDS_MAX: u64 = 300;
const SCENARIOS: [&str; 7] =
    ["set-up", "passes", "callbacks", "threads", "files", "formats", "process"];
/// Scenarios that LLVM's server fails, with what each prints there and here.
const DEFECTS: [(&str, &str, &str); 4] = [
    ("too-many-ports", "lock bits: accepted", "lock bits: refused"),
    ("open-file-leak", "copy is leaked", "copy is freed"),
    ("dirty-memory", "finds a call", "finds nothing"),
    ("late-callback", "is lost", "is served"),
];
/// What each is linked against. LLVM's comes first.
const PROGRAMS: [&str; 3] = ["llvm", "static", "shared"];

/// What the three programs are made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Recipe {
    OwnClient,
    LlvmClient,
    Exceptions { own_headers: bool },
}

pub(super) fn checks() -> Vec<Check> {
    let name = |rest: &str| format!("llvm19/c-interface/{rest}");
    let mut checks = vec![Check::new(name("exceptions"), exceptions).quick()];
    for scenario in SCENARIOS {
        let any_lanes = move |context: &Context| {
            let folder = build(context, Recipe::OwnClient)?;
            let at_width = |lanes| agree(context, &folder, &[scenario, lanes], "passed\n");
            ["1", "32", "64"].into_iter().try_for_each(at_width)
        };
        checks.push(Check::new(name(scenario), any_lanes).quick());
        checks.push(Check::new(name(&format!("llvm-client/{scenario}")), move |context| {
            agree(context, &build(context, Recipe::LlvmClient)?, &[scenario, "1"], "passed\n")
        }));
    }
    for defect @ (scenario, ..) in DEFECTS {
        let check = Check::new(name(&format!("defect/{scenario}")), move |it| differ(it, defect));
        checks.push(check.quick());
    }
    checks
}

fn run_each(context: &Context, folder: &Path, arguments: &[&str]) -> anyhow::Result<Vec<Output>> {
    let run = |program| {
        let (mut command, scratch) = (Command::new(folder.join(program)), context.scratch()?);
        // Cargo's would come before the program's own path to the library.
        command.env_remove("LD_LIBRARY_PATH").env_remove("WARPCALL_LOG");
        command.args(arguments).current_dir(&scratch).output_within(SECONDS_MAX)
    };
    PROGRAMS.into_iter().map(run).collect()
}

fn agree(context: &Context, folder: &Path, arguments: &[&str], ending: &str) -> anyhow::Result<()> {
    let outputs = run_each(context, folder, arguments)?;
    for (program, output) in PROGRAMS.iter().zip(&outputs) {
        let what = format!("{:?} {}", folder.join(program), arguments.join(" "));
        let passed = output.status.success() && output.stdout.ends_with(ending.as_bytes());
        ensure!(passed, "{what} failed ({})\n{}", output.status, tail(output));
        let theirs = &outputs[0];
        ensure!(output == theirs, "{what} prints\n{}\nand LLVM's\n{}", tail(output), tail(theirs));
    }
    Ok(())
}

fn differ(context: &Context, (scenario, theirs, ours): (&str, &str, &str)) -> anyhow::Result<()> {
    let outputs = run_each(context, &build(context, Recipe::OwnClient)?, &[scenario, "32"])?;
    let expectations = [(1, theirs), (0, ours), (0, ours)];
    for ((program, output), (code, text)) in PROGRAMS.iter().zip(&outputs).zip(expectations) {
        ensure!(
            output.status.code() == Some(code) && tail(output).contains(text),
            "on the {program} library, {scenario} should print {text:?} and exit with {code}\n{}",
            tail(output)
        );
    }
    Ok(())
}

fn exceptions(context: &Context) -> anyhow::Result<()> {
    [false, true].into_iter().try_for_each(|own_headers| {
        let folder = build(context, Recipe::Exceptions { own_headers })?;
        agree(context, &folder, &[], "caught 1\ncaught 2\nstatus 0\n")
    })
}

/// The C files, and the C++ file if there is one.
fn sources(folder: &Path, recipe: Recipe) -> anyhow::Result<(Vec<PathBuf>, Option<PathBuf>)> {
    let (mut all, own_client) = (files(folder, ".c")?, folder.join("own_client.c"));
    Ok(match recipe {
        Recipe::OwnClient => (all, None),
        Recipe::LlvmClient => {
            all.retain(|path| *path != own_client);
            (all, Some(folder.join("llvm_client.cpp")))
        }
        Recipe::Exceptions { .. } => (vec![own_client], Some(folder.join("exceptions.cpp"))),
    })
}

/// The objects are compiled once, and the link lines differ only in their folder.
fn build(context: &Context, recipe: Recipe) -> anyhow::Result<PathBuf> {
    let programs = crate::workspace().join("protocol/ffi/rpc-server/programs");
    let (llvm, this) = (context.packaged_server()?, std::env::current_exe()?);
    let libc = (recipe == Recipe::LlvmClient).then(|| context.source(19)).transpose()?;
    let libc = libc.map(|tree| tree.join("libc"));
    let (archive, ours) = (llvm.join("lib/libllvmlibc_rpc_server.a"), own_kit(context, &this)?);
    let mut inputs = vec![&*programs, &archive, &ours.static_lib];
    inputs.extend(libc.as_deref());
    context.cached("c-interface", &format!("{recipe:?}"), &inputs, |folder| {
        let own_headers = recipe == Recipe::Exceptions { own_headers: true };
        let include = if own_headers { ours.include.clone() } else { llvm.join("include") };
        let compile = |mut compiler: Command, sources: &[PathBuf]| {
            compiler.args(["-c", "-O1", "-I"]).arg(&include).args(sources);
            compiler.current_dir(folder).succeed_within(SECONDS_MAX)
        };
        let (c_files, cxx_file) = sources(&programs, recipe)?;
        compile(context.cc()?, &c_files)?;
        if let Some(file) = cxx_file {
            let mut cxx = context.cxx()?;
            cxx.args(["-std=c++17", "-DLIBC_NAMESPACE=llvm_libc"]);
            cxx.args(libc.iter().flat_map(|libc| ["-I".as_ref(), libc.as_os_str()]));
            compile(cxx, &[file])?;
        }
        let libs = [llvm.join("lib"), ours.static_lib.clone(), ours.shared_lib.clone()];
        PROGRAMS.iter().zip(libs).try_for_each(|(name, lib)| link(context, folder, name, &lib))
    })
}

fn link(context: &Context, folder: &Path, program: &str, lib: &Path) -> anyhow::Result<()> {
    let mut linker = context.cxx()?;
    // In C, LLVM's header defines its constants in every file that includes it.
    linker.args(files(folder, ".o")?).args(["-s", "-pthread", "-Wl,-z,muldefs", "-o", program]);
    let pass = |word: OsString| ["-Xlinker".into(), word];
    linker.args(pass("-rpath".into())).args(pass(lib.into())).arg("-L").arg(lib);
    linker
        .args([RpcServerKit::LINK, "-ldl"])
        .current_dir(folder)
        .succeed_within(SECONDS_MAX)
        .map(drop)
}

/// Our libraries are built with this program, so they are laid out again when that changes.
pub(super) fn own_kit(context: &Context, this: &Path) -> anyhow::Result<RpcServerKit> {
    let folder = context.cached("rpc-server", "", &[this], |folder| {
        let libraries = Libraries::find().map_err(anyhow::Error::msg)?;
        libraries.install_rpc_server(folder).map(drop).context("cannot lay out the libraries")
    })?;
    Ok(RpcServerKit::below(&folder))
}
