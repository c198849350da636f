//! Compiling with nvcc.
//!
//! It passes file names through a shell and splits them at commas. So it is given a copy of the
//! source and a link to the source's folder, and the real names are put back into what it writes.

use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::{env, fs, io};

use rustix::process::{Pid, Signal, kill_process_group};
use warpcall_cuda::{toolkit_folders, write_headers};

use super::{Compiler, does_not_compile, folder_of, no_scratch_folder};
use crate::Error;

pub(super) fn find() -> Option<PathBuf> {
    if let Some(chosen) = env::var_os("NVCC").filter(|it| !it.is_empty()) {
        return Some(chosen.into());
    }
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&path).filter(|folder| !folder.as_os_str().is_empty());
    let folders = folders.chain(toolkit_folders().map(|toolkit| toolkit.join("bin")));
    folders.map(|folder| folder.join("nvcc")).find(|nvcc| nvcc.is_file())
}

/// `path` as it can stand between the quotes of C or PTX.
fn quotable(path: &Path) -> String {
    let is_plain = |letter: char| !letter.is_control() && !matches!(letter, '"' | '\\');
    path.to_string_lossy().replace(|letter| !is_plain(letter), "_")
}

fn stage(scratch: &Path, path: &Path, source: &str) -> io::Result<()> {
    write_headers(&scratch.join("include"))?;
    symlink(folder_of(path).canonicalize()?, scratch.join("own"))?;
    // It is alone in its folder, where a quoted include is looked for first.
    fs::create_dir(scratch.join("copy"))?;
    fs::write(scratch.join("copy/kernel.cu"), format!("#line 1 \"{}\"\n{source}\n", quotable(path)))
}

/// nvcc starts other programs, so it gets a group that can be ended, and their files go in `scratch`.
fn run(command: &mut Command, scratch: &Path, compiler: &Compiler) -> Result<ExitStatus, Error> {
    let log = fs::File::create(scratch.join("log")).map_err(no_scratch_folder)?;
    command.stdout(log.try_clone().map_err(no_scratch_folder)?).stderr(log).stdin(Stdio::null());
    let child = command.env("TMPDIR", scratch).process_group(0).spawn();
    let program = command.get_program().display();
    let mut child = child.map_err(|error| Error(format!("cannot start {program}: {error}")))?;
    let waited = compiler.wait_until(|| !matches!(child.try_wait(), Ok(None)));
    if waited.is_err() {
        _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
    }
    waited.and(child.wait().map_err(Error::new))
}

pub(super) fn compile(
    nvcc: &Path,
    path: &Path,
    source: &str,
    compiler: &Compiler,
) -> Result<String, Error> {
    let folder = tempfile::tempdir().map_err(no_scratch_folder)?;
    let scratch = folder.path();
    stage(scratch, path, source).map_err(no_scratch_folder)?;
    let mut command = Command::new(nvcc);
    command.arg("-ptx").arg("-I").arg(scratch.join("own")).arg("-I").arg(scratch.join("include"));
    command
        .args(compiler.all_flags())
        .arg(scratch.join("copy/kernel.cu"))
        .arg("-o")
        .arg(scratch.join("out.ptx"));
    let status = run(&mut command, scratch, compiler)?;

    let with_real_names = |bytes: &[u8]| {
        let staged = |name| scratch.join(name).to_string_lossy().into_owned();
        String::from_utf8_lossy(bytes)
            .replace(&staged("copy/kernel.cu"), &quotable(path))
            .replace(&staged("own/"), &quotable(&path.with_file_name("")))
            .replace(&staged("include/"), "")
    };
    let log = with_real_names(&fs::read(scratch.join("log")).unwrap_or_default());
    match fs::read(scratch.join("out.ptx")) {
        Ok(ptx) if status.success() => Ok(with_real_names(&ptx)),
        _ if log.trim().is_empty() => {
            Err(Error(format!("{} wrote no PTX ({})", nvcc.display(), status)))
        }
        _ => Err(does_not_compile(path, &log)),
    }
}
