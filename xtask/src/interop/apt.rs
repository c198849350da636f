//! apt with lists and caches of its own, so that it needs no root and changes nothing in the system.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, bail, ensure};

use super::process::{Run, tail};
use super::{cache, programs};

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";
const SOURCE_SUITES: [&str; 4] = ["bookworm", "trixie", "forky", "sid"];
const DOWNLOAD_SECONDS: u64 = 3600;

/// Read after the system's own settings, whose hooks would refresh the system's caches.
const SETTINGS: &str = r#"
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear APT::Install::Pre-Invoke;
#clear APT::Install::Post-Invoke-Success;
#clear AptCli::Hooks;
#clear Binary::apt-get::AptCli::Hooks;
Acquire::IndexTargets::deb::DEP-11::DefaultEnabled "false";
Acquire::Languages "none";
Debug::NoLocking "true";
"#;

pub struct Apt {
    state: PathBuf,
    own_list: bool,
    /// What `apt-get update` said of the repositories that it could not read.
    complaints: String,
    _lock: File,
}

fn tool(name: &str) -> anyhow::Result<Command> {
    let path = programs::on_path(name.as_ref());
    let mut command = Command::new(path.with_context(|| format!("this system has no {name}"))?);
    command.env("LC_ALL", "C");
    Ok(command)
}

impl Apt {
    /// On the system's own repositories, whose programs suit its C library.
    pub fn for_binaries(work: &Path) -> anyhow::Result<Self> {
        Self::update(work.join("apt/binaries"), None)
    }

    /// On the source packages of several suites, at the system's own mirror.
    pub fn for_sources(work: &Path) -> anyhow::Result<Self> {
        ensure!(Path::new(KEYRING).exists(), "install debian-archive-keyring");
        let mut targets = tool("apt-get")?;
        targets.args(["indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)"]);
        let targets = targets.succeed_within(60)?;
        let mirror = debian_mirror(&targets).context("apt's sources name no mirror of Debian")?;
        let line = |suite| format!("deb-src [signed-by={KEYRING}] {mirror} {suite} main\n");
        Self::update(work.join("apt/sources"), Some(SOURCE_SUITES.map(line).concat()))
    }

    fn update(state: PathBuf, list: Option<String>) -> anyhow::Result<Self> {
        let _lock = cache::lock(&state)?;
        for folder in ["lists/partial", "cache", "empty"] {
            fs::create_dir_all(state.join(folder))?;
        }
        fs::write(state.join("apt.conf"), SETTINGS)?;
        fs::write(state.join("sources.list"), list.as_deref().unwrap_or_default())?;
        let mut apt = Self { state, own_list: list.is_some(), complaints: String::new(), _lock };
        // One repository that is down need not be the one that has the package.
        let mut output = apt.command("apt-get")?.arg("update").output_within(DOWNLOAD_SECONDS)?;
        output.stdout.clear();
        apt.complaints = tail(&output);
        Ok(apt)
    }

    fn command(&self, name: &str) -> anyhow::Result<Command> {
        let mut command = tool(name)?;
        command.arg("-q").arg("-c").arg(self.state.join("apt.conf"));
        let own = [("Dir::State::Lists", "lists"), ("Dir::Cache", "cache")];
        let list = [("Dir::Etc::SourceList", "sources.list"), ("Dir::Etc::SourceParts", "empty")];
        for (key, path) in own.into_iter().chain(list.into_iter().filter(|_| self.own_list)) {
            command.arg("-o").arg(setting(key, &self.state.join(path)));
        }
        Ok(command)
    }

    /// Unpacks the packages, and those of their dependencies that are not installed, under `root`.
    pub fn unpack(&self, packages: &[String], root: &Path) -> anyhow::Result<()> {
        let archives = root.join("archives");
        fs::create_dir_all(archives.join("partial"))?;
        let mut install = self.command("apt-get")?;
        install.arg("-o").arg(setting("Dir::Cache::Archives", &archives));
        install.args([
            "install",
            "--download-only",
            "--reinstall",
            "--no-install-recommends",
            "-y",
        ]);
        self.download(install.args(packages))?;
        for package in files(&archives, ".deb")? {
            tool("dpkg-deb")?.arg("--extract").arg(package).arg(root).succeed_within(600)?;
        }
        Ok(fs::remove_dir_all(archives)?)
    }

