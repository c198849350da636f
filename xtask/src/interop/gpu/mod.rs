//! Programs of LLVM's libc, its own tests among them, under `warpcall run` and `warpcall explore`.

mod catalogue;
mod findings;
mod libc;

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Output;

use anyhow::ensure;

use self::catalogue::{ENVIRONMENT, PROGRAMS, Program};
pub use self::libc::Libc;
use super::Check;
use super::context::Context;
use super::process::{Run, tail};

const RELEASES: [u32; 3] = [19, 22, 23];
/// The first whose client lets its lanes meet before it flips.
const FIRST_WITHOUT_RACES: u32 = 23;
/// They are linked with the rest, and run by [`findings`].
const SHOWING_DEFECTS: [&str; 3] = ["ftell", "precision", "uneven_printf"];

pub fn checks() -> Vec<Check> {
    let mut checks = findings::checks();
    for release in RELEASES {
        let passes = |it: &&Program| release >= FIRST_WITHOUT_RACES || !it.has_warps();
        checks.extend(programs_of(release).filter(passes).map(|program| {
            let name = format!("llvm{release}/program/{}", program.name);
            Check::new(name, move |context| passes_in_the_simulator(context, release, program))
        }));
    }
    checks
}

fn programs_of(release: u32) -> impl Iterator<Item = &'static Program> {
    PROGRAMS.iter().filter(move |program| program.releases.contains(&release))
}

/// The folder that holds each program's PTX, and a script that runs them on a GPU.
fn linked(context: &Context, release: u32) -> anyhow::Result<PathBuf> {
    let (libc, here) =
        (Libc::get(context, release)?, crate::workspace().join("xtask/src/interop/gpu"));
    let (ours, theirs) = (here.join("programs"), libc.source.join("test"));
    let build = |folder: &Path| {
        let ptx = |name| folder.join(format!("{name}.ptx"));
        for program in programs_of(release) {
            let sources = match program.is_llvms() {
                true => vec![
                    theirs.join("integration").join(program.file),
                    theirs.join("IntegrationTest/test.cpp"),
                ],
                false => vec![ours.join(program.file)],
            };
            libc.link(&sources, &ptx(program.name))?;
        }
        for name in SHOWING_DEFECTS {
            libc.link(&[ours.join(format!("{name}.c"))], &ptx(name))?;
        }
        Ok(fs::write(folder.join("on-gpu.sh"), script(release)?)?)
    };
    let folder =
        context.cached(&format!("gpu-programs-{release}"), "", &[&here, &libc.root], build)?;
    context.publish_folder(&folder, &format!("llvm{release}/programs"))?;
    Ok(folder)
}

/// A GPU's machine may have neither Rust nor LLVM, so this needs only its folder and `warpcall`.
fn script(release: u32) -> anyhow::Result<String> {
    let mut script = include_str!("on-gpu.sh").to_owned();
    for (name, value) in ENVIRONMENT {
        writeln!(script, "export {name}={value}")?;
    }
    for Program { name, options, exit_code, output, .. } in programs_of(release) {
        writeln!(
            script,
            "check {name} {exit_code} {} {options}",
            shlex::try_quote(output.trim_end())?
        )?;
    }
    Ok(script + "exit $failed\n")
}

/// Runs a `warpcall` command on one program, in a folder of its own.
fn warpcall(
    context: &Context,
    release: u32,
    (command, program, options): (&str, &str, &str),
) -> anyhow::Result<Output> {
    let (ptx, folder) =
        (linked(context, release)?.join(format!("{program}.ptx")), context.scratch()?);
    fs::create_dir(folder.path().join("testdata"))?;
    let mut warpcall = context.xtask()?;
    warpcall.arg(command).arg(ptx).args(options.split_whitespace());
    warpcall.envs(ENVIRONMENT).current_dir(folder.path()).output_within(1200)
}

fn passes_in_the_simulator(
    context: &Context,
    release: u32,
    program: &Program,
) -> anyhow::Result<()> {
    let seeded =
        program.seeded.iter().flat_map(|it| [1, 2].map(|seed| format!("--seed {seed} {it}")));
    for options in [program.plain.to_owned()].into_iter().chain(seeded) {
        let output = warpcall(context, release, ("run", program.name, &options))?;
        ensure!(
            output.status.code() == Some(program.exit_code)
                && output.stdout == program.output.as_bytes(),
            "with `{}` it should print {:?} and end with {}, but ({})\n{}",
            options,
            program.output,
            program.exit_code,
            output.status,
            tail(&output)
        );
    }
    Ok(())
}
