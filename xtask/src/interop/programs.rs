//! Finding a program: on the path, or in packages that were unpacked.

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use super::Missing;

/// Debian packages that are unpacked into one folder.
pub struct Packages {
    pub folder: String,
    pub names: Vec<String>,
}

/// Clang looks for its headers, linkers and libraries beside itself, so they all come together.
const TOOLCHAIN: [&str; 8] = [
    "clang-#",
    "clang-tools-#",
    "lld-#",
    "llvm-#",
    "llvm-#-linker-tools",
    "libclang-common-#-dev",
    "libclang-cpp#",
    "libllvm#",
];

/// `clang++-22` is `clang++` of release `22`.
fn split_release(name: &str) -> Option<(&str, &str)> {
    name.rsplit_once('-').filter(|(_, release)| release.parse::<u32>().is_ok())
}

impl Packages {
    pub fn one(name: &str) -> Self {
        Self { folder: name.to_owned(), names: vec![name.to_owned()] }
    }

    pub fn of_program(name: &str) -> Self {
        let Some((_, release)) = split_release(name) else { return Self::one(name) };
        let names = TOOLCHAIN.map(|package| package.replace('#', release)).into();
        Self { folder: format!("llvm-{release}"), names }
    }
}

pub fn on_path(name: &OsStr) -> Option<PathBuf> {
    let runs = |path: &PathBuf| {
        fs::metadata(path).is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
    };
    let found = if name.as_encoded_bytes().contains(&b'/') {
        Some(name.into()).filter(runs)
    } else {
        env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(name)).find(runs)
    };
    // Checks run programs in other folders.
    std::path::absolute(found?).ok()
}

/// A program that only works where it was installed. `variable` may name another, with arguments.
pub fn of_system(variable: &str, default: &str, package: &str) -> anyhow::Result<Command> {
    let chosen = env::var(variable).ok().and_then(|words| shlex::split(&words)).unwrap_or_default();
    let name = chosen.first().map_or(default, String::as_str);
    let advice = format!("install {package}, or set {variable} to a program that exists");
    let path = on_path(name.as_ref());
    let mut command = Command::new(path.ok_or(Missing(format!("there is no {name:?}: {advice}")))?);
    command.args(chosen.iter().skip(1));
    Ok(command)
}

/// The program `name` of the packages under `root`, set up to find their libraries and programs.
pub fn unpacked(root: &Path, name: &str) -> anyhow::Result<Command> {
    let (folder, file) = match split_release(name) {
        Some((file, release)) => (root.join(format!("usr/lib/llvm-{release}/bin")), file),
        None => (root.join("usr/bin"), name),
    };
    if !folder.join(file).exists() {
        return Err(Missing(format!("install {name}: the packages in {root:?} lack it")).into());
    }
    let parents = ["lib", "usr/lib"].into_iter().flat_map(|it| fs::read_dir(root.join(it)));
    let libraries = parents.flatten().flatten().map(|entry| entry.path());
    let libraries = libraries.filter(|path| path.to_string_lossy().contains("-linux-gnu"));
    let mut command = Command::new(folder.join(file));
    for (variable, first) in [("PATH", vec![folder]), ("LD_LIBRARY_PATH", libraries.collect())] {
        let rest = env::var_os(variable).filter(|list| !list.is_empty());
        let folders = first.into_iter().chain(rest.iter().flat_map(env::split_paths));
        command.env(variable, env::join_paths(folders)?);
    }
    Ok(command)
}