    /// The versions of a source package that the suites list.
    pub fn source_versions(&self, package: &str) -> anyhow::Result<Vec<String>> {
        let mut show = self.command("apt-cache")?;
        let records = self.download(show.args(["showsrc", "--only-source", package]))?;
        let versions = records.lines().filter_map(|line| line.strip_prefix("Version: "));
        let versions: Vec<_> = versions.map(str::to_owned).collect();
        ensure!(!versions.is_empty(), "no suite lists {package}\n{}", self.complaints);
        Ok(versions)
    }

    /// Downloads upstream's tarball of a source package into `folder`, and returns its path.
    pub fn tarball(&self, package: &str, version: &str, folder: &Path) -> anyhow::Result<PathBuf> {
        let mut source = self.command("apt-get")?;
        source.args(["source", "--download-only", "--tar-only", "--only-source"]);
        let outcome = self.download(source.arg(format!("{package}={version}")).current_dir(folder));
        // apt also asks for Debian's patches, which are not needed and which a mirror may lack.
        // It checks each file's hash, but leaves a part of one under the file's own name.
        let Some(tarball) = files(folder, ".orig.tar.xz")?.pop() else {
            outcome?;
            bail!("{package} {version} has no .orig.tar.xz");
        };
        match outcome {
            Err(error) if failed_to_fetch(&error.to_string(), ".orig.tar.xz") => Err(error),
            _ => Ok(tarball),
        }
    }

    fn download(&self, command: &mut Command) -> anyhow::Result<String> {
        let output = command.output_within(DOWNLOAD_SECONDS)?;
        let errors = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "apt says:\n{errors}{}", self.complaints);
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

/// An error that names no file, such as a signal or a full disk, counts against every file.
fn failed_to_fetch(errors: &str, ending: &str) -> bool {
    let mut failures = errors.lines().filter(|line| line.contains("Failed to fetch")).peekable();
    failures.peek().is_none() || failures.any(|line| line.contains(ending))
}

fn setting(key: &str, path: &Path) -> std::ffi::OsString {
    [key.as_ref(), "=".as_ref(), path.as_os_str()].into_iter().collect()
}

pub fn files(folder: &Path, ending: &str) -> anyhow::Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
    Ok(paths.filter(|path| path.to_string_lossy().ends_with(ending)).collect())
}

/// From lines of a suite and an address. Other vendors' repositories use Debian's suite names
/// too, so one that also has a suite of updates comes first, and then one that ends in `debian`.
fn debian_mirror(targets: &str) -> Option<&str> {
    let is_debians = |suite: &str| {
        SOURCE_SUITES.contains(&suite)
            || ["bullseye", "oldstable", "stable", "testing", "unstable"].contains(&suite)
    };
    let targets: Vec<_> = targets.lines().filter_map(|line| line.split_once(' ')).collect();
    let has_updates = |uri| targets.iter().any(|it| it.1 == uri && it.0.ends_with("-updates"));
    let mirrors = targets.iter().filter(|(suite, _)| is_debians(suite)).map(|&(_, uri)| uri);
    mirrors.min_by_key(|&uri| (!has_updates(uri), !uri.trim_end_matches('/').ends_with("debian")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mirror_is_debians_and_not_a_vendors() {
        let vendor = "stable https://vendor.test/deb/\nbookworm https://vendor.test/debian/\n";
        let debian = "bookworm-security http://m.test/debian-security/\n\
                      bookworm-updates http://m.test/debian/\nbookworm http://m.test/debian/\n";
        assert_eq!(debian_mirror(&[vendor, debian].concat()), Some("http://m.test/debian/"));
        assert_eq!(debian_mirror("noble http://m.test/ubuntu/"), None);
    }

    #[test]
    fn only_the_patches_may_be_missing() {
        let failed = |errors| failed_to_fetch(errors, ".orig.tar.xz");
        assert!(!failed("E: Failed to fetch http://m.test/a.debian.tar.xz  404\nE: Failed"));
        assert!(failed("E: Failed to fetch http://m.test/a.orig.tar.xz  Hash Sum mismatch"));
        assert!(failed("E: You don't have enough free space"));
    }
}
