//! LLVM's source trees: Debian's tarballs, or a maintainer's checkouts.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::{Context, bail, ensure};

use super::apt::Apt;
use super::process::Run;
use super::{cache, programs, say};

/// The releases that have checks, each at the version that its expectations were made for.
const EXPECTED: [Version; 3] = [[19, 1, 7], [22, 1, 8], [23, 1, 1]];
const NEWEST: u32 = EXPECTED[EXPECTED.len() - 1][0];

/// The folders that checks use.
pub const PARTS: [&str; 4] = ["clang/lib/Headers", "cmake", "libc", "offload"];
const VERSION_FILE: &str = "cmake/Modules/LLVMVersion.cmake";

type Version = [u32; 3];

fn dotted([major, minor, patch]: Version) -> String {
    format!("{major}.{minor}.{patch}")
}

pub fn is_tree(folder: &Path) -> bool {
    folder.join(VERSION_FILE).exists()
}

#[derive(Clone)]
pub struct Checkout {
    pub root: PathBuf,
    version: Version,
}

impl Checkout {
    pub fn open_all(folders: &[PathBuf]) -> anyhow::Result<Vec<Self>> {
        let mut all: Vec<Self> = Vec::new();
        for folder in folders {
            let new = Self::open(folder).with_context(|| format!("--llvm-src {folder:?}"))?;
            let release = new.release();
            if let Some(old) = all.iter().find(|it| it.release() == release && it.root != new.root)
            {
                bail!(
                    "{:?} and {:?} both count as release {release}: give one",
                    old.root,
                    new.root
                );
            }
            all.push(new);
        }
        Ok(all)
    }

    fn open(folder: &Path) -> anyhow::Result<Self> {
        let root = folder.canonicalize()?;
        // Up to release 18 the version is in the second file.
        let mut texts = [VERSION_FILE, "llvm/CMakeLists.txt"]
            .into_iter()
            .flat_map(|it| fs::read(root.join(it)));
        let version = texts.find_map(|text| version_in(&String::from_utf8_lossy(&text)));
        let version = version.with_context(|| {
            format!(
                "found no version in {VERSION_FILE}: give the root of a checkout of llvm-project"
            )
        })?;
        let checkout = Self { root, version };
        let found = dotted(version);
        let known = EXPECTED.map(|[release, ..]| release);
        ensure!(
            known.contains(&checkout.release()),
            "found LLVM {found}, and there are checks only for {}, and later",
            known.map(|release| release.to_string()).join(", ")
        );
        ensure!(checkout.root.join("libc").is_dir(), "found LLVM {found} without its libc folder");
        Ok(checkout)
    }

    /// Whose checks it is used for.
    pub fn release(&self) -> u32 {
        self.version[0].min(NEWEST)
    }
}

impl fmt::Display for Checkout {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "LLVM {} in {:?}", dotted(self.version), self.root)?;
        if self.version[0] > NEWEST {
            write!(out, ", which counts as release {NEWEST}")?;
        }
        match EXPECTED.into_iter().find(|it| it[0] == self.release() && *it != self.version) {
            Some(expected) => write!(out, "; the expectations were made for {}", dotted(expected)),
            None => Ok(()),
        }
    }
}

fn version_in(cmake: &str) -> Option<Version> {
    let part = |name| {
        let rest = cmake.split_once(&format!("set(LLVM_VERSION_{name} "))?.1;
        rest.split_once(')')?.0.trim().parse().ok()
    };
    Some([part("MAJOR")?, part("MINOR")?, part("PATCH")?])
}

/// Debian's sources of a release, from an earlier run if there was one.
pub fn fetch(work: &Path, release: u32) -> anyhow::Result<Checkout> {
    let root = cache::filled(&work.join(format!("sources/{release}")), |root| {
        download(work, release, root)
    });
    Checkout::open(&root.with_context(|| {
        format!("give --llvm-src a checkout of LLVM {release}, as Debian's could not be fetched")
    })?)
}

/// A mirror lists versions whose files it no longer has, so each is tried in turn.
fn download(work: &Path, release: u32, root: &Path) -> anyhow::Result<()> {
    for (program, package) in [("tar", "tar"), ("xz", "xz-utils")] {
        programs::on_path(program.as_ref()).with_context(|| format!("install {package}"))?;
    }
    let (apt, package) = (Apt::for_sources(work)?, format!("llvm-toolchain-{release}"));
    let mut failures = Vec::new();
    for version in in_order_of_trial(apt.source_versions(&package)?) {
        say(&format!("fetching {package} {version}"));
        let folder = tempfile::tempdir_in(root)?;
        match apt.tarball(&package, &version, folder.path()) {
            Ok(tarball) => return unpack(&tarball, root),
            Err(error) => failures.push(format!("{version}: {error:#}")),
        }
    }
    bail!("{}", failures.join("\n"))
}

/// The expected version comes first, and release candidates and snapshots last.
fn in_order_of_trial(mut versions: Vec<String>) -> Vec<String> {
    versions.sort_by_cached_key(|version| {
        let upstream = version.split_once(':').map_or(&**version, |(_, rest)| rest);
        let upstream = upstream.split_once('-').map_or(upstream, |(start, _)| start);
        (
            !EXPECTED.map(dotted).iter().any(|it| it == upstream),
            upstream.contains('~'),
            version.clone(),
        )
    });
    versions.dedup();
    versions
}

fn unpack(tarball: &Path, root: &Path) -> anyhow::Result<()> {
    let mut tar = std::process::Command::new("tar");
    tar.arg("--extract").arg("--file").arg(tarball).arg("--directory").arg(root);
    tar.args([
        "--no-same-owner",
        "--strip-components=1",
        "--wildcards",
        "--no-wildcards-match-slash",
    ]);
    tar.args(PARTS.map(|part| format!("*/{part}"))).succeed_within(1200).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tree(major: u32) -> tempfile::TempDir {
        let tree = tempfile::tempdir().unwrap();
        for folder in ["libc", "cmake/Modules"] {
            fs::create_dir_all(tree.path().join(folder)).unwrap();
        }
        let parts = [("MAJOR", major), ("MINOR", 0), ("PATCH", 2)];
        let text = parts.map(|(name, value)| format!("  set(LLVM_VERSION_{name} {value})\r\n"));
        fs::write(tree.path().join(VERSION_FILE), text.concat()).unwrap();
        tree
    }

    fn opened(majors: &[u32]) -> String {
        let trees: Vec<_> = majors.iter().map(|&major| tree(major)).collect();
        match Checkout::open_all(&Vec::from_iter(trees.iter().map(|it| it.path().to_owned()))) {
            Ok(checkouts) => checkouts.iter().map(|it| format!("{}: {it}", it.release())).collect(),
            Err(error) => format!("{error:#}"),
        }
    }

    #[test]
    fn a_checkout_says_which_release_it_is() {
        assert!(opened(&[22]).starts_with("22: LLVM 22.0.2 in"));
        assert!(opened(&[25]).ends_with("as release 23; the expectations were made for 23.1.1"));
        assert!(opened(&[20]).contains("found LLVM 20.0.2, and there are checks only for 19, 22"));
        assert!(opened(&[23, 24]).contains("both count as release 23"));
    }

    #[test]
    fn the_expected_version_is_tried_first() {
        let listed = ["1:23.1.0~+rc1-1", "1:23.1.4-1", "1:23.1.1-2", "1:23.1.4-1"];
        let tried = in_order_of_trial(listed.map(str::to_owned).into());
        assert_eq!(tried, ["1:23.1.1-2", "1:23.1.4-1", "1:23.1.0~+rc1-1"]);
    }
}
