//! The scratch copy of the workspace. It is kept between runs, so its builds are incremental.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, ensure};
use walkdir::{DirEntry, WalkDir};

use crate::program::Program;

pub struct Scratch {
    root: PathBuf,
    /// A second run would change the source under this one's build.
    _lock: fs::File,
}

fn cargo(folder: &Path) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(folder);
    command
}

fn target_folder(workspace: &Path) -> anyhow::Result<PathBuf> {
    #[derive(serde::Deserialize)]
    struct Metadata {
        target_directory: PathBuf,
    }
    let mut command = cargo(workspace);
    command.args(["metadata", "--no-deps", "--format-version=1"]).stderr(Stdio::inherit());
    let output = command.output().context("cannot start cargo")?;
    ensure!(output.status.success(), "cargo cannot read the workspace");
    Ok(serde_json::from_slice::<Metadata>(&output.stdout)?.target_directory)
}

/// Cargo tags every target folder as a cache, whatever its name.
fn is_source(entry: &DirEntry) -> bool {
    let is_output = entry.file_name() == "target" || entry.path().join("CACHEDIR.TAG").exists();
    entry.depth() == 0 || !(is_output || entry.file_name().as_encoded_bytes().starts_with(b"."))
}

/// Makes `copy` equal `original` but for `edited`, and touches no file that is right already.
fn mirror(original: &Path, copy: &Path, edited: &BTreeMap<PathBuf, String>) -> anyhow::Result<()> {
    let mut wanted = BTreeSet::new();
    let is_wanted = |entry: &DirEntry| is_source(entry) && entry.path() != copy;
    for entry in WalkDir::new(original).follow_links(true).into_iter().filter_entry(is_wanted) {
        let entry = match entry {
            // A link that leads nowhere, as an editor's lock file does, is no source.
            Err(error)
                if error
                    .io_error()
                    .is_some_and(|error| error.kind() == std::io::ErrorKind::NotFound) =>
            {
                continue;
            }
            entry => entry?,
        };
        let file = entry.path().strip_prefix(original)?;
        let to = copy.join(file);
        if entry.file_type().is_dir() {
            fs::create_dir_all(&to)?;
        } else if entry.file_type().is_file() {
            let bytes = match edited.get(file) {
                Some(text) => text.clone().into_bytes(),
                None => fs::read(entry.path())?,
            };
            if !fs::read(&to).is_ok_and(|old| old == bytes) {
                fs::write(&to, bytes)?;
            }
        }
        wanted.insert(to);
    }
    for entry in WalkDir::new(copy).contents_first(true) {
        match entry? {
            entry if wanted.contains(entry.path()) => {}
            entry if entry.file_type().is_dir() => fs::remove_dir(entry.path())?,
            entry => fs::remove_file(entry.path())?,
        }
    }
    Ok(())
}

impl Scratch {
    pub fn prepare(workspace: &Path, edited: &BTreeMap<PathBuf, String>) -> anyhow::Result<Self> {
        let root = target_folder(workspace)?.join("mutants");
        let prepare = || {
            fs::create_dir_all(&root)?;
            let lock = fs::File::create(root.join("lock"))?;
            if lock.try_lock().is_err() {
                eprintln!("waiting for another run of the mutants");
                lock.lock()?;
            }
            mirror(workspace, &root.join("source"), edited)?;
            anyhow::Ok(lock)
        };
        let lock = prepare().with_context(|| format!("cannot copy the workspace to {root:?}"))?;
        Ok(Self { root, _lock: lock })
    }

    /// Builds the binary that is named as its `package`.
    pub fn build(&self, package: &str) -> anyhow::Result<Program> {
        eprintln!("building {package} with every mutant in it");
        // A target folder of its own, or its crates would be taken for the real ones.
        let target = self.root.join("build");
        let mut command = cargo(&self.root.join("source"));
        command.args(["build", "--quiet", "--package", package, "--target-dir"]).arg(&target);
        command.arg("--message-format=short").env_remove("CARGO_BUILD_TARGET");
        // A release build has no debug assertions, so they must not be what catches a mutant.
        for setting in ["DEBUG", "DEBUG_ASSERTIONS", "OVERFLOW_CHECKS"] {
            command.env(format!("CARGO_PROFILE_DEV_{setting}"), "false");
        }
        let output = command.output().context("cannot start cargo")?;
        let messages = String::from_utf8_lossy(&output.stderr);
        // Every guard draws a warning, which would bury the cause.
        let errors: Vec<_> = messages.lines().filter(|line| !line.contains("warning: ")).collect();
        ensure!(output.status.success(), "the scratch copy does not build:\n{}", errors.join("\n"));
        Ok(Program::new(target.join("debug").join(package)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_follows_its_original_and_keeps_what_is_unchanged() {
        let folder = tempfile::tempdir().unwrap();
        let (original, copy) = (folder.path(), folder.path().join("target/copy"));
        fs::create_dir(original.join("old")).unwrap();
        for file in ["kept", "edited", "old/gone"] {
            fs::write(original.join(file), "real").unwrap();
        }
        let edited = BTreeMap::from([("edited".into(), "mutated".to_owned())]);
        mirror(original, &copy, &edited).unwrap();
        let long_ago = std::time::SystemTime::UNIX_EPOCH;
        fs::File::open(copy.join("kept")).unwrap().set_modified(long_ago).unwrap();
        fs::remove_dir_all(original.join("old")).unwrap();
        mirror(original, &copy, &edited).unwrap();

        assert_eq!(fs::metadata(copy.join("kept")).unwrap().modified().unwrap(), long_ago);
        assert_eq!(fs::read_to_string(copy.join("edited")).unwrap(), "mutated");
        assert_eq!(fs::read_to_string(original.join("edited")).unwrap(), "real");
        assert_eq!(fs::read_dir(&copy).unwrap().count(), 2);
    }
}
