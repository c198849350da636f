//! A case's temporary files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use tempfile::TempDir;

use crate::case::Entry;
use crate::temporary;

const GRANTED: &str = "granted";
/// No case leaves as much, and a server in another process may leave anything.
const FILE_BYTES_MAX: u64 = 1 << 28;

/// The granted folder, inside another that is not granted, so that an escape has somewhere to go
/// and is seen.
pub(super) struct Folder(TempDir);

impl Folder {
    pub(super) fn create(entries: &BTreeMap<String, Entry>) -> io::Result<Self> {
        Self::create_in(&env::temp_dir(), entries)
    }

    pub(super) fn create_in(parent: &Path, entries: &BTreeMap<String, Entry>) -> io::Result<Self> {
        let folder = Self(temporary::folder_in(parent)?);
        fs::create_dir(folder.granted())?;
        // A folder sorts before its contents.
        for (path, entry) in entries {
            let path = folder.granted().join(path);
            match entry {
                Entry::Bytes(bytes) | Entry::Lines(bytes) => fs::write(path, bytes),
                Entry::Folder => fs::create_dir(path),
                Entry::Link(target) => std::os::unix::fs::symlink(target, path),
            }?;
        }
        Ok(folder)
    }

    pub(super) fn granted(&self) -> PathBuf {
        self.0.path().join(GRANTED)
    }

    /// Everything in both folders, by its path from the granted one.
    pub(super) fn contents(&self) -> io::Result<BTreeMap<String, Entry>> {
        let mut entries = BTreeMap::new();
        list(self.0.path(), "../", &mut entries)?;
        Ok(entries)
    }
}

fn list(folder: &Path, prefix: &str, entries: &mut BTreeMap<String, Entry>) -> io::Result<()> {
    for child in fs::read_dir(folder)? {
        let child = child?;
        let (name, kind) = (format!("{prefix}{}", child.file_name().display()), child.file_type()?);
        if name.strip_prefix("../") == Some(GRANTED) {
            list(&child.path(), "", entries)?;
        } else if kind.is_dir() {
            list(&child.path(), &format!("{name}/"), entries)?;
            entries.insert(name, Entry::Folder);
        } else if kind.is_symlink() {
            entries.insert(name, Entry::Link(fs::read_link(child.path())?.display().to_string()));
        } else if kind.is_file() && child.metadata()?.len() <= FILE_BYTES_MAX {
            entries.insert(name, Entry::Bytes(fs::read(child.path())?));
        } else {
            let limit = FILE_BYTES_MAX >> 20;
            return Err(io::Error::other(format!("{name:?} is no file of up to {limit} MiB")));
        }
    }
    Ok(())
}
