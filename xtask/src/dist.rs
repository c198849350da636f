//! `cargo xtask dist`: an archive that is unpacked anywhere, and needs no Rust.

use std::env::consts::{ARCH, OS};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::Context;
use warpcall_cufile_kit::RpcServerKit;

use crate::{cargo, execute, target_folder, workspace};

const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/warpcall"),
    ("fish", "share/fish/vendor_completions.d/warpcall.fish"),
    ("zsh", "share/zsh/site-functions/_warpcall"),
];

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Where the archive goes [default: target/dist]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

/// Copies a file, or a folder with all that is in it.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_dir() {
        let copy_entry = |it: io::Result<fs::DirEntry>| {
            it.and_then(|entry| copy(&entry.path(), &to.join(entry.file_name())))
        };
        return fs::read_dir(from)?.try_for_each(copy_entry);
    }
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::copy(from, to).map(drop)
}

fn lay_out(binary: &Path, root: &Path) -> anyhow::Result<()> {
    copy(binary, &root.join("bin/warpcall"))?;
    let mut libraries = Command::new(binary);
    libraries.arg("libraries").arg(root).env_remove(warpcall_cufile_kit::LIBRARIES_VARIABLE);
    execute(libraries.stdout(Stdio::null()))?;
    anyhow::ensure!(RpcServerKit::below(root).has_archive(), "the static library was not found");
    for (shell, path) in COMPLETIONS.map(|(shell, path)| (shell, root.join(path))) {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        execute(Command::new(binary).args(["completions", shell]).stdout(File::create(path)?))?;
    }
    for name in ["README.md", "LICENSE-APACHE", "LICENSE-MIT", "docs"] {
        copy(&workspace().join(name), &root.join("share/doc/warpcall").join(name))?;
    }
    Ok(())
}

pub(crate) fn run(Arguments { out }: &Arguments) -> anyhow::Result<()> {
    let (name, target) =
        (format!("warpcall-{}-{ARCH}-{OS}", env!("CARGO_PKG_VERSION")), target_folder()?);
    let out = std::path::absolute(out.clone().unwrap_or_else(|| target.join("dist")))?;
    fs::create_dir_all(&out).with_context(|| format!("cannot make {out:?}"))?;
    // With xtask's features, the libraries that it was built from serve again.
    let mut build =
        cargo(&["build", "--release", "--locked", "--package=xtask", "--package=warpcall"]);
    execute(build.args(["--bin", "warpcall", "--target-dir"]).arg(&target))?;
    let stage = tempfile::tempdir()?;
    lay_out(&target.join("release/warpcall"), &stage.path().join(&name))?;

    let archive = out.join(format!("{name}.tar.gz"));
    let mut tar = Command::new("tar");
    tar.args(["--create", "--gzip", "--sort=name", "--owner=0", "--group=0", "--numeric-owner"]);
    execute(tar.arg("--directory").arg(stage.path()).arg(&name).stdout(File::create(&archive)?))?;
    _ = writeln!(io::stdout(), "{}", archive.display());
    Ok(())
}
